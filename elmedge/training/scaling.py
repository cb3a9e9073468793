"""Choosing each column's transform."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.row import Row, Transform

# At full height, one-hots draw a detector's clusters to the categories, and leave fewer for the sensors.
_DETECTOR_ONEHOT = 0.25
# A column is squashed only if that makes it this much closer to a normal distribution.
_CLEAR_GAIN = 0.02


def range_front(data: Dataset) -> Row:
    """The published methods' inputs: numbers in [-1, 1], with the median where one is missing, and plain one-hots."""
    transforms = []
    for i, column in enumerate(data.schema.columns):
        if column.kind == "category":
            transforms.append(Transform("onehot", fill=_commonest(data, i)))
            continue
        values = _present(data, i)
        low, high = float(values.min()), float(values.max())
        scale = 2 / (high - low) if high > low else 0.0
        transforms.append(Transform("linear", (low + high) / 2, scale, fill=float(np.median(values))))
    return Row.of(data.schema, transforms)


def robust_front(data: Dataset) -> Row:
    """The default method's inputs: unit spread, long tails squashed, and a flag on columns with gaps."""
    return _flagged_front(data, _numeric_transform)


def linear_front(data: Dataset) -> Row:
    """A detector's inputs: the same with nothing squashed, so that a far value stays far."""
    return _flagged_front(data, _linear_transform, _DETECTOR_ONEHOT)


def _flagged_front(data: Dataset, transform: Callable[[Floats], Transform], onehot: float = 1.0) -> Row:
    transforms = []
    for i, column in enumerate(data.schema.columns):
        gaps = bool(np.isnan(data.features[:, i]).any())
        if column.kind == "category":
            transforms.append(Transform("onehot", gain=onehot, fill=_commonest(data, i), flag_missing=gaps))
        else:
            transforms.append(replace(transform(np.sort(_present(data, i))), flag_missing=gaps))
    return Row.of(data.schema, transforms)


def _linear_transform(values: Floats) -> Transform:
    """Standardise sorted values [n] by a spread that a few wild ones cannot inflate."""
    low, median, high = values[(len(values) * np.array([0.025, 0.5, 0.975])).astype(int)].tolist()
    usual = values.clip(2 * low - high, 2 * high - low) if high > low else values
    return Transform("linear", median, 1 / (float(usual.std()) if np.ptp(usual) else abs(median) or 1.0), median)


def _numeric_transform(values: Floats) -> Transform:
    """Standardise sorted values [n], through the squash that makes them most nearly normal if it clearly helps."""
    median = float(values[len(values) // 2])
    if values[0] == values[-1]:
        return Transform("linear", median, 0.0, median)
    plain = Transform("linear", median, 1 / float(values.std()), median)
    plain = replace(plain, offset=(median - float(values.mean())) * plain.scale)
    sampled = values[np.linspace(0, len(values) - 1, min(len(values), 400)).astype(int)]
    ranks = np.searchsorted(sampled, sampled, "left") + np.searchsorted(sampled, sampled, "right")
    normal = ndtri(ranks / (2 * len(sampled)))
    options = []
    for center in (float(values[0]), median, float(values[-1])):
        away = np.abs(sampled - center)
        options += [(center, 1 / (width * float(np.median(away[away > 0])))) for width in (1, 3, 10)]
    centers, scales = np.array(options).T[:, :, None]
    fits = np.corrcoef(normal, np.vstack([(sampled - median) * plain.scale, _softsign((sampled - centers) * scales)]))[
        0, 1:
    ]
    if fits[1:].max() < fits[0] + _CLEAR_GAIN:
        return plain
    center, scale = options[fits[1:].argmax()]
    squashed = _softsign((values - center) * scale)
    gain = 1 / float(squashed.std())
    return Transform("softsign", center, scale, median, gain, -gain * float(squashed.mean()))


def _softsign(values: Floats) -> Floats:
    squashed: Floats = values / (1 + np.abs(values))
    return squashed


def _commonest(data: Dataset, index: int) -> float:
    return float(np.bincount(_present(data, index).astype(np.int64)).argmax())


def _present(data: Dataset, index: int) -> Floats:
    """A numeric column's values, or one zero if it has none."""
    values = data.features[:, index]
    values = values[~np.isnan(values)]
    if not len(values):
        return np.zeros(1)
    if np.abs(values).max() > 1e150 or 0 < np.ptp(values) < 1e-150:
        raise DataError(
            f"Column {data.schema.names[index]!r} runs from {values.min():g} to {values.max():g}, which is too large "
            "or too small to compute with. Rescale it, or mark such values as missing."
        )
    return values
