"""How large a model's errors are, row by row: E|error| = exp(ramps @ β + intercept), by Laplace likelihood.

Ramps are chosen greedily, and their number by cross-validation, so that errors of one size get a constant.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.interval import MOST_RAMPS, ramps

_QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_MOST_SOURCES, _MOST_ROWS, _PARTS = 40, 6_000, 5
# A ramp further than this many widths from zero would magnify float32's rounding beyond parity.
_STEEPEST = 50
# So would a ramp on a prediction that is narrower than this, in standard deviations, as where predictions pile up.
_NARROWEST = 0.4
# In rows of mean weight. It keeps a ramp that few rows climb from being fitted to them.
_RIDGE = 3.0


class Spread(NamedTuple):
    sources: Ints  # [r]
    starts: Floats  # [r]
    widths: Floats  # [r]
    solution: Floats  # [r + 1, k]
    unseen: Floats
    """Each row's size [n, k], from a fit that did not learn from it."""


def fit_spread(values: Floats, errors: Floats, weights: Floats) -> Spread:
    """For absolute errors [n, k] and the values [n, c] that they may depend on, the k standardised predictions first.

    Rows that are alike are neighbours.
    """
    sizes = errors + 0.02 * errors.mean(axis=0) + 1e-9
    sources, starts, widths = _candidates(values, sizes)
    fitted = np.arange(0, len(values), 1 + len(values) // _MOST_ROWS)
    hidden, part = ramps(values[fitted][:, sources], starts, widths), np.arange(len(values)) * _PARTS // len(values)
    logs = np.zeros((min(MOST_RAMPS, len(sources)) + 1, *sizes.shape))
    for i in np.unique(part):
        train, held = (part[fitted] != i) | (len(values) == 1), values[part == i]
        for chosen, solution in _path(hidden[train], sizes[fitted[train]], weights[fitted[train]]):
            heights = ramps(held[:, sources[chosen]], starts[chosen], widths[chosen])
            logs[len(chosen), part == i] = heights @ solution[:-1] + solution[-1]
    count = int(((logs + sizes / np.exp(logs)).sum(axis=2) @ weights).argmin())
    chosen, solution = next(fit for fit in _path(hidden, sizes[fitted], weights[fitted]) if len(fit[0]) == count)
    if not count:  # Targets need no special case if there is always a ramp.
        chosen, solution = [0], np.vstack([0 * solution, solution])
    return Spread(sources[chosen], starts[chosen], widths[chosen], solution, np.exp(logs[count]))


def _candidates(values: Floats, sizes: Floats) -> tuple[Ints, Floats, Floats]:
    """Ramps between neighbouring quantiles, in few digits, on the sources that go most with the errors' sizes."""
    sampled = slice(None, None, 1 + len(values) // _MOST_ROWS)
    centred = np.log(sizes[sampled]).mean(axis=1)
    centred -= centred.mean()
    found = []
    for source, column in enumerate(values[sampled].T):
        present = column[np.abs(column) < 1e30]
        knots = np.quantile(present, _QUANTILES, method="nearest") if len(present) else present
        least = _NARROWEST if source < sizes.shape[1] else 0
        spans = [(float(f"{a:.4g}"), float(f"{max(b - a, least):.3g}")) for a, b in pairwise(np.unique(knots))]
        if spans := [(start, width) for start, width in spans if max(abs(start), 1e-30) < _STEEPEST * width]:
            heights = ramps(column[:, None], *np.transpose(spans))
            found.append((-(np.abs(centred @ heights) / (heights.std(axis=0) + 1e-9)).max(), source, spans))
    kept = [(source, *span) for _, source, spans in sorted(found)[:_MOST_SOURCES] for span in spans]
    sources, starts, widths = np.transpose(kept or [(0, 0.0, 1.0)])
    return sources.astype(np.int64), starts, widths


def _path(hidden: Floats, sizes: Floats, weights: Floats) -> Iterator[tuple[list[int], Floats]]:
    """The chosen columns of hidden [n, c] and their solution, with none and then after each that is added."""
    weights = weights / weights.mean()
    means = weights @ hidden / len(weights)
    centred = (hidden - means) * np.sqrt(weights)[:, None]
    gram = centred.T @ centred + _RIDGE * np.eye(len(means))
    chosen: list[int] = []
    beta, level = np.zeros((0, sizes.shape[1])), np.log(weights @ sizes / len(weights))
    for _ in range(min(MOST_RAMPS, len(means)) + 1):
        design, inverse = hidden[:, chosen] - means[chosen], np.linalg.inv(gram[np.ix_(chosen, chosen)])
        for _ in range(4):  # Fisher scoring. Under a logarithmic link the information is the Gram matrix itself.
            excess = (sizes / np.exp(design @ beta + level) - 1).clip(max=10) * weights[:, None]
            beta, level = beta + inverse @ (design.T @ excess - _RIDGE * beta), level + excess.mean(axis=0)
        yield chosen, np.vstack([beta, level - means[chosen] @ beta])
        left = gram.diagonal() - np.einsum("ac,ac->c", gram[chosen], inverse @ gram[chosen])
        gains = ((hidden.T @ excess - np.outer(means, excess.sum(axis=0))) ** 2).sum(axis=1) / left.clip(_RIDGE)
        gains[chosen] = -1
        chosen, beta = [*chosen, int(gains.argmax())], np.vstack([beta, np.zeros(sizes.shape[1])])
