"""Regression: members are fitted to targets in standard deviations from their mean, and judged by squared error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from elmedge.dataset import Dataset, Examples
from elmedge.fusion.measure import make_fusion
from elmedge.recipe import Recipe
from elmedge.tasks.objective import HeldOutputs, Objective
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.amounts import Amounts
from elmedge_runtime.model.fusion import Fusion, FusionKind
from elmedge_runtime.model.model import Model


@dataclass(frozen=True, eq=False)
class AmountObjective(Objective):
    metric = "rmse"
    solvers = ("ridge",)

    head: Amounts

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe) -> Self:
        if recipe.fusion == "vote":
            raise DataError("Members cannot vote on a number. For regression, use the fusion choquet or mean.")
        if recipe.density_sum not in (None, 1):
            raise DataError("For regression the densities must sum to 1, since any other sum biases the result.")
        if recipe.class_weight is not None:
            raise DataError("Class weights apply to classes, and this is a regression. Weight the rows instead.")
        center = np.average(data.targets, axis=0, weights=data.weights)
        scale = np.sqrt(np.average((data.targets - center) ** 2, axis=0, weights=data.weights))
        scale = np.where(np.ptp(data.targets, axis=0) == 0, np.maximum(np.abs(center), 1.0), scale)
        if not (np.isfinite(scale).all() and scale.all()):
            raise DataError("The target's values are too large or too small to compute with. Rescale them.")
        return cls(len(scale), None, Amounts(tuple(center.tolist()), tuple(scale.tolist())))

    @classmethod
    def resumed(cls, model: Model, class_weights: Floats | None) -> Self:
        return cls(model.schema.n_outputs, None, cast(Amounts, model.head))

    def encode(self, targets: Array) -> Floats:
        standardised: Floats = (targets - self.head.center) / self.head.scale
        return standardised

    def errors(self, outputs: Floats, held: Examples) -> Floats:
        return held.mean((outputs - held.targets) ** 2)

    def score(self, errors: Floats) -> float:
        return float(np.sqrt((errors * self.head.units**2).mean()))

    def merits(self, errors: Floats) -> Floats:
        return _inverse(errors.mean(axis=1))

    def blend(self, old: Floats, new: Floats, share: float) -> Floats:
        return _inverse((1 - share) * _inverse(old) + share * _inverse(new))

    def judge(self, outputs: Floats, held: Examples, temperature: float = 1.0) -> HeldOutputs:
        return HeldOutputs(outputs, held.squared_error(outputs))

    def mixer(self, held: Examples) -> Callable[[Sequence[HeldOutputs]], float]:
        return lambda members: held.squared_error(
            np.average([member.outputs for member in members], axis=0, weights=_inverse_errors(members))
        )

    def fusion_kind(self, recipe: Recipe) -> FusionKind:
        return recipe.fusion or ("mean" if recipe.method == "mv-elm" else "choquet")

    def fuse(self, members: Sequence[HeldOutputs], held: Examples, recipe: Recipe) -> Fusion:
        return make_fusion(self.fusion_kind(recipe), _inverse_errors(members), 1.0)

    def fit_head(self, members: Sequence[HeldOutputs], fusion: Fusion, held: Examples, recipe: Recipe) -> Amounts:
        return self.head

    def plain_head(self) -> Amounts:
        return self.head


def _inverse(values: Floats) -> Floats:
    return 1 / np.maximum(values, 1e-12)


def _inverse_errors(members: Sequence[HeldOutputs]) -> Floats:
    return _inverse(np.array([member.loss for member in members]))
