"""Exporting a spectrum or interval statistics, the sparse nodes on them, and a linear readout."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.c_text import braced, definition, kernel, number_literals, wrapped
from elmedge_exporters.emitters import WEIGHT_COSTS, Cost, CPiece, GraphInputs, MemberEmitter
from elmedge_exporters.kinds.linear import c_readout, onnx_readout
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.model.summaries import (
    FAN_IN,
    QUIET,
    QUIET_POWER,
    QUIET_SHARE,
    Intervals,
    Spectrum,
    Summary,
    SummaryLayer,
)

LOG_BYTES, LOG_INSTRUCTIONS = 800, 90
"""Of newlib's logf."""
_CODE_BYTES, _FRAME_BYTES = 400, 128
_C_STATISTICS = {
    "mean": "mean",
    "slope": "slope * (3.0f / SIZE / SIZE)",
    "deviation": f"logf(distances / SIZE + {QUIET}f)",
    "roughness": f"logf(steps / (SIZE - 1) + {QUIET}f)",
    "least": "least",
    "greatest": "greatest",
}


class SummaryEmitter(MemberEmitter):
    kernel = "summary"

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer = cast(SummaryLayer, self.member.layer)
        statistics = onnx_statistics(b, layer.summary, inputs.inputs, self.front.shape[1])
        taken = b.op("Gather", statistics, b.narrow(layer.sources.T, f"{name}.sources", np.int64), axis=1)
        sums = b.op(
            "ReduceSum", b.op("Mul", taken, b.narrow(layer.weights.T, f"{name}.weights")), b.ints(1), keepdims=0
        )
        return onnx_readout(b, self, name, b.clip(b.op("Add", sums, b.narrow(layer.bias, f"{name}.bias")), 1))

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        (channels, length), precision = members[0].front.shape, members[0].precision
        k, (each, _) = members[0].front.model.schema.n_outputs, WEIGHT_COSTS[precision]
        flash, instructions = _CODE_BYTES + LOG_BYTES, 0
        for one in members:
            layer = cast(SummaryLayer, one.member.layer)
            piece = c_statistics(layer.summary, "summarise", length)
            flash += piece.flash_bytes + 24 + 8 * k + len(layer) * (4 + 6 * FAN_IN + k * np.dtype(precision).itemsize)
            instructions += channels * (piece.instructions + 15) + len(layer) * (20 + 8 * FAN_IN + k * (each + 4))
            instructions += 40 + 12 * k
        return Cost(flash, instructions)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables, records, pieces = [], [], []
        for i, emitter in enumerate(members):
            layer, name = cast(SummaryLayer, emitter.member.layer), f"summary_{i}"
            readout, pointers = c_readout(emitter, name)
            nodes = c_nodes(layer, layer.weights.astype(np.float32), layer.bias.astype(np.float32))
            tables += [definition(f"struct summary_node {name}[{len(layer)}]", nodes), *readout]
            records.append(braced([name, *pointers, str(len(layer)), str(layer.summary.width)]) + ",")
            pieces.append(c_statistics(layer.summary, f"summarise_{i}", emitter.front.shape[1]))
        return c_summaries("summaries.c", members, tables, records, pieces, cls.cost(members))


def c_summaries(
    file: str,
    members: Sequence[SummaryEmitter],
    tables: list[str],
    records: list[str],
    pieces: list[CPiece],
    cost: Cost,
) -> CPiece:
    """The kernel, from each member's tables, its record in `summary_members` and its function `summarise_N`."""
    most = members[0].front.shape[0] * max(cast(SummaryLayer, one.member.layer).summary.width for one in members)
    source = kernel(
        file,
        fan_in=FAN_IN,
        most_statistics=most,
        tables="\n\n".join([*tables, definition(f"struct summary summary_members[{len(members)}]", records)]),
        summaries="\n".join(piece.source for piece in pieces),
        calls="\n".join(f"        if (index == {i}) summarise_{i}(x, own);" for i in range(len(members))),
    )
    stack = _FRAME_BYTES + 4 * most + max(piece.stack_bytes for piece in pieces)
    return CPiece(source, cost.flash_bytes, stack, instructions=cost.instructions)


def interval_work(intervals: Intervals, size: int, log: int, pace: float) -> Cost:
    """For one channel, given the instructions of a logarithm, and a factor on those that each sample takes."""
    names = set(intervals.statistics)
    each = {"mean": 2, "slope": 5, "deviation": 7, "roughness": 4, "least": 3, "greatest": 3}
    sample = 4 + sum(each[name] for name in names) + 3 * bool(names & {"slope", "deviation"})
    logs = len(names & {"deviation", "roughness"})
    return Cost(
        100 + 45 * len(names), intervals.parts * (math.ceil(size * sample * pace) + 20 + 4 * len(names) + logs * log)
    )


def onnx_statistics(b: Builder, summary: Summary, inputs: str, length: int) -> str:
    """Statistics [N, channels·width] from inputs [N, channels, length]."""
    return b.op("Flatten", _SUMMARIES[type(summary)].onnx(b, summary, inputs, length))


def c_statistics(summary: Summary, function: str, length: int) -> CPiece:
    """Defines `void FUNCTION(channel_of(inputs, channel), statistics)`, which writes `width` of them."""
    return _SUMMARIES[type(summary)].c(summary, function, length)


