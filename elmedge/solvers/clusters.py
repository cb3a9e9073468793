"""Fitting clusters to points [n, m]: each point joins its nearest, and each cluster is solved from its points."""

from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.learning import LEAST_VARIANCE
from elmedge_runtime.model.mixtures import Clusters, offsets_for

FEWEST_ROWS = 5
"""A stored cluster is the mean of at least so many distinct rows, so that it gives none of them away."""
_SPHERE_ROUNDS, _ROUNDS = 4, 8
_POOLED_ROWS = 0.25
"""For each axis, how many rows of the clusters' pooled covariance an ellipsoid starts from."""
_MOST_FAULTS = 0.05
_LEAST_GROUP, _FEWEST_IN_GROUP, _SEARCHED_ROWS = 0.012, 8, 4000
_FENCE = 3.0
"""In distances from the 80th centile of log scores to the 95th. An exponential tail has 1 row in 1,300 beyond it."""


class Solved(NamedTuple):
    clusters: Clusters
    weights: Floats
    """[c], the points in each."""


def solve_clusters(points: Floats, owners: Ints, shaped: bool, widening: Floats | float = 0.0) -> Solved:
    """A cluster for each value in owners [n]: an ellipsoid if `shaped`, and otherwise a unit sphere.

    `widening` [m] is added to every ellipsoid's variances.
    """
    order = np.argsort(owners, kind="stable")
    parts = np.split(points[order], np.flatnonzero(np.diff(owners[order])) + 1)
    means, weights = np.array([part.mean(axis=0) for part in parts]), np.array([len(part) for part in parts], float)
    factors, m = np.zeros((len(parts), 0, 0)), points.shape[1]
    if shaped:
        centred = (part - mean for part, mean in zip(parts, means, strict=True))
        scatters, prior = np.array([part.T @ part for part in centred]), _POOLED_ROWS * m
        covariances = (scatters + prior * scatters.sum(axis=0) / len(points)) / (weights + prior)[:, None, None]
        # The second term is above the rounding of a wild point's square.
        ridges = LEAST_VARIANCE + widening + 1e-12 * np.einsum("cii->ci", covariances)
        factors = np.tril(np.linalg.inv(np.linalg.cholesky(covariances + ridges[..., None] * np.eye(m))))
    return Solved(Clusters(means, factors, offsets_for(weights, factors)), weights)


def refine(points: Floats, clusters: Clusters, shaped: bool, rounds: int, trim: float = 0.0) -> Solved:
    """With `trim`, that share of the points is left out as furthest, and so is any cluster of fewer."""
    for _ in range(rounds):
        distances = _distances(points, clusters)
        near: Bools | slice = slice(None)
        if trim:
            counts = np.bincount(distances.argmin(axis=1), minlength=distances.shape[1])
            distances = distances[:, counts >= min(trim * len(points), counts.max())]
            near = distances.min(axis=1) <= np.quantile(distances.min(axis=1), 1 - trim)
        solved = solve_clusters(points[near], distances.argmin(axis=1)[near], shaped)
        clusters = solved.clusters
    return solved


def find_clusters(points: Floats, count: int, shaped: bool, rng: np.random.Generator, trim: float = 0.0) -> Solved:
    """Up to `count` clusters, begun as spheres on random points."""
    seeds = solve_clusters(points[rng.choice(len(points), count, replace=False)], np.arange(count), False)
    return refine(points, refine(points, seeds.clusters, False, _SPHERE_ROUNDS, trim).clusters, shaped, _ROUNDS, trim)


def anonymous_owners(points: Floats, clusters: Clusters) -> Ints:
    """Each point's cluster [n], once those of too few distinct points have been given up, the smallest first."""
    distances = _distances(points, clusters)
    distinct = distances[np.unique(points, axis=0, return_index=True)[1]]
    kept = np.arange(distances.shape[1])
    while len(kept) > 1:
        counts = np.bincount(distinct[:, kept].argmin(axis=1), minlength=len(kept))
        if counts.min() >= FEWEST_ROWS:
            break
        kept = np.delete(kept, counts.argmin())
    owners: Ints = distances[:, kept].argmin(axis=1)
    return owners


def _distances(points: Floats, clusters: Clusters) -> Floats:
    """[n, c]. Spheres compete by distance alone, or the fullest would swallow the rest."""
    return clusters(points) if clusters.factors.size else clusters(points) - clusters.offsets


def find_faults(points: Floats, shaped: bool, false_alarms: float, rng: np.random.Generator) -> Bools:
    """Which points [n] stand far apart from a few clusters that the strangest points had no part in."""
    count = int(np.clip(len(points) // 50, 1, 8 if shaped else 16))
    # Many clusters fit healthy rows closely, and few cannot bend to take a group of faults in.
    fits = (find_clusters(points, -(-count // fewer), shaped, rng, _MOST_FAULTS).clusters for fewer in (1, 2, 3))
    scores = np.mean([np.log(clusters(points).min(axis=1)) for clusters in fits], axis=0)
    high, higher = np.quantile(scores, [1 - 4 * _MOST_FAULTS, 1 - _MOST_FAULTS])
    # Whoever asks for fewer false alarms than 1% needs more of the tail taken as healthy.
    fence = _FENCE + max(0.0, np.log(0.01 / false_alarms) / np.log(4))
    excess = (scores - higher) / (higher - high + 0.01)
    faults: Bools = (excess > fence) | _strange_together(points, excess, rng)
    return faults


def _strange_together(points: Floats, excess: Floats, rng: np.random.Generator) -> Bools:
    """Which points [n] form a group of their own among the strangest. It would otherwise get a cluster, and hide."""
    strange, sample = np.flatnonzero(excess > 0), rng.permutation(len(points))[:_SEARCHED_ROWS]
    size, together = max(_FEWEST_IN_GROUP, round(_LEAST_GROUP * len(sample))), np.zeros(len(points), bool)
    if len(strange) >= size:
        distances = Clusters(points[sample], np.zeros((len(sample), 0, 0)), np.zeros(len(sample)))(points[strange])
        near = sample[np.argpartition(distances, size - 1)[:, :size]]
        inside = ((excess[near] > 0).mean(axis=1) >= 0.9) & (np.median(excess[near], axis=1) > 0.5)
        together[strange] = inside | (np.isin(near, near[inside]).mean(axis=1) > 0.5)
    return together
