"""What a classifier knows of where its classes lie, so as to say "unknown" and to be taught.

Each member's readout has e more columns than there are classes. Their sum over the members is the embedding z [n, e]:
the leading components of the nodes, whitened so that a class spreads by about 1 along every axis.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Load, Weighted

MOST_AXES, MOST_SPARE = 64, 100
UNKNOWN_ABOVE = 1.0


class Answers(NamedTuple):
    """All that one pass over the members gives."""

    outputs: Floats  # [n, k]
    novelty: Floats | None = None
    """[n], if the model has the unknown guard."""
    embedding: Floats | None = None
    """[n, e], if it is teachable."""


@dataclass(frozen=True, eq=False)
class Novelty(Weighted):
    """The unknown guard: |W·(z - mean)| for the class that was named, on the first a axes. Above 1 is unknown."""

    means: Floats  # [k, a]
    factors: Floats  # [k, a, a], each class's lower triangular W

    @classmethod
    def read(cls, load: Load, classes: int, axes: int) -> Novelty:
        return cls(load("means", (classes, axes)), np.tril(load("factors", (classes, axes, axes))))

    @property
    def axes(self) -> int:
        return int(self.means.shape[1])

    def __call__(self, embedding: Floats, named: Ints) -> Floats:
        whitened = np.einsum("nij,nj->ni", self.factors[named], embedding[:, : self.axes] - self.means[named])
        return np.asarray(np.linalg.norm(whitened, axis=1))


@dataclass(frozen=True, eq=False)
class Teaching:
    """What teaching starts from. model/teaching.py has the method."""

    spare: int
    """How many new classes there is room for."""
    means: Floats  # [k, e], of the trained classes
    temperature: float
    """What squared distances are divided by, to give calibrated logits."""
    radius: float
    """The distance from its class's mean that a held-out row seldom exceeds."""
    reach: float
    """The embedding is drawn in to this length, so that a glitch counts as no more than a wrong label."""

    @classmethod
    def read(cls, entry: Document, classes: int, axes: int) -> Teaching:
        spare, means = fields.get(entry, "spare", int), fields.numbers(entry, "means", classes * axes)
        sizes = [fields.number(entry, key) for key in ("temperature", "radius", "reach")]
        fields.require(0 <= spare <= MOST_SPARE and min(sizes) > 0, "teaching", "a count, and positive sizes")
        return cls(spare, np.reshape(means, (classes, axes)), *sizes)

    def describe(self) -> Document:
        return {**vars(self), "means": self.means.ravel().tolist()}
