"""The rules that fuse members' scores, as functions of arrays."""

from __future__ import annotations

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Fusion


def choquet(scores: Floats, densities: Floats, lam: float) -> Floats:
    """The Choquet integral over axis 0 of scores [l, ...], under the λ-measure with densities [l].

    C(h) = Σᵢ hᵢ·gᵢ·Π_{j ranked above i} (1 + λ·gⱼ), which never divides by λ.
    """
    order = np.argsort(-scores, axis=0, kind="stable")
    ranked = densities[order]
    ranked[1:] *= np.cumprod(1.0 + lam * ranked[:-1], axis=0)
    fused: Floats = (np.take_along_axis(scores, order, axis=0) * ranked).sum(axis=0)
    return fused


def vote(posteriors: Floats) -> Floats:
    """(votes + mean posterior) / (l + 1), from posteriors [l, n, k] to [n, k]. The mean breaks ties."""
    votes = (posteriors.argmax(axis=2)[..., None] == np.arange(posteriors.shape[2])).sum(axis=0)
    shares: Floats = (votes + posteriors.mean(axis=0)) / (len(posteriors) + 1)
    return shares


def fuse(scores: Floats, fusion: Fusion) -> Floats:
    """Scores [l, n, k] to [n, k]. Choquet's class scores are left as they are, not summing to 1."""
    if fusion.kind == "choquet":
        return choquet(scores, np.array(fusion.densities), fusion.lam)
    if fusion.kind == "vote":
        return vote(scores)
    mean: Floats = scores.mean(axis=0)
    return mean
