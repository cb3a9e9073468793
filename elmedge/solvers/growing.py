"""A readout that is solved again and again, as its layer grows and its ridge is tried.

Arrays have rows last and are float32, as in solvers.logistic.
"""

import numpy as np

from elmedge.dataset import Examples
from elmedge.solvers import logistic
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.solvers.sampling import importance_sample
from elmedge.solvers.sums import accumulate
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.parts import Layer

# The logistic solver's most steps, and the gain in a step at which it stops.
_STEPS, _TOLERANCE = 9, 3e-3
# Sampling the rows that are already right saves time on long tables, at no cost in held-out loss.
_EASY_ERROR, _EASY_ROWS = 0.03, 2_000


class GrowingFit:
    """By ridge regression."""

    clear_gain = 0.997
    """A step in the ridge is followed at once by another if it cuts the held-out loss to this share."""

    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        self._examples, self._rng = examples, rng
        self.targets = np.ascontiguousarray(examples.targets.T, dtype=np.float32)
        self.weights: Floats = examples.weights.astype(np.float32)
        self.solution = self._link(self.targets @ self.weights / self.weights.sum())[None]
        """[m + 1, k]"""

    def _link(self, mean: Floats) -> Floats:
        return mean

    def fitted(self, design: Floats) -> tuple[Floats, Floats]:
        """What the rows are predicted as [k, n], and the weighted curvature [n] of the loss there."""
        return self.solution.T @ design, self.weights

    def bends(self, fitted: Floats) -> Floats:
        """The curvature of the loss along each output [k, n], before the rows' weights."""
        return np.ones_like(fitted)

    def sensitive(self, directions: Floats, fitted: Floats) -> Floats:
        """Random directions [k, n] in the outputs, made as large as the predictions are sensitive to them."""
        return directions

    def take_layer(self, layer: Layer, design: Floats, errors: Floats, hessian: Floats) -> None:
        """The layer has grown. `errors` [n] are the rows' weighted errors, and `hessian` a guess at its own."""
        self._sums = accumulate(layer, self._examples)

    def solve(self, ridge: float) -> Floats:
        """The solution at this ridge. The present one is left as it is."""
        return CholeskyRidge(self._sums, ridge, intercept=True).solution.astype(np.float32)


class LogisticFit(GrowingFit):
    clear_gain = 0.97

    def _link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean + 1e-6))

    def fitted(self, design: Floats) -> tuple[Floats, Floats]:
        shares = logistic.posteriors(self.solution.T @ design)
        return shares, logistic.curvature(shares) * self.weights

    def bends(self, fitted: Floats) -> Floats:
        return fitted * (1 - fitted)

    def sensitive(self, directions: Floats, fitted: Floats) -> Floats:
        directions = directions * np.sqrt(fitted)
        return np.asarray(directions - fitted * directions.sum(axis=0))

    def take_layer(self, layer: Layer, design: Floats, errors: Floats, hessian: Floats) -> None:
        self._hessian = hessian
        self._rows = design, self.targets, self.weights
        # Until the next round, let a sample stand for the rows that are already well predicted.
        size = _EASY_ROWS + 2 * int((errors > _EASY_ERROR * self.weights).sum())
        if size < 0.6 * len(errors):
            rows, stands_for = importance_sample(errors, size, self._rng)
            self._rows = design.take(rows, axis=1), self.targets.take(rows, axis=1), self.weights[rows] * stands_for

    def solve(self, ridge: float) -> Floats:
        return logistic.solve(self.solution, self._rows, self._hessian, ridge, _STEPS, _TOLERANCE)


FITS: dict[str, type[GrowingFit]] = {"ridge": GrowingFit, "logistic": LogisticFit}
