"""The few rules of a member that tell most about the target, in the user's own names and units.

A whole cell has six or seven conditions and a small share of its effect, since many tables overlap. So the rules
shown are the first comparisons of the first tables, each with what the training rows that meet it were.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.model.rules import Rules, Source

_RULES, _CONDITIONS, _TABLES = 5, 3, 12
_RANKING_ROWS = 2_000
# A rule is shown only if it explains this share of what the first does.
_FAINT = 0.01


class _Condition(NamedTuple):
    source: Source
    cut: float
    above: bool

    def holds(self, raw: Floats) -> Bools:
        met: Bools = (self.source(raw) > self.cut) == self.above
        return met


def strongest_rules(layer: Rules, rows: Dataset, targets: Floats) -> list[dict[str, Any]]:
    """Each is the one that best explains what those before it leave of the encoded targets [n, k]."""
    sampled = slice(None, None, 1 + len(rows) // _RANKING_ROWS)
    options, met = _options(layer, rows.features[sampled])
    weights = rows.row_weights[sampled] / rows.row_weights[sampled].sum()
    shares, root = met @ weights, np.sqrt(weights)
    centred, residuals = (met - shares[:, None]) * root, (targets[sampled] - weights @ targets[sampled]) * root[:, None]
    chosen: list[int] = []
    first = 0.0
    for _ in range(_RULES):
        left = residuals - centred[chosen].T @ np.linalg.lstsq(centred[chosen].T, residuals, rcond=None)[0]
        # Of a rule and its opposite, this prefers the one that fewer rows meet.
        gains = ((centred @ left) ** 2).sum(axis=1) / (shares + 1e-12)
        first = max(first, gains.max())
        if gains.max() > max(_FAINT * first, 1e-12):
            chosen.append(int(gains.argmax()))
    return [_describe(options[i], rows, targets) for i in chosen]


def _options(layer: Rules, features: Floats) -> tuple[list[list[_Condition]], Floats]:
    """Rules, the shortest first, and whether each row meets each, [rules, n]."""
    values, options, met = [source(features[:, source.column]) for source in layer.sources], [], []
    for length in range(1, min(_CONDITIONS, layer.depth) + 1):
        for picks, cuts in zip(layer.picks[:_TABLES, :length].astype(int), layer.cuts[:, :length], strict=False):
            above = np.array([values[pick] > cut for pick, cut in zip(picks, cuts, strict=True)])
            for sides in product((False, True), repeat=length):
                options.append(list(map(_Condition, (layer.sources[pick] for pick in picks), cuts.tolist(), sides)))
                met.append((above == np.array(sides)[:, None]).all(axis=0))
    return options, np.array(met, float)


def _describe(rule: list[_Condition], rows: Dataset, targets: Floats) -> dict[str, Any]:
    schema, weights = rows.schema, rows.row_weights
    met = np.all([condition.holds(rows.features[:, condition.source.column]) for condition in rule], axis=0)
    change = np.average(targets[met], 0, weights[met]) - np.average(targets, 0, weights)
    output = int((change if schema.classes else np.abs(change)).argmax())
    values = targets[:, output] if schema.classes else rows.targets[:, output]
    figures = {
        "share": weights[met].sum() / weights.sum(),
        "mean": np.average(values[met], weights=weights[met]),
        "overall": np.average(values, weights=weights),
    }
    columns = dict.fromkeys(condition.source.column for condition in rule)
    return {
        "when": [
            _on_column([condition for condition in rule if condition.source.column == i], i, rows) for i in columns
        ],
        "of": (schema.classes or schema.targets)[output],
        **{name: float(f"{figure:.6g}") for name, figure in figures.items()},
    }


def _on_column(conditions: list[_Condition], index: int, rows: Dataset) -> dict[str, Any]:
    """The categories or the range that meet them all, and, if the column had gaps, whether a gap does."""
    column, raw = rows.schema.columns[index], rows.features[:, index]

    def hold(values: Floats) -> Bools:
        return np.asarray(np.all([condition.holds(values) for condition in conditions], axis=0))

    entry: dict[str, Any] = {"column": column.name}
    present = raw[~np.isnan(raw)]
    if column.categories:
        entry["in"] = [
            column.categories[code] for code in np.flatnonzero(hold(np.arange(len(column.categories)) + 0.0))
        ]
    elif not hold(present).any():
        entry["in"] = []
    else:
        # A cut beyond every number only tells gaps from numbers.
        inner = [condition for condition in conditions if not condition.holds(present).all()]
        for key, above, tightest in (("above", True, max), ("at_most", False, min)):
            if cuts := [condition.cut for condition in inner if condition.above == above]:
                entry[key] = _shortened(tightest(cuts), present)
    return entry | ({"missing": bool(hold(np.array([np.nan]))[0])} if len(present) < len(raw) else {})


def _shortened(cut: float, values: Floats) -> float:
    """With float32's few digits, unless that would move it past one of the values."""
    short = float(f"{cut:.6g}")
    return short if np.array_equal(values > short, values > cut) else cut
