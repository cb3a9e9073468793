"""The ELM's output weights, β = (HᵀWH + I/C)⁻¹ HᵀWY, and their exact leave-one-out predictions.

`ridge` is 1/C throughout. A solution is [m + 1, k]: β, then the intercept, which is never penalised.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from elmedge.solvers.sums import Sums
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear

_EPS = float(np.finfo(np.float64).eps)
JITTER = 3e-6
"""float32 products carry errors of about this share of a node's own sum of squares."""
_EXTRA_RIDGES = np.array([0, *np.geomspace(8 * _EPS, 100 * JITTER, 12)])


def cholesky(gram: Floats, ridge: Floats | float, scale: float) -> Floats:
    """L, where L·Lᵀ is gram + ridge·I. Rounding errors up to JITTER of `scale` can leave that indefinite, as with
    collinear nodes or very unequal weights, and then as much more is added to the ridge as it takes."""
    for extra in scale * _EXTRA_RIDGES:
        matrix = gram.astype(np.float64)
        matrix.flat[:: len(matrix) + 1] += ridge + extra
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, clean=True, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The matrix is not a sum of squares.")


def whitening(gram: Floats, ridge: float) -> Floats:
    """L⁻¹ [m, m] in float32, where L·Lᵀ is about gram + ridge·I, for a gram made of float32 products."""
    factor = cholesky(gram, ridge + JITTER * (gram.diagonal() + gram.diagonal().mean()), float(np.trace(gram)))
    inverse: Floats = linalg.lapack.strtri(factor.astype(np.float32), lower=True, overwrite_c=True)[0]
    return inverse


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
        scale = float(np.trace(sums.gram))
        # Below this floor a ridge is lost in the rounding of HᵀH.
        self._factor = cholesky(centred.gram, max(ridge, 8 * _EPS * scale), scale)
        self.solution = centred.solution(linalg.cho_solve((self._factor, True), centred.cross, check_finite=False))

    def leave_one_out(self, hidden: Floats, targets: Floats, weights: Floats) -> Floats:
        """Predictions [n, k] for any of the rows in the sums, given their H [n, m]."""
        centred = (hidden - self._centred.hidden_mean).astype(hidden.dtype, copy=False)
        factor = self._factor.astype(hidden.dtype, copy=False)
        whitened = linalg.solve_triangular(factor, centred.T, lower=True, check_finite=False)
        leverage = weights * (np.einsum("mn,mn->n", whitened, whitened) + self._centred.mean_leverage)
        return _left_out(Linear.of(self.solution)(hidden), leverage, targets)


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
