"""Searching for one table of comparisons, each the best for all the cells that the earlier ones made.

A comparison is worth Σ G² / (H + ridge) over the cells that it leaves, where G and H are sums of the loss's
gradient and curvature. All the time goes into histograms of those sums, so there are as few as can be:

- They count a sample of the rows, drawn where the gradient is large.
- They have coarse bins, shifted at random for each table. Only the winning column is then looked at finely.
- After a comparison, only the rows on its smaller side are counted again. The other side is the difference.
- One float64 carries both sums, H as its whole part and G as its fraction, so one `bincount` gives the two.
"""

import math

import numpy as np

from elmedge.nodes.cuts import LEVELS
from elmedge_runtime.arrays import Array, Bools, Floats, Ints

BINS = 16
_WIDTH = LEVELS // (BINS - 1)  # One bin is room for the shift.
# H and |G| are scaled to these totals. No sum of gradients can then reach a half, and be taken for part of H.
_CURVATURE_TOTAL, _GRADIENT_TOTAL = 2.0**20, 0.25
# Products with these give running sums, faster than `cumsum` does: of the bins below each cut and above it, and
# of what leaves the lower side and joins the upper as a cut moves down to each fine level.
_BELOW, _PASSED = np.tri(BINS, dtype=np.float32), 1 - np.tri(2 * _WIDTH, dtype=np.float32)
_SIDES, _MOVES = np.vstack([_BELOW, 1 - _BELOW]).T.copy(), np.vstack([-_PASSED, _PASSED]).T.copy()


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
    scale = _CURVATURE_TOTAL / (float(curvature.sum()) + ridge)
    packed = np.rint(curvature * scale).astype(float)
    packed += gradient * (_GRADIENT_TOTAL / (float(np.abs(gradient).sum()) + 1e-20))
    # Whole numbers of this size add and subtract exactly in float32.
    floor = np.float32(math.ceil(ridge * scale))

    shifts = rng.integers(_WIDTH, size=(d, 1), dtype=np.uint16)
    bins = (levels + shifts) // np.uint16(_WIDTH) + np.arange(d, dtype=np.uint16)[:, None] * np.uint16(BINS)
    by_row, stride = np.ascontiguousarray(bins.T), d * BINS
    cells, count = outputs.astype(np.intp), int(outputs.max(initial=0)) + 1
    # G and H, for each cell and column, below and above each coarse cut. Every H includes the ridge.
    sums = np.empty((2, count << depth - 1, d, 2, BINS), np.float32)
    sums[:, :count] = _side_sums(bins + cells * stride if count > 1 else bins, packed, count, d)
    sums[1, :count] += floor
    table = []
    while True:
        j, last_bin = divmod(_best(sums[:, :count]), BINS)
        level = (last_bin + 1) * _WIDTH - int(shifts[j, 0]) - 1
        if not coarse[j]:
            # The rows in the bins on either side of the cut, as if they had all been below it, are moved up in turn.
            end = min(last_bin + 1, BINS - 1)
            top = (end + 1) * _WIDTH - int(shifts[j, 0]) - 1
            low = max(top - 2 * _WIDTH + 1, 0)
            places = levels[j] - np.uint8(low)
            near = (places <= top - low).nonzero()[0]
            slots = cells[near] * (2 * _WIDTH) + places[near]
            moves = _unpacked(np.bincount(slots, packed[near], count * 2 * _WIDTH)).reshape(-1, 2 * _WIDTH) @ _MOVES
            level = low + _best(moves.reshape(2, count, 1, 2, -1) + sums[:, :count, j, None, :, end, None])
        table.append((j, min(level, LEVELS - 2)))
        if len(table) == depth:
            return table
        above = levels[j] > table[-1][1]
        moved = (above if 2 * np.count_nonzero(above) < n else ~above).nonzero()[0]
        left = cells[moved]
        cells[moved] = left + count
        counted = _side_sums(np.add(by_row.take(moved, axis=0).T, left * stride, order="C"), packed[moved], count, d)
        sums[:, :count] -= counted
        counted[1] += floor
        sums[:, count : 2 * count] = counted
        count *= 2


def _side_sums(slots: Array, packed: Floats, cells: int, columns: int) -> Floats:
    """G and H [2, cells, columns, 2, BINS] below and above each cut, from each entry's slots [columns, n]."""
    weights = np.empty(slots.shape)
    weights[:] = packed
    histogram = np.bincount(slots.ravel(), weights.ravel(), cells * columns * BINS)
    sums: Floats = _unpacked(histogram).reshape(-1, BINS) @ _SIDES
    return sums.reshape(2, cells, columns, 2, BINS)


def _unpacked(histogram: Array) -> Floats:
    """G and H [2, slots]."""
    unpacked = np.empty((2, len(histogram)), np.float32)
    rounded = np.rint(histogram)
    unpacked[1] = rounded
    np.subtract(histogram, rounded, out=unpacked[0], casting="same_kind")
    return unpacked


def _best(sums: Floats) -> int:
    """The flat index among [columns, cuts] of the best cut, from sums [2, cells, columns, 2, cuts]."""
    gains = np.square(sums[0])
    gains /= sums[1]
    total = np.add.reduce(gains)
    return int((total[:, 0] + total[:, 1]).argmax())
