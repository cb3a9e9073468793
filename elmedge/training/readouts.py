"""Solving the readouts of chosen layers on every row, in memory or in passes over a stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, cast

import numpy as np
from scipy.linalg import block_diag

from elmedge.dataset import Examples, Totals
from elmedge.search.candidates import Candidate, Ensemble
from elmedge.search.rule_search import RulesCandidate
from elmedge.solvers import logistic
from elmedge.solvers.ridge import CholeskyRidge, Float32Check, whitening
from elmedge.solvers.sums import Sums, accumulate
from elmedge.training.cell_readouts import solve_rules
from elmedge.training.encoder import EncodedRows
from elmedge.training.strongest_rules import strongest_rules
from elmedge_exporters.rounding import rounded_matrices
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Layer, Precision, Weighted
from elmedge_runtime.model.rules import Rules

# The logistic solver's most steps, and the gain at which it stops: in memory, and then in passes over a stream.
# Those start from the solution on the sample, and by then a pass gains too little to be worth reading the rows for.
_IN_MEMORY, _IN_PASSES = (25, 5e-4), (16, 4e-6)
_STREAM_HESSIAN_ROWS = 10_000
_CACHED_ROWS = 512


@dataclass(frozen=True, eq=False)
class Solved:
    member: Member
    ridge: float
    sums: Sums | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What it adds to the model's `training`."""


def solve_readouts(ensemble: Ensemble, rows: EncodedRows, keep_sums: bool) -> list[Solved]:
    """Members of one solver share their passes."""
    candidates = [
        replace(candidate, member=_stored(candidate.member, ensemble.precision)) for candidate in ensemble.candidates
    ]
    done = rows.stream is None and not keep_sums
    solved = {
        candidate: Solved(candidate.member, candidate.ridge) for candidate in candidates if candidate.solved and done
    }
    for name, solver in SOLVERS.items():
        if waiting := [candidate for candidate in candidates if candidate.solver == name and candidate not in solved]:
            solved.update(zip(waiting, solver(waiting, rows), strict=True))
    return [replace(solved[candidate], member=_stored(solved[candidate].member, "float32")) for candidate in candidates]


def _stored(member: Member, precision: Precision) -> Member:
    """In float64, as a file gives it back. A layer is rounded before its readout is solved, which makes up for it."""
    if precision != "float32":
        member = member.changed(lambda part: rounded_matrices(part, precision) if part is member.layer else {})
    return member.changed(_widened)


def _widened(part: Weighted) -> dict[str, Array]:
    arrays = {name: value for name, value in vars(part).items() if isinstance(value, np.ndarray)}
    return {name: np.array(value, np.result_type(value, int), order="C") for name, value in arrays.items()}


def _solve_ridge(candidates: Sequence[Candidate], rows: EncodedRows) -> list[Solved]:
    totals = rows.total(partial(_sums, tuple(candidate.member.layer for candidate in candidates)), "summing rows")
    solved = []
    for candidate, sums in zip(candidates, totals.parts, strict=True):
        if candidate.copies is not None:
            sums += candidate.copies
        if rows.stream is not None and candidate.ridge_is_free:
            # The sample settles the ridge. The stream's sums differ in their last bits with the order of adding,
            # which is enough to tip the float32 check, and a cluster would then give another model.
            on_sample = partial(_ridge_solution, accumulate(candidate.member.layer, rows.sample), candidate.intercept)
            candidate = replace(candidate, ridge=_float32_safe(candidate, rows, on_sample).ridge, ridge_is_free=False)
        solved.append(
            replace(_float32_safe(candidate, rows, partial(_ridge_solution, sums, candidate.intercept)), sums=sums)
        )
    return solved


def _sums(layers: tuple[Layer, ...], examples: Examples) -> Totals:
    return Totals(tuple(accumulate(layer, examples) for layer in layers))


def _ridge_solution(sums: Sums, intercept: bool, ridge: float) -> Floats:
    return CholeskyRidge(sums, ridge, intercept).solution


def _float32_safe(candidate: Candidate, rows: EncodedRows, solve: Callable[[float], Floats]) -> Solved:
    """At the candidate's ridge, raised if it is free and float32 could not keep parity."""
    layer, ridge, solution = candidate.member.layer, candidate.ridge, solve(candidate.ridge)
    if candidate.ridge_is_free:
        check = Float32Check(layer, rows.sample.inputs, rows.encoder.objective.plain_head())
        while ridge < 1e4 * candidate.ridge and not check.passes(solution / candidate.held.temperature):
            solution = solve(ridge := 4 * ridge)
    return Solved(Member(layer, Linear.of(solution)), ridge)


