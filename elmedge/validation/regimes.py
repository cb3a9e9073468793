"""Telling a healthy log's regimes, such as speeds and loads, from its drift; and folds that have seen every regime.

A log that drifts moves a little from each block of rows to the next. One that changes regime takes a step, which
leaves a gap between the blocks before it and those after. So regimes are the groups of blocks that no gap divides.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from elmedge.dataset import Dataset
from elmedge.validation.folds import Fold, by_time, describe_folds, make_folds
from elmedge_runtime.arrays import Floats, Ints

BETWEEN = -1
"""In place of a regime, for rows that pass from one to another."""
_BLOCK_COUNTS, _FEWEST_IN_BLOCK, _FEWEST_BLOCKS = (400, 120, 40), 4, 12
"""Short blocks show brief regimes. Long ones show small steps, and those that take a while."""
_AXES = 8
_USUAL_MOVE, _GAP = 0.75, 4.0
"""A gap is so many times that quantile of the moves from one block to the next.
To fit them again, run `benchmarks.drift` and `benchmarks.anomaly speeds`."""
_LEAST_SHARE, _MOST_BETWEEN = 0.05, 1 / 3
"""Of a log: what a regime takes, and what may be left over. A log of many brief states will go on to new ones."""
_STARTS = (0.25, 0.5, 0.75)
PARTS, _STRETCHES, _LENGTHS_IN_STRETCH = 6, 12, 8
_DRIFT_STRETCHES = 6
_CHANCE = 2.2
"""Noise alone gives six stretches over so many times their expected variance in one log of twenty."""


class Validation(NamedTuple):
    """A way to hold out healthy rows, whose scores set a detector's threshold."""

    folds: list[Fold]
    how: str
    regimes: Ints | None = None
    """[n], if drift within them is to be allowed for."""
    short_sighted: bool = False
    """Whether the folds have seen every part of the data, and so cannot show how a new part would score."""


def log_times(data: Dataset) -> Floats | Ints | None:
    """[n], if the rows or windows follow each other in a log."""
    return data.ends if data.ends is not None else data.times if by_time(data) else None


def validations(data: Dataset, regimes: Ints, rng: np.random.Generator) -> Iterator[Validation]:
    """For rows in time order, and their regimes [n]: the way that foresees most, and then those that foresee less.

    They are for data whose parts are so unlike that a threshold which allowed for new ones would hide faults.
    """
    times, noun, folds = log_times(data), data.schema.noun, []
    length = data.schema.window.length if data.schema.window and data.ends is not None else 0
    several = data.groups is not None and np.ptp(data.groups) > 0
    if times is not None and (regimes.any() or not several) and (folds := _lasting_folds(times, regimes, length)):
        of_each = f" of each of {regimes.max() + 1} regimes" if regimes.max() > 0 else ""
        yield Validation(folds, f"the latest {noun}s{of_each}, each scored from earlier ones", regimes)
    if several or not folds:
        folds = make_folds(data, PARTS, rng)
        yield Validation(folds, describe_folds(data, folds))
    places, parts, part = np.arange(len(data)), data.groups, "group"
    if times is not None and not (several and len(set(np.asarray(parts))) <= _STRETCHES):
        count = int(np.clip(np.ptp(times) / length / _LENGTHS_IN_STRETCH, 2, _STRETCHES)) if length else _STRETCHES
        parts, part = places * count // len(data), "stretch of time"
    if parts is not None and (folds := _lasting_folds(places if times is None else times, parts, length)):
        how = f"the latest {noun}s of each {part}"
        if times is not None:
            yield Validation(folds, how, regimes, short_sighted=True)
        yield Validation(folds, how, short_sighted=True)


