"""Each member's Shapley value: its mean contribution to the fuzzy measure, over all orders of joining."""

import numpy as np

from elmedge_runtime.arrays import Floats


def shapley_values(densities: Floats, lam: float) -> Floats:
    """For a λ-measure, φᵢ = gᵢ·∫₀¹ Π_{j≠i} (1 + t·λ·gⱼ) dt. The values [l] sum to 1.

    The integrand is a polynomial, which Gauss-Legendre quadrature takes exactly, with no sum over subsets.
    """
    points, weights = np.polynomial.legendre.leggauss(len(densities) // 2 + 1)
    factors = 1 + np.outer((points + 1) / 2, lam * densities)
    values: Floats = densities * (weights / 2 @ (factors.prod(axis=1, keepdims=True) / factors))
    return values
