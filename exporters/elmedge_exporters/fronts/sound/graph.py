"""Mel frames in an ONNX graph. Opset 13 has no STFT, so the Fourier basis is computed when the file is loaded."""

import numpy as np

from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.mel import BANDS, DEPTH, SILENCE, WEIGHT_POWER, Mel


def onnx_logs(b: Builder, mel: Mel, samples: str, length: int) -> str:
    """From samples [N, 1, length], the log of each band's power [N, frames, BANDS], floored under its frame's level."""
    size, steps = mel.size, column(b, b.count(mel.size))
    starts = b.op("Add", b.op("Mul", b.count(mel.count(length)), b.constant(mel.hop)), b.constant(mel.skipped(length)))
    places = b.cast(b.op("Add", column(b, starts), b.count(size)), np.int64)
    frames = b.op("Gather", b.op("Flatten", samples), places, axis=1)
    # An offset reaches no band, but a large one would cost float32 its digits.
    frames = b.op("Sub", frames, b.op("ReduceMean", frames, axes=[2]))

    bins, step = b.count(size // 2), b.constant(2 * np.pi / size)
    # Whole turns are taken off first, since float32 would round a large angle.
    angles = b.op("Mul", b.op("Mod", b.op("Mul", steps, bins), b.constant(size), fmod=1), step)
    taper = b.op("Mul", b.op("Sub", b.constant(1), b.op("Cos", b.op("Mul", steps, step))), b.constant(0.5))
    parts = b.op("MatMul", frames, b.op("Mul", b.op("Concat", b.op("Cos", angles), b.op("Sin", angles), axis=1), taper))

    bank = _bank(b, mel, column(b, bins))
    power = b.op("MatMul", b.op("Mul", parts, parts), b.op("Concat", bank, bank, axis=0))
    logs = b.op("Log", b.op("Add", power, b.constant(SILENCE)))
    return b.op("Max", logs, b.op("Sub", b.op("ReduceMax", logs, axes=[2]), b.constant(DEPTH)))


def _bank(b: Builder, mel: Mel, bins: str) -> str:
    """[bins, BANDS], from the bins' numbers [bins, 1]."""
    low, middle, high = (b.narrow(mel.edges[i:][:BANDS]) for i in range(3))
    rising = b.op("Div", b.op("Sub", bins, low), b.op("Sub", middle, low))
    falling = b.op("Div", b.op("Sub", high, bins), b.op("Sub", high, middle))
    return b.op("Mul", b.op("Relu", b.op("Min", rising, falling)), b.constant(mel.gains))


def column(b: Builder, values: str) -> str:
    """[n] as [n, 1]."""
    return b.op("Unsqueeze", values, b.ints(1))


def against_loudest(b: Builder, levels: str, axis: int) -> str:
    return b.op("Sub", levels, b.op("ReduceMax", levels, axes=[axis]))


def onnx_weights(b: Builder, levels: str) -> str:
    """For levels [N, t, 1], weights [N, 1, t] that sum to 1."""
    return b.op("Softmax", b.op("Transpose", b.op("Mul", levels, b.constant(WEIGHT_POWER)), perm=[0, 2, 1]))
