"""The nodes that impute, scale and one-hot raw features."""

import numpy as np

from elmedge_exporters.lowering import Lowered
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints

# Softsign leaves a value this much shrunk as it is, so one node serves linear and squashed columns together.
_SHRINK = 2.0**-32
# Up to this many columns, multiplying by a diagonal matrix takes less time than the nodes that it replaces.
_MOST_DIAGONAL = 64
_LOWEST = float(np.finfo(np.float32).min)


def add_encoding(b: Builder, lowered: Lowered, features: str, inline: bool) -> tuple[str, Floats]:
    """The members' inputs [N, d], and the gain [d] that the rows of their weights still need."""
    encoding, width = lowered.encoding, len(lowered.reference.schema.columns)

    def columns(indices: Ints) -> str:
        if np.array_equal(indices, np.arange(width)):
            return features
        return b.op("Gather", features, b.constant(indices, np.int32), axis=1)

    parts, gain = [], encoding.gain.copy()
    if len(encoding.numeric_columns):
        quick = not inline and lowered.input_type == "float32" and len(encoding.scale) <= _MOST_DIAGONAL
        encode = _encode_numbers_quickly if quick else _encode_numbers
        numbers, numbers_gain = encode(b, lowered, columns(encoding.numeric_columns))
        parts.append(numbers)
        gain[: len(numbers_gain)] *= numbers_gain
    if len(encoding.flag_columns):
        parts.append(b.cast(b.op("IsNaN", columns(encoding.flag_columns))))
    if len(encoding.hot_columns):
        codes = b.constant(encoding.hot_codes, lowered.input_type)
        parts.append(b.cast(b.op("Equal", columns(encoding.hot_columns), codes)))
    return parts[0] if len(parts) == 1 else b.op("Concat", *parts, axis=1), gain


def _encode_numbers(b: Builder, lowered: Lowered, numbers: str) -> tuple[str, Floats]:
    encoding, dtype = lowered.encoding, lowered.input_type
    filled = b.op("Where", b.op("IsNaN", numbers), b.constant(encoding.fill, dtype, "input.fill"), numbers)
    centered = b.op("Sub", filled, b.constant(encoding.center, dtype, "input.center"))
    squashing = encoding.squashed.any()
    if dtype == "float32" and not squashing:
        return centered, encoding.scale
    shrink = np.where(encoding.squashed | ~squashing, 1.0, _SHRINK)
    scaled = b.op("Mul", centered, b.constant(encoding.scale * shrink, dtype, "input.scale"))
    if dtype != "float32":
        scaled = b.cast(scaled)
    return b.op("Softsign", scaled) if squashing else scaled, 1 / shrink


def _encode_numbers_quickly(b: Builder, lowered: Lowered, numbers: str) -> tuple[str, Floats]:
    """The same in two or three kernels, not five, for onnxruntime.

    ThresholdedRelu turns NaN into 0, as the standard says. Runtimes that need an inlined file may keep the NaN.
    """
    encoding = lowered.encoding
    from_fill = b.op(
        "ThresholdedRelu", b.op("Sub", numbers, b.constant(encoding.fill, name="input.fill")), alpha=_LOWEST
    )
    shift = encoding.fill - encoding.center
    if not encoding.squashed.any():
        return b.op(
            "Add", from_fill, b.constant(shift, name="input.shift")
        ) if shift.any() else from_fill, encoding.scale
    shrink = np.where(encoding.squashed, 1.0, _SHRINK)
    scale = encoding.scale * shrink
    identity = b.op("EyeLike", b.op("ConstantOfShape", b.ints(len(scale), len(scale))))
    diagonal = b.op("Mul", identity, b.constant(scale, name="input.scale"))
    return b.op(
        "Softsign", b.op("Gemm", from_fill, diagonal, b.constant(shift * scale, name="input.shift"))
    ), 1 / shrink
