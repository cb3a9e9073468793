"""Which windows are unlike any that training saw, and how to say so."""

from __future__ import annotations

import numpy as np

from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.input.rows import Batch
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.model.window import Window, swings
from elmedge_runtime.serve.guards import quiet_range

_MOST_NAMED = 3
_FAINTER, _MORE_PINNED = 4, 0.1
_FAULTS = (
    "has missing samples, which were filled in",
    "is far outside its training range of {low:.10g} to {high:.10g}: check its unit",
    "never changes, unlike in training: the sensor may be dead",
    "varies far less than in training: check its unit",
    "dwells at its extremes more than in training: it may be clipped",
)


def window_limits(schema: Schema, front: Window) -> tuple[Floats, ...]:
    """Each [channels]: the lowest and highest quiet sample, the least and lively swings, and the most pinned share."""
    lower, upper = np.array([quiet_range(column) for column in schema.columns]).T
    swing, lively, pinned = np.array([(c.least_swing, c.lively_swing, c.most_pinned) for c in front.channels]).T
    swing /= _FAINTER
    return lower, upper, swing, np.maximum(lively, swing), pinned + np.maximum(pinned / 2, _MORE_PINNED)


class WindowGuards:
    """The checks for one model, on windows [n, channels, length]."""

    def __init__(self, schema: Schema, front: Window) -> None:
        self._columns = schema.columns
        lower, upper, self._least_swing, self._lively, self._most_pinned = window_limits(schema, front)
        self._lower, self._upper = lower[:, None], upper[:, None]

    def all_quiet(self, features: Floats) -> bool:
        return not self._faults(features).any()

    def tamed(self, features: Floats) -> Floats:
        """Within float32. The front draws values in further."""
        tame: Floats = np.clip(features, -1e38, 1e38)
        return tame

    def flagged(self, block: Batch) -> list[int]:
        return list(np.flatnonzero(self._faults(block.features).any(axis=(1, 2))).tolist())

    def warnings(self, block: Batch, row: int, with_values: bool = True) -> tuple[str, ...]:
        faults = np.argwhere(self._faults(block.features[row : row + 1])[0])
        named = [(self._columns[channel], _FAULTS[fault]) for channel, fault in faults]
        messages = [f"{c.name!r} {text.format(low=c.low, high=c.high)}" for c, text in named]
        if len(messages) > _MOST_NAMED + 1:
            messages[_MOST_NAMED:] = [f"{len(messages) - _MOST_NAMED} more such faults"]
        return tuple(messages)

    def _faults(self, windows: Floats) -> Bools:
        """[n, channels, faults], in the order of _FAULTS."""
        swing, pinned = swings(windows)
        far = ((windows < self._lower) | (windows > self._upper)).any(axis=2)
        faint = swing < self._least_swing
        clipped = (swing > self._lively) & (pinned > self._most_pinned)
        return np.stack(
            [np.isnan(windows).any(axis=2), far, faint & (swing == 0), faint & (swing > 0), clipped], axis=2
        )
