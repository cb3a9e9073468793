"""The scikit-learn estimators: thin wrappers that turn their parameters into a Recipe and keep a model."""

import numbers
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MethodType
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from elmedge.data import in_memory as inputs
from elmedge.dataset import Dataset
from elmedge.recipe import ClassWeight, FusionChoice, Method, Recipe, Ridge, parse_size
from elmedge.training import fit_model, fit_stream, update_model
from elmedge.training.detector import DEFAULT_FALSE_ALARMS
from elmedge_exporters.emitters import Arithmetic
from elmedge_exporters.onnx.skl2onnx_converter import register_converters
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.amounts import Amounts
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.dense import Activation
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, Schema, Task

Seed = int | np.random.RandomState | None


def _warn_left_out(left_out: Mapping[str, str]) -> None:
    for name, reason in left_out.items():
        warnings.warn(f"Column {name!r} is left out: {reason}.", UserWarning, stacklevel=2)


class _IfUpdatable:
    """A method that a model fitted without its sums does not have, since scikit-learn asks with `hasattr`."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is None:
            return self._method
        if hasattr(estimator, "model_") and not estimator.model_.state:
            raise AttributeError("partial_fit needs the sums that only updatable=True keeps. Set it, and fit again.")
        return MethodType(self._method, estimator)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model
    _task: Task

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Fit to an array or a DataFrame, in memory or Dask's. `groups` or `times` [n] shape the validation."""
        if not inputs.is_dask(X):
            return self._fit(self._recipe(), X, y, sample_weight, groups, times)
        if not (sample_weight is None and groups is None and times is None):
            raise DataError("With Dask input, fit takes X and y alone. `elmedge train --scheduler` takes the rest.")
        from elmedge.data.streams.dask_stream import type_dask

        recipe = self._recipe()
        stream, typing = type_dask(X, y, task=self._task, seed=recipe.seed)
        _warn_left_out(typing.left_out)
        for message in typing.warnings:
            warnings.warn(message, UserWarning, stacklevel=2)
        return self._adopt(fit_stream(stream, recipe))

    @_IfUpdatable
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
        for message in inputs.unseen_categories(self, known, X):
            warnings.warn(message, UserWarning, stacklevel=2)
        schema, targets = self._read_targets(y, known, classes)
        block = inputs.make_dataset(schema, features, targets, sample_weight)
        inputs.warn_of_targets(block, self.model_)
        return self._update(block, forget)

    def _update(self, block: Dataset, forget: float) -> Self:
        update = update_model(self.model_, [block], forget)
        for message in update.warnings:
            warnings.warn(message, UserWarning, stacklevel=2)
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
        blank, features = self._read_features(X)
        schema, targets = self._read_targets(y, blank, classes)
        rows = inputs.make_dataset(schema, features, targets, sample_weight, groups, times)
        inputs.warn_of_targets(rows)
        self._keep(fit_model(rows, recipe))
        return self

    def _read_features(self, X: Any) -> tuple[Schema, Floats]:
        """A schema with no targets yet, and the Dataset's features."""
        columns, features, left_out = inputs.training_features(self, X)
        _warn_left_out(left_out)
        return Schema(self._task, columns, (), named=hasattr(self, "feature_names_in_")), features

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a .elm file, whole or not at all."""
        check_is_fitted(self)
        save_model(self.model_, path)

    def _recipe(self) -> Recipe:
        settings = {"method": "elm", **self.get_params(deep=False)}
        seed = settings.pop("random_state")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings |= {
            key: parse_size(settings[key]) for key in ("max_size", "max_flash") if settings.get(key) is not None
        }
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

    def _in_own_units(self, scores: Floats) -> Floats:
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


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    _task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities [n, classes], in the order of `classes_`."""
        return self._outputs(X)

    def predict(self, X: Any) -> Array:
        """The label [n] with the largest probability, or the first in a tie; unless an alarm level says otherwise."""
        probabilities = self.predict_proba(X)
        labels: Array = self.classes_[self.model_.head.classify(probabilities)]
        return labels

    def _read_targets(self, y: Any, known: Schema, classes: Any) -> tuple[Schema, Array]:
        labels, codes = inputs.class_codes(y, known.classes, classes)
        return replace(known, targets=known.targets or inputs.target_names(y, 1), classes=labels), codes

    def _keep(self, model: Model) -> None:
        self.model_, labels = model, model.schema.classes
        self.classes_ = np.array(labels, dtype=object if isinstance(labels[0], str) else None)


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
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

    def _in_own_units(self, scores: Floats) -> Floats:
        head = cast(Amounts, self.model_.head)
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


class _Ensemble(_Estimator):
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
        return self._in_own_units(self.model_.scores(features)).transpose(1, 0, 2)


class ELMClassifier(_Classifier):
    """One extreme learning machine for classes. The parameters are those of ELMEnsembleClassifier."""

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        hidden_range: tuple[float, float] | None = None,
        activation: Activation | None = None,
        C: Ridge = None,
        class_weight: ClassWeight = None,
        updatable: bool = False,
        random_state: Seed = 0,
        positive: Label | None = None,
        min_recall: float | None = None,
    ) -> None:
        self.n_hidden, self.hidden_range, self.activation, self.C = n_hidden, hidden_range, activation, C
        self.class_weight, self.updatable, self.random_state = class_weight, updatable, random_state
        self.positive, self.min_recall = positive, min_recall


