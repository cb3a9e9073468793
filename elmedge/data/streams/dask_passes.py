"""One pass over an input's parts, on Dask's workers."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, cast

from dask.delayed import delayed

from elmedge.data.formats.block import Block
from elmedge.data.formats.source import Part
from elmedge.data.formats.table import Table, add_up
from elmedge.dataset import Total
from elmedge.recipe import Progress
from elmedge_runtime.errors import DataError

_FAN_IN = 4


@dataclass(frozen=True)
class DaskPasses:
    """A task sums each part, and a fixed tree sums the parts: which worker runs what cannot change the result.

    Nothing is scattered, so whatever a dead worker held can be computed again.
    """

    parts: Sequence[Any]
    """Each a Delayed that gives a Part."""
    client: Any = None
    """None for the scheduler that Dask would use by itself."""

    def total(self, measure: Callable[[Block], Total | None], label: str, progress: Progress) -> Total | None:
        if not self.parts:
            return None
        # The measure is one node of the graph, so that its weights travel once and not with every task.
        shared, topic = delayed(partial(measure), traverse=False), self.client and f"elmedge-{uuid.uuid4().hex}"
        level = [delayed(_sum_part)(shared, part, topic) for part in self.parts]
        while len(level) > 1:
            level = [delayed(_sum_totals)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        total = self._follow(level[0], topic, partial(progress, label)) if self.client else level[0].compute()
        if isinstance(total, DataError):
            raise total
        return cast("Total | None", total)

    def _follow(self, root: Any, topic: str, show: Callable[[float], None]) -> Any:
        # Holding a future for each part would pin every part's sum in memory, so tasks announce their end instead.
        done = count(1)
        show(0.0)
        self.client.subscribe_topic(topic, lambda event: show(min(1.0, next(done) / len(self.parts))))
        try:
            return self.client.compute(root).result()
        finally:
            self.client.unsubscribe_topic(topic)


def _sum_part(measure: Callable[[Block], Total | None], part: Part, topic: str | None) -> Total | DataError | None:
    """A fault in the data is a result like any other, so that the first in the input is the one reported."""
    try:
        total = add_up(map(measure, part.blocks()))
    except DataError as error:
        return error
    except FileNotFoundError as error:
        return DataError(f"A worker cannot find {error.filename}. Every worker needs the data at the same path.")
    if topic:
        from distributed import get_worker  # Dask's own schedulers run without it installed.

        get_worker().log_event(topic, None)
    return total


def _sum_totals(*totals: Any) -> Any:
    try:
        return next((total for total in totals if isinstance(total, DataError)), None) or add_up(totals)
    except DataError as error:
        return error


def file_passes(table: Table, client: Any) -> DaskPasses:
    parts = [part for source in table.sources for part in source.split()]
    return DaskPasses([delayed(part, traverse=False) for part in parts], client)
