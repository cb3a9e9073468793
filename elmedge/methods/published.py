"""The three published methods: ELM, MV-ELM and FI-ELM."""

from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.fusion.calibration import Truth, fit_temperature
from elmedge.methods.ensemble import common_temperature
from elmedge.methods.ridge_member import fit_folds, fit_leave_one_out
from elmedge.recipe import Progress, Recipe
from elmedge.solvers.sums import Nodes
from elmedge.training.budget import Budget
from elmedge.training.draft import Draft, member_facts
from elmedge.training.folds import describe_folds, make_folds
from elmedge.training.fusing import fusion_kind, make_fusion
from elmedge.training.problem import Problem, coding_of, make_member
from elmedge.training.rows import require_within_limits, state_bytes
from elmedge.training.sizes import asked_sizes, node_range
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.forward import softmax
from elmedge_runtime.model.fusion import fuse
from elmedge_runtime.model.model import Fusion, Model

MEMBERS, HIDDEN_RANGE, DENSITY_SUM = 5, (5.0, 10.0), 0.5
# Where no density depends on it, the validation score needs no more rows than this.
_ROWS_FOR_SCORE = 1_000
# About how much calibration will magnify ridge outputs, and their rounding errors with them.
_CALIBRATED_SHARPNESS = 20.0


def draft_published(outline: Model, data: Dataset, recipe: Recipe, budget: Budget | None, progress: Progress) -> Draft:
    rng, coding, d = np.random.default_rng(recipe.seed), coding_of(outline), outline.n_inputs
    sizes = _member_sizes(recipe, d, data, budget, rng)
    problem = Problem.of(data, outline.transforms, coding)
    activation = recipe.activation or "sigmoid"
    layers = [Nodes(activation, rng.uniform(-1, 1, (d, m)), rng.uniform(-1, 1, m)) for m in sizes]

    folds = make_folds(data, 5, rng) if data.groups is not None or data.times is not None else []
    rows, how = np.arange(len(data)), "leave-one-out"
    if folds:
        rows, how = np.concatenate([fold.held for fold in folds]), describe_folds(data, folds)
    elif len(sizes) == 1 and len(data) > 5 * _ROWS_FOR_SCORE:
        rows, how = rng.choice(rows, _ROWS_FOR_SCORE, replace=False), f"leave-one-out on {_ROWS_FOR_SCORE:,} rows"
    sharpening = _CALIBRATED_SHARPNESS if recipe.updatable and problem.classes else 1.0
    sharpening /= min(2.0, len(layers) ** 0.5)  # Members' rounding errors are independent, and fusion averages them.
    fits = []
    for i, nodes in enumerate(layers):
        progress(f"member {i + 1} of {len(layers)}", i / len(layers))
        fits.append(
            fit_folds(nodes, problem, recipe.C, folds, sharpening)
            if folds
            else fit_leave_one_out(nodes, problem, recipe.C, rows, sharpening)
        )

    held, outputs = problem.take(rows), np.array([fit.held_out for fit in fits])
    merits = np.array([held.merit(one) for one in outputs])
    density_sum = (recipe.density_sum or DENSITY_SUM) if problem.classes else 1.0
    fusion = make_fusion(fusion_kind(recipe, problem.classes), merits, density_sum)
    temperatures = _calibrate(outputs, held, fusion) if recipe.updatable and problem.classes else None
    if temperatures is not None:
        outputs /= np.array(temperatures)[:, None, None]
    fused = fuse(softmax(outputs) if problem.classes else outputs, fusion)
    training = {
        "validation": {**held.score(fused, coding), "how": how},
        "members": [member_facts("random", "ridge", fit.ridge) for fit in fits],
    }
    members = tuple(make_member(nodes, fit.solution) for nodes, fit in zip(layers, fits, strict=True))
    return Draft(
        replace(outline, members=members, fusion=fusion, temperatures=temperatures, training=training),
        solvers=tuple("ridge" for _ in fits),
        ridges=tuple(fit.ridge for fit in fits),
        intercept=False,
        merits=merits,
    )


def _calibrate(outputs: Floats, held: Problem, fusion: Fusion) -> tuple[float, ...]:
    """Each member's temperature, from its held-out outputs [l, n, k]."""
    truth, logits = Truth.of(held.targets, held.weights), outputs.transpose(0, 2, 1)
    alone = np.array([fit_temperature(one, truth)[0] for one in logits])
    return tuple((alone * common_temperature(logits / alone[:, None, None], truth, fusion)).tolist())


def _member_sizes(recipe: Recipe, d: int, data: Dataset, budget: Budget | None, rng: np.random.Generator) -> list[int]:
    count = 1 if recipe.method == "elm" else recipe.n_members or MEMBERS
    asked = asked_sizes(recipe, d)
    low, high = asked or node_range(HIDDEN_RANGE, d)
    if recipe.method != "fi-elm":
        low = high = (low + high) // 2
    cap = high if asked else min(high, max(1, len(data) // 4))
    advice = f"With {d:,} inputs, set a smaller --hidden or --hidden-range, or use --method auto."
    k, most = data.schema.n_outputs, [cap] * count
    require_within_limits(d, k, most, advice, state_bytes(most, k) * recipe.updatable)
    if budget is not None:
        budget.require_room([low if asked else 1] * count)
        cap = min(cap, budget.most_nodes(count) // count)
    return [min(int(m), cap) for m in rng.integers(low, high + 1, size=count)]
