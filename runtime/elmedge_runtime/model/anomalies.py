"""The head for anomalies: the fused score, and an alarm where it is above the threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Label, Schema

THRESHOLD = 1.0
"""Members are calibrated so that a typical healthy row scores 0, and the false alarms asked for lie above this."""
MOST_FALSE_ALARMS = 0.5


@dataclass(frozen=True)
class Anomalies(Head):
    kind = "anomaly"
    port = "score"
    answer = "score"

    false_alarms: float
    """The share of healthy rows that should score above the threshold."""

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Anomalies:
        fields.require(not schema.targets and not schema.classes, "targets", "empty, with no classes")
        fields.require(fields.number(document, "threshold") == THRESHOLD, "threshold", f"{THRESHOLD:g}")
        rate = fields.number(document, "false_alarms")
        fields.require(0 < rate < MOST_FALSE_ALARMS, "false_alarms", f"between 0 and {MOST_FALSE_ALARMS}")
        return cls(rate)

    def describe(self) -> Document:
        return {"threshold": THRESHOLD, "false_alarms": self.false_alarms}

    def labels(self, schema: Schema) -> tuple[Label, ...]:
        return ("normal", "anomaly")

    def __call__(self, fused: Floats) -> Floats:
        return fused

    def classify(self, outputs: Floats) -> Ints:
        return (outputs[:, 0] > THRESHOLD).astype(np.int64)

    def margins(self, outputs: Floats) -> Floats:
        margins: Floats = np.abs(outputs[:, 0] - THRESHOLD)
        return margins
