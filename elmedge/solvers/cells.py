"""β for tables of cells: minimise Σ w·loss + ridge·‖β‖²/2, one table at a time.

A row lies in one cell of each table, so a table's own block of the Hessian is diagonal, and its Newton step is
G / (H + ridge) for each cell. HᵀH, with tens of thousands of columns, is never formed. Arrays have rows last.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from elmedge.solvers.logistic import posteriors
from elmedge_runtime.arrays import Array, Floats

# Where a class has hardly been seen its curvature is tiny, and a Newton step would overshoot.
_LONGEST_LOGIT_STEP = 2.0
# The ridge of the joint solution, for each table and unit of a row's curvature; and the share of a step taken.
_RIDGE_PER_TABLE, _DAMPING = 0.15, 0.6


@dataclass(frozen=True, eq=False)
class Loss:
    """Squared error, or cross-entropy, over q outputs. Two classes have one: the second's log-odds."""

    targets: Floats  # [q, n] float32
    weights: Floats  # [n] float32
    classes: bool

    @classmethod
    def of(cls, targets: Floats, weights: Floats, classes: bool) -> Self:
        """For targets [n, k], one-hot or standardised."""
        free = targets[:, 1:] if classes and targets.shape[1] == 2 else targets
        return cls(np.ascontiguousarray(free.T, np.float32), weights.astype(np.float32), classes)

    def take(self, rows: Array) -> Self:
        return type(self)(self.targets.take(rows, axis=1), self.weights[rows], self.classes)

    def intercept(self) -> Floats:
        """The best constant outputs [q]."""
        mean: Floats = self.targets @ self.weights.astype(float) / self.weights.sum(dtype=float)
        if self.classes:
            mean = np.log(mean + 1e-6) - (np.log(np.maximum(1 - mean, 0) + 1e-6) if len(mean) == 1 else 0)
        return mean

    def slopes(self, outputs: Floats) -> tuple[Floats, Floats]:
        """The negative gradient and the curvature, both [q, n] and weighted."""
        if not self.classes:
            return (self.targets - outputs) * self.weights, np.broadcast_to(self.weights, outputs.shape)
        shares = posteriors(outputs) if len(outputs) > 1 else 0.5 + 0.5 * np.tanh(0.5 * outputs)
        return (self.targets - shares) * self.weights, shares * (1 - shares) * self.weights

    def value(self, outputs: Floats) -> float:
        if not self.classes:
            return float(((self.targets - outputs) ** 2).sum(axis=0, dtype=float) @ self.weights) / 2
        normalisers = logsumexp(self.all_outputs(outputs), axis=0)
        return float((normalisers - (self.targets * outputs).sum(axis=0, dtype=float)) @ self.weights)

    def outputs(self, solution: Floats, cells: Array) -> Floats:
        """[q, n] under a solution [m + 1, k], given each row's cells [tables, n]."""
        free = np.ascontiguousarray(solution.T[-len(self.targets) :])
        return _add_up(np.hsplit(free[:, :-1], len(cells)), free[:, -1], cells, cells.shape[1])

    def all_outputs(self, values: Floats) -> Floats:
        """Values [q, ...] as [k, ...]. The first of two classes has the logit 0."""
        return np.concatenate([np.zeros_like(values), values]) if self.classes and len(values) == 1 else values


class Schedule(NamedTuple):
    """How far a solution is taken. Stopping early regularises it, so held-out rows choose this."""

    rate: float
    """The share of its Newton step that each table takes in the first round."""
    ridge: float
    sweeps: int


class CellSolver:
    """β [q, cells] for each of a growing list of tables, and the outputs [q, n] that they give."""

    def __init__(self, loss: Loss, size: int, ridge: float) -> None:
        self._loss, self._size, self._ridge = loss, size, ridge
        self._cells: list[Array] = []
        self._cell_curvatures: dict[int, Floats] = {}
        self.betas: list[Floats] = []
        self.intercept = loss.intercept()
        self._outputs = self.outputs([], len(loss.weights))
        self.gradient, self.curvature = loss.slopes(self._outputs)

    def add(self, cells: Array, rate: float) -> Floats:
        """Take a table, given each row's cell [n], and a share of its Newton step, as boosting does. Gives its β."""
        self._cells.append(cells)
        self.betas.append(np.zeros((len(self.intercept), self._size), np.float32))
        self._step(len(self.betas) - 1, rate, self._ridge)
        return self.betas[-1]

    def sweep(self) -> None:
        """Move towards the joint solution, by one round of block Gauss-Seidel."""
        ridge = self._ridge + _RIDGE_PER_TABLE * len(self.betas) * float(self.curvature.mean())
        # Tables that were found one after the other are alike, and converge slowly when visited so.
        for table in np.random.default_rng(0).permutation(len(self.betas)):
            self._step(table, _DAMPING, ridge)

    def first(self, tables: int) -> Self:
        """A solver of its own for the first tables."""
        other = copy(self)
        other._cells, other.betas = self._cells[:tables], self.betas[:tables]
        other._outputs = other.outputs(other._cells, len(self._loss.weights))
        other.gradient, other.curvature = self._loss.slopes(other._outputs)
        return other

    def solution(self) -> Floats:
        """β and then the intercept, [m + 1, k]."""
        return self._loss.all_outputs(np.hstack([*self.betas, self.intercept[:, None]])).T

    def outputs(self, cells: list[Array], rows: int) -> Floats:
        """Outputs [q, rows] for any rows, given their cells in each table."""
        return _add_up(self.betas, self.intercept.astype(np.float32), cells, rows)

    def _step(self, table: int, rate: float, ridge: float) -> None:
        cells, beta = self._cells[table].astype(np.intp), self.betas[table]
        if self._loss.classes or table not in self._cell_curvatures:  # That of squared error never changes.
            self._cell_curvatures[table] = _by_cell(cells, self._size, self.curvature)
        gradient, curvature = _by_cell(cells, self._size, self.gradient), self._cell_curvatures[table]
        step = (rate * (gradient - ridge * beta) / (curvature + ridge)).astype(np.float32)
        if self._loss.classes:
            step = step.clip(-_LONGEST_LOGIT_STEP, _LONGEST_LOGIT_STEP)
        self.betas[table] = beta + step
        self._outputs += step.take(cells, axis=1)
        self.gradient, self.curvature = self._loss.slopes(self._outputs)


def solve_cells(cells: Array, size: int, loss: Loss, schedule: Schedule) -> Floats:
    """The solution [m + 1, k] for tables of `size` cells, given each row's cells [tables, n]."""
    solver = CellSolver(loss, size, schedule.ridge)
    for table_cells in cells:
        solver.add(table_cells, schedule.rate)
    for _ in range(schedule.sweeps):
        solver.sweep()
    return solver.solution()


def cell_sums(cells: Array, size: int, values: Floats) -> Floats:
    """[H, 1]ᵀ @ valuesᵀ, [m + 1, q], for values [q, n] and each row's cells [tables, n]."""
    return np.hstack(
        [*(_by_cell(table_cells, size, values) for table_cells in cells), values.sum(axis=1, dtype=float)[:, None]]
    ).T


def _by_cell(cells: Array, size: int, values: Floats) -> Floats:
    return np.array([np.bincount(cells, row, size) for row in values])


def _add_up(betas: Iterable[Floats], intercept: Floats, cells: Iterable[Array], rows: int) -> Floats:
    outputs = np.repeat(intercept[:, None], rows, axis=1)
    for beta, table_cells in zip(betas, cells, strict=False):
        outputs += beta.take(table_cells, axis=1)
    return outputs
