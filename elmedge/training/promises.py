"""Setting an alarm level or error bars again after an update, since the old ones were for another model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from elmedge.dataset import Dataset
from elmedge.heads.conformal import effective_count, shortfall
from elmedge.recipe import Recipe
from elmedge.tasks.classes import ClassObjective
from elmedge.tasks.objective import Objective
from elmedge.tasks.regression import RegressionObjective
from elmedge.validation.folds import held_rows, make_folds
from elmedge.validation.order import find_order
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.regression import Regression

_PARTS = 6
_MOST_ROWS, _MOST_CELLS = 20_000, 8_000_000


def latest_rows(earlier: Dataset | None, block: Dataset) -> Dataset:
    """The last of an update's rows so far, as many as a promise is set on."""
    block = replace(block, weights=block.row_weights, ends=None)
    if earlier is not None:
        names = ("features", "targets", "weights")
        joined: dict[str, Any] = {n: np.concatenate([getattr(earlier, n), getattr(block, n)]) for n in names}
        block = Dataset(block.schema, **joined)
    return block.take(slice(-min(_MOST_ROWS, _MOST_CELLS // int(np.prod(block.schema.shape))), None))


def renewed(model: Model, rows: Dataset, without: Callable[[Dataset], Model]) -> Model | None:
    """The updated model with its promise set on the update's rows, or None if they are too few.

    Each row is answered by the model that `without` gives, which has not learned it.
    """
    head, rows = model.head, find_order(rows.take(rows.row_weights > 0)).rows
    objective: Objective
    if isinstance(head, Classes) and head.alarm and head.min_recall:
        share, counted = head.min_recall, rows.targets == head.alarm.positive
        objective = ClassObjective(model.schema.n_outputs, None, head.alarm.positive)
        recipe = Recipe(positive=model.schema.classes[head.alarm.positive], min_recall=share)
    elif isinstance(head, Regression) and head.interval:
        share, counted = head.interval.coverage, np.ones(len(rows), bool)
        objective, recipe = RegressionObjective.resumed(model, None), Recipe(coverage=share)
    else:
        return None
    if np.count_nonzero(counted) < _PARTS:
        return None
    folds = make_folds(rows, _PARTS, np.random.default_rng(0))
    held = held_rows(folds)
    weights = rows.row_weights[held[counted[held]]]
    if not len(weights) or shortfall(effective_count(weights), share) is not None:
        return None
    unlearned = (rows.take(np.setdiff1d(np.arange(len(rows)), fold.train)) for fold in folds)
    outputs = [without(left_out)(rows.features[fold.held]) for fold, left_out in zip(folds, unlearned, strict=True)]
    head, findings = objective.finish(head, np.concatenate(outputs), rows.take(held), recipe)
    del findings["score"]  # The validation score stays that of training.
    training = {key: value for key, value in model.training.items() if key != "stale"}
    return replace(model, head=head, training=training | {"validation": training.get("validation", {}) | findings})
