"""Made-up faults, for trying a detector that has no real ones to be scored on.

Each alters signals [stretches, windows, channels, samples] that are measured from their healthy level. A swing's size
is a factor, and the others' are amplitudes in the signals' own units.
"""

from collections.abc import Callable

import numpy as np

from elmedge_runtime.arrays import Floats

Fault = Callable[[Floats, float], Floats]

_TONE_CYCLES = 0.05, 0.45
"""The lowest and the highest tone, in cycles a sample."""
_KNOCK_SHARE = 0.01
"""Of a window, the time in which a knock dies away by a factor of e."""


def swing(signals: Floats, factor: float) -> Floats:
    """A factor of 0 gives a dead channel."""
    return signals * factor


def offset(signals: Floats, size: float) -> Floats:
    """Up in one stretch, and down in the next."""
    return np.asarray(signals + size * (-1.0) ** np.arange(len(signals))[:, None, None, None])


def tone(signals: Floats, amplitude: float) -> Floats:
    """Each stretch has another pitch."""
    return np.asarray(signals + amplitude * np.cos(_pitches(signals) * np.arange(signals.shape[3])))


def knocks(signals: Floats, peak: float) -> Floats:
    """One in each window, at another place in each, which rings and dies away."""
    _, windows, _, samples = signals.shape
    since = np.arange(samples) - ((np.arange(windows) + 0.5) * samples // windows)[:, None, None]
    envelope = (since >= 0) * np.exp(-np.abs(since) / max(1.0, _KNOCK_SHARE * samples))
    return np.asarray(signals + peak * envelope * np.cos(_pitches(signals) * since))


def _pitches(signals: Floats) -> Floats:
    """[stretches, 1, 1, 1], in radians a sample."""
    return 2 * np.pi * np.linspace(*_TONE_CYCLES, len(signals))[:, None, None, None]
