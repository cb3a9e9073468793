"""The probe rows that a model file carries, with the outputs that they must give, for a self-test anywhere."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.document import to_json
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.model.window import Window

_CANDIDATES = 32
_FEWEST, _MOST, _CELL_BUDGET = 2, 4, 100


def make_probes(model: Model) -> Document:
    """The `probes` key: a few rows, half of them with gaps, in few digits, since they count against size budgets."""
    key, candidates, rows = _candidates(model)
    chosen, outputs = choose_probes(model, rows)
    expected = _rounded(outputs, model.head.units, 6)
    return {key: [candidates[i] for i in chosen], "outputs": expected, **_typical(model)}


def choose_probes(model: Model, rows: Floats) -> tuple[Ints, Floats]:
    """Which few of these rows make the best probes, and their outputs."""
    outputs = model(rows)
    # Undecided rows come first, since a saturated probability would hide damage to the weights. Those where
    # rounding may rightly turn a member's vote come last.
    order = np.lexsort((model.head.margins(outputs), model.fusion.margins(model.scores(rows)) < 1e-3))
    gaps, count = np.isnan(rows[order]).reshape(len(rows), -1).any(axis=1), _count(model.schema)
    chosen = np.concatenate([order[~gaps][: count - count // 2], order[gaps][: count // 2]])
    return chosen, outputs[chosen]


def longest_probes(model: Model) -> Document:
    """Probes whose text is as long as any that the model's front and head could give, whatever its members."""
    count, far = _count(model.schema), np.full((1, model.schema.n_outputs), 100.0)
    largest = np.maximum(np.abs(model.head(far)), np.abs(model.head(-far)))
    outputs = -7 / 9 * 10 ** np.floor(np.log10(largest) + 1)  # Such as -777.777778.
    key, candidates, _ = _candidates(model)
    longest = sorted(candidates, key=lambda row: len(to_json(row)))[-count:]
    return {key: longest, "outputs": _rounded(outputs, model.head.units, 6) * count, **_typical(model)}


def read_probes(document: Document, schema: Schema) -> tuple[Floats, Floats]:
    """Features [n, columns] and their expected outputs [n, k]."""
    try:
        probes = document["probes"]
        rows = Window.read(document, schema).seeded(probes["seeds"]) if "seeds" in probes else probes["features"]
        features, outputs = np.array(rows, dtype=float), np.array(probes["outputs"], dtype=float)
        if features.shape[1:] == schema.shape and outputs.shape == (len(features), schema.n_outputs):
            return features, outputs
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise ModelFileError("The file's probe rows are absent or damaged. Save or export the model again.")


def read_typical(document: Document, schema: Schema) -> Floats:
    """A typical value [columns] of each column. Where a file has none, the middle of its probes stands in."""
    values = np.sort(np.moveaxis(read_probes(document, schema)[0], 1, 0).reshape(len(schema.columns), -1))
    if "typical" not in document["probes"]:
        return values[:, (values.shape[1] - 1) // 2]
    try:
        return np.array(fields.numbers(document["probes"], "typical", len(schema.columns)))
    except ModelFileError:
        raise ModelFileError("The file's typical row is damaged. Save or export the model again.") from None


def _typical(model: Model) -> Document:
    row = model.front.typical(model.schema)
    return {} if row is None else {"typical": _rounded(row[None], model.front.spreads(model.schema), 1)[0]}


def _count(schema: Schema) -> int:
    return min(max(_CELL_BUDGET // (len(schema.columns) + schema.n_outputs), _FEWEST), _MOST)


def _candidates(model: Model) -> tuple[str, list[Any], Floats]:
    """A key, what a file would hold under it for each candidate, and their features."""
    if (seeded := model.front.seeded(range(_CANDIDATES))) is not None:
        return "seeds", list(range(_CANDIDATES)), seeded
    rows = _rounded(model.synthetic(_CANDIDATES, seed=1), model.front.spreads(model.schema), 1)
    return "features", rows, np.array(rows, dtype=float)


def _rounded(table: Floats, units: Floats, decimals: int) -> list[Any]:
    """A table [n, columns] as lists, to so many decimal places of each column's unit, with None for NaN."""

    def short(value: float, unit: float) -> float | None:
        value = round(value, decimals - math.floor(math.log10(unit)) if 0 < unit < math.inf else 17)
        return None if math.isnan(value) else int(value) if value.is_integer() and abs(value) < 1e15 else value

    each = np.broadcast_to(units, table.shape[1]).tolist()
    return [list(map(short, row, each)) for row in table.tolist()]
