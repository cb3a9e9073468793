"""Sugeno's λ-measure: g(A ∪ B) = g(A) + g(B) + λ·g(A)·g(B)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.fusion import Fusion, FusionKind

# A density of 1 puts λ at -1, where log1p(λ·g) is infinite in float32.
MIN_DENSITY, MAX_DENSITY = 1e-6, 1 - 1e-6


def solve_lambda(densities: Floats) -> float:
    """The λ > -1 for which the members with densities [l] together have measure 1."""
    values = densities.tolist()

    def excess(lam: float) -> float:
        # Built up one member at a time, this has no root at 0, unlike Π(1 + λ·g) - (1 + λ).
        measure = 0.0
        for density in values:
            measure += density * (1 + lam * measure)
        return measure - 1

    surplus = math.fsum(values) - 1
    if len(values) == 1 or abs(surplus) < 1e-14:
        return 0.0
    if surplus > 0:
        lowest = math.nextafter(-1.0, 0.0)
        return lowest if excess(lowest) >= 0 else float(brentq(excess, lowest, 0.0, xtol=1e-16))
    high = 1.0
    while excess(high) < 0:
        high *= 2
    return float(brentq(excess, 0.0, high, xtol=1e-16))


def proportional_densities(merits: Floats, density_sum: float) -> Floats:
    """gᵢ = δ·pᵢ / Σⱼ pⱼ for merits p [l], kept inside (0, 1)."""
    shares = merits / merits.sum() if merits.sum() > 0 else np.full(len(merits), 1 / len(merits))
    densities: Floats = np.clip(density_sum * shares, MIN_DENSITY, MAX_DENSITY)
    return densities


def make_fusion(kind: FusionKind, merits: Floats, density_sum: float) -> Fusion:
    """Densities in proportion to merits [l] and summing to δ, with the λ that follows from them."""
    if len(merits) == 1:
        return Fusion()
    if kind != "choquet":
        return Fusion(kind, (1 / len(merits),) * len(merits))
    densities = proportional_densities(merits, density_sum)
    if density_sum == 1:
        # Exactly a weighted mean, even where a density had to be kept off 0 or 1.
        return Fusion(kind, tuple(np.divide(densities, densities.sum()).tolist()))
    return Fusion(kind, tuple(densities.tolist()), solve_lambda(densities))


def hedged(fusion: Fusion, priors: Sequence[float]) -> Fusion:
    """With the densities' sum shared out again, as if each member had first been given its prior share of it."""
    if fusion.kind != "choquet" or not priors:
        return fusion
    densities = (fusion.densities + sum(fusion.densities) * np.array(priors)) / (1 + sum(priors))
    densities = densities.clip(MIN_DENSITY, MAX_DENSITY)
    return Fusion(fusion.kind, tuple(densities.tolist()), solve_lambda(densities) if fusion.lam else 0.0)


def shapley_values(densities: Floats, lam: float) -> Floats:
    """Each member's mean contribution over all orders of joining, φᵢ = gᵢ·∫₀¹ Π_{j≠i} (1 + t·λ·gⱼ) dt. They sum to 1.

    The integrand is a polynomial, which Gauss-Legendre quadrature takes exactly, with no sum over subsets.
    """
    points, weights = np.polynomial.legendre.leggauss(len(densities) // 2 + 1)
    factors = 1 + np.outer((points + 1) / 2, lam * densities)
    values: Floats = densities * (weights / 2 @ (factors.prod(axis=1, keepdims=True) / factors))
    return values
