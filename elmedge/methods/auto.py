"""The default method: unlike members grown from the data, and fused as held-out rows advise."""

import math
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.methods.ensemble import best_within, drop_idle, fit_fusion
from elmedge.methods.search import Judge, Stage, best_stage, search_member
from elmedge.nodes.drawing import Family
from elmedge.nodes.growth import Kind, Learner
from elmedge.recipe import Progress, Recipe
from elmedge.solvers.logistic import to_solution
from elmedge.solvers.precision import Float32Check
from elmedge.training.budget import Budget
from elmedge.training.draft import Draft, member_facts
from elmedge.training.folds import Fold, describe_folds, make_folds
from elmedge.training.problem import Problem, coding_of, make_member
from elmedge.training.rows import require_within_limits, state_bytes
from elmedge.training.sizes import asked_sizes
from elmedge_exporters.rounding import store
from elmedge_runtime.model.model import Member, Model, Precision

_KINDS = [
    Kind("hinges", Family("relu", (0.7, 1.8), sparse=0.45, varied=0.15), "logistic", choice=5, room=1.0),
    Kind("steps", Family("tanh", (1.0, 8.0), sparse=0.55), "logistic", choice=4, room=0.5),
    Kind("smooth", Family("tanh", (0.2, 1.5), random=1.0), "ridge", choice=1, room=0.5),
]
# The first member may have this many nodes for each square root of a row, more for many classes, up to a cap.
_NODES_PER_ROOT, _MOST_NODES = 8, 900
# On fewer inputs than this it may have more too: nodes are cheap there, and only local detail is left to learn.
_FEW_INPUTS = 20
_ROWS_TO_JUDGE_BY = 900


def draft_auto(outline: Model, data: Dataset, recipe: Recipe, budget: Budget | None, progress: Progress) -> Draft:
    rng, coding = np.random.default_rng(recipe.seed), coding_of(outline)
    kinds = _kinds(recipe, data)
    sizes = _sizes(kinds, outline, len(data), recipe, budget)
    problem = Problem.of(data, outline.transforms, coding)
    # The search's ridges suit weights with a mean of 1.
    unit = float(problem.weights.mean())
    problem = replace(problem, inputs=problem.inputs.astype(np.float32), weights=problem.weights / unit)
    given = 1 / (recipe.C * unit) if recipe.C is not None and recipe.C != "loo" else None

    folds = _folds(data, rng)
    judge = Judge(problem, folds)
    grown: list[list[Stage]] = []
    for i, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        progress(f"growing member {i + 1} of {len(kinds)}", 0.9 * i / len(kinds))
        rival = min((stage.loss for member in grown for stage in member), default=math.inf)
        grown.append(search_member(kind, problem, folds, judge, size, given, rival, rng))
    stages = [best_stage(member) for member in grown]
    if recipe.n_members is None:
        stages = drop_idle(stages, judge)
    precision = budget.precision_for([len(stage.nodes) for stage in stages]) if budget else "float32"
    if precision is None:
        # Members that were asked for by number each kept to a share of the budget, and never come here.
        assert budget is not None
        stages, precision = best_within(budget, grown, judge)

    progress("solving on all rows", 0.9)
    fusion, temperatures, fused = fit_fusion(stages, judge, recipe)
    solved = [
        _solve(stage, problem, precision, temperatures[i] if temperatures else 1.0, given is None, rng)
        for i, stage in enumerate(stages)
    ]
    ridges = tuple(ridge * unit for _, ridge in solved)
    training = {
        "validation": {**judge.held.score(fused, coding), "how": describe_folds(data, folds)},
        "members": [member_facts(s.kind.name, s.kind.solver, ridge) for s, ridge in zip(stages, ridges, strict=True)],
    }
    members = tuple(member for member, _ in solved)
    return Draft(
        replace(
            outline, members=members, fusion=fusion, temperatures=temperatures, precision=precision, training=training
        ),
        solvers=tuple(stage.kind.solver for stage in stages),
        ridges=ridges,
        intercept=True,
        merits=np.array([judge.held.merit(stage.outputs.T) for stage in stages]),
    )


def _kinds(recipe: Recipe, data: Dataset) -> list[Kind]:
    kinds = [_KINDS[i % len(_KINDS)] for i in range(recipe.n_members or len(_KINDS))]
    if recipe.updatable or data.schema.task == "regression":
        kinds = [replace(kind, solver="ridge") for kind in kinds]
    if recipe.activation is not None:
        kinds = [replace(kind, family=replace(kind.family, activation=recipe.activation)) for kind in kinds]
    return kinds


def _sizes(
    kinds: list[Kind], outline: Model, rows: int, recipe: Recipe, budget: Budget | None
) -> list[tuple[int, int]]:
    """The fewest and the most nodes that each member may have."""
    d, k = outline.n_inputs, outline.schema.n_outputs
    room = min(_MOST_NODES, _NODES_PER_ROOT * math.sqrt(rows) * (max(1, k / 2) * max(1, _FEW_INPUTS / d)) ** 0.3)
    low, high = asked_sizes(recipe, d) or (1, 0)
    most = [high or max(1, int(room * kind.room)) for kind in kinds]
    require_within_limits(d, k, most, "Ask for fewer members or nodes.", state_bytes(most, k) * recipe.updatable)
    if budget is not None:
        certain = recipe.n_members or 1
        budget.require_room([low] * certain)
        most = [min(size, budget.most_nodes(certain) // certain) for size in most]
    return [(low, size) for size in most]


def _folds(data: Dataset, rng: np.random.Generator) -> list[Fold]:
    """A fifth to a tenth of the rows held out, as many times over as it takes to have enough to judge by."""
    folds = make_folds(data, int(np.clip(len(data) // 2000, 5, 10)), rng)
    enough = round(_ROWS_TO_JUDGE_BY / len(folds[0].held))
    # One group's rows are much alike, however many they are.
    return folds[: max(enough, 1 if data.groups is None else 3)]


def _solve(
    stage: Stage,
    problem: Problem,
    precision: Precision,
    temperature: float,
    may_stiffen: bool,
    rng: np.random.Generator,
) -> tuple[Member, float]:
    """The member with β solved on every row, and its ridge, raised if float32 could not keep parity."""
    # Rounded first, so that β makes up for the rounding.
    nodes = replace(stage.nodes, weights=store(stage.nodes.weights, precision).widened())
    learner, check = Learner(stage.kind, problem, len(nodes), rng), Float32Check(nodes, problem.inputs, problem.classes)
    learner.adopt(nodes, stage.coefficients)
    for ridge in stage.ridge * 4.0 ** np.arange(8 if may_stiffen else 1):
        learner.coefficients = learner.solve(ridge, thorough=True)
        if check.passes(to_solution(learner.coefficients) / temperature):
            break
    return make_member(nodes, to_solution(learner.coefficients)), float(ridge)
