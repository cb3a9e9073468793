"""What the estimators share: they turn their parameters into a Recipe, and keep a model."""

import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import MethodType
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from elmedge.dataset import Dataset
from elmedge.estimators import inputs
from elmedge.recipe import SIZES, ClassWeight, FusionChoice, Method, Recipe, Ridge, parse_size
from elmedge.training import fit_model, fit_stream, update_model
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.schema import Label, Schema, Task


class IfUpdatable:
    """A method that a model fitted without its sums does not have, since scikit-learn asks with `hasattr`."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is None:
            return self._method
        if hasattr(estimator, "model_") and not estimator.model_.state:
            raise AttributeError("partial_fit needs the sums that only updatable=True keeps. Set it, and fit again.")
        return MethodType(self._method, estimator)


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The fields of these classes are the parameters, which ELMEnsembleClassifier describes."""

    updatable: bool = False
    shuffled: bool = False
    random_state: int | np.random.RandomState | None = 0
    model_: Model = field(init=False)
    _task: ClassVar[Task]
    _method: ClassVar[Method] = "elm"
    """Unless that is one of its parameters."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Fit to an array or a DataFrame, in memory or Dask's. `groups` or `times` [n] shape the validation."""
        if not inputs.is_dask(X):
            return self._fit(self._recipe(), X, y, sample_weight, groups, times)
        if not (sample_weight is None and groups is None and times is None):
            raise DataError("With Dask input, fit takes X and y alone. `elmedge train --scheduler` takes the rest.")
        from elmedge.data.streams.dask_stream import type_dask

        recipe = self._recipe()
        stream, typing = type_dask(X, y, task=self._task, seed=recipe.seed)
        inputs.warn_left_out(typing.left_out)
        inputs.warn(typing.warnings)
        return self._adopt(fit_stream(stream, recipe))

    @IfUpdatable
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, forget: float = 1.0
    ) -> Self:
        """Learn more rows exactly, with earlier ones weighted by `forget`. A first call is an updatable `fit`.

        `classes` may name classes that have no rows yet; a class is also learned when it first appears.
        """
        if not hasattr(self, "model_"):
            return self._fit(replace(self._recipe(), updatable=True), X, y, sample_weight, classes=classes)
        known = self.model_.schema
        features = inputs.prediction_features(self, known, X)
        inputs.warn(inputs.unseen_categories(self, known, X))
        schema, targets = self._read_targets(y, known, classes)
        block = inputs.make_dataset(schema, features, targets, sample_weight)
        inputs.warn_of_targets(block, self.model_)
        return self._update(block, forget)

    def _update(self, block: Dataset, forget: float, all_healthy: bool = False) -> Self:
        update = update_model(self.model_, [block], forget, all_healthy)
        inputs.warn(update.warnings)
        self._keep(update.model)
        return self

    def _fit(
        self,
        recipe: Recipe,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        times: Any = None,
        classes: Any = None,
    ) -> Self:
        blank, features, clock = self._read_features(X)
        unlabelled = blank, np.empty((len(features), 0))
        schema, targets = unlabelled if self._task == "anomaly" else self._read_targets(y, blank, classes)
        rows = replace(inputs.make_dataset(schema, features, targets, sample_weight, groups, times), clock=clock)
        inputs.warn_of_targets(rows)
        self._keep(fit_model(self._to_learn(rows), recipe))
        return self

    def _to_learn(self, rows: Dataset) -> Dataset:
        return rows

    def _read_features(self, X: Any) -> tuple[Schema, Floats, Floats | None]:
        """A schema with no targets yet, and the Dataset's features and clock."""
        if self._reads_windows(X):
            columns, windows, window = inputs.training_windows(self, X)
            return Schema(self._task, columns, (), named=False, window=window), windows, None
        columns, features, clock = inputs.training_features(self, X)
        return Schema(self._task, columns, (), named=hasattr(self, "feature_names_in_")), features, clock

    def _reads_windows(self, X: Any) -> bool:
        return False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a .elm file, whole or not at all."""
        check_is_fitted(self)
        save_model(self.model_, path)

    def _recipe(self) -> Recipe:
        settings = {"method": self._method, **self.get_params(deep=False)}
        settings.pop("rate", None)  # It describes X.
        settings.pop("background", None)  # It describes y.
        seed = settings.pop("random_state")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings |= {key: parse_size(settings[key]) for key in SIZES if settings.get(key) is not None}
        return Recipe(**settings, seed=int(seed))

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        """The schema with y's names and classes added to those already known, and the Dataset's targets."""
        raise NotImplementedError

    def _keep(self, model: Model) -> None:
        self.model_ = model

    def _adopt(self, model: Model) -> Self:
        """Become fitted with a model whose columns scikit-learn has not seen."""
        self._keep(model)
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, dtype=object)
        return self

    def _as_given(self, scores: Floats) -> Floats:
        """Scores [..., k] in the units, or the order of classes, that y was given in."""
        return scores

    def _features(self, X: Any) -> Floats:
        check_is_fitted(self)
        return inputs.prediction_features(self, self.model_.schema, X)

    def _outputs(self, X: Any) -> Floats:
        features = self._features(X)
        return self.model_(features)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    C: Ridge = None
    class_weight: ClassWeight = None
    positive: Label | None = None
    min_recall: float | None = None
    teachable: int | None = None
    _task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities [n, classes], in the order of `classes_`."""
        return self._as_given(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """The label [n] with the largest probability, or the first in a tie; unless an alarm level says otherwise."""
        outputs = self._outputs(X)
        labels: Array = self.classes_[np.argsort(self._class_order)[self.model_.head.classify(outputs)]]
        return labels

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        labels, codes = inputs.class_codes(y, known.classes, classes)
        return replace(known, targets=known.targets or inputs.target_names(y, 1), classes=labels), codes

    def _keep(self, model: Model) -> None:
        self.model_, labels = model, model.schema.classes
        self.classes_ = np.array(labels, dtype=object if isinstance(labels[0], str) else None)[self._class_order]

    @property
    def _class_order(self) -> Ints:
        """The model's index of each of `classes_`, which scikit-learn needs sorted. An update appends its new ones."""
        return np.argsort(np.array(self.model_.schema.classes, dtype=object))

    def _as_given(self, scores: Floats) -> Floats:
        return scores[..., self._class_order]


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    C: Ridge = None
    coverage: float | None = None
    clip: tuple[float, float] | None = None
    _task = "regression"
    _column_target = False

    def predict(self, X: Any) -> Floats:
        """Predictions [n], or [n, targets] if y was given with two dimensions."""
        return self._shaped(self._outputs(X))

    def predict_interval(self, X: Any) -> tuple[Floats, Floats]:
        """The lower and the upper error bar of each prediction."""
        features = self._features(X)
        if not (bounds := self.model_.head.bounds(features, self.model_(features))):
            raise DataError("This model has no error bars. Fit it with coverage=0.9, or another share.")
        return self._shaped(bounds["lower"]), self._shaped(bounds["upper"])

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if outputs.shape[1] == 1 and not self._column_target else outputs

    def _as_given(self, scores: Floats) -> Floats:
        head = cast(Regression, self.model_.head)
        return replace(head, clip=None)(scores)

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        given = inputs.regression_targets(y)
        targets = given.reshape(len(given), -1)
        if not known.targets:
            self._column_target = given.ndim == 2
        elif targets.shape[1] != len(known.targets):
            raise DataError(f"y has {targets.shape[1]} targets, and the model predicts {len(known.targets)}.")
        return replace(known, targets=known.targets or inputs.target_names(y, targets.shape[1])), targets

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class Ensemble(Estimator):
    fusion: FusionChoice | None = None
    max_size: int | str | None = None
    max_flash: int | str | None = None
    max_ram: int | str | None = None
    max_instructions: int | None = None

    @property
    def densities_(self) -> Floats:
        """Each member's fuzzy density [l]."""
        check_is_fitted(self)
        return np.array(self.model_.fusion.densities)

    @property
    def lambda_(self) -> float:
        """The λ of the Sugeno measure."""
        check_is_fitted(self)
        return self.model_.fusion.lam

    def decision_matrix(self, X: Any) -> Floats:
        """What is fused for each row, [n, l, k]: every member's posteriors, or its predictions."""
        features = self._features(X)
        return self._as_given(self.model_.scores(features)).transpose(1, 0, 2)
