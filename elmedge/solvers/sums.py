"""HᵀH and HᵀY. They add up over rows, so one accumulator serves fits, updates, streams and clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import get_blas_funcs

from elmedge.dataset import Examples
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.parts import Layer

BLOCK_ROWS = 2048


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


def sums_of(hidden: Floats, targets: Floats, weights: Floats) -> Sums:
    """For H [n, m] whose nodes are about centred, since the products are taken in its precision."""
    root = np.sqrt(weights)[:, None].astype(hidden.dtype)
    design = np.hstack([hidden * root, root])
    return Sums((design.T @ design).astype(float), design.T @ (targets * root))


def accumulate(layer: Layer, examples: Examples, dtype: DTypeLike = np.float64) -> Sums:
    """H is in the inputs' precision. Products are taken in `dtype`, a block at a time, and added up in float64."""
    inputs, targets, weights = examples.inputs, examples.targets, examples.weights
    m, k = len(layer), targets.shape[1]
    syrk = get_blas_funcs("syrk", dtype=dtype)
    # Taking a rough mean off first keeps the digits that would be spent on it.
    shift = layer(inputs[:: max(1, len(inputs) // 64)]).mean(axis=0).astype(dtype) if len(inputs) else np.zeros(m)
    upper, edge = np.zeros((m, m), order="F"), np.zeros((m, k + 1))
    for start in range(0, len(inputs), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        hidden, root = layer(inputs[rows]).astype(dtype, copy=False), np.sqrt(weights[rows, None]).astype(dtype)
        hidden -= shift
        if (root != 1).any():
            hidden *= root
        if hidden.dtype == np.float64:
            upper = syrk(1.0, hidden.T, beta=1.0, c=upper, overwrite_c=True)
        else:
            upper += syrk(1.0, hidden.T)
        edge += hidden.T @ np.hstack([targets[rows] * root, root], dtype=dtype)
    shift = shift.astype(np.float64)
    total, target_sum = weights.sum(), weights @ targets
    gram = np.empty((m + 1, m + 1))
    half = upper + np.outer(shift, edge[:, k] + total * shift / 2)
    np.add(half, half.T, out=gram[:m, :m])
    gram[np.arange(m), np.arange(m)] -= upper.diagonal()
    gram[m, :m] = gram[:m, m] = edge[:, k] + total * shift
    gram[m, m] = total
    return Sums(gram, np.vstack([edge[:, :k] + np.outer(shift, target_sum), target_sum]))


def float32_suffices(layer: Layer, inputs: Floats, weights: Floats, ridge: float) -> bool:
    """Whether the ridge is a hundred times the error that float32 products would leave in HᵀH."""
    spread = layer(inputs[:: max(1, len(inputs) // 256)]).var(axis=0).mean()
    error = np.finfo(np.float32).eps * weights.sum() * spread * np.sqrt(len(layer))
    return bool(ridge > 100 * error)
