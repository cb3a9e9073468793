"""Consecutive rows of a table, as they were read, and where each of them came from."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from elmedge.data.formats.cells import (
    INFINITY,
    WRITTEN_NUMBER,
    Cells,
    Decimal,
    Numbers,
    as_text,
    from_values,
    read_numbers,
    trimmed,
    without_unit,
)
from elmedge_runtime.arrays import Bools, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import find_name, listed, quoted, split_unit

Result = TypeVar("Result")
_OFFER = "--bad-rows skip passes over such rows."


class Skip(NamedTuple):
    """A line that gave no row. In a log, it ends a recording."""

    line: int
    cause: Literal["header", "nul", "cut", "bad", "take"]
    reason: str = ""
    """What is wrong, if the line was meant as a row."""


class BadCells(DataError):
    """Cells that cannot be read. The message is about the first."""

    skips: Sequence[Skip] = ()


@dataclass(frozen=True)
class Origin:
    name: str
    unit: str = "row"
    """What the numbers in `Block.lines` count."""
    decimal: Decimal | None = None
    position: int = 0
    """Which of the input's files or partitions this is."""
    below_header: int | None = None
    """The line that would hold units, if the header had a second row."""
    skip_bad_rows: bool = False
    is_file: bool = True
    rate: float = 0.0
    """Samples a second, if the file states that. It then holds one recording, in order, and no clock."""
    file_lines: Ints | None = field(default=None, compare=False)
    """If the rows were rearranged, `Block.lines` are indices into this, which has the lines that they came from."""
    file_rows: Ints | None = field(default=None, compare=False)
    """Likewise the number of each one's data row in the file, from 1, if answers are to be numbered by those."""
    day_first: bool | None = None
    """Whether a date like 03/04/2024 has the day first, if that has been settled."""

    def place(self, line: int) -> str:
        return f"{self.unit} {self.file_line(line)}"

    def file_line(self, line: int) -> int:
        return int(line if self.file_lines is None else self.file_lines[line])

    def skip(self, line: int, reason: str) -> Skip:
        """The record of a bad row, or an error unless the user asked to pass over those."""
        if not self.skip_bad_rows:
            raise DataError(f"{self.name}, {self.place(line)}: {reason} {_OFFER}")
        return Skip(line, "bad", reason)