def _solve_logistic(candidates: Sequence[Candidate], rows: EncodedRows) -> list[Solved]:
    sample, rng, solved, hessians = rows.sample, np.random.default_rng(0), [], []
    onehot, unit = np.ascontiguousarray(sample.targets.T, np.float32), float(sample.weights.mean())
    weights = (sample.weights / unit).astype(np.float32)
    for candidate in candidates:
        design = logistic.design_matrix(candidate.member.layer, sample.inputs)
        start = _solution(candidate.member).astype(np.float32)
        solve = partial(logistic.solve, start, (design, onehot, weights), logistic.hessian(start, design, weights, rng))
        solved.append(_float32_safe(candidate, rows, lambda ridge, solve=solve: solve(ridge / unit, *_IN_MEMORY)))  # type: ignore[misc]
        if rows.stream is not None:
            hessians.append(
                unit * logistic.hessian(_solution(solved[-1].member), design, weights, rng, _STREAM_HESSIAN_ROWS)
            )
    if rows.stream is None:
        return solved
    # A searched ridge stood against sampled rows that each weighed for many. Rare classes need that taken back.
    easing = len(rows.stream.sample) / rows.stream.n_rows if candidates[0].ridge_is_free else 1.0
    return _logistic_passes(solved, hessians, easing, rows)


def _logistic_passes(starts: list[Solved], hessians: list[Floats], easing: float, rows: EncodedRows) -> list[Solved]:
    """The members' solutions over the whole stream, as one separable problem."""
    layers, ridges = tuple(first.member.layer for first in starts), [first.ridge * easing for first in starts]
    white = block_diag(*map(whitening, hessians, ridges))
    penalty = np.vstack(list(map(logistic.penalties, map(len, layers), ridges)))
    edges, passes = np.cumsum([len(layer) + 1 for layer in layers])[:-1], count(1)

    def measure(joined: Floats) -> logistic.Slope:
        solutions = tuple(np.vsplit(joined.astype(np.float32), edges))
        return rows.total(partial(_slope, layers, solutions), f"pass {next(passes)} over the rows")

    start = np.vstack([_solution(first.member) for first in starts]).astype(np.float64)
    solutions = np.vsplit(logistic.minimise(measure, start, penalty, white, *_IN_PASSES), edges)
    return [
        Solved(Member(first.member.layer, Linear.of(solution)), first.ridge)
        for first, solution in zip(starts, solutions, strict=True)
    ]


def _slope(layers: tuple[Layer, ...], solutions: tuple[Floats, ...], examples: Examples) -> logistic.Slope:
    loss, gradients = 0.0, [np.zeros(solution.shape) for solution in solutions]
    # One buffer serves every H: on a Dask worker, freeing and allocating it costs more than the arithmetic.
    buffer = np.empty(max(map(len, solutions)) * _CACHED_ROWS, np.float32)
    for start in range(0, len(examples), _CACHED_ROWS):
        chunk = examples.take(slice(start, start + _CACHED_ROWS))
        onehot, weights = np.ascontiguousarray(chunk.targets.T, np.float32), chunk.weights.astype(np.float32)
        for layer, solution, gradient in zip(layers, solutions, gradients, strict=True):
            design = logistic.design_matrix(layer, chunk.inputs, buffer)
            slope = logistic.cross_entropy(solution, design, onehot, weights)
            loss += slope.loss
            gradient += slope.gradient
    return logistic.Slope(loss, np.vstack(gradients))


def _solve_cells(candidates: Sequence[Candidate], rows: EncodedRows) -> list[Solved]:
    (candidate,) = candidates
    strongest = strongest_rules(cast(Rules, candidate.member.layer), rows.unencoded, rows.sample.targets)
    return [Solved(solve_rules(cast(RulesCandidate, candidate), rows), candidate.ridge, facts={"rules": strongest})]


def _solution(member: Member) -> Floats:
    return cast(Linear, member.readout).solution


SOLVERS: dict[str, Callable[[Sequence[Candidate], EncodedRows], list[Solved]]] = {
    "ridge": _solve_ridge,
    "logistic": _solve_logistic,
    "cells": _solve_cells,
}