class ELMRegressor(_Regressor):
    """One extreme learning machine for numbers. The parameters are those of ELMEnsembleClassifier."""

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        hidden_range: tuple[float, float] | None = None,
        activation: Activation | None = None,
        C: Ridge = None,
        updatable: bool = False,
        random_state: Seed = 0,
        coverage: float | None = None,
        clip: tuple[float, float] | None = None,
    ) -> None:
        self.n_hidden, self.hidden_range, self.activation, self.C = n_hidden, hidden_range, activation, C
        self.updatable, self.random_state = updatable, random_state
        self.coverage, self.clip = coverage, clip


class ELMEnsembleClassifier(_Classifier, _Ensemble):
    """Extreme learning machines for classes, fused by a Choquet integral. None leaves a choice to the method.

    Parameters
    ----------
    method : "auto", or one of the published "fi-elm", "mv-elm" and "elm".
    n_members : the number of members.
    n_hidden : the hidden nodes in each member.
    hidden_range : (p, q), for members of p·d to q·d nodes on d inputs.
    activation : "sigmoid", "tanh" or "relu".
    C : the inverse of the ridge: a number, infinity for the pseudo-inverse, or "loo" for leave-one-out.
    density_sum : δ, the sum of the fuzzy densities. Below 1 gives λ > 0, and above 1 gives λ < 0.
    fusion : "choquet", "vote" or "mean".
    class_weight : "balanced", or a mapping from classes to weights.
    max_size : the most that the exported ONNX file may weigh, in bytes or like "32KB".
    max_flash, max_instructions : the most that the exported C may take on a Cortex-M4F, for one prediction.
    arithmetic : "float" or "integer", of that C. By default it is float, unless `max_instructions` needs integer.
    updatable : keep the sums that `partial_fit` needs.
    random_state : the seed.
    positive, min_recall : a class to look for, and the share of it that the alarm level is set to find.
    coverage : for regression, the share of true values that `predict_interval` is set to hold.
    clip : for regression, the (low, high) that predictions stay within.
    """

    def __init__(
        self,
        method: Method = "auto",
        *,
        n_members: int | None = None,
        n_hidden: int | None = None,
        hidden_range: tuple[float, float] | None = None,
        activation: Activation | None = None,
        C: Ridge = None,
        density_sum: float | None = None,
        fusion: FusionChoice | None = None,
        class_weight: ClassWeight = None,
        max_size: int | str | None = None,
        updatable: bool = False,
        random_state: Seed = 0,
        positive: Label | None = None,
        min_recall: float | None = None,
        max_flash: int | str | None = None,
        max_instructions: int | None = None,
        arithmetic: Arithmetic | None = None,
    ) -> None:
        self.max_flash, self.max_instructions, self.arithmetic = max_flash, max_instructions, arithmetic
        self.method, self.n_members, self.n_hidden, self.hidden_range = method, n_members, n_hidden, hidden_range
        self.activation, self.C, self.density_sum, self.fusion = activation, C, density_sum, fusion
        self.class_weight, self.max_size = class_weight, max_size
        self.updatable, self.random_state = updatable, random_state
        self.positive, self.min_recall = positive, min_recall


class ELMEnsembleRegressor(_Regressor, _Ensemble):
    """Extreme learning machines for one or more numbers. The parameters are those of ELMEnsembleClassifier."""

    def __init__(
        self,
        method: Method = "auto",
        *,
        n_members: int | None = None,
        n_hidden: int | None = None,
        hidden_range: tuple[float, float] | None = None,
        activation: Activation | None = None,
        C: Ridge = None,
        fusion: FusionChoice | None = None,
        max_size: int | str | None = None,
        updatable: bool = False,
        random_state: Seed = 0,
        coverage: float | None = None,
        clip: tuple[float, float] | None = None,
        max_flash: int | str | None = None,
        max_instructions: int | None = None,
        arithmetic: Arithmetic | None = None,
    ) -> None:
        self.max_flash, self.max_instructions, self.arithmetic = max_flash, max_instructions, arithmetic
        self.method, self.n_members, self.n_hidden, self.hidden_range = method, n_members, n_hidden, hidden_range
        self.activation, self.C, self.fusion, self.max_size = activation, C, fusion, max_size
        self.updatable, self.random_state = updatable, random_state
        self.coverage, self.clip = coverage, clip


