"""A spectrum or interval statistics in integers, and the sparse nodes on them. Statistics are in 1 / NODE_ONE."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from elmedge_exporters.c_text import array, braced, definition, kernel
from elmedge_exporters.emitters import Cost, CPiece
from elmedge_exporters.integer.fixed import product, quotient, whole
from elmedge_exporters.integer.window import NODE_ONE, IntegerLinear
from elmedge_exporters.kinds.summaries import SummaryEmitter, c_nodes, c_summaries, interval_work
from elmedge_runtime.arrays import Ints
from elmedge_runtime.model.summaries import FAN_IN, QUIET, QUIET_POWER, QUIET_SHARE, Intervals, Spectrum, SummaryLayer

_WEIGHT_BITS, _SLOPE_BITS, _LOG_INSTRUCTIONS = 16, 40, 150


def whole_log(values: Ints) -> Ints:
    """Of whole numbers above 0."""
    doublings = np.zeros_like(values)
    for step in (32, 16, 8, 4, 2, 1):
        doublings += step * (values >> (doublings + step) > 0)
    fraction = (values << (12 - doublings).clip(0) >> (doublings - 12).clip(0)) - 4096
    logs: Ints = doublings * 45426 + (fraction * (64714 - (fraction * (26763 - (fraction * 7512 >> 12)) >> 12)) >> 12)
    return logs >> 4


@dataclass(frozen=True)
class _Intervals:
    summary: Intervals
    length: int
    one: int

    def _floor(self, count: int) -> tuple[int, int]:
        """What is added to a sum of so many distances, and taken from its log."""
        return math.ceil(QUIET * self.one * count), round(math.log(self.one * count) * NODE_ONE)

    @property
    def _slope_factor(self) -> int:
        return round(3 / self.summary.frames(self.length)[1] ** 2 * NODE_ONE / self.one * 2.0**_SLOPE_BITS)

    def __call__(self, inputs: Ints) -> Ints:
        (starts, size), wider = self.summary.frames(self.length), NODE_ONE // self.one
        parts = inputs[..., starts[:, None] + np.arange(size)]
        mean = quotient(parts.sum(axis=3), size)

        def log(distances: Ints) -> Ints:
            quiet, offset = self._floor(distances.shape[3])
            return whole_log(np.abs(distances).sum(axis=3) + quiet) - offset

        statistics = {
            "mean": mean * wider,
            "slope": parts @ (2 * np.arange(size) - (size - 1)) * self._slope_factor >> _SLOPE_BITS,
            "deviation": log(parts - mean[..., None]),
            "roughness": log(np.diff(parts)),
            "least": parts.min(axis=3) * wider,
            "greatest": parts.max(axis=3) * wider,
        }
        return np.stack([statistics[name] for name in self.summary.statistics], axis=3)

    def c(self, function: str) -> CPiece:
        summary, size = self.summary, self.summary.frames(self.length)[1]
        stored = {name: f"{name} * WIDER" for name in ("mean", "least", "greatest")}
        stored["slope"] = f"(int32_t)(slope * {self._slope_factor}LL >> {_SLOPE_BITS})"
        stored["deviation"] = "whole_log((int64_t)distances + {}) - {}".format(*self._floor(size))
        stored["roughness"] = "whole_log((int64_t)steps + {}) - {}".format(*self._floor(size - 1))
        stores = "\n".join(f"        *statistics++ = {stored[name]};" for name in summary.statistics)
        source = kernel("intervals_integer.c", function=function, parts=summary.parts, size=size, stores=stores)
        flash, instructions = interval_work(summary, size, _LOG_INSTRUCTIONS, 1.1)
        return CPiece(source, flash, 64, instructions=instructions)


@dataclass(frozen=True)
class _Spectrum:
    summary: Spectrum
    length: int
    one: int

    @cached_property
    def _waves(self) -> Ints:
        angles = np.pi / self.summary.bands * np.arange(2 * self.summary.bands)
        return whole(np.array([np.cos(angles), np.sin(angles)]) * 2**14)

    @cached_property
    def _constants(self) -> dict[str, int]:
        bands, (starts, size) = self.summary.bands, self.summary.frames(self.length)
        # Tapered differences have 21 bits, so by Parseval's theorem all the powers together have at most 62.
        extra = max(0, math.ceil(math.log2(size * math.sqrt(len(starts)))) - 10)
        bits = 11 - math.floor(math.log2(QUIET_SHARE / bands))
        return {
            "shift": 14 + extra,
            "quiet": math.ceil(QUIET_POWER * 2 * len(starts) * (size * 16 * self.one / 2**extra) ** 2),
            "log_bands": round(math.log(bands) * NODE_ONE),
            "floor_factor": int(QUIET_SHARE / bands * 2**bits),
            "floor_bits": bits - 12,
        }

    def __call__(self, inputs: Ints) -> Ints:
        (starts, size), constants = self.summary.frames(self.length), self._constants
        tapered = np.diff(inputs)[..., starts[:, None] + np.arange(size)] * (2**14 - self._waves[0]) >> 10
        angles = np.outer(np.arange(size), np.arange(1, self.summary.bands + 1)) % size
        parts = np.array([product(tapered, wave[angles]) >> constants["shift"] for wave in self._waves])
        powers = (parts**2).sum(axis=(0, 3))
        total = powers.sum(axis=2, keepdims=True) + constants["quiet"]
        floor = (total >> 12) * constants["floor_factor"] >> constants["floor_bits"]
        logs: Ints = whole_log(powers + floor + 1) - whole_log(total) + constants["log_bands"]
        return logs

    def c(self, function: str) -> CPiece:
        bands, frames = self.summary.bands, len(self.summary.frames(self.length)[0])
        waves = (
            array("int32_t", f"{function}_{name}", wave)
            for name, wave in zip(("cosines", "sines"), self._waves, strict=True)
        )
        source = kernel(
            "spectrum_integer.c",
            function=function,
            bands=bands,
            frames=frames,
            tables="\n\n".join(waves),
            **self._constants,
        )
        term = 10 if bands & (bands - 1) == 0 else 14
        instructions = frames * (20 + bands * (50 + 2 * bands * term)) + (bands + 1) * (_LOG_INSTRUCTIONS + 20) + 40
        return CPiece(source, 440 + 16 * bands + 4 * min(bands, 28), 16 * bands + 64, instructions=instructions)


_SUMMARIES: dict[type, Any] = {Spectrum: _Spectrum, Intervals: _Intervals}


class IntegerSummary(SummaryEmitter, IntegerLinear):
    @cached_property
    def _summary(self) -> _Spectrum | _Intervals:
        summary = cast(SummaryLayer, self.member.layer).summary
        made: _Spectrum | _Intervals = _SUMMARIES[type(summary)](summary, self.front.shape[1], self.front.format.one)
        return made

    @cached_property
    def _fixed(self) -> tuple[Ints, Ints]:
        layer = cast(SummaryLayer, self.member.layer)
        return whole(layer.weights * 2**_WEIGHT_BITS), whole(layer.bias * NODE_ONE)

    def nodes(self, inputs: Ints) -> Ints:
        layer, (weights, bias) = cast(SummaryLayer, self.member.layer), self._fixed
        statistics = self._summary(inputs).reshape(len(inputs), inputs.shape[1] * layer.summary.width)
        sums: Ints = (statistics[:, layer.sources] * weights).sum(axis=2) >> _WEIGHT_BITS
        return (sums + bias).clip(-NODE_ONE, NODE_ONE)

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        channels, k = members[0].front.shape[0], members[0].front.model.schema.n_outputs
        flash, instructions = 600, 0
        for one in members:
            piece, nodes = one._summary.c("summarise"), len(one.member.layer)
            flash += piece.flash_bytes + 20 + 8 * k + nodes * (4 + 6 * FAN_IN + k)
            instructions += channels * (piece.instructions + 15) + nodes * (22 + 4 * FAN_IN + 6 * k) + 40 + 15 * k
        return Cost(flash, instructions)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables, lines = [], []
        for i, one in enumerate(members):
            layer, name = cast(SummaryLayer, one.member.layer), f"summary_{i}"
            readout, pointers = one.c_readout(name)
            tables += [definition(f"struct summary_node {name}[{len(layer)}]", c_nodes(layer, *one._fixed)), *readout]
            lines.append(braced([name, *pointers, str(len(layer)), str(layer.summary.width)]) + ",")
        pieces = [one._summary.c(f"summarise_{i}") for i, one in enumerate(members)]
        return c_summaries("summaries_integer.c", members, tables, lines, pieces, cls.cost(members))
