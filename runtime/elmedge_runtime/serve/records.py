"""Predictions as CSV or JSON Lines, one record for each input row, and where they may be written."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO

import numpy as np

from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.model.schema import NUMBER_PATTERN, Schema, is_absent, listed
from elmedge_runtime.serve.predictions import Predictions, outputs_of

_FORMULA = re.compile(rf"\s*(?!{NUMBER_PATTERN}\s*\Z)[=+\-@]")


def refuse_overwrite(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse an output that is one of the inputs under any name. The input "-" is standard input."""
    for path in inputs if os.path.isfile(output) else ():
        found = os.fstat(0) if path == "-" else os.stat(path) if os.path.exists(path) else None
        if found and os.path.samestat(found, os.stat(output)):
            raise DataError(f"The output {os.fspath(output)} is also an input, and would be lost. Choose another name.")


def spreadsheet_text(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


class RecordWriter:
    """Writes UTF-8 whatever the locale, and flushes after each call.

    `keep` names columns copied from the input, and `extras` are the Predictor's.
    """

    def __init__(
        self,
        file: BinaryIO,
        schema: Schema,
        keep: Sequence[str] = (),
        as_json: bool = False,
        spreadsheet: bool = False,
        extras: Sequence[str] = (),
    ) -> None:
        self._file, self._schema, self._keep = file, schema, keep
        self._as_json, self._spreadsheet = as_json, spreadsheet
        self._bounds, because = (
            [name for name in extras if name != "because"],
            ["because"] if "because" in extras else [],
        )
        suffixes = [f"_{target}" for target in schema.targets] if len(schema.targets) > 1 else [""]
        self._answers = [name + suffix for name in ("prediction", *self._bounds) for suffix in suffixes]
        if schema.task == "anomaly":
            self._answers.append("score")
        shares = ["probabilities", "line", "error"] if as_json else [f"p_{label}" for label in schema.classes]
        self._header = [*keep, *self._answers, *shares, *because, "warnings"]
        twins = sorted({name for name in keep if self._header.count(name) > 1})
        if twins:
            raise DataError(f"The output would have two columns named {listed(twins)}. Rename it, or do not keep it.")
        self._unwritten = [] if as_json else [[self._text(name) for name in self._header]]

    def write(self, predictions: Predictions, kept: Sequence[Sequence[Any]] = ()) -> None:
        """`kept` has one sequence of cells for each column in `keep`."""
        if self._as_json:
            self._write_json(self._json_records(predictions, kept))
        else:
            self._write_csv(zip(*self._csv_columns(predictions, kept)))

    def write_error(self, line: int, message: str) -> None:
        """The record of an input line that has no prediction."""
        if self._as_json:
            self._write_json([{"line": line, "error": message}])
        else:
            self._write_csv([[""] * (len(self._header) - 1) + [f"error: line {line}, {message}"]])

    def flush(self) -> None:
        """Write the CSV header, if no record has brought it out yet."""
        self._write_csv([])

    def _csv_columns(self, predictions: Predictions, kept: Sequence[Sequence[Any]]) -> list[Sequence[str]]:
        texts = [*kept] if predictions.labels is None else [*kept, predictions.labels.tolist()]
        columns: list[Sequence[str]] = [[self._text(cell) for cell in cells] for cells in texts]
        columns += self._digits(predictions).T.tolist()
        if predictions.because is not None:
            columns.append([self._text("; ".join(reason.text for reason in row)) for row in predictions.because])
        return [*columns, ["; ".join(messages) for messages in predictions.warnings]]

    def _json_records(self, predictions: Predictions, kept: Sequence[Sequence[Any]]) -> Iterator[dict[str, Any]]:
        labels = None if predictions.labels is None else predictions.labels.tolist()
        classes = [str(label) for label in self._schema.classes]
        for i, numbers in enumerate(self._digits(predictions).astype(float).tolist()):
            record = {name: _json_value(cells[i]) for name, cells in zip(self._keep, kept)}
            if labels is None:
                record.update(zip(self._answers, numbers))
            elif not classes:
                record.update(zip(self._answers, (labels[i], *numbers)))
            else:
                record.update(prediction=labels[i], probabilities=dict(zip(classes, numbers)))
            if predictions.because is not None:
                record["because"] = [dict(zip(("column", "value", "effect"), why)) for why in predictions.because[i]]
            yield {**record, "warnings": predictions.warnings[i]}

    def _digits(self, predictions: Predictions) -> Array:
        """The probabilities, or values and bounds, each as the shortest exact text, so that the largest stays so."""
        numbers = [outputs_of(predictions), *(getattr(predictions, name) for name in self._bounds)]
        return np.column_stack(numbers).astype(str)

    def _text(self, cell: object) -> str:
        text = cell if isinstance(cell, str) else "" if is_absent(cell) else str(cell)
        return spreadsheet_text(text) if self._spreadsheet else text

    def _write_csv(self, rows: Iterable[Sequence[str]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*self._unwritten, *rows])
        self._unwritten = []
        self._put(text.getvalue())

    def _write_json(self, records: Iterable[dict[str, Any]]) -> None:
        self._put("".join(json.dumps(record, default=str) + "\n" for record in records))

    def _put(self, text: str) -> None:
        self._file.write(text.encode(errors="backslashreplace"))
        self._file.flush()


@contextmanager
def open_records(
    output: str | os.PathLike[str] | None,
    schema: Schema,
    keep: Sequence[str] = (),
    as_json: bool = False,
    extras: Sequence[str] = (),
) -> Iterator[RecordWriter]:
    """A writer to standard output, or to a file that is written whole or not at all and is safe in a spreadsheet."""
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as file:
        writer = RecordWriter(file, schema, keep, as_json, spreadsheet=output is not None, extras=extras)
        yield writer
        writer.flush()


def _json_value(cell: Any) -> Any:
    plain = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(plain, float) and np.isinf(plain):
        return str(plain)
    return None if is_absent(plain) and not isinstance(plain, str) else plain
