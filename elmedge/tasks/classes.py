"""Classification: members are fitted to one-hots, and judged by accuracy and calibrated log-loss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self, cast

import numpy as np
from sklearn.metrics import average_precision_score

from elmedge.dataset import Dataset, Examples
from elmedge.fusion.calibration import Truth, fit_common_temperature, fit_densities, fit_temperature, mixture_loss
from elmedge.fusion.measure import make_fusion, solve_lambda
from elmedge.heads.conformal import alarm_threshold
from elmedge.recipe import Recipe
from elmedge.solvers.logistic import posteriors
from elmedge.tasks.objective import LONGEST_NUMBER, HeldOutputs, Objective, warn_if_too_few
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.classes import Alarm, Classes
from elmedge_runtime.model.fusion import Fusion, FusionKind
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Label, Schema, listed

_PUBLISHED_DENSITY_SUM = 0.5
# A class is rare below this share of what it would have if all were equally common.
_RARE = 0.2


@dataclass(frozen=True, eq=False)
class ClassObjective(Objective):
    metric = "accuracy"

    watched: int | None = None
    """The class whose recall matters more than accuracy: the one that the recipe names, or else a rare one."""

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe) -> Self:
        counts = np.bincount(data.targets, data.weights, minlength=data.schema.n_outputs)
        watched = rare_class(counts) if recipe.positive is None else positive_class(data.schema, recipe.positive)
        objective = cls(data.schema.n_outputs, _class_weights(data, recipe), watched)
        if len(present := np.unique(data.targets[objective.weights(data) > 0])) == 1:
            raise DataError(
                f"There is only one class to learn from, {data.schema.classes[present[0]]!r}. A classifier needs rows "
                "of two or more: check the target column and the weights."
            )
        return objective

    @classmethod
    def resumed(cls, model: Model, class_weights: Floats | None) -> Self:
        return cls(model.schema.n_outputs, class_weights)

    def encode(self, targets: Array) -> Floats:
        onehot = np.zeros((len(targets), self.n_outputs))
        onehot[np.arange(len(targets)), targets] = 1
        return onehot

    def errors(self, outputs: Floats, held: Examples) -> Floats:
        return held.mean((outputs.argmax(axis=-1) != held.targets.argmax(axis=1))[..., None])

    def score(self, errors: Floats) -> float:
        return 1 - float(errors[0])

    def evened(self, outputs: Floats, held: Examples) -> tuple[Floats, Examples] | None:
        if self.watched is None:
            return None
        weights = held.weights / (held.targets @ held.mean(held.targets))
        return outputs / held.mean(outputs).clip(1e-30), replace(held, weights=weights)

    def merits(self, errors: Floats) -> Floats:
        return (1 - errors[:, 0]).clip(0)

    def blend(self, old: Floats, new: Floats, share: float) -> Floats:
        return (1 - share) * old + share * new

    def judge(self, outputs: Floats, held: Examples, temperature: float = 1.0) -> HeldOutputs:
        temperature, loss = fit_temperature(outputs.T, _truth(held), temperature)
        return HeldOutputs(outputs, loss, temperature)

    def mixer(self, held: Examples) -> Callable[[Sequence[HeldOutputs]], float]:
        truth = _truth(held)
        of_true_class = cache(lambda member: truth.of_true_class(posteriors(_logits(member))))
        return lambda members: mixture_loss(np.array([of_true_class(member) for member in members]), truth)

    def fusion_kind(self, recipe: Recipe) -> FusionKind:
        return recipe.fusion or ("vote" if recipe.method == "mv-elm" else "choquet")

    def fuse(self, members: Sequence[HeldOutputs], held: Examples, recipe: Recipe) -> Fusion:
        kind = self.fusion_kind(recipe)
        if recipe.published or kind != "choquet" or len(members) == 1:
            merits = self.merits(self.errors(np.array([member.outputs for member in members]), held))
            return make_fusion(kind, merits, recipe.density_sum or _PUBLISHED_DENSITY_SUM)
        densities = fit_densities(np.array([posteriors(_logits(member)) for member in members]), _truth(held))
        if recipe.density_sum is not None:
            return make_fusion(kind, densities, recipe.density_sum)
        return Fusion(kind, tuple(densities.tolist()), solve_lambda(densities))

    def fit_head(self, members: Sequence[HeldOutputs], fusion: Fusion, held: Examples, recipe: Recipe) -> Classes:
        if not recipe.calibrated:
            return Classes()
        factor = 1.0
        if len(members) > 1:
            factor = fit_common_temperature(np.array([_logits(member) for member in members]), _truth(held), fusion)
        return Classes(tuple(member.temperature * factor for member in members))

    def finish(self, head: Head, outputs: Floats, held: Dataset, recipe: Recipe) -> tuple[Head, dict[str, Any]]:
        if self.watched is None:
            return head, {}
        label, weights = held.schema.classes[self.watched], held.row_weights
        probabilities, positive = outputs[:, self.watched], held.targets == self.watched
        if not positive.any():
            if recipe.min_recall is None:
                return head, {}
            raise DataError(
                f"No held-out row is of the class {label!r}, so no alarm level can be set. It needs more rows."
            )

        def figures(labels: Array) -> dict[str, float]:
            raised = weights * (labels == self.watched)
            found = raised @ positive
            return {"recall": found / (weights @ positive), "precision": found / raised.sum() if found else 0.0}

        facts: dict[str, Any] = {}
        if recipe.min_recall is not None:
            threshold = alarm_threshold(probabilities, positive, weights, recipe.min_recall)
            head = replace(cast(Classes, head), alarm=Alarm(self.watched, threshold), min_recall=recipe.min_recall)
            facts = {f"{name}_before": value for name, value in figures(outputs.argmax(axis=1)).items()}
            warn_if_too_few(weights[positive], f"held-out rows are of the class {label!r}", "recall", recipe.min_recall)
        labels = cast(Classes, head).classify(outputs)
        facts |= figures(labels) | {
            "average_precision": float(average_precision_score(positive, probabilities, sample_weight=weights))
        }
        facts["guessing"] = np.bincount(held.targets, weights).max() / weights.sum()
        watched = {"class": label, **{name: round(float(value), 3) for name, value in facts.items()}}
        return head, {"score": round(float(np.average(labels == held.targets, weights=weights)), 5), "watched": watched}

    def plain_head(self) -> Classes:
        return Classes()

    def longest_head(self, members: int, recipe: Recipe) -> Classes:
        alarm = None if recipe.min_recall is None else Alarm(self.n_outputs - 1, LONGEST_NUMBER)
        return Classes((LONGEST_NUMBER,) * members if recipe.calibrated else None, alarm, recipe.min_recall)


def rare_class(counts: Floats | Ints) -> int | None:
    """The rarest of the classes that have any rows [k], if it is so rare that accuracy says little about it."""
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    return rarest if counts[rarest] < _RARE * counts[counts > 0].mean() else None


def positive_class(schema: Schema, label: Label) -> int:
    code = schema.class_vocabulary.code(label)
    if code is None:
        raise DataError(f"The positive class {label!r} is not one of the classes, which are {listed(schema.classes)}.")
    return code


def _truth(held: Examples) -> Truth:
    return Truth.of(held.targets, held.weights)


def _logits(member: HeldOutputs) -> Floats:
    """Calibrated, [k, n]."""
    return member.outputs.T / member.temperature


def _class_weights(data: Dataset, recipe: Recipe) -> Floats | None:
    """The weight [k] that the recipe gives each class, if it gives any."""
    schema = data.schema
    if recipe.class_weight is None:
        return None
    if not isinstance(recipe.class_weight, Mapping):
        counts = np.bincount(data.targets, data.weights, minlength=schema.n_outputs)
        even = counts.sum() / np.count_nonzero(counts)
        return np.asarray(even / np.where(counts > 0, counts, even))
    weights = np.ones(schema.n_outputs)
    codes = {label: schema.class_vocabulary.code(label) for label in recipe.class_weight}
    unknown = [label for label, code in codes.items() if code is None]
    # A class may be absent from one fold of a cross-validation, so a stray key alone is not a mistake.
    if unknown and len(codes) - len(unknown) < schema.n_outputs:
        raise DataError(f"class_weight names {listed(unknown)}, but the classes are {listed(schema.classes)}.")
    for label, code in codes.items():
        if code is not None:
            weights[code] = recipe.class_weight[label]
    return weights
