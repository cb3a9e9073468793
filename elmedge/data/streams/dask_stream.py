"""A Stream over a Dask DataFrame or array, whose partitions stay on the workers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import delayed

from elmedge.data.formats.block import Block, frame_block, require_distinct
from elmedge.data.formats.options import ReadOptions
from elmedge.data.infer.plan import TableSpec, Typing
from elmedge.data.streams.dask_passes import DaskPasses
from elmedge.data.streams.stream import open_stream
from elmedge.dataset import Stream
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Task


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
