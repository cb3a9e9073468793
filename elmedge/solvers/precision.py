"""How far float32 arithmetic moves a member's scores: the reason that the ridge has a floor."""

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.parts import Head, Layer

# A fifth of what parity allows, since a target rounds differently and meets rows that were not tried.
_ALLOWANCE = 2e-5


class Float32Check:
    """Runs a member both ways on some of its inputs [n, d], on rows mixed from them, and across their ranges."""

    def __init__(self, layer: Layer, inputs: Floats, head: Head) -> None:
        rng = np.random.default_rng(0)
        real = inputs[rng.integers(len(inputs), size=128)].astype(np.float64)
        anywhere = rng.uniform(inputs.min(axis=0), inputs.max(axis=0), (64, inputs.shape[1]))
        rows = np.vstack([real, rng.permuted(real, axis=0), anywhere])
        self._wide, self._narrow, self._head = layer(rows), layer(rows.astype(np.float32)), head

    def passes(self, solution: Floats) -> bool:
        """Whether no posterior, or standardised prediction, changes too much under a solution [m + 1, k]."""
        wide, narrow = Linear.of(solution)(self._wide), Linear.of(solution)(self._narrow).astype(float)
        if solution.shape[1] == 1:
            # For one output BLAS keeps several partial sums, and loses less than a target's single running sum.
            narrow = np.cumsum(self._narrow * solution[:-1, 0].astype(np.float32), axis=1)[:, -1:] + solution[-1]
        return bool(np.abs(self._head.scores(wide[None]) - self._head.scores(narrow[None])).max() <= _ALLOWANCE)
