"""`elmedge compare`."""

from collections.abc import Sequence
from dataclasses import replace

import click

from elmedge.cli.column_options import column_options
from elmedge.cli.console import note, print_json, progress_bar, say, show, warn
from elmedge.cli.evaluate import name_files, report_option, unseen_class_warnings, write_report
from elmedge.cli.options import (
    false_alarms_option,
    json_option,
    normal_option,
    positive_option,
    seed_option,
    shuffled_option,
)
from elmedge.cli.outputs import check_output
from elmedge.cli.reading import load_training_data, open_data
from elmedge.cli.reading_options import data_argument, reading_options
from elmedge.cli.recipe_options import make_recipe
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import expand
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import bind_table
from elmedge.dataset import Dataset
from elmedge.evaluation.anomalies import healthy_and_faults, with_truth
from elmedge.evaluation.comparison import Comparison, compare
from elmedge.evaluation.contenders import TITLES, methods_for
from elmedge.evaluation.scores import METRICS
from elmedge.reports.verdicts import TEST_TITLE, guessing_lines, left_out_messages, method_listing, verdict_listing
from elmedge.reports.wording import describe_target
from elmedge.validation.order import find_order

_METHODS = tuple(TITLES)
_METRICS = [name.replace("_", "-") for name in METRICS if name != "scaled_rmse"]


@click.command("compare")
@data_argument
@column_options
@click.option("--test", type=click.Path(), metavar="FILE", help="Also fit to all of DATA, and score on this file.")
@click.option("--splits", type=click.IntRange(2, 1000), default=10, metavar="N", help="[default: 10]")
@click.option("--method", "methods", type=click.Choice(_METHODS), multiple=True, help="Compare only these. Repeatable.")
@click.option("--hidden-range", type=(float, float), metavar="P Q", help="For the published methods, as in train.")
@click.option("--max-size", metavar="SIZE", help="For auto, as in train.")
@click.option("--metric", type=click.Choice(_METRICS), help="What to compare by. [default: accuracy or rmse]")
@positive_option
@normal_option
@false_alarms_option
@shuffled_option
@seed_option
@report_option
@reading_options
@json_option
def command(
    data: tuple[str, ...],
    roles: Roles,
    test: str | None,
    splits: int,
    methods: tuple[str, ...],
    hidden_range: tuple[float, float] | None,
    max_size: str | None,
    metric: str | None,
    positive: str | None,
    normal: str | None,
    false_alarms: float | None,
    shuffled: bool,
    seed: int,
    report: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Fit the published methods, auto, an MLP, a forest and boosted trees to the same splits of DATA, to compare.

    With --normal, compare anomaly detectors instead. They learn from the normal rows alone.
    """
    try:
        recipe = make_recipe(
            hidden_range=hidden_range, max_size=max_size, false_alarms=false_alarms, seed=seed, shuffled=shuffled
        )
    except ValueError as error:
        raise click.UsageError(str(error)) from None

    if report is not None:
        check_output(report, expand([*data, test] if test else data))
    if (
        roles.task == "anomaly"
        or (normal is not None and roles.task != "classification")
        or (false_alarms and normal is None)
    ):
        raise click.UsageError("To compare detectors, give --target and --normal, with no other --task than anomaly.")
    rows, typing = load_training_data(data, reading, roles, unlabelled=normal is not None and test is not None)
    schema, faults = rows.schema, list[Dataset]()
    if normal is not None:
        rows, *faults = healthy_and_faults(rows, normal)
        schema = with_truth(rows.schema, roles.targets[0], normal)
    rows, finding = find_order(rows, shuffled)
    if finding:
        note(f"{finding} If the rows are independent, give --shuffled.")
    if positive is not None and not rows.schema.classes:
        raise click.ClickException("--positive names a class, and this is not a classification.")
    unused = [f"Left out {name!r}: {reason}." for name, reason in typing.left_out.items()]
    test_rows, warnings = [], []
    if test is not None:
        with open_data([test], replace(reading, part="testing"), schema) as table:
            labelled = bind_table(table, schema)
            test_rows = [piece for piece, _ in labelled.pieces()]
        warnings = [f"In the test file: {message}" for message in labelled.warnings()]
    if normal is not None and not len(faults[0]):
        faults = _faults_among(test_rows)
    note(*unused)
    with progress_bar(every=0) as progress:
        result = compare(
            rows,
            methods_for(rows.schema, methods),
            recipe,
            splits,
            test_rows,
            progress,
            metric and metric.replace("-", "_"),
            positive,
            faults,
        )
    if tested := result.entries[result.leader].test:
        warnings += [f"In the test file: {message}" for message in unseen_class_warnings(tested)]
    warnings += left_out_messages(result)
    warn(*warnings)
    if as_json:
        print_json(result.summary())
    else:
        _print_comparison(result)
    if report:
        from elmedge.reports.comparison_page import comparison_page  # matplotlib takes 0.6 s to import.

        title = f"Methods compared on {name_files(data)}"
        write_report(report, comparison_page(title, result, [*typing.warnings, *unused, *warnings]))


def _faults_among(test_rows: Sequence[Dataset]) -> list[Dataset]:
    faults = [rows.take(rows.targets > 0) for rows in test_rows if rows.targets.any()]
    if not faults:
        raise click.ClickException("Every row is normal, and a comparison needs faults too, in DATA or in --test.")
    note("DATA has no faults, so each split is scored with those of the test file.")
    return faults


def _print_comparison(result: Comparison) -> None:
    say(f"{describe_target(result.schema)}.")
    say(f"{result.rows:,} {result.schema.noun}s; {result.how}. Scores are mean ± standard deviation.")
    say()
    show(method_listing(result), *guessing_lines(result))
    if len(result.entries) > 1:
        say()
        say(f"{TEST_TITLE}:")
        show(verdict_listing(result))
