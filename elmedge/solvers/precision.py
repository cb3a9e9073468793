"""How far float32 arithmetic moves a member's scores: the reason that the ridge has a floor."""

import numpy as np

from elmedge.solvers.ridge import apply_solution
from elmedge.solvers.sums import Nodes
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.forward import softmax

# A fifth of what parity allows, since a target rounds differently and meets rows that were not tried.
FLOAT32_ALLOWANCE = 2e-5


class Float32Check:
    """Runs a member both ways on some of its inputs [n, d], on rows mixed from them, and across their ranges."""

    def __init__(self, nodes: Nodes, inputs: Floats, classes: bool) -> None:
        rng = np.random.default_rng(0)
        real = inputs[rng.integers(len(inputs), size=128)].astype(np.float64)
        anywhere = rng.uniform(inputs.min(axis=0), inputs.max(axis=0), (64, inputs.shape[1]))
        rows = np.vstack([real, rng.permuted(real, axis=0), anywhere])
        self._wide, self._narrow, self._classes = nodes(rows), nodes(rows.astype(np.float32)), classes

    def error(self, solution: Floats) -> float:
        """The largest change in a posterior, or in a standardised prediction, under a solution [m + 1, k]."""
        wide, narrow = apply_solution(self._wide, solution), apply_solution(self._narrow, solution).astype(float)
        if solution.shape[1] == 1:
            # For one output BLAS keeps several partial sums, and loses less than a target's single running sum.
            narrow = np.cumsum(self._narrow * solution[:-1, 0].astype(np.float32), axis=1)[:, -1:] + solution[-1]
        if self._classes:
            wide, narrow = softmax(wide), softmax(narrow)
        return float(np.abs(wide - narrow).max())

    def passes(self, solution: Floats) -> bool:
        return self.error(solution) <= FLOAT32_ALLOWANCE
