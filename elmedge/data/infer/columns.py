"""From raw columns to the schema's columns and the feature matrix.

A sample settles each column's kind. Every block is then parsed and tallied, and the tallies, which add up,
settle the ranges and categories. So rows in memory and rows in a stream are typed by the same code.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import Cells, as_codes, category_of, count_texts, map_texts, respell
from elmedge.data.infer.extremes import Extremes
from elmedge.data.infer.meanings import judge
from elmedge.data.infer.sampling import RowSample, sample_size
from elmedge.data.infer.spellings import settle_case
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_INPUTS
from elmedge_runtime.model.schema import UNKNOWN, Column

_TILE_ROWS = 4_096
_REMEDY = " If the column is not numeric, give it to --categorical or --ignore."


@dataclass(frozen=True)
class ColumnTally:
    """What some rows of one column held."""

    extremes: Extremes = field(default_factory=Extremes)
    spellings: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, cells: Cells, place: Callable[[int], str] | None = None) -> Self:
        """The tally of parsed cells: float64 with NaN for missing, or text."""
        if pa.types.is_dictionary(cells.type):
            return cls(spellings=count_texts(cells))
        return cls(Extremes.of(cells.to_numpy(), place))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.extremes + other.extremes, self.spellings + other.spellings)

    @property
    def unknown(self) -> int:
        """The cells of text that hold a question mark."""
        return sum(count for text, count in self.spellings.items() if text.strip() == UNKNOWN)


@dataclass(frozen=True)
class FeaturePlan:
    """Which columns are features, and of what kind."""

    kinds: Mapping[str, str]
    left_out: Mapping[str, str]
    markers: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sample: RowSample,
        names: Iterable[str],
        categorical: Collection[str],
        keep: Collection[str],
        markers: tuple[str, ...] = (),
        index: Collection[str] = (),
    ) -> Self:
        cells, lines = dict(zip(sample.cells.column_names, sample.cells.columns, strict=True)), sample.lines
        meanings = {name: judge(name, cells[name], lines, markers, name in categorical) for name in names}
        meanings |= {
            name: replace(meanings[name], objection="it is the index that pandas stored")
            for name in index
            if name in meanings
        }
        left_out = {name: v.objection for name, v in meanings.items() if v.objection and name not in keep}
        if len(meanings) == 1 and all(meaning.kind == "numeric" for meaning in meanings.values()):
            left_out = {}  # The x of a curve y = f(x) may well count its rows.
        kept = {name: meaning for name, meaning in meanings.items() if name not in left_out}
        units = {name: meaning.unit for name, meaning in kept.items() if meaning.unit}
        return cls({name: meaning.kind for name, meaning in kept.items()}, left_out, markers, units)

    def parse(self, block: Block) -> tuple[dict[str, Cells], dict[str, int]]:
        """Each feature as float64 or as text, and how many of its cells were marked as missing."""
        parsed, marked = {}, {}
        for (name, kind), cells in zip(self.kinds.items(), block.columns(list(self.kinds)), strict=True):
            if kind == "numeric":
                numbers = block.numbers(name, cells, self.markers, _REMEDY, self.units.get(name, ""))
                parsed[name], marked[name] = pa.array(numbers.values), int(np.count_nonzero(numbers.marked))
            else:
                parsed[name] = as_codes(cells)
        return parsed, marked

    def settle(
        self, tallies: Mapping[str, ColumnTally], rows: int, keep: Collection[str], match_case: bool | None
    ) -> tuple[tuple[Column, ...], dict[str, str], list[str]]:
        """The schema's columns, every column left out with its reason, and warnings."""
        columns, left_out, warnings = [], dict(self.left_out), []
        for name, kind in self.kinds.items():
            tally = tallies[name]
            counts = count_categories(tally.spellings, (*self.markers, UNKNOWN))
            present = tally.extremes.rows + counts.total()
            if not present and name not in keep:
                left_out[name] = "it has no values"
            elif kind == "numeric":
                low, high = tally.extremes.values[[0, -1]].tolist() if present else (0.0, 0.0)
                columns.append(
                    Column(
                        name, "numeric", low=low, high=high, missing=1 - present / rows, unit=self.units.get(name, "")
                    )
                )
            elif len(counts) == 1 and present == rows and name not in keep:
                left_out[name] = "it has the same text in every row"
            else:
                categories, notes = settle_case(name, counts, match_case)
                columns.append(Column(name, "category", tuple(categories), missing=1 - present / rows))
                warnings += notes
        require_few_inputs({column.name: len(column.categories) or 1 for column in columns})
        return tuple(columns), left_out, warnings


def count_categories(spellings: Counter[str], markers: Sequence[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in spellings.items():
        if (category := category_of(text, markers)) is not None:
            counts[category] += count
    return counts


def require_few_inputs(widths: Mapping[str, int]) -> None:
    """Refuse columns that would give more inputs than the limit, given how many each one gives."""
    if sum(widths.values()) > MAX_INPUTS:
        widest = max(widths, key=widths.__getitem__)
        cause = f" {widest!r} alone has {widths[widest]:,} categories or more." if widths[widest] > 1 else ""
        raise DataError(
            f"The data gives at least {sum(widths.values()):,} inputs after encoding, and the limit is "
            f"{MAX_INPUTS:,}.{cause} Leave columns out."
        )


def typing_sample(block: Block, names: Sequence[str]) -> RowSample:
    """A block's share of the sample that kinds are judged from, with its numbers in the plain spelling."""
    raw = pa.table(block.columns(names), names=list(names))
    sample = RowSample.of(raw, block, sample_size(4_000, 1_000_000, len(names)))
    plain = [respell(cells, block.origin.decimal) for cells in sample.cells.columns]
    return RowSample(pa.table(plain, names=list(names)), sample.places, sample.size)


def encode(parsed: Sequence[Cells], columns: Sequence[Column], markers: Sequence[str]) -> Floats:
    """Features [n, columns] from the columns' parsed cells. An unknown category is NaN."""
    values = [
        cells if column.kind == "numeric" else map_texts(cells, partial(_code, column, markers), float)
        for cells, column in zip(parsed, columns, strict=True)
    ]
    features = np.empty((len(parsed[0]), len(columns)))
    for start in range(0, len(features), _TILE_ROWS):  # Columns turn into rows fastest within the cache.
        rows = slice(start, start + _TILE_ROWS)
        features[rows] = np.array([np.asarray(cells[rows]) for cells in values]).T
    return features


def _code(column: Column, markers: Sequence[str], text: str | None) -> float:
    code = column.vocabulary.code(category_of(text, markers))
    return math.nan if code is None else code
