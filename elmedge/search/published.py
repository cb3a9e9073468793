"""The three published methods: ELM, MV-ELM and FI-ELM."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elmedge.dataset import Examples
from elmedge.recipe import Ridge
from elmedge.search.budget import blank_dense, require_within_limits
from elmedge.search.candidates import Candidate, Ensemble, Setting
from elmedge.solvers.ridge import Float32Check, SumsPath, SvdPath
from elmedge.validation.folds import Fold, describe_folds, held_rows, make_folds
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Head, Layer

_MEMBERS, _HIDDEN_RANGE = 5, (5.0, 10.0)
# Where no density depends on it, the validation score needs no more rows than this.
_ROWS_FOR_SCORE = 1_000
# About the temperature that calibration gives ridge outputs, which magnifies their rounding errors with them.
_USUAL_TEMPERATURE = 0.05
# C from 1e6 down to 1e-3, two steps a decade.
RIDGES = 10.0 ** np.arange(-6, 3.1, 0.5)
_ROWS_FOR_CHOOSING_C = 10_000


def choose_published(setting: Setting) -> Ensemble:
    data, examples, objective, recipe = setting.rows, setting.examples, setting.objective, setting.recipe
    rng, d, activation = np.random.default_rng(recipe.seed), examples.inputs.shape[1], recipe.activation or "sigmoid"
    layers = [Dense(activation, rng.uniform(-1, 1, (d, m)), rng.uniform(-1, 1, m)) for m in _sizes(setting, rng)]

    folds = make_folds(data, 5, rng) if data.groups is not None or data.times is not None else []
    rows: Ints = np.arange(len(data))
    how = "leave-one-out"
    if folds:
        rows, how = held_rows(folds), describe_folds(data, folds)
    elif len(layers) == 1 and len(data) > 5 * _ROWS_FOR_SCORE and not recipe.promises:
        rows, how = rng.choice(rows, _ROWS_FOR_SCORE, replace=False), f"leave-one-out on {_ROWS_FOR_SCORE:,} rows"
    sharpening = 1 / _USUAL_TEMPERATURE if recipe.calibrated and data.schema.classes else 1.0
    sharpening /= min(2.0, len(layers) ** 0.5)  # Members' rounding errors are independent, and fusion averages them.
    held, head, candidates = examples.take(rows), objective.plain_head(), []
    for i, layer in enumerate(layers):
        setting.progress(f"member {i + 1} of {len(layers)}", i / len(layers))
        fit = fit_ridge(layer, examples, recipe.C, rows, head, sharpening, folds)
        member, judged = Member(layer, Linear.of(fit.solution)), objective.judge(fit.held_out, held)
        candidates.append(Candidate("random", member, judged, "ridge", fit.ridge, intercept=False, solved=True))
    return Ensemble(tuple(candidates), rows, how)


def _sizes(setting: Setting, rng: np.random.Generator) -> list[int]:
    (rows, d), k, recipe = setting.examples.inputs.shape, setting.objective.n_outputs, setting.recipe
    count, asked = 1 if recipe.method == "elm" else recipe.n_members or _MEMBERS, recipe.asked_nodes(d)
    low, high = asked or (int(_HIDDEN_RANGE[0] * d), int(_HIDDEN_RANGE[1] * d))
    if recipe.method != "fi-elm":
        low = high = (low + high) // 2
    cap = high if asked else min(high, max(1, rows // 4))
    advice = f"With {d:,} inputs, set a smaller --hidden or --hidden-range, or use --method auto."
    require_within_limits(d, k, [cap] * count, advice, recipe.updatable)
    cap = setting.budget.most_nodes(lambda m: [blank_dense(d, m, k)] * count, low if asked else 1, cap)
    return [min(int(m), cap) for m in rng.integers(low, high + 1, size=count)]


class RidgeMember(NamedTuple):
    solution: Floats  # [m + 1, k]
    ridge: float
    held_out: Floats  # [rows asked for, k]


def fit_ridge(
    layer: Layer, examples: Examples, C: Ridge, rows: Ints, head: Head, sharpening: float, folds: Sequence[Fold] = ()
) -> RidgeMember:
    """Solve on every row, and predict each of `rows` as the fit without it would.

    Where neighbouring rows would vouch for each other, `rows` are those that `folds` hold out, a fold at a time.
    """
    given = None if C is None or C == "loo" else 1 / C

    def path_of(part: Examples) -> SumsPath | SvdPath:
        if given == 0 or len(layer) >= len(part):
            return SvdPath(layer(part.inputs), part.targets, part.weights)
        return SumsPath(layer, part, given)

    path, in_folds = path_of(examples), [path_of(examples.take(fold.train)) for fold in folds]

    def held_out(ridge: float, asked: Ints) -> Floats:
        if not folds:
            return path.leave_one_out(ridge, asked)
        members = (Member(layer, Linear.of(each.solution(ridge))) for each in in_folds)
        return np.vstack([member(examples.inputs[fold.held]) for member, fold in zip(members, folds, strict=True)])

    if (ridge := given) is None:
        check = Float32Check(layer, examples.inputs, head)
        ridge = float(next((r for r in RIDGES if check.passes(path.solution(r) * sharpening)), RIDGES[-1]))
    if C == "loo":
        sampled = rows if folds else np.arange(0, len(examples), math.ceil(len(examples) / _ROWS_FOR_CHOOSING_C))
        safe, error = RIDGES[RIDGES.searchsorted(ridge) :], examples.take(sampled).squared_error
        ridge = float(min(safe, key=lambda r: error(held_out(r, sampled))))
    return RidgeMember(path.solution(ridge), ridge, held_out(ridge, rows))
