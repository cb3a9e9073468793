"""Finding a member's size and ridge: grow it on every fold at once, and watch the held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from elmedge.fusion.calibration import Truth, fit_temperature
from elmedge.nodes.growth import Kind, Learner
from elmedge.solvers.sums import Nodes
from elmedge.training.folds import Fold
from elmedge.training.problem import Problem
from elmedge_runtime.arrays import Floats

_FIRST_SIZE, _FIRST_RIDGE, _RIDGE_STEP = 16, 1.0, 3.0
# A step in the ridge is followed at once by another if it cuts the loss to this share. Ridge solves are cheap.
_CLEAR_GAIN = {"logistic": 0.97, "ridge": 0.997}
# Growth ends if it cannot, at its present rate, come within this factor of the best member so far.
_HOPELESS = 1.4
_RIDGE_RANGE = (1e-4, 1e4)


@dataclass(frozen=True, eq=False)
class Stage:
    """A member at one size. Its nodes and coefficients are those of the first fold."""

    kind: Kind
    nodes: Nodes
    coefficients: Floats  # [k, 1 + m]
    ridge: float
    outputs: Floats  # [k, held rows]
    temperature: float
    loss: float


class Judge:
    """The held-out rows of all folds, and the loss of outputs [k, rows] on them."""

    def __init__(self, problem: Problem, folds: list[Fold]) -> None:
        self.held = problem.take(np.concatenate([fold.held for fold in folds]))
        self.truth = Truth.of(self.held.targets, self.held.weights)

    def __call__(self, outputs: Floats, temperature: float = 1.0) -> tuple[float, float]:
        """The temperature that calibrates the outputs, and their log-loss or squared error."""
        if self.held.classes:
            return fit_temperature(outputs, self.truth, temperature)
        return 1.0, self.held.squared_error(outputs.T)


class _Trial:
    """One kind of member, growing in step on every fold."""

    def __init__(
        self, kind: Kind, problem: Problem, folds: list[Fold], judge: Judge, capacity: int, rng: np.random.Generator
    ) -> None:
        self._kind, self._judge = kind, judge
        self._learners = [Learner(kind, problem.take(fold.train), capacity, rng) for fold in folds]
        self._held_inputs = [problem.inputs[fold.held] for fold in folds]
        self._held_designs = [np.ones((1, len(fold.held)), np.float32) for fold in folds]
        self._factor, self._temperature = 1 / _RIDGE_STEP, 1.0

    def grow_to(self, size: int, ridge: float) -> Stage:
        for i, learner in enumerate(self._learners):
            had = len(learner.nodes)
            learner.grow(size - had, ridge)
            added = learner.nodes.take(slice(had, None)).design(self._held_inputs[i])[1:]
            self._held_designs[i] = np.vstack([self._held_designs[i], added])
        return self._accept(*self._attempt(ridge))

    def adjust_ridge(self, stage: Stage) -> Stage:
        """Step the ridge in the direction that last paid. If it does not pay, the next round tries the other."""
        while _RIDGE_RANGE[0] <= stage.ridge * self._factor <= _RIDGE_RANGE[1]:
            other, solved = self._attempt(stage.ridge * self._factor)
            if not other.loss < stage.loss:
                break
            stage, before = self._accept(other, solved), stage
            if stage.loss > before.loss * _CLEAR_GAIN[self._kind.solver]:
                return stage
        self._factor = 1 / self._factor
        return stage

    def _attempt(self, ridge: float) -> tuple[Stage, list[Floats]]:
        solved = [learner.solve(ridge) for learner in self._learners]
        outputs = np.hstack([one @ design for one, design in zip(solved, self._held_designs, strict=True)])
        judged = self._judge(outputs, self._temperature)
        return Stage(self._kind, self._learners[0].nodes, solved[0], ridge, outputs, *judged), solved

    def _accept(self, stage: Stage, solved: list[Floats]) -> Stage:
        for learner, coefficients in zip(self._learners, solved, strict=True):
            learner.coefficients = coefficients
        self._temperature = stage.temperature
        return stage


def search_member(
    kind: Kind,
    problem: Problem,
    folds: list[Fold],
    judge: Judge,
    sizes: tuple[int, int],
    ridge: float | None,
    rival: float,
    rng: np.random.Generator,
) -> list[Stage]:
    """The member at doubling sizes within `sizes`, until more nodes stop helping.

    A ridge of None is searched for. `rival` is the least loss of the members grown before.
    """
    least, most = sizes
    trial, current = _Trial(kind, problem, folds, judge, most, rng), ridge or _FIRST_RIDGE
    stages: list[Stage] = []
    for doublings_left in range(max(0, round(math.log2(most / _FIRST_SIZE))), -1, -1):
        stage = trial.grow_to(round(most / 2**doublings_left), current)
        if ridge is None:
            stage = trial.adjust_ridge(stage)
        current = stage.ridge
        if len(stage.nodes) >= least:
            stages.append(stage)
        if len(stages) > 2:
            rate = min(1.0, stage.loss / max(stages[-2].loss, 1e-30))
            if best_stage(stages) not in stages[-2:] or stage.loss * rate**doublings_left > _HOPELESS * rival:
                break
    return stages


def best_stage(stages: list[Stage]) -> Stage:
    return min(stages, key=lambda stage: stage.loss)
