"""Rows as they arrive: finding the columns in a board's first lines, and timing the rows that follow."""

import codecs
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from elmedge.recording.ports import Source
from elmedge_runtime.files.limits import MAX_WINDOW
from elmedge_runtime.input.capture import cells_of
from elmedge_runtime.input.lines import LONGEST_CELL, LineReader, end_mark
from elmedge_runtime.input.serial import TERMINAL_STAMP, is_comment, labelled_values, uncommented
from elmedge_runtime.model.schema import MISSING_MARKERS, NUMBER_PATTERN, Column, Schema, Windowing

_LINES_OF_A_FORM, _MOST_FIRST_LINES = 5, 200
"""The columns are settled once so many of the first lines have one form."""
_QUIET_SECONDS = 0.1
_PAUSE_SECONDS, _PAUSE_STEPS = 0.5, 5
"""A silence longer than both of these ends a take."""
_DECIMAL_COMMAS = re.compile(r"(?:[ +-]*\d+(?:,\d+)?[;\t])+[ +-]*\d+(?:,\d+)?[;\s]*")
_LOST = re.compile(r"#\s*lost\b")
_Form = tuple[str, ...] | tuple[str, int]
"""A line's names, if its values carry them. Otherwise its delimiter and its number of cells."""


class Row(NamedTuple):
    cells: list[str]
    arrived: float
    fresh: bool
    """Whether it begins a take: it is the first, or follows a blank line, a pause or a reset."""


def _whole_lines(source: Source) -> Iterator[str]:
    """Without a last line that is cut short, or a first row that the port may have been opened within."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), True)
    pending, doubtful = "", False
    for chunk in source:
        if source.count == len(chunk):
            doubtful = source.arrived - source.opened < _QUIET_SECONDS
        *lines, pending = (pending[-LONGEST_CELL:] + decoder.decode(chunk)).split("\n")
        for line in lines:
            if _LOST.match(line):
                source.losses += 1
            elif not (doubtful and _form(line)):
                line = TERMINAL_STAMP.sub("", line)
                yield (line.replace(",", ".") if _DECIMAL_COMMAS.fullmatch(line) else line) + "\n"
            doubtful = False


def has_rows(text: str) -> bool:
    return any(map(_form, text.splitlines()[1:]))


def _is_value(cell: str) -> bool:
    return bool(re.match(NUMBER_PATTERN, cell)) or cell.lower() in (*MISSING_MARKERS, "inf", "-inf", "ovf")


def _split(line: str, delimiter: str) -> list[str]:
    line = line.strip().removesuffix(end_mark(line)).rstrip(delimiter)
    return [cell.strip(' "') for cell in line.split(delimiter.strip(" ") or None)]


def _form(line: str) -> _Form:
    """Empty for a line that is no row."""
    if line.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return tuple(json.loads(line))
    if is_comment(line) or not line.replace("\t", " ").strip().isprintable():
        return ()
    if values := labelled_values(line):
        return tuple(values)
    delimiter = max(" ,;\t|", key=lambda mark: line.strip()[:-1].count(mark) if mark != " " else 0)
    cells = cells_of(line)
    is_row = cells and 2 * sum(map(_is_value, cells)) >= len(cells) + (delimiter == " ")
    return (delimiter, len(_split(line, delimiter))) if is_row else ()


class Rows:
    """Reads until it knows the columns. `usual_names` serve a board that printed its header before anyone listened."""

    def __init__(self, source: Source, usual_names: Sequence[str] = ()) -> None:
        self._source, lines = source, ((line, source.arrived) for line in _whole_lines(source))
        first, forms = list[tuple[str, float]](), Counter[_Form]()
        for line, arrived in lines:
            first = [*first[-_MOST_FIRST_LINES:], (line, arrived)]
            forms[form := _form(line)] += 1
            if form and forms[form] == _LINES_OF_A_FORM:
                break
        del forms[()]
        usual = [form for form, count in forms.items() if count >= max(forms.values()) - 1 and count > 1]
        start = next((i for i, (line, _) in enumerate(first) if _form(line) in usual), len(first))
        self._banner = {line for line, _ in first if not _form(line) and any(map(str.isalpha, line))}
        self._lines, self._header = itertools.chain(first[start:], lines), ""
        self._arrived, self._reset = 0.0, False
        self.names = [name for name in dict.fromkeys(itertools.chain(*usual)) if isinstance(name, str)]
        self._numeric: list[bool] = []
        if usual and isinstance(width := (form := max(usual, key=forms.__getitem__))[-1], int):
            numbered = [f"column{i + 1}" for i in range(width)]
            printed = _header_names([line for line, _ in first], form[0], width)
            self.names = printed or list(usual_names if len(usual_names) == width else numbered)
            self._header = form[0].join(numbered) + "\n"
            cells = [_split(line, form[0]) for line, _ in first if _form(line) == form]
            self._numeric = [2 * sum(map(_is_number, column)) > len(column) for column in zip(*cells, strict=True)]

    def __iter__(self) -> Iterator[Row]:
        if not self.names:
            return
        columns = tuple(Column(name, "numeric") for name in cells_of(self._header) or self.names)
        schema = Schema("anomaly", columns, (), window=Windowing(MAX_WINDOW, 1, takes=True))
        restarts, run, began, before = 0, 0, 0.0, 0.0
        for line in LineReader(self._text(), schema, stream=True, warn=lambda _: None):
            cells = ["" if cell in (None, "ovf") else str(cell).strip() for cell in line.cells]
            numbers = itertools.compress(cells, self._numeric)
            if line.problem or not all(_is_number(cell) or cell.lower() in MISSING_MARKERS for cell in numbers):
                self._source.losses += 1
                continue
            paused = run > 1 and self._arrived - before > max(_PAUSE_SECONDS, _PAUSE_STEPS * (before - began) / run)
            if not run or paused or self._reset or line.restarts != restarts:
                restarts, run, began, self._reset = line.restarts, 0, self._arrived, False
            run, before = run + 1, self._arrived
            self._source.time_samples(1, self._arrived, run == 1)
            yield Row(cells, self._arrived, run == 1)

    def _text(self) -> Iterator[str]:
        """The rows and the blank lines. A board's messages are no loss of samples, but its banner shows a reset."""
        yield from filter(None, [self._header])
        for line, arrived in self._lines:
            self._arrived, self._reset = arrived, self._reset or line in self._banner or cells_of(line) == self.names
            if _form(line) or not re.search(r"[^\W\d]{3}|^\D*[^\W\d]\D*$", line):
                yield line


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(rf"{NUMBER_PATTERN}|(?i:[+-]?(?:nan|inf))", cell))


def _header_names(lines: Sequence[str], delimiter: str, width: int) -> list[str]:
    """From the last line of words that is parted as the rows are, and has a row below it."""
    for line, below in reversed(list(itertools.pairwise(filter(str.strip, lines)))):
        names = _split(uncommented(re.sub(".*[\0\udc80-\udcff]", "", line)), delimiter)
        worded = all(re.fullmatch(r'[^\W\d][^"!:]*(?<!\.)', name) for name in names) and not _form(line)
        if worded and _form(below) and len(set(names)) == len(names) == width:
            return names
    return []
