"""A model's answers to a port or the microphone, written as they come."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence

from elmedge.recording.ports import Source
from elmedge.recording.recorder import Pace, why_nothing
from elmedge.recording.rows import Rows
from elmedge.recording.sound import sound_blocks
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.input.cutting import RATE_TOLERANCE, Cutter
from elmedge_runtime.input.lines import LineReader
from elmedge_runtime.model.schema import Schema, Windowing
from elmedge_runtime.serve.answering import Answered, answer_lines, write_answers
from elmedge_runtime.serve.listening import EventWriter, Spans
from elmedge_runtime.serve.records import RecordWriter

Writer = RecordWriter | EventWriter
Warn = Callable[[str], None]
_MOST_LINES_A_SECOND, _SECONDS_TO_JUDGE_BY = 4_000, 3


def frame_rate(schema: Schema) -> int:
    """The rate of a model whose one channel is too fast for lines of text, or else 0."""
    rate = round(schema.window.rate) if schema.window and len(schema.columns) == 1 else 0
    return rate if rate >= _MOST_LINES_A_SECOND else 0


def answer_live(predictor: Predictor, source: Source, writer: Writer, keep: Sequence[str], warn: Warn) -> None:
    """Until the source ends. Raises DataError if it gave nothing to answer."""
    schema, pace, told = predictor.schema, Pace(), set[str]()
    rate = schema.window.rate if schema.window else 0

    def check() -> None:
        faults = {"losses": "Samples are being lost."} if source.losses else {}
        if not pace.began and source.is_overdue:
            faults["nothing"] = f"No samples yet: {why_nothing(source)}"
        if rate and pace.seconds > _SECONDS_TO_JUDGE_BY and abs(pace.rate / rate - 1) > RATE_TOLERANCE:
            faults["rate"] = f"{pace.rate:,.4g} samples come a second, and the model was trained on {rate:,.5g}."
        for kind in faults.keys() - told:
            told.add(kind)
            warn(faults[kind])

    source.on_tick = check
    if schema.window and frame_rate(schema):
        _answer_frames(predictor, schema.window, source, pace, writer)
    else:
        lines = LineReader(_as_csv(Rows(source, schema.names), pace), schema, keep, warn=warn, stream=True)
        answer_lines(predictor, lines, writer, stream=True, skip=True)
    check()
    if not pace.began:
        raise DataError(source.failure or why_nothing(source))


def _as_csv(rows: Rows, pace: Pace) -> Iterator[str]:
    """A header begins each take, so that no window spans a pause or a reset."""
    for row in rows:
        pace.add(1, row.arrived, row.fresh)
        csv.writer(text := io.StringIO()).writerows([rows.names, row.cells] if row.fresh else [row.cells])
        yield from text.getvalue().splitlines(keepends=True)


def _answer_frames(predictor: Predictor, window: Windowing, source: Source, pace: Pace, writer: Writer) -> None:
    cutter, count = Cutter(window), 0
    for block in sound_blocks(source, rate := round(window.rate)):
        if block.rate != rate:
            raise DataError(f"The board sends {block.rate:,} samples a second, and the model takes {rate:,}.")
        if block.fresh:
            cutter.restart()
        pace.add(len(block.samples), source.arrived, not count)
        ends, windows = cutter.cut(block.samples[:, None] / 32768)
        if len(ends):
            spans = Spans.of_windows(count + ends + 1, cutter.places[ends], window)
            write_answers(writer, Answered(windows, predictor.run(windows), [spans.ends.tolist()], spans))
        count += len(block.samples)
