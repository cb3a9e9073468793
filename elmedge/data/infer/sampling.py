"""A bounded random sample of rows that arrive in blocks. It keeps them in the order in which they are added."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import as_codes, as_text
from elmedge_runtime.arrays import Array, Bools, Ints

_LINE_BITS = 40
_LEAST_PER_STRATUM = 20


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows with the lowest keys. A key is a hash of the row's place, so how the input is cut plays no part."""

    cells: pa.Table
    places: Ints
    """[n], each row's file and line as one number."""
    size: int
    seed: int = 0
    stratum: str | None = None
    """A column whose every value keeps some rows beyond `size`, however rare it is. Without one, it is
    nearly empty columns that keep a few filled cells."""

    @classmethod
    def of(cls, cells: pa.Table, block: Block, size: int, seed: int = 0, stratum: str | None = None) -> Self:
        places = block.lines.astype(np.int64) + (block.origin.position << _LINE_BITS)
        return cls(cells, places, size, seed, stratum)._thinned()

    @property
    def lines(self) -> Ints:
        return self.places & ((1 << _LINE_BITS) - 1)

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.cells.columns, other.cells.columns
        for i, (left, right) in enumerate(zip(mine, theirs, strict=True)):
            if left.type != right.type:
                mine[i], theirs[i] = as_text(left), as_text(right)
        cells = pa.concat_tables([pa.table(columns, names=self.cells.column_names) for columns in (mine, theirs)])
        places = np.concatenate([self.places, other.places])
        return replace(self, cells=cells, places=places)._thinned()

    def _thinned(self) -> Self:
        keys = _hash(self.places, self.seed)
        kept = np.ones(len(keys), dtype=bool)
        if len(keys) > self.size:
            kept = keys < np.partition(keys, self.size)[self.size]
            if self.stratum is not None:
                strata = as_codes(self.cells[self.stratum]).indices.to_numpy()
                # The share only falls as strata are met, so no row that is needed later has been let go.
                share = max(_LEAST_PER_STRATUM, self.size // (4 * len(np.unique(strata))))
                kept |= pd.Series(keys).groupby(strata).rank().to_numpy() <= share
            else:
                _cover_sparse_columns(self.cells, keys, kept)
        return replace(self, cells=self.cells.filter(kept).combine_chunks(), places=self.places[kept])


def sample_size(rows: int, cells: int, width: int) -> int:
    """At most `rows` rows, and fewer of a table so wide that they would hold more than `cells`."""
    return max(200, min(rows, cells // max(width, 1)))


def _hash(places: Ints, seed: int) -> Array:
    """Distinct, evenly spread keys [n], by the SplitMix64 mixing function."""
    keys: Array = (
        places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.random.SeedSequence(seed).generate_state(1)[0]
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    keys ^= keys >> np.uint64(31)
    return keys


def _cover_sparse_columns(cells: pa.Table, keys: Array, kept: Bools) -> None:
    """Add to `kept` [n] a few filled cells of each column that it would all but miss, at most doubling it."""
    room = np.count_nonzero(kept)
    for column in cells.columns:
        if 2 * column.null_count > len(column) and room > 0:
            filled = np.flatnonzero(column.is_valid().to_numpy())
            first = filled[np.argsort(keys[filled])[:_LEAST_PER_STRATUM]]
            room -= np.count_nonzero(~kept[first])
            kept[first] = True
