"""The default method: unlike members grown from the data, and kept as held-out rows advise."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.methods.budget import blank_dense, require_within_limits
from elmedge.methods.candidates import Candidate, Ensemble, Setting
from elmedge.methods.ensemble import best_within, drop_idle
from elmedge.methods.folds import Fold, describe_folds, held_rows, make_folds
from elmedge.methods.search import best_size, search_member
from elmedge.nodes.drawing import Family
from elmedge.nodes.growth import Style

_STYLES = [
    Style("hinges", Family("relu", (0.7, 1.8), sparse=0.45, varied=0.15), "logistic", choice=5, room=1.0),
    Style("steps", Family("tanh", (1.0, 8.0), sparse=0.55), "logistic", choice=4, room=0.5),
    Style("smooth", Family("tanh", (0.2, 1.5), random=1.0), "ridge", choice=1, room=0.5),
]
# The first member may have this many nodes for each square root of a row, more for many classes, up to a cap.
_NODES_PER_ROOT, _MOST_NODES = 8, 900
# On fewer inputs than this it may have more too: nodes are cheap there, and only local detail is left to learn.
_FEW_INPUTS = 20
_ROWS_TO_JUDGE_BY = 900


def choose_auto(setting: Setting) -> Ensemble:
    recipe, budget, rng = setting.recipe, setting.budget, np.random.default_rng(setting.recipe.seed)
    styles = _styles(setting)
    sizes, folds = _sizes(styles, setting), _folds(setting.rows, rng)
    grown: list[list[Candidate]] = []
    for i, (style, size) in enumerate(zip(styles, sizes, strict=True)):
        setting.progress(f"growing member {i + 1} of {len(styles)}", 0.9 * i / len(styles))
        rival = min((candidate.held.loss for member in grown for candidate in member), default=math.inf)
        grown.append(search_member(style, setting, folds, size, rival, rng))
    mixer = setting.objective.mixer(setting.examples.take(held_rows(folds)))

    def loss(candidates: Sequence[Candidate]) -> float:
        return mixer([candidate.held for candidate in candidates])

    kept = [best_size(member) for member in grown]
    if recipe.n_members is None:  # Members that were asked for by number each kept to a share of the budget.
        kept = drop_idle(kept, loss)
        if budget.precision_for([candidate.member for candidate in kept]) is None:
            kept = best_within(budget, grown, loss)
    precision = budget.precision_for([candidate.member for candidate in kept])
    assert precision is not None
    return Ensemble(tuple(kept), held_rows(folds), describe_folds(setting.rows, folds), precision)


def _styles(setting: Setting) -> list[Style]:
    recipe = setting.recipe
    styles = [_STYLES[i % len(_STYLES)] for i in range(recipe.n_members or len(_STYLES))]
    if recipe.updatable or "logistic" not in setting.objective.solvers:
        styles = [replace(style, solver="ridge") for style in styles]
    if recipe.activation is not None:
        styles = [replace(style, family=replace(style.family, activation=recipe.activation)) for style in styles]
    return styles


def _sizes(styles: list[Style], setting: Setting) -> list[tuple[int, int]]:
    """The fewest and the most nodes that each member may have."""
    (rows, d), k, recipe = setting.examples.inputs.shape, setting.objective.n_outputs, setting.recipe
    room = min(_MOST_NODES, _NODES_PER_ROOT * math.sqrt(rows) * (max(1, k / 2) * max(1, _FEW_INPUTS / d)) ** 0.3)
    low, high = recipe.asked_nodes(d) or (1, 0)
    most = [high or max(1, int(room * style.room)) for style in styles]
    require_within_limits(d, k, most, "Ask for fewer members or nodes.", recipe.updatable)
    cap = setting.budget.most_nodes(lambda m: [blank_dense(d, m, k)] * (recipe.n_members or 1), low, max(most))
    return [(low, min(size, cap)) for size in most]


def _folds(data: Dataset, rng: np.random.Generator) -> list[Fold]:
    """A fifth to a tenth of the rows held out, as many times over as it takes to have enough to judge by."""
    folds = make_folds(data, int(np.clip(len(data) // 2000, 5, 10)), rng)
    enough = round(_ROWS_TO_JUDGE_BY / len(folds[0].held))
    # One group's rows are much alike, however many they are.
    return folds[: max(enough, 1 if data.groups is None else 3)]
