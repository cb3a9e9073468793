"""Solving one published ELM: choosing C, and predicting rows that the solution has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from elmedge.dataset import Examples
from elmedge.recipe import Ridge
from elmedge.solvers.precision import Float32Check
from elmedge.solvers.ridge import CholeskyRidge, DualPath, PrimalPath, pseudo_inverse
from elmedge.solvers.sums import BLOCK_ROWS, accumulate, float32_suffices
from elmedge.validation.folds import Fold, held_rows
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.parts import Head, Layer

# C from 1e6 down to 1e-3, two steps a decade.
RIDGES = 10.0 ** np.arange(-6, 3.1, 0.5)
_ROWS_FOR_CHOOSING_C = 10_000


@dataclass(frozen=True, eq=False)
class RidgeMember:
    solution: Floats  # [m + 1, k]
    ridge: float
    held_out: Floats  # [rows asked for, k]


def fit_leave_one_out(
    layer: Layer, examples: Examples, C: Ridge, rows: Ints, head: Head, sharpening: float
) -> RidgeMember:
    """Solve on every row, and predict each of `rows` as the fit without it would."""
    if math.inf == C:
        solution, held_out = pseudo_inverse(layer(examples.inputs), examples.targets, examples.weights)
        return RidgeMember(solution, 0.0, held_out[rows])
    given = None if C is None or C == "loo" else 1 / C
    left_out: Callable[[Ints, Floats], Floats]
    path: DualPath | PrimalPath
    if len(layer) >= len(examples):
        path = dual = DualPath(layer(examples.inputs), examples.targets, examples.weights)

        def left_out(sampled: Ints, ridges: Floats) -> Floats:
            return dual.leave_one_out(ridges)[:, sampled]

    elif given is not None:
        return _fit_at(layer, examples, given, rows)
    else:
        sums = accumulate(layer, examples)
        path = primal = PrimalPath.from_sums(sums, intercept=False)

        def left_out(sampled: Ints, ridges: Floats) -> Floats:
            parts = [
                primal.leave_one_out(layer(b.inputs), b.targets, b.weights, ridges) for b in _blocks(examples, sampled)
            ]
            return np.concatenate(parts, axis=1)

    ridges = _safe_ridges(path, layer, examples, head, sharpening) if given is None else np.array([given])
    ridge = float(ridges[0])
    if C == "loo":
        sampled = np.arange(0, len(examples), math.ceil(len(examples) / _ROWS_FOR_CHOOSING_C))
        errors = list(map(examples.take(sampled).squared_error, left_out(sampled, ridges)))
        ridge = float(ridges[np.argmin(errors)])
    return RidgeMember(path.solution(ridge), ridge, left_out(rows, np.array([ridge]))[0])


def fit_folds(
    layer: Layer, examples: Examples, C: Ridge, folds: list[Fold], head: Head, sharpening: float
) -> RidgeMember:
    """The same, where neighbouring rows would vouch for each other: predictions are for the folds' held rows."""
    sums = accumulate(layer, examples)
    given = None if C is None or C == "loo" else 1 / C
    ridges = np.array([given])
    if given is None:
        ridges = _safe_ridges(PrimalPath.from_sums(sums, intercept=False), layer, examples, head, sharpening)
        ridges = ridges if C == "loo" else ridges[:1]
    parts = []
    for fold in folds:
        train, hidden = examples.take(fold.train), layer(examples.inputs[fold.held])
        path = PrimalPath.from_sums(accumulate(layer, train), intercept=False)
        parts.append(np.array([Linear.of(path.solution(ridge))(hidden) for ridge in ridges]))
    held_out = np.concatenate(parts, axis=1)
    best = np.argmin(list(map(examples.take(held_rows(folds)).squared_error, held_out)))
    ridge = float(ridges[best])
    final = fit_leave_one_out(layer, examples, 1 / ridge if ridge else math.inf, np.arange(1), head, sharpening)
    return RidgeMember(final.solution, ridge, held_out[best])


def _safe_ridges(
    path: DualPath | PrimalPath, layer: Layer, examples: Examples, head: Head, sharpening: float
) -> Floats:
    """The ridges from the first at which float32 keeps parity with a margin."""
    check = Float32Check(layer, examples.inputs, head)
    first = next((i for i, ridge in enumerate(RIDGES) if check.passes(path.solution(ridge) * sharpening)), -1)
    return RIDGES[first:]


def _fit_at(layer: Layer, examples: Examples, ridge: float, rows: Ints) -> RidgeMember:
    narrow = len(examples) > BLOCK_ROWS and float32_suffices(layer, examples.inputs, examples.weights, ridge)
    dtype = np.float32 if narrow else np.float64
    sums = accumulate(layer, replace(examples, inputs=examples.inputs.astype(dtype, copy=False)), dtype)
    solver = CholeskyRidge(sums, ridge, intercept=False)
    parts = [solver.leave_one_out(layer(b.inputs.astype(dtype)), b.targets, b.weights) for b in _blocks(examples, rows)]
    return RidgeMember(solver.solution, ridge, np.concatenate(parts))


def _blocks(examples: Examples, rows: Ints) -> list[Examples]:
    return [examples.take(rows[start : start + BLOCK_ROWS]) for start in range(0, len(rows), BLOCK_ROWS)]
