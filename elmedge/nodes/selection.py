"""Greedy forward selection of nodes, by a pivoted Cholesky factorisation of their Gram matrix."""

import numpy as np

from elmedge.solvers.ridge import JITTER
from elmedge_runtime.arrays import Floats, Ints


def forward_select(
    candidates: Floats, explained: Floats, correlations: Floats, ridge: float, count: int, shortlist: int
) -> Ints:
    """The `count` candidates, best first, that each most reduce the penalised squared error.

    candidates [c, n] holds their weighted values on some rows, explained [m, c] their coordinates in the
    whitened nodes already kept, and correlations [k, c] their products with what those nodes leave.
    Only the `shortlist` that are best on their own are compared with each other.
    """
    squares = np.einsum("cn,cn->c", candidates, candidates)
    floor = ridge + 3 * JITTER * squares + 1e-12
    left = np.maximum(squares - np.einsum("mc,mc->c", explained, explained), 0) + floor
    best = np.argsort(-(correlations**2).sum(axis=0) / left, kind="stable")[:shortlist]
    candidates, explained, correlations = candidates[best], explained[:, best], correlations[:, best]
    left, floor = left[best], floor[best]
    gram = candidates @ candidates.T - explained.T @ explained
    factor, chosen = np.zeros((count, len(best)), gram.dtype), np.empty(count, dtype=np.int64)
    alive = np.ones(len(best), dtype=bool)
    for step in range(count):
        gains = np.einsum("kc,kc->c", correlations, correlations) / left * alive
        gains[chosen[:step]] = -1
        chosen[step] = pivot = gains.argmax()
        if not alive[pivot]:
            continue
        root = np.sqrt(left[pivot])
        column = (gram[pivot] - factor[:step, pivot] @ factor[:step]) / root
        # Exact arithmetic leaves every candidate its floor. One with less is lost in rounding, and drops out.
        alive &= left - column**2 > floor / 2
        alive[pivot] = False
        factor[step] = column = column * alive
        correlations -= (correlations[:, pivot] / root)[:, None] * column
        left -= column**2
    picked: Ints = best[chosen]
    return picked


def backward_order(grams: Floats, beta: Floats, prices: Floats, count: int) -> Ints:
    """The `count` nodes to drop first: those missed least for their prices [m], once the others make up for them.

    grams [k, m + 1, m + 1] are each output's penalised Hessians, and beta [k, m + 1] the solution, intercept last.
    """
    inverses, beta = np.linalg.inv(grams), beta.astype(float)
    dropped = np.empty(count, np.int64)
    for step in range(count):
        diagonals = np.einsum("kii->ki", inverses).clip(1e-30)
        losses = (beta**2 / diagonals).sum(axis=0)[:-1] / prices
        losses[dropped[:step]] = np.inf
        dropped[step] = node = losses.argmin()
        pulls = inverses[:, node] / diagonals[:, node, None]
        beta -= beta[:, node, None] * pulls
        inverses -= pulls[:, :, None] * inverses[:, node, None]
    return dropped
