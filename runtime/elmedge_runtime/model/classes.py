"""The head for classification: members' posteriors are fused, and then divided by their sum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.fusion import leads
from elmedge_runtime.model.parts import Head
from elmedge_runtime.model.schema import Schema


class Alarm(NamedTuple):
    """One class is the answer exactly when its probability reaches the threshold, which float32 can hold."""

    positive: int
    threshold: float


@dataclass(frozen=True)
class Classes(Head):
    kind = "classification"
    port = "probabilities"

    temperatures: tuple[float, ...] | None = None
    """The calibration: what each member's outputs are divided by before softmax. None if uncalibrated."""
    alarm: Alarm | None = None
    min_recall: float | None = None
    """What the alarm was set to. Files of format 2 do not say."""

    @property
    def promises(self) -> bool:
        return self.alarm is not None

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Classes:
        fields.require(len(schema.classes) >= 2, "classes", "two or more distinct labels")
        fields.require(len(schema.targets) == 1, "targets", "the target's name")
        temperatures = alarm = recall = None
        if "calibration" in document:
            fields.choice(document["calibration"], "kind", ("temperature",))
            temperatures = fields.numbers(document["calibration"], "temperatures", members)
            fields.require(min(temperatures) > 0, "temperatures", "positive")
        if "alarm" in document:
            entry = fields.get(document, "alarm", dict)
            recall = None if entry.get("recall") is None else fields.number(entry, "recall")
            fields.require(recall is None or 0 < recall < 1, "recall", "a share above 0 and below 1")
            alarm = Alarm(fields.get(entry, "positive", int), fields.number(entry, "threshold"))
            known = 0 <= alarm.positive < len(schema.classes) and 0 <= alarm.threshold <= 1
            fields.require(known, "alarm", "a class's index and a probability")
        return cls(temperatures, alarm, recall)

    def describe(self) -> Document:
        document: Document = {"alarm": {**self.alarm._asdict(), "recall": self.min_recall}} if self.alarm else {}
        if self.temperatures is not None:
            document["calibration"] = {"kind": "temperature", "temperatures": list(self.temperatures)}
        return document

    def calibrated(self, outputs: Floats) -> Floats:
        return outputs if self.temperatures is None else outputs / np.array(self.temperatures)[:, None, None]

    def scores(self, outputs: Floats) -> Floats:
        return softmax(self.calibrated(outputs))

    def __call__(self, fused: Floats) -> Floats:
        probabilities: Floats = fused / fused.sum(axis=-1, keepdims=True)
        return probabilities

    def classify(self, outputs: Floats) -> Ints:
        best: Ints = self._ranked(outputs).argmax(axis=1)
        return best

    def margins(self, outputs: Floats) -> Floats:
        margins = leads(self._ranked(outputs))
        if self.alarm:
            margins = np.minimum(margins, np.abs(outputs[:, self.alarm.positive] - self.alarm.threshold))
        return margins

    def evidence(self, outputs: Floats, answers: Floats) -> Floats:
        """The log-odds of the class that was answered."""
        answered = self.classify(answers)[:, None] == np.arange(outputs.shape[1])
        odds = [
            np.sum(outputs * side, axis=1, keepdims=True, dtype=float).clip(1e-30) for side in (answered, ~answered)
        ]
        return np.asarray(np.log(odds[0] / odds[1]))

    def renumbered(self, places: Ints) -> Classes:
        return replace(self, alarm=self.alarm and self.alarm._replace(positive=int(places[self.alarm.positive])))

    def _ranked(self, outputs: Floats) -> Floats:
        """The probabilities, with the alarm's class above all others or below them."""
        if self.alarm:
            outputs = outputs.copy()
            outputs[:, self.alarm.positive] = np.where(outputs[:, self.alarm.positive] >= self.alarm.threshold, 2, -2)
        return outputs


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    shares: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
