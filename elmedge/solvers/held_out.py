"""Ridge solutions straight from a hidden matrix that is held in memory, and choosing among its nodes by them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from elmedge.solvers.ridge import cholesky
from elmedge_runtime.arrays import Floats, Ints

RANKING_RIDGE = 2e-3
"""The ridge under which nodes are ranked by their weight, as a share of their energy."""


class Sharing(NamedTuple):
    """Work that some units need done only once between them."""

    groups: Ints  # [units]
    work: float
    """Of each group, as a multiple of one unit's own."""

    def take(self, units: Ints) -> "Sharing":
        return Sharing(self.groups[units], self.work)


def energy(hidden: Floats, weights: Floats) -> float:
    """The trace of the centred HᵀWH, which ridges are taken as shares of."""
    centred = hidden - hidden.mean(axis=0)
    return max(float(weights @ np.einsum("nm,nm->n", centred, centred)), 1e-6 * float(weights.sum()))


def ridge_solutions(hidden: Floats, targets: Floats, weights: Floats, ridges: Sequence[float]) -> Floats:
    """Solutions [ridges, m + 1, k] for H [n, m] and Y [n, k], from the smaller of HᵀH and HHᵀ.

    For a few ridges and no leave-one-out, a Cholesky factor of each is quicker than one eigendecomposition.
    """
    shares, root = weights / weights.sum(), np.sqrt(weights)[:, None]
    hidden_mean, target_mean = shares.astype(hidden.dtype) @ hidden, shares @ targets
    # Products with H stay in its own precision, since widening it would take longer than they do.
    design, aims = hidden - hidden_mean, ((targets - target_mean) * root).astype(hidden.dtype)
    design *= root.astype(hidden.dtype)
    dual = len(hidden) <= hidden.shape[1]
    gram, right = (design @ design.T, aims) if dual else (design.T @ design, design.T @ aims)
    scale = float(gram.diagonal().max()) or 1.0
    solved = np.hstack([dpotrs(cholesky(gram, ridge, scale), right, lower=True)[0] for ridge in ridges])
    betas = (
        (design.T @ solved.astype(hidden.dtype) if dual else solved)
        .reshape(hidden.shape[1], len(ridges), -1)
        .transpose(1, 0, 2)
    )
    return np.concatenate([betas, (target_mean - hidden_mean @ betas)[:, None]], axis=1)


def eliminate(
    hidden: Floats, targets: Floats, weights: Floats, sizes: Sequence[int], sharing: Sharing | None = None
) -> Iterator[Ints]:
    """For each of the falling sizes, the rising indices of the units that stay, of H [n, units, nodes in a unit].

    At most two thirds go in a round: those with the least weight in a ridge fit to the ones that are left.
    """
    kept = np.arange(hidden.shape[1])
    for size in sizes:
        while len(kept) > size:
            flat = (hidden if len(kept) == hidden.shape[1] else hidden[:, kept]).reshape(len(hidden), -1)
            beta = ridge_solutions(flat, targets, weights, [RANKING_RIDGE * energy(flat, weights)])[0, :-1]
            shared = sharing and sharing.take(kept)
            kept = kept[strongest_units(beta, len(kept), max(size, len(kept) // 3), shared)]
        yield kept


def strongest_units(beta: Floats, units: int, size: int, sharing: Sharing | None = None) -> Ints:
    """The rising indices of the `size` units with the most weight in β [units·nodes in a unit, k].

    With `sharing`, each weight is set against the unit's work, its part of its group's included.
    """
    strengths = (beta**2).reshape(units, -1).sum(axis=1)
    if sharing is not None:
        likely = np.argsort(-strengths, kind="stable")[:size]
        partners = np.bincount(sharing.groups[likely], minlength=sharing.groups.max() + 1)[sharing.groups] + 1
        partners[likely] -= 1
        strengths = strengths / (1 + sharing.work / partners)
    return np.sort(np.argsort(-strengths, kind="stable")[:size])
