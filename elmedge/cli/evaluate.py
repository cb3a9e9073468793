"""`elmedge evaluate`."""

import os
from collections.abc import Sequence

import click

from elmedge.cli.console import note, print_json, progress_bar, show, warn
from elmedge.cli.options import (
    COUNT,
    checksum_option,
    column_option,
    json_option,
    model_argument,
    normal_option,
    positive_option,
    threads_option,
)
from elmedge.cli.outputs import check_output
from elmedge.cli.reading import open_data, open_for_model
from elmedge.cli.reading_options import data_argument, reading_options
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import expand
from elmedge.data.infer.gaps import counted
from elmedge.data.labels import LABEL
from elmedge.data.loading import bind_table
from elmedge.evaluation.anomalies import try_faults, with_truth
from elmedge.evaluation.evaluation import Evaluation, at_each_precision, evaluate
from elmedge.evaluation.events import EventEvaluation, evaluate_events
from elmedge.evaluation.lessons import Trial
from elmedge.evaluation.scores import Questions, Scores
from elmedge.evaluation.signals import trace_signal
from elmedge.reports.events import event_lines
from elmedge.reports.listings import describe_importance, importance_listing, score_lines
from elmedge.reports.sensitivity import describe_sensitivity
from elmedge_exporters.emitters import Arithmetic
from elmedge_exporters.lowering import lower_for_c, own_arithmetic
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime import Predictor
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Schema, listed

report_option = click.option("--report", type=click.Path(), metavar="FILE", help="Also write this HTML page.")


