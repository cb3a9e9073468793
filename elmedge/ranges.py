"""What each column's guards take as ordinary: its range, which a glitch must not widen, and its longest run."""

from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.schema import Column
from elmedge_runtime.serve.stuck import run_lengths

_GLITCH_WIDTHS = 10
"""A glitch is one of a few values that lie more than this many times the width of all the others beyond them."""
_FEWEST_ROWS = 20
_MOST_LEVELS = 20
"""A column with no more values than this is a setting or a calendar, which may rightly stay as it is."""


def with_guards(data: Dataset, n_rows: int) -> Dataset:
    """The rows, in their order and perhaps a sample of `n_rows`, with a schema that says what is ordinary."""
    if len(data) < _FEWEST_ROWS:
        return data
    columns = []
    for i, (column, (lows, highs)) in enumerate(zip(data.schema.columns, _extremes(data.features), strict=True)):
        if column.kind == "numeric" and len(lows) >= _FEWEST_ROWS:
            floor, ceiling = _fences(*_inner_range(lows, highs))
            low = column.low if column.low >= floor else float(lows[lows >= floor].min())
            high = column.high if column.high <= ceiling else float(highs[highs <= ceiling].max())
            column = replace(column, low=low, high=high)
            if not data.schema.window and len(np.unique(lows)) > _MOST_LEVELS:
                longest = run_lengths(data.features[:, [i]]).max()
                column = replace(column, longest_run=round(longest * n_rows / len(data)))
        columns.append(column)
    return replace(data, schema=replace(data.schema, columns=tuple(columns)))


def widened(columns: tuple[Column, ...], features: Floats) -> tuple[Column, ...]:
    """The columns with ranges that take in new rows, so that what was learned is not flagged as strange."""
    wider = []
    for column, (lows, highs) in zip(columns, _extremes(features), strict=True):
        if column.kind == "numeric":
            low, high = _inner_range(lows, highs) if len(lows) >= _FEWEST_ROWS else (column.low, column.high)
            floor, ceiling = _fences(min(low, column.low), max(high, column.high))
            low, high = lows[lows >= floor].min(initial=column.low), highs[highs <= ceiling].max(initial=column.high)
            column = replace(column, low=float(low), high=float(high))
        wider.append(column)
    return tuple(wider)


def _extremes(features: Floats) -> list[tuple[Floats, Floats]]:
    """For each column, the least and the greatest value in each row or window that has one."""
    samples = features if features.ndim == 3 else features[..., None]
    lows, highs = (end.reduce(samples, axis=2).T.astype(float) for end in (np.fmin, np.fmax))
    return [(low[~np.isnan(low)], high[~np.isnan(high)]) for low, high in zip(lows, highs, strict=True)]


def _inner_range(lows: Floats, highs: Floats) -> tuple[float, float]:
    """The range of all but a few rows. One glitch is in several windows that overlap."""
    few = min(max(len(lows) // 50, 1), 5) + len(lows) // 2000
    return float(np.partition(lows, few)[few]), float(np.partition(highs, -1 - few)[-1 - few])


def _fences(low: float, high: float) -> tuple[float, float]:
    """A column that is nearly always the same, such as a rare flag, has no width to judge a glitch by."""
    reach = _GLITCH_WIDTHS * (high - low) if high > low else np.inf
    return low - reach, high + reach