@dataclass(frozen=True, eq=False)
class Block:
    cells: pa.Table
    lines: Ints
    """[n], rising."""
    origin: Origin
    blank_lines: tuple[int, ...] = ()
    """Rows passed over because every cell in them was empty."""
    size: float = 0
    """The bytes of the file that these rows stand for, to show progress by."""
    skipped: tuple[Skip, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def filter(self, kept: Bools) -> Self:
        return self if kept.all() else replace(self, cells=self.cells.filter(kept), lines=self.lines[kept])

    def parts(self, most_rows: int) -> Iterator[Self]:
        """The same rows, at most so many at a time. Each skipped line goes with the rows before it."""
        rest = self
        while len(rest) > most_rows:
            cut = bisect_left(rest.skipped, (rest.lines[most_rows],))
            yield type(self)(rest.cells[:most_rows], rest.lines[:most_rows], self.origin, skipped=rest.skipped[:cut])
            rest = replace(rest, cells=rest.cells[most_rows:], lines=rest.lines[most_rows:], skipped=rest.skipped[cut:])
        yield rest

    def columns(self, names: Sequence[str]) -> list[Cells]:
        """The named columns. Another file of the same input may order and spell them differently."""
        offered = self.cells.column_names
        exact = {name: i for i, name in enumerate(offered)}
        found = [exact[name] if name in exact else find_name(name, offered, names) for name in names]
        absent = [name for name, position in zip(names, found, strict=True) if position is None]
        if absent:
            raise DataError(
                f"{self.origin.name} has no column {listed(absent)}; it has {listed(offered)}. "
                "Every file needs the columns of the first, apart from those given to --ignore."
            )
        return [self.cells.column(position) for position in found]

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.origin.name}, {self.origin.place(self.lines[row])}" + (f", column {column!r}" if column else "")

    def sound(self, parse: Callable[[Self], Result]) -> tuple[Self, Result]:
        """The rows that `parse` can read, and its result for them. Others are an error, or else `skipped`."""
        block = self
        while True:
            try:
                return block, parse(block)
            except BadCells as error:
                if not error.skips:
                    raise
                kept = ~np.isin(block.lines, [skip.line for skip in error.skips])
                block = replace(block.filter(kept), skipped=tuple(sorted([*block.skipped, *error.skips])))

    def require(self, good: Bools, name: str, cells: Cells, fault: Callable[[str, int], str]) -> None:
        """Raise BadCells unless all cells [n] are good. `fault` says what is wrong, given a cell's text and line."""
        if good.all():
            return
        rows = np.flatnonzero(~good)[: None if self.origin.skip_bad_rows else 1]
        found = zip(trimmed(cells.take(rows)).to_pylist(), self.lines[rows].tolist(), strict=True)
        skips = [Skip(line, "bad", f"column {name!r}: {quoted(text)} {fault(text, line)}") for text, line in found]
        others = np.count_nonzero(~good) - 1
        more = f" At least {others:,} more cells of this column cannot be read." if others > 1 else ""
        offer = f" {_OFFER}" if self.origin.is_file else ""
        error = BadCells(f"{self.place(int(rows[0]))}, {skips[0].reason}{more}{offer}")
        error.skips = skips if self.origin.skip_bad_rows else ()
        raise error

    def numbers(self, name: str, cells: Cells, markers: Sequence[str], remedy: str = "", unit: str = "") -> Numbers:
        """A column's numbers, which may carry the `unit`. A cell that is neither a number nor missing is bad."""

        def fault(text: str, line: int) -> str:
            number, other = split_unit(text)
            if re.fullmatch(INFINITY, text):
                return "is infinite. Correct the cell, or empty it."
            if other and other != unit:
                theirs = f"is in {unit!r}" if unit else "has numbers with no unit, or with others"
                return f"is not a number in the column's unit: the column {theirs}. Convert mixed units to one.{remedy}"
            if marks := [mark for mark, pattern in WRITTEN_NUMBER.items() if re.fullmatch(pattern, number)]:
                choices = " or ".join(f"--decimal '{mark}'" for mark in marks)
                return f"is not a plain number. Say which mark comes before the decimals: {choices}."
            advice = f"Correct the cell, or give --missing if it means that there is no value.{remedy}"
            if self.origin.file_line(line) == self.origin.below_header:
                advice += " If this row holds units, give --header-rows 2."
            return f"is not a number. {advice}"

        numbers = read_numbers(without_unit(cells, unit), markers, self.origin.decimal)
        self.require(~numbers.bad, name, cells, fault)
        return numbers


def joined(blocks: Sequence[Block]) -> Block:
    """Consecutive blocks of one file as one."""
    tables = [block.cells for block in blocks]
    if any(table.schema != tables[0].schema for table in tables):  # In JSON Lines, a column's type may change.
        tables = [pa.table(list(map(as_text, table.columns)), names=table.column_names) for table in tables]
    cells, lines = pa.concat_tables(tables), np.concatenate([block.lines for block in blocks])
    skipped = tuple(skip for block in blocks for skip in block.skipped)
    blank = tuple(line for block in blocks for line in block.blank_lines)
    return Block(cells, lines, blocks[0].origin, blank, sum(block.size for block in blocks), skipped)


def without_views(cells: pa.Table) -> pa.Table:
    """Columns of Arrow's view types, which Polars writes, as plain text: Arrow cannot filter them."""
    columns = [as_text(column) if "_view" in str(column.type) else column for column in cells.columns]
    return pa.table(columns, names=cells.column_names)


def frame_block(frame: Any, name: str = "The data", position: int = 0) -> Block:
    """A pandas DataFrame as a block. Rows are numbered from 0, as `iloc` numbers them."""
    names = [str(column) for column in frame.columns]
    require_distinct(names, name)
    columns = [
        from_values(series.tolist()) if series.dtype == object else _series_cells(series) for _, series in frame.items()
    ]
    return Block(
        without_views(pa.table(columns, names=names)),
        np.arange(len(frame)),
        Origin(name, position=position, is_file=False),
    )


def _series_cells(series: Any) -> Cells:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError):  # Sparse, complex, byte-swapped, or categories of several types.
        return from_values(series.tolist())


def require_distinct(names: Sequence[str], source: str) -> None:
    seen: dict[str, int] = {}
    for i, name in enumerate(names):
        if seen.setdefault(name, i) != i:
            raise DataError(
                f"{source} has two columns named {quoted(name)} (columns {seen[name] + 1} and {i + 1}). "
                "Rename or remove one of them."
            )
