"""The model: the one frozen value that all training ends in and every back end starts from.

Shapes use d inputs after encoding, m nodes in a member, l members, and k classes or targets.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.schema import Schema

Activation = Literal["sigmoid", "tanh", "relu"]
FusionKind = Literal["none", "choquet", "vote", "mean"]
Precision = Literal["float32", "float16", "int8"]
TransformKind = Literal["linear", "softsign", "onehot"]


@dataclass(frozen=True)
class Transform:
    """How one column becomes inputs. With z = (x - center)·scale, and x = fill where it is missing:

    linear: gain·z + offset.  softsign: gain·z / (1 + |z|) + offset.  onehot: gain·[x = code] + offset.
    """

    kind: TransformKind
    center: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    gain: float = 1.0
    offset: float = 0.0
    flag_missing: bool = False
    """Whether the column also gives an input that is 1 where it is missing, and 0 elsewhere."""


@dataclass(frozen=True, eq=False)
class Member:
    """One extreme learning machine: activation(inputs @ weights + bias) @ beta + intercept."""

    activation: Activation
    weights: Floats  # [d, m]
    bias: Floats  # [m]
    beta: Floats  # [m, k]
    intercept: Floats  # [k]

    @property
    def n_nodes(self) -> int:
        return len(self.bias)


@dataclass(frozen=True)
class Fusion:
    """How members' scores become one. A single member has kind "none"; only "choquet" reads the rest."""

    kind: FusionKind
    densities: tuple[float, ...]
    lam: float = 0.0


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    transforms: tuple[Transform, ...]
    members: tuple[Member, ...]
    fusion: Fusion
    temperatures: tuple[float, ...] | None = None
    """The calibration: what each member's outputs are divided by before softmax. None if uncalibrated."""
    target_center: tuple[float, ...] = ()
    target_scale: tuple[float, ...] = ()
    """Regression members predict (target - center) / scale; the scale is the target's standard deviation."""
    precision: Precision = "float32"
    """How exports store the weights, unless told otherwise."""
    training: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON facts about the fit. No prediction depends on them."""
    state: Mapping[str, Floats] = field(default_factory=dict)
    """The sums that an updatable model needs to go on learning. Never exported."""

    @property
    def n_inputs(self) -> int:
        return count_inputs(self.schema, self.transforms)


def count_inputs(schema: Schema, transforms: Sequence[Transform]) -> int:
    """The number of inputs after encoding."""
    return sum(
        (len(column.categories) if transform.kind == "onehot" else 1) + transform.flag_missing
        for column, transform in zip(schema.columns, transforms)
    )
