"""Random filters in ONNX."""

import numpy as np

from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.filters import MIXED, TAPS, Filters

_RESPONSES_AT_ONCE = 8_192
"""For one window. Filters are pooled in lots of about so many responses, which bounds a runtime's memory."""


def onnx_nodes(b: Builder, layer: Filters, name: str, inputs: str, shape: tuple[int, ...]) -> str:
    """H [N, m] from inputs [N, channels, length]."""
    channels, length, views = shape[0], shape[1] // layer.step, layer.views(shape[0])
    signals, runs = _viewed(b, inputs, views, layer), layer.runs
    kernels = _split(b, _kernels(b, layer, name, views * channels), [run.stop - run.start for run in runs])
    lots: dict[int, list[str]] = {}
    sizes: dict[int, int] = {}
    for run, run_kernels in zip(runs, kernels, strict=True):
        lot, dilation = run.start * length // _RESPONSES_AT_ONCE, int(layer.dilations[run.start])
        responses = b.op("Conv", signals, run_kernels, dilations=[dilation], pads=[TAPS // 2 * dilation] * 2)
        lots.setdefault(lot, []).append(responses)
        sizes[lot] = sizes.get(lot, 0) + run.stop - run.start
    ramp_knots = _split(b, b.narrow(layer.knots[:, : layer.ramps, None], f"{name}.knots"), list(sizes.values()))
    third_axis, low, high, pooled = b.ints(2), b.constant(-1), b.constant(1), []
    for parts, knots in zip(lots.values(), ramp_knots, strict=True):
        responses = b.joined(parts, 1)
        heights = b.op("Clip", b.op("Sub", b.op("Unsqueeze", responses, third_axis), knots), low, high)
        found = [b.op("ReduceMean", heights, axes=[3], keepdims=0), b.op("ReduceMax", responses, axes=[2])]
        if layer.peaks == 2:
            found.append(b.op("Neg", b.op("ReduceMin", responses, axes=[2])))
        # Joined here, so that a runtime finishes with one lot's responses before it begins the next.
        pooled.append(b.joined(found, 2))
    ramps, peaks = _split(b, b.joined(pooled, 1), [layer.ramps, layer.peaks], axis=2)
    knots = b.narrow(layer.knots[:, layer.ramps :], f"{name}.peaks")
    above = b.op("Sub", peaks, knots) if layer.peaks == 2 else peaks
    # Not Div and then Softsign, which OpenVINO fuses wrongly.
    squashed = b.op("Div", above, b.op("Add", b.op("Abs", peaks), knots))
    return b.op("Flatten", b.op("Concat", ramps, squashed, axis=2))


def _viewed(b: Builder, inputs: str, views: int, layer: Filters) -> str:
    """[N, views·channels, length / step]"""

    def averaged(samples: str) -> str:
        if layer.step == 1:
            return samples
        return b.op("AveragePool", samples, kernel_shape=[layer.step], strides=[layer.step])

    if views == 1:
        return averaged(inputs)
    moved = averaged(b.op("Sub", inputs, b.op("Gather", inputs, b.ints(0), axis=2)))
    centred = b.op("Sub", moved, b.op("ReduceMean", moved, axes=[2]))
    sizes = b.op("Abs", centred)
    deviations = b.op("Add", b.op("ReduceMean", sizes, axes=[2]), b.constant(layer.floor))
    divisors = [deviations] if views == 2 else [deviations, b.op("Add", deviations, sizes)]
    return b.op("Concat", averaged(inputs), *(b.op("Div", centred, divisor) for divisor in divisors), axis=1)


def _kernels(b: Builder, layer: Filters, name: str, channels: int) -> str:
    """[f, channels, TAPS], built from their factors when the file is loaded."""
    taps, gains = b.narrow(layer.taps[:, None], f"{name}.taps"), b.narrow(layer.gains[:, None, None], f"{name}.gains")
    kernels = b.op("Mul", taps, gains)
    if channels == 1 and np.all(layer.channels == [1] + [0] * (MIXED - 1)):
        return kernels
    chosen = b.narrow(layer.channels[..., None, None], f"{name}.channels")
    matches = b.op("Equal", b.op("Abs", chosen), b.unsqueeze(b.count(channels, first=1)))
    signs = b.op("ReduceSum", b.op("Mul", b.cast(matches), b.op("Sign", chosen)), b.ints(1), keepdims=0)
    return b.op("Mul", kernels, signs)


def _split(b: Builder, value: str, sizes: list[int], axis: int = 0) -> list[str]:
    if len(sizes) == 1:
        return [value]
    return b.op_many("Split", (value, b.ints(*sizes)), [b.fresh_name() for _ in sizes], axis=axis)
