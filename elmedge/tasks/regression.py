"""Regression: members are fitted to targets in standard deviations from their mean, and judged by squared error."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from elmedge.dataset import Dataset, Examples
from elmedge.fusion.measure import make_fusion
from elmedge.heads.conformal import conformal_limit
from elmedge.heads.spread import fit_spread
from elmedge.recipe import Recipe
from elmedge.tasks.objective import HeldOutputs, Objective, warn_if_too_few
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.model.fusion import Fusion, FusionKind
from elmedge_runtime.model.interval import MOST_RAMPS, Interval
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.regression import Regression

_LONGEST_SHORT = -1.2345e-05
_STRETCHES = 3


@dataclass(frozen=True, eq=False)
class RegressionObjective(Objective):
    metric = "rmse"

    head: Regression

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe) -> Self:
        center = np.average(data.targets, axis=0, weights=data.weights)
        scale = np.sqrt(np.average((data.targets - center) ** 2, axis=0, weights=data.weights))
        scale = np.where(np.ptp(data.targets, axis=0) == 0, np.maximum(np.abs(center), 1.0), scale)
        if not (np.isfinite(scale).all() and scale.all()):
            raise DataError("The target's values are too large or too small to compute with. Rescale them.")
        clip = recipe.clip and tuple(map(float, recipe.clip))
        if clip and (outside := np.count_nonzero(data.targets != data.targets.clip(clip[0], clip[1]))):
            message = (
                f"{outside:,} targets lie outside the clip of {clip[0]:g} to {clip[1]:g}, and no prediction or error "
                f"bar can reach them. They run from {data.targets.min():g} to {data.targets.max():g}."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        return cls(len(scale), None, Regression(tuple(center.tolist()), tuple(scale.tolist()), clip))

    @classmethod
    def resumed(cls, model: Model, class_weights: Floats | None) -> Self:
        return cls(model.schema.n_outputs, None, cast(Regression, model.head))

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
            np.average([member.outputs for member in members], axis=0, weights=_best_weights(members, held))
        )

    def fusion_kind(self, recipe: Recipe) -> FusionKind:
        return recipe.fusion or ("mean" if recipe.method == "mv-elm" else "choquet")

    def fuse(self, members: Sequence[HeldOutputs], held: Examples, recipe: Recipe) -> Fusion:
        inverse_errors = _inverse(np.array([member.loss for member in members]))
        return make_fusion(
            self.fusion_kind(recipe), inverse_errors if recipe.published else _best_weights(members, held), 1.0
        )

    def fit_head(self, members: Sequence[HeldOutputs], fusion: Fusion, held: Examples, recipe: Recipe) -> Regression:
        return self.head

    def finish(self, head: Head, outputs: Floats, held: Dataset, recipe: Recipe) -> tuple[Head, dict[str, Any]]:
        weights, predictions = held.row_weights, self.encode(outputs)
        errors = np.abs(predictions - self.encode(held.targets))
        facts: dict[str, Any] = {"score": _short(self.score(np.average(errors**2, axis=0, weights=weights)))}
        if (unchanged := last_values(held, self.head.center)) is not None:
            squares = (self.encode(unchanged) - self.encode(held.targets)) ** 2
            facts["last_value"] = _short(self.score(np.average(squares, axis=0, weights=weights)))
        if recipe.coverage is None:
            return head, facts
        # A window's samples one by one say nothing of its error.
        values = np.hstack([predictions, held.features]) if not held.schema.window else predictions
        spread = fit_spread(values, errors, weights)
        # A log's errors come in long runs, so the bars must cover each stretch of it, and not only their average.
        order = np.arange(len(held)) if held.times is None else np.argsort(held.times)
        stretches = np.array_split(order, 1 if held.times is None else min(_STRETCHES, len(held)))
        factors = [
            max(conformal_limit(ratios[rows], weights[rows], recipe.coverage) for rows in stretches)
            for ratios in (errors / spread.unseen).T
        ]
        spread.solution[-1] += np.log(np.maximum(factors, 1e-9))
        numbers = (tuple(map(_short, part.ravel())) for part in (spread.starts, spread.widths, spread.solution))
        head = replace(self.head, interval=Interval(recipe.coverage, tuple(spread.sources.tolist()), *numbers))
        warn_if_too_few(weights, "rows were held out", "coverage", recipe.coverage)
        lower, upper = head.bounds(held.features, outputs).values()
        return head, facts | {"width": _short(np.average((upper - lower).mean(axis=1), weights=weights))}

    def plain_head(self) -> Regression:
        return self.head

    def longest_head(self, members: int, recipe: Recipe) -> Regression:
        if recipe.coverage is None:
            return self.head
        numbers, weights = (_LONGEST_SHORT,) * MOST_RAMPS, (_LONGEST_SHORT,) * (MOST_RAMPS + 1) * self.n_outputs
        return replace(self.head, interval=Interval(recipe.coverage, (99_999,) * MOST_RAMPS, numbers, numbers, weights))


def last_values(rows: Dataset, otherwise: Sequence[float]) -> Floats | None:
    """For a forecast, the answers [n, k] of "no change": each target's latest known value in the window."""
    if not (rows.schema.window and rows.schema.window.horizon):
        return None
    past = rows.features[:, -rows.schema.n_outputs :, ::-1]
    latest = np.take_along_axis(past, np.isnan(past).argmin(axis=2)[..., None], axis=2)[..., 0]
    return np.where(np.isnan(latest), otherwise, latest)


def _short(value: Any) -> float:
    return float(f"{value:.5g}")


def _inverse(values: Floats) -> Floats:
    return 1 / np.maximum(values, 1e-12)


def _best_weights(members: Sequence[HeldOutputs], held: Examples) -> Floats:
    """Those [l] of the mean with the least held-out error. 1 / error would give a poor member nearly half."""
    root = np.sqrt(held.weights / held.weights.sum())[:, None]
    errors = np.array([((member.outputs - held.targets) * root).ravel() for member in members])
    gram = errors @ errors.T
    # A weak ridge keeps the weights of like members even when rows are few.
    gram = gram / (gram.diagonal().min() + 1e-30) + np.eye(len(gram)) * 10 / len(held)
    upper = cholesky(gram + 1e-12 * np.diag(gram.diagonal()))
    weights: Floats = nnls(upper, solve_triangular(upper, np.ones(len(gram)), trans="T"))[0]
    return weights / float(weights.sum())
