"""The methods that are compared, behind one interface: fit, predict, and export to ONNX."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.mixture import GaussianMixture
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import OneClassSVM
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from elmedge.dataset import Dataset
from elmedge.evaluation.clips import summarised
from elmedge.recipe import Recipe
from elmedge.tasks import OBJECTIVES
from elmedge.training import fit_model
from elmedge.training.channels import window_front
from elmedge.training.detector import DEFAULT_FALSE_ALARMS
from elmedge.training.scaling import linear_front, robust_front
from elmedge_exporters.lowering import lower
from elmedge_exporters.onnx.file import build_onnx
from elmedge_exporters.writing.onnx_builder import OPSET
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema, listed
from elmedge_runtime.serve.session import INPUT

TITLES = {
    "elm": "ELM",
    "mv-elm": "MV-ELM",
    "fi-elm": "FI-ELM",
    "auto": "auto",
    "auto-mean": "auto, plain mean",
    "mlp": "MLP",
    "random-forest": "random forest",
    "boosted-trees": "boosted trees",
    "isolation-forest": "isolation forest",
    "one-class-svm": "one-class SVM",
    "lof": "LOF",
    "gaussian-mixture": "Gaussian mixture",
}
# For classes, and for regression.
_PEERS = {
    "mlp": (MLPClassifier, MLPRegressor),
    "random-forest": (partial(RandomForestClassifier, n_jobs=-1), partial(RandomForestRegressor, n_jobs=-1)),
    "boosted-trees": (HistGradientBoostingClassifier, HistGradientBoostingRegressor),
}
DETECTORS: dict[str, Callable[[int], Any]] = {
    "isolation-forest": lambda seed: IsolationForest(random_state=seed),
    "one-class-svm": lambda seed: OneClassSVM(),
    "lof": lambda seed: LocalOutlierFactor(novelty=True),
    "gaussian-mixture": lambda seed: GaussianMixture(3, random_state=seed),
}
# The SVM's time grows as the square of the rows.
_MOST_DETECTOR_ROWS = 10_000
# Nodes times outputs. This many make an ONNX file of about 150 MB, and converting it takes gigabytes.
_LARGEST_FOREST = 20_000_000

Answer = Callable[[Floats], Floats]
"""From a peer's inputs to outputs [n, k] like those of our models."""


@dataclass(frozen=True, eq=False)
class FittedElm:
    model: Model
    seconds: float

    @classmethod
    def fit(cls, data: Dataset, recipe: Recipe) -> Self:
        start = time.perf_counter()
        return cls(fit_model(data, recipe), time.perf_counter() - start)

    def under_plain_mean(self) -> Self:
        if len(self.model.members) == 1:
            return self
        return replace(self, model=replace(self.model, fusion=replace(self.model.fusion, kind="mean")))

    def __call__(self, features: Floats) -> Floats:
        return self.model(features)

    def onnx(self) -> bytes | None:
        return build_onnx(self.model)

    def onnx_input(self, features: Floats) -> Floats:
        return features.astype(lower(self.model).front.input_type)


@dataclass(frozen=True, eq=False)
class FittedPeer:
    """A scikit-learn model with its defaults, on the inputs that our members get, or on statistics of windows."""

    estimator: Any
    onnx_input: Callable[[Floats], Floats]
    answer: Answer
    seconds: float

    @classmethod
    def fit(cls, data: Dataset, method: str, seed: int, false_alarms: float | None = None) -> Self:
        start, of_rows = time.perf_counter(), linear_front if method in DETECTORS else robust_front
        front = _window_statistics(data) if data.schema.window else of_rows(data)

        def encode(features: Floats) -> Floats:
            # scikit-learn refuses infinity, which a wild value in a test row would become.
            return front(features).clip(-1e9, 1e9).astype(np.float32)

        if method in DETECTORS:
            rows = np.random.default_rng(seed).permutation(len(data))[:_MOST_DETECTOR_ROWS]
            estimator = DETECTORS[method](seed % 2**32)
            answer = _fit_detector(estimator, encode(data.features[rows]), false_alarms or DEFAULT_FALSE_ALARMS)
        else:
            estimator, answer = _fit_predictor(method, encode(data.features), data, seed % 2**32)
        return cls(estimator, encode, answer, time.perf_counter() - start)

    def __call__(self, features: Floats) -> Floats:
        return self.answer(self.onnx_input(features))

    def onnx(self) -> bytes | None:
        return peer_onnx(self.estimator)


Fitted = FittedElm | FittedPeer


