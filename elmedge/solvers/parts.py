"""The readout of one word's parts: a logistic regression for each part, and one on their sum, solved together.

    loss = Σᵢ wᵢ·[(1 - a)·Σₖ ℓ(yᵢ·xᵢₖ) + a·K·ℓ(yᵢ·Σₖ xᵢₖ / (2√K))] + ridge·‖β‖² / 2,    ℓ(m) = log(1 + e⁻ᵐ)

The sum alone would lean on a few parts and learn the speakers. The parts alone would punish a part for matching in a
sound that only the others can tell from the word.
"""

import numpy as np
from scipy.special import expit

from elmedge.solvers.logistic import Slope, minimise
from elmedge.solvers.ridge import whitening
from elmedge_runtime.arrays import Bools, Floats

_WHOLE_WORD_SHARE, _RIDGE = 0.5, 0.03
_STEPS, _TOLERANCE = 16, 1e-3
_USUAL_BEND = 0.1  # Of ℓ, for a guess at the Hessian.


def solve_parts(hidden: Floats, is_word: Bools, weights: Floats) -> Floats:
    """β and then the intercept, [m + 1, K], for H [K, n, m] along n paths, whose weights [n] sum to 1.

    It standardises H in place.
    """
    count, _, units = hidden.shape
    some = hidden[:, :: 1 + len(weights) // 500].reshape(-1, units)
    mean, scale = some.mean(axis=0), 1 / (some.std(axis=0) + np.float32(0.1) * some.std() + np.float32(1e-20))
    hidden -= mean
    hidden *= scale
    some = hidden[:, :: 1 + len(weights) // 500].reshape(-1, units)
    guess = np.zeros((units + 1, units + 1))
    guess[:-1, :-1], guess[-1, -1] = _USUAL_BEND * some.T @ some / len(some), _USUAL_BEND
    signs, pooling = np.where(is_word, 1, -1).astype(np.float32), 0.5 / count**0.5

    def measure(solution: Floats) -> Slope:
        beta = np.ascontiguousarray(solution.T, np.float32)
        margins = signs * ((hidden @ beta[:, :-1, None])[..., 0] + beta[:, -1:])
        whole = pooling * margins.sum(axis=0)
        losses = (1 - _WHOLE_WORD_SHARE) * np.logaddexp(0, -margins) + _WHOLE_WORD_SHARE * np.logaddexp(0, -whole)
        pulls = (1 - _WHOLE_WORD_SHARE) * expit(-margins) + _WHOLE_WORD_SHARE * count * pooling * expit(-whole)
        pulls = (-pulls * signs * weights).astype(np.float32)
        return Slope(float(losses.sum(axis=0) @ weights), np.c_[(pulls[:, None] @ hidden)[:, 0], pulls.sum(axis=1)].T)

    penalty, start = np.append(np.full(units, _RIDGE), 0)[:, None], np.zeros((units + 1, count))
    solution = minimise(measure, start, penalty, whitening(guess, _RIDGE), _STEPS, _TOLERANCE)
    beta = solution[:-1] * scale[:, None]
    return np.vstack([beta, solution[-1] - mean @ beta])
