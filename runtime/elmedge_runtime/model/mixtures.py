"""The readout for anomalies: how far a row's nodes lie from the nearest cluster of healthy rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.inputs import Inputs
from elmedge_runtime.model.parts import Layer, Load, Readout

FARTHEST = 1e6
"""Scaled nodes are clipped here, so that a wild value is an anomaly and not an overflow."""
RARITY = 1.4
"""How much a cluster's log density counts beside distance. The likelihood has 2, which overrates tight clusters."""


class Clusters(NamedTuple):
    """c clusters of points in m dimensions."""

    means: Floats  # [c, m]
    factors: Floats
    """[c, m, m]: each ellipsoid's lower triangular W, with WᵀW its inverse covariance. [c, 0, 0] for unit spheres."""
    offsets: Floats  # [c]

    def __call__(self, points: Floats) -> Floats:
        """|W·(point - mean)|² + offset, [n, c], for points [n, m]."""
        if self.factors.size:
            whitened = ((points - mean) @ factor.T for mean, factor in zip(self.means, self.factors))
            squares = np.column_stack([np.einsum("ij,ij->i", away, away) for away in whitened])
        else:
            squares = (points**2).sum(axis=1, keepdims=True) - 2 * points @ self.means.T + (self.means**2).sum(axis=1)
        distances: Floats = squares.clip(0) + self.offsets
        return distances


def offsets_for(weights: Floats, factors: Floats) -> Floats:
    """What is added to each cluster's distances [c] for being rare or wide. The densest gets 1, so logs are safe."""
    densities = np.log(weights) + np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    offsets: Floats = 1 + RARITY * (densities.max() - densities)
    return offsets


class Mixture(NamedTuple):
    """Scores H [n, m] as gain·log(the least distance of (H - center)·scale) + bias."""

    center: Floats  # [m]
    scale: Floats  # [m]
    clusters: Clusters
    gain: float
    bias: float

    def points(self, hidden: Floats) -> Floats:
        points: Floats = ((hidden - self.center) * self.scale).clip(-FARTHEST, FARTHEST)
        return points

    def __call__(self, hidden: Floats) -> Floats:
        scores: Floats = self.gain * np.log(self.clusters(self.points(hidden)).min(axis=1)) + self.bias
        return scores


@dataclass(frozen=True, eq=False)
class Mixtures(Readout):
    """The least score of s mixtures: the one that was trained and, after an update, the one learned since."""

    kind = "mixtures"
    roundable = False

    center: Floats  # [s, m]
    scale: Floats  # [s, m]
    means: Floats  # [s, c, m]
    triangles: Floats  # [s, c, m·(m + 1) / 2], each factor's rows up to its diagonal; [s, c, 0] for spheres
    offsets: Floats  # [s, c]
    calibration: Floats  # [s, 2], gain and bias

    @classmethod
    def of(cls, mixtures: Sequence[Mixture]) -> Mixtures:
        center, scale, clusters, gains, biases = zip(*mixtures)
        means, factors, offsets = map(np.array, zip(*clusters))
        triangles = factors[(..., *np.tril_indices(factors.shape[-1]))]
        return cls(np.array(center), np.array(scale), means, triangles, offsets, np.column_stack([gains, biases]))

    @classmethod
    def read(cls, entry: Document, load: Load, layer: Layer, outputs: int) -> Mixtures:
        s, c, m = fields.get(entry, "mixtures", int), fields.get(entry, "clusters", int), len(layer)
        shaped = fields.choice(entry, "shape", ("ellipsoids", "spheres")) == "ellipsoids"
        fields.require(s in (1, 2) and c > 0 and outputs == 1, "mixtures", "one or two, with clusters, for one score")
        fields.require(isinstance(layer, Inputs) or not shaped, "shape", "spheres, unless the layer is 'inputs'")
        shapes = {"center": (m,), "scale": (m,), "means": (c, m), "triangles": (c, m * (m + 1) // 2 * shaped)}
        shapes.update(offsets=(c,), calibration=(2,))
        readout = cls(**{name: load(name, (s, *shape)) for name, shape in shapes.items()})
        fields.require(bool((readout.offsets >= 1).all()), "offsets", "1 or more")
        return readout

    def describe(self) -> Document:
        (s, c, m), shape = self.means.shape, "ellipsoids" if self.triangles.size else "spheres"
        return {"mixtures": s, "clusters": c, "shape": shape, "width": c * m}

    def mixture(self, index: int) -> Mixture:
        _, c, m = self.means.shape
        side = m if self.triangles.size else 0
        factors = np.zeros((c, side, side))
        factors[(..., *np.tril_indices(side))] = self.triangles[index]
        clusters = Clusters(self.means[index], factors, self.offsets[index])
        return Mixture(self.center[index], self.scale[index], clusters, *self.calibration[index])

    @cached_property
    def _mixtures(self) -> list[Mixture]:
        return [self.mixture(i) for i in range(len(self.means))]

    def __call__(self, hidden: Floats) -> Floats:
        least: Floats = np.min([mixture(hidden) for mixture in self._mixtures], axis=0)
        return least[:, None]
