"""`elmedge train`."""

import os
import shlex
import time
import warnings
from contextlib import ExitStack

import click

from elmedge.cli.column_options import column_options
from elmedge.cli.console import note, print_json, progress_bar, say, show, warn
from elmedge.cli.evaluate import name_files, write_report
from elmedge.cli.options import GroupedCommand, json_option
from elmedge.cli.outputs import check_output, require_elm, say_how_to_export
from elmedge.cli.reading import open_data, require_options
from elmedge.cli.reading_options import data_argument, reading_options
from elmedge.cli.recipe_options import recipe_options
from elmedge.cli.summary import print_columns, print_members
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import expand
from elmedge.data.infer.gaps import counted
from elmedge.data.infer.plan import Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import load_rows
from elmedge.data.streams.cluster import connect
from elmedge.dataset import Dataset
from elmedge.evaluation.doubts import has_takes, review_takes
from elmedge.examples.tilt import find_triples
from elmedge.recipe import Recipe
from elmedge.reports.doubts import review_lines
from elmedge.reports.sensitivity import describe_sensitivity
from elmedge.reports.wording import describe_target, describe_window, size_text
from elmedge.training import fit_model, fit_stream
from elmedge.training.detector_trial import FaultTrial, stretches_of
from elmedge.validation.order import find_order
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.c.file import double_notes
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.arrays import Floats
from elmedge_runtime.files.document import describe
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.model.schema import listed

_MOST_COLUMNS_SHOWN = 40
_UNLEARNED = {"unlabelled": "with no label", "mixed": "of mixed labels"}


