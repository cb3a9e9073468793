"""Solving a rules member's β on every row, in memory or in passes over a stream."""

from functools import partial
from itertools import count
from typing import cast

import numpy as np
from scipy import sparse

from elmedge.dataset import Dataset
from elmedge.search.rule_search import RulesCandidate
from elmedge.solvers.cells import Loss, cell_sums, solve_cells
from elmedge.solvers.logistic import Slope, minimise
from elmedge.tasks.objective import Objective
from elmedge.training.encoder import EncodedRows
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.rules import Lookup, Rules

_PASSES, _TOLERANCE = 8, 5e-4
_BLOCK_ROWS = 1 << 14
# The ridge grows by this much with each table, in units of a row's curvature.
_RIDGE_PER_TABLE = 0.5


def solve_rules(candidate: RulesCandidate, rows: EncodedRows) -> Member:
    layer, sample = cast(Rules, candidate.member.layer), rows.sample
    loss = Loss.of(sample.targets, sample.weights / sample.weights.mean(), bool(rows.unencoded.schema.classes))
    solution = solve_cells(layer.cells(rows.unencoded.features), 1 << layer.depth, loss, candidate.schedule)
    if rows.stream is not None:
        solution = _take_in_stream(layer, solution, rows)
    return Member(layer, Lookup.of(solution))


def _take_in_stream(layer: Rules, start: Floats, rows: EncodedRows) -> Floats:
    """The solution [m + 1, k] on the sample, moved by the rows outside it.

    It owes its smoothness to stopping early, which no ridge towards zero can match. So the ridge pulls towards it,
    and the sample's own gradient, which it has already answered as far as is wise, is taken out.
    """
    stream, objective, passes = rows.stream, rows.encoder.objective, count(1)
    assert stream is not None
    answered = _slope(layer, start, objective, rows.unencoded).gradient * (len(stream.sample) / stream.n_rows)
    loss = Loss.of(rows.sample.targets, rows.sample.weights, bool(rows.unencoded.schema.classes))
    cells = layer.cells(rows.unencoded.features)
    _, curvature = loss.slopes(loss.outputs(start, cells))
    ridge = _RIDGE_PER_TABLE * len(cells) * float(curvature.sum()) / (len(curvature) * stream.n_rows) + 1e-12
    # A row moves a cell in every table at once, so the Hessian is far steeper than its diagonal.
    diagonal = len(cells) / 4 * cell_sums(cells, 1 << layer.depth, curvature.mean(axis=0)[None])[:, 0]

    def measure(change: Floats) -> Slope:
        slope = stream.total(partial(_slope, layer, start + change, objective), f"pass {next(passes)} for the rules")
        return Slope(slope.loss - float(np.vdot(answered, change)), slope.gradient - answered)

    white = sparse.diags(1 / np.sqrt(diagonal + ridge))
    return start + minimise(measure, np.zeros(start.shape), np.full((1, 1), ridge), white, _PASSES, _TOLERANCE)


def _slope(layer: Rules, solution: Floats, objective: Objective, block: Dataset) -> Slope:
    total = Slope(0.0, np.zeros(solution.shape))
    for start in range(0, len(block), _BLOCK_ROWS):
        chunk = block.take(slice(start, start + _BLOCK_ROWS))
        loss = Loss.of(objective.encode(chunk.targets), objective.weights(chunk), bool(chunk.schema.classes))
        cells = layer.cells(chunk.features)
        outputs = loss.outputs(solution, cells)
        gradient = cell_sums(cells, 1 << layer.depth, loss.slopes(outputs)[0])
        total += Slope(loss.value(outputs), -loss.all_outputs(gradient.T).T)
    return total
