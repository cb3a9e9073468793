"""From the rows that callers have to feature rows: raw units, category codes, and NaN for missing.

A category always arrives as its value, never as its code, in arrays too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import UNKNOWN, Schema, category_text, is_absent, listed, marker_numbers, parse_number

Unseen = dict[int, dict[int, str]]
_BLOCK_CELLS = 1 << 16
_PYTHON_NUMBERS = (float, int)
_NUMERIC_KINDS = "fiub"
_ORDINARY = 1e37
"""No smaller number is infinite or a meter's overload."""


class CellError(DataError):
    """A cell that cannot be read. A caller that knows the row's line can word it again from `problem`."""

    def __init__(self, row: int, cell: object, problem: str) -> None:
        super().__init__(row, cell, problem)
        self.row, self.cell, self.problem = row, cell, problem

    def __str__(self) -> str:
        return f"Row {self.row} (counting from 0), {self.problem}"


class Batch(NamedTuple):
    """Consecutive rows, already encoded. `start` counts the rows before them."""

    start: int
    features: Floats  # [n, columns] float64
    unseen: Unseen
    """Categories that training never saw, by row within the block and then by column. They are NaN above."""


def to_features(schema: Schema, rows: Any) -> Floats:
    """Features [n, columns] in float64, from an array, a DataFrame, or a list of dicts or of lists."""
    count, blocks = RowReader(schema).read(rows)
    features = np.empty((count, len(schema.columns)))
    for block in blocks:
        features[block.start : block.start + len(block.features)] = block.features
    return features


def bind(schema: Schema, offered: Sequence[object]) -> list[int]:
    """The position in `offered` of each of the model's columns: by name, or in order if training saw no names."""
    names = [str(name) for name in offered]
    if schema.named or set(schema.names) <= set(names):
        return schema.bind(names)
    _require_width(schema, len(names))
    return list(range(len(names)))


def _require_width(schema: Schema, width: int) -> None:
    if width != len(schema.columns):
        raise DataError(
            f"The rows have {width} columns, and the model needs {len(schema.columns)}, "
            f"in this order: {listed(schema.names)}."
        )


