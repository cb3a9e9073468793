"""Fitting the window front: each channel's center and scale, and how it behaves within a window."""

import math
from typing import cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.sound import Sound
from elmedge_runtime.model.window import HARDLY_ANY, Channel, Window

_MOST_SAMPLES = 1 << 18
_MAGNITUDES = 1e-25, 1e25
_FAINTEST_SOUND = 1e-9


def window_front(data: Dataset) -> Window:
    window = cast(Windowing, data.schema.window)
    if mel_of(data.schema):  # Gain does not matter to sound, so only a microphone that never changes is too faint.
        return Sound.of(Channel(0.0, 0, _FAINTEST_SOUND, 2 / window.length), window).widened(data.features)
    names, sampled = data.schema.names, data.features[:: math.ceil(data.features[:, 0].size / _MOST_SAMPLES)]
    channels = (_channel(name, sampled[:, i]) for i, name in enumerate(names))
    return Window(tuple(channels), data.features.shape[2]).widened(data.features)


def _channel(name: str, windows: Floats) -> Channel:
    values = windows[~np.isnan(windows)].astype(np.float64)
    if not len(values):
        return Channel(0.0, 0)
    # A glitch must not set the scale, or the whole signal would shrink to nothing beside it.
    usual = values.clip(*np.quantile(values, [HARDLY_ANY / 2, 1 - HARDLY_ANY / 2]))
    center, spread = float(usual.mean()), float(usual.std() if np.ptp(usual) else values.std() if np.ptp(values) else 1)
    if not _MAGNITUDES[0] < spread < _MAGNITUDES[1] or abs(center) > _MAGNITUDES[1]:
        raise DataError(f"The values of {name!r} are too large or too small for float32 to compute with. Rescale them.")
    # Its swing and its pinned share begin as strict as they can be, and the windows then loosen them.
    return Channel(
        round(center, 2 - math.floor(math.log10(spread))), round(math.log2(spread)), math.inf, 2 / windows.shape[1]
    )
