"""Error bars: how far on either side of a prediction the truth lies, for a stated share of rows.

    reach = exp(ramps @ weights + intercept),    ramp = clip((value - start) / width, 0, 1), or 0 where it is missing

A ramp's value is a standardised prediction or a raw feature, so the bounds need nothing from inside the members.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document

MOST_RAMPS = 12


@dataclass(frozen=True)
class Interval:
    coverage: float
    sources: tuple[int, ...]
    """For each of r ramps, its value's place among the k predictions and then the columns."""
    starts: tuple[float, ...]
    widths: tuple[float, ...]
    weights: tuple[float, ...]
    """[r + 1, k] row by row, with the intercept last."""

    @classmethod
    def read(cls, entry: Document, outputs: int, columns: int) -> Interval:
        sources, coverage = fields.numbers(entry, "sources"), fields.number(entry, "coverage")
        known = 0 < len(sources) <= MOST_RAMPS and set(sources) <= set(range(outputs + columns))
        fields.require(known, "sources", f"1 to {MOST_RAMPS} places among the targets and columns")
        starts, widths = (fields.numbers(entry, key, len(sources)) for key in ("starts", "widths"))
        fields.require(0 < coverage < 1 and min(widths) > 0, "interval", "a coverage below 1, and positive widths")
        weights = fields.numbers(entry, "weights", (len(sources) + 1) * outputs)
        return cls(coverage, tuple(map(int, sources)), starts, widths, weights)

    @property
    def solution(self) -> Floats:
        return np.reshape(self.weights, (len(self.sources) + 1, -1))

    def reach(self, standardised: Floats, features: Floats) -> Floats:
        """[n, k] in the targets' standard deviations, for standardised predictions [n, k]."""
        k = standardised.shape[1]
        values = np.column_stack([standardised[:, i] if i < k else features[:, i - k] for i in self.sources])
        hidden = ramps(values, np.array(self.starts), np.array(self.widths))
        reach: Floats = np.exp(hidden @ self.solution[:-1] + self.solution[-1])
        return reach


def ramps(values: Floats, starts: Floats, widths: Floats) -> Floats:
    """[n, r], for values [n, r]."""
    return np.asarray(np.fmax((values - starts) / widths, 0).clip(max=1))
