"""The head for regression: members predict (target - center) / scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Schema


@dataclass(frozen=True)
class Amounts(Head):
    kind = "regression"
    port = "prediction"

    center: tuple[float, ...]
    scale: tuple[float, ...]
    """Each target's standard deviation."""

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Amounts:
        fields.require(bool(schema.targets) and not schema.classes, "targets", "the targets' names, with no classes")
        scale = fields.numbers(document, "target_scale", schema.n_outputs)
        fields.require(min(scale) > 0, "target_scale", "positive")
        return cls(fields.numbers(document, "target_center", schema.n_outputs), scale)

    def describe(self) -> Document:
        return {"target_center": list(self.center), "target_scale": list(self.scale)}

    @property
    def units(self) -> Floats:
        return np.array(self.scale)

    def __call__(self, fused: Floats) -> Floats:
        predictions: Floats = fused * self.scale + self.center
        return predictions
