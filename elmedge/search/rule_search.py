"""Finding a rules member's size: grow its tables on every fold at once, and watch the held-out rows."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmedge.nodes.rules import Grid, Table, TableGrower, cells_of
from elmedge.search import priors
from elmedge.search.candidates import Candidate, Setting
from elmedge.solvers.cells import CellSolver, Loss, Schedule
from elmedge.tasks.objective import HeldOutputs
from elmedge.validation.folds import Fold, held_rows
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.files.limits import MAX_MODEL_BYTES, MAX_NODES
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.rules import Lookup

# These bound the time of a prediction and the file: 120 KB of float32, however many classes there are.
_MOST_TABLES, _MOST_WEIGHTS = 150, 30_000
_RIDGE = 1.0
_MOST_SWEEPS = 4
_JUDGED_EVERY = 5
# Under a budget, these shares of the tables that fit are offered, so that other members may have the rest.
_SHARES = (1.0, 0.9, 0.7, 0.5, 0.3)


@dataclass(frozen=True, eq=False, kw_only=True)
class RulesCandidate(Candidate):
    schedule: Schedule


class _Trial:
    """Tables of one depth, growing in step on every fold. Its candidates hold the first fold's member."""

    def __init__(self, search: "RuleSearch", depth: int, rate: float) -> None:
        self._search, self._rate = search, rate
        pairs = list(zip(search.grids, search.folds, strict=True))
        self._growers = [TableGrower(grid, search.loss, f.train, depth, _RIDGE, search.rng) for grid, f in pairs]
        self._levels = [grid.levels.take(fold.held, axis=1) for grid, fold in pairs]
        self._cells: list[list[Array]] = [[] for _ in pairs]
        self.tables = self._growers[0].tables

    def grow(self, most: int) -> int:
        """Until more tables stop helping. Gives the number to keep."""
        outputs = self._held_outputs([grower.solver for grower in self._growers])
        best, least = 0, math.inf
        while len(self.tables) < most and len(self.tables) < 1.5 * best + priors.RULES_PATIENCE:
            for grower, levels, cells, fold_outputs in zip(
                self._growers, self._levels, self._cells, outputs, strict=True
            ):
                table, beta = grower.grow(self._rate)
                cells.append(cells_of(table, levels))
                fold_outputs += beta.take(cells[-1], axis=1)
            if len(self.tables) % _JUDGED_EVERY == 0 or len(self.tables) == most:
                loss = self._search.judge(outputs).loss
                if loss < least * (1 - priors.RULES_LEAST_GAIN) or not best:
                    best, least = len(self.tables), loss
        return best

    def candidate(self, tables: int, most_sweeps: int = _MOST_SWEEPS) -> Candidate:
        """The first tables, with their β solved jointly for as long as that helps."""
        search, solvers = self._search, [grower.solver.first(tables) for grower in self._growers]
        held, solution, sweeps = search.judge(self._held_outputs(solvers)), solvers[0].solution(), 0
        while sweeps < most_sweeps:
            for solver in solvers:
                solver.sweep()
            swept = search.judge(self._held_outputs(solvers))
            if not swept.loss < held.loss * (1 - priors.RULES_LEAST_GAIN):
                break
            held, solution, sweeps = swept, solvers[0].solution(), sweeps + 1
        member = Member(search.grids[0].layer(self.tables[:tables]), Lookup.of(solution))
        schedule = Schedule(self._rate, _RIDGE, sweeps)
        return RulesCandidate("rules", member, held, "cells", _RIDGE * search.unit, schedule=schedule)

    def _held_outputs(self, solvers: list[CellSolver]) -> list[Floats]:
        parts = zip(solvers, self._cells, self._levels, strict=True)
        return [solver.outputs(cells, levels.shape[1]) for solver, cells, levels in parts]


class RuleSearch:
    def __init__(self, setting: Setting, folds: list[Fold], rng: np.random.Generator) -> None:
        examples, classes = setting.examples, bool(setting.rows.schema.classes)
        self._setting, self._held = setting, examples.take(held_rows(folds))
        self.folds, self.rng, self.unit = folds, rng, float(examples.weights.mean())
        self.loss = Loss.of(examples.targets, examples.weights / self.unit, classes)
        deepest, self._rate = priors.RULES_FOR_CLASSES if classes else priors.RULES_FOR_AMOUNTS
        self._depth = int(np.clip(round(math.log2(len(examples)) - priors.RULES_LOG_ROWS_IN_CELL), 2, deepest))
        categories = tuple(len(column.categories) for column in setting.rows.schema.columns)
        # Each fold orders the categories by its own rows, or its held-out targets would leak into the rules.
        distinct = folds if any(categories) else folds[:1]
        self.grids = [Grid.of(setting.rows.features, categories, self.loss, fold.train) for fold in distinct]
        self.grids *= len(folds) // len(distinct)
        self.can_cut = all(grid.sources for grid in self.grids)
        self._known: list[Table] = []

    def judge(self, outputs: list[Floats]) -> HeldOutputs:
        """For each fold's outputs [q, held rows]."""
        return self._setting.objective.judge(self.loss.all_outputs(np.hstack(outputs)).T, self._held)

    def best(self) -> list[Candidate]:
        """The member at the size that does best, whatever the budget. There is none if no column can be cut."""
        if not self.can_cut:
            return []
        trial = _Trial(self, self._depth, self._rate)
        self._known = trial.tables
        # Sweeps towards the joint solution help regression, but not classes that have all the tables they can use.
        return [trial.candidate(trial.grow(self._most_tables(self._depth)), 0 if self.loss.classes else 2)]

    @cached_property
    def smaller(self) -> list[Candidate]:
        """Members of several depths and sizes, for a budget to choose from. Fewer tables each take a longer step."""
        found: list[Candidate] = []
        for depth in (depths := range(self._depth, max(0, self._depth - 4), -1)):
            most = bisect_left(range(1, self._most_tables(depth) + 1), True, key=lambda n: not self._fits(n, depth))
            if most := most or int(depth == depths[-1]):  # If none fits, an error can say what would.
                trial = _Trial(self, depth, min(0.6, self._rate * (_MOST_TABLES / most) ** 0.4))
                best = trial.grow(most)
                found += map(trial.candidate, sorted({math.ceil(share * best) for share in _SHARES}))
        return found

    def _fits(self, tables: int, depth: int) -> bool:
        """Judged by tables that read much the same columns as the real ones will."""
        layer = self.grids[0].layer([self._known[i % len(self._known)][:depth] for i in range(tables)])
        solution = self.loss.all_outputs(np.ones((len(self.loss.targets), len(layer) + 1))).T
        return self._setting.budget.precision_for([Member(layer, Lookup.of(solution))]) is not None

    def _most_tables(self, depth: int) -> int:
        width = self._setting.examples.inputs.shape[1] + self._setting.objective.n_outputs
        nodes = min(MAX_NODES, _MOST_WEIGHTS // len(self.loss.targets), MAX_MODEL_BYTES // (16 * width))
        return max(1, min(_MOST_TABLES, nodes >> depth))
