"""A spectrum or interval statistics in integers, and the sparse nodes on them. Statistics are in 1 / NODE_ONE."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from elmedge_exporters.emitters import IntegerLayer
from elmedge_exporters.fixed_point import NODE_ONE, integer_log, product, quotient, to_integers
from elmedge_exporters.fronts.window import IntegerWindow
from elmedge_exporters.layers.summaries import SummaryEmitter, wave_tables
from elmedge_exporters.writing.c_template import Cost, CPiece, library_code
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.summaries import QUIET, QUIET_POWER, QUIET_SHARE, Intervals, Spectrum

_WEIGHT_BITS, _SLOPE_BITS = 16, 40


class IntegerSummary(SummaryEmitter, IntegerLayer[Any]):
    front: IntegerWindow
    logarithm, log_instructions = library_code("integer_log", 230), 150

    @cached_property
    def constants(self) -> dict[str, Any]:
        summary, unit = self.layer.summary, self.front.format.unit
        starts, size = summary.frames(self.front.shape[1])
        if isinstance(summary, Spectrum):
            return _spectrum_constants(summary.bands, len(starts), size, unit)
        constants: dict[str, Any] = {"wider": NODE_ONE // unit, "slope_bits": _SLOPE_BITS}
        if isinstance(summary, Intervals):
            constants["slope_factor"] = round(3 / size**2 * NODE_ONE / unit * 2.0**_SLOPE_BITS)
            # What is added to a sum of so many distances, and taken from its log.
            for key, count in (("deviation_floor", size), ("roughness_floor", size - 1)):
                constants[key] = math.ceil(QUIET * unit * count), round(math.log(unit * count) * NODE_ONE)
        return constants

    def __call__(self, inputs: Ints) -> Ints:
        layer, (weights, bias) = self.layer, self.c_numbers()
        statistics = self._statistics(inputs).reshape(len(inputs), inputs.shape[1] * layer.summary.width)
        sums: Ints = (statistics[:, layer.sources] * weights).sum(axis=2) >> _WEIGHT_BITS
        return np.asarray((sums + bias).clip(-NODE_ONE, NODE_ONE))

    def _statistics(self, inputs: Ints) -> Ints:
        summary, (starts, size) = self.layer.summary, self.layer.summary.frames(self.front.shape[1])
        places = starts[:, None] + np.arange(size)
        if isinstance(summary, Spectrum):
            return _spectrum(np.diff(inputs)[..., places], self.constants)
        if isinstance(summary, Intervals):
            return _intervals(inputs[..., places], summary.statistics, self.constants)
        return np.asarray(inputs[..., places] * self.constants["wider"])

    def c_spectrum(self, bands: int, fields: dict[str, Any], reading_instructions: int) -> CPiece:
        tables = wave_tables(fields["function"], _waves(bands).astype(np.int32))
        term = 10 if bands & (bands - 1) == 0 else 14
        instructions = reading_instructions + fields["frames"] * (20 + bands * (50 + 2 * bands * term))
        instructions += (bands + 1) * (self.log_instructions + 20) + 40
        cost = Cost(500 + 4 * min(bands, 28), instructions, 16 * bands + 110)
        return CPiece("summaries/spectrum_integer.c", fields, tables, cost, [self.logarithm])

    def c_numbers(self) -> tuple[Array, Array]:
        weights, bias = to_integers(self.layer.weights * 2**_WEIGHT_BITS), to_integers(self.layer.bias * NODE_ONE)
        return weights.astype(np.int32), bias.astype(np.int32)


def _intervals(parts: Ints, names: tuple[str, ...], constants: dict[str, Any]) -> Ints:
    """From parts [n, channels, parts, size]."""
    size, wider = parts.shape[3], constants["wider"]
    mean = quotient(parts.sum(axis=3), size)

    def log(distances: Ints, quiet: int, offset: int) -> Ints:
        return integer_log(np.abs(distances).sum(axis=3) + quiet) - offset

    statistics = {
        "mean": mean * wider,
        "slope": parts @ (2 * np.arange(size) - (size - 1)) * constants["slope_factor"] >> _SLOPE_BITS,
        "deviation": log(parts - mean[..., None], *constants["deviation_floor"]),
        "roughness": log(np.diff(parts), *constants["roughness_floor"]),
        "least": parts.min(axis=3) * wider,
        "greatest": parts.max(axis=3) * wider,
    }
    return np.stack([statistics[name] for name in names], axis=3)


def _waves(bands: int) -> Ints:
    angles = np.pi / bands * np.arange(2 * bands)
    return to_integers(np.array([np.cos(angles), np.sin(angles)]) * 2**14)


def _spectrum_constants(bands: int, frames: int, size: int, unit: int) -> dict[str, int]:
    # Tapered differences have 21 bits, so by Parseval's theorem all the powers together have at most 62.
    extra = max(0, math.ceil(math.log2(size * math.sqrt(frames))) - 10)
    bits = 11 - math.floor(math.log2(QUIET_SHARE / bands))
    return {
        "shift": 14 + extra,
        "quiet": math.ceil(QUIET_POWER * 2 * frames * (size * 16 * unit / 2**extra) ** 2),
        "log_bands": round(math.log(bands) * NODE_ONE),
        "floor_factor": int(QUIET_SHARE / bands * 2**bits),
        "floor_bits": bits - 12,
    }


def _spectrum(frames: Ints, constants: dict[str, int]) -> Ints:
    """From frames of differences [n, channels, frames, 2·bands]."""
    size, waves = frames.shape[3], _waves(frames.shape[3] // 2)
    tapered = frames * (2**14 - waves[0]) >> 10
    angles = np.outer(np.arange(size), np.arange(1, size // 2 + 1)) % size
    parts = np.array([product(tapered, wave[angles]) >> constants["shift"] for wave in waves])
    powers = (parts**2).sum(axis=(0, 3))
    total = powers.sum(axis=2, keepdims=True) + constants["quiet"]
    floor = (total >> 12) * constants["floor_factor"] >> constants["floor_bits"]
    logs: Ints = integer_log(powers + floor + 1) - integer_log(total) + constants["log_bands"]
    return logs
