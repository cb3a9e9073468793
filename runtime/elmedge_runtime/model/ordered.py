"""Ordered parts: a word is a few parts in a row, and its node is the best score along them anywhere in the window.

    s₁(t) = r₁(t)        sₖ(t) = rₖ(t) + max over allowed gaps d of sₖ₋₁(t - d)

One ELM gives every part's score r at each place t. A place is a pair of frames, so there are 25 in a second.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.mel import BANDS, DEPTH, SILENCE, TILE, Mel
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.sound import mel_for
from elmedge_runtime.model.window import window_shape

CEPSTRA, TAPS = 16, 6
"""A patch is the cepstra of so many places in a row."""
MOST_PLACES = 256
"""In a window."""
BEND = 2.0
"""Of the curve from a part's logit x to its score, (x - √(x² + BEND)) / 2, which is close to log(sigmoid(x))."""
NO_PATH = -1e6
_TILT = 0.375  # Takes back half of the mel bands' emphasis, since noise fills the highest bands first.
ROOT_COSINES = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(CEPSTRA)))
ROOT_COSINES *= np.exp(-np.linspace(0, _TILT, BANDS))[:, None]
"""[BANDS, CEPSTRA], from the bands' fourth roots to a cepstrum. Faint noise moves a root less than a log."""
_MOST_UNITS = 4096
_PLACES_AT_ONCE = 512


def place_values(power: Floats) -> Floats:
    """From the bands' power [..., frames, BANDS], each place's cepstrum and peak: [..., places, CEPSTRA + 1]."""
    kind = power.dtype.type
    power = power[..., power.shape[-2] % 2 :, :] + kind(SILENCE)
    np.maximum(power, power.max(axis=-1, keepdims=True) * kind(np.exp(-DEPTH)), out=power)
    roots = np.sqrt(np.sqrt(power[..., ::2, :] + power[..., 1::2, :]))
    return np.concatenate([roots @ ROOT_COSINES.astype(kind), roots.max(axis=-1, keepdims=True)], axis=-1)


def patches_at(values: Floats, starts: Ints) -> Floats:
    """[..., TAPS·CEPSTRA] for the patches that begin at these places [...], each divided by its greatest peak."""
    taps = values[starts[..., None] + np.arange(TAPS)]
    patches: Floats = taps[..., :CEPSTRA] / taps[..., CEPSTRA:].max(axis=-2, keepdims=True)
    return patches.reshape(*starts.shape, TAPS * CEPSTRA)


def path_scores(scores: Floats, gaps: Ints) -> Floats:
    """s [parts, ..., places] from one word's r of that shape, and each part's least and greatest gap [parts, 2]."""
    totals = scores.copy()
    for part, (least, greatest) in enumerate(gaps[1:].tolist(), 1):
        best = np.full_like(totals[part], NO_PATH)
        for gap in range(least, min(greatest, best.shape[-1] - 1) + 1):
            np.maximum(best[..., gap:], totals[part - 1][..., :-gap], out=best[..., gap:])
        totals[part] += best
    return totals


@dataclass(frozen=True, eq=False)
class OrderedParts(Layer):
    """A node for each word.

    The parts' logits are gains · (max(patch · projection · patterns + knots, 0) · β) + offsets.
    """

    kind = "ordered-parts"

    mel: Mel
    projection: Ints  # [TAPS·CEPSTRA, axes], from -127 to 127 as the next two are
    patterns: Ints  # [axes, units]
    part_beta: Ints  # [units, parts]
    knots: Floats  # [units]
    gains: Floats  # [parts]
    offsets: Floats  # [parts]
    gaps: Ints  # [parts, 2]: the least and the most places since the part before. A word's first part has zeros.

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> OrderedParts:
        mel, sizes = mel_for(entry, front), {key: fields.get(entry, key, int) for key in ("axes", "units", "parts")}
        for key, size in sizes.items():
            fields.require(0 < size <= _MOST_UNITS and (key == "parts" or size % TILE == 0), key, "a usable size")
        axes, units, parts = sizes.values()
        shapes = {"projection": (TAPS * CEPSTRA, axes), "patterns": (axes, units), "part_beta": (units, parts)}
        projection, patterns, beta = (fields.whole(load(key, shape), key, -127, 127) for key, shape in shapes.items())
        gaps = fields.whole(load("gaps", (parts, 2)), "gaps", 0, MOST_PLACES)
        knots, gains, offsets = load("knots", (units,)), load("gains", (parts,)), load("offsets", (parts,))
        layer = cls(mel, projection, patterns, beta, knots, gains, offsets, gaps)
        in_order = gaps[0, 0] == 0 and (gaps[:, 0] <= gaps[:, 1]).all() and len(layer) == nodes
        fields.require(bool(in_order), "gaps", "rising pairs, with a zero to begin each word")
        places, shortest = mel.count(window_shape(front)[1]) // 2, max(gaps[word, 0].sum() for word in layer.words)
        fields.require(shortest + TAPS <= places <= MOST_PLACES, "gaps", "those of words that fit the window")
        return layer

    def describe(self) -> Document:
        axes, units = self.patterns.shape
        return {"rate": self.mel.rate, "axes": axes, "units": units, "parts": len(self.gaps)}

    @property
    def words(self) -> list[slice]:
        """Each one's parts."""
        firsts = np.flatnonzero(self.gaps[:, 0] == 0).tolist()
        return list(map(slice, firsts, [*firsts[1:], len(self.gaps)]))

    def __len__(self) -> int:
        return len(self.words)

    def __call__(self, inputs: Floats) -> Floats:
        values = place_values(inputs)
        n, places, _ = values.shape
        starts = places * np.arange(n)[:, None] + np.arange(places - TAPS + 1)
        scores = self.part_scores(values.reshape(n * places, -1), starts.ravel()).reshape(-1, *starts.shape)
        return np.column_stack([ends.max(axis=1) for ends in self.word_scores(scores)])

    def units(self, patches: Floats) -> Floats:
        """The ELM's hidden layer [..., units] for patches [..., TAPS·CEPSTRA]."""
        hidden: Floats = patches @ self.projection.astype(patches.dtype) @ self.patterns.astype(patches.dtype)
        hidden += self.knots.astype(patches.dtype)
        return np.maximum(hidden, np.zeros(len(self.knots), patches.dtype), out=hidden)

    def part_scores(self, values: Floats, starts: Ints) -> Floats:
        """r [parts, n], for the patches that begin at places [n] of the values [places, CEPSTRA + 1]."""
        logits, beta = np.empty((len(self.gaps), len(starts)), values.dtype), self.part_beta * self.gains
        for first in range(0, len(starts), _PLACES_AT_ONCE):
            block = slice(first, first + _PLACES_AT_ONCE)
            logits[:, block] = (self.units(patches_at(values, starts[block])) @ beta.astype(values.dtype)).T
        logits += self.offsets[:, None].astype(values.dtype)
        return np.asarray((logits - np.sqrt(logits**2 + BEND)) / 2)

    def word_scores(self, scores: Floats) -> Floats:
        """[words, ..., places]: the mean score along the best path that ends at each place."""
        return np.array([path_scores(scores[word], self.gaps[word])[-1] / len(self.gaps[word]) for word in self.words])
