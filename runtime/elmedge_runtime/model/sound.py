"""The front for sound: from windows of samples to the power in their mel bands, which every member then shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.mel import BANDS, Mel
from elmedge_runtime.model.parts import Front
from elmedge_runtime.model.schema import Schema, Windowing
from elmedge_runtime.model.window import Channel, Window


@dataclass(frozen=True)
class Sound(Window):
    """A window that follows the one before it in a stream takes the frames that they share from that one."""

    gives_samples = False

    mel: Mel
    stride: int

    @classmethod
    def of(cls, channel: Channel, window: Windowing) -> Sound:
        return cls((channel,), window.length, Mel(round(window.rate)), window.stride)

    @classmethod
    def read(cls, document: Document, schema: Schema) -> Sound:
        return cls.of(Window.read(document, schema).channels[0], cast(Windowing, schema.window))

    def __call__(self, features: Floats) -> Floats:
        """Inputs [n, frames, BANDS]."""
        mel, samples, count = self.mel, self.scaled(features), self.mel.count(self.length)
        new_frames, follows = self.stride // mel.hop, np.zeros(len(samples), bool)
        if new_frames < count and self.stride % mel.hop == 0:
            follows[1:] = (samples[1:, 0, : -self.stride] == samples[:-1, 0, self.stride :]).all(axis=1)
        power = np.empty((len(samples), count, BANDS))
        power[~follows] = mel.power(samples[~follows].astype(np.float64))
        if follows.any():
            new_samples = samples[follows, :, -(mel.size + (new_frames - 1) * mel.hop) :]
            power[follows, -new_frames:] = mel.power(new_samples.astype(np.float64))
        for window in np.flatnonzero(follows):
            power[window, :-new_frames] = power[window - 1, new_frames:]
        return power


def mel_for(entry: Document, front: Front) -> Mel:
    """The frames that a layer in a file will be given."""
    mel = cast(Sound, front).mel
    fields.require(fields.get(entry, "rate", int) == mel.rate, "rate", "that of its window")
    return mel
