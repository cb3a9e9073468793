"""The probe rows that a model file carries, with the outputs that they must give, for a self-test anywhere."""

from __future__ import annotations

import math

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.document import Document
from elmedge_runtime.model.forward import Forward
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.model.synthetic import synthetic_rows

_CANDIDATES = 32
_FEWEST, _MOST, _CELL_BUDGET = 2, 4, 100


def make_probes(model: Model) -> Document:
    """The `probes` key: a few rows, half of them with gaps, in few digits, since they count against size budgets."""
    schema, forward = model.schema, Forward(model)
    rows = synthetic_rows(model, _CANDIDATES, seed=1)
    decimals = [
        _decimals(column.high - column.low if column.kind == "numeric" else 100, transform.scale, 2)
        for column, transform in zip(schema.columns, model.transforms)
    ]
    rows = np.array(_rounded(rows, decimals), dtype=float)
    outputs = forward(rows)
    order = np.argsort(-_merit(model, forward, rows, outputs), kind="stable")
    gaps = np.isnan(rows[order]).any(axis=1)
    count = min(max(_CELL_BUDGET // (len(schema.columns) + schema.n_outputs), _FEWEST), _MOST)
    chosen = np.concatenate([order[~gaps][: count - count // 2], order[gaps][: count // 2]])
    output_decimals = [_decimals(scale, 0, 6) for scale in model.target_scale] or [6] * schema.n_outputs
    return {"features": _rounded(rows[chosen], decimals), "outputs": _rounded(outputs[chosen], output_decimals)}


def read_probes(document: Document, schema: Schema) -> tuple[Floats, Floats]:
    """Features [n, columns] and their expected outputs [n, k]."""
    try:
        features, outputs = (np.array(document["probes"][key], dtype=float) for key in ("features", "outputs"))
        if features.shape[1:] == (len(schema.columns),) and outputs.shape == (len(features), schema.n_outputs):
            return features, outputs
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise ModelFileError("The file's probe rows are absent or damaged. Save or export the model again.")


def _merit(model: Model, forward: Forward, rows: Floats, outputs: Floats) -> Floats:
    """How good a probe each row [n] is. A saturated probability would hide damage to the weights."""
    if model.schema.task == "regression":
        return np.zeros(len(rows))
    merit: Floats = -outputs.max(axis=1)
    if model.fusion.kind == "vote":
        # Rounding may rightly turn a member's vote where its own top two are tied.
        top = np.sort(forward.scores(rows), axis=2)[..., -2:]
        merit -= (top[..., 1] - top[..., 0] < 1e-3).any(axis=0)
    return merit


def _decimals(spread: float, scale: float, digits: int) -> int:
    """The decimal places that keep about `digits` digits of a spread, or of 1 / scale if that is less."""
    spread = min(spread, 1 / abs(scale)) if scale else spread
    return digits - 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 17


def _rounded(table: Floats, decimals: list[int]) -> list[list[float | None]]:
    def short(value: float) -> float:
        return int(value) if value.is_integer() and abs(value) < 1e15 else value

    return [[None if math.isnan(x) else short(round(x, d)) for x, d in zip(row, decimals)] for row in table.tolist()]
