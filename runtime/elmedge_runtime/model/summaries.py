"""Layers that sum a window up in a few statistics, and put sparse random nodes on those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.window import window_shape

FAN_IN = 8
# What is added before a logarithm, so that a flat signal has one and rounding cannot move it far.
QUIET, QUIET_POWER, QUIET_SHARE = 1e-2, 1e-4, 1e-3


class Summary(ABC):
    """From windows [n, channels, length] to statistics [n, channels·width], channel after channel."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def logarithmic(self) -> bool:
        """Whether every statistic is the log of a size."""
        return True

    @abstractmethod
    def frames(self, length: int) -> tuple[Ints, int]:
        """Where the stretches that it looks at begin, and how long each is."""

    @abstractmethod
    def __call__(self, windows: Floats, /) -> Floats: ...

    def _framed(self, signal: Floats, length: int) -> Floats:
        starts, size = self.frames(length)
        return np.take(signal, starts[:, None] + np.arange(size), axis=2)


def _spread(count: int, room: int) -> Ints:
    return np.arange(count) * room // max(count - 1, 1)


@dataclass(frozen=True)
class Spectrum(Summary):
    """The log of each band's share of the power, by Welch's method, which a change of level leaves as it is.

    It is taken of the signal's differences, which have no offset to leak into the bands.
    """

    bands: int

    @classmethod
    def read(cls, entry: Document, length: int) -> Spectrum:
        bands = fields.get(entry, "bands", int)
        fields.require(1 <= bands <= min((length - 1) // 2, 256), "bands", "under half the window, and 256 at most")
        return cls(bands)

    @property
    def width(self) -> int:
        return self.bands

    def frames(self, length: int) -> tuple[Ints, int]:
        room = length - 1 - 2 * self.bands
        return _spread(-(-room // self.bands) + 1, room), 2 * self.bands

    def basis(self) -> Floats:
        """Cosines and then sines under a Hann taper, [2·bands, 2·bands], for each band but the constant one."""
        size = 2 * self.bands
        angles = 2 * np.pi / size * np.outer(np.arange(size), np.arange(1, self.bands + 1))
        basis: Floats = np.hstack([np.cos(angles), np.sin(angles)]) * (1 - np.cos(angles[:, :1])) / size
        return basis

    def __call__(self, windows: Floats) -> Floats:
        n, channels, length = windows.shape
        frames = self._framed(np.diff(windows), length)
        parts = (frames.reshape(-1, 2 * self.bands) @ self.basis().astype(windows.dtype)) ** 2
        power = parts.reshape(n, channels, 2 * frames.shape[2], self.bands).mean(axis=2)
        logs: Floats = np.log(power / (power.mean(axis=2, keepdims=True) + QUIET_POWER / self.bands) + QUIET_SHARE)
        return logs.reshape(n, channels * self.bands)


def slope_weights(size: int) -> Floats:
    """[size], whose product with a stretch is about half the rise of the line that fits it."""
    return (2 * np.arange(size) - (size - 1)) * (3 / size**2)


STATISTICS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda parts: parts.mean(axis=-1),
    "slope": lambda parts: parts @ slope_weights(parts.shape[-1]).astype(parts.dtype),
    "deviation": lambda parts: np.log(np.abs(parts - parts.mean(axis=-1, keepdims=True)).mean(axis=-1) + QUIET),
    "roughness": lambda parts: np.log(np.abs(np.diff(parts)).mean(axis=-1) + QUIET),
    "least": lambda parts: parts.min(axis=-1),
    "greatest": lambda parts: parts.max(axis=-1),
}


@dataclass(frozen=True)
class Intervals(Summary):
    """Some of STATISTICS, for each of a few equal parts of the window in turn."""

    parts: int
    statistics: tuple[str, ...]

    @classmethod
    def read(cls, entry: Document, length: int) -> Intervals:
        parts, names = fields.get(entry, "parts", int), fields.texts(entry, "statistics")
        fields.require(1 <= parts <= length // 2, "parts", "at most half the window")
        fields.require(0 < len(names) == len(STATISTICS.keys() & names), "statistics", f"among {list(STATISTICS)}")
        return cls(parts, names)

    @property
    def width(self) -> int:
        return self.parts * len(self.statistics)

    @property
    def logarithmic(self) -> bool:
        return set(self.statistics) <= {"deviation", "roughness"}

    def frames(self, length: int) -> tuple[Ints, int]:
        size = -(-length // self.parts)
        return _spread(self.parts, length - size), size

    def __call__(self, windows: Floats) -> Floats:
        n, channels, length = windows.shape
        parts = self._framed(windows, length)
        return np.stack([STATISTICS[name](parts) for name in self.statistics], axis=3).reshape(n, channels * self.width)


@dataclass(frozen=True)
class Latest(Summary):
    """The last few samples as they are, oldest first."""

    samples: int

    @classmethod
    def read(cls, entry: Document, length: int) -> Latest:
        samples = fields.get(entry, "samples", int)
        fields.require(1 <= samples <= length, "samples", "from 1 to the window's length")
        return cls(samples)

    @property
    def width(self) -> int:
        return self.samples

    def frames(self, length: int) -> tuple[Ints, int]:
        return np.array([length - self.samples]), self.samples

    def __call__(self, windows: Floats) -> Floats:
        return windows[..., -self.samples :].reshape(len(windows), windows.shape[1] * self.samples)


@dataclass(frozen=True, eq=False)
class SummaryLayer(Layer):
    """H = clip(Σ weights·statistics[sources] + bias, -1, 1)."""

    summary_kind: ClassVar[Any]

    summary: Summary
    sources: Ints  # [m, FAN_IN]
    weights: Floats  # [m, FAN_IN]
    bias: Floats  # [m]

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> SummaryLayer:
        channels, length = window_shape(front)
        summary = cls.summary_kind.read(entry, length)
        sources = fields.whole(load("sources", (nodes, FAN_IN)), "sources", 0, channels * summary.width - 1)
        return cls(summary, sources, load("weights", (nodes, FAN_IN)), load("bias", (nodes,)))

    def describe(self) -> Document:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self.summary).items()}

    def __len__(self) -> int:
        return len(self.bias)

    def take(self, nodes: Ints) -> SummaryLayer:
        return replace(self, sources=self.sources[nodes], weights=self.weights[nodes], bias=self.bias[nodes])

    def __call__(self, inputs: Floats) -> Floats:
        return self.nodes(self.summary(inputs))

    def nodes(self, statistics: Floats) -> Floats:
        """H [n, m] from the summary's statistics [n, d]."""
        matrix = np.zeros((statistics.shape[1], len(self)), statistics.dtype)
        np.add.at(matrix, (self.sources, np.arange(len(self))[:, None]), self.weights)
        hidden: Floats = statistics @ matrix + self.bias.astype(statistics.dtype)
        return hidden.clip(-1, 1, out=hidden)


class SpectrumLayer(SummaryLayer):
    kind = "spectrum"
    summary_kind = Spectrum


class IntervalsLayer(SummaryLayer):
    kind = "intervals"
    summary_kind = Intervals


class LatestLayer(SummaryLayer):
    kind = "latest"
    summary_kind = Latest
