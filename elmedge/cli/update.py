"""`elmedge update`."""

import click

from elmedge.applicability import require_applicable
from elmedge.cli.console import print_json, print_table, progress_bar, say, warn
from elmedge.cli.options import column_option, json_option, model_argument
from elmedge.cli.outputs import check_output, require_elm, say_how_to_export
from elmedge.cli.reading import open_for_model
from elmedge.cli.reading_options import data_argument, reading_options
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import expand
from elmedge.data.infer.extremes import usual_targets
from elmedge.reports.wording import describe_score
from elmedge.training import update_model
from elmedge_runtime.files.document import describe
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.schema import listed


@click.command("update")
@model_argument
@data_argument
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FILE", help="The new .elm file; may be MODEL."
)
@click.option(
    "--forget",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    metavar="X",
    help="What every earlier row's weight is multiplied by, such as 0.9. [default: 1]",
)
@column_option("--sample-weight", "weight", multiple=False, help="How much each new row counts.")
@click.option("--all-healthy", is_flag=True, help="A detector learns even rows that look like faults.")
@reading_options
@json_option
def command(
    model: str,
    data: tuple[str, ...],
    output: str,
    forget: float,
    weight: str | None,
    all_healthy: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Teach MODEL, a .elm file trained with --updatable, the rows of DATA. The old rows are not needed."""
    require_elm(output, "update")
    check_output(output, expand(data))
    old = load_model(model)
    settings = {"all_healthy": all_healthy, "sample_weight": weight}
    require_applicable(settings, old.schema.task, bool(old.schema.window), "flag")
    with progress_bar() as progress, open_for_model(data, reading, old.schema, progress) as table:
        table.target_ranges = usual_targets(old)
        update = update_model(old, table.datasets(weight), forget, all_healthy)
    save_model(update.model, output)
    warn(*update.warnings)
    if as_json:
        facts = {
            "path": output,
            "new_rows": update.rows,
            "new_classes": update.new_classes,
            "set_aside": update.set_aside,
        }
        scores = {"metric": update.metric, "score": update.score, "member_scores": update.member_scores}
        print_json(facts | scores | {"warnings": [*table.warnings(), *update.warnings]} | describe(update.model))
        return
    (metric, score), fusion = describe_score(update.metric, update.score), update.model.fusion
    say(f"On the {update.rows:,} new rows, before learning from them, the model's {metric} was {score}.")
    if update.set_aside:
        say(f"Set aside, since they alarmed: {update.set_aside:,}.")
    if update.new_classes:
        say(f"New classes learned: {listed(update.new_classes)}.")
    members = zip(update.member_scores, old.fusion.densities, fusion.densities, strict=True)
    rows = [
        (i, describe_score(update.metric, member_score)[1], f"{was:.4f}", f"{now:.4f}")
        for i, (member_score, was, now) in enumerate(members, 1)
    ]
    print_table(("member", metric, "density was", "density now"), rows, right=range(4))
    if fusion.kind == "choquet":
        say(f"λ = {fusion.lam:.4g}.")
    say(f"Wrote {output}. Next:")
    say_how_to_export(output)
