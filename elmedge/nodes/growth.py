"""Growing one member on one set of rows: draw candidates, keep the best, solve β, and repeat."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from elmedge.nodes.drawing import Family, draw_nodes, input_relevance, residual_promise, rival_rows
from elmedge.nodes.selection import forward_select, importance_sample, whitening
from elmedge.solvers import logistic
from elmedge.solvers.sums import Nodes
from elmedge.training.draft import Solver
from elmedge.training.problem import Problem
from elmedge_runtime.arrays import Floats

# Selection, and the logistic solver's guess at its Hessian, look at a sample of about this many rows.
_SAMPLED_ROWS = 2_000
_FEWEST_CANDIDATES = 200
# The logistic solver's most steps, and the gain in a step at which it stops: while growing, and at the end.
_ROUGH, _THOROUGH = (9, 3e-3), (25, 5e-4)
_EASY_ERROR = 0.03
# Beyond this many inputs, draws need a hint of which ones matter. On fewer it gains nothing.
_MANY_INPUTS = 100


@dataclass(frozen=True)
class Kind:
    """A kind of member."""

    name: str
    family: Family
    solver: Solver
    choice: int
    """How many candidates are drawn for each node that is kept. With 1, nothing is selected."""
    room: float
    """Its most nodes, as a share of what the table's size allows."""


