"""One pass over an input's blocks, in this process."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

from elmedge.data.formats.block import Block
from elmedge.data.formats.table import Table
from elmedge.dataset import Total
from elmedge.recipe import Progress


class Passes(Protocol):
    def total(self, measure: Callable[[Block], Total | None], label: str, progress: Progress) -> Total | None:
        """The sum of `measure` over all blocks, always in one order. None stands for nothing."""


def add_up(totals: Iterable[Total | None]) -> Total | None:
    """Add from left to right, holding only the sum so far."""
    present = (total for total in totals if total is not None)
    first = next(present, None)
    return None if first is None else reduce(operator.add, present, first)


@dataclass(frozen=True)
class LocalPasses:
    table: Table

    def total(self, measure: Callable[[Block], Total | None], label: str, progress: Progress) -> Total | None:
        return add_up(map(measure, self.table.blocks(label, progress)))
