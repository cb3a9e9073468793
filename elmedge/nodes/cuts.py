"""Where a column may be cut, and in which order its categories stand."""

import numpy as np

from elmedge_runtime.arrays import Array, Floats, Ints

LEVELS = 240
"""A value's place among its column's cuts is kept in a byte."""
_ROWS_FOR_CUTS = 20_000
# A category's mean target is drawn towards the overall mean as if by this many rows.
_PRIOR_ROWS = 10.0
# Outside these magnitudes, or this many ranges from zero, a column reaches its targets as float64.
_NARROW_MAGNITUDES, _NARROW_OFFSET = (1e-25, 1e25), 2_000.0


def category_ranks(codes: Floats, count: int, targets: Floats, weights: Floats) -> Floats:
    """Each category's place [count] in order of mean target, counted from that of a missing value.

    Several targets [k, n] are ordered along the direction in which the categories differ most.
    """
    slots = np.where(np.isnan(codes), count, codes).astype(np.intp)
    sizes = np.bincount(slots, weights, count + 1)
    centred = targets - (targets @ weights / weights.sum())[:, None]
    means = np.array([np.bincount(slots, row * weights, count + 1) for row in centred]) / (sizes + _PRIOR_ROWS)
    direction = np.linalg.eigh((means * sizes) @ means.T)[1][:, -1]
    places = np.argsort(np.argsort(direction @ means, kind="stable"))
    ranks: Floats = (places[:-1] - places[-1]).astype(float)
    return ranks


def stand_ins(numbers: Floats) -> list[float]:
    """What may stand for a missing number. If the rows [n] have gaps, the search chooses their side of each cut."""
    present = numbers[~np.isnan(numbers)]
    if len(present) == len(numbers):
        return [float(np.median(numbers[:: 1 + len(numbers) // 1000]))]
    far = max(2.0**100, 4 * float(np.abs(present).max(initial=0)))
    return [-far, far]


def candidate_cuts(values: Floats) -> Floats:
    """Fewer than LEVELS rising cuts between values [n], with about equally many rows between each two."""
    distinct, counts = np.unique(values[:: 1 + len(values) // _ROWS_FOR_CUTS], return_counts=True)
    # Rare values matter: a gap or a flag that is set in one row of thousands may lie outside the sample.
    distinct = np.concatenate([[values.min()], distinct, [values.max()]])
    below = np.flatnonzero(distinct[1:] > distinct[:-1])
    if len(below) >= LEVELS:
        # A value that fills many rows would otherwise use up many cuts.
        filled = np.cumsum(np.minimum(counts, counts.sum() / LEVELS))
        spaced = 1 + np.searchsorted(filled, np.linspace(0, filled[-1], LEVELS - 1)[1:-1])
        below = np.intersect1d(below, [below[0], *spaced, below[-1]])
    cuts: Floats = distinct[below] / 2 + distinct[below + 1] / 2
    sizes = np.abs(distinct[np.abs(distinct) < 2.0**100])
    reach = np.ptp(distinct[np.abs(distinct) < 2.0**100]) if len(sizes) else 0.0
    least, most = _NARROW_MAGNITUDES
    if least < reach and sizes.max() < most and sizes.min() < _NARROW_OFFSET * reach:
        cuts = rounding_boundaries(cuts)
    return np.unique(cuts)


def rounding_boundaries(cuts: Floats) -> Floats:
    """For each cut, the largest float64 that rounds to the same float32.

    A number then falls on the same side of it whether or not it was rounded to float32 on its way.
    """
    narrow = cuts.astype(np.float32)
    halfway = (narrow.astype(float) + np.nextafter(narrow, np.float32(np.inf))) / 2
    boundaries: Floats = np.where(halfway.astype(np.float32) == narrow, halfway, np.nextafter(halfway, -np.inf))
    return boundaries


def levels_of(values: Floats, cuts: Floats) -> Array:
    """A byte [n] for each value, which rises at every cut. Few cuts are spread over the whole range."""
    return _spread(len(cuts))[np.searchsorted(cuts, values)]


def cut_above(level: int, cuts: Floats) -> float:
    """The cut that a value exceeds just when its level exceeds this one, which must be below the top."""
    return float(cuts[np.searchsorted(_spread(len(cuts)), level, "right") - 1])


def _spread(cuts: int) -> Ints:
    return (np.arange(cuts + 1) * (LEVELS - 1) // cuts).astype(np.uint8)
