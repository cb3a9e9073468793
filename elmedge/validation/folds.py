"""Splitting training rows for validation: at random within classes, by group, or forward in time."""

from dataclasses import dataclass

import numpy as np

from elmedge.dataset import Dataset
from elmedge.validation.dealing import alone_in_one_recording, apart_from, deal_groups, deal_rows, deal_windows
from elmedge_runtime.arrays import Ints
from elmedge_runtime.errors import DataError


@dataclass(frozen=True, eq=False)
class Fold:
    train: Ints
    held: Ints


def make_folds(data: Dataset, parts: int, rng: np.random.Generator, varied: bool = False) -> list[Fold]:
    """Up to `parts` folds, each holding out about 1/parts of the rows. No row is held out twice.

    By time, each fold trains on all that came before the rows it holds out. With groups too, it holds out whole
    groups instead. Either way, the latest rows are in the first fold. `varied` folds of groups are less even, but
    differ from one call to the next.
    """
    if data.ends is not None:
        return window_folds(data, parts, rng)
    if by_time(data):
        return _forward_folds(data, parts)
    if data.groups is None:
        part = deal_rows(data.strata, parts, rng)
    elif (data.groups == data.groups[0]).all():
        raise DataError("Every row is in one group, and validation by group needs two or more.")
    else:
        part = deal_groups(data.strata, data.groups, parts, rng, largest_first=not varied)
    folds = [Fold(np.flatnonzero(part != i), np.flatnonzero(part == i)) for i in np.unique(part[part >= 0])]
    times = data.times
    return folds if times is None else sorted(folds, key=lambda fold: -times[fold.held].max())


def folds_of_versions(data: Dataset, versions: int, parts: int, rng: np.random.Generator) -> list[Fold]:
    """For rows that are so many versions of the same ones, a set after another. Each stays in its original's fold."""
    count = len(data) // versions
    offsets = count * np.arange(versions)[:, None]
    folds = make_folds(data.take(slice(count)), parts, rng)
    return [Fold((fold.train + offsets).ravel(), (fold.held + offsets).ravel()) for fold in folds]


def by_time(data: Dataset) -> bool:
    """Whether the rows are split in time. They are split by group instead if there are several."""
    return data.times is not None and (data.groups is None or bool((data.groups == data.groups[0]).all()))


def with_everything(folds: list[Fold], count: int) -> list[Fold]:
    """And last a fold that learns from all of so many rows."""
    return [*folds, Fold(np.arange(count), np.arange(0))]


def held_rows(folds: list[Fold]) -> Ints:
    return np.concatenate([fold.held for fold in folds])


def describe_folds(data: Dataset, folds: list[Fold]) -> str:
    rows = len(np.unique(held_rows(folds)))
    if data.ends is not None:
        return f"{len(folds)}-fold cross-validation, {describe_window_folds(data)}"
    if by_time(data):
        return f"the latest {rows:,} rows, each predicted from earlier ones"
    how = f"{len(folds)}-fold cross-validation" if rows == len(data) else f"{rows:,} held-out rows"
    return how + (", by group" if data.groups is not None else "")


def window_folds(data: Dataset, parts: int, rng: np.random.Generator) -> list[Fold]:
    assert data.groups is not None
    assert data.ends is not None
    length = data.schema.window.length + data.schema.window.horizon if data.schema.window else 1
    part = deal_windows(data.strata, data.groups, data.spaced_ends, length, parts, rng)
    helds = (np.flatnonzero(part == i) for i in np.unique(part))
    folds = [Fold(apart_from(data.spaced_ends, held, length), held) for held in helds]
    if not (folds := [fold for fold in folds if len(fold.train) > 1]):
        raise DataError(
            f"The log gives {len(data):,} windows, too few to validate on some that share no sample with the rest. "
            "Record for longer, or choose a shorter --window."
        )
    return folds


def describe_window_folds(data: Dataset) -> str:
    assert data.groups is not None
    alone = alone_in_one_recording(data.strata, data.groups)
    if alone.all():
        return "holding out separate stretches of time"
    return "holding out whole recordings" + (" or stretches of time" if alone.any() else "")


def _forward_folds(data: Dataset, parts: int) -> list[Fold]:
    times = data.times
    assert times is not None
    ordered = np.sort(times)
    if ordered[0] == ordered[-1]:
        raise DataError("Every row has the same time, so there are no later rows to validate on.")
    # Only the later half is held out: a fit on less says little about the fit on everything.
    starts = ordered[[len(times) * (parts - i) // parts for i in range(1, max(1, parts // 2) + 1)]]
    starts = np.unique(np.maximum(starts, ordered[ordered > ordered[0]][0]))[::-1]
    ends = [np.inf, *starts[:-1]]
    return [
        Fold(np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, ends, strict=True)
    ]
