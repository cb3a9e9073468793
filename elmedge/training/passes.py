"""Solving a model's output weights on all the rows of a stream, with its nodes as they are."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count

import numpy as np
from scipy.linalg import block_diag

from elmedge.dataset import Dataset, Stream, Total, Totals
from elmedge.nodes.selection import importance_sample, whitening
from elmedge.recipe import Progress
from elmedge.solvers import logistic
from elmedge.solvers.sums import BLOCK_ROWS, Nodes, Sums, accumulate
from elmedge.training.problem import Posing, Problem
from elmedge.training.rows import weights_of
from elmedge_runtime.arrays import Floats

# The start is the solution on the sample, and by then a pass gains too little to be worth reading the rows for.
_MOST_PASSES, _TOLERANCE = 16, 5e-5
_HESSIAN_ROWS = 10_000
_CACHED_ROWS = 512
_ENCODED_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class HeldStream:
    """Rows in memory, read as a Stream."""

    data: Dataset
    sample: Dataset
    progress: Progress

    @property
    def n_rows(self) -> int:
        return len(self.data)

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        self.progress(label, 0.95)
        return measure(self.data)


def sample_of(data: Dataset, size: int, rng: np.random.Generator) -> Dataset:
    """About `size` of the rows, rare classes more densely, each weighted by how many it stands for."""
    importance = np.ones(len(data))
    if data.schema.task == "classification":
        importance = np.maximum(1.0, 0.2 * len(data) / data.schema.n_outputs / np.bincount(data.targets)[data.targets])
    rows, stands_for = importance_sample(importance, size, rng)
    return replace(data.take(rows), weights=weights_of(data)[rows] * stands_for)


def pieces(block: Dataset, posing: Posing) -> Iterator[Problem]:
    """A block as Problems small enough that one-hot columns cannot exhaust memory."""
    step = max(BLOCK_ROWS, _ENCODED_CELLS // (block.schema.n_outputs + block.width))
    return (posing(block.take(slice(start, start + step))) for start in range(0, len(block), step))


def ridge_sums(stream: Stream, posing: Posing, layers: Sequence[Nodes]) -> tuple[Sums, ...]:
    """Each layer's sums over the whole stream, in one pass."""
    return stream.total(partial(_block_sums, posing, tuple(layers)), "summing rows").parts if layers else ()


def _block_sums(posing: Posing, layers: tuple[Nodes, ...], block: Dataset) -> Totals:
    return reduce(
        operator.add,
        (
            Totals(tuple(accumulate(nodes, p.inputs, p.targets, p.weights) for nodes in layers))
            for p in pieces(block, posing)
        ),
    )


def logistic_solutions(
    stream: Stream, posing: Posing, layers: Sequence[Nodes], starts: Sequence[Floats], ridges: Sequence[float]
) -> list[Floats]:
    """Each layer's solution [m + 1, k] over the whole stream. They share passes, as one separable problem."""
    if not layers:
        return []
    sample = posing(stream.sample)
    coefficients = [logistic.to_coefficients(start) for start in starts]
    whites = [
        whitening(_hessian(nodes, start, sample), ridge)
        for nodes, start, ridge in zip(layers, coefficients, ridges, strict=True)
    ]
    penalty = np.concatenate(
        [logistic.penalties(len(nodes), ridge) for nodes, ridge in zip(layers, ridges, strict=True)]
    )
    edges, passes = np.cumsum([1 + len(nodes) for nodes in layers])[:-1], count(1)

    def measure(joined: Floats) -> logistic.Slope:
        parts = tuple(part.astype(np.float32) for part in np.hsplit(joined, edges))
        return stream.total(partial(_block_slope, posing, tuple(layers), parts), f"pass {next(passes)} over the rows")

    joined = logistic.minimise(measure, np.hstack(coefficients), penalty, block_diag(*whites), _MOST_PASSES, _TOLERANCE)
    return [logistic.to_solution(part) for part in np.hsplit(joined, edges)]


def _hessian(nodes: Nodes, coefficients: Floats, sample: Problem) -> Floats:
    """A guess at the whole stream's Hessian [1 + m, 1 + m], from the sample, whose weights stand for it."""
    blocks = np.array_split(sample.inputs, math.ceil(len(sample) / BLOCK_ROWS))
    logits = np.hstack([coefficients.astype(np.float32) @ nodes.design(block) for block in blocks])
    bend = logistic.curvature(logistic.posteriors(logits)) * sample.weights
    rows, stands_for = importance_sample(bend, _HESSIAN_ROWS, np.random.default_rng(0))
    weighted = nodes.design(sample.inputs[rows]) * np.sqrt(bend[rows] * stands_for, dtype=np.float32)
    gram: Floats = weighted @ weighted.T
    return gram


def _block_slope(
    posing: Posing, layers: tuple[Nodes, ...], coefficients: tuple[Floats, ...], block: Dataset
) -> logistic.Slope:
    loss, gradients = 0.0, [np.zeros(part.shape) for part in coefficients]
    # One buffer serves every H: on a Dask worker, freeing and allocating it costs more than the arithmetic.
    buffer = np.empty((1 + max(map(len, layers))) * _CACHED_ROWS, np.float32)
    for piece in pieces(block, posing):
        for start in range(0, len(piece), _CACHED_ROWS):
            rows = piece.take(slice(start, start + _CACHED_ROWS))
            onehot, weights = np.ascontiguousarray(rows.targets.T, np.float32), rows.weights.astype(np.float32)
            for nodes, part, gradient in zip(layers, coefficients, gradients, strict=True):
                design = buffer[: part.shape[1] * len(rows)].reshape(-1, len(rows))
                design[0] = 1
                nodes.fill(design[1:], rows.inputs)
                slope = logistic.cross_entropy(part, design, onehot, weights)
                loss += slope.loss
                gradient += slope.gradient
    return logistic.Slope(loss, np.hstack(gradients))