class _OfWindows(_Ensemble):
    def _read_features(self, X: Any) -> tuple[Schema, Floats]:
        columns, windows, window = inputs.training_windows(self, X)
        return Schema(self._task, columns, (), named=False, window=window), windows

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Fit to X [cases, channels, length]. Cases that overlap need `groups` [n], which name their recordings."""
        return self._fit(self._recipe(), X, y, sample_weight, groups, times)

    def _recipe(self) -> Recipe:
        return replace(super()._recipe(), method="auto")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class ELMWindowClassifier(_Classifier, _OfWindows):
    """Classes from windows of a raw signal. The parameters are those of ELMEnsembleClassifier."""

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
    ) -> None:
        self.max_flash, self.max_instructions, self.arithmetic = max_flash, max_instructions, arithmetic
        self.C, self.density_sum, self.fusion, self.class_weight = C, density_sum, fusion, class_weight
        self.max_size, self.positive, self.min_recall = max_size, positive, min_recall
        self.updatable, self.random_state = updatable, random_state


class ELMWindowRegressor(_Regressor, _OfWindows):
    """Amounts from windows of a raw signal. The parameters are those of ELMEnsembleRegressor."""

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
    ) -> None:
        self.max_flash, self.max_instructions, self.arithmetic = max_flash, max_instructions, arithmetic
        self.C, self.fusion, self.max_size, self.coverage, self.clip = C, fusion, max_size, coverage, clip
        self.updatable, self.random_state = updatable, random_state


class ELMAnomalyDetector(OutlierMixin, _Ensemble):  # type: ignore[misc]
    """Learns healthy rows [n, columns] or windows [n, channels, length], and finds those that are unlike them.

    Parameters
    ----------
    false_alarms : the share of new healthy rows that `predict` should call anomalies.
    all_healthy : learn every row, even those that stand so far apart that they look like faults.
    density_sum, fusion, the budgets, updatable, random_state : as for ELMEnsembleClassifier, with no vote.
    """

    _task = "anomaly"

    def __init__(
        self,
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        *,
        all_healthy: bool = False,
        density_sum: float | None = None,
        fusion: FusionChoice | None = None,
        max_size: int | str | None = None,
        updatable: bool = False,
        random_state: Seed = 0,
        max_flash: int | str | None = None,
        max_instructions: int | None = None,
    ) -> None:
        self.max_flash, self.max_instructions = max_flash, max_instructions
        self.false_alarms, self.all_healthy, self.density_sum = false_alarms, all_healthy, density_sum
        self.fusion, self.max_size, self.updatable, self.random_state = fusion, max_size, updatable, random_state

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, times: Any = None) -> Self:  # type: ignore[override]
        """y is not used. With `groups` or `times` [n], the threshold is set on whole groups or on later rows."""
        return self._learn(self._recipe(), X, groups, times)

    @_IfUpdatable
    def partial_fit(self, X: Any, y: Any = None, *, forget: float = 1.0) -> Self:
        """Learn more healthy rows as the C export would. A first call is an updatable `fit`."""
        if not hasattr(self, "model_"):
            return self._learn(replace(self._recipe(), updatable=True), X)
        features = self._features(X)
        return self._update(
            inputs.make_dataset(self.model_.schema, features, np.empty((len(features), 0)), None), forget
        )

    def score_samples(self, X: Any) -> Floats:
        """[n], lower for stranger rows: the negative of the score that exports give."""
        return -self._outputs(X)[:, 0]

    def decision_function(self, X: Any) -> Floats:
        """[n], negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """[n]: 1 for a normal row and -1 for an anomaly, as in scikit-learn."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _learn(self, recipe: Recipe, X: Any, groups: Any = None, times: Any = None) -> Self:
        if inputs.is_dask(X):
            raise DataError("A detector learns from at most 50,000 rows. Compute a sample of this Dask collection.")
        window = None
        if len(X.shape if hasattr(X, "shape") else np.asarray(X, object).shape) == 3:
            columns, features, window = inputs.training_windows(self, X)
        else:
            columns, features, left_out = inputs.training_features(self, X)
            _warn_left_out(left_out)
        schema = Schema(self._task, columns, (), named=hasattr(self, "feature_names_in_"), window=window)
        rows = inputs.make_dataset(schema, features, np.empty((len(features), 0)), None, groups, times)
        self._keep(fit_model(rows, replace(recipe, method="auto")))
        return self

    def _keep(self, model: Model) -> None:
        self.model_, self.offset_ = model, -THRESHOLD


def load(
    path: str | os.PathLike[str],
) -> ELMEnsembleClassifier | ELMEnsembleRegressor | ELMWindowClassifier | ELMWindowRegressor | ELMAnomalyDetector:
    """A fitted estimator from a .elm file. A single ELM comes back as an ensemble of one."""
    model = load_model(path)
    if isinstance(model.head, Anomalies):
        return ELMAnomalyDetector(model.head.false_alarms, updatable=bool(model.state))._adopt(model)
    if model.schema.window:
        of_windows = ELMWindowClassifier if model.schema.classes else ELMWindowRegressor
        return of_windows(updatable=bool(model.state))._adopt(model)
    kind = next(kind for kind in (ELMEnsembleClassifier, ELMEnsembleRegressor) if kind._task == model.schema.task)
    estimator: ELMEnsembleClassifier | ELMEnsembleRegressor = kind(
        model.training.get("method", "auto"), updatable=bool(model.state)
    )
    return estimator._adopt(model)


register_converters([ELMClassifier, ELMEnsembleClassifier], [ELMRegressor, ELMEnsembleRegressor])
