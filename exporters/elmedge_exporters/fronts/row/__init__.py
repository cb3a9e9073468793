"""Exporting the front for a table's row. Only centring and scaling are done in the input's own type."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from elmedge_exporters.emitters import (
    DOUBLE_BYTES,
    SAFE_MAGNITUDES,
    FrontEmitter,
    GraphInputs,
    InputFormat,
    InputType,
    IntegerFront,
)
from elmedge_exporters.writing.c_tables import Numbers, Structs
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.c_text import comment_text, number_literals, numbered
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.row import Encoding, Row
from elmedge_runtime.model.schema import Column, listed
from elmedge_runtime.serve.guards import most_missing, quiet_range

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. These are distances from zero,
# in spreads, at which a column may need float64, and at which it must have it.
_DOUBTFUL_OFFSET, _HOPELESS_OFFSET = 30.0, 2_000.0
_ROUNDING_ALLOWANCE = 3e-5
# A device pays dearly for doubles, so C takes them only if float would move the average answer by more than this,
# in probability or in the target's standard deviations.
_NOTICEABLE_SHIFT = 1e-3
# Softsign leaves a value this much shrunk as it is, so one node serves linear and squashed columns together.
_SHRINK = 2.0**-32
_KINDS = ("linear", "softsign", "onehot")
_C_NOTE = """\
 * The features, in order and in their raw units. Pass NAN for a missing value or an unknown category.
 * Values far outside the training range get an answer, but not one to trust: see the warnings below.
 *
