"""Finding the rows in what a board prints, a line at a time: past banners, terminals' times and blank lines."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from elmedge_runtime.input.serial import (
    LEAST_TAKE_ROWS,
    TERMINAL_STAMP,
    board_lines,
    is_comment,
    labelled_values,
    uncommented,
)
from elmedge_runtime.model.schema import MISSING_MARKERS, NUMBER_PATTERN, Schema, fold

Form = Literal["json", "labelled", "header", "numbers"]
_MOST_BANNER_LINES = 200
_JSON_LIKE = re.compile(r"^\s*(\{|\[\s*(\{|$))|\}\s*$")


def cells_of(text: str) -> list[str]:
    """A line's filled cells, whatever parts them."""
    return re.findall(r'[^\s,;|"]+', text)


def _may_be_header(line: str, row: str) -> bool:
    """Whether a line of words is parted as the row below it is."""
    marks = [re.findall(r"[,;|\t]", text.rstrip(" \t\r\n,;|")) for text in (line, row)]
    same = marks[0] == marks[1] and (bool(marks[1]) or len(cells_of(line)) == len(cells_of(row)))
    return same and not is_comment(line) and not re.search(rf"(?:^|[,;|\s]){NUMBER_PATTERN}(?:[,;|\s]|$)", line)


class Capture:
    """The numbered lines from the header, or the first row, on. `form` is None if no line could be told for either."""

    def __init__(self, text: Iterable[str], schema: Schema, header: bool, passed_over: Counter[str]) -> None:
        self._schema, self._header, self._passed_over = schema, header, passed_over
        self.restarts = 0
        """How often a recording has ended so far."""
        self.form: Form | None = None
        lines, start = self._without_stamps_and_nuls(text), []
        for number, line in itertools.islice((pair for pair in lines if pair[1].strip()), _MOST_BANNER_LINES):
            start.append((number, line))
            self.form = self._form_of(line, is_first=len(start) == 1)
            if self.form:
                break
        if self.form == "numbers" and header and len(start) > 1 and _may_be_header(start[-2][1], start[-1][1]):
            self.form = "header"  # With other names than the model's, which must not be overlooked.
            lines = itertools.chain([start.pop()], lines)
        self.banner = [line.strip() for _, line in start[:-1]] if self.form else []
        passed_over["Lines above the first row or the header"] += len(self.banner)
        start = start[len(self.banner) :]
        self._commented_header = start[0][1] if self.form == "header" and self._is_commented(start[0][1]) else None
        self.first = next(self._plain(start[:1]), None)
        self.lines = self._plain(self._counting_takes(itertools.chain(start, lines)))

    def _without_stamps_and_nuls(self, text: Iterable[str]) -> Iterator[tuple[int, str]]:
        for number, line in board_lines(text):
            if line[0] == "\0" and not line.replace("\0", "").strip():
                self._passed_over["Lines of NUL bytes"] += 1
                self.restarts += 1
            else:
                stamp = TERMINAL_STAMP.match(line)
                yield number, line[stamp.end() :] if stamp else line

    def _form_of(self, line: str, is_first: bool) -> Form | None:
        """None for what may be a banner, or the end of a line that was begun before the port was opened."""
        schema, names = self._schema, {fold(name) for name in self._schema.names}
        # A stream may be joined in the middle of a line, so the end of an object counts too.
        if _JSON_LIKE.search(line) and (is_first or line.lstrip().startswith("{")):
            return "json"
        if values := labelled_values(line):
            return "labelled" if names.intersection(map(fold, values)) else None
        cells = cells_of(line)
        numbers = sum(bool(re.fullmatch(NUMBER_PATTERN, cell)) or cell.lower() in MISSING_MARKERS for cell in cells)
        if self._header and schema.named and 2 * numbers <= len(cells):
            parted = {fold(cell.strip(' "')) for cell in re.split(r"[,;|\t]", uncommented(line))}
            spaced = {fold(cell) for cell in cells_of(uncommented(line))}
            # A banner may name the axes too, among other words.
            if 2 * len(names & parted) > len(names) or (names <= spaced and len(spaced) <= len(names) + 2):
                return "header"
        if not schema.window:  # A table's rows may hold any text, so only the header's names could tell a banner.
            if is_comment(line) or (self._header and schema.named and not numbers):
                return None
            return "header" if self._header and not schema.named else "numbers"
        width = max(len(cells), len(re.findall("[,;|\t]", line)) + 1)
        is_row = 2 * numbers > len(cells) and width >= len(names) and not is_comment(line)
        return "numbers" if is_row else None

    def _is_commented(self, line: str) -> bool:
        return is_comment(line) and not any(is_comment(name) and line.startswith(name) for name in self._schema.names)

    def _plain(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        banner = {line for line in self.banner if any(map(str.isalpha, line))}
        for number, line in lines:
            if banner and line.strip() in banner:
                self._passed_over["Repeated lines of the banner"] += 1
                self.restarts += 1
            else:
                yield number, uncommented(line) if line == self._commented_header else line

    def _counting_takes(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Blank lines end a take, unless every row has them. The first may be a stray, unless training had takes."""
        window = self._schema.window
        expected, rows, blanks, usual_blanks = bool(window and window.takes), 0, 0, 0
        for number, line in lines:
            if not line.strip(" \t\r\n,;|"):
                blanks += 1
            else:
                if blanks > usual_blanks:
                    if window and rows >= LEAST_TAKE_ROWS:
                        self.restarts, expected = self.restarts + expected, True
                    rows = 0
                rows, blanks, usual_blanks = rows + 1, 0, blanks
            yield number, line
