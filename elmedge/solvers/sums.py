"""HᵀH and HᵀY. They add up over rows, so one accumulator serves fits, updates, streams and clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import get_blas_funcs

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.forward import hidden_layer
from elmedge_runtime.model.model import Activation

BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Nodes:
    """A hidden layer: drawn once, and never tuned."""

    activation: Activation
    weights: Floats  # [d, m]
    bias: Floats  # [m]

    def __len__(self) -> int:
        return len(self.bias)

    def __call__(self, inputs: Floats) -> Floats:
        """H [n, m] for inputs [n, d], in the inputs' precision."""
        weights, bias = (part.astype(inputs.dtype, copy=False) for part in (self.weights, self.bias))
        return hidden_layer(inputs, weights, bias, self.activation)

    def design(self, inputs: Floats) -> Floats:
        """A row of ones and then Hᵀ, [1 + m, n] in float32, as the logistic solver takes it."""
        design = np.empty((1 + len(self), len(inputs)), np.float32)
        design[0] = 1
        self.fill(design[1:], inputs)
        return design

    def fill(self, transposed: Floats, inputs: Floats) -> None:
        """Write Hᵀ into a float32 array [m, n]."""
        weights, bias, inputs = (a.astype(np.float32, copy=False) for a in (self.weights.T, self.bias[:, None], inputs))
        hidden_layer(weights, inputs.T, bias, self.activation, out=transposed)

    def take(self, indices: Ints | slice) -> Self:
        return type(self)(self.activation, self.weights[:, indices], self.bias[indices])

    def joined(self, other: Self) -> Self:
        return type(self)(self.activation, np.hstack([self.weights, other.weights]), np.append(self.bias, other.bias))


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums over rows, with a column of ones after H's m columns."""

    gram: Floats  # [m + 1, m + 1]
    cross: Floats  # [m + 1, k]

    @property
    def weight(self) -> float:
        return float(self.gram[-1, -1])

    def __add__(self, other: Self) -> Self:
        return type(self)(self.gram + other.gram, self.cross + other.cross)

    def faded(self, factor: float) -> Self:
        return type(self)(self.gram * factor, self.cross * factor)


def accumulate(nodes: Nodes, inputs: Floats, targets: Floats, weights: Floats) -> Sums:
    """The sums for inputs [n, d], targets [n, k] and row weights [n].

    Products are taken in the inputs' precision, a block at a time, and added up in float64.
    """
    m, k = len(nodes), targets.shape[1]
    syrk = get_blas_funcs("syrk", (inputs,))
    # Taking a rough mean off first keeps the digits that float32 would spend on it.
    shift = nodes(inputs[:: max(1, len(inputs) // 64)]).mean(axis=0) if len(inputs) else np.zeros(m)
    upper, edge = np.zeros((m, m), order="F"), np.zeros((m, k + 1))
    for start in range(0, len(inputs), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        hidden, root = nodes(inputs[rows]), np.sqrt(weights[rows, None]).astype(inputs.dtype)
        hidden -= shift
        if (root != 1).any():
            hidden *= root
        if inputs.dtype == np.float64:
            upper = syrk(1.0, hidden.T, beta=1.0, c=upper, overwrite_c=True)
        else:
            upper += syrk(1.0, hidden.T)
        edge += hidden.T @ np.hstack([targets[rows] * root, root], dtype=inputs.dtype)
    shift = shift.astype(np.float64)
    total, target_sum = weights.sum(), weights @ targets
    gram = np.empty((m + 1, m + 1))
    half = upper + np.outer(shift, edge[:, k] + total * shift / 2)
    np.add(half, half.T, out=gram[:m, :m])
    gram[np.arange(m), np.arange(m)] -= upper.diagonal()
    gram[m, :m] = gram[:m, m] = edge[:, k] + total * shift
    gram[m, m] = total
    return Sums(gram, np.vstack([edge[:, :k] + np.outer(shift, target_sum), target_sum]))


def float32_suffices(nodes: Nodes, inputs: Floats, weights: Floats, ridge: float) -> bool:
    """Whether the ridge is a hundred times the error that float32 products would leave in HᵀH."""
    spread = nodes(inputs[:: max(1, len(inputs) // 256)]).var(axis=0).mean()
    error = np.finfo(np.float32).eps * weights.sum() * spread * np.sqrt(len(nodes))
    return bool(ridge > 100 * error)
