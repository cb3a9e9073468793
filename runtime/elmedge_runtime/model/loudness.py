"""The one layer for sound that a change of gain moves. A detector's microphone stays put, so louder means something."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.mel import DEPTH, SILENCE, Mel
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.sound import mel_for


@dataclass(frozen=True, eq=False)
class Loudness(Layer):
    """Its node is the log of the mean power in every frame but the first, with the bands' emphasis undone."""

    kind = "loudness"

    mel: Mel

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Loudness:
        fields.require(nodes == 1, "nodes", "1")
        return cls(mel_for(entry, front))

    def describe(self) -> Document:
        return {"rate": self.mel.rate}

    def __len__(self) -> int:
        return 1

    @property
    def band_weights(self) -> Floats:
        """[BANDS], which fall from 1 by one ratio."""
        return np.asarray(self.mel.gains[0] / self.mel.gains)

    def __call__(self, inputs: Floats) -> Floats:
        power = inputs[:, 1:] + SILENCE
        power = np.maximum(power, np.exp(-DEPTH) * power.max(axis=2, keepdims=True))
        return np.asarray(np.log((power @ self.band_weights).mean(axis=1, keepdims=True)))
