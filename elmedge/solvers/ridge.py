"""The ELM's output weights, β = (HᵀWH + I/C)⁻¹ HᵀWY, and their exact leave-one-out predictions.

`ridge` is 1/C throughout. A solution is [m + 1, k]: β, then the intercept, which is never penalised.
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import linalg

from elmedge.dataset import Examples
from elmedge.solvers.sums import BLOCK_ROWS, Sums, accumulate, float32_suffices
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.parts import Head, Layer

_EPS = float(np.finfo(np.float64).eps)
JITTER = 3e-6
"""float32 products carry errors of about this share of a node's own sum of squares."""
_EXTRA_RIDGES = np.array([0, *np.geomspace(8 * _EPS, 100 * JITTER, 12)])
# A fifth of what parity allows, since a target rounds differently and meets rows that were not tried.
_ALLOWANCE = 2e-5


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


def _left_out(fitted: Floats, leverage: Floats, targets: Floats) -> Floats:
    """What each row is predicted as by the fit without it: y - (y - ŷ) / (1 - leverage)."""
    predictions: Floats = targets - (targets - fitted) / np.maximum(1 - leverage, 1e-12)[:, None]
    return predictions


class CholeskyRidge:
    """The primal solution at one ridge."""

    def __init__(self, sums: Sums, ridge: float, intercept: bool) -> None:
        nodes, scale = len(sums.gram) - 1, float(np.trace(sums.gram))
        solved = slice(nodes + intercept)
        # Below this floor a ridge is lost in the rounding of HᵀH.
        ridges = np.append(np.full(nodes, max(ridge, 8 * _EPS * scale)), 0)
        self._factor = cholesky(sums.gram[solved, solved], ridges[solved], scale)
        self.solution: Floats = np.zeros(sums.cross.shape)
        self.solution[solved] = linalg.cho_solve((self._factor, True), sums.cross[solved], check_finite=False)

    def leave_one_out(self, hidden: Floats, targets: Floats, weights: Floats) -> Floats:
        """With no intercept: predictions [n, k] for any of the rows in the sums, given their H [n, m]."""
        factor = self._factor.astype(hidden.dtype, copy=False)
        whitened = linalg.solve_triangular(factor, hidden.T, lower=True, check_finite=False)
        leverage = weights * np.einsum("mn,mn->n", whitened, whitened)
        return _left_out(Linear.of(self.solution)(hidden), leverage, targets)


class SumsPath:
    """Solutions with no intercept at any ridge above 0, from HᵀH. A `known` ridge may allow float32."""

    def __init__(self, layer: Layer, examples: Examples, known: float | None) -> None:
        narrow = known and float32_suffices(layer, examples.inputs, examples.weights, known)
        dtype = np.float32 if narrow and len(examples) > BLOCK_ROWS else np.float64
        self._layer, self._examples = layer, replace(examples, inputs=examples.inputs.astype(dtype, copy=False))
        self._at = lru_cache(1)(partial(CholeskyRidge, accumulate(layer, self._examples, dtype), intercept=False))

    def solution(self, ridge: float) -> Floats:
        return self._at(ridge).solution

    def leave_one_out(self, ridge: float, rows: Ints) -> Floats:
        blocks = map(self._examples.take, np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS)))
        return np.vstack([self._at(ridge).leave_one_out(self._layer(b.inputs), b.targets, b.weights) for b in blocks])


class SvdPath:
    """The same from one SVD of H [n, m]: for no fewer nodes than rows, and for a ridge of 0, where β = H⁺Y."""

    def __init__(self, hidden: Floats, targets: Floats, weights: Floats) -> None:
        self._targets, self._root = targets, np.sqrt(weights)[:, None]
        left, values, right = linalg.svd(hidden * self._root, full_matrices=False, check_finite=False)
        rank = int((values > _EPS * max(hidden.shape) * values[0]).sum())
        self._left, self._values, self._right = left[:, :rank], values[:rank], right[:rank]
        self._projected = self._left.T @ (targets * self._root)

    def solution(self, ridge: float) -> Floats:
        beta = self._right.T @ (self._projected * (self._values / (self._values**2 + ridge))[:, None])
        return np.vstack([beta, np.zeros(beta.shape[1])])

    def leave_one_out(self, ridge: float, rows: Ints) -> Floats:
        left, targets, root = self._left[rows], self._targets[rows], self._root[rows]
        scaled = left / (self._values**2 + ridge)
        if len(self._values) == len(self._targets):
            # Residual and 1 - leverage both vanish with the ridge, so it is cancelled from their ratio.
            return np.asarray(targets - scaled @ self._projected / ((scaled * left).sum(axis=1, keepdims=True) * root))
        scaled *= self._values**2
        return _left_out(scaled @ self._projected / root, (scaled * left).sum(axis=1), targets)


class Float32Check:
    """How far float32 moves a member's scores, which is why the ridge has a floor.

    It runs the member both ways on some of its inputs [n, d], on rows mixed from them, and across their ranges.
    """

    def __init__(self, layer: Layer, inputs: Floats, head: Head) -> None:
        rng = np.random.default_rng(0)
        real = inputs[rng.integers(len(inputs), size=128)].astype(np.float64)
        anywhere = rng.uniform(inputs.min(axis=0), inputs.max(axis=0), (64, inputs.shape[1]))
        rows = np.vstack([real, rng.permuted(real, axis=0), anywhere])
        self._wide, self._narrow, self._head = layer(rows), layer(rows.astype(np.float32)), head

    def passes(self, solution: Floats) -> bool:
        """Whether no posterior, or standardised prediction, changes too much under a solution [m + 1, k]."""
        wide, narrow = Linear.of(solution)(self._wide), Linear.of(solution)(self._narrow).astype(float)
        if solution.shape[1] == 1:
            # For one output BLAS keeps several partial sums, and loses less than a target's single running sum.
            narrow = np.cumsum(self._narrow * solution[:-1, 0].astype(np.float32), axis=1)[:, -1:] + solution[-1]
        return bool(np.abs(self._head.scores(wide[None]) - self._head.scores(narrow[None])).max() <= _ALLOWANCE)
