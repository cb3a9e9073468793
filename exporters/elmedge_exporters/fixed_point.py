"""Fixed-point numbers, and the steps that all kinds share. Arrays are int64, and hold what C holds in 32 bits."""

import numpy as np

from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError

OUTPUT_BITS, SHARE_BITS = 12, 20
"""The fraction bits of a member's outputs, and of posteriors and densities."""
FACTOR_BITS = 24
"""Those of the factors that take sums of nodes to outputs."""
NODE_ONE = 4096
"""The integer that stands for 1 among the nodes that a layer hands to a readout."""
LARGEST_OUTPUT = 1 << 29
LARGEST = (1 << 31) - 1
FARTHEST_BELOW = 13 << OUTPUT_BITS
"""A class that trails by more than this has the same small posterior."""


def to_integers(values: Floats, most: int = LARGEST) -> Ints:
    """The nearest integers, none of which may be larger than `most`."""
    if not (np.abs(values) <= most).all():
        raise DataError(
            "This model's weights are too large for integer arithmetic. Train it with a smaller --C, or keep to float."
        )
    rounded: Ints = np.rint(values).astype(np.int64)
    return rounded


def product(left: Ints, right: Array) -> Ints:
    # BLAS is far quicker than NumPy's integer product, and float64 holds these sums exactly.
    sums: Ints = (left.astype(float) @ right.astype(float)).astype(np.int64)
    return sums


def quotient(values: Ints, divisor: int) -> Ints:
    """Rounded towards zero, as in C."""
    quotients: Ints = np.sign(values) * (np.abs(values) // divisor)
    return quotients


def integer_log(values: Ints) -> Ints:
    """The natural logarithm of integers above 0, in units of 1 / NODE_ONE, as the C helper of this name gives it."""
    doublings = np.zeros_like(values)
    for step in (32, 16, 8, 4, 2, 1):
        doublings += step * (values >> (doublings + step) > 0)
    fraction = (values << (12 - doublings).clip(0) >> (doublings - 12).clip(0)) - 4096
    logs: Ints = doublings * 45426 + (fraction * (64714 - (fraction * (26763 - (fraction * 7512 >> 12)) >> 12)) >> 12)
    return logs >> 4


def rescaling(units: Floats, intercept: Floats, peaks: Ints, bits: int) -> tuple[Ints, Ints]:
    """The factors and intercepts [k] with which (sum·factor >> bits) + intercept is a member's output.

    `units` [k] are what 1 in each sum is worth, and `peaks` [k] the largest that it can be.
    """
    to_integers(peaks.astype(float))
    to_integers((peaks * units + np.abs(intercept)) * 2.0**OUTPUT_BITS, LARGEST_OUTPUT)
    return to_integers((peaks > 0) * units * 2.0 ** (OUTPUT_BITS + bits)), to_integers(intercept * 2.0**OUTPUT_BITS)


def shares(values: Floats) -> Ints:
    return to_integers(values * 2.0**SHARE_BITS)


def softmax(outputs: Ints) -> Ints:
    """Posteriors from outputs [l, n, k]. A lone member's are not divided by their sum."""
    halvings = np.minimum(outputs.max(axis=2, keepdims=True) - outputs, FARTHEST_BELOW) * 23637 >> 14
    fraction = halvings & 4095
    powers = 65536 - (fraction * (45317 - (fraction * (15140 - (fraction * 2591 >> 12)) >> 12)) >> 12)
    posteriors: Ints = powers << (SHARE_BITS - 16) >> (halvings >> 12)
    if len(outputs) > 1:
        inverse = LARGEST // (posteriors.sum(axis=2, keepdims=True) >> 8) << (2 * SHARE_BITS - 8 - 31)
        posteriors = posteriors * inverse >> SHARE_BITS
    return posteriors


def fuse(scores: Ints, densities: Ints, growths: Ints, votes: bool) -> Ints:
    """Scores [l, n, k] to [n, k]. A member's weight is its density, times the growths of those ranked above it."""
    fused: Ints = np.zeros_like(scores[0])
    for i, member in enumerate(scores):
        weight = np.full_like(member, densities[i])
        for j, other in enumerate(scores):
            weight = np.where(other >= member if j < i else other > member, weight * growths[j] >> SHARE_BITS, weight)
        fused += weight * member >> SHARE_BITS
        if votes:
            fused[np.arange(len(member)), member.argmax(axis=1)] += 1 << SHARE_BITS
    return fused
