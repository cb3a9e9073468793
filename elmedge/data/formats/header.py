"""Where a table's header is among its first rows, and what its columns are called."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from statistics import median_low

from elmedge.data.formats.block import require_distinct
from elmedge.data.formats.cells import WRITTEN_NUMBER
from elmedge.data.formats.options import ReadOptions
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.serial import is_comment
from elmedge_runtime.model.schema import MISSING_MARKERS, fold, listed

HEAD_ROWS = 200
_MOST_UNIT_ROWS = 4
_NAMES_A_LABEL = re.compile(r"(?i)time|date|(?<![a-z])(?:id|index|row|record)(?![a-z])")
_NUMBER = re.compile("|".join(WRITTEN_NUMBER.values()))


@dataclass(frozen=True)
class TextRow:
    line: int
    last_line: int
    """Later than `line` if a cell holds a line break."""
    cells: list[str]
    fault: str = ""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    least_width: int
    """The cells that every row must have. Unnamed columns at the end may be left off."""
    first_line: int
    """Where the data begins."""
    notes: tuple[str, ...] = ()
    lines: tuple[tuple[str, ...], ...] = ()
    """What a logger writes again when it restarts, each line `bare`: the names first, then titles and units."""
    probe: int = 0
    """A column, of numbers if there is one, in which to look for those lines."""

    @cached_property
    def words(self) -> frozenset[str]:
        """The cells in the probe column that call for a closer look at their row."""
        words = {
            *(line[self.probe] for line in self.lines if self.probe < len(line)),
            *(self.names if self.lines else ()),
        }
        return frozenset(mark + word for word in words if word for mark in ("", "\ufeff"))

    def fits(self, cells: Sequence[str]) -> bool:
        return len(cells) >= self.least_width and not "".join(cells[len(self.names) :]).strip()


def bare(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells without what may surround them: spaces, NULs, a byte-order mark, and empty cells at the end."""
    stripped = [cell.strip('\0\ufeff" \t') for cell in cells]
    return tuple(stripped[: extent(stripped)])


