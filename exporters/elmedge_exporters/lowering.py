"""From a model to the arrays that a target computes with. ONNX, C and size budgets all start here.

A target computes, in float32 but for the steps marked *, which run in the input's or output's type:

    z = (x or, if missing, fill) - center *;  z = z·scale *;  z = z / (1 + |z|) where squashed
    u = [z, missing flags, one-hots]·gain
    outputs = activation(u @ weights + bias) @ beta + intercept        for each member
    classes: fuse(softmax(outputs)), divided by its sum.  Regression: fuse(outputs)·scale + center *
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from elmedge_exporters.rounding import Stored, round_weights, store
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.forward import Forward
from elmedge_runtime.model.model import Activation, Model, Precision
from elmedge_runtime.model.row import Encoding
from elmedge_runtime.model.synthetic import synthetic_rows

FloatType = Literal["float32", "float64"]

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. These are distances from zero,
# in spreads, at which a column may need float64, must have it, and at which a target must.
_DOUBTFUL_OFFSET, _HOPELESS_OFFSET, _TARGET_OFFSET = 30.0, 2_000.0, 300.0
_ROUNDING_ALLOWANCE = 3e-5
_SAFE_MAGNITUDES = (1e-25, 1e25)


@dataclass(frozen=True, eq=False)
class LoweredMember:
    """A member with the inputs' offsets folded into its bias, and its temperature into its output layer."""

    activation: Activation
    weights: Stored  # [d, m]
    bias: Floats  # [m] float32
    beta: Stored  # [m, k]
    intercept: Floats  # [k] float32


@dataclass(frozen=True, eq=False)
class Lowered:
    reference: Model
    """The model with the same rounded weights, which parity is measured against."""
    encoding: Encoding
    """Its `offset` is already in the biases. Its `gain` is not in the weights, and is left to the target."""
    members: tuple[LoweredMember, ...]
    wide_columns: tuple[str, ...]
    """The columns whose values float32 cannot hold well enough."""
    output_type: FloatType

    @property
    def input_type(self) -> FloatType:
        return "float64" if self.wide_columns else "float32"


def lower(model: Model, precision: Precision | None = None) -> Lowered:
    reference = round_weights(model, precision or model.precision)
    encoding = Encoding.of(model.schema, model.transforms)
    members = []
    for i, member in enumerate(reference.members):
        sharpness = 1.0 if model.temperatures is None else 1 / model.temperatures[i]
        members.append(
            LoweredMember(
                member.activation,
                store(member.weights, reference.precision),
                (member.bias + encoding.offset @ member.weights).astype(np.float32),
                _store_scaled(member.beta, sharpness, reference.precision),
                (member.intercept * sharpness).astype(np.float32),
            )
        )
    return Lowered(reference, encoding, tuple(members), _wide_columns(reference), _output_type(model))


def _store_scaled(matrix: Floats, factor: float, precision: Precision) -> Stored:
    if precision == "float32" or factor == 1:
        return store(matrix * factor, precision)
    stored = store(matrix, precision)
    scale = np.ones(matrix.shape[1]) if stored.scale is None else stored.scale.astype(np.float64)
    return Stored(stored.values, (scale * factor).astype(np.float32))


def _is_safe(magnitude: float) -> bool:
    return magnitude == 0 or _SAFE_MAGNITUDES[0] < abs(magnitude) < _SAFE_MAGNITUDES[1]


def _output_type(model: Model) -> FloatType:
    pairs = zip(model.target_center, model.target_scale, strict=True)
    narrow = all(abs(center) < _TARGET_OFFSET * scale and _is_safe(scale) for center, scale in pairs)
    return "float32" if narrow else "float64"


def _wide_columns(model: Model) -> tuple[str, ...]:
    offsets = {}
    for i, (column, transform) in enumerate(zip(model.schema.columns, model.transforms, strict=True)):
        if column.kind == "numeric":
            safe = _is_safe(transform.scale) and max(-column.low, column.high) < _SAFE_MAGNITUDES[1]
            offsets[i] = abs(transform.center * transform.scale * transform.gain) if safe else np.inf
    wide = [i for i, offset in offsets.items() if offset > _HOPELESS_OFFSET]
    doubtful = [i for i, offset in offsets.items() if offset > _DOUBTFUL_OFFSET]
    if doubtful and not wide and _rounding_effect(model, doubtful) > _ROUNDING_ALLOWANCE:
        wide = doubtful
    return tuple(model.schema.names[i] for i in wide)


def _rounding_effect(model: Model, columns: list[int]) -> float:
    """How far members' scores move when these columns arrive as float32."""
    rows = synthetic_rows(model, 512)
    rounded = rows.copy()
    rounded[:, columns] = rows[:, columns].astype(np.float32)
    forward = Forward(model)
    return float(np.abs(forward.scores(rows) - forward.scores(rounded)).max())
