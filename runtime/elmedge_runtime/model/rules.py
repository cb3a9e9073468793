"""The layer of rules: tables of comparisons on raw values, whose cells are the hidden nodes.

A table of D comparisons has 2^D cells, and a row lies in one of them. H is therefore given as the indices of its ones.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.row import Row

MAX_DEPTH = 8
_CACHED_VALUES = 1 << 15


@dataclass(frozen=True)
class Source:
    """A value that rules compare: a column's number, or its category's rank."""

    column: int
    fill: float = 0.0
    """What stands for a missing number. A missing or unknown category has the rank 0."""
    ranks: tuple[float, ...] = ()
    """For each category, if the column has any."""

    def __call__(self, raw: Floats) -> Floats:
        """Values [n], from the column's features [n]."""
        if not self.ranks:
            return np.where(np.isnan(raw), self.fill, raw)
        known = (raw >= 0) & (raw < len(self.ranks)) & (raw == np.floor(raw))
        values: Floats = np.append(self.ranks, 0.0)[np.where(known, raw, -1).astype(np.intp)]
        return values


@dataclass(frozen=True, eq=False)
class Rules(Layer):
    """Comparison j of table t asks whether sources[picks[t, j]] > cuts[t, j]. The first gives a cell's highest bit."""

    kind = "rules"
    reads_features = True

    sources: tuple[Source, ...]
    picks: Array  # [tables, depth], whole numbers
    cuts: Floats  # [tables, depth]

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Rules:
        if not isinstance(front, Row):
            raise ModelFileError("it has rules, which need the front 'row'")
        depth, count = fields.get(entry, "depth", int), fields.get(entry, "sources", int)
        fields.require(1 <= depth <= MAX_DEPTH and nodes % 2**depth == 0, "depth", "1 to 8, and fit its nodes")
        shape = (nodes >> depth, depth)
        fields.require(0 < count <= 2 * len(front.categories), "sources", "one or two for a column")
        picks, columns = load("picks", shape), load("columns", (count,))
        fields.require(bool(np.isin(picks, np.arange(count)).all()), "picks", "indices of sources")
        fields.require(bool(np.isin(columns, np.arange(len(front.categories))).all()), "columns", "indices of columns")
        sizes = [front.categories[int(column)] for column in columns]
        ranks = np.split(load("ranks", (sum(sizes),)), np.cumsum(sizes)[:-1])
        parts = zip(columns, load("fills", (count,)), ranks)
        sources = tuple(
            Source(int(column), float(fill), tuple(column_ranks.tolist())) for column, fill, column_ranks in parts
        )
        return cls(sources, picks, load("cuts", shape))

    def describe(self) -> Document:
        return {"depth": self.depth, "sources": len(self.sources), "width": self.width}

    def arrays(self) -> dict[str, Array]:
        return {
            **super().arrays(),
            "columns": np.array([source.column for source in self.sources]),
            "fills": np.array([source.fill for source in self.sources]),
            "ranks": np.array([rank for source in self.sources for rank in source.ranks]),
        }

    def narrowed(self) -> Rules:
        return replace(
            self, sources=tuple(replace(source, fill=float(np.float32(source.fill))) for source in self.sources)
        )

    @property
    def depth(self) -> int:
        return int(self.cuts.shape[1])

    @property
    def width(self) -> int:
        return int(self.cuts.size)

    def __len__(self) -> int:
        return len(self.cuts) << self.depth

    def __call__(self, features: Floats) -> Array:
        """The node [n, tables] that is 1 in each table."""
        nodes: Array = self.cells(features).T + (np.arange(len(self.cuts)) << self.depth)
        return nodes

    def cells(self, features: Floats) -> Array:
        """Each row's cell within each table, [tables, n] bytes."""
        values = np.array([source(features[:, source.column]) for source in self.sources], dtype=float)
        picks, cells = self.picks.astype(np.intp), np.zeros((len(self.cuts), len(features)), np.uint8)
        step = 1 + _CACHED_VALUES // (1 + len(features))
        for start in range(0, len(cells), step):
            tables = slice(start, start + step)
            for level_picks, cuts in zip(picks[tables].T, self.cuts[tables].T):
                cells[tables] += cells[tables] + (values[level_picks] > cuts[:, None])
        return cells


class Lookup(Linear):
    """H @ β + intercept, for an H that is given as the indices of its ones."""

    kind = "lookup"

    def __call__(self, hidden: Array) -> Floats:
        outputs: Floats = self.beta.take(hidden.T, axis=0).sum(axis=0) + self.intercept
        return outputs
