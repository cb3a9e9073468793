"""The estimators for windows of a signal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from elmedge.dataset import Dataset
from elmedge.estimators.base import Classifier, Ensemble, Regressor
from elmedge.events.recordings import CODE_TYPE, Recordings, Runs
from elmedge_exporters.emitters import Arithmetic
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Label, Schema


@dataclass(frozen=True, eq=False)
class _Cases:
    """Clips of sound end to end, as `Recordings.samples`."""

    samples: Floats

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice) -> Floats:
        return np.nan_to_num(self.samples[rows].astype(np.float32))


@dataclass(eq=False, repr=False, kw_only=True)
class _OfWindows(Ensemble):
    arithmetic: Arithmetic | None = None
    tilt: float | None = None
    rate: int | None = None
    _method = "auto"

    def _reads_windows(self, X: Any) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Fit to X [cases, channels, length]. `groups` [n] name the recordings or people that they come from."""
        return self._fit(self._recipe(), X, y, sample_weight, groups, times)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class ELMWindowClassifier(Classifier, _OfWindows):
    """Classes from windows of a raw signal. The parameters are those of ELMEnsembleClassifier.

    `tilt` also trains on copies turned by up to so many degrees, with the channels taken three at a time as x, y, z.
    `rate` says that X is sound at so many samples a second, in fractions of full scale.
    `background` names the class, or lists the classes, that a listener gives no event for.
    `false_per_hour` sets the threshold of a sound's events on that background, as `train --false-per-hour` does.
    """

    density_sum: float | None = None
    background: Label | Sequence[Label] | None = None
    false_per_hour: float | None = None

    def _to_learn(self, rows: Dataset) -> Dataset:
        """A rate of false events is measured on recordings, so each case becomes one."""
        if self.false_per_hour is None:
            return rows
        if self.rate is None or self.background is None:
            raise DataError("false_per_hour is measured on sound that holds no event. Give rate and background too.")
        length, groups = rows.schema.shape[1], np.arange(len(rows)) if rows.groups is None else rows.groups
        starts = length * np.arange(len(rows))
        runs = Runs(starts, starts + length, rows.targets.astype(CODE_TYPE), np.ones(len(rows), bool))
        names = [f"case {i}" for i in range(len(rows))]
        recordings = Recordings(_Cases(rows.features.reshape(-1, 1)), runs, names, np.ones_like(starts), groups)
        return replace(rows, groups=groups, ends=runs.stops - 1, recordings=recordings)

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        schema, targets = super()._read_targets(y, known, classes)
        if self.background is not None:
            schema = schema.with_background(np.array(self.background, object).ravel().tolist())
        return schema, targets


@dataclass(eq=False, repr=False, kw_only=True)
class ELMWindowRegressor(Regressor, _OfWindows):
    """Regression on windows. The parameters are those of ELMEnsembleRegressor, with `tilt` and `rate` as above."""
