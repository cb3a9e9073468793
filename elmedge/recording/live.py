"""A model's answers to a port or the microphone, written as they come."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence

from elmedge.recording.monitor import Monitor, why_nothing
from elmedge.recording.ports import MICROPHONE, Source, open_source
from elmedge.recording.rows import Rows
from elmedge.recording.sound import sound_blocks
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.input.lines import LineReader
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.serve.answering import answer_lines, answer_sound
from elmedge_runtime.serve.records import Writer

_MOST_LINES_A_SECOND = 4_000
"""A single channel that is faster comes in frames."""


def answer_live(
    predictor: Predictor, port: str, baud: int, writer: Writer, keep: Sequence[str], warn: Callable[[str], None]
) -> str:
    """Until the port ends. Returns why it did, unless that was Ctrl-C."""
    schema, window = predictor.schema, predictor.schema.window
    rate = window.rate if window else 0
    in_frames = len(schema.columns) == 1 and rate >= _MOST_LINES_A_SECOND
    if port == MICROPHONE and not in_frames:
        raise DataError("The microphone gives sound, and this model takes a board's rows. Name the board's port.")
    if in_frames and keep:
        raise DataError("--keep is for columns, and sound has none. Leave it out.")
    with open_source(port, baud, round(rate)) as source:
        source.on_tick = Monitor(source, warn, rate).check
        if window and in_frames:
            _answer_frames(predictor, window, source, writer)
        else:
            lines = LineReader(_as_csv(Rows(source, schema.names)), schema, keep, warn=warn, stream=True)
            answer_lines(predictor, lines, writer, stream=True, skip=True)
    if not source.samples:
        raise DataError(source.failure or why_nothing(source))
    return source.failure


def _as_csv(rows: Rows) -> Iterator[str]:
    """A header begins each take, so that no window spans a pause or a reset."""
    for row in rows:
        csv.writer(text := io.StringIO()).writerows([rows.names, row.cells] if row.fresh else [row.cells])
        yield from text.getvalue().splitlines(keepends=True)


def _answer_frames(predictor: Predictor, window: Windowing, source: Source, writer: Writer) -> None:
    cutter = Cutter(window)
    for samples, rate, fresh in sound_blocks(source, round(window.rate)):
        if rate != round(window.rate):
            raise DataError(f"The board sends {rate:,} samples a second, and the model takes {window.rate:,.0f}.")
        if fresh:
            cutter.restart()
        ends, windows = cutter.cut(samples[:, None] / 32768)
        if len(ends):
            answer_sound(predictor, writer, source.samples - len(samples) + ends + 1, cutter.end_places, windows)
