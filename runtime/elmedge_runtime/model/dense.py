"""The classic layer: H = activation(inputs @ weights + bias)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front, Layer, Load

Activation = Literal["sigmoid", "tanh", "relu"]


@dataclass(frozen=True, eq=False)
class Dense(Layer):
    kind = "dense"
    matrices = ("weights",)

    activation: Activation
    weights: Floats  # [d, m]
    bias: Floats  # [m]

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Dense:
        activation = fields.choice(entry, "activation", get_args(Activation))
        return cls(activation, load("weights", (front.n_inputs, nodes)), load("bias", (nodes,)))

    def describe(self) -> Document:
        return {"activation": self.activation}

    def __len__(self) -> int:
        return len(self.bias)

    def __call__(self, inputs: Floats) -> Floats:
        hidden: Floats = inputs @ self.weights.astype(inputs.dtype, copy=False)
        hidden += self.bias.astype(inputs.dtype, copy=False)
        return activate(hidden, self.activation)

    def fill(self, transposed: Floats, inputs: Floats) -> None:
        np.matmul(self.weights.T, inputs.T, out=transposed, dtype=np.float32)
        transposed += self.bias[:, None].astype(np.float32)
        activate(transposed, self.activation)

    def scaled(self, factors: Floats) -> Dense | None:
        return Dense("relu", self.weights * factors, self.bias * factors) if self.activation == "relu" else None

    def take(self, nodes: Ints | slice) -> Dense:
        return Dense(self.activation, self.weights[:, nodes], self.bias[nodes])

    def joined(self, other: Dense) -> Dense:
        return Dense(self.activation, np.hstack([self.weights, other.weights]), np.append(self.bias, other.bias))


def activate(sums: Floats, activation: Activation) -> Floats:
    """The activation of the sums, written over them."""
    if activation == "relu":
        np.maximum(sums, 0, out=sums)
    elif activation == "sigmoid":
        _logistic(sums, 1.0)
    elif sums.dtype == np.float32:
        np.tanh(sums, out=sums)
    else:
        # NumPy's float64 exp is more than twice as fast as its tanh.
        _logistic(sums, 2.0)
        sums -= 1
    return sums


def _logistic(values: Floats, factor: float) -> None:
    """factor / (1 + exp(-factor·values)), in place. Where exp overflows, the result is rightly 0."""
    with np.errstate(over="ignore", under="ignore"):
        values *= -factor
        np.exp(values, out=values)
        values += 1
        np.divide(factor, values, out=values)
