"""Noticing a sensor that has stuck at a usual value, which only the rows before it can show."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.serve.predictions import Predictions

_TIMES_LONGER, _SHORTEST_RUN = 5, 30
_MOST_NAMED = 3


def run_lengths(values: Floats) -> Ints:
    """For values [n, columns], how many rows in a row each column has had its present value, [n, columns]."""
    rows = np.arange(len(values))[:, None]
    starts = np.where(np.diff(values, axis=0, prepend=np.nan) != 0, rows, 0)
    lengths: Ints = rows + 1 - np.maximum.accumulate(starts, axis=0)
    return lengths


class StuckWatch:
    """Follows the rows of one file or pipe, in order."""

    def __init__(self, schema: Schema) -> None:
        self._places = [i for i, column in enumerate(schema.columns) if column.longest_run]
        self._columns = [schema.columns[i] for i in self._places]
        self._limits = np.array([max(_SHORTEST_RUN, _TIMES_LONGER * column.longest_run) for column in self._columns])
        self._latest = np.full((1, len(self._places)), np.nan)
        self._runs = np.ones(len(self._places), np.int64)

    def __call__(self, features: Floats, answers: Predictions) -> Predictions:
        """The answers for the next rows [n, columns], with a warning on each that has a stuck column."""
        if not self._places or not len(features):
            return answers
        values = np.vstack([self._latest, features[:, self._places]])
        runs = run_lengths(values)
        runs += (runs == np.arange(1, len(runs) + 1)[:, None]) * (self._runs - 1)  # Those that began in earlier rows.
        self._latest, self._runs = values[-1:], runs[-1]
        stuck, warnings = runs[1:] > self._limits, list(answers.warnings)
        for row in np.flatnonzero(stuck.any(axis=1)):
            warnings[row] += tuple(
                f"{self._columns[j].name!r} has been {values[row + 1, j]:.10g} for {runs[row + 1, j]:,} rows, far "
                "longer than in training: the sensor may be stuck"
                for j in np.flatnonzero(stuck[row])[:_MOST_NAMED]
            )
        return replace(answers, warnings=warnings)
