"""Fitting the window front: each channel's center and scale, and how it behaves within a window."""

import math

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.window import Channel, Window, swings

_MOST_SAMPLES = 1 << 18
_HARDLY_ANY = 0.002
_MAGNITUDES = 1e-25, 1e25


def window_front(data: Dataset) -> Window:
    ranges, pinned = swings(data.features)
    names, some = data.schema.names, data.features[:: math.ceil(data.features[:, 0].size / _MOST_SAMPLES)]
    channels = (_channel(name, some[:, i], ranges[:, i], pinned[:, i]) for i, name in enumerate(names))
    return Window(tuple(channels), data.features.shape[2])


def _channel(name: str, windows: Floats, ranges: Floats, pinned: Floats) -> Channel:
    values = windows[~np.isnan(windows)].astype(np.float64)
    if not len(values):
        return Channel(0.0, 0)
    # A glitch must not set the scale, or the whole signal would shrink to nothing beside it.
    usual = values.clip(*np.quantile(values, [_HARDLY_ANY / 2, 1 - _HARDLY_ANY / 2]))
    center, spread = float(usual.mean()), float(usual.std() if np.ptp(usual) else values.std() if np.ptp(values) else 1)
    if not _MAGNITUDES[0] < spread < _MAGNITUDES[1] or abs(center) > _MAGNITUDES[1]:
        raise DataError(f"The values of {name!r} are too large or too small for float32 to compute with. Rescale them.")
    exponent = round(math.log2(spread))
    lively = pinned[ranges > 2.0**exponent]
    return Channel(
        round(center, 2 - math.floor(math.log10(spread))),
        exponent,
        float(f"{np.nanquantile(ranges, _HARDLY_ANY, method='lower'):.2g}"),
        round(float(np.quantile(lively, 1 - _HARDLY_ANY, method="higher")), 2) if len(lively) else 1.0,
    )
