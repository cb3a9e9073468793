"""Exporting the front for a table's row. Only centring and scaling are done in the input's own type."""

from typing import Self, cast

import numpy as np

from elmedge_exporters.c_text import array, braced, comment_text, definition, kernel, number_literals, numbered
from elmedge_exporters.emitters import SAFE_MAGNITUDES, CPiece, FloatType, FrontEmitter, GraphInputs
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.row import Encoding, Row
from elmedge_runtime.model.schema import Column

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. These are distances from zero,
# in spreads, at which a column may need float64, and at which it must have it.
_DOUBTFUL_OFFSET, _HOPELESS_OFFSET = 30.0, 2_000.0
_ROUNDING_ALLOWANCE = 3e-5
# Softsign leaves a value this much shrunk as it is, so one node serves linear and squashed columns together.
_SHRINK = 2.0**-32
# Up to this many columns, multiplying by a diagonal matrix takes less time than the nodes that it replaces.
_MOST_DIAGONAL = 64
_LOWEST = float(np.finfo(np.float32).min)
_C_NOTE = """\
 * The features, in order and in their raw units. Pass NAN for a missing value or an unknown category.
 * Values far outside the training range get an answer, but not one to trust.
 *
"""


class RowEmitter(FrontEmitter):
    @classmethod
    def of(cls, model: Model) -> Self:
        (least, most), offsets = SAFE_MAGNITUDES, {}
        for i, (column, t) in enumerate(zip(model.schema.columns, cast(Row, model.front).transforms, strict=True)):
            if column.kind == "numeric":
                safe = (t.scale == 0 or least < abs(t.scale) < most) and max(-column.low, column.high) < most
                offsets[i] = abs(t.center * t.scale * t.gain) if safe else np.inf
        wide = [i for i, offset in offsets.items() if offset > _HOPELESS_OFFSET]
        doubtful = [i for i, offset in offsets.items() if offset > _DOUBTFUL_OFFSET]
        if doubtful and not wide and (not model.members or _rounding_effect(model, doubtful) > _ROUNDING_ALLOWANCE):
            wide = doubtful
        return cls(model, tuple(model.schema.names[i] for i in wide))

    @property
    def row(self) -> Row:
        return cast(Row, self.model.front)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.row.transforms),)

    @property
    def offset(self) -> Floats:
        return self.row.encoding.offset

    @property
    def c_order(self) -> Ints:
        # The kernel encodes column by column, and a stable sort keeps each column's flag last.
        encoding = self.row.encoding
        owners = np.concatenate([encoding.numeric_columns, encoding.flag_columns + 0.5, encoding.hot_columns])
        return np.argsort(owners, kind="stable")

    def onnx(self, b: Builder, features: str, inline: bool) -> GraphInputs:
        if not self.model.needs_inputs:
            return GraphInputs(features, features, None)
        encoding, dtype = self.row.encoding, self.input_type

        def columns(indices: Ints) -> str:
            if np.array_equal(indices, np.arange(*self.shape)):
                return features
            return b.op("Gather", features, b.constant(indices, np.int32), axis=1)

        parts, gain = [], encoding.gain.copy()
        if len(encoding.numeric_columns):
            numbers = columns(encoding.numeric_columns)
            if not inline and dtype == "float32" and len(encoding.scale) <= _MOST_DIAGONAL:
                numbers, numbers_gain = _encode_numbers_quickly(b, encoding, numbers)
            else:
                numbers, numbers_gain = _encode_numbers(b, encoding, dtype, numbers)
            parts.append(numbers)
            gain[: len(numbers_gain)] *= numbers_gain
        if len(encoding.flag_columns):
            parts.append(b.cast(b.op("IsNaN", columns(encoding.flag_columns))))
        if len(encoding.hot_columns):
            parts.append(b.cast(b.op("Equal", columns(encoding.hot_columns), b.constant(encoding.hot_codes, dtype))))
        inputs = parts[0] if len(parts) == 1 else b.op("Concat", *parts, axis=1)
        return GraphInputs(
            features, inputs, None if (gain == 1).all() else b.constant(gain[:, None], name="input.gain")
        )

    def c(self, name: str) -> CPiece:
        columns, lines = self.model.schema.columns, ["/* fill, center, scale, gain, categories, kind, flags_missing */"]
        fields = {"feature_list": _C_NOTE + numbered(map(_listed, columns))}
        if not self.model.needs_inputs:
            counts = np.array([len(c.categories) if c.kind == "category" else -1 for c in columns], np.int16)
            source = kernel("row_unencoded.c", NAME=name.upper(), tables=array("int16_t", "categories", counts))
            return CPiece(source, counts.nbytes, fields=fields)
        for column, transform in zip(columns, self.row.transforms, strict=True):
            numbers = np.array([transform.fill, transform.center, transform.scale], self.input_type)
            literals = number_literals(numbers) + number_literals(np.array([transform.gain], np.float32))
            literals += [str(len(column.categories)), transform.kind.upper(), str(int(transform.flag_missing))]
            lines.append(f"{braced(literals)}, /* {comment_text(column.name)} */")
        source = kernel("row.c", NAME=name.upper(), tables=definition("struct column columns[FEATURES]", lines))
        flash = len(columns) * (3 * np.dtype(self.input_type).itemsize + 8)
        return CPiece(source, flash, fields=fields)


def _encode_numbers(b: Builder, encoding: Encoding, dtype: FloatType, numbers: str) -> tuple[str, Floats]:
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


def _encode_numbers_quickly(b: Builder, encoding: Encoding, numbers: str) -> tuple[str, Floats]:
    """The same in two or three kernels, not five, for onnxruntime.

    ThresholdedRelu turns NaN into 0, as the standard says. Runtimes that need an inlined file may keep the NaN.
    """
    fill, shift = b.constant(encoding.fill, name="input.fill"), encoding.fill - encoding.center
    from_fill = b.op("ThresholdedRelu", b.op("Sub", numbers, fill), alpha=_LOWEST)
    if not encoding.squashed.any():
        centered = b.op("Add", from_fill, b.constant(shift, name="input.shift")) if shift.any() else from_fill
        return centered, encoding.scale
    shrink = np.where(encoding.squashed, 1.0, _SHRINK)
    scale = encoding.scale * shrink
    identity = b.op("EyeLike", b.op("ConstantOfShape", b.ints(len(scale), len(scale))))
    diagonal = b.op("Mul", identity, b.constant(scale, name="input.scale"))
    scaled = b.op("Gemm", from_fill, diagonal, b.constant(shift * scale, name="input.shift"))
    return b.op("Softsign", scaled), 1 / shrink


def _rounding_effect(model: Model, columns: list[int]) -> float:
    """How far members' scores move when these columns arrive as float32."""
    rows = model.synthetic(512)
    rounded = rows.copy()
    rounded[:, columns] = rows[:, columns].astype(np.float32)
    return float(np.abs(model.scores(rows) - model.scores(rounded)).max())


def _listed(column: Column) -> str:
    if column.kind == "numeric":
        return f"{comment_text(column.name)}: a number, {column.low:.12g} to {column.high:.12g} in training"
    codes = (f"\n *            {code} = {comment_text(text)}" for code, text in enumerate(column.categories))
    return f"{comment_text(column.name)}: a category's code{''.join(codes)}"
