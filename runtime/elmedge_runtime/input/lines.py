"""The device's small reader: plain CSV, JSON Lines or a board's serial output, a line at a time.

For any other form it names the cause. `elmedge predict` reads those.
"""

from __future__ import annotations

import csv
import itertools
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from elmedge_runtime.errors import DataError
from elmedge_runtime.input.capture import Capture, cells_of
from elmedge_runtime.input.logs import OrderCheck
from elmedge_runtime.input.rows import bind
from elmedge_runtime.input.serial import labelled_values
from elmedge_runtime.model.schema import NUMBER_PATTERN, Schema, find_name, fold, listed

LONGEST_CELL = 1 << 24
CUT_SHORT = "the last line is cut short."
NOT_TEXT = (
    "it holds NULs or other bytes that are not text in this encoding. If the line is not damaged, save the data as "
    "UTF-8 or give --encoding."
)
_END_MARK = re.compile(r"[;,|]\Z|(?<=[0-9 ])[#*!]\Z")
_DELIMITERS = ",;\t|"
_UNDECODED = re.compile("[\0\udc80-\udcff]")


class Line(NamedTuple):
    number: int
    cells: Sequence[Any] = ()
    """In the order of the model's columns."""
    kept: Sequence[Any] = ()
    problem: str | None = None
    """Why the line has no cells, worded to follow "line 7, "."""
    sides: Sequence[Any] = ()
    """A log's series and time cells, each None if there is no such column."""
    restarts: int = 0
    """How many recordings ended before it, as at a repeated header or between takes."""
    row: int | None = None
    """If it is one sample of a line that holds a window, which data row that line is, from 1."""


def end_mark(line: str) -> str:
    """The line's last character, if it is one that loggers end every line with, and is no part of a word."""
    found = _END_MARK.search(line.rstrip()[-2:])
    return found[0] if found else ""


def is_cut_json(text: str) -> bool:
    """Whether a line that holds no JSON object is the start of one, and the end of its file."""
    return not text.endswith(("\n", "\r")) and text.lstrip().startswith("{") and not text.rstrip().endswith("}")


