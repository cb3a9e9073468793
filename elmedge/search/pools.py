"""Members from pools of drawn units: each pool's best units at falling sizes, with their held-out outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from elmedge.dataset import Examples
from elmedge.search.candidates import Candidate, Setting
from elmedge.solvers.held_out import RANKING_RIDGE, Sharing, eliminate, energy, ridge_solutions, strongest_units
from elmedge.solvers.sums import Sums, sums_of
from elmedge.tasks.objective import HeldOutputs
from elmedge.validation.folds import Fold, held_rows, with_everything
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Layer

_RIDGES = 10 ** np.arange(-5, -1.9, 0.5)
"""As shares of the nodes' energy."""
_SHRINKING, _QUICK_SHRINKING = 0.55, 0.42
"""Each size is this share of the one before. The second is for single nodes, which cost little, with no budget."""
_SHARING_GAINS = (1.2, 1.45, 1.8, 2.2)
_TEMPERATURE = 0.15
_RANKING_ROWS = 1_000


class Draw(NamedTuple):
    """Drawn units, and their nodes."""

    take: Callable[[Ints], Layer]
    """The layer of some of the units, given in rising order."""
    hidden: Floats
    """[n, units, nodes in a unit], for the setting's examples."""
    copies: Sequence[tuple[Floats, float]] = ()
    """The same for altered copies of the examples, each with its weight against theirs. They are never held out."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Units that a member may be made of. A unit is one node, or several that share their work, as a filter's do."""

    name: str
    draws: Sequence[Draw]
    """One for all folds; or each fold's own, and last the one from every example."""
    fewest: int
    """The units in its smallest member, unless a budget needs fewer."""
    trust: float = 0.0
    """How many held-out cases it takes to outweigh the belief that this kind of member is needed."""
    most: int | None = None
    """The units in its largest member, if not all."""
    sharing: Sharing | None = None
    growth: float = 0.0
    """The least trust that a large member beats a small one, as a share of that in all cases. Below 0, the reverse."""

    @property
    def units(self) -> int:
        return int(self.draws[-1].hidden.shape[1])

    @property
    def unit_size(self) -> int:
        return int(self.draws[-1].hidden.shape[2])


