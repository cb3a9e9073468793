"""The device's own small reader: plain CSV or JSON Lines, a line at a time.

For any other form it names the cause. `elmedge predict` reads those.
"""

from __future__ import annotations

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import NUMBER_PATTERN, Schema, find_name, listed
from elmedge_runtime.serve.inputs import bind

_DELIMITERS = ",;\t"
_JSON_LIKE = re.compile(r"^\s*(\{|\[\s*(\{|$))|\}\s*$")
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_NOT_TEXT = "the bytes are not text in this encoding. Save the data as UTF-8 CSV or JSON Lines, or give --encoding."


class Line(NamedTuple):
    number: int
    cells: Sequence[Any] = ()
    """In the order of the model's columns."""
    kept: Sequence[Any] = ()
    problem: str | None = None
    """Why the line has no cells, worded to follow "line 7, "."""


class LineReader:
    """Reads `text`, which was decoded with surrogateescape, so that one bad byte spoils one line only.

    In a `stream` a record is one line: a stray quote must not swallow the lines that follow.
    """

    def __init__(
        self,
        text: Iterable[str],
        schema: Schema,
        keep: Sequence[str] = (),
        *,
        form: str | None = None,
        header: bool = True,
        stream: bool = False,
    ) -> None:
        self._schema, self._keep, self._header, self._stream = schema, keep, header, stream
        rest = itertools.dropwhile(lambda pair: not pair[1].strip(), enumerate(text, 1))
        self._first = next(rest, None)
        self._lines = itertools.chain([self._first] if self._first else [], rest)
        # A stream may be joined in the middle of a line, so the end of an object counts too.
        self.is_json = form == "jsonl" if form else bool(self._first and _JSON_LIKE.search(self._first[1]))
        self.empty_rows = 0
        """The rows of a CSV file that held nothing but separators, and were passed over."""

    def __iter__(self) -> Iterator[Line]:
        if self._first is None and not self._stream:
            raise DataError("The file is empty. It needs a header line and rows, or a JSON object on each line.")
        if self.is_json:
            yield from (self._json_line(number, text) for number, text in self._lines if text.strip())
        elif self._first is not None:
            yield from self._csv_lines(*self._first)

    def _json_line(self, number: int, text: str) -> Line:
        if _UNDECODED.search(text):
            return Line(number, problem=_NOT_TEXT)
        try:
            pairs = json.loads(text, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            return Line(number, problem=f"each line must be one whole JSON object ({getattr(error, 'msg', error)}).")
        if not isinstance(pairs, tuple):
            return Line(number, problem="each line must be one JSON object of column names and values.")
        names = [name for name, _ in pairs]
        try:
            cells, kept = ([pairs[i][1] for i in at] for at in (self._schema.bind(names), self._find_kept(names)))
        except DataError as error:
            return Line(number, problem=f"{str(error)[0].lower()}{str(error)[1:]}")
        if any(isinstance(cell, (tuple, list)) for cell in cells + kept):
            return Line(number, problem="a value is a list or an object, where a number, text or null is needed.")
        return Line(number, cells, kept)

    def _csv_lines(self, first_number: int, first: str) -> Iterator[Line]:
        if _UNDECODED.search(first):
            raise DataError(f"Line {first_number}, {_NOT_TEXT}")
        delimiter = max(_DELIMITERS, key=lambda mark: len(re.sub(r'"[^"]*"', "", first).split(mark)))
        records = self._records(delimiter)
        names: Sequence[str] = self._schema.names
        if self._header:
            header = next(records)
            if header.problem:
                raise DataError(f"Line {header.number}, {header.problem}")
            names = header.cells
        at, kept_at = self._bind_header(first_number, names), self._find_kept(names)
        needed = len(names) - sum(1 for _ in itertools.takewhile(lambda name: not name.strip(), reversed(names)))
        needed = max(needed, max(at) + 1)
        for record in records:
            cells = record.cells
            if record.problem:
                yield record
            elif len(cells) <= 1 and not "".join(cells).strip() and (needed > 1 or not cells):
                continue
            elif not self._stream and needed > 1 and not "".join(cells).strip():
                self.empty_rows += 1
            elif len(cells) < needed or "".join(cells[len(names) :]).strip():
                advice = "Look for a line cut short, a note among the rows, or a separator inside a value."
                yield Line(record.number, problem=f"there are {len(cells)} cells, and {needed} columns. {advice}")
            elif self._header and cells == names:
                yield Line(record.number, problem="the header comes again. Remove it.")
            elif record.number == first_number + 1 and {cell.strip() for cell in cells} - {""} == {"-"}:
                yield Line(record.number, problem="dashes under the header look like a row of units. Remove it.")
            else:
                yield Line(record.number, [cells[i] for i in at], [cells[i] for i in kept_at])

    def _records(self, delimiter: str) -> Iterator[Line]:
        """Each record, with its cells as the file has them."""
        for number, text in self._lines:
            more = () if self._stream else (text for _, text in self._lines)
            try:
                source = itertools.chain([text], more)
                cells = next(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                yield Line(number, problem=f"the quotes do not pair up, or this is not CSV ({error}).")
            else:
                yield Line(number, problem=_NOT_TEXT) if _UNDECODED.search("".join(cells)) else Line(number, cells)

    def _bind_header(self, number: int, names: Sequence[str]) -> list[int]:
        numbers = sum(bool(re.fullmatch(NUMBER_PATTERN, name.strip())) for name in names)
        # Names that are not checked could be a row of data, which would be lost without a word.
        like_data = 2 * numbers >= len(names) if self._schema.named else numbers > 0
        if like_data and not any(name.strip() in self._schema.names for name in names):
            raise DataError(f"Line {number} holds numbers, not a header. If there is none, give --no-header.")
        try:
            return bind(self._schema, names)
        except DataError as error:
            if any(find_name(name, names) is not None for name in self._schema.names):
                raise
            raise DataError(
                f"Line {number} must be the header, with {listed(self._schema.names)} separated by commas, semicolons "
                f"or tabs, but it has {listed(names)}. Remove any title or other lines above the header, or use "
                "`elmedge predict`, which reads more forms."
            ) from error

    def _find_kept(self, names: Sequence[str]) -> list[int]:
        found = [find_name(name, names) for name in self._keep]
        if None in found:
            raise DataError(f"There is no column {self._keep[found.index(None)]!r} to keep, only {listed(names)}.")
        return [position for position in found if position is not None]
