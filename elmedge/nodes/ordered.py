"""Drawing the hidden units of a layer of ordered parts, from patches of its parts and of what is mistaken for them."""

from collections.abc import Sequence

import numpy as np

from elmedge_runtime.arrays import Floats, Ints

_SHRINKAGE = 0.1  # Of the covariance towards a sphere, before whitening.
_NEIGHBOURS, _SEARCHED_PATCHES = 30, 3_000
_KNOT, _KNOT_SPREAD = 0.5, 0.4  # In deviations of a unit's response, above its mean.


def draw_units(kinds: Sequence[Floats], axes: int, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """A projection [width, axes], patterns [axes, count] and knots [count], from kinds of patches, each [n, width].

    The projection whitens the patches' leading principal components. A pattern is the mean of the patches that best
    match a random one of their kind, and the kinds take turns.
    """
    kinds = [patches[rng.permutation(len(patches))[:_SEARCHED_PATCHES]] for patches in kinds]
    pooled = np.concatenate([patches[: 8 * _SEARCHED_PATCHES // len(kinds)] for patches in kinds])
    mean, covariance = pooled.mean(axis=0), np.cov(pooled.T) + 1e-9 * np.eye(pooled.shape[1])
    variances, directions = np.linalg.eigh(covariance)
    whitening = (directions / np.sqrt(variances + _SHRINKAGE * variances.mean()))[:, -axes:]
    patterns, turns = np.empty((axes, count)), rng.permutation(np.resize(rng.permutation(len(kinds)), count))
    for turn in np.unique(turns):
        points = (kinds[turn] - mean) @ whitening.astype(np.float32)
        seeds = points[rng.integers(len(points), size=(turns == turn).sum())] - points.mean(axis=0)
        neighbours = min(_NEIGHBOURS, len(points) - 1)
        nearest = np.argpartition(-seeds @ points.T, neighbours, axis=1)[:, :neighbours]
        patterns[:, turns == turn] = points[nearest].mean(axis=1).T
    projection, steps = in_int8(whitening)
    rounded = in_int8(patterns * steps[:, None])[0]
    kernels = projection @ rounded
    deviations = np.sqrt(((covariance @ kernels) * kernels).sum(axis=0))
    knots = -mean @ kernels - deviations * rng.normal(_KNOT, _KNOT_SPREAD, count)
    return projection, rounded, knots.astype(np.float32).astype(float)


def in_int8(matrix: Floats) -> tuple[Ints, Floats]:
    """Whole numbers from -127 to 127, and what one of those is worth in each column, as float32 holds it."""
    steps = (np.abs(matrix).max(axis=0).clip(1e-30) / 127).astype(np.float32).astype(float)
    return np.rint(matrix / steps).astype(np.int64), steps
