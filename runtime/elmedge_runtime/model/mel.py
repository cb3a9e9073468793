"""Mel frames, which every layer for sound reads.

A frame depends on its own samples alone, so a stream computes it once. A change of gain adds one number to every
frame's level, and changes nothing else.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import Schema, Windowing

BANDS = 32
FRAMES_A_SECOND = 50
LOWEST_RATE, HIGHEST_RATE = 4_000, 96_000
FEWEST_FRAMES = 6
TILE = 4
"""A device matches fields at so many places at once, so it works least if a stride has whole tiles of frames."""
DEPTH = 8.0
"""How far under a frame's loudest band the others are followed, as a natural log of power: 35 dB."""
SILENCE = 1e-13
"""Added to each band's power. It is about what rounding to 16 bits leaves there."""
WEIGHT_POWER = 0.25
"""In a mean over time, a frame counts by this power of its loudest band."""
_LOWEST_HZ, _MEL_CORNER_HZ = 60, 700
_EMPHASIS = 3.0  # The log of the highest band's gain over the lowest's, since most sounds fall with pitch.
_FIRST_BIN = 1  # It gets no weight. Under the taper, an offset reaches no later one.
_SAMPLES_AT_ONCE = 1 << 18


class Frames(NamedTuple):
    """Windows' frames, in natural logs of power."""

    shapes: Floats  # [n, frames, BANDS]: each band against its frame's level, from -DEPTH to 0
    levels: Floats  # [n, frames]: each frame's loudest band against the window's, 0 at most

    @classmethod
    def of(cls, power: Floats) -> Frames:
        """From the bands' power [n, frames, BANDS]."""
        logs = np.log(power + power.dtype.type(SILENCE))
        levels = logs.max(axis=2)
        logs -= levels[..., None]
        return cls(np.maximum(logs, -DEPTH, out=logs), levels - levels.max(axis=1, keepdims=True))

    def take(self, windows: Ints | slice) -> Frames:
        return Frames(self.shapes[windows], self.levels[windows])


def loudness_weights(levels: Floats) -> Floats:
    """For levels [n, t], weights [n, 1, t] that sum to 1 in each window."""
    weights: Floats = np.exp(WEIGHT_POWER * levels)[:, None]
    weights /= weights.sum(axis=2, keepdims=True)
    return weights


@dataclass(frozen=True)
class Mel:
    """How sound at one rate is framed. A window's last frame ends at its last sample."""

    rate: int

    def suits(self, length: int) -> bool:
        return LOWEST_RATE <= self.rate <= HIGHEST_RATE and self.count(length) >= FEWEST_FRAMES

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return self.rate // FRAMES_A_SECOND

    @property
    def size(self) -> int:
        """The samples in a frame: the least power of two that is a quarter more than the hop."""
        return 1 << (self.hop * 5 // 4 - 1).bit_length()

    def count(self, length: int) -> int:
        """The frames in a window."""
        return (length - self.size) // self.hop + 1

    def skipped(self, length: int) -> int:
        """The samples at a window's start that no frame holds."""
        return (length - self.size) % self.hop

    @cached_property
    def edges(self) -> Ints:
        """[BANDS + 2] rising bins. Band b is a triangle over edges b to b + 2."""
        lowest, highest = np.log1p(np.array([_LOWEST_HZ, self.rate / 2]) / _MEL_CORNER_HZ)
        hertz = _MEL_CORNER_HZ * np.expm1(np.linspace(lowest, highest, BANDS + 2))
        bins, steps = np.rint(hertz * self.size / self.rate).astype(np.int64), np.arange(BANDS + 2)
        edges: Ints = np.maximum.accumulate(np.maximum(bins - steps, _FIRST_BIN)) + steps
        return edges

    @property
    def gains(self) -> Floats:
        """[BANDS], each triangle's height."""
        return np.asarray(np.exp(np.linspace(0, _EMPHASIS, BANDS)) / self.size**2)

    @cached_property
    def bank(self) -> Floats:
        """[size / 2 + 1, BANDS], from the power in each bin to that in each band."""
        bins, (low, middle, high) = np.arange(self.size // 2 + 1)[:, None], (self.edges[i:][:BANDS] for i in range(3))
        bank: Floats = np.minimum((bins - low) / (middle - low), (high - bins) / (high - middle)).clip(0) * self.gains
        return bank

    @property
    def taper(self) -> Floats:
        """[size], Hann's."""
        return np.asarray(0.5 - 0.5 * np.cos(2 * np.pi / self.size * np.arange(self.size)))

    def power(self, windows: Floats) -> Floats:
        """The bands' power [n, frames, BANDS] in windows [n, 1, length], in their precision."""
        n, _, length = windows.shape
        power = np.empty((n, self.count(length), BANDS), windows.dtype)
        taper, bank, step = (
            self.taper.astype(power.dtype),
            self.bank.astype(power.dtype),
            _SAMPLES_AT_ONCE // length + 1,
        )
        for start in range(0, n, step):
            samples = windows[start : start + step, 0, self.skipped(length) :]
            spectra = np.fft.rfft(
                np.lib.stride_tricks.sliding_window_view(samples, self.size, 1)[:, :: self.hop] * taper
            )
            power[start : start + step] = (spectra.real**2 + spectra.imag**2) @ bank
        return power

    def __call__(self, windows: Floats) -> Frames:
        return Frames.of(self.power(windows))


def mel_of(schema: Schema) -> Mel | None:
    """The frames that a model's layers read, if it is for sound."""
    return Mel(round(schema.window.rate)) if schema.window and schema.window.sound else None


def sound_windowing(rate: int, length: int, stride: int | None = None) -> Windowing:
    """With the stride cut to whole hops, so that a stream's windows share their frames."""
    hop = Mel(rate).hop
    frames = stride // hop if stride else length // 4 // hop
    if not stride and frames > TILE:
        frames -= frames % TILE
    return Windowing(length, max(1, frames) * hop, rate=float(rate), sound=True)
