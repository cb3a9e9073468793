"""The three published methods: ELM, MV-ELM and FI-ELM."""

import numpy as np

from elmedge.search.budget import blank_dense, require_within_limits
from elmedge.search.candidates import Candidate, Ensemble, Setting
from elmedge.search.ridge_member import fit_folds, fit_leave_one_out
from elmedge.validation.folds import describe_folds, held_rows, make_folds
from elmedge_runtime.arrays import Ints
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member

_MEMBERS, _HIDDEN_RANGE = 5, (5.0, 10.0)
# Where no density depends on it, the validation score needs no more rows than this.
_ROWS_FOR_SCORE = 1_000
# About the temperature that calibration gives ridge outputs, which magnifies their rounding errors with them.
_USUAL_TEMPERATURE = 0.05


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
        fit = (
            fit_folds(layer, examples, recipe.C, folds, head, sharpening)
            if folds
            else fit_leave_one_out(layer, examples, recipe.C, rows, head, sharpening)
        )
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
