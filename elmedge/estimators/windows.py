"""The estimators for windows of a signal."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elmedge.estimators import inputs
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


@dataclass(eq=False, repr=False)
class ELMWindowClassifier(Classifier, _OfWindows):
    """Classes from windows of a raw signal. The parameters are those of ELMEnsembleClassifier.

    `tilt` also trains on copies turned by up to so many degrees, with the channels taken three at a time as x, y, z.
    `rate` says that X is sound at so many samples a second, in fractions of full scale.
    `background` names the class, or lists the classes, that a listener gives no event for.
    """

    _: KW_ONLY
    C: Ridge = None
    density_sum: float | None = None
    fusion: FusionChoice | None = None
    class_weight: ClassWeight = None
    max_size: int | str | None = None
    positive: Label | None = None
    min_recall: float | None = None
    updatable: bool = False
    random_state: Seed = 0
    max_flash: int | str | None = None
    max_instructions: int | None = None
    arithmetic: Arithmetic | None = None
    shuffled: bool = False
    tilt: float | None = None
    rate: int | None = None
    teachable: int | None = None
    max_ram: int | str | None = None
    background: Label | Sequence[Label] | None = None

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        schema, targets = super()._read_targets(y, known, classes)
        if self.background is not None:
            schema = schema.with_background(np.array(self.background, object).ravel().tolist())
        return schema, targets


@dataclass(eq=False, repr=False)
class ELMWindowRegressor(Regressor, _OfWindows):
    """Regression on windows. The parameters are those of ELMEnsembleRegressor, with `tilt` and `rate` as above."""

    _: KW_ONLY
    C: Ridge = None
    fusion: FusionChoice | None = None
    max_size: int | str | None = None
    coverage: float | None = None
    clip: tuple[float, float] | None = None
    updatable: bool = False
    random_state: Seed = 0
    max_flash: int | str | None = None
    max_instructions: int | None = None
    arithmetic: Arithmetic | None = None
    shuffled: bool = False
    tilt: float | None = None
    rate: int | None = None
    max_ram: int | str | None = None
