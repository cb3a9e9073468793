"""Solving one published ELM: choosing C, and predicting rows that the solution has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elmedge.recipe import Ridge
from elmedge.solvers.precision import Float32Check
from elmedge.solvers.ridge import CholeskyRidge, DualPath, PrimalPath, apply_solution, pseudo_inverse
from elmedge.solvers.sums import BLOCK_ROWS, Nodes, accumulate, float32_suffices
from elmedge.training.folds import Fold
from elmedge.training.problem import Problem
from elmedge_runtime.arrays import Floats, Ints

# C from 1e6 down to 1e-3, two steps a decade.
RIDGES = 10.0 ** np.arange(-6, 3.1, 0.5)
_ROWS_FOR_CHOOSING_C = 10_000


@dataclass(frozen=True, eq=False)
class RidgeFit:
    solution: Floats  # [m + 1, k]
    ridge: float
    held_out: Floats  # [rows asked for, k]


def fit_leave_one_out(nodes: Nodes, problem: Problem, C: Ridge, rows: Ints, sharpening: float = 1.0) -> RidgeFit:
    """Solve on every row, and predict each of `rows` as the fit without it would."""
    if math.inf == C:
        solution, held_out = pseudo_inverse(nodes(problem.inputs), problem.targets, problem.weights)
        return RidgeFit(solution, 0.0, held_out[rows])
    given = None if C is None or C == "loo" else 1 / C
    left_out: Callable[[Ints, Floats], Floats]
    path: DualPath | PrimalPath
    if len(nodes) >= len(problem):
        path = dual = DualPath(nodes(problem.inputs), problem.targets, problem.weights)

        def left_out(some: Ints, ridges: Floats) -> Floats:
            return dual.leave_one_out(ridges)[:, some]

    elif given is not None:
        return _fit_at(nodes, problem, given, rows)
    else:
        sums = accumulate(nodes, problem.inputs, problem.targets, problem.weights)
        path = primal = PrimalPath.from_sums(sums, intercept=False)

        def left_out(some: Ints, ridges: Floats) -> Floats:
            parts = [
                primal.leave_one_out(nodes(b.inputs), b.targets, b.weights, ridges) for b in _blocks(problem, some)
            ]
            return np.concatenate(parts, axis=1)

    ridges = _safe_ridges(path, nodes, problem, sharpening) if given is None else np.array([given])
    ridge = float(ridges[0])
    if C == "loo":
        some = np.arange(0, len(problem), math.ceil(len(problem) / _ROWS_FOR_CHOOSING_C))
        errors = list(map(problem.take(some).squared_error, left_out(some, ridges)))
        ridge = float(ridges[np.argmin(errors)])
    return RidgeFit(path.solution(ridge), ridge, left_out(rows, np.array([ridge]))[0])


def fit_folds(nodes: Nodes, problem: Problem, C: Ridge, folds: list[Fold], sharpening: float = 1.0) -> RidgeFit:
    """The same, where neighbouring rows would vouch for each other: predictions are for the folds' held rows."""
    sums = accumulate(nodes, problem.inputs, problem.targets, problem.weights)
    given = None if C is None or C == "loo" else 1 / C
    ridges = np.array([given])
    if given is None:
        ridges = _safe_ridges(PrimalPath.from_sums(sums, intercept=False), nodes, problem, sharpening)
        ridges = ridges if C == "loo" else ridges[:1]
    parts = []
    for fold in folds:
        train, hidden = problem.take(fold.train), nodes(problem.inputs[fold.held])
        path = PrimalPath.from_sums(accumulate(nodes, train.inputs, train.targets, train.weights), intercept=False)
        parts.append(np.array([apply_solution(hidden, path.solution(ridge)) for ridge in ridges]))
    held_out = np.concatenate(parts, axis=1)
    best = np.argmin(list(map(problem.take(np.concatenate([fold.held for fold in folds])).squared_error, held_out)))
    ridge = float(ridges[best])
    final = fit_leave_one_out(nodes, problem, 1 / ridge if ridge else math.inf, np.arange(1))
    return RidgeFit(final.solution, ridge, held_out[best])


def _safe_ridges(path: DualPath | PrimalPath, nodes: Nodes, problem: Problem, sharpening: float) -> Floats:
    """The ridges from the first at which float32 keeps parity with a margin."""
    check = Float32Check(nodes, problem.inputs, problem.classes)
    first = next((i for i, ridge in enumerate(RIDGES) if check.passes(path.solution(ridge) * sharpening)), -1)
    return RIDGES[first:]


def _fit_at(nodes: Nodes, problem: Problem, ridge: float, rows: Ints) -> RidgeFit:
    narrow = len(problem) > BLOCK_ROWS and float32_suffices(nodes, problem.inputs, problem.weights, ridge)
    dtype = np.float32 if narrow else np.float64
    sums = accumulate(nodes, problem.inputs.astype(dtype, copy=False), problem.targets, problem.weights)
    solver = CholeskyRidge(sums, ridge, intercept=False)
    parts = [solver.leave_one_out(nodes(b.inputs.astype(dtype)), b.targets, b.weights) for b in _blocks(problem, rows)]
    return RidgeFit(solver.solution, ridge, np.concatenate(parts))


def _blocks(problem: Problem, rows: Ints) -> list[Problem]:
    return [problem.take(rows[start : start + BLOCK_ROWS]) for start in range(0, len(rows), BLOCK_ROWS)]