def count_expected(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({fold(cell) for cell in cells} & {fold(name) for name in expected})


def find_header(
    head: Sequence[TextRow], expected: Collection[str], options: ReadOptions, source: str, spaced: bool = False
) -> Header:
    """The header among a file's first rows. Names that are `expected` in it help to tell it from a title."""
    rows = [TextRow(row.line, row.last_line, [cell.strip() for cell in row.cells]) for row in head]
    rows = [row for row in rows if any(row.cells) and "\0" not in "".join(row.cells)]
    if not rows:
        after = f" after the {options.skip_rows} that --skip-rows passes over" if options.skip_rows else ""
        raise DataError(f"{source} is empty: it has no header and no rows{after}.")
    if options.no_header:
        return _without_names(rows, source, has_banner=options.skip_rows is None)
    at = 0 if options.skip_rows is not None else _locate(rows, expected)
    top, below, notes = rows[at], rows[at + 1 :], []
    # What a logger writes again after a restart says nothing of the rows.
    for start in [
        i for i, row in enumerate(rows) if i > at and row.cells == top.cells and not _is_data(top, below, ())
    ]:
        again = {row.line for row, first in zip(rows[start:], rows[at:start], strict=False) if row.cells == first.cells}
        below = [row for row in below if row.line not in again]
    if at:
        notes.append(
            f"the table starts on line {top.line}, and what is above it is passed over. --skip-rows sets this."
        )
    cells, least_width, note = _aligned(top.cells, below, spaced)
    if options.header_rows is None and _is_data(replace(top, cells=cells), below, expected):
        raise DataError(
            f"{source} seems to have no header: line {top.line} holds values ({listed(top.cells, 5)}). Give "
            "--no-header, and the columns are column1, column2 and so on; or --header-rows 1 if these are names."
        )
    if options.skip_bad_rows and "\ufffd" in "".join(cells):
        raise DataError(f"{source}, line {top.line}: the header is not text in this encoding. Give --encoding.")
    extra = below[: (options.header_rows or 1) - 1]
    while options.header_rows is None and len(extra) < min(len(below), _MOST_UNIT_ROWS):
        row = below[len(extra)]
        if not _is_units(row, below[len(extra) + 1 :], least=1 if extra else 2):
            break
        extra.append(row)
        notes.append(
            f"line {row.line} ({listed(row.cells, 5)}) is taken for a row of units and passed over. "
            f"--header-rows {len(extra)} reads it as data."
        )
    width = min(len(cells), max([extent(cells), *(extent(row.cells) for row in below)]))
    names = tuple(cell or f"Unnamed: {i}" for i, cell in enumerate(cells[:width]))
    require_distinct(names, source)
    told = tuple(f"{source}: {text}" for text in notes + note)
    header = Header(names, least_width, [top, *extra][-1].last_line + 1, told)
    return _with_repeats(header, cells, [top, *rows[:at], *extra], below[len(extra) :])


def _without_names(rows: Sequence[TextRow], source: str, has_banner: bool) -> Header:
    """The columns of a file with no header. It may begin with a banner, or with the end of a line."""
    later = rows[len(rows) // 2 :]
    usual = median_low(len(row.cells) for row in later)
    numeric = [i for i in range(min(usual, 20)) if _is_numeric(_column(later, i))]

    def is_row(row: TextRow) -> bool:
        values = [cell for i, cell in enumerate(row.cells) if i in numeric and _is_value(cell)]
        return 2 * len(values) >= len(numeric) and len(row.cells) >= least_later and not is_comment(row.cells[0])

    least_later = sorted(len(row.cells) for row in later)[len(later) // 10]
    start = next((i for i, row in enumerate(rows) if is_row(row)), 0) if has_banner and numeric else 0
    banner, rows = rows[:start], rows[start:]
    # A few damaged lines must not set the width.
    lengths, first = sorted(len(row.cells) for row in rows), len(rows[0].cells)
    least, most = max(first, lengths[len(rows) // 10]), max(first, lengths[-1 - len(rows) // 10])
    width = max(extent(row.cells) for row in rows if len(row.cells) <= most)
    header = Header(tuple(f"column{i + 1}" for i in range(width)), min(width, least), rows[0].line)
    if not banner:
        return header
    note = f"{source}: the rows start on line {rows[0].line}, and what is above is passed over. --skip-rows sets this."
    repeatable = tuple(bare(row.cells) for row in banner if any(map(str.isalpha, "".join(row.cells))))
    return replace(header, notes=(note,), lines=repeatable, probe=numeric[0])


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.casefold() in MISSING_MARKERS


def _with_repeats(header: Header, names: Sequence[str], rows: Sequence[TextRow], body: Sequence[TextRow]) -> Header:
    """The header, with the lines to look for when it comes again: the names, then any that cannot be data."""
    named = [i for i in range(len(header.names)) if names[i]]
    numeric = list(islice((i for i in named if _is_numeric(_column(body[:30], i))), 20))
    if all(_NUMBER.fullmatch(names[i]) for i in named) or (len(named) == 1 and not numeric):
        return header
    others = [row for row in rows[1:] if any(map(str.isalpha, "".join(row.cells))) and not _is_data(row, body, ())]
    probe = max(numeric or named, key=lambda i: sum(map(bool, _column(others, i))))
    return replace(header, lines=tuple(bare(row.cells) for row in [rows[0], *others]), probe=probe)


def _aligned(names: list[str], below: Sequence[TextRow], spaced: bool) -> tuple[list[str], int, list[str]]:
    """The names over the right columns, the cells that a row must have, and a note if the two differ by one."""
    if spaced and names[0] == "#" and _usually(len(row.cells) != len(names) for row in below):
        names = names[1:]
    labels = [row.cells[0] for row in below if len(row.cells) > len(names)]
    if (
        _usually(extent(row.cells) == len(names) + 1 for row in below)
        and len(set(labels)) == len(labels)
        and all(label.isdecimal() or not _NUMBER.fullmatch(label) for label in labels)
        and not _NAMES_A_LABEL.search(names[0])
    ):
        return (
            ["", *names],
            extent(names) + 1,
            ["the header is one name short, so the first column is taken for row names."],
        )
    # Where spaces part the cells, a name too many is more likely a name of two words.
    if not spaced and names[-1] and len(below) > 1 and _usually(len(row.cells) == len(names) - 1 for row in below):
        return (
            names,
            len(names) - 1,
            [f"the rows are one cell short, so the last column, {listed(names[-1:])}, is taken to be empty."],
        )
    return names, extent(names), []


def _usually(facts: Iterable[bool]) -> bool:
    return sum(1 if fact else -1 for fact in facts) > 0


def _locate(rows: Sequence[TextRow], expected: Collection[str]) -> int:
    """The row that holds the most expected names, or else the first that is as full as the table's rows."""
    usual = median_low(_fullness(row) for row in rows[len(rows) // 2 :])
    comments = next((i for i, row in enumerate(rows) if not is_comment(row.cells[0])), 0)
    if any(map(_NUMBER.fullmatch, rows[comments].cells)):  # Then the last of them may be the header.
        comments = 0
    first_full = next((i for i, row in enumerate(rows) if _fullness(row) >= usual and i >= comments), 0)
    # No row below the first row of values is a header, whatever words it holds, unless a line like [Data] leads it.
    end = next((i for i in range(first_full, len(rows)) if _is_data(rows[i], rows[i + 1 :], expected)), len(rows))
    led = [i for i in range(end + 1, len(rows)) if extent(rows[i - 1].cells) == 1 < usual]
    for places in (range(end), [i for i in led if not _is_data(rows[i], rows[i + 1 :], expected)]):
        scores = [(count_expected(rows[i].cells, expected), _fullness(rows[i])) for i in places]
        if scores and max(scores)[0] and 2 * max(scores)[1] > usual:
            return places[scores.index(max(scores))]
    # With no names to go by: the first row of nothing but words that is as full as the rest, or within one of it.
    worded = [i for i in range(end) if not any(map(_NUMBER.fullmatch, rows[i].cells))]
    worded = [i for i in worded if not is_comment(rows[i].cells[0]) or (i == end - 1 and _fullness(rows[i]) == usual)]
    fitting = (i for slack in (0, 1, -1) for i in worded if 1 < _fullness(rows[i]) == usual + slack)
    return next(fitting, first_full) if end < len(rows) else first_full


def extent(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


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
        return False  # A model's names, which may be numbers.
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


def _is_units(row: TextRow, below: Sequence[TextRow], least: int) -> bool:
    """Whether the row has words or dashes above `least` or more numeric columns, and nothing that is a value."""
    units = 0
    for i, cell in enumerate(row.cells):
        column = _column(below, i)
        if _is_numeric(column):
            if re.match(r"[+−-]?[.,]?\d(?!/)", cell):
                return False
            units += cell == "-" or cell.casefold() not in MISSING_MARKERS
        elif cell and cell in column:
            return False
    # A sensor log may write a dash for a missing value, and then it does so again further down.
    dashes_recur = "-" in row.cells and any("-" in other.cells for other in below)
    return units >= least and not (dashes_recur and set(row.cells) <= {"-", ""})