class Learner:
    """A hidden layer on fixed rows, which can take more nodes and be solved at any ridge.

    Arrays have rows last, as in maths.logistic, and everything is float32 but the ridge solver's sums.
    """

    def __init__(self, kind: Kind, problem: Problem, capacity: int, rng: np.random.Generator) -> None:
        self._kind, self._classes, self._rng = kind, problem.classes, rng
        self._inputs = problem.inputs.astype(np.float32, copy=False)
        self._targets = np.ascontiguousarray(problem.targets.T, dtype=np.float32)
        self._weights = problem.weights.astype(np.float32)
        self._buffer = np.empty((1 + capacity, len(problem)), np.float32)
        self._buffer[0] = 1
        self._relevance: Floats = np.ones(self._inputs.shape[1], np.float32)
        d = len(self._relevance)
        self.nodes = Nodes(kind.family.activation, np.empty((d, 0), np.float32), np.empty(0, np.float32))
        mean = self._targets @ self._weights / self._weights.sum()
        self.coefficients: Floats = (np.log(mean + 1e-6) if kind.solver == "logistic" else mean)[:, None]
        """[k, 1 + m]: the intercept, then βᵀ."""
        self._gram: Floats = np.array([[problem.weights.sum()]])
        self._cross: Floats = (problem.weights @ problem.targets)[None]
        self._active: tuple[Floats, Floats, Floats] | None = None

    @property
    def _design(self) -> Floats:
        return self._buffer[: 1 + len(self.nodes)]

    @property
    def _sample_size(self) -> int:
        return max(_SAMPLED_ROWS, 3 * len(self.nodes))

    def grow(self, count: int, ridge: float) -> None:
        """Add `count` nodes, drawn around the rows that are still wrong."""
        kind, rng = self._kind, self._rng
        fitted, bend = self._fitted()
        residuals = (self._targets - fitted) * self._weights
        errors = np.sqrt(np.einsum("kn,kn->n", residuals, residuals), dtype=np.float64)
        errors += 0.05 * errors.mean() + 1e-12
        self._update_relevance(fitted)
        if self._inputs.shape[1] > _MANY_INPUTS:
            some = slice(None, None, 1 + len(errors) // _SAMPLED_ROWS)
            self._relevance = self._relevance * residual_promise(self._inputs[some], residuals[:, some])
            self._relevance /= np.sqrt((self._relevance**2).mean())
        drawn = count if kind.choice == 1 else max(count * kind.choice, _FEWEST_CANDIDATES)
        anchors = rng.choice(len(errors), drawn, p=errors / errors.sum())
        rivals = rival_rows(self._inputs, self._targets, anchors, self._relevance, self._classes, rng)
        candidates = draw_nodes(kind.family, self._inputs, anchors, rivals, self._relevance, self.nodes, rng)
        if kind.solver == "ridge" and kind.choice == 1:
            return self.adopt(candidates)

        size = self._sample_size * (1 if kind.solver == "logistic" else 3)  # For ridge, no row is easy.
        rows, stands_for = importance_sample(errors + bend * (len(fitted) - 1 or 1), size, rng)
        root = np.sqrt(bend[rows] * stands_for)
        old, new = self._design.take(rows, axis=1), candidates.design(self._inputs[rows])[1:]
        residuals = residuals[:, rows] * (stands_for / root)
        old *= root
        new *= root
        gram, overlap = old @ old.T, old @ new.T
        if drawn > count:
            white = whitening(gram, ridge)
            explained = white @ overlap
            unsettled = residuals @ old.T
            unsettled[:, 1:] -= ridge * self.coefficients[:, 1:]
            correlations = residuals @ new.T - unsettled @ white.T @ explained
            best = forward_select(new, explained, correlations, ridge, count, max(2 * count, 100))
            candidates, new, overlap = candidates.take(best), new[best], overlap[:, best]
        if kind.solver == "ridge":
            return self.adopt(candidates)
        self._append(candidates)
        self._gram = np.block([[gram, overlap], [overlap.T, new @ new.T]])
        self._thin_easy_rows(errors / self._weights, errors)

    def adopt(self, nodes: Nodes, coefficients: Floats | None = None) -> None:
        """Add nodes that were drawn elsewhere, and perhaps a start for the solver."""
        kept = 1 + len(self.nodes)
        self._append(nodes)
        if coefficients is not None:
            self.coefficients = coefficients
        if self._kind.solver == "logistic":
            _, bend = self._fitted()
            rows, stands_for = importance_sample(bend, self._sample_size, self._rng)
            weighted = self._design.take(rows, axis=1) * np.sqrt(bend[rows] * stands_for)
            self._gram = weighted @ weighted.T
            return
        edge, cross = np.zeros((len(self._design), len(nodes))), np.zeros((len(nodes), len(self._targets)))
        for start in range(0, len(self._weights), 1024):
            block = self._design[:, start : start + 1024].astype(np.float64)
            weighted = block[kept:] * self._weights[start : start + 1024]
            edge += block @ weighted.T
            cross += weighted @ self._targets[:, start : start + 1024].T
        self._gram = np.block([[self._gram, edge[:kept]], [edge.T]])
        self._cross = np.vstack([self._cross, cross])

    def solve(self, ridge: float, thorough: bool = False) -> Floats:
        """The coefficients at this ridge, starting from the present ones, which are left as they are."""
        if self._kind.solver == "ridge":
            matrix = self._gram.copy()
            matrix[1:, 1:][np.diag_indices(len(self.nodes))] += ridge + 1e-12 * matrix.diagonal()[1:]
            factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            return np.ascontiguousarray(linalg.cho_solve(factor, self._cross, check_finite=False).T, np.float32)
        rows = self._active or (self._design, self._targets, self._weights)
        return logistic.minimise(
            lambda coefficients: logistic.cross_entropy(coefficients, *rows),
            self.coefficients,
            logistic.penalties(len(self.nodes), ridge),
            whitening(self._gram, ridge),
            *(_THOROUGH if thorough else _ROUGH),
        )

    def _thin_easy_rows(self, errors: Floats, importance: Floats) -> None:
        """Until the next round, let a sample stand for the rows that are already well predicted."""
        size = _SAMPLED_ROWS + 2 * int((errors > _EASY_ERROR).sum())
        self._active = None
        if size < 0.6 * len(errors):
            rows, stands_for = importance_sample(importance, size, self._rng)
            self._active = (
                self._design.take(rows, axis=1),
                self._targets.take(rows, axis=1),
                self._weights[rows] * stands_for,
            )

    def _append(self, nodes: Nodes) -> None:
        start = 1 + len(self.nodes)
        nodes.fill(self._buffer[start : start + len(nodes)], self._inputs)
        self.nodes = self.nodes.joined(nodes)
        self.coefficients = np.hstack([self.coefficients, np.zeros((len(self._targets), len(nodes)), np.float32)])

    def _fitted(self) -> tuple[Floats, Floats]:
        """What the rows are predicted as [k, n], and the weighted curvature [n] of the loss there."""
        outputs = self.coefficients @ self._design
        if self._kind.solver == "ridge":
            return outputs, self._weights
        shares = logistic.posteriors(outputs)
        return shares, logistic.curvature(shares) * self._weights

    def _update_relevance(self, fitted: Floats) -> None:
        if not len(self.nodes):
            return
        rows = self._rng.integers(fitted.shape[1], size=256)
        probes = self._rng.standard_normal((len(fitted), len(rows)), dtype=np.float32)
        if self._kind.solver == "logistic":
            # A random direction in the logits, as large as the posteriors are sensitive to it.
            probes *= np.sqrt(fitted[:, rows])
            probes -= fitted[:, rows] * probes.sum(axis=0)
        pulls = self.coefficients[:, 1:].T @ probes
        self._relevance = input_relevance(self.nodes, self._design[1:].take(rows, axis=1), pulls)
