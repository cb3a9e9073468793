"""Some rows of a table, as they were read, and where each of them came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.cells import (
    INFINITY,
    WRITTEN_NUMBER,
    Cells,
    Decimal,
    Numbers,
    from_values,
    matches,
    read_numbers,
    trimmed,
)
from elmedge_runtime.arrays import Bools, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import find_name, listed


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


@dataclass(frozen=True, eq=False)
class Block:
    cells: pa.Table
    lines: Ints
    """[n], rising."""
    origin: Origin
    blank_rows: int = 0
    """Rows passed over because every cell in them was empty."""
    size: float = 0
    """The bytes of the file that these rows stand for, to show progress by."""

    def __len__(self) -> int:
        return len(self.lines)

    def filter(self, kept: Bools) -> Self:
        return self if kept.all() else replace(self, cells=self.cells.filter(kept), lines=self.lines[kept])

    def columns(self, names: Sequence[str]) -> list[Cells]:
        """The named columns. Another file of the same input may order and spell them differently."""
        offered = self.cells.column_names
        exact = {name: i for i, name in enumerate(offered)}
        found = [exact[name] if name in exact else find_name(name, offered, names) for name in names]
        absent = [name for name, position in zip(names, found, strict=True) if position is None]
        if absent:
            raise DataError(
                f"{self.origin.name} has no column {listed(absent)}; it has {listed(offered)}. "
                "Every file needs the same columns, apart from those given to --ignore."
            )
        return [self.cells.column(position) for position in found]

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.origin.name}, {self.origin.unit} {self.lines[row]}" + (f", column {column!r}" if column else "")

    def numbers(self, name: str, cells: Cells, markers: Sequence[str], remedy: str = "") -> Numbers:
        """A column's numbers, or an error about its first cell that is neither a number nor missing."""
        numbers = read_numbers(cells, markers, self.origin.decimal)
        if not numbers.bad.any():
            return numbers
        row, others = int(numbers.bad.argmax()), int(numbers.bad.sum()) - 1
        text = trimmed(cells[row : row + 1])
        marks = [mark for mark, pattern in WRITTEN_NUMBER.items() if matches(text, pattern)[0]]
        if matches(text, INFINITY)[0]:
            fault = "is infinite. Correct the cell, or empty it."
        elif marks:
            choices = " or ".join(f"--decimal '{mark}'" for mark in marks)
            fault = f"is not a plain number. Say which mark comes before the decimals: {choices}."
        else:
            fault = f"is not a number. Correct the cell, or give --missing if it means that there is no value.{remedy}"
            if self.lines[row] == self.origin.below_header:
                fault += " If this row holds units, give --header-rows 2."
        more = f" At least {others:,} more cells of this column cannot be read." if others > 1 else ""
        raise DataError(f"{self.place(row, name)}: {text[0].as_py()[:80]!r} {fault}{more}")


def frame_block(frame: Any, name: str = "The data", position: int = 0) -> Block:
    """A pandas DataFrame as a block. Rows are numbered from 0, as `iloc` numbers them."""
    names = [str(column) for column in frame.columns]
    require_distinct(names, name)
    columns = [
        from_values(series.tolist()) if series.dtype == object else _series_cells(series) for _, series in frame.items()
    ]
    return Block(pa.table(columns, names=names), np.arange(len(frame)), Origin(name, position=position))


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
                f"{source} has two columns named {name!r} (columns {seen[name] + 1} and {i + 1}). "
                "Rename or remove one of them."
            )
