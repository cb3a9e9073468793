"""What training needs of a task: what members are fitted to, how they are judged, and how its head is fitted.

Outputs are [n, k], or [l, n, k] for several members.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from elmedge.dataset import Dataset, Examples
from elmedge.heads.conformal import effective_count, shortfall
from elmedge.recipe import Recipe
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataWarning
from elmedge_runtime.model.fusion import Fusion, FusionKind
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Head

LONGEST_NUMBER = 1.2345678901234568e-05
"""As long as a fitted number's text can be. Size budgets leave room for it."""


@dataclass(frozen=True, eq=False)
class HeldOutputs:
    """A member's outputs [n, k] for rows that it did not learn from."""

    outputs: Floats
    loss: float
    temperature: float = 1.0
    """What they are divided by to calibrate them."""


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    metric: ClassVar[str]

    n_outputs: int
    class_weights: Floats | None  # [k]

    @classmethod
    @abstractmethod
    def of(cls, data: Dataset, recipe: Recipe) -> Self:
        """Raises DataError if the rows or the recipe do not suit the task."""

    @classmethod
    @abstractmethod
    def resumed(cls, model: Model, class_weights: Floats | None) -> Self:
        """The objective that a model was trained to."""

    @abstractmethod
    def encode(self, targets: Array) -> Floats:
        """Y [n, k] for a Dataset's targets."""

    def weights(self, data: Dataset) -> Floats:
        """How much each row [n] counts."""
        return data.row_weights if self.class_weights is None else data.row_weights * self.class_weights[data.targets]

    @abstractmethod
    def errors(self, outputs: Floats, held: Examples) -> Floats:
        """The weighted mean error [..., c] of outputs [..., n, k], in as many parts as the score needs."""

    @abstractmethod
    def score(self, errors: Floats) -> float:
        """The figure that users are shown."""

    def evened(self, outputs: Floats, held: Examples) -> tuple[Floats, Examples] | None:
        """The same with every class as common as the next, if one matters more than its share of the rows."""
        return None

    @abstractmethod
    def merits(self, errors: Floats) -> Floats:
        """What members' densities [l] are proportional to, unless they are fitted."""

    @abstractmethod
    def blend(self, old: Floats, new: Floats, share: float) -> Floats:
        """The merits [l] over two sets of rows, of which the new has this share of the weight."""

    @abstractmethod
    def judge(self, outputs: Floats, held: Examples, temperature: float = 1.0) -> HeldOutputs:
        """Calibrate outputs, starting from a guess at the temperature, and find their loss."""

    @abstractmethod
    def mixer(self, held: Examples) -> Callable[[Sequence[HeldOutputs]], float]:
        """The loss of members under a weighted mean, which is quick enough to search with."""

    @abstractmethod
    def fusion_kind(self, recipe: Recipe) -> FusionKind: ...

    @abstractmethod
    def fuse(self, members: Sequence[HeldOutputs], held: Examples, recipe: Recipe) -> Fusion: ...

    @abstractmethod
    def fit_head(self, members: Sequence[HeldOutputs], fusion: Fusion, held: Examples, recipe: Recipe) -> Head: ...

    def finish(self, head: Head, outputs: Floats, held: Dataset, recipe: Recipe) -> tuple[Head, dict[str, Any]]:
        """The head with whatever is fitted to the model's own held-out outputs, and what validation found there."""
        return head, {}

    @abstractmethod
    def plain_head(self) -> Head:
        """The head before anything is fitted to held-out rows."""

    def longest_head(self, members: int, recipe: Recipe) -> Head:
        """A head that takes as many bytes as a fitted one can."""
        return self.plain_head()


def warn_if_too_few(weights: Floats, rows: str, promise: str, share: float) -> None:
    """Warn if held-out rows with these weights [n], which `rows` describes, cannot promise this share."""
    if (least := shortfall(effective_count(weights), share)) is not None:
        message = (
            f"Only {len(weights):,} {rows}, too few to promise a {promise} of {100 * share:g}%. "
            f"On new rows it may be as low as {np.floor(1000 * least) / 10:g}%."
        )
        warnings.warn(message, DataWarning, stacklevel=3)
