"""Which characters part a text table's cells, end its lines and mark its decimals, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from elmedge.data.formats.cells import WRITTEN_NUMBER, Decimal
from elmedge.data.formats.header import TextRow, count_expected, extent
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.lines import LONGEST_CELL, end_mark
from elmedge_runtime.input.serial import TERMINAL_STAMP, uncommented

# In a tie the earlier wins: commas also stand inside numbers and sentences, and tabs seldom do.
_DELIMITERS = "\t;|,"
_POINT, _COMMA = (re.compile(WRITTEN_NUMBER[mark]) for mark in ".,")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    """A space stands for any run of spaces and tabs."""
    end_mark: str = ""
    stamped: bool = False
    """Whether a terminal put the time before each line."""
    commented_header: str = ""
    """The header's line, if it was written as a comment."""
    counts_blanks = True

    def plain(self, text: str) -> str:
        """The same lines as ordinary CSV with this delimiter."""
        if self.stamped:
            text = TERMINAL_STAMP.sub("", text)
        if self.commented_header:
            text = text.replace(self.commented_header, uncommented(self.commented_header))
        if mark := self.end_mark:
            # Where the marks are all there is to remove, that is three times as fast as the pattern.
            quick = text.replace(f"{mark}\r", "\r") if "\r" in text else text.replace(f"{mark}\n", "\n")
            text = re.sub(rf"{re.escape(mark)} *(?![^\r\n])", "", text) if mark in quick else quick
        if self.delimiter != " ":
            return text
        text = text.replace("\t", " ")
        return re.sub(r" +(?![^\r\n])", "", text) if '"' in text else _single_spaced(text)

    def rows(self, lines: Iterable[str], first_line: int) -> Iterator[TextRow]:
        """The rows of plain lines."""
        # The module has one limit for the whole process, of 128 kB, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), 16 * LONGEST_CELL))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line = first_line
        for cells in reader:
            yield TextRow(line, first_line + reader.line_num - 1, cells)
            line = first_line + reader.line_num

    def open_quote(self, text: str) -> int | None:
        """The start of the row in which a quoted cell opens and does not close."""
        if '"' not in text or text.count('"') % 2 == 0:
            return None
        # A quote inside a cell, as in 5" pipe, opens nothing.
        sign = re.escape(self.delimiter)
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{sign}\r\n]*+'
        whole_rows = re.match(rf"(?:{cell}(?:[{sign}]{cell})*+(?:\r\n|\r|\n|\Z))*+", text)
        return whole_rows.end() if whole_rows and whole_rows.end() < len(text) else None


def _single_spaced(text: str) -> str:
    """One space between cells and none around them. A regular expression takes ten times as long."""
    codes = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    spare = codes == 32
    spare[:-1] &= (codes[1:] == 32) | (codes[1:] == 10) | (codes[1:] == 13)
    data: bytes = (codes | spare * np.uint8(0xFF)).tobytes().translate(None, b"\xff")  # UTF-8 never holds this byte.
    return data.replace(b"\n ", b"\n").replace(b"\r ", b"\r")[1:-1].decode()


def choose_dialect(lines: Sequence[str], expected: Collection[str], delimiter: str | None) -> Dialect:
    """The delimiter that brings out the expected names, or else gives the most rows one width; and the end mark."""
    filled = [line.rstrip() for line in lines if line.strip()]
    ends = Counter(filter(None, map(end_mark, filled[len(filled) // 2 :])))
    # One line may lack the mark for having been cut, and a few more in a long file.
    mark = next((end for end, count in ends.items() if count >= max(2, 0.9 * (len(filled) - len(filled) // 2) - 1)), "")

    def dialect(sign: str) -> Dialect:
        return Dialect(sign, "" if mark == sign else mark)

    def merit(sign: str) -> tuple[int, int, bool]:
        plain = map(dialect(sign).plain, lines) if any(sign in line for line in filled) else ()
        rows = [row.cells for row in dialect(sign).rows(plain, 1) if len(row.cells) > 1]
        widths = Counter(len(cells) for cells in rows if extent(cells) > 1)
        names = max((count_expected(cells, expected) for cells in rows[:50]), default=0)
        return names, max(widths.values(), default=0), not rows and sign == ","

    if delimiter:
        return dialect(delimiter)
    (names, regular, _), best = max(((merit(sign), sign) for sign in _DELIMITERS), key=lambda pair: pair[0])
    # A file of one column has no delimiter, and then a comma in it is a decimal mark.
    if not names and any(count_expected([line], expected) for line in lines[:1]):
        return dialect(";")
    # Spaces stand in titles, dates and words too, so they part cells only where nothing else does.
    spaced_names, spaced, _ = merit(" ")
    numbers = any(_POINT.fullmatch(word) for line in filled[-5:] for word in line.split())
    better = spaced_names > names or (spaced_names == names and numbers and spaced > 2 * regular)
    return dialect(" " if better and 2 * spaced >= regular else best)


def choose_decimal(rows: Sequence[TextRow], names: Sequence[str], delimiter: str, source: str) -> Decimal | None:
    """The decimal mark, if the numbers leave no doubt and need more than the plain reading."""
    proofs: set[Decimal] = set()
    doubtful: dict[int, TextRow] = {}
    integer_columns = set()
    for row in rows:
        for i, cell in enumerate(map(str.strip, row.cells[: len(names)])):
            point, comma = bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))
            if point != comma:
                proofs.add("." if point else ",")
            elif point and "." in cell:
                doubtful.setdefault(i, row)
            elif point and cell not in ("0", "1"):
                integer_columns.add(i)
    if proofs == {"."} or (proofs == {","} and delimiter != ","):
        return proofs.pop()
    mixed = sorted(integer_columns & doubtful.keys())
    if mixed and not proofs and delimiter == ";":
        # 979 beside 1.768, in the kind of file that comes from where a point sets thousands apart.
        row = doubtful[mixed[0]]
        raise DataError(
            f"{source}, line {row.line}, column {names[mixed[0]]!r}: the point in {row.cells[mixed[0]]!r} may mark "
            "decimals or thousands. Give --decimal '.' for the first, or --decimal ',' for the second."
        )
    return None
