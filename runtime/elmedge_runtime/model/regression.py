"""The head for regression: members predict (target - center) / scale."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.interval import Interval
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Schema


@dataclass(frozen=True)
class Regression(Head):
    kind = "regression"
    port = "prediction"

    center: tuple[float, ...]
    scale: tuple[float, ...]
    """Each target's standard deviation."""
    clip: tuple[float, ...] | None = None
    """The lowest and the highest that any prediction or bound may be."""
    interval: Interval | None = None

    @property
    def promises(self) -> bool:
        return self.interval is not None

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Regression:
        fields.require(bool(schema.targets) and not schema.classes, "targets", "the targets' names, with no classes")
        scale = fields.numbers(document, "target_scale", schema.n_outputs)
        fields.require(min(scale) > 0, "target_scale", "positive")
        clip = fields.numbers(document, "clip", 2) if "clip" in document else None
        fields.require(clip is None or clip[0] < clip[1], "clip", "a low and a high value")
        interval = None
        if "interval" in document:
            interval = Interval.read(document["interval"], schema.n_outputs, len(schema.columns))
        return cls(fields.numbers(document, "target_center", schema.n_outputs), scale, clip, interval)

    def describe(self) -> Document:
        document: Document = {"target_center": list(self.center), "target_scale": list(self.scale)}
        if self.clip:
            document["clip"] = list(self.clip)
        if self.interval:
            document["interval"] = asdict(self.interval)
        return document

    @property
    def units(self) -> Floats:
        return np.array(self.scale)

    def __call__(self, fused: Floats) -> Floats:
        return self._clipped(fused * self.scale + self.center)

    def bounds(self, features: Floats, outputs: Floats) -> dict[str, Floats]:
        if self.interval is None:
            return {}
        reach = self.interval.reach((outputs - self.center) / self.scale, features) * self.scale
        sides = {"lower": outputs - reach, "upper": outputs + reach}
        return {name: self._clipped(side).astype(outputs.dtype) for name, side in sides.items()}

    def _clipped(self, values: Floats) -> Floats:
        return values.clip(self.clip[0], self.clip[1]) if self.clip else values