class RowReader:
    """Reads rows for one schema a block at a time, so that a large batch is never copied whole."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._block_rows = max(64, _BLOCK_CELLS // len(schema.columns))
        self._marked_numbers = marker_numbers(schema.missing_markers)
        self._marked_texts = {category_text(marker) for marker in schema.missing_markers}
        self._codes = [
            {text: code for code, text in enumerate(column.categories) if text not in self._marked_texts}
            for column in schema.columns
        ]
        plain = [column.kind == "numeric" and not self._marked_numbers for column in schema.columns]
        self._ways = list(zip(range(len(plain)), self._codes, plain))
        self.takes_numbers_as_given = all(plain)
        """Whether a finite numeric array of the right width is its own features."""

    def read(self, rows: Any) -> tuple[int, Iterator[Batch]]:
        """The number of rows, and their blocks. A bad cell raises when its block is reached."""
        if isinstance(rows, Batch):
            return len(rows.features), iter([rows] if len(rows.features) else [])
        count, read_block = self._open(rows)
        starts = range(0, count, self._block_rows)
        return count, (read_block(start, start + self._block_rows) for start in starts)

    def _open(self, rows: Any) -> tuple[int, Callable[[int, int], Batch]]:
        if hasattr(rows, "iloc") and hasattr(rows, "columns"):
            positions = bind(self._schema, list(rows.columns))
            series = [rows.iloc[:, position] for position in positions]
            return len(rows), lambda a, b: self._from_columns([_cells(s.iloc[a:b]) for s in series], a)
        if isinstance(rows, (list, tuple)):
            return len(rows), lambda a, b: self.from_rows(rows[a:b], a)
        if isinstance(rows, np.ndarray) and rows.dtype.names:
            names = [rows.dtype.names[position] for position in bind(self._schema, rows.dtype.names)]
            return len(rows), lambda a, b: self._from_columns([rows[name][a:b] for name in names], a)
        if not isinstance(rows, np.ndarray) or rows.ndim != 2:
            found = f"an array of shape {rows.shape}" if isinstance(rows, np.ndarray) else f"a {type(rows).__name__}"
            raise DataError(
                f"The rows must be a 2-D array, a pandas DataFrame or a list of dicts, not {found}. "
                "Put a single row in a list, or use predict_one."
            )
        _require_width(self._schema, rows.shape[1])
        return len(rows), lambda a, b: self._from_array(rows[a:b], a)

    def _from_array(self, rows: Array, start: int) -> Batch:
        if rows.dtype.kind in "OU" or isinstance(rows, np.ma.MaskedArray):
            return self.from_rows(rows.tolist(), start)
        if self.takes_numbers_as_given and rows.dtype.kind in _NUMERIC_KINDS and _are_ordinary(rows):
            return Batch(start, np.array(rows, dtype=np.float64, order="C"), {})
        return self._from_columns(list(np.asarray(rows).T), start)

    def from_rows(self, rows: Sequence[Any], start: int = 0) -> Batch:
        """Read dicts, or sequences in the columns' order, cell by cell."""
        unseen: Unseen = {}
        features = np.empty((len(rows), len(self._codes)))
        for i, row in enumerate(rows):
            cells = row if type(row) is list and len(row) == len(self._codes) else self._in_order(row)
            features[i] = [
                codes[cell]
                if type(cell) is str and cell in codes
                else cell
                if plain and type(cell) in _PYTHON_NUMBERS and -_ORDINARY < cell < _ORDINARY
                else self._read_cell(cell, i, j, start, unseen)
                for (j, codes, plain), cell in zip(self._ways, cells)
            ]
        return Batch(start, features, unseen)

    def _in_order(self, row: Any) -> list[Any]:
        if isinstance(row, (list, tuple, np.ndarray)) and getattr(row, "ndim", 1) == 1:
            _require_width(self._schema, len(row))
            return list(row)
        if hasattr(row, "iloc") and row.ndim == 1:
            return [row.iloc[position] for position in bind(self._schema, list(row.index))]
        if not isinstance(row, Mapping):
            raise DataError(
                f"A row must be a dict or a list of values, not a {type(row).__name__}. "
                "Give predict_one a single row, and the other methods a list of rows."
            )
        if all(name in row for name in self._schema.names):
            return [row[name] for name in self._schema.names]
        # A dict's order means nothing, so even a model trained without names binds it by name.
        cells = list(row.values())
        return [cells[position] for position in self._schema.bind([str(key) for key in row])]

    def _from_columns(self, columns: Sequence[Array], start: int) -> Batch:
        features = np.empty((len(columns[0]), len(columns)))
        unseen: Unseen = {}
        for j, cells in enumerate(columns):
            numbers = cells.dtype.kind in _NUMERIC_KINDS
            if numbers and self._schema.columns[j].kind == "numeric" and _are_ordinary(cells):
                features[:, j] = cells
                for marker in self._marked_numbers:
                    features[cells == marker, j] = np.nan
                continue
            known: dict[Any, float] = dict(self._codes[j])
            values = []
            for i, cell in enumerate(cells):
                # Among objects only text is remembered: 1 and True are one key, but two categories.
                repeats = numbers or type(cell) is str
                value = known.get(cell) if repeats else None
                if value is None:
                    value = self._read_cell(cell, i, j, start, unseen)
                    if repeats and not math.isnan(value):
                        known[cell] = value
                values.append(value)
            features[:, j] = values
        return Batch(start, features, unseen)

    def _read_cell(self, cell: object, i: int, j: int, start: int, unseen: Unseen) -> float:
        column = self._schema.columns[j]
        if column.kind == "numeric":
            try:
                plain = cell.item() if isinstance(cell, (np.floating, np.str_)) else cell  # for the message's sake
                if isinstance(plain, str) and (column.unit or column.is_flag):
                    plain = column.plain(plain)
                number = parse_number(plain, self._schema.missing_markers)
            except ValueError as error:
                problem = f"column {column.name!r}: {error}. Correct it, or leave the cell empty."
                raise CellError(start + i, cell, problem) from None
            return math.nan if number in self._marked_numbers else number
        if is_absent(cell) or (self._marked_texts and category_text(cell) in self._marked_texts):
            return math.nan
        code = column.vocabulary.code(cell)
        if code is None and category_text(cell) != UNKNOWN:
            unseen.setdefault(i, {})[j] = category_text(cell) or ""
        return math.nan if code is None else code


def _are_ordinary(numbers: Array) -> bool:
    if numbers.dtype.kind != "f" or not numbers.size:
        return True
    return not float(np.fmax.reduce(np.abs(numbers), axis=None)) > _ORDINARY


def _cells(series: Any) -> Array:
    """A pandas column's values. Only numbers stay unboxed: a date must not pass for its nanoseconds."""
    unboxed = series.dtype.kind in _NUMERIC_KINDS and (isinstance(series.dtype, np.dtype) or not series.hasnans)
    return np.asarray(series if unboxed else series.astype(object))
