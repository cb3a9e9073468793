"""Choosing among pools' members: the least ensemble that held-out rows cannot tell from the best.

Its flash and instructions have a price, which within a budget is next to nothing.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import cast

import numpy as np

from elmedge.fusion.measure import hedged
from elmedge.search import priors
from elmedge.search.candidates import Candidate, Ensemble, Rung
from elmedge.search.ensemble import Measure, Members, best_rung, drop_idle
from elmedge.search.pools import Pool, Search
from elmedge.validation.folds import describe_folds, held_rows
from elmedge_exporters.rounding import store
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.parts import Precision

_NEGLIGIBLE_ERROR_RATE, _NEGLIGIBLE_SHARE = 0.005, 0.02
"""Members tie if they differ by this error rate, or by this share of the squared error."""
_ROUNDING_SHARE = 0.005
"""Of a member's held-out squared error: what storing its weights in fewer bits may add."""
_AMPLE = 0.9
"""A belief in a member grows as units / (units + its pool's fewest). At this value of that, it is the trust."""
_RUNGS_SHOWN = 5


def choose_frugally(search: Search, pools: Sequence[Pool]) -> Ensemble:
    """Raises DataError if no pool has a member that fits the budget."""
    setting, budget, grown = search.setting, search.setting.budget, {}
    for i, pool in enumerate(pools):
        setting.progress(f"trying {pool.name}", 0.3 + 0.6 * i / len(pools))
        if sizes := search.candidates(pool):
            grown[pool] = sizes
    if not grown:
        raise budget.refusal(*([search.blank(pool, 1)] for pool in pools))
    mixer = setting.objective.mixer(search.held)
    loss = cache(lambda members: mixer([candidate.held for candidate in members]))
    best = {pool: min(sizes, key=lambda candidate: loss((candidate,))) for pool, sizes in grown.items()}
    tied = _tied(list(best.values()), search)
    helpful = drop_idle(list(best.values()), lambda members: loss(tuple(members)))
    trust = {pool: pool.trust / search.independent for pool in grown}
    for pool in grown:
        if best[pool] in tied:
            trust[pool] = max(trust[pool], priors.TIED_TRUST / search.independent)
    grown = {pool: sizes for pool, sizes in grown.items() if trust[pool] or best[pool] in helpful}
    source = {candidate: pool for pool, sizes in grown.items() for candidate in sizes}

    def doubt(members: Members) -> float:
        """The log of the held-out loss, less what is believed of each member."""
        beliefs = (_belief(source[candidate], candidate, trust[source[candidate]]) for candidate in members)
        return _log_loss(search, loss(members)) - sum(beliefs)

    alone = {candidate: budget.spending([candidate.member]) for candidate in source}

    def spending(members: Members) -> float:
        return sum(alone[candidate] for candidate in members)

    kept, ladder = best_rung(list(grown.values()), doubt, spending, partial(_price, search), budget)

    def trusts(members: Members) -> tuple[float, ...]:
        return tuple(trust[source[candidate]] for candidate in members)

    rungs = tuple(_rung(search, members, trusts(members)) for members in _spread(ladder, kept, spending))
    how = describe_folds(setting.rows, search.folds)
    if setting.recipe.tilt:
        how += ", with tilted copies"
    precision = _least_precision(search, kept)
    return Ensemble(kept, held_rows(search.folds), how, precision, trusts(kept), rungs, folds=tuple(search.folds))


def most_promising(search: Search, pools: Sequence[Pool]) -> Pool:
    """Of pools that cannot go together, the one with the best member for its price."""

    def priced(candidate: Candidate) -> float:
        spending = search.setting.budget.spending([candidate.member])
        return _log_loss(search, candidate.held.loss) + _price(search, spending)

    return min(pools, key=lambda pool: min(map(priced, search.candidates(pool)), default=math.inf))


def _log_loss(search: Search, loss: float) -> float:
    return math.log(loss + (priors.SURE_LOSS if search.setting.rows.schema.task == "classification" else 1e-12))