def methods_for(schema: Schema, asked: Sequence[str]) -> list[str]:
    """Those asked for, or else all that suit the task."""
    task: str = schema.task
    suited = (
        ["auto", "auto-mean", *DETECTORS]
        if task == "anomaly"
        else [method for method in TITLES if method not in DETECTORS]
    )
    if schema.window:
        task, suited = f"{task} of windows", [method for method in suited if method not in ("elm", "mv-elm", "fi-elm")]
    if unsuited := [method for method in asked if method not in suited]:
        raise DataError(f"The task is {task}, which {listed(unsuited)} cannot do. Choose among {listed(suited)}.")
    return list(asked or suited)


def fit_contender(method: str, data: Dataset, recipe: Recipe, earlier: dict[str, Fitted]) -> Fitted:
    """`earlier` holds the fits so far on the same rows. A size budget is for auto, a hidden range for the published."""
    if method in DETECTORS or method in _PEERS:
        return FittedPeer.fit(data, method, recipe.seed, recipe.false_alarms)
    if method not in ("auto", "auto-mean"):
        return FittedElm.fit(data, replace(recipe, method=method, max_size=None))  # type: ignore[arg-type]
    auto = earlier.get("auto") or FittedElm.fit(data, replace(recipe, method="auto", hidden_range=None))
    assert isinstance(auto, FittedElm)
    return auto if method == "auto" else auto.under_plain_mean()


def _fit_detector(estimator: Any, inputs: Floats, false_alarms: float) -> Answer:
    """Its threshold is a quantile of the training rows' scores."""
    _fit_to_the_end(estimator, inputs.astype(float))
    level = np.quantile(estimator.score_samples(inputs.astype(float)), false_alarms)
    return lambda new: (THRESHOLD + level - estimator.score_samples(new.astype(float)))[:, None]


def _fit_predictor(method: str, inputs: Floats, data: Dataset, seed: int) -> tuple[Any, Answer]:
    classes, k = bool(data.schema.classes), data.schema.n_outputs
    estimator = _PEERS[method][not classes](random_state=seed)
    if data.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise DataError("With this release of scikit-learn it takes no sample weights. Upgrade scikit-learn.")
    if not classes and k > 1 and not get_tags(estimator).target_tags.multi_output:
        estimator = MultiOutputRegressor(estimator)
    objective = OBJECTIVES[data.schema.task].of(data, Recipe())
    targets = data.targets if classes else objective.encode(data.targets)
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    _fit_to_the_end(estimator, inputs, targets.ravel() if targets.size == len(data) else targets, **weights)
    if method == "random-forest":
        estimator.set_params(n_jobs=1)  # Threads would add up the trees in a different order each time.
    if classes:  # A split may have missed some of them.
        return estimator, lambda new: estimator.predict_proba(new) @ objective.encode(estimator.classes_)
    return estimator, lambda new: objective.plain_head()(estimator.predict(new).reshape(-1, k).astype(float))


def _fit_to_the_end(estimator: Any, *arrays: Array, **weights: Floats) -> None:
    # Its defaults, such as the MLP's number of epochs, are part of what is compared.
    with warnings.catch_warnings(action="ignore"):
        # The MLP swallows Ctrl-C with a warning, and would then be compared half trained.
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            estimator.fit(*arrays, **weights)
        except ValueError as error:
            raise DataError(f"scikit-learn says: {error}") from None
        except UserWarning:
            raise KeyboardInterrupt from None


def _window_statistics(data: Dataset) -> Callable[[Floats], Floats]:
    """Standardised summaries, since raw samples would tell scikit-learn's models nothing."""
    front = window_front(data)
    usual = summarised(data.schema, front(data.features))
    center, spread = usual.mean(axis=0), usual.std(axis=0).clip(0.01)
    return lambda features: (summarised(data.schema, front(features)) - center) / spread


def peer_onnx(estimator: Any) -> bytes | None:
    """The model without its preprocessing. None for too large a forest, or if skl2onnx cannot import scikit-learn."""
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType
    except ImportError:
        return None
    trees = [tree.tree_ for tree in getattr(estimator, "estimators_", ()) if hasattr(tree, "tree_")]
    if sum(tree.node_count * max(tree.value[0].size, 8) for tree in trees) > _LARGEST_FOREST:
        return None
    types = [(INPUT, FloatTensorType([None, estimator.n_features_in_]))]
    options = {"zipmap": False} if hasattr(estimator, "classes_") else None
    graph = convert_sklearn(estimator, "peer", types, options=options, target_opset={"": OPSET, "ai.onnx.ml": 3})
    return bytes(graph.SerializeToString())
