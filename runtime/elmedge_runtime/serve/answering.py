"""The device's `predict`: lines in, records out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import MISSING_MARKERS, Schema
from elmedge_runtime.serve.inputs import CellError
from elmedge_runtime.serve.lines import Line, LineReader
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.serve.records import RecordWriter

_FILE_BATCH = 1024
_GROUPED_NUMBER = re.compile(r"\s*[+-]?\d[\d.,' \u00a0\u202f]*\s*")


@dataclass
class Counts:
    warned: int = 0
    errors: int = 0
    marked_missing: int = 0
    """Cells of numeric columns, such as "n/a" and "#DIV/0!", that were read as missing."""


def answer_lines(predictor: Predictor, lines: LineReader, writer: RecordWriter, stream: bool) -> Counts:
    """Write a record for each line. A bad line ends a file with a DataError; in a stream it gets an error record."""
    counts = Counts()
    for batch in _batches(lines, 1 if stream else _FILE_BATCH):
        bad = _answer(predictor, batch, writer, counts, lines.is_json)
        if bad and not stream:
            raise DataError(f"Line {bad.number}, {bad.problem}")
        if bad:
            writer.write_error(bad.number, bad.problem or "")
            counts.errors += 1
    return counts


def _answer(
    predictor: Predictor, batch: list[Line], writer: RecordWriter, counts: Counts, is_json: bool
) -> Line | None:
    """Write the batch's records, or else return its first bad line."""
    readable = list(itertools.takewhile(lambda line: not line.problem, batch))
    try:
        predictions = predictor.run([line.cells for line in readable])
    except CellError as error:
        line = batch[error.row]
        return line._replace(problem=error.problem + _hint(error.cell, under_header=line.number == 2 and not is_json))
    if len(readable) < len(batch):
        return batch[len(readable)]
    writer.write(predictions, list(zip(*(line.kept for line in batch))))
    counts.warned += sum(map(bool, predictions.warnings))
    counts.marked_missing += _count_markers(predictor.schema, batch)
    return None


def _hint(cell: object, under_header: bool) -> str:
    if isinstance(cell, str) and _GROUPED_NUMBER.fullmatch(cell):
        return " This reader takes no decimal comma or thousands separator; `elmedge predict --decimal` does."
    return " If this line is a row of units or a second header, remove it." if under_header else ""


def _count_markers(schema: Schema, batch: list[Line]) -> int:
    numeric = [j for j, column in enumerate(schema.columns) if column.kind == "numeric"]
    texts = (line.cells[j].strip() for line in batch for j in numeric if isinstance(line.cells[j], str))
    return sum(text.casefold() in MISSING_MARKERS for text in texts if text)


def _batches(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    remaining = iter(lines)
    return iter(lambda: list(itertools.islice(remaining, size)), [])