"""
# Inputs reach as far as any value that draws no warning, within these numbers of spreads.
_REACH = (8.0, 128.0)


class NarrowModel(Model):
    """A model that sees its features as float32, as its C does."""

    def _blocks(self, features: Floats) -> Iterator[Floats]:
        return super()._blocks(features.astype(np.float32).astype(float))


class RowEmitter(FrontEmitter):
    @classmethod
    def of(cls, model: Model) -> Self:
        offsets = _offsets(model)
        wide = [i for i, offset in offsets.items() if offset > _HOPELESS_OFFSET]
        doubtful = [i for i, offset in offsets.items() if offset > _DOUBTFUL_OFFSET]
        if doubtful and not wide:
            moved = _rounding_effect(model, doubtful, model.scores).max() if model.members else np.inf
            wide = doubtful if moved > _ROUNDING_ALLOWANCE else []
        return cls(model, tuple(model.schema.names[i] for i in wide))

    @property
    def row(self) -> Row:
        return cast(Row, self.model.front)

    @property
    def offset(self) -> Floats:
        """[d], which targets leave out of the inputs, for members to fold into their biases."""
        return self.row.encoding.offset

    @property
    def c_order(self) -> Ints:
        """[d], the model's input at each place of the C code's."""
        # The kernel encodes column by column, and a stable sort keeps each column's flag last.
        encoding = self.row.encoding
        owners = np.concatenate([encoding.numeric_columns, encoding.flag_columns + 0.5, encoding.hot_columns])
        return np.argsort(owners, kind="stable")

    def onnx(self, b: Builder, features: str) -> GraphInputs:
        if not self.model.needs_inputs:
            return GraphInputs(features, features, None)
        encoding, dtype = self.row.encoding, self.input_type

        def columns(indices: Ints) -> str:
            if np.array_equal(indices, np.arange(*self.shape)):
                return features
            return b.op("Gather", features, b.constant(indices, np.int32), axis=1)

        parts, gain = [], encoding.gain.copy()
        if len(encoding.numeric_columns):
            numbers, numbers_gain = _encode_numbers(b, encoding, dtype, columns(encoding.numeric_columns))
            parts.append(numbers)
            gain[: len(numbers_gain)] *= numbers_gain
        if len(encoding.flag_columns):
            parts.append(b.cast(b.op("IsNaN", columns(encoding.flag_columns))))
        if len(encoding.hot_columns):
            parts.append(b.cast(b.op("Equal", columns(encoding.hot_columns), b.constant(encoding.hot_codes, dtype))))
        inputs = b.joined(parts, 1)
        return GraphInputs(
            features, inputs, None if (gain == 1).all() else b.constant(gain[:, None], name="input.gain")
        )

    def for_c(self, asked: InputType | None) -> Self:
        if asked == "int16":
            raise DataError("int16 input is for the samples of window models, and this model reads rows. Use float.")
        if asked == "float64" or not self.wide_columns:
            return replace(self, asked_type=asked)
        offsets = _offsets(self.model)
        unsafe = tuple(self.model.schema.names[i] for i, offset in offsets.items() if offset == np.inf)
        if unsafe and asked:
            raise DataError(f"The values of {listed(unsafe)} are too large or too small for float. Keep to double.")
        if unsafe:
            return replace(self, wide_columns=unsafe)
        coarse = [i for i, offset in offsets.items() if offset > _HOPELESS_OFFSET]
        if coarse and not asked and (not self.model.members or _matters(self.model, coarse)):
            return replace(self, wide_columns=tuple(self.model.schema.names[i] for i in coarse))
        return replace(self, model=_narrowed(self.model), wide_columns=())

    @property
    def format(self) -> InputFormat:
        return InputFormat(1, float(np.finfo(np.float32).max))

    @property
    def c_inputs(self) -> int:
        """How many inputs C holds, with any zeros after them."""
        return self.row.n_inputs

    @cached_property
    def constants(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each column's fill, center, scale and gain, as C has them. A linear column's gain is in its scale."""
        fill, center, scale, gain = np.array([(t.fill, t.center, t.scale, t.gain) for t in self.row.transforms]).T
        gain, dtype = gain * self.format.unit, self.input_type
        scale = np.where([t.kind == "linear" for t in self.row.transforms], scale * gain, scale)
        return fill.astype(dtype), center.astype(dtype), scale.astype(dtype), gain.astype(np.float32)

    def c(self, encoded: bool) -> CPiece:
        return self._c_encoder() if encoded else self._c_validator()

    def _c_encoder(self) -> CPiece:
        columns, transforms = self.model.schema.columns, self.row.transforms
        count, doubles = len(transforms), self.input_type == "float64"
        categorical, squashed = (sum(t.kind == kind for t in transforms) for kind in ("onehot", "softsign"))
        flags = any(t.flag_missing for t in transforms)
        plain = not (categorical or squashed or flags)
        fill, center, scale, gain = self.constants
        numbers: dict[str, Array] = {"fill": fill, "center": center, "scale": scale}
        if not plain:
            numbers |= {
                "gain": gain,
                "categories": np.array([len(column.categories) for column in columns], np.int16),
                "kind": np.array([_KINDS.index(t.kind) for t in transforms], np.uint8),
                "flags_missing": np.array([t.flag_missing for t in transforms], np.uint8),
            }
        table = Structs("columns", "column", numbers, [comment_text(column.name) for column in columns])
        fields = {
            "inputs": self.c_inputs,
            "used_inputs": self.row.n_inputs,
            "plain": plain,
            "any_categories": categorical > 0,
            "any_squashed": squashed > 0,
            "any_flags": flags,
            "unit": self.format.unit,
            "largest": number_literals(np.array([self.format.largest], self.input_type))[0],
        }
        code = 160 + 50 * (not plain) + 150 * (categorical > 0) + 40 * flags
        instructions = count * (21 + 3 * (not plain) + 4 * flags) + 6 * squashed
        instructions += 12 * categorical + 7 * sum(self.row.categories)
        if doubles:
            code += DOUBLE_BYTES
            instructions += 175 * count + 760 * squashed + 100 * categorical
        stack = self.c_inputs * (2 if isinstance(self, IntegerFront) else 4)
        return CPiece("row/encode.c", fields, [table], Cost(code, instructions, stack))

    def _c_validator(self) -> CPiece:
        columns = self.model.schema.columns
        counts = np.array([len(column.categories) if column.kind == "category" else -1 for column in columns], np.int16)
        categorical = int((counts >= 0).sum())
        code, instructions = 60, 7 * len(columns)
        if categorical:
            code += 100
            instructions += 3 * len(columns) + 18 * categorical
        if self.input_type == "float64":
            code += 40 + DOUBLE_BYTES * (categorical > 0)
            instructions += 4 * len(columns) + 260 * categorical
        tables = [Numbers("categories", counts)] if categorical else []
        return CPiece("row/validate.c", {"any_categories": categorical > 0}, tables, Cost(code, instructions, 8))

    def c_guard(self) -> CPiece:
        schema, most = self.model.schema, np.finfo(self.input_type).max
        bounds = np.array([quiet_range(column) for column in schema.columns]).clip(-most, most).astype(self.input_type)
        complete = np.array([not column.missing for column in schema.columns], np.uint8)
        return CPiece(
            "row/guard.c",
            {"most_missing": most_missing(schema)},
            [Structs("guards", "guard", {"lower": bounds[:, 0], "upper": bounds[:, 1], "complete": complete})],
            functions=[PublicFunction("check", 112)],
        )

    def c_description(self) -> str:
        return _C_NOTE + numbered(map(_listed, self.model.schema.columns))