@click.command("train", cls=GroupedCommand)
@data_argument
@click.option("-o", "--output", required=True, type=click.Path(), metavar="FILE", help="The .elm file to write.")
@column_options
@recipe_options
@click.option("--scheduler", metavar="ADDRESS|local", help="Run the passes over the data on a Dask cluster.")
@click.option("--report", type=click.Path(), metavar="FILE", help="Also draw each class's takes on this HTML page.")
@reading_options
@json_option
def command(
    data: tuple[str, ...],
    output: str,
    roles: Roles,
    recipe: Recipe,
    scheduler: str | None,
    report: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Train on DATA: CSV, TSV, Excel, Parquet, JSON Lines or sound files, a pattern, or - for standard input."""
    require_elm(output, "train")
    check_output(output, expand(data))
    if report is not None:
        check_output(report, expand(data))
        if os.path.realpath(report) == os.path.realpath(output):
            raise click.UsageError(f"--report and -o both name {output}. Give the page another name.")
    start = time.perf_counter()
    with open_data(data, reading, roles) as table, ExitStack() as stack:
        require_options(table, roles, vars(recipe) | {"scheduler": scheduler, "sample_weight": roles.weight})
        client = stack.enter_context(connect(scheduler)) if scheduler else None
        with progress_bar() as progress:
            rows, typing = load_rows(table, roles, recipe.seed, progress, client)
        if report and not has_takes(typing.schema):
            raise click.UsageError(
                "--report draws each class's takes, so it needs a classifier of signals or sound. Leave it out, and "
                "give it to `elmedge evaluate` instead."
            )
        if not as_json:
            _print_typing(typing, streamed=not isinstance(rows, Dataset))
            order = find_order(rows if isinstance(rows, Dataset) else rows.sample) if not typing.schema.window else None
            if order and order.finding and not recipe.shuffled:
                say(f"{order.finding} If the rows are independent, give --shuffled.")
            if recipe.tilt:
                names = typing.schema.names
                triples = "; ".join(listed([names[i] for i in triple]) for triple in find_triples(typing.schema))
                say(f"Also learning from copies with these turned by up to {recipe.tilt:g}°: {triples}.")
        warn(*typing.warnings)

        held: list[tuple[Dataset, Floats]] = []
        with progress_bar() as progress, warnings.catch_warnings(record=True) as caught:
            if isinstance(rows, Dataset):
                model = fit_model(rows, recipe, progress, lambda *answers: held.append(answers))
            else:
                stream = rows.showing(progress)
                model = fit_stream(stream, recipe, progress, bool(roles.weight), lambda *answers: held.append(answers))
        cautions = [str(warning.message) for warning in caught]
        warn(*cautions)
        tried = {}
        if model.schema.task == "anomaly":
            stretches = stretches_of([(rows if isinstance(rows, Dataset) else rows.sample).features])
            tried["sensitivity"] = FaultTrial(model.schema, model, stretches).sensitivity()
        save_model(model, output)
        review = review_takes(model, *held[0]) if has_takes(model.schema) else None
        if report and review:
            from elmedge.reports.takes_page import takes_page  # matplotlib takes 0.6 s to import.

            write_report(report, takes_page(f"The takes of {name_files(data)}", review))
    document, size, seconds = describe(model), os.path.getsize(output), time.perf_counter() - start
    exported = len(build_onnx(model)) if recipe.max_size else None
    lowered = lower_for_c(model)
    for_c = recipe.max_flash or recipe.max_ram or recipe.max_instructions or recipe.arithmetic
    cost = CCost(lowered)(model.members) if for_c or model.schema.window else None
    note(*double_notes(lowered))
    if as_json:
        run = {"path": output, "size": size, "seconds": seconds, "streamed": not isinstance(rows, Dataset)}
        run |= {"onnx_size": exported} if exported else {}
        run |= cost._asdict() if cost else {}
        understood = {
            "task_reason": typing.task_reason,
            "left_out": typing.left_out,
            "warnings": [*typing.warnings, *cautions],
        }
        understood |= {"windows": typing.windows} if typing.windows else {}
        understood |= {"events_found": typing.events_found} if typing.events_found else {}
        understood |= {"window_reason": typing.window_reason} if typing.window_reason else {}
        run |= review.summary() if review else {}
        print_json(run | tried | understood | document)
        return
    if model.schema.window != typing.schema.window:
        say(f"The window was fitted to the words, said at any speed. {describe_window(model.schema)}")
    say()
    print_members(document)
    show(*describe_sensitivity(tried), *(review_lines(review) if review else ()))
    events, watched = (model.training["validation"].get(key) for key in ("events", "watched"))
    if events and events["missed"]:
        say("To miss fewer events, with more false ones, lower the threshold: `evaluate --events` shows by how much.")
    if not events and watched and watched["recall"] < 0.9 and not recipe.min_recall:
        flags = f"--positive {shlex.quote(str(watched['class']))} --min-recall 0.9"
        say(f"It misses {1 - watched['recall']:.0%} of that class. To find more, with more false alarms, add {flags}.")
    say()
    if exported:
        say(f"Its ONNX export takes {size_text(exported)}, with {model.precision} weights. The .elm file is larger.")
    if cost:
        say(
            f"Its C takes at most {size_text(cost.flash_bytes)} of flash and {cost.instructions:,} instructions on a "
            f"Cortex-M4F, with {model.precision} weights and {lowered.arithmetic} arithmetic. "
            f"It needs {size_text(cost.ram_bytes)} of RAM."
        )
    if lowered.front.input_type == "int16":
        say("To fit that RAM, its C takes int16 samples and not floats.")
    if cost and (window := model.schema.window) and not typing.has_columns:
        each_second = cost.instructions * window.rate / window.stride
        say(f"That is for each answer of a stream, so a second of sound takes {each_second / 1e6:.1f} million.")
    if model.schema.window and "ladder" in model.training and not model.device:
        say("Larger models were not clearly better. To spend more or less, give --max-instructions or --max-flash.")
    say(f"Wrote {output} ({size_text(size)}) in {seconds:.1f} s. Next:")
    say_how_to_export(output)


def _print_events(typing: Typing) -> None:
    rule, takes = typing.schema.events, typing.windows.get("shifted_takes")
    if rule.short:
        say(f"These are short events, and are learned wherever they fall in a window: {listed(rule.short, 20)}.")
    if takes:
        rest = f"stretches of {listed(rule.background)}" if rule.background else "made-up rest"
        say(
            f"The {takes:,} cut-out takes are also set between {rest}. To learn them only as they were cut, give "
            f"--stride {typing.schema.shape[1]}."
        )
    if rule.short and not rule.background:
        say("Idle data would help events: record some with no gesture in it, and give its class to --background.")


def _print_typing(typing: Typing, streamed: bool) -> None:
    say(f"{describe_target(typing.schema)}, because {typing.task_reason}.")
    for name, (low, high) in typing.target_ranges.items():
        say(f"{name!r} runs from {low:.6g} to {high:.6g}.")
    if counts := typing.windows:
        size = counted(typing.rows, "row" if typing.has_columns else "sample")
        say(f"{size} in {counted(counts['recordings'], 'recording')}. {describe_window(typing.schema)}")
        for message in typing.notes:
            say(message)
        if typing.window_reason:
            say(f"The window has that length because {typing.window_reason}.")
        others = [f"{counts[key]:,} {words}" for key, words in _UNLEARNED.items() if counts[key]]
        say(f"Learning from {counted(counts['learned'], 'window')}{'; not from ' * bool(others)}{' or '.join(others)}.")
        _print_events(typing)
    else:
        say(f"{typing.rows:,} rows{', streamed' * streamed}.")
    if typing.has_columns:
        say()
        print_columns(typing.schema, _MOST_COLUMNS_SHOWN)
    for name, reason in typing.left_out.items():
        say(f"Left out {name!r}: {reason}.")
    if any(reason != "it has no values" for reason in typing.left_out.values()):
        say(
            "To use such a column, give it to --include" + (" if it holds numbers." if counts else " or --categorical.")
        )
