"""Synthetic feature rows for checking an export. They come from the schema, never from training rows."""

from __future__ import annotations

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Model


def synthetic_rows(model: Model, count: int, seed: int = 0) -> Floats:
    """Features [count, columns] within the training ranges, with gaps in every fourth row.

    Most rows lie near the typical values, where a classifier is undecided and rounding shows.
    """
    rng = np.random.default_rng(seed)
    rows = np.empty((count, len(model.schema.columns)))
    reach = rng.choice([0.3, 0.6, 1.0], size=count)
    anywhere = np.arange(count) % 8 == 7
    for i, (column, transform) in enumerate(zip(model.schema.columns, model.transforms)):
        if column.kind == "category":
            rows[:, i] = rng.integers(len(column.categories), size=count) if column.categories else np.nan
            continue
        slope = abs(transform.scale * transform.gain)
        spread = min(1 / slope if slope else np.inf, (column.high - column.low) / 4)
        near = (transform.fill + spread * reach * rng.standard_normal(count)).clip(column.low, column.high)
        rows[:, i] = np.where(anywhere, rng.uniform(column.low, column.high, count), near)
    for row in rows[1::4]:
        row[rng.integers(len(row), size=1 + len(row) // 10)] = np.nan
    return rows
