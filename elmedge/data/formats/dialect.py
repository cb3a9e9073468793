"""Which characters part a text table's cells and mark its decimals, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from elmedge.data.formats.cells import WRITTEN_NUMBER, Decimal
from elmedge.data.formats.header import TextRow, count_expected
from elmedge_runtime.errors import DataError

# In a tie the earlier wins: commas also stand inside numbers and sentences, and tabs seldom do.
_DELIMITERS = "\t;|,"
_POINT, _COMMA = (re.compile(WRITTEN_NUMBER[mark]) for mark in ".,")


def split_rows(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[TextRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    for cells in reader:
        yield TextRow(line, first_line + reader.line_num - 1, cells)
        line = first_line + reader.line_num


def choose_delimiter(lines: Sequence[str], expected: Collection[str]) -> str:
    """The delimiter that brings out the expected names, or else gives the most rows one width."""

    def merit(delimiter: str) -> tuple[int, int, bool]:
        rows = []
        with suppress(csv.Error):  # Under the wrong delimiter, a quote can make one overlong cell of the rest.
            rows = [row.cells for row in split_rows(lines, delimiter, 1) if len(row.cells) > 1]
        widths = Counter(map(len, rows))
        names = max((count_expected(cells, expected) for cells in rows[:50]), default=0)
        return names, max(widths.values(), default=0), not rows and delimiter == ","

    best = max(_DELIMITERS, key=merit)
    # A file of one column has no delimiter, and then a comma in it is a decimal mark.
    alone = any(count_expected([line], expected) for line in lines[:1])
    return ";" if alone and merit(best)[0] == 0 else best


def choose_decimal(rows: Sequence[TextRow], names: Sequence[str], delimiter: str, source: str) -> Decimal | None:
    """The decimal mark, if the numbers leave no doubt and need more than the plain reading."""
    proofs: set[Decimal] = set()
    doubtful: dict[int, TextRow] = {}
    whole = set()
    for row in rows:
        for i, cell in enumerate(map(str.strip, row.cells[: len(names)])):
            point, comma = bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))
            if point != comma:
                proofs.add("." if point else ",")
            elif point and "." in cell:
                doubtful.setdefault(i, row)
            elif point and cell not in ("0", "1"):
                whole.add(i)
    if proofs == {"."} or (proofs == {","} and delimiter != ","):
        return proofs.pop()
    mixed = sorted(whole & doubtful.keys())
    if mixed and not proofs and delimiter == ";":
        # 979 beside 1.768, in the kind of file that comes from where a point sets thousands apart.
        row = doubtful[mixed[0]]
        raise DataError(
            f"{source}, line {row.line}, column {names[mixed[0]]!r}: the point in {row.cells[mixed[0]]!r} may mark "
            "decimals or thousands. Give --decimal '.' for the first, or --decimal ',' for the second."
        )
    return None
