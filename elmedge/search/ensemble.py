"""Choosing which grown members to keep, and at which sizes, by their held-out loss under a weighted mean."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from elmedge.search.budget import Budget
from elmedge.search.candidates import Candidate

Loss = Callable[[Sequence[Candidate]], float]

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


def best_within(budget: Budget | None, grown: list[list[Candidate]], loss: Loss) -> list[Candidate]:
    """The best ensemble for its bytes that fits, with each grown member at one of its sizes or left out."""
    prices = {candidate: _price(candidate) for sizes in grown for candidate in sizes}
    options = ([c for c in choice if c is not None] for choice in product(*([None, *sizes] for sizes in grown)))
    return min(
        (
            option
            for option in options
            if option and (budget is None or budget.precision_for([c.member for c in option]))
        ),
        key=lambda option: math.log(max(loss(option), 1e-12)) + sum(prices[candidate] for candidate in option),
    )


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
