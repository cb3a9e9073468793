"""Fitting a model: draft it on rows in memory, solve it on all rows if there are more, and round it."""

import math
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset, Stream
from elmedge.methods.auto import draft_auto
from elmedge.methods.published import draft_published
from elmedge.recipe import Progress, Recipe, no_progress
from elmedge.solvers.quantising import relu_balance, round_with_feedback
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.training.budget import ALL_PRECISIONS, Budget
from elmedge.training.draft import Draft
from elmedge.training.fusing import fusion_kind
from elmedge.training.memory import Memory
from elmedge.training.passes import HeldStream, logistic_solutions, ridge_sums, sample_of
from elmedge.training.problem import Posing, make_member, nodes_of, solution_of
from elmedge.training.rows import (
    TargetCoding,
    apply_class_weights,
    class_weights,
    merge_repeats,
    require_within_limits,
    usable_rows,
)
from elmedge.training.scaling import range_transforms, robust_transforms
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_MEMBERS
from elmedge_runtime.model.model import Fusion, Model

# The default method keeps H in memory while it grows members, so it grows them on no more than this.
_GROWING_ROWS, _GROWING_CELLS = 50_000, 50_000_000
_ROUNDING_ROWS = 4_000


def fit_model(data: Dataset, recipe: Recipe, progress: Progress = no_progress) -> Model:
    """Raises DataError if the rows, or the recipe for these rows, cannot give a model."""
    _check_recipe(data, recipe)
    rows = merge_repeats(usable_rows(data))
    most = min(_GROWING_ROWS, _GROWING_CELLS // (rows.schema.n_outputs + rows.width))
    if recipe.method == "auto" and len(rows) > most:
        sample = sample_of(rows, most, np.random.default_rng(recipe.seed))
        return _fit(sample, HeldStream(rows, sample, progress), len(data), recipe, progress)
    return _fit(rows, HeldStream(rows, rows, progress) if recipe.updatable else None, len(data), recipe, progress)


def fit_stream(stream: Stream, recipe: Recipe, progress: Progress = no_progress) -> Model:
    """The same for rows that are never held at once. Scaling, nodes, C and fusion come from the sample."""
    _check_recipe(stream.sample, recipe)
    if math.inf == recipe.C:
        raise DataError("The pseudo-inverse needs every row in memory, and this input is streamed. Give a finite C.")
    return _fit(merge_repeats(usable_rows(stream.sample)), stream, stream.n_rows, recipe, progress)


def _check_recipe(data: Dataset, recipe: Recipe) -> None:
    if (recipe.n_members or 1) > MAX_MEMBERS:
        raise DataError(f"The model would have {recipe.n_members:,} members, and the limit is {MAX_MEMBERS}.")
    if data.schema.task == "regression":
        if recipe.fusion == "vote":
            raise DataError("Members cannot vote on a number. For regression, use the fusion choquet or mean.")
        if recipe.density_sum not in (None, 1):
            raise DataError("For regression the densities must sum to 1, since any other sum biases the result.")


def _fit(sample: Dataset, stream: Stream | None, n_rows: int, recipe: Recipe, progress: Progress) -> Model:
    by_class = class_weights(sample, recipe)
    rows = usable_rows(apply_class_weights(sample, by_class))
    auto, coding = recipe.method == "auto", TargetCoding.of(rows)
    transforms = robust_transforms(rows) if auto else range_transforms(rows)
    outline = Model(rows.schema, transforms, (), Fusion("none", (1.0,)), None, coding.center, coding.scale)
    require_within_limits(outline.n_inputs, coding.n_outputs, [1], "Leave out some columns.")
    posing = Posing(transforms, coding, by_class)
    # A published member's β is too ill-conditioned to round, and an updatable one's must stay exact.
    may_round = auto and not recipe.updatable
    budget = None
    if recipe.max_size is not None:
        kind = fusion_kind(recipe, rows.schema.task == "classification")
        budget = Budget(recipe.max_size, outline, kind, ALL_PRECISIONS if may_round else ("float32",))
    while True:
        draft = (draft_auto if auto else draft_published)(outline, rows, recipe, budget, progress)
        model = draft.model if stream is None else _solve_on_stream(draft, stream, posing, recipe)
        if may_round:
            model = _rounded(
                model, posing(sample.take(slice(None, None, math.ceil(len(sample) / _ROUNDING_ROWS)))).inputs
            )
        model = replace(model, training={"method": recipe.method, "rows": n_rows, **model.training})
        if budget is None or budget.admits(model):
            progress("done", 1.0)
            return model


def _solve_on_stream(draft: Draft, stream: Stream, posing: Posing, recipe: Recipe) -> Model:
    model = draft.model
    layers = [nodes_of(member) for member in model.members]
    by_ridge, by_logistic = (
        [i for i, s in enumerate(draft.solvers) if s == solver] for solver in ("ridge", "logistic")
    )
    sums = ridge_sums(stream, posing, [layers[i] for i in by_ridge])
    solutions = {
        i: CholeskyRidge(total, draft.ridges[i], draft.intercept).solution
        for i, total in zip(by_ridge, sums, strict=True)
    }
    # The draft's ridge stood against sampled rows that each weighed for many. Rare classes need it taken back.
    easing = len(stream.sample) / stream.n_rows if recipe.C in (None, "loo") else 1.0
    solved = logistic_solutions(
        stream,
        posing,
        [layers[i] for i in by_logistic],
        [solution_of(model.members[i]) for i in by_logistic],
        [draft.ridges[i] * easing for i in by_logistic],
    )
    solutions.update(zip(by_logistic, solved, strict=True))
    model = replace(model, members=tuple(make_member(nodes, solutions[i]) for i, nodes in enumerate(layers)))
    if not recipe.updatable:
        return model
    memory = Memory(sums, np.array(draft.ridges), draft.intercept, draft.merits, posing.class_weights)
    return replace(model, state=memory.to_state())


def _rounded(model: Model, inputs: Floats) -> Model:
    """The model at its own precision, arranged so that int8 would lose little. `inputs` [n, d] are typical."""
    members = []
    for member in model.members:
        nodes, solution = nodes_of(member), solution_of(member)
        if member.activation == "relu" and model.precision != "float16":
            factors = relu_balance(member.beta)
            nodes = replace(nodes, weights=nodes.weights * factors, bias=nodes.bias * factors)
            solution[:-1] /= factors[:, None]
        if model.precision == "int8":
            solution = round_with_feedback(solution, nodes(inputs))
        members.append(make_member(nodes, solution))
    return round_weights(replace(model, members=tuple(members)), model.precision)
