"""The device's `predict`: lines in, records out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.input.lines import CUT_SHORT, Line, LineReader
from elmedge_runtime.input.logs import read_sides, shortest_take
from elmedge_runtime.input.rows import CellError, RowReader
from elmedge_runtime.model.schema import MISSING_MARKERS, UNKNOWN, Schema
from elmedge_runtime.serve.listening import EventWriter, Spans
from elmedge_runtime.serve.predictions import Predictions
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.serve.records import RecordWriter
from elmedge_runtime.serve.stuck import StuckWatch

_FILE_BATCH = 1024
_OVERLOAD = re.compile(r"[+-]?9\.91?0*e\+?0?37")
_GROUPED_NUMBER = re.compile(r"\s*[+-]?\d[\d.,' \u00a0\u202f]*\s*")


@dataclass
class Counts:
    warned: int = 0
    errors: int = 0
    cut: int = 0
    """A last line that was cut short. It gets an error record, but is no failure."""
    marked_missing: int = 0
    """Cells such as "n/a" and 9.9E+37 that were read as missing."""
    warnings: Sequence[str] = ()
    first_warning: str = ""
    """Of the answers that are `warned` of."""

    def note(self, predictions: Predictions) -> None:
        doubts = [messages[0] for messages in predictions.warnings if messages]
        self.warned, self.first_warning = self.warned + len(doubts), self.first_warning or "".join(doubts[:1])


class Answered(NamedTuple):
    features: Floats
    predictions: Predictions
    kept: Sequence[Sequence[Any]]
    """The cells of each column that is kept."""
    spans: Spans


def write_answers(writer: RecordWriter | EventWriter, answered: Answered) -> None:
    if isinstance(writer, EventWriter):
        writer.write(answered.features, answered.predictions, answered.spans)
    elif len(answered.predictions):
        writer.write(answered.predictions, answered.kept)


def answer_lines(
    predictor: Predictor, lines: LineReader, writer: RecordWriter | EventWriter, stream: bool, skip: bool
) -> Counts:
    """Write a record for each answer or event. A bad line is a DataError, or with `skip` the writer's to tell of."""
    counts, window = Counts(), predictor.schema.window
    answers = (
        _LogAnswers(predictor, Cutter(window, shortest_take(predictor.schema))) if window else _RowAnswers(predictor)
    )
    for batch in _batches(lines, lambda: answers.awaited if stream else _FILE_BATCH):
        while batch:
            answered, problem = _answer(answers, batch, writer, counts, lines.is_json)
            if problem and not skip and problem != CUT_SHORT:
                raise DataError(f"Line {batch[answered].number}, {problem} --bad-rows skip passes over such rows.")
            if problem:
                answers.end_recording(writer)
                writer.write_error(batch[answered].number, problem)
                counts.cut, counts.errors = counts.cut + (problem == CUT_SHORT), counts.errors + (problem != CUT_SHORT)
                answers.pass_over()
            batch = batch[answered + bool(problem) :]
    answers.end_recording(writer)
    counts.warnings = answers.finish(stream)
    return counts


class _RowAnswers:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self._reader = predictor, RowReader(predictor.schema)
        self._watch, self._rows = StuckWatch(predictor.schema), 0

    @property
    def awaited(self) -> int:
        """How many lines of a stream may be waited for, since fewer could give no answer."""
        return 1

    def __call__(self, lines: list[Line]) -> Answered:
        """If it raises CellError, it has taken none of the lines."""
        rows = self._reader.from_rows([line.cells for line in lines])
        numbers = self._rows + 1 + np.arange(len(lines))
        self._rows, kept = self._rows + len(lines), list(zip(*(line.kept for line in lines)))
        predictions = self._watch(rows.features, self.predictor.run(rows))
        return Answered(rows.features, predictions, kept, Spans(numbers, numbers, numbers == 1))

    def pass_over(self) -> None:
        """Hears of a bad line."""
        self._rows += 1

    def end_recording(self, writer: RecordWriter | EventWriter) -> None:
        """Writes any answer that waited for this."""

    def finish(self, stream: bool) -> list[str]:
        """Warnings about all the lines."""
        return []


