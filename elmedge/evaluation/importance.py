"""Permutation importance: how much worse a model does when one column, or channel, is shuffled among the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.schema import Schema

# Each column costs a prediction of every sampled row, so wide rows and long windows are sampled more thinly.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 2_000, 50, 20_000_000
_MOST_ROUNDS = 5
_SAMPLE_COST = 20
"""A window's sample passes through hundreds of filters, and costs as much as this many cells of a row."""


@dataclass(frozen=True)
class Importance:
    metric: str
    rows: int
    columns: list[tuple[str, float]]
    """Each name, and by how much the metric worsens; the most important first."""


def sample_size(schema: Schema) -> int:
    cells = len(schema.columns) * math.prod(schema.shape) * (_SAMPLE_COST if schema.window else 1)
    return int(np.clip(_MOST_CELLS // cells, _FEWEST_ROWS, _MOST_ROWS))


def worsening(loss: Callable[[Floats], float], features: Floats, rounds: int) -> Floats:
    """The mean rise [columns] in the loss of features [n, columns, ...]."""
    rng, shuffled, base = np.random.default_rng(0), features.copy(), loss(features)
    orders = [rng.permutation(len(features)) for _ in range(min(rounds, _MOST_ROUNDS))]
    rises = np.zeros(features.shape[1])
    for j in range(len(rises)):
        for order in orders:
            shuffled[:, j] = features[order, j]
            rises[j] += (loss(shuffled) - base) / len(orders)
        shuffled[:, j] = features[:, j]
    return rises
