"""Columns that give the target away, as a code or a note written after the event does."""

import numpy as np
from scipy.stats import rankdata

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats, Ints

_ROWS = 4_000
_LEAST_EVIDENCE = 10
"""The fewest label changes that chance must promise, for their absence to mean something."""


def find_leaks(dataset: Dataset) -> list[str]:
    """A warning for each column that settles the target by itself."""
    schema = dataset.schema
    # In a random order, since neighbours in a log share their label whatever the column holds.
    rows = dataset.take(np.random.default_rng(0).choice(len(dataset), min(_ROWS, len(dataset)), replace=False))
    gives_away = _settles_class if schema.task == "classification" else _tracks
    return [
        f"{column!r} alone gives away {target!r}. If it will not be known when predicting, the model's score is too "
        "good to be true: leave it out (--ignore)."
        for column, values in zip(schema.names, rows.features.T, strict=True)
        for target, truth in zip(schema.targets, np.atleast_2d(rows.targets.T), strict=True)
        if gives_away(values, truth)
    ]


def _settles_class(values: Floats, labels: Ints) -> bool:
    """Whether rows [n] sorted by their value hardly ever change label, apart from the changes that must come."""
    values = np.nan_to_num(values, nan=np.inf)
    order = np.argsort(values, kind="stable")
    changes, tied = np.diff(labels[order]) != 0, values[order][1:] == values[order][:-1]
    shares = np.bincount(labels) / len(labels)
    if len(tied) and tied.mean() > 0.8:
        changes, free = changes[tied], 0
    else:
        free = int(np.count_nonzero(shares)) - 1
    by_chance = len(changes) * (1 - shares @ shares) - free
    return bool(by_chance >= _LEAST_EVIDENCE and changes.sum() - free <= 0.01 * by_chance)


def _tracks(values: Floats, target: Floats) -> bool:
    """Whether the values [n] rise or fall with the target [n] almost without exception."""
    present = ~np.isnan(values)
    if present.sum() < max(2 * _LEAST_EVIDENCE, 0.9 * len(values)):
        return False
    x, y = rankdata([values[present], target[present]], axis=1) - (present.sum() + 1) / 2
    return bool((x @ y) ** 2 > 0.9995 * (x @ x) * (y @ y))
