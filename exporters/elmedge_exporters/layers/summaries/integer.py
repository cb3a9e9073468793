"""A spectrum or interval statistics in integers, and the sparse nodes on them. Statistics are in 1 / NODE_ONE."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmedge_exporters.emitters import IntegerLayer
from elmedge_exporters.fixed_point import NODE_ONE, integer_log, product, quotient, to_integers
from elmedge_exporters.fronts.window.integer import IntegerWindow
from elmedge_exporters.layers.summaries import HERE, SummaryEmitter, intervals_piece, latest_piece, spectrum_frames
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, library_code
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.summaries import (
    QUIET,
    QUIET_POWER,
    QUIET_SHARE,
    Intervals,
    Latest,
    Spectrum,
    SummaryLayer,
)

_WEIGHT_BITS, _SLOPE_BITS = 16, 40
_LOG, _LOG_INSTRUCTIONS = library_code("integer_log", 230), 150


@dataclass(frozen=True)
class _Intervals:
    summary: Intervals
    front: IntegerWindow

    def _floor(self, count: int) -> tuple[int, int]:
        """What is added to a sum of so many distances, and taken from its log."""
        return math.ceil(QUIET * self.front.format.unit * count), round(
            math.log(self.front.format.unit * count) * NODE_ONE
        )

    @property
    def _slope_factor(self) -> int:
        return round(
            3 / self.summary.frames(self.front.shape[1])[1] ** 2 * NODE_ONE / self.front.format.unit * 2.0**_SLOPE_BITS
        )

    def __call__(self, inputs: Ints) -> Ints:
        (starts, size), wider = self.summary.frames(self.front.shape[1]), NODE_ONE // self.front.format.unit
        parts = inputs[..., starts[:, None] + np.arange(size)]
        mean = quotient(parts.sum(axis=3), size)

        def log(distances: Ints) -> Ints:
            quiet, offset = self._floor(distances.shape[3])
            return integer_log(np.abs(distances).sum(axis=3) + quiet) - offset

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
        size = self.summary.frames(self.front.shape[1])[1]
        constants = {
            "wider": NODE_ONE // self.front.format.unit,
            "slope_factor": self._slope_factor,
            "slope_bits": _SLOPE_BITS,
            "deviation_floor": self._floor(size),
            "roughness_floor": self._floor(size - 1),
        }
        return intervals_piece(self.summary, function, self.front, constants, _LOG, _LOG_INSTRUCTIONS)


@dataclass(frozen=True)
class _Spectrum:
    summary: Spectrum
    front: IntegerWindow

    @cached_property
    def _waves(self) -> Ints:
        angles = np.pi / self.summary.bands * np.arange(2 * self.summary.bands)
        return to_integers(np.array([np.cos(angles), np.sin(angles)]) * 2**14)

    @cached_property
    def _constants(self) -> dict[str, int]:
        bands, (starts, size) = self.summary.bands, self.summary.frames(self.front.shape[1])
        # Tapered differences have 21 bits, so by Parseval's theorem all the powers together have at most 62.
        extra = max(0, math.ceil(math.log2(size * math.sqrt(len(starts)))) - 10)
        bits = 11 - math.floor(math.log2(QUIET_SHARE / bands))
        return {
            "shift": 14 + extra,
            "quiet": math.ceil(QUIET_POWER * 2 * len(starts) * (size * 16 * self.front.format.unit / 2**extra) ** 2),
            "log_bands": round(math.log(bands) * NODE_ONE),
            "floor_factor": int(QUIET_SHARE / bands * 2**bits),
            "floor_bits": bits - 12,
        }

    def __call__(self, inputs: Ints) -> Ints:
        (starts, size), constants = self.summary.frames(self.front.shape[1]), self._constants
        tapered = np.diff(inputs)[..., starts[:, None] + np.arange(size)] * (2**14 - self._waves[0]) >> 10
        angles = np.outer(np.arange(size), np.arange(1, self.summary.bands + 1)) % size
        parts = np.array([product(tapered, wave[angles]) >> constants["shift"] for wave in self._waves])
        powers = (parts**2).sum(axis=(0, 3))
        total = powers.sum(axis=2, keepdims=True) + constants["quiet"]
        floor = (total >> 12) * constants["floor_factor"] >> constants["floor_bits"]
        logs: Ints = integer_log(powers + floor + 1) - integer_log(total) + constants["log_bands"]
        return logs

    def c(self, function: str) -> CPiece:
        bands, (cosines, sines) = self.summary.bands, self._waves.astype(np.int32)
        tables = [Numbers(f"{function}_cosines", cosines), Numbers(f"{function}_sines", sines)]
        fields, reading = spectrum_frames(self.summary, function, self.front)
        term = 10 if bands & (bands - 1) == 0 else 14
        instructions = reading + fields["frames"] * (20 + bands * (50 + 2 * bands * term))
        instructions += (bands + 1) * (_LOG_INSTRUCTIONS + 20) + 40
        cost = Cost(500 + 4 * min(bands, 28), instructions, 16 * bands + 110)
        return CPiece(HERE / "spectrum_integer.c", {**fields, **self._constants}, tables, cost, [_LOG])


@dataclass(frozen=True)
class _Latest:
    summary: Latest
    front: IntegerWindow

    def __call__(self, inputs: Ints) -> Ints:
        return inputs[..., -self.summary.samples :] * (NODE_ONE // self.front.format.unit)

    def c(self, function: str) -> CPiece:
        return latest_piece(self.summary, function, self.front, {"wider": NODE_ONE // self.front.format.unit})


class IntegerSummary(SummaryEmitter, IntegerLayer[SummaryLayer]):
    front: IntegerWindow

    @cached_property
    def _summary(self) -> _Spectrum | _Intervals | _Latest:
        summary = self.layer.summary
        if isinstance(summary, Spectrum):
            return _Spectrum(summary, self.front)
        if isinstance(summary, Latest):
            return _Latest(summary, self.front)
        assert isinstance(summary, Intervals)
        return _Intervals(summary, self.front)

    @cached_property
    def _fixed(self) -> tuple[Ints, Ints]:
        return to_integers(self.layer.weights * 2**_WEIGHT_BITS), to_integers(self.layer.bias * NODE_ONE)

    def __call__(self, inputs: Ints) -> Ints:
        layer, (weights, bias) = self.layer, self._fixed
        statistics = self._summary(inputs).reshape(len(inputs), inputs.shape[1] * layer.summary.width)
        sums: Ints = (statistics[:, layer.sources] * weights).sum(axis=2) >> _WEIGHT_BITS
        return (sums + bias).clip(-NODE_ONE, NODE_ONE)

    def c_summary(self, function: str) -> CPiece:
        return self._summary.c(function)

    def c_numbers(self) -> tuple[Array, Array]:
        weights, bias = self._fixed
        return weights.astype(np.int32), bias.astype(np.int32)
