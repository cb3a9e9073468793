"""The front for signals: a window of raw samples [channels, length], with its gaps filled and its channels scaled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front
from elmedge_runtime.model.schema import Schema

FARTHEST = 1000.0
"""Inputs are clipped here, so that nothing after them can overflow."""
HARDLY_ANY = 0.002
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_SYNTHETIC_SAMPLES = 1 << 14
_QUIET = 0.25


class Channel(NamedTuple):
    """How a channel is scaled, and how it behaved in training, which later windows are compared with."""

    center: float
    exponent: int
    """Its samples are divided by 2 to this power, which rounds nothing."""
    least_swing: float = 0.0
    """Hardly any training window's greatest and least samples were closer than this."""
    most_pinned: float = 1.0
    """Hardly any lively training window had a larger share of its samples at its greatest and least."""

    @property
    def quiet_swing(self) -> float:
        """A window that swings no more than this may dwell at its extremes for want of resolution."""
        return _QUIET * 2.0**self.exponent

    @property
    def lively_swing(self) -> float:
        """Windows that swing more are judged for clipping: all, if training had no quiet ones."""
        return self.quiet_swing if self.least_swing <= self.quiet_swing else 0.0


@dataclass(frozen=True)
class Window(Front):
    """It computes in float32 as devices do, so that every target's inputs agree to the bit.

    A missing sample repeats the one before it in the window, or is the channel's center if there is none.
    """

    kind = "window"
    exact_type = "float32"
    gives_samples: ClassVar[bool] = True
    """Whether its inputs are the scaled samples, so that altered takes can be made of them."""

    channels: tuple[Channel, ...]
    length: int

    @classmethod
    def read(cls, document: Document, schema: Schema) -> Window:
        if schema.window is None:
            raise ModelFileError("its description has no 'window'")
        count = len(schema.columns)
        centers, exponents, swings, shares = (
            fields.numbers(document.get("channels"), k, count) for k in Channel._fields
        )
        fields.require(max(map(abs, centers)) < _LARGEST_FLOAT32, "center", "within float32")
        powers = fields.whole(np.array(exponents), "exponent", -100, 100).tolist()
        return cls(tuple(map(Channel, centers, powers, swings, shares)), schema.window.length)

    def describe(self) -> Document:
        return {"channels": dict(zip(Channel._fields, map(list, zip(*self.channels))))}

    @property
    def n_inputs(self) -> int:
        return len(self.channels) * self.length

    @property
    def width(self) -> int:
        return len(self.channels)

    @property
    def centers(self) -> Floats:
        return np.array([[channel.center] for channel in self.channels], np.float32)

    @property
    def scales(self) -> Floats:
        return np.array([[2.0**-channel.exponent] for channel in self.channels], np.float32)

    def __call__(self, features: Floats) -> Floats:
        """Inputs [n, channels, length]."""
        return self.scaled(features).astype(np.float64)

    def scaled(self, features: Floats) -> Floats:
        """In float32."""
        with np.errstate(over="ignore"):
            inputs = features.astype(np.float32)
            inputs -= self.centers
            inputs *= self.scales
        inputs.clip(-FARTHEST, FARTHEST, out=inputs)
        missing = np.isnan(inputs)
        if missing.any():
            latest = np.maximum.accumulate(np.where(missing, 0, np.arange(self.length)), axis=2)
            inputs = np.take_along_axis(np.where(missing, 0, inputs), latest, axis=2)
        return inputs

    def widened(self, features: Floats) -> Window:
        channels, (ranges, pinned) = [], swings(features)
        for channel, spans, shares in zip(self.channels, ranges.T, pinned.T):
            known, lively = np.sort(spans[~np.isnan(spans)]), -np.sort(-shares[spans > channel.quiet_swing])
            swing = min([channel.least_swing, *known[int(HARDLY_ANY * len(known)) :][:1]])
            share = max([channel.most_pinned, *lively[int(HARDLY_ANY * len(lively)) :][:1]])
            channels.append(channel._replace(least_swing=float(f"{swing:.2g}"), most_pinned=round(float(share), 2)))
        return replace(self, channels=tuple(channels))

    def synthetic(self, schema: Schema, count: int, seed: int = 0) -> Floats:
        """Fewer than `count` if windows are long, since each sample of them tests a filter as a row does a node."""
        count = min(count, max(32, _SYNTHETIC_SAMPLES // self.length))
        return self.seeded(range(seed * count, (seed + 1) * count))

    def seeded(self, seeds: Sequence[int]) -> Floats:
        """The made-up windows [n, channels, length] that seeds stand for.

        Each is a random walk in whole numbers, which C repeats exactly. Odd seeds give gaps.
        """
        seed = np.array(seeds, np.uint32)
        memory = seed // 2 % 4
        # A linear congruential generator's states are aᵗ·seed + c·(1 + a + … + aᵗ⁻¹), modulo 2³².
        powers = np.cumprod(np.full(self.n_inputs, 1664525, np.uint32), dtype=np.uint32)
        sums = np.cumsum(np.append(np.uint32(1), powers[:-1]), dtype=np.uint32)
        states = powers[:, None] * seed + (sums * np.uint32(1013904223))[:, None]
        levels, level = states >> 24, 128 << memory
        for step in levels:
            step += level - (level >> memory)
            level = step
        walks = (levels - (128.0 * 2**memory)) * 2.0 ** (seed // 8 % 4 - 9.0 - memory)
        walks[(seed % 2 == 1) & ((states >> 16) % 32 == 0)] = math.nan
        windows = walks.T.reshape(len(seed), len(self.channels), self.length).astype(np.float32)
        return np.asarray(self.centers + windows / self.scales, np.float64)

    def spreads(self, schema: Schema) -> Floats:
        return 1 / self.scales[:, 0].astype(np.float64)


def window_shape(front: Front) -> tuple[int, int]:
    """The channels and the length of the windows that a layer in a file will be given."""
    if not isinstance(front, Window):
        raise ModelFileError("it has a member for windows, and its 'front' is not one")
    return len(front.channels), front.length


def swings(windows: Floats) -> tuple[Floats, Floats]:
    """For windows [n, channels, length], each channel's range and its share of samples at the ends of that range."""
    low, high = np.fmin.reduce(windows, axis=2, keepdims=True), np.fmax.reduce(windows, axis=2, keepdims=True)
    return (high - low)[..., 0], ((windows == low) | (windows == high)).mean(axis=2)
