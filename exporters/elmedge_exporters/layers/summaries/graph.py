"""A spectrum and interval statistics in ONNX."""

from collections.abc import Callable

import numpy as np

from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.summaries import QUIET, QUIET_POWER, QUIET_SHARE, Intervals, Spectrum, Summary


def onnx_frames(b: Builder, summary: Summary, signal: str, length: int) -> str:
    starts, size = summary.frames(length)
    places = b.op("Add", b.narrow(starts[:, None]), b.count(size))
    return b.op("Gather", signal, b.cast(places, np.int64), axis=2)


def _differences(b: Builder, signal: str, size: int) -> str:
    """Along the last axis, which is `size` long."""
    later, earlier = (b.slice(signal, i, size - 1 + i, axis=-1) for i in (1, 0))
    return b.op("Sub", later, earlier)


def onnx_spectrum(b: Builder, spectrum: Spectrum, inputs: str, length: int) -> str:
    bands, size = spectrum.bands, 2 * spectrum.bands
    steps = b.unsqueeze(b.count(size))
    # Whole turns are taken off first, since float32 would round a large angle.
    turns = b.op("Mod", b.op("Mul", steps, b.count(bands, first=1)), b.constant(size), fmod=1)
    angles = b.op("Mul", turns, step := b.constant(2 * np.pi / size))
    taper = b.op("Div", b.op("Sub", b.constant(1), b.op("Cos", b.op("Mul", steps, step))), b.constant(size))
    basis = b.op("Mul", b.op("Concat", b.op("Cos", angles), b.op("Sin", angles), axis=1), taper)
    parts = b.op("MatMul", onnx_frames(b, spectrum, _differences(b, inputs, length), length), basis)
    squares = b.op("Reshape", b.op("Mul", parts, parts), b.ints(0, 0, 2 * len(spectrum.frames(length)[0]), bands))
    power = b.op("ReduceMean", squares, axes=[2], keepdims=0)
    total = b.op("Add", b.op("ReduceMean", power, axes=[2]), b.constant(QUIET_POWER / bands))
    return b.op("Log", b.op("Add", b.op("Div", power, total), b.constant(QUIET_SHARE)))


def onnx_intervals(b: Builder, intervals: Intervals, inputs: str, length: int) -> str:
    parts, size = onnx_frames(b, intervals, inputs, length), intervals.frames(length)[1]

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
