"""Local receptive fields, after Huang, Bai and others: patterns that slide along mel frames, pooled over the window."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.mel import BANDS, DEPTH, TILE, Frames, Mel, loudness_weights
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.sound import mel_for
from elmedge_runtime.model.window import window_shape

CEPSTRA = 15
FRAME_VALUES = CEPSTRA + 1
"""What a field reads of each of its frames: the cepstrum, and then the level against the patch's loudest frame."""
NODES = 2
"""Of one field: its peak, and then its mean excess."""
MOST_TAPS = 16
LEVEL_GAIN = 2.0
"""Makes a patch's levels vary about as much as its first cepstral values."""
QUIET_PENALTY = 0.1
"""What a response loses, when its peak is sought, for each unit that its patch's level is under the window's."""
LEAST_EXCESS = 0.01
"""Added before a square root, so that rounding cannot move the root far."""
COSINES = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(CEPSTRA))) / np.sqrt(BANDS)
"""[BANDS, CEPSTRA], from a frame's shape to its cepstrum."""
_CACHED_CELLS = 1 << 17


@dataclass(frozen=True)
class Patch:
    """The frames that a field sees at once."""

    taps: int
    spacing: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.spacing + 1

    @property
    def width(self) -> int:
        return self.taps * FRAME_VALUES

    def places(self, count: int) -> Ints:
        """[places, taps]: its frames, at the latest places where it lies within so many. They fill whole tiles."""
        room = count - self.span + 1
        return np.arange(room % TILE if room > 2 * TILE else 0, room)[:, None] + self.spacing * np.arange(self.taps)

    def __call__(self, frames: Frames) -> tuple[Floats, Floats]:
        """The patches [n, places, width], and their levels [n, places]."""
        (n, count), dtype = frames.levels.shape, frames.levels.dtype
        places, values = self.places(count), np.zeros((n, count, FRAME_VALUES), dtype)
        # Taking off the middle of the shapes' range keeps the first value small, for float32's sake.
        values[..., :CEPSTRA] = (frames.shapes + dtype.type(DEPTH / 2)) @ COSINES.astype(dtype)
        patches, own_levels = np.take(values, places, axis=1), np.take(frames.levels, places.T, axis=1)
        levels = own_levels.max(axis=1)
        patches[..., CEPSTRA] = LEVEL_GAIN * np.maximum(own_levels - levels[:, None], -DEPTH).transpose(0, 2, 1)
        return patches.reshape(n, len(places), self.width), levels


@dataclass(frozen=True, eq=False)
class Fields(Layer):
    """f fields of one shape. At each place, a field's response is r = gain · (pattern · patch) - knot.

    Its first node is the greatest r + QUIET_PENALTY · level, where the level is the patch's against the loudest
    patch's. Its second is the root of the mean of max(r, 0), weighted by loudness. Each is then centred and scaled.
    """

    kind = "fields"

    mel: Mel
    patch: Patch
    patterns: Ints  # [f, patch.width], from -127 to 127
    gains: Floats  # [f]
    knots: Floats  # [f]
    centers: Floats  # [f, NODES]
    scales: Floats  # [f, NODES]

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Fields:
        mel, count = mel_for(entry, front), nodes // NODES
        patch = Patch(fields.get(entry, "taps", int), fields.get(entry, "spacing", int))
        fields.require(nodes % NODES == 0, "nodes", f"{NODES} for each field")
        fields.require(2 <= patch.taps <= MOST_TAPS, "taps", f"from 2 to {MOST_TAPS}")
        fields.require(1 < patch.span <= mel.count(window_shape(front)[1]), "spacing", "one that fits the window")
        patterns = fields.whole(load("patterns", (count, patch.width)), "patterns", -127, 127)
        gains, knots = (load(name, (count,)) for name in ("gains", "knots"))
        centers, scales = (load(name, (count, NODES)) for name in ("centers", "scales"))
        return cls(mel, patch, patterns, gains, knots, centers, scales)

    def describe(self) -> Document:
        return {"rate": self.mel.rate, "taps": self.patch.taps, "spacing": self.patch.spacing}

    def __len__(self) -> int:
        return self.scales.size

    def take(self, chosen: Ints) -> Fields:
        """Some of the fields."""
        return replace(self, **{name: values[chosen] for name, values in self.arrays().items()})  # type: ignore[arg-type]

    def __call__(self, inputs: Floats) -> Floats:
        return self.nodes(Frames.of(inputs))

    def nodes(self, frames: Frames) -> Floats:
        """H [n, m] from the windows' frames."""
        (n, count), dtype = frames.levels.shape, frames.levels.dtype
        kernels, knots = (self.patterns * self.gains[:, None]).T.astype(dtype), self.knots.astype(dtype)
        hidden, step = np.empty((n, *self.scales.shape), dtype), _CACHED_CELLS // (count * len(knots)) + 1
        for start in range(0, n, step):
            rows = slice(start, start + step)
            patches, levels = self.patch(frames.take(rows))
            levels -= levels.max(axis=1, keepdims=True)
            responses = (patches.reshape(-1, self.patch.width) @ kernels).reshape(*levels.shape, -1)
            hidden[rows, :, 0] = (responses + QUIET_PENALTY * levels[..., None]).max(axis=1) - knots
            responses -= knots
            excess = loudness_weights(levels) @ np.maximum(responses, np.zeros_like(knots), out=responses)
            hidden[rows, :, 1] = np.sqrt(excess[:, 0] + LEAST_EXCESS)
        hidden -= self.centers.astype(dtype)
        hidden *= self.scales.astype(dtype)
        return hidden.reshape(n, len(self))
