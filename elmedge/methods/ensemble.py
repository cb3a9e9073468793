"""Choosing which grown members to keep, by their held-out loss under a weighted mean."""

from collections.abc import Callable, Sequence
from itertools import product

from elmedge.methods.budget import Budget
from elmedge.methods.candidates import Candidate

Loss = Callable[[Sequence[Candidate]], float]

# A member stays only if the ensemble's held-out loss is this much higher without it.
_WORTH_KEEPING = 0.002


def drop_idle(members: list[Candidate], loss: Loss) -> list[Candidate]:
    """The members without those that add nothing, removed one at a time."""
    while len(members) > 1:
        fewer = min(([m for m in members if m is not gone] for gone in reversed(members)), key=loss)
        if loss(fewer) > loss(members) * (1 + _WORTH_KEEPING):
            break
        members = fewer
    return members


def best_within(budget: Budget, grown: list[list[Candidate]], loss: Loss) -> list[Candidate]:
    """The best ensemble that fits, with each grown member at one of its sizes or left out."""
    options = ([c for c in choice if c is not None] for choice in product(*([None, *sizes] for sizes in grown)))
    fitting = (option for option in options if option and budget.precision_for([c.member for c in option]))
    return min(fitting, key=lambda option: loss(option) * (1 + _WORTH_KEEPING) ** len(option))
