"""Passes on Dask's workers, over the parts of files, or of a DataFrame or array that stays on them."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, cast

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import delayed

from elmedge.data.formats.block import Block, frame_block, require_distinct
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import Part
from elmedge.data.formats.table import Table, add_up
from elmedge.data.infer.plan import TableSpec, Typing
from elmedge.data.streams.stream import open_stream
from elmedge.dataset import Stream, Total
from elmedge.recipe import Progress
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Task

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


@dataclass(frozen=True)
class _Partition:
    x: Any
    y: Any
    names: tuple[str, ...]
    position: int

    def blocks(self) -> Iterator[Block]:
        if len(self.x) != len(self.y):
            raise DataError(
                f"Partition {self.position} has {len(self.x):,} rows of X and {len(self.y):,} of y. "
                "Partition them alike, best by taking both from one DataFrame."
            )
        sides = [pd.DataFrame(side).reset_index(drop=True) for side in (self.x, self.y)]
        frame, step = pd.concat(sides, axis=1).set_axis(self.names, axis=1), ReadOptions().block_rows(len(self.names))
        for start in range(0, len(frame), step):
            block = frame_block(frame.iloc[start : start + step], f"Partition {self.position}", self.position)
            yield replace(block, lines=block.lines + start)


def type_dask(x: Any, y: Any, *, task: Task, seed: int) -> tuple[Stream, Typing]:
    """A stream of rows x [n, columns] and targets y [n] or [n, targets], and how its columns were understood.

    Its passes run on whichever scheduler Dask is set to use.
    """
    if x.ndim != 2 or np.ndim(y) not in (1, 2):
        raise DataError(f"X must have 2 dimensions and y 1 or 2, not {x.ndim} and {np.ndim(y)}.")
    is_frame = hasattr(x, "columns")
    named = is_frame and all(isinstance(name, str) for name in x.columns)
    features = tuple(x.columns) if named else tuple(f"x{i}" for i in range(len(x.columns) if is_frame else x.shape[1]))
    targets = _target_names(y, features)
    require_distinct(features + targets, "The data")
    xs, ys = _partitions(x), _partitions(_aligned(y, x))
    if len(xs) != len(ys):
        raise DataError(f"X has {len(xs)} partitions and y has {len(ys)}. Partition them alike.")
    parts = [delayed(_Partition)(*pair, features + targets, i) for i, pair in enumerate(zip(xs, ys, strict=True))]
    return open_stream(DaskPasses(parts), TableSpec.of_frame(x, features, named, task, targets), seed)


def _target_names(y: Any, taken: tuple[str, ...]) -> tuple[str, ...]:
    given: list[Any]
    if hasattr(y, "iloc") or hasattr(y, "divisions"):
        given = list(y.columns) if y.ndim == 2 else [y.name]
    else:
        given = [None] * (np.shape(y)[1] if np.ndim(y) == 2 else 1)
    if all(isinstance(name, str) and name not in taken for name in given):
        return tuple(given)
    stem = "y"
    while any(name.rstrip("0123456789") == stem for name in taken):
        stem += "_"
    return (stem,) if len(given) == 1 else tuple(f"{stem}{i}" for i in range(len(given)))


def _aligned(y: Any, x: Any) -> Any:
    """y in partitions like those of x, as far as their lengths are known without computing them."""
    if not hasattr(y, "to_delayed"):
        y = da.from_array(np.asarray(y), chunks=-1)
    if not isinstance(y, da.Array) or np.isnan(y.shape[0]):
        return y
    lengths = x.chunks[0] if isinstance(x, da.Array) else tuple(x.map_partitions(len).compute())
    if np.isnan(lengths).any():
        lengths = x.compute_chunk_sizes().chunks[0]
    if sum(lengths) != y.shape[0]:
        raise DataError(f"X has {sum(lengths):,} rows and y has {y.shape[0]:,}.")
    return y.rechunk({0: lengths})


def _partitions(collection: Any) -> list[Any]:
    if isinstance(collection, da.Array):
        return list((collection.rechunk({1: -1}) if collection.ndim == 2 else collection).to_delayed().ravel())
    return list(collection.to_delayed())
