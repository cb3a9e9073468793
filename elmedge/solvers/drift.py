"""How far each of a log's columns wanders while the machine is healthy. It is likely to wander further."""

import numpy as np

from elmedge_runtime.arrays import Floats

_STRETCHES = 6


def drift_variance(values: Floats) -> Floats:
    """For values [n, m] in time order, the variance [m] of their stretches' means beyond what noise would give."""
    if len(values) < 2 * _STRETCHES:
        return np.zeros(values.shape[1])
    stretches = np.array_split(values, _STRETCHES)
    between = np.var([stretch.mean(axis=0) for stretch in stretches], axis=0, ddof=1)
    within = np.mean([stretch.var(axis=0, ddof=1) / len(stretch) for stretch in stretches], axis=0)
    excess: Floats = (between - within).clip(0)
    return excess