def find_regimes(points: Floats) -> Ints:
    """Each row's regime [n], or BETWEEN, for points [n, m] in time order. All are 0 if the log takes no step."""
    points = points.clip(*np.quantile(points, [_LEAST_SHARE / 2, 1 - _LEAST_SHARE / 2], axis=0))  # Against glitches.
    counts = [min(count, len(points) // _FEWEST_IN_BLOCK) for count in _BLOCK_COUNTS]
    found = [_regimes_of_blocks(points, count) for count in counts if count >= _FEWEST_BLOCKS]
    return max([np.zeros(len(points), np.int64), *found], key=np.max)


def _regimes_of_blocks(points: Floats, count: int) -> Ints:
    blocks = np.array_split(points, count)
    means, deviations = (np.array([of(block, axis=0) for block in blocks]) for of in (np.mean, np.std))
    noise = deviations.mean(axis=0) / np.sqrt(len(blocks[0])) + 0.01 * means.std(axis=0) + 1e-9
    # On a log scale, a regime that shakes hard varies no more than a quiet one.
    places = np.hstack([_in_moves(means, noise), _in_moves(np.log(deviations + noise), len(blocks[0]) ** -0.5)])
    left, sizes, _ = np.linalg.svd(places - places.mean(axis=0), full_matrices=False)
    places = _in_moves(left[:, :_AXES] * sizes[:_AXES], 1.0)
    _, groups = connected_components(cdist(places, places, "chebyshev") < _GAP)
    lasting = np.bincount(groups) >= max(3, _LEAST_SHARE * count)
    regimes = np.where(lasting[groups], np.cumsum(lasting)[groups] - 1, BETWEEN)
    if np.mean(regimes == BETWEEN) > _MOST_BETWEEN:
        return np.zeros(len(points), np.int64)
    # The blocks on either side of a step may hold some of it.
    changes = np.flatnonzero(np.diff(regimes))
    rows = np.repeat(regimes, list(map(len, blocks)))
    for edge in np.cumsum(list(map(len, blocks)))[changes]:
        rows[max(0, edge - len(blocks[0]) // 2) : edge + len(blocks[0]) // 2] = BETWEEN
    return rows


def _in_moves(places: Floats, least: Floats | float) -> Floats:
    """Places [blocks, m] in units of the usual move along each axis, which is taken to be at least so large."""
    return np.asarray(places / np.maximum(np.quantile(np.abs(np.diff(places, axis=0)), _USUAL_MOVE, axis=0), least))


def _lasting_folds(times: Floats | Ints, regimes: Ints, length: int) -> list[Fold]:
    """For rising times [n]: folds that learn the start of every regime, and hold out all the rest of it.

    A threshold has to hold long after training, so these look further ahead than other folds in time. Rows that are
    closer than `length` share samples.
    """
    folds = []
    for share in _STARTS:
        held = np.zeros(len(times), bool)
        for regime in np.unique(regimes[regimes != BETWEEN]):
            within = regimes == regime
            held |= within & (times >= np.quantile(times[within], share, method="nearest"))
        edges = np.concatenate([[-np.inf], times[held], [np.inf]])
        after = np.searchsorted(edges, times)
        apart = np.minimum(edges[after] - times, times - edges[after - 1]) >= length
        if np.count_nonzero(learned := apart & ~held) > 1:
            folds.append(Fold(np.flatnonzero(learned), np.flatnonzero(held)))
    return folds


def drift_variance(values: Floats, regimes: Ints) -> Floats:
    """For values [n, m] in time order, the variance [m] of their stretches' means beyond what noise would give.

    The steps between regimes [n] are no drift, nor is the settling that follows one. A wandering value's variance
    grows with time, so that of the whole log is the sum of its regimes'.
    """
    parts = _by_regime(values, regimes)
    settled = parts if len(parts) == 1 else [part[len(part) // _DRIFT_STRETCHES :] for part in parts]
    return sum(map(_drift, settled), np.zeros(values.shape[1]))


def variance_within(values: Floats, regimes: Ints) -> Floats:
    """The variance [m] of values [n, m] about their own regime's mean, on average over the regimes [n]."""
    parts = _by_regime(values, regimes)
    return sum((part.var(axis=0) / len(parts) for part in parts), np.zeros(values.shape[1]))


def _by_regime(values: Floats, regimes: Ints) -> list[Floats]:
    """Rows that lie between regimes are left out."""
    return [values[regimes == regime] for regime in np.unique(regimes[regimes != BETWEEN])]


def _drift(values: Floats) -> Floats:
    if len(values) < 2 * _DRIFT_STRETCHES:
        return np.zeros(values.shape[1])
    stretches = np.array_split(values, _DRIFT_STRETCHES)
    between = np.var([stretch.mean(axis=0) for stretch in stretches], axis=0, ddof=1)
    within = np.mean([stretch.var(axis=0, ddof=1) / len(stretch) for stretch in stretches], axis=0)
    excess: Floats = (between - _CHANCE * within).clip(0)
    return excess
