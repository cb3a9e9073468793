"""Exporting a spectrum or interval statistics, the sparse nodes on them, and a linear readout."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.c_text import braced, definition, kernel, number_literals, wrapped
from elmedge_exporters.emitters import CPiece, GraphInputs, MemberEmitter
from elmedge_exporters.kinds.linear import c_readout, onnx_readout
from elmedge_exporters.onnx_builder import Builder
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

_CODE_BYTES, _NODE_BYTES, _RECORD_BYTES, _FRAME_BYTES = 512, 28, 20, 128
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
    def c(cls, members: Sequence[Self]) -> CPiece:
        (channels, length), layers = members[0].front.shape, [cast(SummaryLayer, one.member.layer) for one in members]
        pieces = [c_statistics(layer.summary, f"summarise_{i}", length) for i, layer in enumerate(layers)]
        tables, records, flash = [], [], _CODE_BYTES + sum(piece.flash_bytes for piece in pieces)
        for i, (emitter, layer) in enumerate(zip(members, layers, strict=True)):
            readout, pointers, size = c_readout(emitter, name := f"summary_{i}")
            tables += [definition(f"struct summary_node {name}[{len(layer)}]", _c_nodes(layer)), *readout]
            records.append(braced([name, *pointers, str(len(layer)), str(layer.summary.width)]) + ",")
            flash += size + _RECORD_BYTES + _NODE_BYTES * len(layer)
        tables.append(definition(f"struct summary summary_members[{len(members)}]", records))
        most = channels * max(layer.summary.width for layer in layers)
        source = kernel(
            "summaries.c",
            fan_in=FAN_IN,
            most_statistics=most,
            tables="\n\n".join(tables),
            summaries="\n".join(piece.source for piece in pieces),
            calls="\n".join(f"        if (index == {i}) summarise_{i}(x, own);" for i in range(len(layers))),
        )
        return CPiece(source, flash, _FRAME_BYTES + 4 * most + max(piece.stack_bytes for piece in pieces))


def onnx_statistics(b: Builder, summary: Summary, inputs: str, length: int) -> str:
    """Statistics [N, channels·width] from inputs [N, channels, length]."""
    return b.op("Flatten", _SUMMARIES[type(summary)].onnx(b, summary, inputs, length))


def c_statistics(summary: Summary, function: str, length: int) -> CPiece:
    """Defines `void FUNCTION(channel_of(inputs, channel), statistics)`, which writes `width` of them."""
    return _SUMMARIES[type(summary)].c(summary, function, length)


def _c_nodes(layer: SummaryLayer) -> list[str]:
    weights, biases = layer.weights.astype(np.float32), number_literals(layer.bias.astype(np.float32))
    return [
        braced([braced(number_literals(own)), bias, braced(map(str, sources))]) + ","
        for own, bias, sources in zip(weights, biases, layer.sources, strict=True)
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
    return CPiece(source, 768 + 8 * bands, 8 * bands + 64)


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
    return CPiece(source, 512, 64)


class _Emitters(NamedTuple):
    onnx: Callable[[Builder, Any, str, int], str]
    c: Callable[[Any, str, int], CPiece]


_SUMMARIES = {Spectrum: _Emitters(_onnx_spectrum, _c_spectrum), Intervals: _Emitters(_onnx_intervals, _c_intervals)}
