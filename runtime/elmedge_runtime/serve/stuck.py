"""Noticing a sensor that is stuck, gives nothing, or clips, which only the rows before can show.

The C has the same steps, in fronts/sensor.c and fronts/sound/microphone.c.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.parts import Front
from elmedge_runtime.model.schema import Schema, Windowing, listed
from elmedge_runtime.model.window import Window
from elmedge_runtime.serve.predictions import Predictions

_TIMES_LONGER, _SHORTEST_RUN = 5, 30
_MOST_NAMED = 3
NO_LIMIT = 2**30
_LONGEST_USUAL_GAP = 1000
"""In rows, for a model whose every column had gaps in training."""
JUDGED_SAMPLES, CLIPPED_SWING, CLIPPED_REPEATS = 80, 0.125, 4
"""A window of sound is clipped if its last samples swing further than this, and so many repeat an extreme."""
CLIPPED_RISE = 4
"""Only loud sounds clip, so a clipped window outweighs so many that are not."""
_MICROPHONE_SECONDS = 5


def run_lengths(values: Floats) -> Ints:
    """For values [n, columns], how many rows in a row each column has had its present value, [n, columns]."""
    rows = np.arange(len(values))[:, None]
    starts = np.where(np.diff(values, axis=0, prepend=np.nan) != 0, rows, 0)
    lengths: Ints = rows + 1 - np.maximum.accumulate(starts, axis=0)
    return lengths


def longest_runs(schema: Schema, front: Front | None = None) -> tuple[Ints, Ints]:
    """Each [columns]: for how many rows a healthy sensor may repeat a value, and for how many it may give none."""
    if isinstance(front, Window):
        longest = max(_SHORTEST_RUN, 2 * front.length)
        repeated = [longest if channel.least_swing else NO_LIMIT for channel in front.channels]
        return np.array(repeated), np.full(len(repeated), longest)
    runs, gappy = np.array([(column.longest_run, column.missing > 0) for column in schema.columns], np.int64).T
    missing = np.where(gappy, _LONGEST_USUAL_GAP if gappy.all() else NO_LIMIT, _SHORTEST_RUN)
    return np.where(runs, (_TIMES_LONGER * runs).clip(_SHORTEST_RUN, NO_LIMIT), NO_LIMIT), missing


def new_samples(schema: Schema) -> int:
    """Those of an answer's features that the answer before did not have."""
    return min(schema.window.stride, schema.window.length) if schema.window else 1


def microphone_patience(window: Windowing) -> int:
    """For how many answers a microphone must be dead or clipped before that is reported."""
    return max(2, math.ceil(_MICROPHONE_SECONDS * window.rate / window.stride))


class _Runs:
    """Counts how long each column has had its value, or none, across calls."""

    def __init__(self, columns: int) -> None:
        self._latest, self._runs = np.full((1, columns), np.nan), np.ones(columns, np.int64)

    def __call__(self, rows: Floats) -> Ints:
        values = np.vstack([self._latest, np.where(np.isnan(rows), np.finfo(np.float32).max, rows)])
        runs = run_lengths(values)
        runs += (runs == np.arange(1, len(runs) + 1)[:, None]) * (self._runs - 1)  # Those that began in earlier rows.
        self._latest, self._runs = values[-1:], runs[-1]
        return runs[1:]


class SensorWatch:
    """Takes the features of a listener's answers, in order, and gives the faults that last at each, by their kinds."""

    def __init__(self, schema: Schema, front: Front | None) -> None:
        self._schema, self._runs = schema, _Runs(len(schema.columns))
        self._limits = longest_runs(schema, front)

    def __call__(self, features: Floats) -> list[dict[str, str]]:
        (n, columns), new, names = features.shape[:2], new_samples(self._schema), np.array(self._schema.names)
        rows = features.reshape(n, columns, -1)[..., -new:].transpose(0, 2, 1).reshape(-1, columns)
        runs, missing = self._runs(rows)[new - 1 :: new], np.isnan(rows[new - 1 :: new])
        faults: list[dict[str, str]] = [{} for _ in range(n)]
        for kind, failed in (
            ("is stuck at one value", ~missing & (runs > self._limits[0])),
            ("gives no values", missing & (runs > self._limits[1])),
        ):
            for row in np.flatnonzero(failed.any(axis=1)):
                faults[row][kind] = f"the sensor of {listed(names[failed[row]].tolist())} {kind}"
        return faults


class MicrophoneWatch:
    """As a SensorWatch, for sound."""

    def __init__(self, window: Windowing) -> None:
        self._patience, self._dead, self._clipped, self._is_clipped = microphone_patience(window), 0, 0, False

    def __call__(self, features: Floats) -> list[dict[str, str]]:
        samples, full, faults = np.nan_to_num(features[:, 0, -JUDGED_SAMPLES:]), CLIPPED_RISE * self._patience, []
        low, high, later = samples.min(axis=1), samples.max(axis=1), samples[:, 1:]
        repeats = ((later == samples[:, :-1]) & ((later == low[:, None]) | (later == high[:, None]))).sum(axis=1)
        for dead, clipped in zip(high == low, (high - low > CLIPPED_SWING) & (repeats >= CLIPPED_REPEATS)):
            self._dead = self._dead + 1 if dead else 0
            self._clipped = min(max(self._clipped + (CLIPPED_RISE if clipped else -1), 0), full)
            self._is_clipped = self._clipped == full or (self._is_clipped and self._clipped > 0)
            kinds = {"is dead": self._dead >= self._patience, "is clipped: lower its gain": self._is_clipped}
            faults.append({kind: f"the microphone {kind}" for kind, lasts in kinds.items() if lasts})
        return faults


class StuckWatch:
    """Follows the rows of one file or pipe, in order."""

    def __init__(self, schema: Schema) -> None:
        self._places = [i for i, column in enumerate(schema.columns) if column.longest_run]
        self._columns = [schema.columns[i] for i in self._places]
        self._limits, self._runs = longest_runs(schema)[0][self._places], _Runs(len(self._places))

    def __call__(self, features: Floats, answers: Predictions) -> Predictions:
        """The answers for the next rows [n, columns], with a warning on each that has a stuck column."""
        if not self._places or not len(features):
            return answers
        values = features[:, self._places]
        runs = self._runs(values)
        stuck, warnings = (runs > self._limits) & ~np.isnan(values), list(answers.warnings)
        for row in np.flatnonzero(stuck.any(axis=1)):
            warnings[row] += tuple(
                f"{self._columns[j].name!r} has been {values[row, j]:.10g} for {runs[row, j]:,} rows, far "
                "longer than in training: the sensor may be stuck"
                for j in np.flatnonzero(stuck[row])[:_MOST_NAMED]
            )
        return replace(answers, warnings=warnings)
