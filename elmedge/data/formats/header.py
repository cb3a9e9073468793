"""Where a table's header is among its first rows, and what its columns are called."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_low

from elmedge.data.formats.block import require_distinct
from elmedge.data.formats.cells import WRITTEN_NUMBER
from elmedge.data.formats.options import ReadOptions
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import MISSING_MARKERS, fold, listed

HEAD_ROWS = 200
_NUMBER = re.compile("|".join(WRITTEN_NUMBER.values()))


@dataclass(frozen=True)
class TextRow:
    line: int
    last_line: int
    """Later than `line` if a cell holds a line break."""
    cells: list[str]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    least_width: int
    """The cells that every row must have. Unnamed columns at the end may be left off."""
    first_line: int
    """Where the data begins."""
    notes: tuple[str, ...] = ()


def count_expected(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({fold(cell) for cell in cells} & {fold(name) for name in expected})


def find_header(head: Sequence[TextRow], expected: Collection[str], options: ReadOptions, source: str) -> Header:
    """The header among a file's first rows. Names that are `expected` in it help to tell it from a title."""
    rows = [TextRow(row.line, row.last_line, [cell.strip() for cell in row.cells]) for row in head]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        after = f" after the {options.skip_rows} that --skip-rows passes over" if options.skip_rows else ""
        raise DataError(f"{source} is empty: it has no header and no rows{after}.")
    at = 0 if options.skip_rows is not None or options.no_header else _locate(rows, expected)
    top, below = rows[at], rows[at + 1 :]
    if options.no_header:
        width = max(_extent(row.cells) for row in rows)
        return Header(tuple(f"column{i + 1}" for i in range(width)), min(width, len(top.cells)), top.line)
    notes = []
    if at:
        notes.append(
            f"{source}: the table starts on line {top.line}, and what is above it is passed over. "
            "--skip-rows sets this."
        )
    if options.header_rows is None and _is_data(top, below, expected):
        raise DataError(
            f"{source} seems to have no header: line {top.line} holds values ({listed(top.cells, 5)}). Give "
            "--no-header, and the columns are column1, column2 and so on; or --header-rows 1 if these are names."
        )
    extra = below[: (options.header_rows or 1) - 1]
    if options.header_rows is None and below and _is_units(below[0], below[1:]):
        extra = below[:1]
        notes.append(
            f"{source}: line {extra[0].line} ({listed(extra[0].cells, 5)}) is taken for a row of units and passed "
            "over. --header-rows 1 reads it as data."
        )
    width = min(len(top.cells), max(_extent(row.cells) for row in rows[at:]))
    names = tuple(cell or f"Unnamed: {i}" for i, cell in enumerate(top.cells[:width]))
    require_distinct(names, source)
    return Header(names, _extent(top.cells), [top, *extra][-1].last_line + 1, tuple(notes))


def _locate(rows: Sequence[TextRow], expected: Collection[str]) -> int:
    """The row that holds the most expected names, or else the first that is as full as the table's rows."""
    usual = median_low(_fullness(row) for row in rows[len(rows) // 2 :])
    first_full = next(i for i, row in enumerate(rows) if _fullness(row) >= usual)
    # Nothing below the first row of values is a header, whatever words it holds.
    end = next((i for i in range(first_full, len(rows)) if _is_data(rows[i], rows[i + 1 :], expected)), len(rows))
    scores = [(count_expected(row.cells, expected), _fullness(row)) for row in rows[:end]]
    if scores and max(scores)[0] and 2 * max(scores)[1] > usual:
        return scores.index(max(scores))
    return first_full


def _extent(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _fullness(row: TextRow) -> int:
    """Filled cells. The first always counts, since a column of row labels often has no name."""
    return 1 + sum(map(bool, row.cells[1:]))


def _column(rows: Sequence[TextRow], i: int) -> list[str]:
    return [row.cells[i] for row in rows if i < len(row.cells)]


def _is_numeric(cells: Sequence[str]) -> bool:
    values = [cell for cell in cells[:30] if cell.casefold() not in MISSING_MARKERS]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in values) > len(values)


def _is_data(row: TextRow, below: Sequence[TextRow], expected: Collection[str]) -> bool:
    """Whether the row's cells are like those below them."""
    filled = [(i, cell) for i, cell in enumerate(row.cells) if cell.casefold() not in MISSING_MARKERS]
    if len(filled) > 2 and [cell for _, cell in filled] == [str(i) for i in range(len(filled))]:
        return False  # The names that pandas gives to an array's columns.
    if count_expected(row.cells, expected) >= max(3, len(expected) - 1):
        return False  # A model's own names, which may be numbers.
    alike = 0
    for i, cell in filled:
        column, number = _column(below, i), bool(_NUMBER.fullmatch(cell))
        if _is_numeric(column):
            if not number:
                return False
            alike += 1
        elif cell in column or (number and not below):
            alike += 1
        elif count_expected([cell], expected):
            return False  # Such as a label among wavelengths.
    return 2 * alike >= len(filled) > 0


def _is_units(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether the row has words or dashes above two or more numeric columns, and nothing that is a value."""
    units = 0
    for i, cell in enumerate(row.cells):
        column = _column(below, i)
        if _is_numeric(column):
            if re.match(r"[+-]?[.,]?\d(?!/)", cell):
                return False
            units += cell == "-" or cell.casefold() not in MISSING_MARKERS
        elif cell and cell in column:
            return False
    # A sensor log may write a dash for a missing value, and then it does so again further down.
    dashes_recur = "-" in row.cells and any("-" in other.cells for other in below)
    return units >= 2 and not (dashes_recur and set(row.cells) <= {"-", ""})
