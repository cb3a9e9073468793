"""What a comparison of detectors needs: scikit-learn's own, and labelled rows parted into healthy ones and faults."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from elmedge.dataset import Dataset
from elmedge.nodes.windows import intervals_for, spectrum_for
from elmedge.recipe import Recipe
from elmedge.training.channels import window_front
from elmedge.training.detector import DEFAULT_FALSE_ALARMS
from elmedge.training.scaling import linear_front
from elmedge_exporters.writing.onnx_builder import OPSET
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.bands import band_statistics
from elmedge_runtime.model.mel import DEPTH, Frames, mel_of
from elmedge_runtime.model.receptive import COSINES
from elmedge_runtime.model.schema import listed
from elmedge_runtime.serve.session import INPUT

DETECTORS: dict[str, Callable[[int], Any]] = {
    "isolation-forest": lambda seed: IsolationForest(random_state=seed),
    "one-class-svm": lambda seed: OneClassSVM(),
    "lof": lambda seed: LocalOutlierFactor(novelty=True),
    "gaussian-mixture": lambda seed: GaussianMixture(3, random_state=seed),
}
# The SVM's time grows as the square of the rows.
_MOST_ROWS = 10_000
_SOUND_PARTS = 16


@dataclass(frozen=True, eq=False)
class FittedDetector:
    """A scikit-learn detector with its defaults. Its threshold is a quantile of the training rows' scores."""

    estimator: Any
    encode: Callable[[Floats], Floats]
    level: float = 0.0
    seconds: float = 0.0

    @classmethod
    def fit(cls, data: Dataset, method: str, recipe: Recipe) -> Self:
        start, rows = time.perf_counter(), np.random.default_rng(recipe.seed).permutation(len(data))[:_MOST_ROWS]
        encode = window_statistics(data) if data.schema.window else linear_front(data)
        peer = cls(DETECTORS[method](recipe.seed % 2**32), encode)
        inputs = peer.onnx_input(data.features[rows]).astype(float)
        try:
            with warnings.catch_warnings(action="ignore"):  # Its defaults are part of what is compared.
                peer.estimator.fit(inputs)
        except ValueError as error:
            raise DataError(f"scikit-learn says: {error}") from None
        level = float(np.quantile(peer.estimator.score_samples(inputs), recipe.false_alarms or DEFAULT_FALSE_ALARMS))
        return replace(peer, level=level, seconds=time.perf_counter() - start)

    def __call__(self, features: Floats) -> Floats:
        scores: Floats = THRESHOLD + self.level - self.estimator.score_samples(self.onnx_input(features).astype(float))
        return scores[:, None]

    def onnx(self) -> bytes | None:
        """The model without its preprocessing."""
        return peer_onnx(self.estimator)

    def onnx_input(self, features: Floats) -> Floats:
        return self.encode(features).clip(-1e9, 1e9).astype(np.float32)


def peer_onnx(estimator: Any) -> bytes | None:
    """A scikit-learn model's ONNX, or None if skl2onnx cannot import this release of scikit-learn."""
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType
    except ImportError:
        return None
    types = [(INPUT, FloatTensorType([None, estimator.n_features_in_]))]
    options = {"zipmap": False} if hasattr(estimator, "classes_") else None
    graph = convert_sklearn(estimator, "peer", types, options=options, target_opset={"": OPSET, "ai.onnx.ml": 3})
    return bytes(graph.SerializeToString())


def window_statistics(data: Dataset) -> Callable[[Floats], Floats]:
    """Standardised spectra and interval statistics, since raw samples would tell scikit-learn's models nothing."""
    front, summaries = window_front(data), [of(*data.schema.shape) for of in (spectrum_for, intervals_for)]

    def statistics(features: Floats) -> Floats:
        if mel_of(data.schema):
            return _sound_statistics(Frames.of(front(features)))
        return np.hstack([summary(front(features)) for summary in summaries])

    usual = statistics(data.features)
    center, spread = usual.mean(axis=0), usual.std(axis=0).clip(0.01)
    return lambda features: (statistics(features) - center) / spread


def _sound_statistics(frames: Frames) -> Floats:
    """From the frames that our members read: the bands' statistics, and the mean cepstrum in each part of a window."""
    logs = np.maximum(frames.shapes + frames.levels[..., None], -2 * DEPTH)
    parts = np.array_split(logs @ COSINES, min(_SOUND_PARTS, logs.shape[1]), axis=1)
    return np.hstack([band_statistics(frames), *(part.mean(axis=1) for part in parts)])


def healthy_and_faults(labelled: Dataset, normal: str) -> tuple[Dataset, Dataset]:
    """Classified rows as a detector's training rows, and its faults. Rows with no target are all healthy."""
    schema, faulty = labelled.schema, np.zeros(len(labelled), bool)
    if schema.task != "anomaly":
        if (code := schema.class_vocabulary.code(normal)) is None:
            raise DataError(no_normal_rows(normal, schema.targets[0], schema.classes))
        faulty = labelled.targets != code
    rows = replace(
        labelled, schema=replace(schema, task="anomaly", targets=(), classes=()), targets=faulty.astype(np.int64)
    )
    return rows.take(~faulty), rows.take(faulty)


def no_normal_rows(normal: str, target: str, labels: Sequence[object]) -> str:
    return f"No row has {normal!r} in {target!r}, whose values are {listed(labels)}. Give the healthy one to --normal."
