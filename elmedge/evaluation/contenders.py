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
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from elmedge.dataset import Dataset
from elmedge.evaluation.detectors import DETECTORS, FittedDetector, peer_onnx, window_statistics
from elmedge.recipe import Recipe
from elmedge.tasks import OBJECTIVES
from elmedge.tasks.objective import Objective
from elmedge.training import fit_model
from elmedge_exporters.lowering import lower
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.row import Row, Transform
from elmedge_runtime.model.schema import Schema, listed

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
# Nodes times outputs. This many make an ONNX file of about 150 MB, and converting it takes gigabytes.
_LARGEST_FOREST = 20_000_000
_INTERRUPTED = "Training interrupted by user"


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
    """A scikit-learn model with its defaults, on standardised inputs and targets and one-hot categories."""

    estimator: Any
    front: Callable[[Floats], Floats]
    objective: Objective
    seconds: float = 0.0

    @classmethod
    def fit(cls, data: Dataset, method: str, seed: int) -> Self:
        start, classes = time.perf_counter(), bool(data.schema.classes)
        estimator = _PEERS[method][not classes](random_state=seed % 2**32)
        if data.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise DataError("With this release of scikit-learn it takes no sample weights. Upgrade scikit-learn.")
        if not classes and data.schema.n_outputs > 1 and not get_tags(estimator).target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
        objective = OBJECTIVES[data.schema.task].of(data, Recipe())
        peer = cls(estimator, window_statistics(data) if data.schema.window else _standardising(data), objective)
        targets = data.targets if classes else objective.encode(data.targets)
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        inputs = peer.onnx_input(data.features)
        _fit_to_the_end(estimator, inputs, targets.ravel() if targets.size == len(data) else targets, **weights)
        if method == "random-forest":
            estimator.set_params(n_jobs=1)  # Threads would add up the trees in a different order each time.
        return replace(peer, seconds=time.perf_counter() - start)

    def __call__(self, features: Floats) -> Floats:
        inputs, outputs = self.onnx_input(features), np.zeros((len(features), self.objective.n_outputs))
        if hasattr(self.estimator, "classes_"):
            learned = self.estimator.classes_
            outputs[:, learned] = self.estimator.predict_proba(inputs)[:, : len(learned)]
            return outputs
        return self.objective.plain_head()(self.estimator.predict(inputs).reshape(outputs.shape).astype(float))

    def onnx(self) -> bytes | None:
        """The model without its preprocessing. None for a forest that is too large to convert."""
        nodes = sum(
            tree.tree_.node_count for tree in getattr(self.estimator, "estimators_", ()) if hasattr(tree, "tree_")
        )
        if nodes * max(self.objective.n_outputs, 8) > _LARGEST_FOREST:
            return None
        return peer_onnx(self.estimator)

    def onnx_input(self, features: Floats) -> Floats:
        # scikit-learn refuses infinity, which a wild value in a test row would become.
        return self.front(features).clip(-1e9, 1e9).astype(np.float32)


Fitted = FittedElm | FittedPeer | FittedDetector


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
    if method in DETECTORS:
        return FittedDetector.fit(data, method, recipe)
    if method in _PEERS:
        return FittedPeer.fit(data, method, recipe.seed)
    if method not in ("auto", "auto-mean"):
        return FittedElm.fit(data, replace(recipe, method=method, max_size=None))  # type: ignore[arg-type]
    auto = earlier.get("auto") or FittedElm.fit(data, replace(recipe, method="auto", hidden_range=None))
    assert isinstance(auto, FittedElm)
    return auto if method == "auto" else auto.under_plain_mean()


def _fit_to_the_end(estimator: Any, inputs: Floats, targets: Array, **weights: Floats) -> None:
    # The MLP's default number of epochs is part of what is compared.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # It swallows Ctrl-C with a warning, and would then be compared half trained.
        warnings.filterwarnings("error", _INTERRUPTED)
        try:
            estimator.fit(inputs, targets, **weights)
        except ValueError as error:
            raise DataError(f"scikit-learn says: {error}") from None
        except UserWarning as warning:
            if str(warning).startswith(_INTERRUPTED):
                raise KeyboardInterrupt from None
            raise


def _standardising(data: Dataset) -> Row:
    transforms = []
    for column, cells in zip(data.schema.columns, data.features.T, strict=True):
        values = cells[~np.isnan(cells)]
        if column.kind == "category":
            transforms.append(Transform("onehot"))
        elif len(values) and np.ptp(values) > 0:
            transforms.append(Transform("linear", values.mean(), 1 / values.std(), float(np.median(values))))
        else:
            transforms.append(Transform("linear", scale=0.0))
    return Row.of(data.schema, transforms)
