"""The classic readout: H @ β + intercept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Layer, Load, Readout


@dataclass(frozen=True, eq=False)
class Linear(Readout):
    kind = "linear"
    matrices = ("beta",)

    beta: Floats  # [m, k]
    intercept: Floats  # [k]

    @classmethod
    def of(cls, solution: Floats) -> Linear:
        return cls(solution[:-1], solution[-1])

    @property
    def solution(self) -> Floats:
        """β and then the intercept, [m + 1, k], as every solver takes and gives them."""
        return np.vstack([self.beta, self.intercept])

    @classmethod
    def read(cls, entry: Document, load: Load, layer: Layer, outputs: int) -> Linear:
        return cls(load("beta", (len(layer), outputs)), load("intercept", (outputs,)))

    def __call__(self, hidden: Floats) -> Floats:
        outputs: Floats = hidden @ self.beta.astype(hidden.dtype, copy=False)
        outputs += self.intercept.astype(hidden.dtype, copy=False)
        return outputs
