"""Training windows that are cut as they are needed, since they would not all fit in memory."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from elmedge.dataset import Dataset, Total
from elmedge.recipe import Progress, no_progress


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowStream(ABC):
    """A Stream. `index` has everything but the features."""

    index: Dataset
    seed: int = 0
    progress: Progress = no_progress

    @property
    def n_rows(self) -> int:
        return len(self.index)

    @property
    @abstractmethod
    def windows_at_once(self) -> int: ...

    @abstractmethod
    def cut(self, rows: Dataset) -> Dataset:
        """Rows of the index, with their windows."""

    def showing(self, progress: Progress) -> Self:
        return replace(self, progress=progress)

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        step = self.windows_at_once

        def part(start: int) -> Total:
            self.progress(label, start / self.n_rows)
            return measure(self.cut(self.index.take(slice(start, start + step))))

        return reduce(operator.add, map(part, range(0, self.n_rows, step)))
