"""Fitting one member of a detector: its clusters, and their scores for rows that they did not learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from elmedge.search.detectors import Plan
from elmedge.solvers.clusters import anonymous_owners, find_clusters, refine, solve_clusters
from elmedge.validation.folds import Fold
from elmedge.validation.regimes import Validation, drift_variance, variance_within
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mixtures import Clusters, Mixture

TYPICAL_DISTANCE = 32
"""The squared distance that neighbouring spheres are scaled to. The smaller, the more a sphere's rarity counts."""
_ROW_DAMPING = 1e-4


class Calibrated(NamedTuple):
    """A mixture whose held-out scores have a median of 0 and a 90th centile of about 1."""

    mixture: Mixture
    held: Floats
    """Those scores, fold after fold."""
    weights: Floats
    """[c], the rows in each cluster."""


@dataclass(frozen=True, eq=False)
class Clustered:
    """A member's clusters, on all rows and on each fold's."""

    hidden: Floats  # [n, m]
    center: Floats  # [m]
    scale: Floats  # [m]
    variances: Floats  # [m]
    damping: float
    shaped: bool
    clusters: Clusters
    folds: list[tuple[Fold, Clusters]]
    regimes: Ints  # [n]

    @classmethod
    def of(cls, plan: Plan, hidden: Floats, validation: Validation, rng: np.random.Generator) -> Self:
        center, variances = hidden.mean(axis=0), np.where(np.ptp(hidden, axis=0) > 0, hidden.var(axis=0), 0.0)
        regimes = np.zeros(len(hidden), np.int64) if validation.regimes is None else validation.regimes
        if plan.standardise:
            damping = _damping(variances)
            # Scaled by its steps between regimes, a node that is steady within each would count for little.
            within = variance_within(hidden, regimes)
            scale = 1 / np.sqrt(within + _damping(within))
        else:
            damping, scale, variances = _ROW_DAMPING, np.ones(len(center)), np.where(variances > 0, variances, 1.0)
        points = (hidden - center) * scale
        clusters = find_clusters(points, min(plan.clusters, len(hidden)), plan.shaped, rng).clusters
        # A fold's clusters start from those of all rows, so that its scores have their scale, and are fitted again.
        folds = [(f, refine(points[f.train], clusters, plan.shaped, rounds=2).clusters) for f in validation.folds]
        return cls(hidden, center, scale, variances, damping, plan.shaped, clusters, folds, regimes)

    def calibrated(self, widening: float = 0.0) -> Calibrated:
        """With each node's variance widened by so many times its drift, for which the rows must be in time order."""
        zoom = 1.0 if self.shaped else _zoom(self.clusters.means, (self.hidden - self.center) * self.scale)
        mixture, weights = self._mixture(np.arange(len(self.hidden)), self.clusters, zoom, widening)
        held = np.concatenate(
            [self._mixture(f.train, clusters, zoom, widening)[0](self.hidden[f.held]) for f, clusters in self.folds]
        )
        # One node's scores have a far longer tail than many nodes', which would raise every member's threshold.
        typical, high = np.quantile(held, [0.5, 0.9 if self.shaped or len(self.center) > 1 else 0.95])
        gain = 1 / (high - typical + len(held) ** -0.5)
        return Calibrated(mixture._replace(gain=gain, bias=-gain * typical), gain * (held - typical), weights)

    @cached_property
    def _drift(self) -> Floats:
        """[m], over all the rows."""
        return drift_variance((self.hidden - self.center) * self.scale, self.regimes)

    def _mixture(self, rows: Ints, start: Clusters, zoom: float, widening: float) -> tuple[Mixture, Floats]:
        points = (self.hidden[rows] - self.center) * self.scale
        added: Floats | float = 0.0
        if widening:
            # A fold that was wider than the finished member would set the threshold too low.
            added = widening * np.minimum(drift_variance(points, self.regimes[rows]), self._drift)
        clusters, weights = solve_clusters(points, anonymous_owners(points, start), self.shaped, added)
        # A sphere has no variances to widen, so the nodes that drift are scaled down instead.
        factor = 1.0 if self.shaped else zoom / np.sqrt(1 + added)
        clusters = clusters._replace(means=clusters.means * factor)
        return Mixture(self.center, self.scale * factor, clusters, 1.0, 0.0), weights


def _damping(variances: Floats) -> float:
    """What is added to nodes' variances [m] before they are scaled, so that a steady one is not magnified."""
    return float(0.25 * np.sqrt(variances).mean() ** 2 + _ROW_DAMPING)


def _zoom(means: Floats, points: Floats) -> float:
    """The factor on points [n, m] that makes unit spheres about as wide as their means [c, m] are apart."""
    squares = ((means[:, None] - means) ** 2).sum(axis=2)
    apart = np.median(np.sort(squares)[:, 1]) if len(means) > 1 else points.var(axis=0).sum()
    return float(np.sqrt(min(2 * means.shape[1], TYPICAL_DISTANCE) / (apart + 2e-3 * means.shape[1])))
