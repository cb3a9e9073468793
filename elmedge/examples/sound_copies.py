"""Altered copies of training sounds. They are made from the bands' power [n, frames, BANDS], so none needs an FFT."""

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.mel import BANDS, FRAMES_A_SECOND, Mel

_SIGNAL_TO_NOISE_DB = (8, 30)
_STEEPEST_NOISE = 6.0  # The fall of the log of its power, from the lowest band to the highest. 0 is white.
_NOISE_SECONDS = 8
_LARGEST_SHIFT = 1.2  # In bands, which is about what parts one adult's voice from another's.
_FULLY_SHIFTED_BAND = 12
_COLOURING, _COLOURS = 0.8, 3  # The deviation of each of a few slow ripples in log power, as microphones differ.
_SHORTEST_CUT = round(0.6 * FRAMES_A_SECOND)  # A word fits in it.
_PLACES = np.linspace(0, 1, BANDS, dtype=np.float32)


def with_noise(power: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """Each window under noise of a strength and a colour of its own."""
    n, count, _ = power.shape
    white = mel.power(rng.standard_normal((1, 1, _NOISE_SECONDS * mel.rate), np.float32))[0]
    noise: Floats = white[(rng.integers(len(white), size=(n, 1)) + np.arange(count)) % len(white)]
    noise *= np.exp(-rng.uniform(0, _STEEPEST_NOISE, (n, 1, 1)) * _PLACES)
    signal_energy, noise_energy = ((bands.sum(axis=1) / mel.gains).sum(axis=1) for bands in (power, noise))
    noise *= (signal_energy / noise_energy * 10 ** (-rng.uniform(*_SIGNAL_TO_NOISE_DB, n) / 10))[:, None, None]
    noise += power
    return noise


def shifted(power: Floats, rng: np.random.Generator) -> Floats:
    """Each window moved in time and in pitch, and as another microphone might hear it."""
    n, bands = len(power), np.arange(BANDS)
    shifts = rng.uniform(-_LARGEST_SHIFT, _LARGEST_SHIFT, (n, 1)) * np.minimum(1, bands / _FULLY_SHIFTED_BAND)
    sources = (bands + shifts).clip(0, BANDS - 1)
    ripples = np.cos(np.pi * np.outer(np.arange(1, _COLOURS + 1), _PLACES))
    colours = np.exp(_COLOURING * rng.standard_normal((n, _COLOURS)) @ ripples)
    mixing = (1 - np.abs(bands[:, None] - sources[:, None])).clip(0) * colours[:, None]
    return np.asarray(_cut_and_repeated(power, rng) @ mixing.astype(power.dtype))


def _cut_and_repeated(power: Floats, rng: np.random.Generator) -> Floats:
    """A stretch around a loud frame of each window, repeated to the window's length."""
    n, count, _ = power.shape
    lengths = rng.integers(min(count, max(_SHORTEST_CUT, count // 3)), count + 1, size=(n, 1))
    loudness = np.sqrt(power.sum(axis=2)).cumsum(axis=1)
    middles = (loudness >= rng.random((n, 1)) * loudness[:, -1:]).argmax(axis=1)[:, None]
    starts = (middles - lengths // 2).clip(0, count - lengths)
    return np.asarray(power[np.arange(n)[:, None], starts + np.arange(count) % lengths])
