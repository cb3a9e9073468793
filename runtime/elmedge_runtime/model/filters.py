"""Random filters along a window, pooled over time: the ELM idea for signals, as in ROCKET and MiniRocket."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.window import window_shape

VIEWS = ("plain", "scaled", "squashed")
TAPS, MIXED, MAX_STEP = 7, 3, 32
LEAST_FLOOR = 2.0**-20
_CACHED_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Filters(Layer):
    """f filters, each run along a signed sum of channels that is padded with zeros.

    A response z gives the mean over time of clip(z - knot, -1, 1) for each ramp. A ramp, where MiniRocket has a step,
    keeps rounding from moving a node far. Then two peaks p, the greatest z and the greatest -z, each give
    (p - knot) / (|p| + knot). Filters of format 2 have only the first peak, which gives p / (|p| + knot).
    """

    kind = "filters"

    taps: Ints  # [f, TAPS], from -127 to 127
    gains: Floats  # [f], a factor on the taps
    dilations: Ints  # [f], rising: the samples from one tap to the next
    channels: Ints  # [f, MIXED], counted from 1 through each of VIEWS in turn, negative to subtract, and 0 for none
    knots: Floats  # [f, ramps + peaks]
    peaks: int = 2
    floor: float = 0.0
    """Added to a deviation before a view divides by it, so that silence is not blown up. 0 if every view is plain."""
    step: int = 1
    """They run along the means of so many samples at a time. Any that are left at the window's end go unused."""

    @classmethod
    def read(cls, entry: fields.Document, load: Load, front: Front, nodes: int) -> Filters:
        ramps, peaks = fields.get(entry, "ramps", int, 4), fields.get(entry, "peaks", int, 1)
        fields.require(1 <= ramps <= 4, "ramps", "from 1 to 4")
        fields.require(1 <= peaks <= 2, "peaks", "1 or 2")
        fields.require(nodes % (ramps + peaks) == 0, "nodes", f"{ramps + peaks} for each filter")
        (channels, length), count = window_shape(front), nodes // (ramps + peaks)
        floor = fields.number(entry, "floor", 0.0)
        fields.require(floor == 0 or LEAST_FLOOR <= floor <= 1024, "floor", "from 2^-20 to 1,024")
        channels *= len(VIEWS) if floor else 1
        step = fields.get(entry, "step", int, 1)
        fields.require(
            1 <= step <= min(MAX_STEP, length // TAPS), "step", f"from 1 to {MAX_STEP}, and leave {TAPS} means"
        )
        length //= step
        layer = cls(
            fields.whole(load("taps", (count, TAPS)), "taps", -127, 127),
            load("gains", (count,)),
            fields.whole(load("dilations", (count,)), "dilations", 1, length // (TAPS // 2)),
            fields.whole(load("channels", (count, MIXED)), "channels", -channels, channels),
            load("knots", (count, ramps + peaks)),
            peaks,
            floor,
            step,
        )
        fields.require(bool((np.diff(layer.dilations) >= 0).all()), "dilations", "in rising order")
        fields.require(bool((layer.knots[:, ramps:] > 0).all()), "knots", "positive for peaks")
        return layer

    def describe(self) -> fields.Document:
        return {"ramps": self.ramps, "peaks": self.peaks, "floor": self.floor, "step": self.step}

    def __len__(self) -> int:
        return self.knots.size

    @property
    def ramps(self) -> int:
        return int(self.knots.shape[1]) - self.peaks

    def take(self, filters: Ints) -> Filters:
        """Some of the filters, in rising order."""
        taps, gains, dilations, channels, knots = (values[filters] for values in self.arrays().values())
        return Filters(taps, gains, dilations, channels, knots, self.peaks, self.floor, self.step)

    def views(self, channels: int) -> int:
        """How many of VIEWS it takes to reach every channel that it reads, for windows of so many channels."""
        return max(1, -(-int(np.abs(self.channels).max()) // channels))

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
        signals = viewed(inputs, self.views(inputs.shape[1]), self.floor, self.step)
        n, channels, length = signals.shape
        kernels, knots = self.kernels(channels).astype(inputs.dtype), self.knots.astype(inputs.dtype)
        hidden = np.empty((n, *knots.shape), inputs.dtype)
        for run in self.runs:
            step = max(1, _CACHED_CELLS // (length * (run.stop - run.start)))
            for start in range(0, n, step):
                responses = respond(signals[start : start + step], kernels[run], int(self.dilations[run.start]))
                hidden[start : start + step, run] = pool(responses, knots[run], self.peaks)
        return hidden.reshape(n, len(self))


def averaged(windows: Floats, step: int) -> Floats:
    """The means [n, channels, length // step] of so many samples at a time."""
    if step == 1:
        return windows
    n, channels, length = windows.shape
    means: Floats = windows[..., : length - length % step].reshape(n, channels, length // step, step).mean(axis=3)
    return means


def centred(windows: Floats, step: int = 1) -> tuple[Floats, Floats]:
    """Each channel of windows [n, channels, length] less its mean; and its mean absolute deviation [n, channels, 1].

    The first sample is taken off first, which rounds nothing in a quiet signal with a large offset.
    """
    signals = averaged(windows - windows[..., :1], step)
    signals -= signals.mean(axis=2, keepdims=True)
    return signals, np.abs(signals).mean(axis=2, keepdims=True)


def viewed(windows: Floats, views: int, floor: float, step: int = 1) -> Floats:
    """The first so many VIEWS of windows [n, channels, length], one after another: [n, views·channels, means].

    "scaled" gives each channel a mean of 0 and a deviation of nearly 1, so that its shape shows whatever its size.
    "squashed" is u / (1 + |u|) of that, so that a spike does not hide the rest.
    """
    plain = averaged(windows, step)
    if views == 1:
        return plain
    signals, deviations = centred(windows, step)
    scaled = signals / (deviations + windows.dtype.type(floor))
    return np.concatenate([plain, scaled, scaled / (1 + np.abs(scaled))][:views], axis=1)


def respond(windows: Floats, kernels: Floats, dilation: int) -> Floats:
    """The responses [length, n, f] of kernels [f, channels, TAPS] to windows [n, channels, length]."""
    if not (used := kernels.any(axis=(0, 2))).all() and used.any():
        windows, kernels = windows[:, used], kernels[:, used]
    (n, channels, length), reach = windows.shape, TAPS // 2 * dilation
    padded = np.zeros((channels, length + 2 * reach, n), windows.dtype)
    padded[:, reach : reach + length] = windows.transpose(1, 2, 0)
    shifted = np.stack([padded[:, tap * dilation : tap * dilation + length] for tap in range(TAPS)], axis=1)
    responses: Floats = shifted.reshape(channels * TAPS, -1).T @ kernels.reshape(len(kernels), -1).T
    return responses.reshape(length, n, len(kernels))


def pool(responses: Floats, knots: Floats, peaks: int) -> Floats:
    """The nodes [n, f, ramps + peaks] of responses [length, n, f]."""
    (length, n, _), ramps = responses.shape, knots.shape[1] - peaks
    # With windows and filters on one axis, NumPy's inner loops are long whatever the shape.
    flat, tiled = responses.reshape(length, -1), np.tile(knots.T, n)
    nodes, ramp, ones = np.empty_like(tiled), np.empty_like(flat), np.ones(length, flat.dtype)
    for i in range(ramps):
        nodes[i] = ones @ np.subtract(flat, tiled[i], out=ramp).clip(-1, 1, out=ramp) / length
    nodes[ramps] = flat.max(axis=0)
    if peaks == 2:
        nodes[-1] = -flat.min(axis=0)
    nodes[ramps:] = (nodes[ramps:] - (peaks - 1) * tiled[ramps:]) / (np.abs(nodes[ramps:]) + tiled[ramps:])
    return nodes.T.reshape(n, -1, len(nodes))