@dataclass(frozen=True, eq=False)
class Search:
    setting: Setting
    folds: list[Fold]
    rng: np.random.Generator
    price: float

    @cached_property
    def held(self) -> Examples:
        return self.setting.examples.take(held_rows(self.folds))

    @cached_property
    def independent(self) -> int:
        """How many unlike cases were held out. One recording's windows are much alike, so it counts once."""
        groups = self.setting.rows.groups
        return len(self.held) if groups is None else max(len(np.unique(groups)), len(self.folds))

    def blank(self, pool: Pool, size: int) -> Member:
        """A member of so many units from all over the pool, for asking whether one would fit."""
        layer = pool.draws[-1].take(np.linspace(0, pool.units - 1, size).astype(np.int64))
        return Member(layer, Linear.of(np.zeros((len(layer) + 1, self.setting.objective.n_outputs))))

    @cached_property
    def _found(self) -> dict[Pool, list[Candidate]]:
        return {}

    def candidates(self, pool: Pool) -> list[Candidate]:
        """The pool's best members, largest first, that each fit the budget alone."""
        if pool not in self._found:
            self._found[pool] = self._grow(pool)
        return self._found[pool]

    def _grow(self, pool: Pool) -> list[Candidate]:
        """Each fold picks its own units, since windows that had a say in the choice would flatter it."""
        if not (sizes := self._sizes(pool)):
            return []
        given, (*parts, final) = self.setting.recipe.given_ridge, self._parts(pool)
        for part in (*parts, final):
            part.cut_to(sizes[0], self.rng)
        candidates, shares = [], _RIDGES[1::2]
        for size in sizes:
            for part in (*parts, final):
                part.keep(size)
            scale = final.energy()
            ridges = [given] if given else list(shares * scale)
            outputs = np.hstack([part.held_outputs(ridges, scale)[:-1] for part in parts])
            best, judged = self._best(outputs)
            # The best ridge moves little from one size to the next, so only its neighbours are tried.
            shares = _RIDGES[np.abs(np.log10(_RIDGES / shares[best])) < 0.6]
            member = Member(final.take(final.units), Linear.of(final.solve([ridges[best]], scale)[0]))
            in_folds = partial(_members, [(part.take, part.units, part.solutions[best]) for part in parts])
            candidate = Candidate(pool.name, member, judged, "ridge", float(ridges[best]), solved=True)
            candidates.append(replace(candidate, copies=final.sums_of_copies(), fold_members=in_folds))
        return [candidate for candidate in candidates if self.setting.budget.precision_for([candidate.member])]

    def _parts(self, pool: Pool) -> list["_Part"]:
        """Each fold's, and last one that learns from every example."""
        folds = with_everything(self.folds, len(self.setting.examples))
        return [_Part(draw, pool.sharing, self.setting.examples, fold) for fold, draw in zip(folds, cycle(pool.draws))]

    def loss_of_all(self, pool: Pool) -> float:
        """A quick held-out loss: that of every unit, at one ridge."""
        parts = self._parts(pool)[:-1]
        return self._best(np.hstack([part.held_outputs([], part.energy()) for part in parts]))[1].loss

    def _sizes(self, pool: Pool) -> list[int]:
        budget, most = self.setting.budget, min(pool.most or pool.units, pool.units)
        if budget.limited and budget.precision_for([self.blank(pool, 1)]) is None:
            return []
        sizes = [budget.most_nodes(lambda size: [self.blank(pool, size)], 1, most)]
        fewest = max(1, min(pool.fewest, sizes[0] // 6)) if budget.limited else pool.fewest
        if pool.sharing is not None and sizes[0] < most:  # Chosen units share more than those of a blank member.
            larger = {min(most, round(factor * sizes[0]) + 1) for factor in _SHARING_GAINS}
            sizes = sorted({*larger, *sizes}, reverse=True)
        # A member that just fits may not once its own units are chosen, and leaves no room for another.
        if 1 < sizes[-1] < most:
            sizes.append(int(0.85 * sizes[-1]))
        shrinking = _SHRINKING if budget.limited or pool.unit_size > 1 else _QUICK_SHRINKING
        while (size := int(shrinking * sizes[-1])) >= fewest:
            sizes.append(size)
        return sizes

    def _best(self, outputs: Floats) -> tuple[int, HeldOutputs]:
        """Which of the outputs [ridges, n, k] to keep, for rising ridges."""
        judged, temperature = [], _TEMPERATURE
        for at_ridge in outputs:
            judged.append(self.setting.objective.judge(at_ridge, self.held, temperature))
            temperature = judged[-1].temperature
        losses = np.array([held.loss for held in judged])
        # With few recordings the least loss is often owed to an odd one, so the middle of the good range is safer.
        good = np.flatnonzero(losses <= losses.min() + abs(losses.min()) / self.independent)
        best = int(good[(len(good) - 1) // 2])
        return best, judged[best]


class _Part:
    """The rows that one fold learns from, and the units that they have chosen so far."""

    def __init__(self, draw: Draw, sharing: Sharing | None, examples: Examples, fold: Fold) -> None:
        versions, weights = zip((draw.hidden, 1.0), *draw.copies, strict=True)
        self._train, self._held = np.concatenate([hidden[fold.train] for hidden in versions]), draw.hidden[fold.held]
        self._targets = np.tile(examples.targets[fold.train], (len(versions), 1))
        self._weights = np.outer(weights, examples.weights[fold.train]).ravel()
        self.take, self._sharing, self._copies = draw.take, sharing, slice(len(fold.train), None)
        self.units: Ints = np.arange(draw.hidden.shape[1])
        self.solutions: Floats = np.empty(0)
        """[ridges, m + 1, k], as it was last solved. The last ridge is the one that ranks the units."""

    def cut_to(self, size: int, rng: np.random.Generator) -> None:
        if size < len(self.units):
            count = len(self._train)
            most = _RANKING_ROWS * count // self._copies.start
            rows = rng.permutation(count)[:most] if count > most else slice(None)
            self._narrow(
                next(eliminate(self._train[rows], self._targets[rows], self._weights[rows], [size], self._sharing))
            )

    def keep(self, size: int) -> None:
        """Only so many units: those with the most weight when it was last solved."""
        if size < len(self.units):
            self._narrow(strongest_units(self.solutions[-1, :-1], len(self.units), size, self._sharing))

    def energy(self) -> float:
        return energy(_flat(self._train), self._weights)

    def solve(self, ridges: Sequence[float], scale: float) -> Floats:
        """Solutions [ridges + 1, m + 1, k], the last at the ridge that ranks. `scale` is the nodes' energy."""
        self.solutions = ridge_solutions(
            _flat(self._train), self._targets, self._weights, [*ridges, RANKING_RIDGE * scale]
        )
        return self.solutions

    def held_outputs(self, ridges: Sequence[float], scale: float) -> Floats:
        """Likewise [ridges + 1, n, k]."""
        solutions = self.solve(ridges, scale)
        outputs: Floats = _flat(self._held) @ solutions[:, :-1] + solutions[:, -1:]
        return outputs

    def sums_of_copies(self) -> Sums | None:
        hidden, targets, weights = (part[self._copies] for part in (self._train, self._targets, self._weights))
        return sums_of(_flat(hidden), targets, weights) if len(hidden) else None

    def _narrow(self, kept: Ints) -> None:
        self.units, self._train, self._held = self.units[kept], self._train[:, kept], self._held[:, kept]
        if self._sharing is not None:
            self._sharing = self._sharing.take(kept)


def _members(solved: list[tuple[Callable[[Ints], Layer], Ints, Floats]]) -> list[Member]:
    return [Member(take(units), Linear.of(solution)) for take, units, solution in solved]


def _flat(hidden: Floats) -> Floats:
    return hidden.reshape(len(hidden), hidden.shape[1] * hidden.shape[2])
