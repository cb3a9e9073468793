"""Searching for one table of comparisons, each the best for all the cells that the earlier ones made.

A comparison is worth Σ G² / (H + ridge) over the cells that it leaves, where G and H are sums of the loss's
gradient and curvature. All the time goes into histograms of those sums, so there are as few as can be:

- They count a sample of the rows, drawn where the gradient is large.
- They have coarse bins, shifted at random for each table. Only the winning column is then looked at finely.
- After a comparison, only the rows on its smaller side are counted again. The other side is the difference.
- One float64 carries both sums, H as a whole number in its upper bits, so one `bincount` gives the two.
"""

from functools import cache

import numpy as np

from elmedge.nodes.cuts import LEVELS
from elmedge_runtime.arrays import Array, Bools, Floats, Ints

BINS = 16
_WIDTH = LEVELS // BINS
# Both sums are scaled to this total. No sum of gradients can then reach half of the unit in which H is counted.
_TOTAL, _UNIT = 2.0**20, 2.0**22


def search_table(
    levels: Array,
    coarse: Bools,
    outputs: Ints,
    gradient: Floats,
    curvature: Floats,
    depth: int,
    ridge: float,
    rng: np.random.Generator,
) -> list[tuple[int, int]]:
    """`depth` comparisons (j, level), each of which asks whether levels[j] > level.

    levels [d, n] are bytes, and `coarse` [d] marks those that take too few values for a fine look to matter.
    Each of the n entries is a row's gradient and curvature for one of the `outputs` [n], which count from 0.
    """
    d, n = levels.shape
    scale = _TOTAL / (float(curvature.sum()) + ridge)
    packed = np.rint(curvature * scale).astype(float) * _UNIT
    packed += gradient * (_TOTAL / (float(np.abs(gradient).sum()) + 1e-20))
    # Rounding in float32 may leave an empty cell's H a little below zero.
    floor = np.float32(max(ridge * scale, 1.0))

    shifts = rng.integers(_WIDTH, size=(d, 1), dtype=np.uint16)
    bins = (levels + shifts) // np.uint16(_WIDTH) + np.arange(d, dtype=np.uint16)[:, None] * np.uint16(BINS + 1)
    by_row, stride = np.ascontiguousarray(bins.T), d * (BINS + 1)
    cells, count = outputs.astype(np.intp), int(outputs.max(initial=0)) + 1
    sums = np.empty((2, count << depth - 1, d * 2 * BINS), np.float32)
    sums[:, :count] = _side_sums(bins + cells * stride, packed, count, d, BINS)
    table = []
    while True:
        gains = _gains(sums[:, :count], floor).reshape(d, 2, BINS)
        j, last_bin = divmod(int((gains[:, 0] + gains[:, 1]).argmax()), BINS)
        level = (last_bin + 1) * _WIDTH - int(shifts[j, 0]) - 1
        if not coarse[j]:
            low = max(level - _WIDTH + 1, 0)
            near = np.minimum(np.maximum(levels[j], low), min(low + 2 * _WIDTH, LEVELS) - 1) - np.uint8(low)
            gains = _gains(_side_sums((cells * (2 * _WIDTH) + near)[None], packed, count, 1, 2 * _WIDTH - 1), floor)
            level = low + int((gains[: len(gains) // 2] + gains[len(gains) // 2 :]).argmax())
        table.append((j, min(level, LEVELS - 2)))
        if len(table) == depth:
            return table
        above = levels[j] > table[-1][1]
        moved = (above if 2 * np.count_nonzero(above) < n else ~above).nonzero()[0]
        left = cells[moved]
        cells[moved] = left + count
        slots = np.add(by_row.take(moved, axis=0).T, left * stride, order="C")
        sums[:, count : 2 * count] = counted = _side_sums(slots, packed[moved], count, d, BINS)
        sums[:, :count] -= counted
        count *= 2


def _side_sums(slots: Ints, packed: Floats, cells: int, columns: int, cuts: int) -> Floats:
    """G and H [2, cells, columns · 2 · cuts] below and above each cut, from each entry's slots [columns, n]."""
    weights = np.empty(slots.shape)
    weights[:] = packed
    histogram = np.bincount(slots.ravel(), weights.ravel(), cells * columns * (cuts + 1))
    unpacked = np.empty((2, len(histogram)), np.float32)
    unpacked[1] = whole = np.rint(histogram * (1 / _UNIT))
    unpacked[0] = histogram - whole * _UNIT
    sums: Floats = unpacked.reshape(-1, cuts + 1) @ _sides(cuts)
    return sums.reshape(2, cells, -1)


def _gains(sums: Floats, ridge: np.float32) -> Floats:
    gains = sums[0] * sums[0]
    gains /= sums[1] + ridge
    total: Floats = gains.sum(axis=0)
    return total


@cache
def _sides(cuts: int) -> Floats:
    """Which bins are below each cut, and then above, [cuts + 1, 2 · cuts]. The product is faster than `cumsum`."""
    below = np.tri(cuts, cuts + 1, dtype=np.float32)
    return np.ascontiguousarray(np.vstack([below, 1 - below]).T)
