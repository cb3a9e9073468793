"""Fitting the unknown guard: a Gaussian for each class in the embedding, and how far out a known window may lie."""

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.embedding import Novelty

_FLOOR = 0.1
"""Added to every variance, in units of the pooled one, so that a class of like windows is not razor thin."""
_KNOWN_SHARE = 0.95
_MARGIN = 1.35
"""On the distance that holds that share of held-out windows, since new recordings stray further than those."""
_PRIOR_WINDOWS = 10
"""The radius of all classes together counts as this many windows in each class's radius."""


def class_moments(points: Floats, classes: Ints, count: int) -> Floats:
    """For points [n, a], each class's sums of products [count, a + 1, a + 1], with a one after each point."""
    extended = np.column_stack([points, np.ones(len(points))])
    return np.array([extended[classes == index].T @ extended[classes == index] for index in range(count)])


def gaussians(moments: Floats, radii: Floats) -> Novelty:
    """The guard that gives 1 at each class's Mahalanobis radius [k]. A class borrows from the pooled covariance."""
    counts, axes = moments[:, -1, -1], moments.shape[1] - 1
    means = moments[:, -1, :-1] / counts.clip(1e-9)[:, None]
    scatters = moments[:, :-1, :-1] - counts[:, None, None] * means[:, :, None] * means[:, None, :]
    pooled = scatters.sum(axis=0) / counts.sum()
    covariances = (scatters + axes * pooled) / (counts + axes)[:, None, None] + _FLOOR * np.eye(axes)
    factors = np.tril(np.linalg.inv(np.linalg.cholesky(covariances))) / radii[:, None, None]
    # float16 holds these exactly, which halves what they take in an ONNX file.
    return Novelty(*(values.clip(-6e4, 6e4).astype(np.float16).astype(float) for values in (means, factors)))


def class_radii(points: Floats, classes: Ints, named: Ints, parts: Ints, count: int) -> Floats:
    """The distance [count] beyond which a point is unknown, from each part's [n] to the Gaussians of the others."""
    distances = np.empty(len(points))
    for part in np.unique(parts):
        held = parts == part
        learned = ~held if not held.all() else held
        guard = gaussians(class_moments(points[learned], classes[learned], count), np.ones(count))
        distances[held] = guard(points[held], named[held]).clip(0.1)
    # By class, so that a few odd windows in one, such as a knock while idle, do not widen the others.
    windows, pooled = np.bincount(named, minlength=count), known_radius(distances)
    separate = np.array(
        [known_radius(distances[named == index]) if windows[index] else pooled for index in range(count)]
    )
    radii: Floats = pooled * (separate / pooled) ** (windows / (windows + _PRIOR_WINDOWS))
    return radii


def known_radius(distances: Floats) -> float:
    return _MARGIN * float(np.quantile(distances, _KNOWN_SHARE, method="higher"))
