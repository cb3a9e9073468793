"""Answers or events as CSV or JSON Lines, and where they may be written."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.model.schema import NUMBER_PATTERN, is_absent, listed
from elmedge_runtime.serve.listening import EventFinder, Spans
from elmedge_runtime.serve.predictions import Predictions, outputs_of
from elmedge_runtime.serve.predictor import UNKNOWN_WINDOW, Predictor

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


class Writer:
    """Writes UTF-8 whatever the locale, and flushes after each call. It counts the answers that have warnings."""

    def __init__(self, output: BinaryIO, header: Sequence[str], as_json: bool, spreadsheet: bool) -> None:
        self._output, self._header, self._as_json, self._spreadsheet = output, header, as_json, spreadsheet
        self._unwritten = [] if as_json else [[self._text(name) for name in header]]
        self.answers = self.records = self.warned = 0
        self.first_warning, self.file = "", ""
        self.place: Callable[[int], str] | None = None
        """`file` is the input that the next answers are from, and `place` names where in it each one is."""

    def write(self, features: Floats, predictions: Predictions, spans: Spans, kept: Sequence[Sequence[Any]]) -> None:
        """`kept` has the cells of each column that is kept."""
        raise NotImplementedError

    def write_error(self, line: int, message: str) -> None:
        """For an input line that has no answer."""
        raise NotImplementedError

    def flush(self) -> None:
        """Write the CSV header, if no record has brought it out yet."""
        self._write_csv([])

    def _count(self, doubts: Sequence[Sequence[str]], spans: Spans, records: int) -> None:
        flagged = [row for row, messages in enumerate(doubts) if messages]
        if flagged and not self.warned:
            place = self.place(flagged[0]) if self.place else f"row {spans.ends[flagged[0]]:,}"
            self.first_warning = f"{place}: {doubts[flagged[0]][0]}"
        self.answers, self.records = self.answers + len(doubts), self.records + records
        self.warned += len(flagged)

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
        self._output.write(text.encode(errors="backslashreplace"))
        self._output.flush()


class EventWriter(Writer):
    def __init__(self, output: BinaryIO, finder: EventFinder, as_json: bool, spreadsheet: bool) -> None:
        super().__init__(output, ("file", "start", "end", "event", "confidence"), as_json, spreadsheet)
        self._finder = finder

    def write(self, features: Floats, predictions: Predictions, spans: Spans, kept: Sequence[Sequence[Any]]) -> None:
        events = self._finder.take(features, predictions, spans)
        rows = [(self.file, event.start, event.end, event.label, round(event.confidence, 4)) for event in events]
        if self._as_json:
            self._write_json(dict(zip(self._header, row)) for row in rows)
        elif rows:
            self._write_csv([self._text(cell) for cell in row] for row in rows)
        # Windows that hold part of an event are often unknown, which is no fault in the data.
        self._count(
            [[text for text in row if text != UNKNOWN_WINDOW] for row in predictions.warnings], spans, len(rows)
        )

    def write_error(self, line: int, message: str) -> None:
        warnings.warn(f"Line {line}, {message}", DataWarning, stacklevel=2)


class RecordWriter(Writer):
    """A record for each answer. `keep` names the columns that are copied from the input."""

    def __init__(self, output: BinaryIO, predictor: Predictor, keep: Sequence[str], as_json: bool, spreadsheet: bool):
        self._schema, self._keep, schema = predictor.schema, keep, predictor.schema
        self._bounds = [name for name in predictor.extras if name != "because"]
        suffixes = [f"_{target}" for target in schema.targets] if len(schema.targets) > 1 else [""]
        self._answers = [name + suffix for name in ("prediction", *self._bounds) for suffix in suffixes]
        if schema.task == "anomaly":
            self._answers.append("score")
        shares = ["probabilities", "line", "error"] if as_json else [f"p_{label}" for label in schema.classes]
        header = [*keep, *self._answers, *shares, *predictor.extras[len(self._bounds) :], "warnings"]
        if twins := sorted({name for name in keep if header.count(name) > 1}):
            raise DataError(f"The output would have two columns named {listed(twins)}. Rename it, or do not keep it.")
        super().__init__(output, header, as_json, spreadsheet)

    def write(self, features: Floats, predictions: Predictions, spans: Spans, kept: Sequence[Sequence[Any]]) -> None:
        if self._as_json:
            self._write_json(self._json_records(predictions, kept))
        elif len(predictions):
            self._write_csv(zip(*self._csv_columns(predictions, kept)))
        self._count(predictions.warnings, spans, len(predictions))

    def write_error(self, line: int, message: str) -> None:
        if self._as_json:
            self._write_json([{"line": line, "error": message}])
        else:
            self._write_csv([[""] * (len(self._header) - 1) + [f"error: line {line}, {message}"]])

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


@contextmanager
def open_writer(
    output: str | None,
    predictor: Predictor,
    keep: Sequence[str],
    as_json: bool,
    finder: EventFinder | None,
    source: str,
) -> Iterator[Writer]:
    """Of answers, or of the `finder`'s events. A file is written whole or not at all, and is safe in a spreadsheet."""
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as file:
        form = as_json, output is not None
        writer = EventWriter(file, finder, *form) if finder else RecordWriter(file, predictor, keep, *form)
        writer.file = source
        yield writer
        writer.flush()


def _json_value(cell: Any) -> Any:
    plain = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(plain, float) and np.isinf(plain):
        return str(plain)
    return None if is_absent(plain) and not isinstance(plain, str) else plain