class LineReader:
    """Reads `text`, which was decoded with surrogateescape, so that one bad byte spoils one line only.

    In a `stream`, or where bad rows are to `skip`, a record is one line: a stray quote must not swallow the lines that
    follow. `warn` hears at once of a key that JSON lines lack, since a stream may never end.
    """

    def __init__(
        self,
        text: Iterable[str],
        schema: Schema,
        keep: Sequence[str] = (),
        warn: Callable[[str], None] = warnings.warn,
        form: str | None = None,
        header: bool = True,
        stream: bool = False,
        skip: bool = False,
    ) -> None:
        self._schema, self._keep, self._header, self._stream, self._warn = schema, keep, header, stream, warn
        self._sides = (schema.window.series, schema.window.time) if schema.window else ()
        self._one_line = stream or skip
        self.passed_over: Counter[str] = Counter()
        """How many lines of each sort held no row."""
        self._capture = Capture(text, schema, header, self.passed_over)
        self._first, self._lines = self._capture.first, self._capture.lines
        self.is_json = form == "jsonl" if form else self._capture.form == "json"
        self._absent: Counter[str] = Counter()
        self._objects = 0

    def __iter__(self) -> Iterator[Line]:
        if self._first is None:
            if not self._stream:
                raise DataError("The file is empty. It needs a header line and rows, or a JSON object on each line.")
            return
        window, form = self._schema.window, self._capture.form
        if self.is_json:
            lines: Iterator[Line] = (self._json_line(number, text) for number, text in self._lines if text.strip())
        elif form == "labelled":
            lines = self._labelled_lines()
        elif window and form == "numbers" and len(cells_of(self._first[1])) == window.length * len(self._schema.names):
            lines = self._window_lines(window.length)
        else:
            lines = self._csv_lines(*self._first)
        for line in lines:
            restarts = self._capture.restarts
            yield line._replace(restarts=restarts) if restarts else line
        never = [name for name, count in self._absent.items() if count == self._objects]
        if never and not self._stream:
            raise DataError(f"No line has the key {listed(never)}. Add or rename it, with null for no value.")

    def _labelled_lines(self) -> Iterator[Line]:
        """A row is complete when it has each of the model's columns, or when one of them comes again."""
        names = {fold(name) for name in self._schema.names}
        row: dict[str, str] = {}
        start, is_first = 0, True
        for number, text in self._lines:
            values = labelled_values(text) or {}
            if not values and text.strip():
                fault = "each line must be values with names, as in x:1.0,y:2.0."
                yield Line(number, problem=fault if text.endswith(("\n", "\r")) else CUT_SHORT)
                row = {}
            elif names.intersection(map(fold, row.keys() & values.keys())):
                if not is_first:  # The port may have been opened within the first row.
                    yield self._keyed_line(start, tuple(row.items()))
                row, is_first = {}, False
            start, row = start if row else number, {**row, **values}
            if names <= set(map(fold, row)):
                yield self._keyed_line(start, tuple(row.items()))
                row, is_first = {}, False

    def _window_lines(self, length: int) -> Iterator[Line]:
        """Each line is a recording of one window, with the channels of a sample together."""
        self._find_kept(())
        count = len(self._schema.names)
        for row, (number, text) in enumerate((pair for pair in self._lines if pair[1].strip()), 1):
            cells = cells_of(text)
            self._capture.restarts += 1
            if len(cells) != length * count:
                fault = f"there are {len(cells):,} values, and a window has {length * count:,}."
                yield Line(number, problem=fault if text.endswith(("\n", "\r")) else CUT_SHORT)
            else:
                samples = (cells[i : i + count] for i in range(0, len(cells), count))
                yield from (Line(number, sample, sides=(None, None), row=row) for sample in samples)

    def _json_line(self, number: int, text: str) -> Line:
        try:
            pairs = json.loads(text, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            fault = f"each line must be one whole JSON object ({getattr(error, 'msg', error)})."
            return Line(number, problem=CUT_SHORT if is_cut_json(text) else NOT_TEXT if "\0" in text else fault)
        if _UNDECODED.search(text):
            return Line(number, problem=NOT_TEXT)
        if not isinstance(pairs, tuple):
            return Line(number, problem="each line must be one JSON object of column names and values.")
        return self._keyed_line(number, pairs)

    def _keyed_line(self, number: int, pairs: Sequence[tuple[str, Any]]) -> Line:
        keys, wanted = [key for key, _ in pairs], [*self._schema.names, *self._keep]
        exact = {key: i for i, key in enumerate(keys)} if len(set(keys)) == len(keys) else {}
        reserved = self._schema.names + self._schema.targets
        try:
            found = [exact[name] if name in exact else find_name(name, keys, reserved) for name in wanted]
        except DataError as error:
            return Line(number, problem=f"{str(error)[0].lower()}{str(error)[1:]}")
        cells = [None if at is None else pairs[at][1] for at in found]
        if any(isinstance(cell, (tuple, list)) for cell in cells):
            return Line(number, problem="a value is a list or an object, where a number, text or null is needed.")
        absent = {name: 1 for name, at in zip(wanted, found) if at is None}
        if new := [name for name in absent if name not in self._absent]:
            self._warn(f"Line {number} has no key {listed(new)}. That is a missing value, here and in later lines.")
        self._absent.update(absent)
        self._objects += 1
        sides = [None if at is None else pairs[at][1] for at in self._find_sides(keys)]
        return Line(number, cells[: len(self._schema.names)], cells[len(self._schema.names) :], sides=sides)

    def _csv_lines(self, first_number: int, first: str) -> Iterator[Line]:
        if _UNDECODED.search(first):
            raise DataError(f"Line {first_number}, {NOT_TEXT}")
        unquoted = re.sub(r'"[^"]*"', "", first).rstrip()[:-1]
        delimiter = max(_DELIMITERS, key=unquoted.count)
        if delimiter not in unquoted and len(self._schema.names) > 1 and " " in unquoted.strip():
            delimiter = " "
        if self._header and self._stream and self._schema.window and self._capture.form == "numbers":
            self._header = len(cells_of(first)) != len(self._positional_names(first))
            if not self._header and self._schema.named:  # A board prints its header once, maybe before anyone listens.
                self._warn(f"There is no header, so the values are taken to be {listed(self._schema.names)}, in order.")
        records, names = self._records(delimiter), self._positional_names(first)
        if self._header:
            header, _ = next(records)
            if header.problem:
                raise DataError(f"Line {header.number}, {header.problem}")
            names = header.cells
        at, kept_at = self._bind_header(first_number, names), self._find_kept(names)
        sides_at = self._find_sides(names)
        order = OrderCheck(self._schema, names, at)
        needed = len(names) - sum(1 for _ in itertools.takewhile(lambda name: not name.strip(), reversed(names)))
        needed, named = max(needed, max(at) + 1), [name.strip() for name in names]
        worded = self._header and not all(re.fullmatch(NUMBER_PATTERN, name) for name in named if name)
        for record, unended in records:
            cells = record.cells
            if record.problem:
                yield record
            elif len(cells) <= 1 and not "".join(cells).strip() and (needed > 1 or not cells):
                continue
            elif not self._stream and needed > 1 and not "".join(cells).strip():
                self.passed_over["Rows of nothing but separators"] += 1
            elif len(cells) < needed and unended:
                yield Line(record.number, problem=CUT_SHORT)
            elif len(cells) < needed or "".join(cells[len(names) :]).strip():
                advice = "Look for a line cut short, a note among the rows, or a separator inside a value."
                yield Line(record.number, problem=f"there are {len(cells)} cells, and {needed} columns. {advice}")
            elif (
                worded
                and cells[0].strip("\ufeff ") in named
                and {cell.strip("\ufeff ") for cell in cells} >= set(named) - {""}
            ):
                if any(cell.strip("\ufeff ") != name for cell, name in zip(cells, named)):
                    raise DataError(
                        f"Line {record.number}, the header comes again in another order. Split the data there."
                    )
                self.passed_over["Repeated headers"] += 1
                self._capture.restarts += 1
            elif record.number == first_number + 1 and {cell.strip() for cell in cells} - {""} == {"-"}:
                yield Line(record.number, problem="dashes under the header look like a row of units. Remove it.")
            else:
                order.see(cells)
                sides = [None if i is None else cells[i] for i in sides_at]
                yield Line(record.number, [cells[i] for i in at], [cells[i] for i in kept_at], sides=sides)

    def _positional_names(self, first: str) -> Sequence[str]:
        """The columns of rows with no header. A model that was trained on such rows may use only some of them."""
        numbered = [f"column{i + 1}" for i in range(len(cells_of(first)))]
        names = self._schema.names
        return numbered if len(numbered) > len(names) and {*names} < {*numbered} else names

    def _records(self, delimiter: str) -> Iterator[tuple[Line, bool]]:
        """Each record, with its cells as the file has them, and whether the data stops within its line."""
        mark, marked = "", False
        for i, (number, text) in enumerate(self._lines):
            unended, end = not text.endswith(("\n", "\r")), text.rstrip()[-1:]
            if i <= self._header:  # The header may have a mark or not, and then the first row shows it for the rest.
                is_name = i < self._header and any(name.endswith(end) for name in (*self._schema.names, *self._keep))
                mark = "" if is_name else end_mark(text).replace(delimiter, "")
            if unended and i >= self._header and (text.endswith("\0") or (marked and mark and end != mark)):
                yield Line(number, problem=CUT_SHORT), True
                continue
            marked = bool(mark) and end == mark
            text = text.rstrip()[:-1] if marked else text
            text = text.replace("\t", " ").strip() if delimiter == " " else text
            more = () if self._one_line else (text for _, text in self._lines)
            try:
                source = itertools.chain([text], more)
                cells = next(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                fault = f"the quotes do not pair up, or this is not CSV ({error})."
                yield Line(number, problem=CUT_SHORT if unended and text.count('"') % 2 else fault), unended
            else:
                yield (
                    Line(number, problem=NOT_TEXT) if _UNDECODED.search("".join(cells)) else Line(number, cells),
                    unended,
                )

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
                f"Line {number} must be the header, with {listed(self._schema.names)} separated by commas, semicolons, "
                f"tabs or spaces, but it has {listed(names)}. If there is no header, give --no-header. "
                "`elmedge predict` reads more forms."
            ) from error

    def _find_sides(self, names: Sequence[str]) -> list[int | None]:
        return [find_name(name, names) if name else None for name in self._sides]

    def _find_kept(self, names: Sequence[str]) -> list[int]:
        found = [find_name(name, names) for name in self._keep]
        if None in found:
            raise DataError(f"There is no column {self._keep[found.index(None)]!r} to keep, only {listed(names)}.")
        return [position for position in found if position is not None]
