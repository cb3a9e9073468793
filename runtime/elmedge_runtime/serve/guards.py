"""Which rows or windows are unlike anything that training saw, and how to say so."""

from __future__ import annotations

import math

import numpy as np

from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.input.rows import Batch
from elmedge_runtime.model.schema import Column, Schema
from elmedge_runtime.model.window import Window, swings

_MOST_NAMED = 3
_FLOAT32 = np.dtype(np.float32)
# Every node is saturated long before this many ranges out, and float32 has not yet overflowed.
_SATURATED = 1e9
_FAINTER, _MORE_PINNED = 4, 0.1
_FAULTS = (
    "has missing samples, which were filled in",
    "is far outside its training range of {low:.10g} to {high:.10g}: check its unit",
    "never changes, unlike in training: the sensor may be dead",
    "varies far less than in training: check its unit",
    "dwells at its extremes more than in training: it may be clipped",
)


def quiet_range(column: Column) -> tuple[float, float]:
    """The values that draw no warning: the training range, and half as much again on each side.

    A range that stays well clear of zero also ends at a tenth of its nearer end, which is where a value
    in too large a unit falls.
    """
    if column.kind == "category":
        return 0.0, len(column.categories) - 1.0
    low, high = column.low, column.high
    margin = (high - low or abs(low) or 2.0) / 2
    lower, upper = low - margin, high + margin
    if low > margin / 5:
        lower = max(lower, low / 10)
    if high < -margin / 5:
        upper = min(upper, high / 10)
    return lower, upper


def most_missing(schema: Schema) -> int:
    """The most cells that a row may lack without a warning.

    That is half of those usually present, or more where training rows often lacked more, but never all.
    """
    shares = np.array([column.missing for column in schema.columns])
    usual, spread = shares.sum(), math.sqrt((shares * (1 - shares)).sum())
    return min(int(max((len(shares) + usual) / 2, usual + 3 * spread)), len(shares) - 1)


class Guards:
    """The checks for one schema, on features [n, columns]."""

    def __init__(self, schema: Schema) -> None:
        self._columns = schema.columns
        bounds = np.array([quiet_range(column) for column in schema.columns]).T[:, None].copy()
        self._lower, self._upper = self._bounds = tuple(bounds)  # Each [1, columns].
        # NumPy compares like types twice as fast.
        largest = np.finfo(np.float32).max
        self._narrow_bounds = tuple(bounds.clip(-largest, largest).astype(np.float32))
        self._most_missing = most_missing(schema)
        self._complete = np.array([not column.missing for column in schema.columns])
        reach = _SATURATED * (self._upper - self._lower)
        self._extremes = self._lower - reach, self._upper + reach

    def all_quiet(self, features: Floats) -> bool:
        """Whether no row has a value far out, or gaps unlike training's. Every call passes through here."""
        lower, upper = self._narrow_bounds if features.dtype is _FLOAT32 else self._bounds
        # On one row, searching bytes takes a fraction of the time of NumPy's all(). NaN fails both comparisons.
        above, below = (features >= lower).tobytes(), (features <= upper).tobytes()
        if 0 not in above and 0 not in below:
            return True
        missing = np.isnan(features)
        count = missing.tobytes().count(1)
        if above.count(0) > count or below.count(0) > count:
            return False
        if 1 in (missing & self._complete).tobytes():
            return False
        return count <= self._most_missing or not self._too_sparse(missing).any()

    def tamed(self, features: Floats) -> Floats:
        """The features with absurd values drawn in, so that they give a prediction and not an overflow."""
        tame: Floats = np.clip(features, *self._extremes)
        return tame

    def flagged(self, block: Batch) -> list[int]:
        """The rows of a block that deserve a warning."""
        missing = np.isnan(block.features)
        rows = (self._far(block.features) | (missing & self._complete)).any(axis=1) | self._too_sparse(missing)
        rows[list(block.unseen)] = True
        return [int(row) for row in np.flatnonzero(rows)]

    def warnings(self, block: Batch, row: int, with_values: bool = True) -> tuple[str, ...]:
        """What is wrong with one row. Without values there are only so many different messages."""
        features, messages = block.features[row], []
        for j in np.flatnonzero(self._far(features)).tolist():
            column, value = self._columns[j], f" = {features[j]:.10g}" if with_values else ""
            known = f"{column.low:.10g} to {column.high:.10g}"
            messages.append(f"{column.name!r}{value} is far outside its training range of {known}")
        for j, text in block.unseen.get(row, {}).items():
            value = f" = {text[:60]!r}" if with_values else ""
            messages.append(f"{self._columns[j].name!r}{value} is a category not seen in training")
        gaps = [j for j in np.flatnonzero(np.isnan(features)).tolist() if j not in block.unseen.get(row, ())]
        sparse = len(gaps) > self._most_missing
        dead = [] if sparse else [self._columns[j].name for j in gaps if self._complete[j]]
        messages += [f"{name!r} is missing, and it never was in training" for name in dead]
        if len(messages) > _MOST_NAMED + 1:
            messages[_MOST_NAMED:] = [f"{len(messages) - _MOST_NAMED} more columns have such values"]
        if sparse:
            messages.append(f"{len(gaps)} of {len(features)} values are missing")
        return tuple(messages)

    def _far(self, features: Floats) -> Bools:
        far: Bools = (features < self._lower) | (features > self._upper)
        return far

    def _too_sparse(self, missing: Bools) -> Bools:
        sparse: Bools = missing.sum(axis=1) > self._most_missing
        return sparse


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
