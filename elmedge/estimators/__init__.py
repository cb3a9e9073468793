"""The scikit-learn estimators."""

import os
import warnings
from contextlib import suppress

from elmedge.estimators.detector import ELMAnomalyDetector
from elmedge.estimators.tables import ELMClassifier, ELMEnsembleClassifier, ELMEnsembleRegressor, ELMRegressor
from elmedge.estimators.windows import ELMWindowClassifier, ELMWindowRegressor
from elmedge_runtime.errors import DataWarning
from elmedge_runtime.files.document import stale_warning
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.anomalies import Anomalies
from elmedge_runtime.model.mel import mel_of

__all__ = [
    "ELMAnomalyDetector",
    "ELMClassifier",
    "ELMEnsembleClassifier",
    "ELMEnsembleRegressor",
    "ELMRegressor",
    "ELMWindowClassifier",
    "ELMWindowRegressor",
    "load",
]


def load(
    path: str | os.PathLike[str],
) -> ELMEnsembleClassifier | ELMEnsembleRegressor | ELMWindowClassifier | ELMWindowRegressor | ELMAnomalyDetector:
    """A fitted estimator from a .elm file. A single ELM comes back as an ensemble of one."""
    model = load_model(path)
    if stale := stale_warning(model.training):
        warnings.warn(stale, DataWarning, stacklevel=2)
    rate = mel.rate if (mel := mel_of(model.schema)) else None
    if isinstance(model.head, Anomalies):
        return ELMAnomalyDetector(model.head.false_alarms, updatable=bool(model.state), rate=rate)._adopt(model)
    if model.schema.window:
        of_windows = ELMWindowClassifier if model.schema.task == "classification" else ELMWindowRegressor
        return of_windows(updatable=bool(model.state), rate=rate)._adopt(model)
    of_rows = ELMEnsembleClassifier if model.schema.task == "classification" else ELMEnsembleRegressor
    return of_rows(model.training.get("method", "auto"), updatable=bool(model.state))._adopt(model)


# skl2onnx often cannot import the newest scikit-learn. That stops only those who convert with it.
with suppress(ImportError):
    from elmedge_exporters.onnx.skl2onnx_converter import register_converters

    register_converters([ELMClassifier, ELMEnsembleClassifier], [ELMRegressor, ELMEnsembleRegressor])