@click.command("evaluate")
@model_argument
@data_argument
@column_option("--target", multiple=False, help="For detectors: the labels. [default: every row is healthy]")
@normal_option
@positive_option
@click.option("--events", is_flag=True, help="Score events or alarms, as a device gives them, and not each answer.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Also score only answers this sure. With --events, their threshold.",
)
@click.option("--arithmetic", type=click.Choice(["float", "integer"]), help="Score what the C export computes with it.")
@click.option("--teach", type=COUNT, metavar="K", help="Teach the first K examples of each class, and score the rest.")
@report_option
@threads_option
@checksum_option
@reading_options
@json_option
def command(
    model: str,
    data: tuple[str, ...],
    target: str | None,
    normal: str | None,
    positive: str | None,
    events: bool,
    min_confidence: float | None,
    arithmetic: Arithmetic | None,
    teach: int | None,
    report: str | None,
    threads: int,
    ignore_checksum: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Score MODEL, a .elm or .onnx file, on the rows of DATA, which must have the target's column."""

    if teach and (arithmetic or report):
        raise click.UsageError("--arithmetic and --report score a model as it was trained, so cannot go with --teach.")
    if events and positive is not None:
        raise click.UsageError("--positive is for scoring each answer, and cannot go with --events.")
    if report is not None:
        check_output(report, [model, *expand(data)])
    predictor = Predictor(model, threads=threads, ignore_checksum=ignore_checksum)
    schema = predictor.schema
    if schema.task != "classification" and not events and (positive is not None or min_confidence is not None):
        raise click.ClickException("--positive and --min-confidence need a classifier, and this is not one.")
    schema = _labelled_schema(
        schema, target or (LABEL if reading.label_from and schema.task == "anomaly" else None), normal
    )
    if arithmetic and not predictor.model:
        raise click.ClickException("--arithmetic needs the .elm file that C is exported from, and this is ONNX.")
    device = lower_for_c(predictor.model, arithmetic=arithmetic).reference if arithmetic and predictor.model else None
    if predictor.model and not arithmetic and own_arithmetic(predictor.model) == "integer":
        note("This model's C has integer arithmetic. To score what that computes, add --arithmetic integer.")
    title = f"{os.path.basename(model)} on {name_files(data)}"
    trial = Trial(Predictor(model, threads=threads, ignore_checksum=ignore_checksum), teach) if teach else None
    if events:
        with open_for_model(data, reading, schema) as labelled, progress_bar() as labelled.progress:
            if trial:
                predictor.event_finder(min_confidence)  # It refuses a model that has no events.
                trial.teach_streams(*labelled.streams()[:2])
            untaught = evaluate_events(predictor, labelled, min_confidence, trial=trial) if trial else None
            heard = evaluate_events(trial.predictor if trial else predictor, labelled, min_confidence, device, trial)
            tried = try_faults(predictor, labelled, len(heard.scores.truth.codes))
        made_up = [heard.made_up] if heard.made_up else []
        for message in made_up:
            note(message)
        if as_json:
            print_json({"task": schema.task, **heard.summary(), **tried, **_before(untaught)})
        else:
            if untaught and trial:
                show("Before teaching:", *event_lines(untaught), "", _after_teaching(trial))
            show(*event_lines(heard), *describe_sensitivity(tried))
        if report:
            from elmedge.reports.events_page import events_page  # matplotlib takes 0.6 s to import.

            write_report(report, events_page(title, heard, predictor.document, made_up + labelled.warnings()))
        return
    variants = at_each_precision(predictor.model) if report and predictor.model else {}
    with open_data(data, reading, schema) as table, progress_bar() as progress:
        labelled = bind_table(table, schema, progress)
        questions = Questions(positive=positive, min_confidence=min_confidence)
        before = None
        if trial:
            trial.teach(labelled)
            before, predictor = evaluate(predictor, labelled, {}, questions, trial=trial), trial.predictor
            labelled = bind_table(table, predictor.schema, progress)
        result = evaluate(predictor, labelled, variants, questions, device, trial)
        trace = trace_signal(predictor, labelled) if report else None
        tried = try_faults(predictor, labelled, result.scores.summary().get("faults", 0))
    if result.scores.summary().get("normal") == 0:
        warn(f"No row has {normal!r} in {schema.targets[0]!r}, so all count as faults. Check --normal.")
    note(*labelled.notes())
    warnings = labelled.warnings() + unseen_class_warnings(result.scores) + labelled.left_out_warnings()
    if result.rows_with_warnings:
        warnings.append(
            f"{result.rows_with_warnings:,} of the {result.answers:,} {schema.noun}s are unlike the training data. "
            "They are scored like the rest, and `elmedge predict` says what is wrong with each."
        )
    warn(*warnings)
    if as_json:
        print_json({"task": schema.task, **result.summary(), **tried, **_before(before)})
    else:
        if before and trial:
            show("Before teaching:", *score_lines(before.scores), "", _after_teaching(trial))
        show(*score_lines(result.scores))
        if result.unknown is not None:
            show(f"Unknown: {result.unknown:,} of {counted(result.answers, schema.noun)}.")
        show(*describe_sensitivity(tried))
        if result.importance:
            show("", describe_importance(result.importance), importance_listing(result.importance))
    if report:
        from elmedge.reports.evaluation_page import evaluation_page  # matplotlib takes 0.6 s to import.

        sizes = {precision: len(build_onnx(variant)) for precision, variant in variants.items()}
        sizes = sizes or {predictor.description.precision: os.path.getsize(model)}
        write_report(report, evaluation_page(title, predictor, result, sizes, warnings, trace))


def _after_teaching(trial: Trial) -> str:
    return f"After teaching {counted(trial.counts.total(), 'example')} of {len(trial.counts):,} classes:"


def _before(untaught: Evaluation | EventEvaluation | None) -> Document:
    return {"before": untaught.summary()} if untaught else {}


def _labelled_schema(schema: Schema, target: str | None, normal: str | None) -> Schema:
    if target is None and normal is None:
        return schema
    if schema.task != "anomaly":
        raise click.UsageError(
            f"--target and --normal are for detectors. This model predicts {listed(schema.targets)}."
        )
    if target is None or normal is None:
        raise click.UsageError("Give both --target, the column of labels, and --normal, the label of healthy rows.")
    return with_truth(schema, target, normal)


def unseen_class_warnings(scores: Scores) -> list[str]:
    unseen = scores.summary().get("unseen_classes")
    if not unseen:
        return []
    rows, labels = sum(entry["rows"] for entry in unseen), [entry["class"] for entry in unseen]
    return [f"Classes that training never saw count as wrong, in {counted(rows, 'row')}: {listed(labels)}."]


def name_files(data: Sequence[str]) -> str:
    first = "standard input" if data[0] == "-" else os.path.basename(data[0])
    return first if len(data) == 1 else f"{first} and {len(data) - 1:,} more"


def write_report(path: str, page: bytes) -> None:
    with atomic_write(path) as file:
        file.write(page)
    note(f"Wrote {path}.")
