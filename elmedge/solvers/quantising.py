"""Preparing a member's output weights so that 8 bits lose next to nothing."""

import numpy as np
from scipy import linalg

from elmedge_runtime.arrays import Floats


def balancing_factors(beta: Floats) -> Floats:
    """The factor [m] to move from each row of β [m, k] into its node, after which all rows peak equally.

    Where nodes can be scaled, as relu(s·x) = s·relu(x), no node's β is then lost beside a larger one.
    """
    peaks = np.abs(beta).max(axis=1)
    factors: Floats = np.maximum(peaks / max(peaks.mean(), 1e-30), 1e-3)
    return factors


def round_with_feedback(solution: Floats, hidden: Floats) -> Floats:
    """A solution [m + 1, k] with β on an int8 grid, each node's error made up for by nodes rounded after it.

    This is Babai's nearest-plane rounding, which keeps the outputs on H [n, m] close, not the weights.
    """
    beta, mean = solution[:-1], hidden.mean(axis=0)
    gram = (hidden - mean).T @ (hidden - mean)
    gram[np.diag_indices_from(gram)] += 1e-4 * gram.diagonal().mean() + 1e-12
    upper = linalg.cholesky(gram, check_finite=False)
    peaks = np.abs(beta).max(axis=0)
    step = np.where(peaks > 0, peaks / 127, 1.0)
    errors = np.zeros_like(beta)
    for j in reversed(range(len(beta))):
        # The largest weight of each output defines its grid, so it stays where it is.
        feedback = np.where(np.abs(beta[j]) == peaks, 0.0, upper[j, j + 1 :] @ errors[j + 1 :] / upper[j, j])
        errors[j] = beta[j] - np.rint((beta[j] + feedback) / step).clip(-127, 127) * step
    return np.vstack([beta - errors, solution[-1] + mean @ errors])
