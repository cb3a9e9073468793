"""Fitting the unknown guard: a Gaussian for each class in the embedding, and how far out a known window may lie.

For motions it also has a score for each class, learned with made-up wrong takes as examples of no class.
"""

import numpy as np
from scipy.linalg import inv

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.embedding import Novelty

_FLOOR = 0.1
"""Added to every variance, in units of the pooled one, so that a class of like windows is not razor thin."""
_KNOWN_SHARE = 0.95
_MARGIN = 1.35
"""On the distance that holds that share of held-out windows, since new recordings stray further than those."""
_PRIOR_WINDOWS = 10
"""The radius of all classes together counts as this many windows in each class's radius."""
_RIDGE, _WRONG_WEIGHT = 0.5, 0.3
"""For nodes whose variances add up to 1."""
_TOO_LIKE = 0.1
"""A wrong take is dropped if it is nearer a real one than this share of the real ones are to another's."""
_LEAST_MARGIN = 0.22
"""In score, beyond the median window. Where real windows all score alike, none need be refused."""
_DISTANCE_WEIGHT, _SCORED_SHARE = 0.4, 0.9
"""The distance's weight beside the shortfall, and the share of held-out windows that both together take for known.

`benchmarks.teaching unknown` measures what each of these constants trades."""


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
    means, factors = (values.clip(-6e4, 6e4).astype(np.float16).astype(float) for values in (means, factors))
    return Novelty(means, factors)


def held_distances(points: Floats, classes: Ints, named: Ints, parts: Ints, count: int) -> Floats:
    """[n], from each point to the Gaussian of its named class in the other parts [n]."""
    distances = np.empty(len(points))
    for part in np.unique(parts):
        held = parts == part
        learned = ~held if not held.all() else held
        guard = gaussians(class_moments(points[learned], classes[learned], count), np.ones(count))
        distances[held] = guard(points[held], named[held]).clip(0.1)
    return distances


def class_radii(distances: Floats, named: Ints, count: int) -> Floats:
    """The distance [count] beyond which a point is unknown."""
    # By class, so that a few odd windows in one, such as a knock while idle, do not widen the others.
    windows, pooled = np.bincount(named, minlength=count), _known_radius(distances)
    separate = np.array(
        [_known_radius(distances[named == index]) if windows[index] else pooled for index in range(count)]
    )
    radii: Floats = pooled * (separate / pooled) ** (windows / (windows + _PRIOR_WINDOWS))
    return radii


def _known_radius(distances: Floats) -> float:
    return _MARGIN * float(np.quantile(distances, _KNOWN_SHARE, method="higher"))


def fit_shortfalls(real: Floats, wrong: Floats, targets: Floats, parts: Ints, sources: Ints) -> tuple[Floats, Floats]:
    """The solution [m + 1, k] that gives 1 less each class's score, and that for each real take [n, k] when held out.

    It is a ridge on the nodes of real takes [n, m], with one-hot targets, and of wrong takes [w, m], with zeros. Each
    wrong take is held out with the real one that is its source [w].
    """
    nodes, parts, n = np.vstack([real, wrong]), np.append(parts, parts[sources]), len(real)
    kernel = (nodes @ nodes.T).astype(float)
    squares = kernel.diagonal()[:, None] - 2 * kernel[:, :n] + kernel.diagonal()[:n]
    nearest = np.where(parts[:, None] == parts[:n], squares.max(), squares).min(axis=1)
    kept = np.flatnonzero((np.arange(len(nodes)) < n) | (nearest > np.quantile(nearest[:n], _TOO_LIKE)))
    penalties = np.where(kept < n, _RIDGE, _RIDGE / _WRONG_WEIGHT)
    inverse = inv(kernel[np.ix_(kept, kept)] + 1 + np.diag(penalties), overwrite_a=True)
    weights, held = inverse[:, :n] @ targets, np.empty((len(kept), targets.shape[1]))
    for part in np.unique(parts):
        rows = np.flatnonzero(parts[kept] == part)
        held[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return np.vstack([-nodes[kept].T @ weights, 1 - weights.sum(axis=0)]), 1 - targets + held[:n]


def joint_gains(distances: Floats, shortfalls: Floats, named: Ints, count: int) -> tuple[float, Floats]:
    """What held-out distances [n], in radii, and each class's [count] shortfalls [n] are multiplied by in a novelty."""
    gains = 1 / class_radii(shortfalls.clip(0.05), named, count)
    joint = np.hypot(_DISTANCE_WEIGHT * distances, gains[named] * shortfalls.clip(0.05))
    least = np.median(joint) + _LEAST_MARGIN * gains.mean()
    limit = float(max(np.quantile(joint, _SCORED_SHARE, method="higher"), least))
    return _DISTANCE_WEIGHT / limit, gains / limit
