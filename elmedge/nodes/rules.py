"""Growing tables of rules on one set of rows, each searched on the error that the earlier ones leave."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from elmedge.nodes.cuts import candidate_cuts, category_ranks, cut_above, levels_of, stand_ins
from elmedge.nodes.table_search import BINS, search_table
from elmedge.solvers.cells import CellSolver, Loss
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.rules import Rules, Source

# A table is searched on so many columns and outputs, and entries of the gradient, or a third of the rows if more.
_ENTRIES, _COLUMNS, _OUTPUTS = 6_000, 12, 4
# Leaving rows out of each search also keeps tables from fitting the same noise.
_MOST_SAMPLED = 0.6

Table = list[tuple[int, int]]
"""Comparisons (source, level)."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Every value that a rule may compare, the cuts that it may use, and all rows' levels among them."""

    sources: list[Source]
    cuts: list[Floats]
    levels: Array  # [sources, n] bytes

    @classmethod
    def of(cls, features: Floats, categories: tuple[int, ...], loss: Loss, train: Ints) -> Self:
        """For features [n, columns]. Only the targets of the rows `train` are looked at."""
        sources, cuts, levels, known = [], [], [], loss.take(train)
        for column, count in enumerate(categories):
            raw = np.ascontiguousarray(features[:, column])
            if count:
                ranks = category_ranks(raw[train], count, known.targets, known.weights)
                options = [Source(column, ranks=tuple(ranks.tolist()))]
            else:
                options = [Source(column, fill) for fill in stand_ins(raw)]
            for source in options:
                values = source(raw)
                if len(source_cuts := candidate_cuts(values)):
                    sources.append(source)
                    cuts.append(source_cuts)
                    levels.append(levels_of(values, source_cuts))
        return cls(sources, cuts, np.array(levels, np.uint8).reshape(len(sources), len(features)))

    def layer(self, tables: list[Table]) -> Rules:
        used, picks = np.unique([[source for source, _ in table] for table in tables], return_inverse=True)
        cuts = np.array([[cut_above(level, self.cuts[source]) for source, level in table] for table in tables])
        return Rules(tuple(self.sources[i] for i in used), picks.reshape(cuts.shape), cuts)


def cells_of(table: Table, levels: Array) -> Array:
    """Each row's cell [n], from levels [sources, n]. The first comparison gives the highest bit."""
    cells = np.zeros(levels.shape[1], np.uint8)
    for source, level in table:
        cells += cells
        cells += (levels[source] > level).view(np.uint8)
    return cells


class TableGrower:
    """Finds tables of `depth` comparisons on the rows `train`, and keeps their β solved."""

    def __init__(self, grid: Grid, loss: Loss, train: Ints, depth: int, ridge: float, rng: np.random.Generator) -> None:
        self.tables: list[Table] = []
        self.solver = CellSolver(loss.take(train), 1 << depth, ridge)
        self._depth, self._ridge, self._rng = depth, ridge, rng
        self._levels = grid.levels.take(train, axis=1)
        self._coarse = np.array([len(cuts) < BINS for cuts in grid.cuts])
        self._uses = np.ones(len(grid.cuts))
        # Drawing these afresh for each table would cost as much as a comparison's search. A shift does as well.
        self._lots = rng.random((_OUTPUTS + 1) * len(train), dtype=np.float32)

    def grow(self, rate: float) -> tuple[Table, Floats]:
        """Add a table, and give it with its β [q, cells]."""
        # Columns that have been of use lately are offered more often.
        offered = self._draw(self._uses + 0.1 * self._uses.mean(), _COLUMNS)
        rows, outputs, gradient, curvature = self._sample()
        levels = self._levels[offered].take(rows, axis=1)
        found = search_table(
            levels, self._coarse[offered], outputs, gradient, curvature, self._depth, self._ridge, self._rng
        )
        table = [(int(offered[j]), level) for j, level in found]
        self._uses *= 0.98
        np.add.at(self._uses, [source for source, _ in table], 1)
        self.tables.append(table)
        return table, self.solver.add(cells_of(table, self._levels), rate)

    def _sample(self) -> tuple[Ints, Ints, Floats, Floats]:
        """Entries of the gradient, drawn by size: their rows and outputs, and the G and H that each stands for."""
        gradient, curvature = self.solver.gradient, self.solver.curvature
        n = gradient.shape[1]
        if len(gradient) > _OUTPUTS:
            kept = self._draw(np.einsum("qn,qn->q", gradient, gradient) + 1e-30, _OUTPUTS)
            gradient, curvature = gradient[kept], curvature[kept]
        gradient, curvature = gradient.ravel(), curvature.ravel()
        chances = np.abs(gradient)
        chances += curvature * (0.5 * chances.sum() / (curvature.sum() + 1e-20))
        chances *= min(max(_ENTRIES, n / 3), _MOST_SAMPLED * len(chances)) / (chances.sum() + 1e-20)
        drawn = (self._lots[self._rng.integers(n) :][: len(chances)] < chances).nonzero()[0]
        chances = np.minimum(chances[drawn], 1)
        outputs = drawn // n
        return drawn - outputs * n, outputs, gradient[drawn] / chances, curvature[drawn] / chances

    def _draw(self, odds: Floats, count: int) -> Ints:
        """Up to `count` different indices, in proportion to their odds."""
        return np.argsort(self._rng.exponential(size=len(odds)) / odds)[:count]
