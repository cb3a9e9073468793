"""Fitting what teaching starts from: where the trained classes lie in the embedding, and how widely."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.embedding import Teaching

_TEMPERATURES = np.geomspace(2, 50, 15)
"""Gaussian classes would have 2. Held-out rows may ask for less certainty than that, but not for more."""


def class_means(points: Floats, classes: Ints, count: int) -> Floats:
    members = classes == np.arange(count)[:, None]
    means: Floats = members @ points / members.sum(axis=1, keepdims=True).clip(1)
    return means


def fit_teaching(spare: int, points: Floats, classes: Ints, count: int) -> Teaching:
    """From held-out points [n, e]. It has no landmarks yet."""
    means = class_means(points, classes, count)
    squares = np.array([((points - mean) ** 2).sum(axis=1) for mean in means])
    to_true_class = squares[classes, np.arange(len(points))]
    losses = [np.mean(logsumexp((to_true_class - squares) / temperature, axis=0)) for temperature in _TEMPERATURES]
    # It needs no margin, since a taught class is allowed more for having few lessons, or scattered ones.
    radius = max(np.sqrt(np.quantile(to_true_class, 0.98, method="higher")), np.sqrt(points.shape[1]))
    reach = 2 * np.quantile(np.linalg.norm(points, axis=1), 0.99) + radius
    sizes = (_TEMPERATURES[np.argmin(losses)], radius, reach, max(to_true_class.mean(), 1.0))
    temperature, radius, reach, spread = (float(f"{size:.5g}") for size in sizes)
    return Teaching(spare, means.round(3), temperature, radius, reach, spread)


def with_landmarks(teaching: Teaching, points: Floats, probabilities: Floats, count: int) -> Teaching:
    """With the centers of so many clusters of points [n, e], each owned by the class that its points were given."""
    points = teaching.drawn_in(points)
    with warnings.catch_warnings(action="ignore"):  # An empty cluster keeps its first center, which does no harm.
        centers, clusters = kmeans2(points, points[:: len(points) // count][:count], 15, minit="matrix")
    used = np.unique(clusters)
    owners = class_means(probabilities, clusters, count)[used].argmax(axis=1)
    step = float(f"{max(np.abs(centers[used]).max(), 1) / 126:.4g}")
    return replace(teaching, landmarks=np.rint(centers[used] / step).astype(np.int64), owners=owners, step=step)
