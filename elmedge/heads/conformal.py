"""Promises about new rows, from the ranks of held-out ones. They hold on average, if new rows are like those."""

import numpy as np
from scipy.special import betaincinv

from elmedge_runtime.arrays import Floats

# A promise is worth the name if, 19 times in 20, the share on new rows misses it by less than it leaves to 1, or this.
_USEFUL_MISS = 0.02


def conformal_limit(scores: Floats, weights: Floats, share: float) -> float:
    """The least of scores [n] that a new one stays within with a chance of `share`, or else the largest."""
    order = np.argsort(scores, kind="stable")
    reached = np.cumsum(weights[order]) / weights.sum()
    place = np.searchsorted(reached, share * (1 + 1 / effective_count(weights)) - 1e-12)
    return float(scores[order[min(int(place), len(order) - 1)]])


def effective_count(weights: Floats) -> float:
    """How many rows of equal weight would tell as much (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def shortfall(count: float, share: float) -> float | None:
    """If `count` rows are too few to promise `share`, what it may fall to, one time in 20."""
    rank = min(np.ceil(share * (count + 1) - 1e-9), count)
    least = float(betaincinv(rank, count + 1 - rank, 0.05))
    return least if rank < share * (count + 1) - 1e-9 or share - least > max(1 - share, _USEFUL_MISS) else None
