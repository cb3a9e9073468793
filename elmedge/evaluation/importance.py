"""Permutation importance: how much worse a model does when one column, or channel, is shuffled among the rows."""

import math
from dataclasses import dataclass

import numpy as np

from elmedge.dataset import Dataset
from elmedge.evaluation import new_scores
from elmedge.evaluation.scores import Questions
from elmedge_runtime import Predictor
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


def importance_of(predictor: Predictor, rows: Dataset, questions: Questions) -> Importance | None:
    """None if the rows have no score, or are windows of one channel, which leaves nothing to rank."""
    schema, units = predictor.schema, predictor.description.head.units
    metric, shuffled = new_scores(schema, questions).finest, rows.features.copy()

    def loss() -> float:
        scores = new_scores(schema, questions)
        scores.add(rows, predictor.unguarded(shuffled))
        figure = scores.figures(units)[metric.name]
        return math.nan if figure is None else -figure if metric.is_share else figure

    if len(rows) < 2 or (schema.window and len(schema.columns) == 1) or math.isnan(base := loss()):
        return None
    rng, rises = np.random.default_rng(0), dict.fromkeys(schema.names, 0.0)
    orders = [rng.permutation(len(rows)) for _ in range(min(sample_size(schema) // len(rows), _MOST_ROUNDS))]
    for j, name in enumerate(rises):
        for order in orders:
            shuffled[:, j] = rows.features[order, j]
            rises[name] += (loss() - base) / len(orders)
        shuffled[:, j] = rows.features[:, j]
    return Importance(metric.name, len(rows), sorted(rises.items(), key=lambda pair: -pair[1]))
