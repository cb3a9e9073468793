"""The ELM's output weights, β = (HᵀWH + I/C)⁻¹ HᵀWY, and their exact leave-one-out predictions.

`ridge` is 1/C throughout. A solution is [m + 1, k]: β, then the intercept, which is never penalised.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from elmedge.solvers.sums import Sums
from elmedge_runtime.arrays import Floats

_EPS = float(np.finfo(np.float64).eps)


def apply_solution(hidden: Floats, solution: Floats) -> Floats:
    """Outputs [n, k] for H [n, m], in H's precision."""
    solution = solution.astype(hidden.dtype, copy=False)
    outputs: Floats = hidden @ solution[:-1] + solution[-1]
    return outputs


@dataclass(frozen=True, eq=False)
class _Centred:
    gram: Floats
    cross: Floats
    hidden_mean: Floats
    target_mean: Floats
    mean_leverage: float

    @classmethod
    def of(cls, sums: Sums, intercept: bool) -> Self:
        gram, cross = sums.gram[:-1, :-1], sums.cross[:-1]
        if not intercept:
            return cls(gram, cross, np.zeros(len(gram)), np.zeros(cross.shape[1]), 0.0)
        hidden_mean, target_mean = sums.gram[-1, :-1] / sums.weight, sums.cross[-1] / sums.weight
        return cls(
            gram - np.outer(hidden_mean, sums.gram[-1, :-1]),
            cross - np.outer(hidden_mean, sums.cross[-1]),
            hidden_mean,
            target_mean,
            1 / sums.weight,
        )

    def solution(self, beta: Floats) -> Floats:
        return np.vstack([beta, self.target_mean - self.hidden_mean @ beta])


def _left_out(fitted: Floats, leverage: Floats, targets: Floats) -> Floats:
    """What each row is predicted as by the fit without it: y - (y - ŷ) / (1 - leverage)."""
    predictions: Floats = targets - (targets - fitted) / np.maximum(1 - leverage, 1e-12)[:, None]
    return predictions


class CholeskyRidge:
    """The primal solution at one ridge: the quickest way when C is known."""

    def __init__(self, sums: Sums, ridge: float, intercept: bool) -> None:
        self._centred = centred = _Centred.of(sums, intercept)
        matrix = centred.gram.copy()
        # Below this floor a ridge is lost in the rounding of HᵀH, which then has no Cholesky factor.
        matrix[np.diag_indices_from(matrix)] += max(ridge, 8 * _EPS * float(np.trace(sums.gram)))
        self._factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        self.solution = centred.solution(linalg.cho_solve((self._factor, True), centred.cross, check_finite=False))

    def leave_one_out(self, hidden: Floats, targets: Floats, weights: Floats) -> Floats:
        """Predictions [n, k] for any of the rows in the sums, given their H [n, m]."""
        centred = (hidden - self._centred.hidden_mean).astype(hidden.dtype, copy=False)
        factor = self._factor.astype(hidden.dtype, copy=False)
        whitened = linalg.solve_triangular(factor, centred.T, lower=True, check_finite=False)
        leverage = weights * (np.einsum("mn,mn->n", whitened, whitened) + self._centred.mean_leverage)
        return _left_out(apply_solution(hidden, self.solution), leverage, targets)


class PrimalPath:
    """Solutions at every ridge from one eigendecomposition of HᵀH."""

    def __init__(self, centred: _Centred, values: Floats, basis: Floats, projected: Floats) -> None:
        self._centred, self._values, self._basis, self._projected = centred, values, basis, projected

    @classmethod
    def from_sums(cls, sums: Sums, intercept: bool) -> Self:
        centred = _Centred.of(sums, intercept)
        values, basis = linalg.eigh(centred.gram, driver="evd", check_finite=False)
        return cls(centred, np.maximum(values, _EPS * float(np.trace(sums.gram))), basis, basis.T @ centred.cross)

    def solution(self, ridge: float) -> Floats:
        return self._centred.solution(self._basis @ (self._projected / (self._values + ridge)[:, None]))

    def leave_one_out(self, hidden: Floats, targets: Floats, weights: Floats, ridges: Floats) -> Floats:
        """Predictions [ridges, n, k] for any of the rows in the sums, given their H [n, m]."""
        rotated = (hidden - self._centred.hidden_mean) @ self._basis
        inverse = 1 / (self._values[:, None] + ridges)
        leverages = weights[:, None] * (rotated**2 @ inverse + self._centred.mean_leverage)
        fits = (rotated @ (self._projected * factors[:, None]) + self._centred.target_mean for factors in inverse.T)
        return np.array([_left_out(fit, leverage, targets) for fit, leverage in zip(fits, leverages.T, strict=True)])


class DualPath:
    """Solutions at every ridge as β = Hᵀ(HHᵀ + I/C)⁻¹Y, for when there are no fewer nodes than rows."""

    def __init__(self, hidden: Floats, targets: Floats, weights: Floats) -> None:
        self._root = np.sqrt(weights)[:, None]
        self._hidden, self._targets = hidden * self._root, targets
        values, self._basis = linalg.eigh(self._hidden @ self._hidden.T, driver="evd", check_finite=False)
        self._values = np.maximum(values, _EPS * max(values[-1], _EPS))
        self._projected = self._basis.T @ (targets * self._root)

    def _coefficients(self, ridge: float) -> Floats:
        coefficients: Floats = self._basis @ (self._projected / (self._values + ridge)[:, None])
        return coefficients

    def solution(self, ridge: float) -> Floats:
        return np.vstack([self._hidden.T @ self._coefficients(ridge), np.zeros(self._targets.shape[1])])

    def leave_one_out(self, ridges: Floats) -> Floats:
        """Predictions [ridges, n, k] for every row."""
        diagonals = self._basis**2 @ (1 / (self._values[:, None] + ridges))
        residuals = [self._coefficients(ridge) / (diagonals[:, [i]] * self._root) for i, ridge in enumerate(ridges)]
        predictions: Floats = self._targets - np.array(residuals)
        return predictions


def pseudo_inverse(hidden: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """C = ∞: the solution β = H⁺Y, and leave-one-out predictions [n, k], from one SVD of H [n, m]."""
    root = np.sqrt(weights)[:, None]
    left, values, right = linalg.svd(hidden * root, full_matrices=False, check_finite=False)
    rank = int((values > _EPS * max(hidden.shape) * values[0]).sum())
    left, values, right = left[:, :rank], values[:rank], right[:rank]
    projected = left.T @ (targets * root)
    beta = right.T @ (projected / values[:, None])
    if rank == len(hidden):
        # The fit passes through every row, so residual and 1 - leverage both vanish: take their limit.
        scaled = left / values**2
        predictions = targets - scaled @ projected / ((scaled * left).sum(axis=1, keepdims=True) * root)
    else:
        predictions = _left_out(hidden @ beta, (left**2).sum(axis=1), targets)
    return np.vstack([beta, np.zeros(targets.shape[1])]), predictions
