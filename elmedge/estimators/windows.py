"""The estimators for windows of a signal."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from elmedge.data import in_memory as inputs
from elmedge.estimators.base import Classifier, Ensemble, Regressor, Seed
from elmedge.recipe import ClassWeight, FusionChoice, Ridge
from elmedge_exporters.emitters import Arithmetic
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.schema import Label, Schema


class _OfWindows(Ensemble):
    _method = "auto"

    def _read_features(self, X: Any) -> tuple[Schema, Floats, None]:
        columns, windows, window = inputs.training_windows(self, X)
        return Schema(self._task, columns, (), named=False, window=window), windows, None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Fit to X [cases, channels, length]. `groups` [n] name the recordings or people that they come from."""
        return self._fit(self._recipe(), X, y, sample_weight, groups, times)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class ELMWindowClassifier(Classifier, _OfWindows):
    """Classes from windows of a raw signal. The parameters are those of ELMEnsembleClassifier.

    `tilt` also trains on copies turned by up to so many degrees, with the channels taken three at a time as x, y, z.
    `rate` says that X is sound at so many samples a second, in fractions of full scale.
    `background` names the class, or lists the classes, that a listener gives no event for.
    """

    def __init__(
        self,
        *,
        C: Ridge = None,
        density_sum: float | None = None,
        fusion: FusionChoice | None = None,
        class_weight: ClassWeight = None,
        max_size: int | str | None = None,
        positive: Label | None = None,
        min_recall: float | None = None,
        updatable: bool = False,
        random_state: Seed = 0,
        max_flash: int | str | None = None,
        max_instructions: int | None = None,
        arithmetic: Arithmetic | None = None,
        shuffled: bool = False,
        tilt: float | None = None,
        rate: int | None = None,
        teachable: int | None = None,
        max_ram: int | str | None = None,
        background: Label | Sequence[Label] | None = None,
    ) -> None:
        self.teachable, self.background = teachable, background
        self.rate = rate
        self.shuffled, self.tilt = shuffled, tilt
        self.max_flash, self.max_ram = max_flash, max_ram
        self.max_instructions, self.arithmetic = max_instructions, arithmetic
        self.C, self.density_sum, self.fusion, self.class_weight = C, density_sum, fusion, class_weight
        self.max_size, self.positive, self.min_recall = max_size, positive, min_recall
        self.updatable, self.random_state = updatable, random_state

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        schema, targets = super()._read_targets(y, known, classes)
        if self.background is not None:
            schema = schema.with_background(np.array(self.background, object).ravel().tolist())
        return schema, targets


class ELMWindowRegressor(Regressor, _OfWindows):
    """Regression on windows. The parameters are those of ELMEnsembleRegressor, with `tilt` and `rate` as above."""

    def __init__(
        self,
        *,
        C: Ridge = None,
        fusion: FusionChoice | None = None,
        max_size: int | str | None = None,
        coverage: float | None = None,
        clip: tuple[float, float] | None = None,
        updatable: bool = False,
        random_state: Seed = 0,
        max_flash: int | str | None = None,
        max_instructions: int | None = None,
        arithmetic: Arithmetic | None = None,
        shuffled: bool = False,
        tilt: float | None = None,
        rate: int | None = None,
        max_ram: int | str | None = None,
    ) -> None:
        self.rate = rate
        self.shuffled, self.tilt = shuffled, tilt
        self.max_flash, self.max_ram = max_flash, max_ram
        self.max_instructions, self.arithmetic = max_instructions, arithmetic
        self.C, self.fusion, self.max_size, self.coverage, self.clip = C, fusion, max_size, coverage, clip
        self.updatable, self.random_state = updatable, random_state
