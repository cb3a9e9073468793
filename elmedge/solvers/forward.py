"""Choosing units of nodes one at a time, from sums alone, so that altered copies of the rows cost no memory."""

import numpy as np

from elmedge.solvers.sums import Sums
from elmedge_runtime.arrays import Floats, Ints


def sums_of(hidden: Floats, targets: Floats, weights: Floats) -> Sums:
    """For H [n, m] whose nodes are about centred, since the products are taken in its precision."""
    root = np.sqrt(weights)[:, None].astype(hidden.dtype)
    design = np.hstack([hidden * root, root])
    return Sums((design.T @ design).astype(float), design.T @ (targets * root))


def sums_for(sums: Sums, nodes: Ints) -> Sums:
    """The sums of some of the nodes."""
    kept = np.append(nodes, len(sums.gram) - 1)
    return Sums(sums.gram[np.ix_(kept, kept)], sums.cross[kept])


def forward_order(sums: Sums, unit_size: int, ridge: float, count: int) -> Ints:
    """`count` units of consecutive nodes, each the one that most lowers the penalised squared error of those before.

    It is a pivoted Cholesky factorisation of HᵀH + ridge·I. A unit is ranked as if its nodes were uncorrelated.
    """
    means = sums.gram[-1, :-1] / sums.weight
    gram = sums.gram[:-1, :-1] - np.outer(means, sums.gram[-1, :-1]) + ridge * np.eye(len(means))
    unexplained, left = (sums.cross[:-1] - np.outer(means, sums.cross[-1])).T.copy(), gram.diagonal().copy()
    factor, order = np.zeros((count * unit_size, len(gram))), np.empty(count, np.int64)
    for step in range(count):
        gains = ((unexplained**2).sum(axis=0) / left).reshape(-1, unit_size).sum(axis=1)
        gains[order[:step]] = -1
        order[step] = gains.argmax()
        for row, node in enumerate(order[step] * unit_size + np.arange(unit_size), step * unit_size):
            root = np.sqrt(left[node])
            factor[row] = (gram[node] - factor[:row, node] @ factor[:row]) / root
            unexplained -= np.outer(unexplained[:, node] / root, factor[row])
            left = np.maximum(left - factor[row] ** 2, ridge)
    return order
