"""Trying a detector on made-up faults, since few false alarms are no merit in one that never alarms."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from elmedge.events.fitting import alarm_peak
from elmedge.examples import faults
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.model.schema import Schema

_CANDIDATES, _STRETCHES, _STRONGEST = 16, 8, 3
_WINDOWS, _ROWS = 6, 96
"""In a stretch. Its windows are played again and again, for as long as a stretch of rows lasts."""
_RESTING = 0.15
"""A machine is at rest where no channel moves by this share of what it does in the livelier stretches."""
_MOST_COLUMNS = 16
_FACTORS = (1.1, 1.2, 1.4, 1.7, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0)
_DEVIATIONS = 2 ** np.arange(-6, 9.5, 0.5)


def stretches_of(blocks: Iterable[Floats]) -> Floats:
    """[stretches, answers, ...]: runs of consecutive features, evenly spread over blocks [n, ...] in time order."""
    kept, seen, step = list[Floats](), 0, 1
    for block in blocks:
        length = _WINDOWS if block.ndim == 3 else _ROWS
        for start in range(0, max(1, len(block) - length + 1), length // 3):
            if seen % step == 0:
                kept.append(block[start : start + length].astype(float))
            seen += 1
            if len(kept) == 2 * _CANDIDATES:
                kept, step = kept[::2], 2 * step
    longest = max(map(len, kept))
    return np.array([stretch for stretch in kept if len(stretch) == longest])


class FaultTrial:
    """Tries faults on some healthy `stretches_of` features in which the machine runs, or with `strongest` on the few
    in which it swings furthest. `score` is the detector, from features to scores [n, 1].
    """

    def __init__(
        self, schema: Schema, score: Callable[[Floats], Floats], stretches: Floats, strongest: bool = False
    ) -> None:
        self._schema, self._score, self._of_windows = schema, score, schema.window is not None
        self.columns = [i for i, column in enumerate(schema.columns) if column.kind == "numeric"]
        signals = stretches if self._of_windows else stretches.transpose(0, 2, 1)[:, None]
        with warnings.catch_warnings(action="ignore"):  # A channel may be missing throughout a window.
            # A window swings about its own level, and rows about that of them all.
            levels = np.nan_to_num(np.nanmean(signals, axis=3 if self._of_windows else (0, 3), keepdims=True))
        moves = np.nan_to_num(np.abs(np.diff(signals, prepend=signals[..., :1]))).mean(axis=(1, 3))[:, self.columns]
        runs = (moves > _RESTING * np.quantile(moves, 0.8, axis=0)).any(axis=1)
        usable = np.flatnonzero(runs & ~self._alarms_in(signals))
        if strongest:
            swings = np.nan_to_num(signals - levels).std(axis=(1, 3))[:, self.columns]
            usable = usable[np.argsort((swings / swings.max(axis=0).clip(1e-30)).sum(axis=1)[usable])[-_STRONGEST:]]
        chosen = usable[np.linspace(0, len(usable) - 1, min(len(usable), _STRETCHES)).astype(int)]
        self._signals, self._levels = signals[chosen], np.broadcast_to(levels, signals.shape)[chosen]

    def __len__(self) -> int:
        """There are no stretches if nothing moves, or if the healthy data alarms as it is."""
        return len(self._signals)

    def alarms(self, fault: faults.Fault, size: float, columns: Sequence[int]) -> bool:
        """Whether the fault, in these columns, raises an alarm in most of the stretches."""
        signals, levels = self._signals.copy(), self._levels[:, :, columns]
        signals[:, :, columns] = levels + fault(signals[:, :, columns] - levels, size)
        return bool(self._alarms_in(signals).mean() > 0.5)

    def sensitivity(self) -> list[dict[str, Any]]:
        """For all the columns at once, and then for each: the least of each fault that alarms, or None."""
        if not len(self):
            return []
        entries: list[dict[str, Any]] = []
        if len(self.columns) > 1:
            entries.append({"column": None, "swing": self._least(faults.swing, _FACTORS, self.columns)})
        added = (faults.offset, faults.tone, faults.knocks) if self._of_windows else (faults.offset,)
        for column in self.columns[:_MOST_COLUMNS]:
            deviation = np.nan_to_num(self._signals - self._levels)[:, :, column].std() or 1.0
            sizes = [float(f"{size:.2g}") for size in deviation * _DEVIATIONS]
            entry = {"column": self._schema.names[column], "swing": self._least(faults.swing, _FACTORS, [column])}
            entry |= {fault.__name__: self._least(fault, sizes, [column]) for fault in added}
            entries.append(entry | {"dead": self.alarms(faults.swing, 0.0, [column])})
        return entries

    def _least(self, fault: faults.Fault, sizes: Sequence[float], columns: Sequence[int]) -> float | None:
        place = bisect_left(sizes, True, key=lambda size: self.alarms(fault, size, columns))
        return sizes[place] if place < len(sizes) else None

    def _alarms_in(self, signals: Floats) -> Bools:
        """[stretches], as the model's listener would answer."""
        schema = self._schema
        features = signals if self._of_windows else signals[:, 0].transpose(0, 2, 1)
        scores = self._score(features.reshape(-1, *features.shape[2:])).reshape(len(signals), -1)
        answers = max(_ROWS, round(4 * schema.events.smoothing))
        peaks = [alarm_peak(np.resize(stretch, answers), schema, schema.events.smoothing) for stretch in scores]
        return np.array(peaks) >= schema.events.threshold