def _price(search: Search, spending: float) -> float:
    """What an ensemble must take off the log of the loss to be worth what it spends."""
    # A model that will be taught must also tell apart classes that no held-out row has yet.
    lavish = search.setting.budget.limited or search.setting.recipe.takes_new_classes
    return (priors.PRICE_IN_A_BUDGET if lavish else search.price) * math.log(1 + spending)


def _belief(pool: Pool, candidate: Candidate, trust: float) -> float:
    """It rises ever more slowly with a member's size. A pool's `growth` tilts it about that of an ample member."""
    units = len(candidate.member.layer) / pool.unit_size
    fullness = units / (units + pool.fewest)
    growth = pool.growth if pool.growth < 0 else max(trust, pool.growth)
    return float(trust * _AMPLE + growth * (fullness - _AMPLE))


def _tied(candidates: Sequence[Candidate], search: Search) -> list[Candidate]:
    """Those within two standard errors of the best, fold by fold."""
    setting, folds = search.setting, search.folds
    outputs = np.array([candidate.held.outputs for candidate in candidates])
    parts = np.split(outputs, np.cumsum([len(fold.held) for fold in folds[:-1]], dtype=int), axis=1)
    helds = (setting.examples.take(fold.held) for fold in folds)
    errors = np.array([setting.objective.errors(*pair).mean(axis=1) for pair in zip(parts, helds, strict=True)])
    least = errors[:, [errors.mean(axis=0).argmin()]]
    behind = errors - least
    margins = 2 * behind.std(axis=0) / np.sqrt(max(1, len(folds) - 1))
    if setting.rows.schema.task == "classification":
        margins += _NEGLIGIBLE_ERROR_RATE
    else:  # One wild fold makes a squared error uncertain, but does not make the member a good one.
        margins = np.minimum(margins, 10 * _NEGLIGIBLE_SHARE * least.mean()) + _NEGLIGIBLE_SHARE * least.mean()
    return [candidate for candidate, tied in zip(candidates, behind.mean(axis=0) <= margins, strict=True) if tied]


def _least_precision(search: Search, members: Members) -> Precision:
    """The fewest bits that fit the budget and leave the members' outputs all but unmoved."""
    setting, inputs = search.setting, search.held.inputs[:: -(-len(search.held) // 64)]
    hidden = [candidate.member.layer(inputs.astype(np.float32)) for candidate in members]

    def harmless(precision: Precision) -> bool:
        for candidate, nodes in zip(members, hidden, strict=True):
            beta = cast(Linear, candidate.member.readout).beta
            moved = np.mean((nodes @ (store(beta, precision).widened() - beta)) ** 2)
            if moved > _ROUNDING_SHARE * search.held.squared_error(candidate.held.outputs):
                return False
        return True

    fitting = setting.budget.precisions_for([candidate.member for candidate in members])
    return next((precision for precision in fitting[:0:-1] if harmless(precision)), fitting[0])


def _spread(ladder: list[Members], kept: Members, spending: Measure) -> list[Members]:
    """The kept ensemble, and then a few rungs evenly spaced in the log of what they spend."""
    logs = np.log([spending(members) for members in ladder])
    nearest = np.abs(logs - np.linspace(logs[0], logs[-1], _RUNGS_SHOWN)[:, None]).argmin(axis=1)
    return list(dict.fromkeys([kept, *(ladder[i] for i in nearest)]))


def _rung(search: Search, members: Members, trusts: Sequence[float]) -> Rung:
    setting, judged = search.setting, [candidate.held for candidate in members]
    objective = setting.objective
    fusion = hedged(objective.fuse(judged, search.held, setting.recipe), trusts)
    scores = objective.plain_head().scores(np.array([held.outputs / held.temperature for held in judged]))
    instructions = setting.budget.instructions([candidate.member for candidate in members])
    return Rung(instructions, objective.score(objective.errors(fusion(scores), search.held)))
