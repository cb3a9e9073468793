"""How far each of a log's columns wanders while the machine is healthy. It is likely to wander further."""

import numpy as np

from elmedge_runtime.arrays import Floats, Ints

_STRETCHES = 6
_CHANCE = 2.2
"""Noise alone gives six stretches over so many times their expected variance in one log of twenty."""


def drift_variance(values: Floats, regimes: Ints) -> Floats:
    """For values [n, m] in time order, the variance [m] of their stretches' means beyond what noise would give.

    The steps between regimes [n] are no drift, nor is the settling that follows one. A wandering value's variance
    grows with time, so that of the whole log is the sum of its regimes'.
    """
    parts = _by_regime(values, regimes)
    settled = parts if len(parts) == 1 else [part[len(part) // _STRETCHES :] for part in parts]
    return sum(map(_drift, settled), np.zeros(values.shape[1]))


def variance_within(values: Floats, regimes: Ints) -> Floats:
    """The variance [m] of values [n, m] about their own regime's mean, on average over the regimes [n]."""
    parts = _by_regime(values, regimes)
    return sum((part.var(axis=0) / len(parts) for part in parts), np.zeros(values.shape[1]))


def _by_regime(values: Floats, regimes: Ints) -> list[Floats]:
    """Rows that lie between regimes, and so have a negative one, are left out."""
    return [values[regimes == regime] for regime in np.unique(regimes[regimes >= 0])]


def _drift(values: Floats) -> Floats:
    if len(values) < 2 * _STRETCHES:
        return np.zeros(values.shape[1])
    stretches = np.array_split(values, _STRETCHES)
    between = np.var([stretch.mean(axis=0) for stretch in stretches], axis=0, ddof=1)
    within = np.mean([stretch.var(axis=0, ddof=1) / len(stretch) for stretch in stretches], axis=0)
    excess: Floats = (between - _CHANCE * within).clip(0)
    return excess
