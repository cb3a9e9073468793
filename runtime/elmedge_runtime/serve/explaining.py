"""Which columns moved an answer, found by running the model on changed rows. It serves every kind of model.

A column's effect is the mean of two changes in the evidence for the answer: on giving a typical row this row's value,
and on taking it from this row. The first finds causes that would each have been enough, and the second those that
are needed together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.files.document import Description
from elmedge_runtime.model.schema import Column
from elmedge_runtime.serve.repairing import repair_effects

_MOST_NAMED = 3
# A column is named only if its effect is this share of the largest.
_WORTH_NAMING = 0.1
_BLOCK_CELLS = 1 << 20


class Reason(NamedTuple):
    column: str
    value: float | str | None
    """None if it is missing, or is a whole channel."""
    effect: float
    """Against a typical value: in the predicted class's log-odds, the target's unit, or a detector's score."""
    text: str


def explain(
    model: Callable[[Floats], Floats], about: Description, typical: Floats, features: Floats, outputs: Floats
) -> Iterator[tuple[Reason, ...]]:
    """Each row's few strongest reasons, for features [n, columns, ...], their outputs and a typical row [columns]."""
    columns, head = about.schema.columns, about.head
    effects_of, step = _EFFECTS.get(head.kind, _swap_effects), max(1, _BLOCK_CELLS // int(np.prod(features.shape[1:])))
    for start in range(0, len(features), step):
        rows = features[start : start + step]
        effects = effects_of(model, about, typical, rows, outputs[start : start + step])
        for row, effect in zip(rows, effects):
            sizes = np.abs(effect) / head.units  # With several targets, a column goes by the one that it moved most.
            size, strongest = sizes.max(axis=1), effect[np.arange(len(effect)), sizes.argmax(axis=1)]
            best = np.argsort(-size, kind="stable")[:_MOST_NAMED]
            yield tuple(_reason(columns[j], row[j], strongest[j]) for j in best if size[j] > _WORTH_NAMING * size.max())


def _swap_effects(
    model: Callable[[Floats], Floats], about: Description, typical: Floats, rows: Floats, answers: Floats
) -> Floats:
    """[n, columns, c]"""
    head, usual = about.head, np.broadcast_to(typical.reshape(1, -1, *[1] * (rows.ndim - 2)), (1, *rows.shape[1:]))
    without, alone, plain, effects = rows.copy(), usual.repeat(len(rows), axis=0), usual.copy(), []

    def evidence(features: Floats) -> Floats:
        return head.evidence(np.broadcast_to(model(features), answers.shape), answers)

    as_given = head.evidence(answers, answers)
    for j, column in enumerate(about.schema.columns):
        alone[:, j] = rows[:, j]
        effect = as_given + evidence(alone)
        for value, weight in _usual_values(column, typical[j]) if rows.ndim == 2 else [(typical[j], 1.0)]:
            without[:, j] = plain[:, j] = value
            effect = effect - weight * (evidence(without) + evidence(plain))
        effects.append(effect / 2)
        without[:, j], alone[:, j], plain[:, j] = rows[:, j], typical[j], typical[j]
    return np.stack(effects, axis=1)


def _usual_values(column: Column, typical: float) -> list[tuple[float, float]]:
    """Values and their weights. Those on either side give a column credit for staying within a limit.

    For a normal column they lie about √3 deviations out, where these weights make Gauss-Hermite quadrature.
    """
    step = min(typical - column.low, column.high - typical) / 2 if column.kind == "numeric" else 0
    return [(typical, 2 / 3), (typical - step, 1 / 6), (typical + step, 1 / 6)] if step > 0 else [(typical, 1.0)]


_EFFECTS = {"anomaly": repair_effects}
"""By task, where swapping will not do."""


def _reason(column: Column, cell: Floats, effect: float) -> Reason:
    value: float | str | None = None
    said = " is missing" if np.isnan(cell).all() else ""
    if not said and not np.ndim(cell):
        value = column.categories[int(cell)] if column.kind == "category" else float(cell)
        said = f" = {value}" if isinstance(value, str) else f" = {value:.10g}"
    effect = float(f"{effect:.3g}")
    return Reason(column.name, value, effect, f"{column.name}{said} ({effect:+g})")
