"""Scores that are added up block by block, in memory that does not grow with the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Label, Schema


class Metric(NamedTuple):
    name: str
    title: str
    is_share: bool
    """A share is better the higher it is, and is shown in percent. Any other figure is an error."""


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", True),
        Metric("balanced_accuracy", "balanced accuracy", True),
        Metric("log_loss", "log-loss", False),
        Metric("recall", "recall", True),
        Metric("precision", "precision", True),
        Metric("average_precision", "average precision", True),
        Metric("roc_auc", "ROC area", True),
        Metric("rmse", "RMSE", False),
        Metric("scaled_rmse", "RMSE ÷ spread", False),
        Metric("mae", "MAE", False),
        Metric("r2", "R²", True),
    )
}


@dataclass(frozen=True)
class Questions:
    """What is asked of a model's outputs, besides its task's usual figures."""

    head: Head | None = None
    """The model's own, if its alarm level or error bars are to be scored."""
    positive: Label | None = None
    """The class to lead with. By default it is a rare one, if there is one."""
    min_confidence: float | None = None


class Scores(ABC):
    """One task's scores."""

    metric: Metric
    """Of the headline."""
    rows: int
    noun = "row"
    """What each of those is."""

    @abstractmethod
    def __init__(self, schema: Schema, questions: Questions) -> None: ...

    @abstractmethod
    def add(self, rows: Dataset, outputs: Floats) -> None:
        """Count a model's outputs [n, k] for these rows."""

    @abstractmethod
    def figures(self, units: Floats) -> dict[str, float | None]:
        """What models can be compared by, under the metrics' names. Targets share no unit but their spreads [k]."""

    @property
    def finest(self) -> Metric:
        """The metric that a small change in the outputs shows in."""
        return self.metric

    @abstractmethod
    def summary(self) -> dict[str, Any]: ...


def share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


class Reservoir:
    """An even sample of rows that arrive in blocks. Each draws a lot, and the `size` lowest are kept, in order."""

    def __init__(self, size: int) -> None:
        self._size, self._rng, self._highest = size, np.random.default_rng(0), 1.0
        self._blocks: list[list[Array]] = []
        self._held = 0

    def add(self, *arrays: Array) -> None:
        lots = self._rng.random(len(arrays[0]))
        drawn = lots <= self._highest
        self._blocks.append([array[drawn] for array in (lots, *arrays)])
        self._held += int(drawn.sum())
        if self._held > 2 * self._size:
            self.arrays()

    def arrays(self) -> list[Array]:
        lots, *arrays = (np.concatenate(parts) for parts in zip(*self._blocks, strict=True))
        if len(lots) > self._size:
            self._highest = float(np.partition(lots, self._size - 1)[self._size - 1])
        kept = lots <= self._highest
        self._blocks, self._held = [[array[kept] for array in (lots, *arrays)]], int(kept.sum())
        return self._blocks[0][1:]
