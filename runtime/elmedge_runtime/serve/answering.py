"""The device's `predict`: lines in, records out."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from dataclasses import replace
from typing import cast

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.input.lines import CUT_SHORT, Line, LineReader
from elmedge_runtime.input.logs import read_sides, shortest_take
from elmedge_runtime.input.rows import CellError, RowReader
from elmedge_runtime.model.schema import MISSING_MARKERS, UNKNOWN, Schema, Windowing
from elmedge_runtime.serve.listening import Spans
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.serve.records import Writer
from elmedge_runtime.serve.stuck import StuckWatch

_FILE_BATCH = 1024
_OVERLOAD = re.compile(r"[+-]?9\.91?0*e\+?0?37")
_GROUPED_NUMBER = re.compile(r"\s*[+-]?\d[\d.,' \u00a0\u202f]*\s*")
_CUT, _ERRORS = "Last lines cut short, with no prediction", "Lines with an error and no prediction"
_MARKED = "Cells such as n/a, ? or 9.9E+37, read as missing"


def answer_lines(
    predictor: Predictor, lines: LineReader, writer: Writer, stream: bool, skip: bool
) -> tuple[int, list[str]]:
    """Write a record for each answer or event. A bad line is a DataError, or with `skip` the writer's to tell of.

    Returns the number of bad lines, but for a last one that was cut short; and warnings about all the lines.
    """
    counts, remaining = Counter[str](), iter(lines)
    answers = (_LogAnswers if predictor.schema.window else _RowAnswers)(predictor, writer)
    while batch := list(itertools.islice(remaining, answers.awaited if stream else _FILE_BATCH)):
        while batch:
            answered, problem = _answer(answers, batch, lines.is_json)
            counts[_MARKED] += _count_markers(predictor.schema, batch[:answered])
            if problem and not skip and problem != CUT_SHORT:
                raise DataError(f"Line {batch[answered].number}, {problem} --bad-rows skip passes over such rows.")
            if problem:
                answers.pass_over()
                writer.write_error(batch[answered].number, problem)
                counts[_CUT if problem == CUT_SHORT else _ERRORS] += 1
            batch = batch[answered + bool(problem) :]
    told = {**{f"{what}, passed over": count for what, count in lines.passed_over.items()}, **counts}
    return counts[_ERRORS], [f"{what}: {count:,}." for what, count in told.items() if count] + answers.finish(stream)


def answer_sound(predictor: Predictor, writer: Writer, ends: Ints, places: Ints, windows: Floats) -> None:
    """Of windows that end at these samples [n], counted from 1, and at these `places` in their recordings."""
    spans = Spans.of_windows(ends, places, cast(Windowing, predictor.schema.window))
    writer.write(windows, predictor.run(windows), spans, [ends.tolist()])


class _RowAnswers:
    def __init__(self, predictor: Predictor, writer: Writer) -> None:
        self._predictor, self._writer, self._reader = predictor, writer, RowReader(predictor.schema)
        self._watch, self._rows = StuckWatch(predictor.schema), 0

    @property
    def awaited(self) -> int:
        """How many lines of a stream may be waited for, since fewer could give no answer."""
        return 1

    def __call__(self, lines: list[Line]) -> None:
        """If it raises CellError, it has taken none of the lines."""
        rows = self._reader.from_rows([line.cells for line in lines])
        numbers = self._rows + 1 + np.arange(len(lines))
        self._rows, kept = self._rows + len(lines), list(zip(*(line.kept for line in lines)))
        predictions = self._watch(rows.features, self._predictor.run(rows))
        self._writer.write(rows.features, predictions, Spans(numbers, numbers, numbers == 1), kept)

    def pass_over(self) -> None:
        """Hears of a bad line."""
        self._rows += 1

    def finish(self, stream: bool) -> list[str]:
        """Warnings about all the lines."""
        return []


class _LogAnswers(_RowAnswers):
    def __init__(self, predictor: Predictor, writer: Writer) -> None:
        super().__init__(predictor, writer)
        self._cutter = Cutter(cast(Windowing, predictor.schema.window), shortest_take(predictor.schema))
        self._last = Line(0)

    @property
    def awaited(self) -> int:
        return self._cutter.awaited

    def __call__(self, lines: list[Line], closes: bool = False) -> None:
        cutter, sides = self._cutter, [[line.sides[i] for line in lines] for i in range(2)]
        series, times = (None if all(cell is None for cell in cells) else cells for cells in sides)
        samples = self._reader.from_rows([line.cells for line in lines]).features
        begins = np.diff([line.restarts for line in (self._last, *lines)]) != 0
        ends = cutter.ends(len(lines), *read_sides(cutter.window, series, times), begins, closes)
        windows, last_lines = cutter.windows_of(samples, ends), [lines[end] if end >= 0 else self._last for end in ends]
        numbers = [line.row or self._rows + end + 1 for line, end in zip(last_lines, ends.tolist())]
        spans = Spans.of_windows(np.array(numbers, np.int64), cutter.end_places, cutter.window)
        self._rows, self._last = self._rows + len(lines), lines[-1] if lines else self._last
        predictions = self._predictor.run(windows)
        # A stream may never end, so it cannot wait until then to say this.
        if rate := cutter.rate_warning(early=True):
            predictions = replace(predictions, warnings=[(*doubts, rate) for doubts in predictions.warnings])
        self._writer.write(windows, predictions, spans, [numbers, *zip(*(line.kept for line in last_lines))])

    def pass_over(self) -> None:
        self([], closes=True)
        super().pass_over()

    def finish(self, stream: bool) -> list[str]:
        self([], closes=True)
        if not self._cutter.windows and (self._rows or not stream):
            raise DataError(self._cutter.why_none())
        return self._cutter.warnings()


def _answer(answers: _RowAnswers, batch: list[Line], is_json: bool) -> tuple[int, str | None]:
    """Write the records of the lines before the first bad one. Returns their number, and its problem."""
    good = list(itertools.takewhile(lambda line: not line.problem, batch))
    problem = batch[len(good)].problem if len(good) < len(batch) else None
    while True:
        try:
            answers(good)
            return len(good), problem
        except CellError as error:
            good = good[: error.row]
            problem = error.problem + _hint(error.cell, under_header=batch[error.row].number == 2 and not is_json)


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
