"""How fast, and in how much memory, a model file runs on this machine."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.serve.predictor import Predictor

_BATCH_ROWS, _BATCH_WINDOWS = 1024, 64
_MOST_CALLS = 100_000


@dataclass(frozen=True)
class Timing:
    load_ms: float
    """With the import of onnxruntime, if this process had not yet imported it."""
    p50_us: float
    p99_us: float
    """Of `Predictor.predict` on one array row, with its checks."""
    rows_per_second: float
    batch_rows: int
    peak_memory_mb: float | None
    """The whole process's resident peak. None on Windows."""

    def __str__(self) -> str:
        memory = "not measured" if self.peak_memory_mb is None else f"{self.peak_memory_mb:,.0f} MB at peak"
        return (
            f"load time   {self.load_ms:,.0f} ms\n"
            f"latency     p50 {self.p50_us:,.1f} us, p99 {self.p99_us:,.1f} us for one row\n"
            f"throughput  {self.rows_per_second:,.0f} rows a second in batches of {self.batch_rows:,}\n"
            f"memory      {memory}"
        )


def time_model(
    path: str | os.PathLike[str], seconds: float = 2.0, threads: int = 1, ignore_checksum: bool = False
) -> Timing:
    """Load the file, then time single rows and batches for about `seconds` in all."""
    start = time.perf_counter()
    predictor = Predictor(path, threads=threads, ignore_checksum=ignore_checksum)
    load = time.perf_counter() - start
    rows = _ordinary_rows(predictor.schema)
    single = _durations(lambda: predictor.predict(rows[:1]), seconds / 2)
    batch = _durations(lambda: predictor.predict(rows), seconds / 2)
    p50, p99 = (1e6 * np.percentile(single, [50, 99])).tolist()
    return Timing(1e3 * load, p50, p99, len(rows) / float(np.median(batch)), len(rows), _peak_memory_mb())


def _ordinary_rows(schema: Schema) -> Array:
    rng = np.random.default_rng(0)
    if schema.window:
        low, high = np.array([(column.low, column.high) for column in schema.columns]).T[..., None]
        return rng.uniform(low, high, (_BATCH_WINDOWS, *schema.shape))
    numeric = all(column.kind == "numeric" for column in schema.columns)
    rows = np.empty((_BATCH_ROWS, len(schema.columns)), dtype=float if numeric else object)
    for j, column in enumerate(schema.columns):
        if column.kind == "numeric":
            rows[:, j] = rng.uniform(column.low, column.high, _BATCH_ROWS)
        else:
            rows[:, j] = rng.choice(np.array(column.categories or [None], dtype=object), _BATCH_ROWS)
    return rows


def _durations(call: Callable[[], object], seconds: float) -> Floats:
    call()  # The first call allocates buffers.
    ticks = [time.perf_counter()]
    while len(ticks) < 4 or (ticks[-1] - ticks[0] < seconds and len(ticks) < _MOST_CALLS):
        call()
        ticks.append(time.perf_counter())
    return np.diff(ticks)


def _peak_memory_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
