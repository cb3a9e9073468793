"""Statistics of each mel band over a window of sound, which tell textures apart: rain, an engine, a worn bearing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.mel import BANDS, DEPTH, WEIGHT_POWER, Frames, Mel, loudness_weights
from elmedge_runtime.model.parts import Front, Load
from elmedge_runtime.model.sound import mel_for
from elmedge_runtime.model.statistics import Statistics
from elmedge_runtime.model.summaries import Summary, SummaryLayer

# What is added before a root or a logarithm, so that rounding cannot move it far.
LEAST_VARIANCE, LEAST_STEP = 0.25, 0.05


@dataclass(frozen=True)
class Bands(Summary):
    """Over every frame but the first, which has no step. Each is a sum or a peak, so a stream keeps no frames.

    For the bands in turn come the mean of the shape, its deviation, the mean step, the peak and the power. Then come
    the level's mean step, and its means as a weight and as a power, which say how much of the window is loud.
    """

    rate: int

    @classmethod
    def read(cls, entry: Document, length: int) -> Bands:
        bands = cls(fields.get(entry, "rate", int))
        fields.require(bands.mel.suits(length), "rate", "one that gives a window of sound enough frames")
        return bands

    @property
    def mel(self) -> Mel:
        return Mel(self.rate)

    @property
    def width(self) -> int:
        return 5 * BANDS + 3

    def frames(self, length: int) -> tuple[Ints, int]:
        mel = self.mel
        return mel.skipped(length) + mel.hop * np.arange(mel.count(length)), mel.size

    def __call__(self, power: Floats) -> Floats:
        return band_statistics(Frames.of(power))


def band_statistics(frames: Frames) -> Floats:
    """[n, Bands.width]."""
    all_levels = (frames.levels - frames.levels[:, 1:].max(axis=1, keepdims=True))[..., None]
    all_logs = frames.shapes + all_levels
    shapes, levels, logs = frames.shapes[:, 1:] + DEPTH / 2, all_levels[:, 1:], all_logs[:, 1:]
    weights = loudness_weights(levels[..., 0])

    def mean(values: Floats) -> Floats:
        return np.asarray(weights @ values)[:, 0]

    def step(values: Floats) -> Floats:
        return np.asarray(np.log(mean(np.minimum(np.abs(np.diff(values, axis=1)), DEPTH)) + LEAST_STEP))

    def log_mean(values: Floats) -> Floats:
        return np.asarray(np.log(np.exp(values).mean(axis=1)))

    deviations = np.sqrt(mean(shapes**2) - mean(shapes) ** 2 + LEAST_VARIANCE)
    of_bands = [mean(shapes), deviations, step(all_logs), logs.max(axis=1), log_mean(logs)]
    return np.hstack([*of_bands, step(all_levels), log_mean(WEIGHT_POWER * levels), log_mean(levels)])


class BandsLayer(SummaryLayer):
    kind = "bands"
    summary_kind = Bands


class BandStatistics(Statistics):
    kind = "band-statistics"

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> BandStatistics:
        layer = cls(Bands(mel_for(entry, front).rate), 1)
        fields.require(nodes == len(layer), "nodes", "one for each statistic")
        return layer
