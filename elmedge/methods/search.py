"""Finding a dense member's size and ridge: grow it on every fold at once, and watch the held-out rows."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elmedge.methods.candidates import Candidate, Setting
from elmedge.methods.folds import Fold, held_rows
from elmedge.nodes.growth import Growth, Style
from elmedge.solvers.logistic import design_matrix
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member

_FIRST_SIZE, _FIRST_RIDGE, _RIDGE_STEP = 16, 1.0, 3.0
_RIDGE_RANGE = (1e-4, 1e4)


class _Trial:
    """One style of member, growing in step on every fold. Its candidates hold the first fold's member."""

    def __init__(self, style: Style, setting: Setting, folds: list[Fold], most: int, rng: np.random.Generator) -> None:
        examples, given = setting.examples, setting.recipe.given_ridge
        # The ridges here suit weights with a mean of 1.
        self._unit = float(examples.weights.mean())
        examples = replace(examples, inputs=examples.inputs.astype(np.float32), weights=examples.weights / self._unit)
        self._style, self._objective, self._held = style, setting.objective, examples.take(held_rows(folds))
        self._growths = [Growth(style, examples.take(fold.train), most, rng) for fold in folds]
        self._held_inputs = [examples.inputs[fold.held] for fold in folds]
        self._free, self._ridge = given is None, _FIRST_RIDGE if given is None else given / self._unit
        self._factor, self._temperature = 1 / _RIDGE_STEP, 1.0

    def grow_to(self, size: int) -> Candidate:
        """Then step the ridge in the direction that last paid. If it does not pay, the next round tries the other."""
        for growth in self._growths:
            growth.grow(size - len(growth.layer), self._ridge)
        designs = [design_matrix(g.layer, inputs) for g, inputs in zip(self._growths, self._held_inputs, strict=True)]
        best = self._accept(*self._attempt(self._ridge, designs))
        while self._free and _RIDGE_RANGE[0] <= (ridge := self._ridge * self._factor) <= _RIDGE_RANGE[1]:
            other, solutions = self._attempt(ridge, designs)
            if not other.held.loss < best.held.loss:
                break
            best, before, self._ridge = self._accept(other, solutions), best, ridge
            if best.held.loss > before.held.loss * self._growths[0].fit.clear_gain:
                return best
        self._factor = 1 / self._factor
        return best

    def _attempt(self, ridge: float, designs: list[Floats]) -> tuple[Candidate, list[Floats]]:
        style, solutions = self._style, [growth.fit.solve(ridge) for growth in self._growths]
        outputs = np.hstack([solution.T @ design for solution, design in zip(solutions, designs, strict=True)])
        held = self._objective.judge(outputs.T, self._held, self._temperature)
        member = Member(self._growths[0].layer, Linear.of(solutions[0]))
        return Candidate(style.name, member, held, style.solver, ridge * self._unit, self._free), solutions

    def _accept(self, candidate: Candidate, solutions: list[Floats]) -> Candidate:
        for growth, solution in zip(self._growths, solutions, strict=True):
            growth.fit.solution = solution
        self._temperature = candidate.held.temperature
        return candidate


def search_member(
    style: Style,
    setting: Setting,
    folds: list[Fold],
    sizes: tuple[int, int],
    worth_growing: Callable[[list[Candidate], int], bool],
    rng: np.random.Generator,
) -> list[Candidate]:
    """The member at doubling sizes within `sizes`. After each, `worth_growing` is told them and how many are left."""
    least, most = sizes
    trial, found = _Trial(style, setting, folds, most, rng), []
    for doublings_left in range(max(0, round(math.log2(most / _FIRST_SIZE))), -1, -1):
        candidate = trial.grow_to(round(most / 2**doublings_left))
        if len(candidate.member.layer) >= least:
            found.append(candidate)
        if not worth_growing(found, doublings_left):
            break
    return found
