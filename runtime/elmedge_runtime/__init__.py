"""Holds and runs an elmedge model. Needs NumPy, and onnxruntime for .onnx files."""

from elmedge_runtime.errors import DataError, DataWarning, ModelFileError
from elmedge_runtime.serve.listening import Event
from elmedge_runtime.serve.predictions import Prediction, Predictions
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.version import __version__

__all__ = [
    "DataError",
    "DataWarning",
    "Event",
    "ModelFileError",
    "Prediction",
    "Predictions",
    "Predictor",
    "__version__",
]
