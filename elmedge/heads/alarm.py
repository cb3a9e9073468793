"""Finding one class among the rest: precision, recall, and the threshold that gives a recall."""

import numpy as np

from elmedge.heads.conformal import conformal_limit
from elmedge_runtime.arrays import Bools, Floats, Ints

# A class is rare below this share of what it would have if all were equally common.
_RARE = 0.2


def rare_class(counts: Floats | Ints) -> int | None:
    """The rarest of the classes that have any rows [k], if it is so rare that accuracy says little about it."""
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    return rarest if counts[rarest] < _RARE * counts[counts > 0].mean() else None


def alarm_threshold(probabilities: Floats, positive: Bools, weights: Floats, recall: float) -> float:
    """The probability that a new positive reaches with a chance of at least `recall`, as float32 holds it."""
    threshold = -conformal_limit(-probabilities[positive], weights[positive], recall)
    if threshold > 0.5:
        # Where the classes lie apart, more recall costs no false alarm.
        threshold = float(probabilities[~positive & (probabilities < threshold)].max(initial=0) + threshold) / 2
    return float(np.nextafter(np.float32(threshold), np.float32(0)))
