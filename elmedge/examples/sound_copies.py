"""Altered copies of training sounds. They are made from the bands' power [n, frames, BANDS], so none needs an FFT.

The ranges are those of real voices, rooms and microphones. `python -m benchmarks.wake` shows what a change does.
"""

from functools import cache

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.mel import BANDS, FRAMES_A_SECOND, Mel

_TRACT_CHANGE = 0.12  # The most that the log of every frequency moves, as between adults' voices.
_COLOURING, _COLOURS = 0.8, 3  # The deviation of each of a few slow ripples in log power, as microphones differ.
_ECHO_SECONDS, _ECHO_DB = (0.15, 0.8), (-8, 5)  # How long it takes to fall by 60 dB, and its power against the sound's.
_EARLY_ECHO = 0.3  # The share of a frame's own echo that falls within that frame.
_ECHOED_SHARE, _MIXED_SHARE = 0.5, 0.8
_BACKGROUND_DB, _NOISE_DB, _HISS_DB = (3, 25), (5, 30), (30, 60)  # Each is under a sound's loudest half second.
_STEEPEST_NOISE = 4.0  # The fall of the log of its power, from the lowest band to the highest. 0 is white.
_NOISE_SECONDS = 8
_SHORTEST_CUT = round(0.6 * FRAMES_A_SECOND)  # A word fits in it.
_PLACES = np.linspace(0, 1, BANDS, dtype=np.float32)


def altered(power: Floats, background: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """Each window in another voice, most over a stretch of the background [frames, BANDS], and half in a room."""
    n, count, _ = power.shape
    power = echoed(recoloured(power, mel, rng), rng)
    decibels = np.where(rng.random(n) < _MIXED_SHARE, rng.uniform(*_BACKGROUND_DB, n), np.inf)
    return with_hiss(mixed(power, recoloured(stretches(background, n, count, rng), mel, rng), decibels, mel), mel, rng)


def recoloured(power: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """Each window as a longer or shorter vocal tract might say it, and as another microphone might hear it."""
    n, bands, middles, widths = len(power), np.arange(BANDS), mel.edges[1:-1], mel.bank.sum(axis=0)
    sources = np.interp(middles * np.exp(rng.uniform(-_TRACT_CHANGE, _TRACT_CHANGE, (n, 1))), middles, bands)
    ripples = np.cos(np.pi * np.outer(np.arange(1, _COLOURS + 1), _PLACES))
    colours = np.exp(_COLOURING * rng.standard_normal((n, _COLOURS)) @ ripples) * widths
    mixing = (1 - np.abs(bands[:, None] - sources[:, None])).clip(0) * colours[:, None] / widths[:, None]
    return np.asarray(power @ mixing.astype(power.dtype))


def echoed(power: Floats, rng: np.random.Generator) -> Floats:
    """Some of the windows in made-up rooms, whose echo dies sooner at high pitch."""
    n, count, _ = power.shape
    seconds = rng.uniform(*_ECHO_SECONDS, (n, 1)) * 0.5 ** (rng.random((n, 1)) * _PLACES)
    fading = (1 - 10 ** (-6 / FRAMES_A_SECOND / seconds)).astype(power.dtype)
    gains = (10 ** (rng.uniform(*_ECHO_DB, (n, 1)) / 10) * (rng.random((n, 1)) < _ECHOED_SHARE)).astype(power.dtype)
    heard, echo = power.copy(), np.zeros_like(power[:, 0])
    for frame in range(count):
        step = fading * (power[:, frame] - echo)
        heard[:, frame] += gains * (echo + _EARLY_ECHO * step)
        echo += step
    return heard


def stretches(sound: Floats, n: int, count: int, rng: np.random.Generator) -> Floats:
    """[n, count, BANDS], from anywhere in a sound [frames, BANDS]."""
    return np.asarray(sound[(rng.integers(len(sound), size=(n, 1)) + np.arange(count)) % len(sound)])


def loudest_power(power: Floats, mel: Mel) -> Floats:
    """[n], each window's mean power in its loudest half second."""
    sums = np.pad((power @ (1 / mel.gains)).cumsum(axis=1), [(0, 0), (1, 0)])
    span = min(FRAMES_A_SECOND // 2, power.shape[1])
    return np.asarray((sums[:, span:] - sums[:, :-span]).max(axis=1) / span)


def mixed(power: Floats, noise: Floats, decibels: Floats, mel: Mel) -> Floats:
    """With noise of the same shape, so many decibels [n] under each window's loudest half second."""
    gains = loudest_power(power, mel) / ((noise.mean(axis=1) @ (1 / mel.gains)) + 1e-12) * 10 ** (-decibels / 10)
    return np.asarray(power + noise * gains.astype(power.dtype)[:, None, None])


def with_hiss(power: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """Under a faint hiss, since no microphone gives digital silence."""
    n, count, _ = power.shape
    return mixed(power, stretches(_white_noise(mel), n, count, rng), _between(_HISS_DB, n, rng), mel)


def with_noise(power: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """Each window under steady noise of a strength and a colour of its own."""
    n, count, _ = power.shape
    noise = stretches(_white_noise(mel), n, count, rng) * np.exp(-rng.uniform(0, _STEEPEST_NOISE, (n, 1, 1)) * _PLACES)
    return mixed(power, noise.astype(power.dtype), _between(_NOISE_DB, n, rng), mel)


def shifted(power: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """A stretch around a loud frame of each window, repeated to the window's length, and recoloured."""
    n, count, _ = power.shape
    lengths = rng.integers(min(count, max(_SHORTEST_CUT, count // 3)), count + 1, size=(n, 1))
    loudness = np.sqrt(power.sum(axis=2)).cumsum(axis=1)
    middles = (loudness >= rng.random((n, 1)) * loudness[:, -1:]).argmax(axis=1)[:, None]
    starts = (middles - lengths // 2).clip(0, count - lengths)
    return recoloured(power[np.arange(n)[:, None], starts + np.arange(count) % lengths], mel, rng)


def _between(ends: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    return rng.uniform(ends[0], ends[1], count)


@cache
def _white_noise(mel: Mel) -> Floats:
    samples = np.random.default_rng(0).standard_normal((1, 1, _NOISE_SECONDS * mel.rate), np.float32)
    return np.asarray(mel.power(samples)[0])
