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

_MOST_NAMED = 3
# A column is named only if its effect is this share of the largest.
_WORTH_NAMING = 0.1
_BLOCK_CELLS = 1 << 20
_STEPS, _REFINEMENTS = 8, 4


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
    effects_of = _repair_effects if about.schema.task == "anomaly" else _swap_effects
    step = max(1, _BLOCK_CELLS // int(np.prod(features.shape[1:])))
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


def _reason(column: Column, cell: Floats, effect: float) -> Reason:
    value: float | str | None = None
    said = " is missing" if np.isnan(cell).all() else ""
    if not said and not np.ndim(cell):
        value = column.categories[int(cell)] if column.kind == "category" else float(cell)
        said = f" = {value}" if isinstance(value, str) else f" = {value:.10g}"
    effect = float(f"{effect:.3g}")
    return Reason(column.name, value, effect, f"{column.name}{said} ({effect:+g})")


def _repair_effects(
    model: Callable[[Floats], Floats], about: Description, typical: Floats, rows: Floats, scores: Floats
) -> Floats:
    """How far scores [n, 1] can fall by changing one column of rows [n, columns, ...], as [n, columns, 1].

    For a detector, swapping in a typical value will not do: beside a row's other values, it may itself be an anomaly.
    """
    changed, effects = rows.copy(), []
    for j, column in enumerate(about.schema.columns):

        def score(values: Floats | float, j: int = j) -> Floats:
            changed[:, j] = values
            return model(changed)[:, 0]

        if rows.ndim > 2:
            least = np.min([score(signal) for signal in _mended_signals(rows[:, j], column, typical[j])], axis=0)
        elif column.kind == "category":
            least = np.min([score(typical[j]), *map(score, range(min(len(column.categories), 3 * _STEPS)))], axis=0)
        else:
            least = _search(score, column, typical[j])
        changed[:, j] = rows[:, j]
        effects.append((scores[:, 0] - least).clip(0))
    return np.stack(effects, axis=1)[..., None]


def _search(score: Callable[[Floats | float], Floats], column: Column, typical: float) -> Floats:
    """Each row's least score [n] over the column's training range, on a grid that is refined around its best."""
    grid, step = np.linspace(column.low, column.high, _STEPS + 1, retstep=True)
    values = np.append(grid, typical)
    scores = np.array([score(value) for value in values])
    best, least = values[scores.argmin(axis=0)], scores.min(axis=0)
    for _ in range(_REFINEMENTS):
        step /= 2
        for near in (best - step, best + step):
            tried = score(near)
            best, least = np.where(tried < least, near, best), np.minimum(tried, least)
    return np.asarray(least)


def _mended_signals(signals: Floats, column: Column, typical: float) -> Iterator[Floats]:
    """A channel's windows [n, length] with each of the usual faults undone: level, gain, spikes, noise, silence."""
    signals = np.where(np.isnan(signals), typical, signals)
    middle, length = np.median(signals, axis=1, keepdims=True), signals.shape[1]
    swing, reach = signals - middle, (column.high - column.low) / 8
    yield typical + swing
    yield from (middle + gain * swing for gain in (0.25, 0.6, 1.6, 4.0))
    limit = np.quantile(np.abs(swing), 0.9, axis=1, keepdims=True)
    yield middle + swing.clip(-limit, limit)
    padded = np.pad(signals, ((0, 0), (1, 1)), "edge")
    yield (padded[:, :-2] + 2 * signals + padded[:, 2:]) / 4
    noise = np.random.RandomState(0).standard_normal(length)  # The same in every release of NumPy.
    yield from (signals + size * reach * noise for size in (0.15, 0.6))
