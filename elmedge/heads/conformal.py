"""Conformal limits from the ranks of held-out rows. They hold on average, if new rows are like the held-out ones."""

import numpy as np
from scipy.special import betaincinv

from elmedge_runtime.arrays import Bools, Floats

_USEFUL_MISS = 0.02
"""A promise of 90% is kept well enough if new rows give 80%: twice the misses. For 99%, this much less is allowed."""


def conformal_limit(scores: Floats, weights: Floats, share: float) -> float:
    """The lowest of scores [n] that a new score stays within with probability `share`; the highest if none does."""
    order = np.argsort(scores, kind="stable")
    reached = np.cumsum(weights[order]) / weights.sum()
    place = np.searchsorted(reached, share * (1 + 1 / effective_count(weights)) - 1e-12)
    return float(scores[order[min(int(place), len(order) - 1)]])


def effective_count(weights: Floats) -> float:
    """How many rows of equal weight would tell as much (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def shortfall(count: float, share: float) -> float | None:
    """None if `count` rows are enough to promise `share`. Otherwise, the 5th centile of what new rows will give."""
    rank = min(np.ceil(share * (count + 1) - 1e-9), count)
    least = float(betaincinv(rank, count + 1 - rank, 0.05))
    return least if rank < share * (count + 1) - 1e-9 or share - least > max(1 - share, _USEFUL_MISS) else None


def alarm_threshold(probabilities: Floats, positive: Bools, weights: Floats, recall: float) -> float:
    """The probability that a new positive reaches with a chance of at least `recall`, as float32 holds it."""
    threshold = -conformal_limit(-probabilities[positive], weights[positive], recall)
    if threshold > 0.5:
        # Where the classes lie apart, more recall costs no false alarm.
        threshold = float(probabilities[~positive & (probabilities < threshold)].max(initial=0) + threshold) / 2
    return float(np.nextafter(np.float32(threshold), np.float32(0)))