class _LogAnswers(_RowAnswers):
    def __init__(self, predictor: Predictor, cutter: Cutter) -> None:
        super().__init__(predictor)
        self._cutter, self._last = cutter, Line(0)

    @property
    def awaited(self) -> int:
        return self._cutter.awaited

    def __call__(self, lines: list[Line]) -> Answered:
        sides = [[line.sides[i] for line in lines] for i in range(2)]
        series, times = (None if all(cell is None for cell in cells) else cells for cells in sides)
        samples = self._reader.from_rows([line.cells for line in lines]).features
        begins = np.diff([line.restarts for line in (self._last, *lines)]) != 0
        ends = self._cutter.ends(len(lines), *read_sides(self._cutter.window, series, times), begins)
        return self._answered(lines, ends, self._cutter.windows_of(samples, ends))

    def end_recording(self, writer: RecordWriter | EventWriter) -> None:
        if len(windows := self._cutter.close()):
            write_answers(writer, self._answered([], np.array([-1]), windows))

    def _answered(self, lines: list[Line], ends: Ints, windows: Floats) -> Answered:
        last_lines = [lines[end] if end >= 0 else self._last for end in ends.tolist()]
        numbers = [line.row or self._rows + end + 1 for line, end in zip(last_lines, ends.tolist())]
        kept = [numbers, *zip(*(line.kept for line in last_lines))]
        spans = Spans.of_windows(np.array(numbers, np.int64), self._cutter.end_places, self._cutter.window)
        self._rows, self._last = self._rows + len(lines), lines[-1] if lines else self._last
        predictions = self.predictor.run(windows)
        # A stream may never end, so it cannot wait until then to say this.
        if rate := self._cutter.rate_warning(early=True):
            predictions = replace(predictions, warnings=[(*doubts, rate) for doubts in predictions.warnings])
        return Answered(windows, predictions, kept, spans)

    def finish(self, stream: bool) -> list[str]:
        if not self._cutter.windows and (self._rows or not stream):
            raise DataError(self._cutter.why_none())
        return self._cutter.warnings()


def _answer(
    answers: _RowAnswers, batch: list[Line], writer: RecordWriter | EventWriter, counts: Counts, is_json: bool
) -> tuple[int, str | None]:
    """Write the records of the lines before the first bad one. Returns their number, and its problem."""
    good = list(itertools.takewhile(lambda line: not line.problem, batch))
    problem = batch[len(good)].problem if len(good) < len(batch) else None
    while True:
        try:
            answered = answers(good)
            break
        except CellError as error:
            good = good[: error.row]
            problem = error.problem + _hint(error.cell, under_header=batch[error.row].number == 2 and not is_json)
    write_answers(writer, answered)
    counts.note(answered.predictions)
    counts.marked_missing += _count_markers(answers.predictor.schema, good)
    return len(good), problem


def _hint(cell: object, under_header: bool) -> str:
    if isinstance(cell, str) and _GROUPED_NUMBER.fullmatch(cell):
        return " This reader takes no decimal comma or thousands separator; `elmedge predict --decimal` does."
    return " If this line is a row of units or a second header, remove it." if under_header else ""


def _count_markers(schema: Schema, batch: list[Line]) -> int:
    count = 0
    for column, cells in zip(schema.columns, zip(*(line.cells for line in batch))):
        texts = [str(cell).strip().casefold() for cell in cells if cell is not None]
        if column.kind == "numeric":
            count += sum(
                text in MISSING_MARKERS or ("e" in text and bool(_OVERLOAD.fullmatch(text))) for text in texts if text
            )
        elif UNKNOWN not in column.categories:
            count += texts.count(UNKNOWN)
    return count


def _batches(lines: Iterable[Line], size: Callable[[], int]) -> Iterator[list[Line]]:
    remaining = iter(lines)
    return iter(lambda: list(itertools.islice(remaining, size())), [])
