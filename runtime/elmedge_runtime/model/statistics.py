"""The layer whose nodes are a window's statistics themselves, unbounded, so that a far one stays far."""

from __future__ import annotations

from dataclasses import dataclass

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.summaries import Intervals, Spectrum, Summary
from elmedge_runtime.model.window import window_shape


@dataclass(frozen=True, eq=False)
class Statistics(Layer):
    kind = "statistics"

    summary: Summary
    channels: int

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Statistics:
        channels, length = window_shape(front)
        layer = cls((Spectrum if "bands" in entry else Intervals).read(entry, length), channels)
        fields.require(nodes == len(layer), "nodes", "one for each statistic of each channel")
        return layer

    def describe(self) -> Document:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self.summary).items()}

    def __len__(self) -> int:
        return self.channels * self.summary.width

    def __call__(self, inputs: Floats) -> Floats:
        return self.summary(inputs)