def c_nodes(layer: SummaryLayer, weights: Array, bias: Array) -> list[str]:
    """The lines of a table of `struct summary_node`, with weights [m, FAN_IN] and bias [m] as C holds them."""
    return [
        braced([braced(number_literals(own)), start, braced(map(str, sources))]) + ","
        for own, start, sources in zip(weights, number_literals(bias), layer.sources, strict=True)
    ]


def _framed(b: Builder, summary: Summary, signal: str, length: int) -> str:
    starts, size = summary.frames(length)
    places = b.op("Add", b.narrow(starts[:, None]), b.count(size))
    return b.op("Gather", signal, b.cast(places, np.int64), axis=2)


def _differences(b: Builder, signal: str, size: int) -> str:
    """Along the last axis, which is `size` long."""
    later, earlier = (b.op("Slice", signal, b.ints(i), b.ints(size - 1 + i), b.ints(-1)) for i in (1, 0))
    return b.op("Sub", later, earlier)


def _onnx_spectrum(b: Builder, spectrum: Spectrum, inputs: str, length: int) -> str:
    bands, size = spectrum.bands, 2 * spectrum.bands
    steps = b.op("Unsqueeze", b.count(size), b.ints(1))
    # Whole turns are taken off first, since float32 would round a large angle.
    turns = b.op("Mod", b.op("Mul", steps, b.count(bands, first=1)), b.constant(size), fmod=1)
    angles = b.op("Mul", turns, step := b.constant(2 * np.pi / size))
    taper = b.op("Div", b.op("Sub", b.constant(1), b.op("Cos", b.op("Mul", steps, step))), b.constant(size))
    basis = b.op("Mul", b.op("Concat", b.op("Cos", angles), b.op("Sin", angles), axis=1), taper)
    parts = b.op("MatMul", _framed(b, spectrum, _differences(b, inputs, length), length), basis)
    squares = b.op("Reshape", b.op("Mul", parts, parts), b.ints(0, 0, 2 * len(spectrum.frames(length)[0]), bands))
    power = b.op("ReduceMean", squares, axes=[2], keepdims=0)
    total = b.op("Add", b.op("ReduceMean", power, axes=[2]), b.constant(QUIET_POWER / bands))
    return b.op("Log", b.op("Add", b.op("Div", power, total), b.constant(QUIET_SHARE)))


def _c_spectrum(spectrum: Spectrum, function: str, length: int) -> CPiece:
    bands = spectrum.bands
    angles = np.pi / bands * np.arange(bands + 1)
    cosines, sines = (
        textwrap.indent("\n".join(wrapped(number_literals(wave(angles).astype(np.float32)))), " " * 8)
        for wave in (np.cos, np.sin)
    )
    shape = {"bands": bands, "frames": len(spectrum.frames(length)[0]), "together": math.gcd(bands, 4)}
    floors = {"quiet_power": QUIET_POWER, "quiet_share": QUIET_SHARE}
    source = kernel("spectrum.c", function=function, cosines=cosines, sines=sines, **shape, **floors)
    term = 6.4 + 5 / shape["together"]
    instructions = shape["frames"] * (20 + bands * (40 + 2 * bands * term)) + bands * (LOG_INSTRUCTIONS + 15) + 40
    return CPiece(source, 600 + 8 * bands, 8 * bands + 64, instructions=math.ceil(instructions))


def _onnx_intervals(b: Builder, intervals: Intervals, inputs: str, length: int) -> str:
    parts, size = _framed(b, intervals, inputs, length), intervals.frames(length)[1]

    def mean(values: str) -> str:
        return b.op("ReduceMean", values, axes=[3])

    def log(values: str) -> str:
        return b.op("Log", b.op("Add", values, b.constant(QUIET)))

    def slope() -> str:
        weights = b.op("Mul", b.count(size, first=(1 - size) / 2), b.constant(6 / size))
        return mean(b.op("Mul", parts, weights))

    statistics: dict[str, Callable[[], str]] = {
        "mean": lambda: mean(parts),
        "slope": slope,
        "deviation": lambda: log(mean(b.op("Abs", b.op("Sub", parts, mean(parts))))),
        "roughness": lambda: log(mean(b.op("Abs", _differences(b, parts, size)))),
        "least": lambda: b.op("ReduceMin", parts, axes=[3]),
        "greatest": lambda: b.op("ReduceMax", parts, axes=[3]),
    }
    return b.op("Concat", *(statistics[name]() for name in intervals.statistics), axis=3)


def _c_intervals(intervals: Intervals, function: str, length: int) -> CPiece:
    stores = "\n".join(f"        *statistics++ = {_C_STATISTICS[name]};" for name in intervals.statistics)
    source = kernel(
        "intervals.c", function=function, parts=intervals.parts, size=intervals.frames(length)[1], stores=stores
    )
    flash, instructions = interval_work(intervals, intervals.frames(length)[1], LOG_INSTRUCTIONS, 0.97)
    return CPiece(source, flash, 64, instructions=instructions)


class _Emitters(NamedTuple):
    onnx: Callable[[Builder, Any, str, int], str]
    c: Callable[[Any, str, int], CPiece]


_SUMMARIES = {Spectrum: _Emitters(_onnx_spectrum, _c_spectrum), Intervals: _Emitters(_onnx_intervals, _c_intervals)}
