"""From the answers for one window after another, to events. The C has the same steps, in heads/events/trigger.c.

Each class has a level: the exponential average of its probabilities. The event class with the highest level fires
when that reaches the threshold, and cannot fire again until its level has been low for the hold-off.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.embedding import UNKNOWN_ABOVE
from elmedge_runtime.model.schema import Schema

SETTLED = 0.1
"""An event is not named while the event classes' probabilities are this far above their levels: it is still coming."""
RELEASE = 0.5
"""An event lasts while its level is at least this, or at least the threshold."""


def background_classes(schema: Schema) -> list[int]:
    """The indices of the classes that are no event. A detector's classes are normal and anomaly."""
    if schema.task == "anomaly":
        return [0]
    return list(map(int, np.flatnonzero(schema.marked(schema.events.background))))


def event_probabilities(schema: Schema, outputs: Floats) -> Floats:
    """What a Trigger takes for a model's outputs [n, k]. A detector's threshold becomes one half."""
    if schema.task != "anomaly":
        return outputs
    anomaly = (outputs / (2 * THRESHOLD)).clip(0, 1)
    return np.hstack([1 - anomaly, anomaly])


def swings(windows: Floats) -> Floats:
    """[n, channels], from each channel's lowest sample to its highest. NaN if it has none."""
    samples = windows.clip(-1e38, 1e38).astype(np.float32)
    return np.asarray(np.fmax.reduce(samples, axis=2) - np.fmin.reduce(samples, axis=2))


def ignored_windows(schema: Schema, features: Floats, novelty: Floats | None) -> Bools:
    """Which windows [n] count for no class: those that are unknown, or still."""
    ignored = np.zeros(len(features), bool) if novelty is None else novelty > UNKNOWN_ABOVE
    if schema.events.still:
        ignored |= ~(swings(features) > np.array(schema.events.still, np.float32)).any(axis=1)
    return ignored


class Trigger:
    """The state of one signal's events. `threshold` replaces the model's own."""

    def __init__(self, schema: Schema, threshold: float | None = None) -> None:
        rule = schema.events
        self._background, self._gain, self._hold_off = background_classes(schema), 1 / rule.smoothing, rule.hold_off
        self._threshold = rule.threshold if threshold is None else threshold
        self.reset()

    def reset(self) -> None:
        self._levels: dict[int, float] = {}
        self._lasting = -1  # The class of the latest event, until it has been absent for longer than the hold-off.
        self._absent = self._blocked = 0

    def renumber(self, places: Mapping[int, int]) -> None:
        """Move each class to its new index. One that has none was forgotten, and its level goes with it."""
        self._levels = {places[index]: level for index, level in self._levels.items() if index in places}
        self._lasting = places.get(self._lasting, -1)

    def step(self, probabilities: Sequence[float], ignored: bool = False) -> tuple[int, float] | None:
        """Take the next window's probabilities, and give the class and the confidence of any event that fires.

        There may be more classes than were trained, and those are events. An ignored window counts for no class.
        """
        levels, leader, top, rise, candidates = self._levels, -1, 0.0, 0.0, 0
        for index, probability in enumerate(probabilities):
            if index in self._background:
                continue
            before, given = levels.get(index, 0.0), 0.0 if ignored else probability
            level = levels[index] = before + self._gain * (given - before)
            rise, candidates = rise + given - level, candidates + 1
            # An event that is named as it fades keeps the level that it had.
            if (peak := level if level > before else before) > top:
                leader, top = index, peak
        if self._lasting >= 0:
            lasts = self._lasting < len(probabilities) and levels[self._lasting] >= min(RELEASE, self._threshold)
            self._absent = 0 if lasts else self._absent + 1
            if self._absent > self._hold_off:
                self._lasting = -1
        if self._blocked:
            self._blocked -= 1
            return None
        if leader in (-1, self._lasting) or top < self._threshold or (candidates > 1 and rise > SETTLED):
            return None
        self._lasting, self._absent, self._blocked = leader, 0, self._hold_off
        return leader, top
