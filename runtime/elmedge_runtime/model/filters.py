"""Random filters along a window, pooled over time: the ELM idea for signals, as in ROCKET and MiniRocket."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.window import window_shape

TAPS, MIXED, RAMPS = 7, 3, 4
NODES = RAMPS + 1
"""Of one filter: its ramps, and then its peak."""
_CACHED_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Filters(Layer):
    """f filters, each run along a signed sum of channels that is padded with zeros.

    A response z gives the means over time of clip(z - knot, -1, 1) for each of its first knots, and p / (|p| + its
    last knot) for its peak p. A ramp, where MiniRocket has a step, keeps rounding from moving a node far.
    """

    kind = "filters"

    taps: Ints  # [f, TAPS], from -127 to 127
    gains: Floats  # [f], a factor on the taps
    dilations: Ints  # [f], rising: the samples from one tap to the next
    channels: Ints  # [f, MIXED], counted from 1, negative to subtract, and 0 for none
    knots: Floats  # [f, NODES]

    @classmethod
    def read(cls, entry: fields.Document, load: Load, front: Front, nodes: int) -> Filters:
        (channels, length), count = window_shape(front), nodes // NODES
        fields.require(nodes % NODES == 0, "nodes", f"{NODES} for each filter")
        layer = cls(
            fields.whole(load("taps", (count, TAPS)), "taps", -127, 127),
            load("gains", (count,)),
            fields.whole(load("dilations", (count,)), "dilations", 1, length // (TAPS // 2)),
            fields.whole(load("channels", (count, MIXED)), "channels", -channels, channels),
            load("knots", (count, NODES)),
        )
        fields.require(bool((np.diff(layer.dilations) >= 0).all()), "dilations", "in rising order")
        fields.require(bool((layer.knots[:, -1] > 0).all()), "knots", "positive for peaks")
        return layer

    def __len__(self) -> int:
        return self.knots.size

    def take(self, filters: Ints) -> Filters:
        """Some of the filters, in rising order."""
        return Filters(*(values[filters] for values in self.arrays().values()))

    @cached_property
    def runs(self) -> list[slice]:
        """The filters that share each dilation."""
        edges = [0, *(np.flatnonzero(np.diff(self.dilations)) + 1).tolist(), len(self.dilations)]
        return [slice(*pair) for pair in zip(edges, edges[1:])]

    def kernels(self, channels: int) -> Floats:
        """Each filter's weight on each channel at each tap, [f, channels, TAPS]."""
        signs = np.sign(self.channels)[..., None] * (np.abs(self.channels)[..., None] == np.arange(1, channels + 1))
        kernels: Floats = signs.sum(axis=1)[..., None] * (self.taps * self.gains[:, None])[:, None]
        return kernels

    def __call__(self, inputs: Floats) -> Floats:
        n, channels, length = inputs.shape
        kernels, knots = self.kernels(channels).astype(inputs.dtype), self.knots.astype(inputs.dtype)
        hidden = np.empty((n, *knots.shape), inputs.dtype)
        for run in self.runs:
            step = max(1, _CACHED_CELLS // (length * (run.stop - run.start)))
            for start in range(0, n, step):
                responses = respond(inputs[start : start + step], kernels[run], int(self.dilations[run.start]))
                hidden[start : start + step, run] = pool(responses, knots[run])
        return hidden.reshape(n, len(self))


def respond(windows: Floats, kernels: Floats, dilation: int) -> Floats:
    """The responses [length, n, f] of kernels [f, channels, TAPS] to windows [n, channels, length]."""
    (n, channels, length), reach = windows.shape, TAPS // 2 * dilation
    padded = np.zeros((channels, length + 2 * reach, n), windows.dtype)
    padded[:, reach : reach + length] = windows.transpose(1, 2, 0)
    shifted = np.stack([padded[:, tap * dilation : tap * dilation + length] for tap in range(TAPS)], axis=1)
    responses: Floats = shifted.reshape(channels * TAPS, -1).T @ kernels.reshape(len(kernels), -1).T
    return responses.reshape(length, n, len(kernels))


def pool(responses: Floats, knots: Floats) -> Floats:
    """The nodes [n, f, NODES] of responses [length, n, f]."""
    length, n, _ = responses.shape
    # With windows and filters on one axis, NumPy's inner loops are long whatever the shape.
    flat, tiled = responses.reshape(length, -1), np.tile(knots.T, n)
    nodes, ramp, ones = np.empty_like(tiled), np.empty_like(flat), np.ones(length, flat.dtype)
    for i in range(RAMPS):
        nodes[i] = ones @ np.subtract(flat, tiled[i], out=ramp).clip(-1, 1, out=ramp) / length
    peaks = flat.max(axis=0)
    nodes[RAMPS] = peaks / (np.abs(peaks) + tiled[RAMPS])
    return nodes.T.reshape(n, -1, NODES)
