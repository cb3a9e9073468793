"""Which columns are out of line for a detector: those whose best repair lowers the score most.

Swapping in a typical value will not do here. Beside a row's other values, a typical one may itself be an anomaly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.files.document import Description
from elmedge_runtime.model.schema import Column

_STEPS, _REFINEMENTS = 8, 4


def repair_effects(
    model: Callable[[Floats], Floats], about: Description, typical: Floats, rows: Floats, scores: Floats
) -> Floats:
    """How far scores [n, 1] can fall by changing one column of rows [n, columns, ...], as [n, columns, 1]."""
    changed, effects = rows.copy(), []
    for j, column in enumerate(about.schema.columns):

        def score(values: Floats | float, j: int = j) -> Floats:
            changed[:, j] = values
            return model(changed)[:, 0]

        if rows.ndim > 2:
            least = np.min([score(signal) for signal in _mended_signals(rows[:, j], column, typical[j])], axis=0)
        elif column.kind == "category":
            least = np.min([score(typical[j]), *map(score, range(min(len(column.categories), 3 * _STEPS)))], axis=0)
        else:
            least = _search(score, column, typical[j])
        changed[:, j] = rows[:, j]
        effects.append((scores[:, 0] - least).clip(0))
    return np.stack(effects, axis=1)[..., None]


def _search(score: Callable[[Floats | float], Floats], column: Column, typical: float) -> Floats:
    """Each row's least score [n] over the column's training range, on a grid that is refined around its best."""
    grid, step = np.linspace(column.low, column.high, _STEPS + 1, retstep=True)
    values = np.append(grid, typical)
    scores = np.array([score(value) for value in values])
    best, least = values[scores.argmin(axis=0)], scores.min(axis=0)
    for _ in range(_REFINEMENTS):
        step /= 2
        for near in (best - step, best + step):
            tried = score(near)
            best, least = np.where(tried < least, near, best), np.minimum(tried, least)
    return np.asarray(least)


def _mended_signals(signals: Floats, column: Column, typical: float) -> Iterator[Floats]:
    """A channel's windows [n, length] with each of the usual faults undone: level, gain, spikes, noise, silence."""
    signals = np.where(np.isnan(signals), typical, signals)
    middle, length = np.median(signals, axis=1, keepdims=True), signals.shape[1]
    swing, reach = signals - middle, (column.high - column.low) / 8
    yield typical + swing
    yield from (middle + gain * swing for gain in (0.25, 0.6, 1.6, 4.0))
    limit = np.quantile(np.abs(swing), 0.9, axis=1, keepdims=True)
    yield middle + swing.clip(-limit, limit)
    padded = np.pad(signals, ((0, 0), (1, 1)), "edge")
    yield (padded[:, :-2] + 2 * signals + padded[:, 2:]) / 4
    noise = np.random.RandomState(0).standard_normal(length)  # The same in every release of NumPy.
    yield from (signals + size * reach * noise for size in (0.15, 0.6))
