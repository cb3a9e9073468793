"""Finding a dense member's size and ridge: grow it on every fold at once, and watch the held-out rows."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elmedge.nodes.growth import Growth, Style
from elmedge.search.budget import blank_dense
from elmedge.search.candidates import Candidate, Setting
from elmedge.solvers.logistic import design_matrix
from elmedge.validation.folds import Fold, held_rows
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member

_FIRST_SIZE, _FIRST_RIDGE, _RIDGE_STEP = 16, 1.0, 3.0
_RIDGE_RANGE = (1e-4, 1e4)
# Where a device leaves no room to grow, this share of new nodes competes with the old for their places, round after
# round, until so many rounds in a row have not cut the held-out loss.
_NEWCOMERS, _MOST_EXCHANGES, _PATIENCE = 0.3, 24, 6
# The newcomers are mostly variations on the old nodes, and more are drawn for each.
_VARIED, _CHOICE = 0.9, 10
# Under a weaker ridge, a logistic readout's few steps leave it too far from its solution to judge nodes by.
_LEAST_LOGISTIC_RIDGE = 0.1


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
        self._factor, self._temperature, self._least_ridge = 1 / _RIDGE_STEP, 1.0, _RIDGE_RANGE[0]

    @property
    def nodes(self) -> int:
        return len(self._growths[0].layer)

    def grow_to(self, size: int) -> Candidate:
        for growth in self._growths:
            growth.grow(size - len(growth.layer), self._ridge)
        return self._judged()

    def exchange(self, fits: Callable[[Member], bool]) -> Candidate | None:
        """Grow, and then drop the weakest nodes until the rest fit. None if too few of them would."""
        first, extra = self._growths[0], math.ceil(_NEWCOMERS * len(self._growths[0].layer)) + 2
        if self._free and self._style.solver == "logistic":
            self._least_ridge, self._ridge = _LEAST_LOGISTIC_RIDGE, max(self._ridge, _LEAST_LOGISTIC_RIDGE)
        for growth in self._growths:
            growth.style = replace(self._style, family=replace(self._style.family, varied=_VARIED), choice=_CHOICE)
            growth.grow(extra, self._ridge)
            growth.fit.solution = growth.fit.solve(self._ridge)
        weakest = [growth.weakest(min(3 * extra // 2, len(first.layer) - 1), self._ridge) for growth in self._growths]

        def fits_without(count: int) -> bool:
            kept = np.delete(np.arange(len(first.layer) + 1), weakest[0][:count])
            return fits(Member(first.layer.take(kept[:-1]), Linear.of(first.fit.solution[kept])))

        count = bisect_left(range(len(weakest[0]) + 1), True, key=fits_without)
        if count > len(weakest[0]):
            return None
        for growth, nodes in zip(self._growths, weakest, strict=True):
            growth.drop(nodes[:count])
        return self._judged()

    def _judged(self) -> Candidate:
        """Solve, and step the ridge the way that last paid. If it does not pay, the next round tries the other."""
        designs = [design_matrix(g.layer, inputs) for g, inputs in zip(self._growths, self._held_inputs, strict=True)]
        best = self._accept(*self._attempt(self._ridge, designs))
        while self._free and self._least_ridge <= (ridge := self._ridge * self._factor) <= _RIDGE_RANGE[1]:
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
    (least, most), budget, recipe = sizes, setting.budget, setting.recipe
    d, k = setting.examples.inputs.shape[1], setting.objective.n_outputs
    cramped = budget.on_device and recipe.n_members is None and not recipe.asked_nodes(d)
    cramped = cramped and not budget.precision_for([blank_dense(d, most + 1, k)])
    capacity = 4 * most + 8 if cramped else most
    trial, found = _Trial(style, setting, folds, capacity, rng), []
    for doublings_left in range(max(0, round(math.log2(most / _FIRST_SIZE))), -1, -1):
        candidate = trial.grow_to(round(most / 2**doublings_left))
        if len(candidate.member.layer) >= least:
            found.append(candidate)
        if not worth_growing(found, doublings_left + cramped):
            return found
    if cramped:
        best, stale = found[-1], 0
        for _ in range(_MOST_EXCHANGES):
            if stale == _PATIENCE or (1 + _NEWCOMERS) * trial.nodes + 3 > capacity:
                break
            if not (exchanged := trial.exchange(lambda member: bool(budget.precision_for([member])))):
                break
            best, stale = (exchanged, 0) if exchanged.held.loss < best.held.loss else (best, stale + 1)
        found += [best] * (best is not found[-1])
    return found
