"""The device's `predict`: lines in, records out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import MISSING_MARKERS, UNKNOWN, Schema
from elmedge_runtime.serve.inputs import CellError
from elmedge_runtime.serve.lines import CUT_SHORT, Line, LineReader
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.serve.records import RecordWriter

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


def answer_lines(predictor: Predictor, lines: LineReader, writer: RecordWriter, stream: bool, skip: bool) -> Counts:
    """Write a record for each line. A bad line is a DataError, or with `skip` gets an error record."""
    counts = Counts()
    for batch in _batches(lines, 1 if stream else _FILE_BATCH):
        while batch:
            answered, problem = _answer(predictor, batch, writer, counts, lines.is_json)
            if problem and not skip and problem != CUT_SHORT:
                raise DataError(f"Line {batch[answered].number}, {problem} --bad-rows skip passes over such rows.")
            if problem:
                writer.write_error(batch[answered].number, problem)
                counts.cut, counts.errors = counts.cut + (problem == CUT_SHORT), counts.errors + (problem != CUT_SHORT)
            batch = batch[answered + 1 :]
    return counts


def _answer(
    predictor: Predictor, batch: list[Line], writer: RecordWriter, counts: Counts, is_json: bool
) -> tuple[int, str | None]:
    """Write the records of the lines before the first bad one. Returns their number, and that line's problem."""
    good = list(itertools.takewhile(lambda line: not line.problem, batch))
    problem = batch[len(good)].problem if len(good) < len(batch) else None
    try:
        predictions = predictor.run([line.cells for line in good])
    except CellError as error:
        good = good[: error.row]
        problem = error.problem + _hint(error.cell, under_header=batch[error.row].number == 2 and not is_json)
        predictions = predictor.run([line.cells for line in good])
    if good:
        writer.write(predictions, list(zip(*(line.kept for line in good))))
    counts.warned += sum(map(bool, predictions.warnings))
    counts.marked_missing += _count_markers(predictor.schema, good)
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


def _batches(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    remaining = iter(lines)
    return iter(lambda: list(itertools.islice(remaining, size)), [])
