"""Telling whether rows have been learned before, from the lowest hashes of each earlier lot of them.

It knows a file under another name or format, a log that has grown, and a large part of what training read.
"""

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats

HASHES = 256
_MOST_LOTS, _FEWEST_ROWS = 32, 8


class Fingerprint:
    """Of rows that arrive in blocks, and against the earlier lots [lots, HASHES]."""

    def __init__(self, earlier: Floats | None = None) -> None:
        self._earlier = np.empty((0, HASHES)) if earlier is None else earlier
        self._met, self._lowest = np.zeros(self._earlier.shape, bool), np.empty(0)

    def add(self, rows: Dataset) -> "Fingerprint":
        hashes = _hashes(rows)
        self._met |= np.isin(self._earlier, hashes)
        self._lowest = np.sort(np.append(self._lowest, hashes))[:HASHES]
        return self

    @property
    def repeats(self) -> bool:
        """Whether the rows hold nearly all of an earlier lot, or nearly all lie within one."""
        for lot, met in zip(self._earlier, self._met, strict=True):
            comparable = np.unique(self._lowest[self._lowest <= lot.max()])
            if met.mean() > 0.9 or (len(comparable) >= _FEWEST_ROWS and np.isin(comparable, lot).mean() > 0.9):
                return True
        return False

    @property
    def lots(self) -> Floats:
        """The earlier lots and this one, unless its rows are so few or so alike that new ones may equal them."""
        distinct = np.unique(self._lowest)
        if len(distinct) < max(_FEWEST_ROWS, 0.75 * len(self._lowest)):
            return self._earlier
        kept = np.delete(self._earlier, 1, axis=0) if len(self._earlier) >= _MOST_LOTS else self._earlier
        return np.vstack([kept, np.resize(distinct, HASHES)])


def _hashes(rows: Dataset) -> Floats:
    """[n] whole numbers that float64 holds exactly."""
    hashes = np.zeros(len(rows), np.uint64)
    for table in (rows.features, rows.targets):
        cells = table.reshape(len(rows), -1) + 0.0
        bits = np.where(np.isnan(cells), np.inf, cells).astype(np.float64).view(np.uint64)
        factors = np.arange(1, 2 * bits.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (bits ^ bits >> np.uint64(32)) * factors
        hashes = (hashes + (mixed ^ mixed >> np.uint64(29)).sum(axis=1)) * np.uint64(0xBF58476D1CE4E5B9)
    return (hashes >> np.uint64(11)).astype(np.float64)
