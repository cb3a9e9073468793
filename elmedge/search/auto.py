"""The default method: unlike members grown from the data, and kept as held-out rows advise."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from elmedge.dataset import Dataset
from elmedge.nodes.drawing import Family
from elmedge.nodes.growth import Style
from elmedge.recipe import Recipe
from elmedge.search import priors
from elmedge.search.budget import blank_dense, require_within_limits
from elmedge.search.candidates import Candidate, Ensemble, Setting
from elmedge.search.dense import search_member
from elmedge.search.ensemble import best_size, best_within, worth_growing
from elmedge.search.rule_search import RuleSearch
from elmedge.validation.folds import Fold, by_time, describe_folds, held_rows, make_folds
from elmedge_runtime.model.dense import Activation

_STYLES = [
    Style("hinges", Family("relu", (1.1, 1.1), sparse=0.45, varied=0.15), "logistic", choice=5, room=1.0),
    Style("steps", Family("tanh", (1.0, 8.0), sparse=0.55), "logistic", choice=4, room=0.5),
]
# Sizes, ridges, temperatures and densities are judged by so many rows, and by so many outside the commonest class.
# An alarm's threshold or an interval rests on its rarest few, so a promise takes all the rows that it can get.
_ROWS_TO_JUDGE_BY, _RARE_ROWS_TO_JUDGE_BY, _ROWS_FOR_A_PROMISE = 900, 100, 20_000
_PARTS_OF_A_LOG = 6


def choose_auto(setting: Setting) -> Ensemble:
    recipe, budget, rng = setting.recipe, setting.budget, np.random.default_rng(setting.recipe.seed)
    styles = _styles(setting)
    sizes, folds = _sizes(styles, setting), _folds(setting.rows, recipe, rng)
    held = setting.examples.take(held_rows(folds))
    mixer = setting.objective.mixer(held)

    def loss(candidates: Sequence[Candidate]) -> float:
        judged = [candidate.held for candidate in candidates]
        if setting.objective.fusion_kind(recipe) == "choquet":
            return mixer(judged)
        # A mean or a vote cannot give a poor member a small say.
        return setting.objective.judge(
            np.mean([member.outputs / member.temperature for member in judged], axis=0), held
        ).loss

    def fits(candidates: Sequence[Candidate]) -> bool:
        return budget.precision_for([candidate.member for candidate in candidates]) is not None

    # Rules come first. They are quick to grow, and where they lead by far, dense members are given up early.
    setting.progress("searching for rules", 0.0)
    search = RuleSearch(setting, folds, rng) if _takes_rules(recipe) else None
    rules = search.best() if search else []
    if search and rules and not fits(rules):
        rules = [candidate for candidate in search.smaller if fits([candidate])]
    if search and not rules and not sizes:
        smallest = [blank_dense(setting.examples.inputs.shape[1], 1, setting.objective.n_outputs)]
        raise budget.refusal(
            smallest, *([candidate.member] for candidate in (search.smaller if search.can_cut else ()))
        )
    grown = [rules]
    for i, (style, size) in enumerate(zip(styles, sizes, strict=False), 1):
        setting.progress(f"growing dense member {i} of {len(styles)}", 0.9 * i / (len(styles) + 1))
        rivals = [best_size(member) for member in grown if member]
        rules_lead = bool(rules) and best_size(rivals) in rules
        if rules_lead and i > 1:
            break
        if rivals and not fits(rivals):
            rivals = [best_size(rivals)]
        reach = priors.DENSE_REACH_BEHIND_RULES if rules_lead else priors.DENSE_REACH
        worth = partial(worth_growing, rivals=rivals, reach=reach, loss=loss)
        grown.append(search_member(style, setting, folds, size, worth, rng))

    if recipe.n_members is not None:  # Each of them kept to its share of the budget.
        # A member's instructions depend on its nodes, and may be a little above its share.
        options = (
            [best_size(member[:end]) for member in grown if member] for end in range(len(max(grown, key=len)), 0, -1)
        )
        kept = next((option for option in options if fits(option)), [member[0] for member in grown if member])
    elif not fits(kept := list(best_within(None, grown, loss))):
        if search and rules:
            grown[0] = list(dict.fromkeys(rules + search.smaller))
        kept = list(best_within(budget, grown, loss))
    precision = budget.precision_for([candidate.member for candidate in kept])
    if precision is None:
        raise budget.refusal([candidate.member for candidate in kept])
    return Ensemble(tuple(kept), held_rows(folds), describe_folds(setting.rows, folds), precision)


def _takes_rules(recipe: Recipe) -> bool:
    """Not if dense members are asked for, nor for updates and teaching, for which they have far too many nodes."""
    asked = recipe.n_members, recipe.n_hidden, recipe.hidden_range, recipe.activation, recipe.given_ridge
    return not recipe.takes_new_classes and all(value is None for value in asked)


def _styles(setting: Setting) -> list[Style]:
    recipe = setting.recipe
    styles = [_STYLES[i % len(_STYLES)] for i in range(recipe.n_members or len(_STYLES))]
    if recipe.updatable or not setting.rows.schema.classes:
        styles = [replace(style, solver="ridge") for style in styles]
    if recipe.activation is not None:
        styles = [replace(style, family=replace(style.family, activation=recipe.activation)) for style in styles]
    return styles


def _sizes(styles: list[Style], setting: Setting) -> list[tuple[int, int]]:
    """The fewest and the most nodes that each member may have. On a device there may be room for rules alone."""
    (rows, d), k, recipe = setting.examples.inputs.shape, setting.objective.n_outputs, setting.recipe
    extra = (max(1, k / 2) * max(1, priors.DENSE_FEW_INPUTS / d)) ** 0.3
    room = min(priors.DENSE_MOST_NODES, priors.DENSE_NODES_PER_ROOT * math.sqrt(rows) * extra)
    low, high = recipe.asked_nodes(d) or (1, 0)
    most = [high or max(1, int(room * style.room)) for style in styles]
    require_within_limits(d, k, most, "Ask for fewer members or nodes.", recipe.updatable)
    if _takes_rules(recipe) and setting.budget.on_device and not setting.budget.precision_for([blank_dense(d, 1, k)]):
        return []
    activations: list[Activation] = [style.family.activation for style in styles] if recipe.n_members else ["sigmoid"]
    cap = setting.budget.most_nodes(
        lambda m: [blank_dense(d, m, k, activation) for activation in activations], low, max(most)
    )
    return [(low, min(size, cap)) for size in most]


def _folds(data: Dataset, recipe: Recipe, rng: np.random.Generator) -> list[Fold]:
    """A fifth to a tenth of the rows held out, as many times over as it takes to have enough to judge by."""
    if by_time(data):  # A short stretch of a log is much alike, however many rows it has.
        return make_folds(data, _PARTS_OF_A_LOG, rng)
    folds = make_folds(data, int(np.clip(len(data) // 2000, 5, 10)), rng)
    rare = 1 - np.bincount(data.strata).max() / len(data)
    rows = max(_ROWS_FOR_A_PROMISE if recipe.promises else _ROWS_TO_JUDGE_BY, _RARE_ROWS_TO_JUDGE_BY / (rare or 1))
    enough = round(min(rows, _ROWS_FOR_A_PROMISE) / len(folds[0].held))
    # One group's rows are much alike, however many they are.
    return folds[: max(enough, 1 if data.groups is None else 3)]
