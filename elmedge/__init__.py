"""Ensembles of extreme learning machines for small devices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from elmedge.estimators import (
        ELMAnomalyDetector,
        ELMClassifier,
        ELMEnsembleClassifier,
        ELMEnsembleRegressor,
        ELMRegressor,
        ELMWindowClassifier,
        ELMWindowRegressor,
        load,
    )
    from elmedge.exporting import export
    from elmedge_exporters.parity import ParityError
    from elmedge_runtime.errors import DataError, ModelFileError

__all__ = [
    "DataError",
    "ELMAnomalyDetector",
    "ELMClassifier",
    "ELMEnsembleClassifier",
    "ELMEnsembleRegressor",
    "ELMRegressor",
    "ELMWindowClassifier",
    "ELMWindowRegressor",
    "ModelFileError",
    "ParityError",
    "export",
    "load",
]

# Names are imported on first use, so that `elmedge --help` does not wait for scikit-learn.
_HOMES = dict.fromkeys(__all__, "elmedge.estimators") | {
    "DataError": "elmedge_runtime.errors",
    "ModelFileError": "elmedge_runtime.errors",
    "ParityError": "elmedge_exporters.parity",
    "export": "elmedge.exporting",
    "__version__": "elmedge_runtime.version",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'elmedge' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
