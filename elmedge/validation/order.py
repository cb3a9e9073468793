"""Finding out that rows are a log though nobody said so, since a random split of a log flatters every score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats, Ints

_LEAST_SHARE = 0.1
"""Of a class, in each half of a log, for it to be validated at the same times as the others."""
_FEWEST_ROWS = 50
_MOST_CELLS = 2_000_000
_LEAST_CORRELATION, _CHANCE_DEVIATIONS = 0.5, 6.0
_MOST_LEVELS = 20
"""A sorted column with no more values than this parts the rows into blocks. One with more gives them a trend."""
_TREND_KNOTS, _LEAST_REMAINDER = 8, 0.2
_PAIRS_TRIED = 32


class Ordered(NamedTuple):
    rows: Dataset
    finding: str = ""
    """What was found and what follows from it, as a sentence. Empty if the rows are split as they would have been."""


def find_order(data: Dataset, shuffled: bool = False) -> Ordered:
    """The rows with the times, groups or ends that keep neighbours out of each other's validation."""
    if shuffled or data.groups is not None or data.times is not None or len(data) < 2:
        return Ordered(data)
    if data.schema.window:
        if (ends := overlap_ends(data.features)) is None:
            return Ordered(data)
        finding = "The windows overlap, so they are validated on separate stretches of time."
        return Ordered(replace(data, groups=np.zeros(len(data), np.int64), ends=ends), finding)
    if data.files is not None:
        finding = "Each file's rows have one label, so they are validated on whole files or separate stretches."
        return Ordered(replace(data, groups=data.files, ends=np.arange(len(data))), finding)
    if data.clock is not None and _is_sorted(data.clock):
        return _in_time(data, data.clock, "The rows are in time order, as their clock shows")
    if _alike(data):
        return _in_time(data, np.arange(len(data), dtype=float), "Neighbouring rows are alike, as in a log")
    if data.clock is not None and _alike(data.take(np.argsort(data.clock, kind="stable"))):
        return _in_time(data, data.clock, "Rows that are close in time are alike")
    return Ordered(data)


def _is_sorted(clock: Floats) -> bool:
    steps = np.diff(clock)
    # A few distinct times, such as the day on which each class was recorded, are too coarse to split by.
    return bool(np.count_nonzero(steps) >= 10 and ((steps >= 0).all() or (steps <= 0).all()))


def _alike(data: Dataset) -> bool:
    numeric = [column.kind == "numeric" for column in data.schema.columns]
    if not any(numeric):
        return False
    # Categories may be what the table is sorted by, but their codes are no measurement that could drift.
    keys = [data.features[:, np.logical_not(numeric)]] + ([data.targets] if data.schema.task == "regression" else [])
    return neighbours_alike(data.features[:, numeric], np.hstack(keys), data.strata)


def _in_time(data: Dataset, times: Floats, evidence: str) -> Ordered:
    finding = f"{evidence}, so the model is validated on later rows."
    return Ordered(replace(data, times=_fair_times(times, data.strata)), finding)


def _fair_times(times: Floats, strata: Ints) -> Floats:
    """Each row's place [n] in the log, from 0 to 1; or among its class, if that was recorded at one end of the log.

    Later rows could not test a class that only the start has, nor earlier ones teach a class that only the end has.
    """
    places: Floats = rankdata(times) / len(times)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        if not _LEAST_SHARE <= np.mean(places[rows] <= 0.5) <= 1 - _LEAST_SHARE:
            places[rows] = (rankdata(times[rows]) - 0.5) / len(rows) if len(rows) > 1 else 0.0
    return places


def neighbours_alike(features: Floats, keys: Floats, strata: Ints) -> bool:
    """Whether some column of features [n, d] follows on from row to row, beyond what sorting the table explains.

    A table sorted by its class [n], other keys [n, k] or one of these columns has like neighbours too. So
    each class's mean is taken out of the columns' ranks, and so is the trend that goes with any sorted column.
    """
    # A row that is repeated to give it weight is like its neighbour, but is no sign of a log.
    fresh = np.append(True, (np.nan_to_num(features[1:]) != np.nan_to_num(features[:-1])).any(axis=1))
    rows = np.flatnonzero(fresh)[: max(_FEWEST_ROWS, _MOST_CELLS // features.shape[1])]
    if len(rows) < _FEWEST_ROWS:
        return False
    ranks = rankdata(np.column_stack([features[rows], keys[rows]]), axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks / np.isfinite(ranks).sum(axis=0).clip(1), nan=0.5)
    steps = np.diff(ranks, axis=0)
    is_sorted = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    few_levels = np.count_nonzero(steps, axis=0) < _MOST_LEVELS
    _, blocks = np.unique(
        np.column_stack([strata[rows], ranks[:, is_sorted & few_levels]]), axis=0, return_inverse=True
    )
    residuals = _less_means(ranks[:, : features.shape[1]][:, ~is_sorted[: features.shape[1]]], blocks.ravel())
    if (is_sorted & ~few_levels).any():
        places = np.linspace(0, _TREND_KNOTS - 1, len(rows))[:, None]
        trend = _less_means((1 - np.abs(places - np.arange(_TREND_KNOTS))).clip(0), blocks.ravel())
        detrended = residuals - trend @ np.linalg.lstsq(trend, residuals, rcond=None)[0]
        # A column that the sorting all but settles has only a smooth remainder, which says nothing.
        residuals = detrended[:, detrended.std(axis=0) > _LEAST_REMAINDER * residuals.std(axis=0)]
    residuals = residuals[:, residuals.std(axis=0) > 1e-9]
    correlations = (residuals[1:] * residuals[:-1]).sum(axis=0) / (residuals**2).sum(axis=0)
    return bool((correlations > max(_LEAST_CORRELATION, min(_CHANCE_DEVIATIONS / np.sqrt(len(rows)), 0.7))).any())


def _less_means(values: Floats, blocks: Ints) -> Floats:
    sums = np.zeros((blocks.max() + 1, values.shape[1]))
    np.add.at(sums, blocks, values)
    centred: Floats = values - (sums / np.bincount(blocks)[:, None])[blocks]
    return centred


def overlap_ends(windows: Floats) -> Ints | None:
    """If windows [n, channels, length] were cut from a log with an overlap, the row [n] at which each ends.

    Windows that do not follow on from the one before are placed a whole window after it.
    """
    length = windows.shape[2]
    tried = range(1, len(windows), 1 + len(windows) // _PAIRS_TRIED)
    shifts = [shift for i in tried if (shift := _shift(windows[i - 1], windows[i]))]
    if 2 * len(shifts) <= len(tried):
        return None
    stride = int(np.bincount(shifts).argmax())
    follows = (windows[:-1, :, stride:] == windows[1:, :, :-stride]).all(axis=(1, 2))
    ends: Ints = np.cumsum(np.append(length - 1, np.where(follows, stride, length)))
    return ends


def _shift(earlier: Floats, later: Floats) -> int:
    """By how many samples the later window [channels, length] follows on from the earlier, or 0 if it does not."""
    for shift in np.flatnonzero((earlier[:, 1:] == later[:, :1]).all(axis=0)) + 1:
        shared = earlier[:, shift:]
        # Flat stretches, such as padding, match by chance.
        if np.array_equal(shared, later[:, :-shift]) and np.count_nonzero(np.diff(shared)) >= 4:
            return int(shift)
    return 0
