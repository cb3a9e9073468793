"""Scores that are added up block by block, in memory that does not grow with the rows."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.schema import Schema


class Metric(NamedTuple):
    name: str
    title: str
    is_share: bool
    """A share is better the higher it is, and is shown in percent. Any other figure is an error."""


class Scores(ABC):
    """One task's scores."""

    metric: Metric
    """Of the headline."""
    rows: int

    @abstractmethod
    def __init__(self, schema: Schema) -> None: ...

    @abstractmethod
    def add(self, rows: Dataset, outputs: Floats) -> None:
        """Count a model's outputs [n, k] for these rows."""

    @abstractmethod
    def headline(self, units: Floats) -> float:
        """The one figure that models are compared by. Targets have no common unit but their spreads [k]."""

    @abstractmethod
    def summary(self) -> dict[str, Any]: ...


def share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
