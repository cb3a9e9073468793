"""`elmedge predict`."""

import sys
from pathlib import Path

import click

from elmedge.cli.console import note, progress_bar, warn
from elmedge.cli.options import checksum_option, column_option, model_argument, threads_option
from elmedge.cli.outputs import check_output
from elmedge.cli.reading import open_for_model
from elmedge.cli.reading_options import data_argument, reading_options
from elmedge.cli.record import baud_option
from elmedge.data.formats.cells import plain_values
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import expand
from elmedge.data.infer.gaps import counted
from elmedge.data.infer.roles import resolve_names
from elmedge.recording.live import answer_live
from elmedge.recording.ports import is_live
from elmedge_runtime import Predictor
from elmedge_runtime.serve.records import open_writer
from elmedge_runtime.serve.stuck import StuckWatch

_MOST_CELLS_WRITTEN_AT_ONCE = 200_000


@click.command("predict")
@model_argument
@data_argument
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="Write here, not to standard output.")
@column_option("--keep", help="Copy this column to the output. Repeatable.")
@click.option("--events", is_flag=True, help="Write one row for each event or alarm, not for each answer.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Abstain below this probability. With --events, their threshold.",
)
@click.option("--explain", is_flag=True, help="Add `because`: the columns that moved each answer most.")
@baud_option
@threads_option
@checksum_option
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines, not CSV.")
def command(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    keep: tuple[str, ...],
    events: bool,
    min_confidence: float | None,
    explain: bool,
    baud: int,
    threads: int,
    ignore_checksum: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Predict each row or window of DATA with MODEL, a .elm or .onnx file. DATA may be a port, or `microphone`."""
    output = None if output == "-" else output
    suffix = Path(output or "").suffix.lower()
    if suffix in (".xlsx", ".xls", ".parquet", ".gz", ".tsv", ".elm", ".onnx"):
        raise click.UsageError(f"predict writes CSV or JSON Lines, so the output cannot be a {suffix} file.")

    live = len(data) == 1 and is_live(data[0])
    if output:
        check_output(output, [model] if live else [model, *expand(data)])
    as_json = as_json or suffix in (".jsonl", ".ndjson")
    if events and (keep or explain):
        raise click.UsageError("--keep and --explain are for each answer, and cannot go with --events.")
    floor = None if events else min_confidence
    predictor = Predictor(
        model, min_confidence=floor, threads=threads, explain=explain, ignore_checksum=ignore_checksum
    )
    schema, finder = predictor.schema, predictor.event_finder(min_confidence) if events else None
    if live:
        columns = ("row", *keep) if schema.window else keep
        with open_writer(output, predictor, columns, as_json, finder, data[0]) as writer:
            note(f"Listening to {data[0]}. Ctrl-C ends it.")
            failure = answer_live(predictor, data[0], baud, writer, keep, warn)
        if failure:
            raise click.ClickException(failure)
        return
    watch, recordings = StuckWatch(schema), 0
    with (
        progress_bar(shown=bool(output) or not sys.stdout.isatty()) as progress,
        open_for_model(data, reading, schema, progress) as bound,
    ):
        keep = (*bound.numbering, *resolve_names(keep, bound.table.names, "--keep"))
        with open_writer(output, predictor, keep, as_json, finder, "") as writer:
            for rows, batch, spans in bound.batches(max(1, _MOST_CELLS_WRITTEN_AT_ONCE // (schema.n_outputs + 2))):
                writer.file, writer.place, recordings = rows.origin.name, rows.place, recordings + spans.fresh.sum()
                kept = [plain_values(cells) for cells in rows.columns(keep)]
                writer.write(batch.features, watch(batch.features, predictor.run(batch)), spans, kept)
                for skip in () if events else rows.skipped:
                    writer.write_error(rows.origin.file_line(skip.line), skip.reason)
    if writer.warned:
        share = f"{writer.warned:,} of {counted(writer.answers, schema.noun)}"
        warn(f"There are warnings for {share}. The first is for {writer.first_warning}.")
    if events and writer.answers < 2 * recordings:
        warn(
            "Most recordings have a single answer, and an event takes several in a row. Give a stream that runs on "
            "past each event, or leave out --events to name each cut-out take."
        )
    if output:
        note(f"Wrote {counted(writer.records, 'event' if events else 'prediction')} to {output}.")
