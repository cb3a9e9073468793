"""Keeping the values of a column that no member uses out of an export."""

import math
from dataclasses import replace

import numpy as np

from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.row import Row
from elmedge_runtime.model.rules import Rules


def without_unused_values(model: Model) -> Model:
    """The same function. An unused column's categories become numbers, and its range and median round figures."""
    front = model.front
    if not isinstance(front, Row):
        return model
    columns, transforms = list(model.schema.columns), list(front.transforms)
    for i in set(range(len(columns))) - _used_columns(model, front):
        column = columns[i]
        if column.kind == "category":
            columns[i] = replace(column, categories=tuple(map(str, range(len(column.categories)))), unused=True)
            transforms[i] = replace(transforms[i], fill=0.0)
            continue
        # The guard still needs to know a value in another unit from an ordinary one.
        step = 10.0 ** math.floor(math.log10((column.high - column.low) / 3 or abs(column.low) or 1))
        low, high = (
            float(f"{end(value / step) * step:.12g}")
            for end, value in ((math.floor, column.low), (math.ceil, column.high))
        )
        columns[i] = replace(column, low=low, high=high)
        transforms[i] = replace(transforms[i], center=(low + high) / 2, fill=(low + high) / 2)
    schema = replace(model.schema, columns=tuple(columns))
    return replace(model, schema=schema, front=replace(front, transforms=tuple(transforms)))


def _used_columns(model: Model, front: Row) -> set[int]:
    encoding, used = front.encoding, set[int]()
    owners = np.concatenate([encoding.numeric_columns, encoding.flag_columns, encoding.hot_columns])
    for member in model.members:
        if isinstance(member.layer, Rules):
            used.update(source.column for source in member.layer.sources)
        elif isinstance(member.layer, Dense):
            used.update(owners[member.layer.weights.any(axis=1)].tolist())
        else:
            used.update(owners.tolist())
    if isinstance(model.head, Regression) and model.head.interval:
        used.update(source - model.schema.n_outputs for source in model.head.interval.sources)
    return used
