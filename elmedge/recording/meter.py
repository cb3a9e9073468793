"""What a person needs to know while recording: levels, the events so far, and channels that are dead or clipped."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from elmedge.examples.splitting import find_events
from elmedge_runtime.arrays import Floats

_RECENT_SECONDS, _FEWEST_RECENT = 2, 30
_MOST_COUNTED_VALUES = 10_000_000
"""Events are counted in a capture of up to so many values, which is ten minutes of sound."""
_MOST_SHOWN = 9


def is_clipped(samples: Floats) -> bool:
    """Whether a channel [n] jumps to its highest or lowest value and stays there, though it seldom stays elsewhere."""
    levels = np.unique(samples[np.isfinite(samples)])
    if len(levels) < 16:
        return False
    steps, extreme = np.abs(np.diff(samples)), np.isin(samples[1:], levels[[0, -1]])
    flat = extreme[:-2] & (steps[:-2] > 4 * np.diff(levels).min()) & (steps[1:-1] == 0) & (steps[2:] == 0)
    return bool(flat.any() and np.mean(steps[~extreme] == 0) < 0.2)


class Meter:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.count, self.events = names, 0, 0
        self._recent: Floats = np.empty((0, len(names)), np.float32)
        self._new, self._kept, self._count_due = list[Floats](), list[Floats](), 0.0

    def add(self, samples: Floats) -> None:
        """[n, channels]"""
        self._new.append(samples)
        self.count += len(samples)

    def faults(self, rate: float) -> Iterator[str]:
        """Looks at what was added since the last call."""
        new, length = np.vstack([self._recent[:0], *self._new]), max(round(_RECENT_SECONDS * rate), _FEWEST_RECENT)
        self._recent, self._new = np.vstack([self._recent[-length:], new]), []
        self._kept = [*self._kept, new] if 0 < self.count * len(self.names) <= _MOST_COUNTED_VALUES else []
        for name, samples in zip(self.names, self._recent.T, strict=True):
            if len(samples) >= length and len(np.unique(samples)) == 1:
                yield f"{name} is dead: it stays at {samples[0]:g}. Check the sensor, and that it is allowed and begun."
            elif is_clipped(samples):
                yield f"{name} is clipped. Give the sensor a wider range or a lower gain, if it has one."

    def count_events(self, rate: float, when_due: bool = False) -> None:
        """As training will find them. It is due again after twenty times as long as it took."""
        if not self._kept:
            self.events = 0
        elif not when_due or time.monotonic() >= self._count_due:
            began, self._kept = time.monotonic(), [np.vstack(self._kept)]
            self.events = len(find_events(self._kept[0], rate))
            self._count_due = began + 20 * (time.monotonic() - began)

    def levels(self, rate: float) -> str:
        """Each channel's standard deviation over the last quarter of a second."""
        latest = self._recent[-max(round(rate / 4), 4) :, :_MOST_SHOWN]
        spreads = np.nan_to_num(latest, posinf=0, neginf=0).std(axis=0, dtype=float) if len(latest) else ()
        return "  ".join(f"{name} ±{spread:<7.3g}" for name, spread in zip(self.names, spreads, strict=False))
