"""Finding out that rows are a log though nobody said so, since a random split of a log flatters every score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from elmedge.dataset import Dataset
from elmedge.validation.likeness import neighbours_alike, overlap_ends
from elmedge_runtime.arrays import Floats, Ints

_LEAST_SHARE = 0.1
"""Of a class, in each half of a log, for it to be validated at the same times as the others."""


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