class IntegerRow(RowEmitter, IntegerFront):
    """Its inputs are int16, and share one step."""

    @cached_property
    def format(self) -> InputFormat:
        ends = np.array([quiet_range(column) for column in self.model.schema.columns]).T
        reach = np.clip(np.abs(self.row(ends) - self.offset).max(), *_REACH)
        # A node's weights then fill at most half of a sum, and leave the rest to its bias.
        largest = min(32767, 2**30 // (127 * self.row.n_inputs))
        return InputFormat(int(largest / reach), largest)

    @property
    def c_inputs(self) -> int:
        # Kernels read four inputs at a time.
        return self.row.n_inputs + -self.row.n_inputs % 4

    def __call__(self, features: Array) -> Ints:
        inputs, (fills, centers, scales, gains), (unit, largest) = [], self.constants, self.format
        for i, (x, transform) in enumerate(zip(features.T, self.row.transforms, strict=True)):
            missing = np.isnan(x)
            if transform.kind == "onehot":
                inputs += [(x == code) * int(gains[i]) for code in range(self.row.categories[i])]
            else:
                # C refuses a row that overflows here, so the answer for it does not matter.
                with np.errstate(over="ignore", invalid="ignore"):
                    z = (np.where(missing, fills[i], x) - centers[i]) * scales[i]
                    z = z / (1 + np.abs(z)) * gains[i] if transform.kind == "softsign" else z
                inputs.append(np.nan_to_num(z).clip(-largest, largest).astype(np.int64))
            if transform.flag_missing:
                inputs.append(missing * unit)
        return np.array(inputs, np.int64).reshape(self.row.n_inputs, len(features)).T


def _offsets(model: Model) -> dict[int, float]:
    """How far each numeric column lies from zero, in spreads. It is infinite if float32 cannot hold the column."""
    (least, most), offsets = SAFE_MAGNITUDES, {}
    for i, (column, t) in enumerate(zip(model.schema.columns, cast(Row, model.front).transforms, strict=True)):
        if column.kind == "numeric":
            safe = (t.scale == 0 or least < abs(t.scale) < most) and max(-column.low, column.high) < most
            offsets[i] = abs(t.center * t.scale * t.gain) if safe else np.inf
    return offsets


def _narrowed(model: Model) -> Model:
    """The model for float32 features. Its centers are rounded too, and a linear column's offset makes up for that."""
    row, transforms = cast(Row, model.front), []
    for t in row.transforms:
        center, fill = float(np.float32(t.center)), float(np.float32(t.fill))
        offset = t.offset + (center - t.center) * t.scale * t.gain * (t.kind == "linear")
        transforms.append(replace(t, center=center, fill=fill, offset=offset))
    members = tuple(replace(member, layer=member.layer.narrowed()) for member in model.members)
    return NarrowModel(**{**vars(model), "front": replace(row, transforms=tuple(transforms)), "members": members})


def _rounding_effect(model: Model, columns: list[int], answer: Callable[[Floats], Floats]) -> Floats:
    """How far an answer moves, on synthetic rows, when these columns arrive as float32."""
    rows = model.synthetic(512)
    rounded = rows.copy()
    rounded[:, columns] = rows[:, columns].astype(np.float32)
    return np.asarray(np.abs(answer(rows) - answer(rounded)))


def _matters(model: Model, columns: list[int]) -> bool:
    return bool((_rounding_effect(model, columns, model) / model.head.units).max(axis=1).mean() > _NOTICEABLE_SHIFT)


def _encode_numbers(b: Builder, encoding: Encoding, dtype: InputType, numbers: str) -> tuple[str, Floats]:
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


def _listed(column: Column) -> str:
    if column.kind == "numeric":
        return f"{comment_text(column.name)}: a number, {column.low:.12g} to {column.high:.12g} in training"
    codes = (f"\n *            {code} = {comment_text(text)}" for code, text in enumerate(column.categories))
    return f"{comment_text(column.name)}: a category's code{''.join(codes)}"
