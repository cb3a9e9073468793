"""The repeated splits on which methods are compared."""

import numpy as np

from elmedge.dataset import Dataset
from elmedge.validation.folds import Fold, by_time, describe_window_folds, make_folds
from elmedge_runtime.errors import DataError

_PARTS = 5
_LEAST_ROWS = 2 * _PARTS


def make_splits(data: Dataset, count: int, seed: int) -> list[Fold]:
    """Two to `count` different splits. Few groups or few distinct times may not allow `count`."""
    if len(data) < _LEAST_ROWS:
        raise DataError(f"A comparison needs at least {_LEAST_ROWS} rows, and there are {len(data)}.")
    rng = np.random.default_rng(seed)
    if data.times is not None and by_time(data):
        # Each method validates by time within its training rows too, so those need two times.
        splits = [fold for fold in make_folds(data, 2 * count, rng) if np.ptp(data.times[fold.train]) > 0]
        if len(splits) < 2:
            raise DataError("The later half of the rows has too few different times to make two splits.")
        return splits
    if data.groups is not None and data.ends is None and (groups := len(np.unique(data.groups))) < 3:
        raise DataError(
            f"A comparison by group needs three groups or more, and there are {groups}: one to hold out, "
            "and two for each method's own validation."
        )
    # A split that came twice would pass for fresh evidence.
    distinct: dict[bytes, Fold] = {}
    for _ in range(count):
        distinct |= {fold.held.tobytes(): fold for fold in make_folds(data, _PARTS, rng, varied=True)}
        if len(distinct) >= count:
            break
    if len(distinct) < 2:
        raise DataError("The data gives only one split, and a comparison needs two. Record for longer.")
    return list(distinct.values())[:count]


def describe_splits(data: Dataset, splits: list[Fold]) -> str:
    if by_time(data):
        return f"{len(splits)} splits in time, each predicting later rows from all earlier ones"
    share = np.mean([len(split.held) for split in splits]) / len(data)
    manner = "at random" if data.groups is None else "as whole groups"
    if data.ends is not None:
        return f"{len(splits)} splits, {describe_window_folds(data)}"
    return f"{len(splits)} splits, each holding out {share:.0%} of the rows {manner}"
