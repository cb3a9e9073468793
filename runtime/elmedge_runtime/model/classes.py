"""The head for classification: members' posteriors are fused, and then divided by their sum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.fusion import leads
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Schema


@dataclass(frozen=True)
class Classes(Head):
    kind = "classification"
    port = "probabilities"

    temperatures: tuple[float, ...] | None = None
    """The calibration: what each member's outputs are divided by before softmax. None if uncalibrated."""

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Classes:
        fields.require(len(schema.classes) >= 2, "classes", "two or more distinct labels")
        fields.require(len(schema.targets) == 1, "targets", "the target's name")
        if "calibration" not in document:
            return cls()
        fields.choice(document["calibration"], "kind", ("temperature",))
        temperatures = fields.numbers(document["calibration"], "temperatures", members)
        fields.require(min(temperatures) > 0, "temperatures", "positive")
        return cls(temperatures)

    def describe(self) -> Document:
        if self.temperatures is None:
            return {}
        return {"calibration": {"kind": "temperature", "temperatures": list(self.temperatures)}}

    def scores(self, outputs: Floats) -> Floats:
        if self.temperatures is not None:
            outputs = outputs / np.array(self.temperatures)[:, None, None]
        shares: Floats = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        return shares

    def __call__(self, fused: Floats) -> Floats:
        probabilities: Floats = fused / fused.sum(axis=-1, keepdims=True)
        return probabilities

    def classify(self, outputs: Floats) -> Ints:
        best: Ints = outputs.argmax(axis=1)
        return best

    def margins(self, outputs: Floats) -> Floats:
        return leads(outputs)
