"""Parquet files, read a batch at a time."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from elmedge.data.formats.block import Block, Origin, require_distinct, without_views
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import MOST_PARTS, Declared, File
from elmedge_runtime.errors import DataError

_LEAST_PARTS = 8


@dataclass(frozen=True)
class Parquet:
    file: File
    names: tuple[str, ...]
    origin: Origin
    group_rows: tuple[int, ...]
    block_rows: int
    start: int
    stop: int
    declared: Mapping[str, Declared]
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        with _opened(file) as parquet:
            names = tuple(parquet.schema_arrow.names)
            rows = tuple(parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups))
            index = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        require_distinct(names, file.name)
        origin = Origin(file.name, "row", options.decimal, file.position, skip_bad_rows=options.skip_bad_rows)
        declared: dict[str, Declared] = {name: "index" for name in names if name in index}
        return cls(file, names, origin, rows, options.block_rows(len(names)), 0, sum(rows), declared)

    def blocks(self) -> Iterator[Block]:
        edges = np.cumsum([0, *self.group_rows])
        groups = np.flatnonzero((edges[1:] > self.start) & (edges[:-1] < self.stop)).tolist()
        if not groups:
            return
        row, row_size = int(edges[groups[0]]), os.path.getsize(self.file.path) / edges[-1]
        with _opened(self.file) as parquet:
            for batch in parquet.iter_batches(self.block_rows, groups, use_threads=False):
                start, stop = max(row, self.start), min(row + len(batch), self.stop)
                if start < stop:
                    cells = without_views(pa.Table.from_batches([batch.slice(start - row, stop - start)]))
                    yield Block(cells, np.arange(start, stop) + 1, self.origin, size=row_size * (stop - start))
                row += len(batch)
                if row >= self.stop:
                    return

    def split(self) -> list[Self]:
        """Whole row groups if there are enough: a part that starts inside one must decode what comes before it."""
        cuts = np.cumsum([0, *self.group_rows[:-1]]).tolist()
        if len(cuts) < _LEAST_PARTS:
            step = self.block_rows * math.ceil(max(self.stop, 1) / _LEAST_PARTS / self.block_rows)
            cuts = list(range(0, self.stop, step))
        cuts = cuts[:: 1 + len(cuts) // (MOST_PARTS + 1)]
        return [replace(self, start=a, stop=b) for a, b in zip(cuts, [*cuts[1:], self.stop], strict=False)]


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    with open(file.path, "rb") as stream:
        try:
            # Without a buffer size, Arrow reads a whole row group at once.
            yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
        except (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError) as error:
            raise DataError(f"{file.name} is a cut-off or damaged Parquet file ({error}). Copy it again.") from None
