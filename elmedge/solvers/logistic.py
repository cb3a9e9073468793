"""Logistic β: minimise Σ w·cross-entropy + ridge·‖β‖²/2 on a fixed H, by preconditioned L-BFGS.

Arrays here have rows last, which keeps sums over classes fast: `design` [m + 1, n] is Hᵀ and then a row of ones.
A solution [m + 1, k] is β and then the intercept.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from elmedge.solvers.ridge import whitening
from elmedge.solvers.sampling import importance_sample
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.parts import Layer

# exp(-60) is still a normal float32, and subnormal numbers are slow.
_LOWEST_LOGIT = -60.0
_INTERCEPT_RIDGE = 1e-3

Rows = tuple[Floats, Floats, Floats]
"""The design [m + 1, n], the one-hots [k, n] and the weights [n]."""


@dataclass(frozen=True, eq=False)
class Slope:
    """A loss and its gradient [m + 1, k]. Both add up over rows."""

    loss: float
    gradient: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(self.loss + other.loss, self.gradient + other.gradient)


def design_matrix(layer: Layer, inputs: Floats, buffer: Floats | None = None) -> Floats:
    """[m + 1, n] in float32, at the start of a flat `buffer` if there is one."""
    shape = len(layer) + 1, len(inputs)
    design = np.empty(shape, np.float32) if buffer is None else buffer[: shape[0] * shape[1]].reshape(shape)
    layer.fill(design[:-1], inputs)
    design[-1] = 1
    return design


def posteriors(logits: Floats) -> Floats:
    """Softmax over axis 0 of logits [k, n]."""
    shares: Floats = logits - logits.max(axis=0)
    np.exp(np.maximum(shares, _LOWEST_LOGIT, out=shares), out=shares)
    shares /= shares.sum(axis=0)
    return shares


def cross_entropy(solution: Floats, design: Floats, onehot: Floats, weights: Floats) -> Slope:
    """The unpenalised loss for classes onehot [k, n] and row weights [n]."""
    if len(onehot) == 2:
        return _binary_cross_entropy(solution, design, onehot, weights)
    logits = solution.T @ design
    logits -= logits.max(axis=0)
    true_logits = np.einsum("kn,kn->n", logits, onehot)
    shares = np.exp(np.maximum(logits, _LOWEST_LOGIT / 2, out=logits), out=logits)
    total = shares.sum(axis=0)
    shares /= total
    shares -= onehot
    shares *= weights
    return Slope(float(((np.log(total) - true_logits) * weights).sum(dtype=np.float64)), design @ shares.T)


def _binary_cross_entropy(solution: Floats, design: Floats, onehot: Floats, weights: Floats) -> Slope:
    """The same through matrix-vector products, which are several times faster than matrices of two rows."""
    signs = onehot[0] - onehot[1]
    against = ((solution[:, 1] - solution[:, 0]) @ design * signs).clip(_LOWEST_LOGIT / 2)
    losses = np.maximum(against, 0) + np.log1p(np.exp(-np.minimum(np.abs(against), -_LOWEST_LOGIT)))
    gradient = design @ (np.exp(against - losses) * signs * weights)
    return Slope(float((losses * weights).sum(dtype=np.float64)), np.column_stack([-gradient, gradient]))


def curvature(shares: Floats) -> Floats:
    """One figure [n] for each row's Hessian, from its posteriors [k, n]: the mean of p·(1 - p), kept off zero."""
    bend = (1 - np.einsum("kn,kn->n", shares, shares)).clip(0) / (len(shares) - 1)
    floored: Floats = bend + 0.02 * bend.mean() + 1e-6
    return floored


def hessian(solution: Floats, design: Floats, weights: Floats, rng: np.random.Generator, rows: int = 2_000) -> Floats:
    """A guess [m + 1, m + 1] that serves every class, from a sample of at least so many rows."""
    bend = curvature(posteriors(solution.T @ design)) * weights
    sampled, stands_for = importance_sample(bend, max(rows, 3 * len(design)), rng)
    weighted = design.take(sampled, axis=1) * np.sqrt(bend[sampled] * stands_for)
    gram: Floats = weighted @ weighted.T
    return gram


def penalties(nodes: int, ridge: float) -> Floats:
    """The ridge [m + 1, 1] on each row of a solution. The intercept is all but free."""
    return np.array([*[ridge] * nodes, min(ridge, _INTERCEPT_RIDGE)], dtype=np.float32)[:, None]


def solve(start: Floats, rows: Rows, guess: Floats, ridge: float, steps: int, tolerance: float) -> Floats:
    """The solution on rows whose H is in memory, given a guess at the Hessian."""
    penalty, white = penalties(len(start) - 1, ridge), whitening(guess, ridge)
    return minimise(lambda solution: cross_entropy(solution, *rows), start, penalty, white, steps, tolerance)


def minimise(
    measure: Callable[[Floats], Slope], start: Floats, penalty: Floats, white: Floats, steps: int, tolerance: float
) -> Floats:
    """The solution after at most `steps` calls of `measure`, stopping once a step gains under `tolerance`.

    `white` [m + 1, m + 1] is the inverse Cholesky factor of a guess at the Hessian.

    SciPy's L-BFGS-B, whitened alike, left the held-out log-loss of five tables 1.2% higher and took 4% longer.
    It also overruns a limit on calls, and each call may be a pass over a stream.
    """

    def whitened(solution: Floats) -> Slope:
        slope, pull = measure(solution), penalty * solution
        return Slope(slope.loss + float(np.vdot(pull, solution)) / 2, white @ (slope.gradient + pull))

    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=8)
    best, here, length = start, whitened(start), 1.0
    direction = -here.gradient
    for _ in range(steps - 1):
        step = length * direction
        trial = best + white.T @ step
        there, promised = whitened(trial), float(np.vdot(step, here.gradient))
        if not there.loss <= here.loss + 1e-4 * promised:
            if -promised < 1e-7 * here.loss:
                break
            length *= min(0.5, max(0.05, promised / (2 * (promised + here.loss - there.loss))))
            continue
        change = there.gradient - here.gradient
        if (bend := float(np.vdot(step, change))) > 1e-20:
            history.append((step, change, bend))
        settled = length == 1 and len(history) > 1 and here.loss - there.loss < tolerance * there.loss
        best, here, length = trial, there, 1.0
        if settled:
            break
        direction = _quasi_newton_direction(here.gradient, history)
    return best


def _quasi_newton_direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction, alphas = -gradient, []
    for step, change, bend in reversed(history):
        alphas.append(np.vdot(step, direction) / bend)
        direction -= alphas[-1] * change
    if history:
        _, change, bend = history[-1]
        direction *= bend / np.vdot(change, change)
    for (step, change, bend), alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - np.vdot(change, direction) / bend) * step
    return direction
