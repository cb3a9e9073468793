"""Choosing which grown members to keep, and fitting their fusion and calibration on held-out rows."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from elmedge.fusion.calibration import Truth, fit_common_temperature, fit_densities, mixture_loss
from elmedge.fusion.measure import solve_lambda
from elmedge.methods.search import Judge, Stage
from elmedge.recipe import Recipe
from elmedge.solvers.logistic import posteriors
from elmedge.training.budget import Budget
from elmedge.training.fusing import fusion_kind, make_fusion
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.fusion import fuse
from elmedge_runtime.model.model import Fusion, Precision

# A member stays only if the ensemble's held-out loss is this much higher without it.
_WORTH_KEEPING = 0.002


class Mixer:
    """The held-out loss of any set of stages under a weighted mean, which is quick enough to search with."""

    def __init__(self, judge: Judge, stages: Sequence[Stage]) -> None:
        self._judge = judge
        classes = judge.held.classes
        self._own = {s: judge.truth.own(posteriors(s.outputs / s.temperature)) for s in stages if classes}

    def loss(self, stages: Sequence[Stage]) -> float:
        if self._judge.held.classes:
            return mixture_loss(np.array([self._own[stage] for stage in stages]), self._judge.truth)[1]
        mean = np.average([stage.outputs for stage in stages], axis=0, weights=_inverse_errors(stages))
        return self._judge.held.squared_error(mean.T)


def drop_idle(stages: list[Stage], judge: Judge) -> list[Stage]:
    """The members without those that add nothing, removed one at a time."""
    mixer = Mixer(judge, stages)
    while len(stages) > 1:
        fewer = min(([s for s in stages if s is not gone] for gone in reversed(stages)), key=mixer.loss)
        if mixer.loss(fewer) > mixer.loss(stages) * (1 + _WORTH_KEEPING):
            break
        stages = fewer
    return stages


def best_within(budget: Budget, grown: list[list[Stage]], judge: Judge) -> tuple[list[Stage], Precision]:
    """The best ensemble that fits, of one stage or none from each grown member, and the precision it needs."""
    options = ([s for s in choice if s is not None] for choice in product(*([None, *member] for member in grown)))
    fitting = [(stages, budget.precision_for([len(s.nodes) for s in stages])) for stages in options if stages]
    mixer = Mixer(judge, [stage for member in grown for stage in member])
    return min(
        ((stages, precision) for stages, precision in fitting if precision is not None),
        key=lambda option: mixer.loss(option[0]) * (1 + _WORTH_KEEPING) ** len(option[0]),
    )


def fit_fusion(stages: list[Stage], judge: Judge, recipe: Recipe) -> tuple[Fusion, tuple[float, ...] | None, Floats]:
    """The fusion, the members' temperatures, and the held-out rows' fused scores [n, k]."""
    kind = fusion_kind(recipe, judge.held.classes)
    if not judge.held.classes:
        fusion = make_fusion(kind, _inverse_errors(stages), 1.0)
        return fusion, None, fuse(np.array([stage.outputs.T for stage in stages]), fusion)
    logits = np.array([stage.outputs / stage.temperature for stage in stages])
    scores = np.array([posteriors(one) for one in logits])
    fusion = make_fusion(kind, np.ones(len(stages)), 1.0)
    if fusion.kind == "choquet":
        densities = fit_densities(scores, judge.truth)
        fusion = Fusion(kind, tuple(densities.tolist()), solve_lambda(densities))
        if recipe.density_sum is not None:
            fusion = make_fusion(kind, densities, recipe.density_sum)
    factor = common_temperature(logits, judge.truth, fusion)
    fused = fuse(np.array([posteriors(one / factor).T for one in logits]), fusion)
    return fusion, tuple(stage.temperature * factor for stage in stages), fused


def common_temperature(logits: Floats, truth: Truth, fusion: Fusion) -> float:
    """The factor on the temperatures that calibrates the fusion of members calibrated alone [l, k, n]."""
    if fusion.kind == "none":
        return 1.0
    return fit_common_temperature(logits, truth, lambda scores: fuse(scores.transpose(0, 2, 1), fusion).T)


def _inverse_errors(stages: Sequence[Stage]) -> Floats:
    return 1 / np.maximum([stage.loss for stage in stages], 1e-12)
