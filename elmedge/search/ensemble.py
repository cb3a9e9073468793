"""Choosing which grown members to keep, and at which sizes.

Members are shrunk or dropped one at a time, always the one that loses least for what it saves. That gives a ladder of
ensembles from the largest to the smallest, and a higher rung is kept only if its lower loss pays its price.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from elmedge.search.budget import Budget
from elmedge.search.candidates import Candidate

Members = tuple[Candidate, ...]
Loss = Callable[[Sequence[Candidate]], float]
Measure = Callable[[Members], float]

# The shares of the held-out loss that a member must save, and each of its weights: 1% for 100 KB of float32.
_MEMBER_PRICE, _WEIGHT_PRICE = 0.003, 4e-7
# Each doubling of a member is taken to gain this share of what the one before did.
_SLOWING = 0.7
# It grows on if its loss should then fall to this share, or if it already cuts its rivals' by this one.
_STILL_FALLING, _CLEAR_HELP = 0.93, 0.01


def drop_idle(members: list[Candidate], loss: Loss) -> list[Candidate]:
    """The members without those that add nothing, removed one at a time."""
    while len(members) > 1:
        fewer = min(([m for m in members if m is not gone] for gone in reversed(members)), key=loss)
        if loss(fewer) > loss(members) * (1 + _MEMBER_PRICE):
            break
        members = fewer
    return members


def best_rung(
    grown: list[list[Candidate]],
    doubt: Measure,
    spending: Measure,
    price: Callable[[float], float],
    budget: Budget | None,
) -> tuple[Members, list[Members]]:
    """The ensemble that fits with the least doubt plus the price of its spending; and the ladder.

    `grown` has each member in falling sizes, and `doubt` is the log of a loss.
    """
    ladder = list(_descend(grown, doubt, spending))
    options = [*ladder, *((candidate,) for sizes in grown for candidate in sizes)]
    if budget is not None and budget.limited:
        fits = cache(lambda members: budget.precision_for([candidate.member for candidate in members]) is not None)
        # A rung may be far below the budget, where another step from the one above it would only just fit.
        first = next(i for i, members in enumerate(options) if fits(members))
        for above in ladder[max(0, first - 2) : first]:
            options += [smaller for candidate in above for smaller in _smaller(above, candidate, grown)]
        options = list(filter(fits, options[first:]))
    return min(options, key=lambda members: doubt(members) + price(spending(members))), ladder


def _descend(grown: list[list[Candidate]], doubt: Measure, spending: Measure) -> Iterator[Members]:
    """Ever cheaper ensembles, from each pool's members in falling sizes."""
    members = tuple(sizes[0] for sizes in grown)
    # A member's price changes little when another shrinks, so only the lowest is worked out again.
    prices = dict.fromkeys(members, -math.inf)
    yield members
    while prices:
        candidate = min(prices, key=prices.__getitem__)
        steps = {
            smaller: (doubt(smaller) - doubt(members)) / max(spending(members) - spending(smaller), 1e-9)
            for smaller in _smaller(members, candidate, grown)
        }
        if not steps:
            return
        step = min(steps, key=steps.__getitem__)
        prices[candidate] = steps[step]
        if steps[step] <= min(prices.values()):
            members, prices = step, {member: prices.get(member, -math.inf) for member in step}
            yield members


def _smaller(members: Members, candidate: Candidate, grown: list[list[Candidate]]) -> Iterator[Members]:
    """The ensembles in which this member is a size or two smaller, or gone."""
    place, sizes = members.index(candidate), next(sizes for sizes in grown if candidate in sizes)
    for replacement in sizes[sizes.index(candidate) + 1 :][:2]:
        yield (*members[:place], replacement, *members[place + 1 :])
    if len(members) > 1:
        yield (*members[:place], *members[place + 1 :])


def best_within(budget: Budget | None, grown: list[list[Candidate]], loss: Loss) -> Members:
    """For a table's members, which are priced by their weights."""
    prices = {candidate: _price(candidate) for sizes in grown for candidate in sizes}
    falling = [sorted(sizes, key=prices.__getitem__, reverse=True) for sizes in grown if sizes]
    doubt = cache(lambda members: math.log(max(loss(members), 1e-12)))
    return best_rung(falling, doubt, lambda members: sum(map(prices.__getitem__, members)), float, budget)[0]


def _price(candidate: Candidate) -> float:
    return _MEMBER_PRICE + _WEIGHT_PRICE * sum(map(np.count_nonzero, candidate.member.arrays().values()))


def worth_growing(
    found: list[Candidate], doublings_left: int, rivals: list[Candidate], reach: float, loss: Loss
) -> bool:
    """Whether a member, found so far at these doubling sizes, may yet earn a place beside its rivals.

    `reach` is the factor on their loss that its own must be on course for.
    """
    if len(found) < 3:
        return True
    if best_size(found) not in found[-2:]:
        return False
    if not rivals:
        return True
    latest, least = found[-1], loss(rivals)
    rate = min(1.0, latest.held.loss / max(found[-2].held.loss, 1e-30))
    reachable = latest.held.loss * rate ** sum(_SLOWING**i for i in range(doublings_left))
    if reachable < min(reach * least, _STILL_FALLING * latest.held.loss):
        return True
    return loss([*rivals, latest]) < (1 - _CLEAR_HELP) * least


def best_size(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.held.loss)
