"""What a classifier knows of where its classes lie, so as to say "unknown" and to be taught.

Each member's readout has e more columns than there are classes. Their sum over the members is the embedding z [n, e]:
the leading components of the nodes, whitened so that a class spreads by about 1 along every axis. The
guard's shortfalls, if it has them, are the last k of those columns.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Load, Weighted

MOST_AXES, MOST_SPARE, MOST_LANDMARKS = 96, 100, 256
UNKNOWN_ABOVE = 1.0
_LATER_SIZES = ("spread", "step")
_LATER_FIELDS = (*_LATER_SIZES, "landmarks", "owners")


class Answers(NamedTuple):
    """All that one pass over the members gives."""

    outputs: Floats  # [n, k]
    novelty: Floats | None = None
    """[n], if the model has the unknown guard."""
    embedding: Floats | None = None
    """[n, e], if it is teachable."""


@dataclass(frozen=True, eq=False)
class Novelty(Weighted):
    """The unknown guard: |W·(z - mean)| for the class that was named, on the first a axes. Above 1 is unknown.

    If it is `scored`, one more term joins that length: how far the class's score falls short of a real take's.
    """

    means: Floats  # [k, a]
    factors: Floats  # [k, a, a], each class's lower triangular W
    scored: bool = False

    @classmethod
    def read(cls, load: Load, classes: int, axes: int, scored: bool) -> Novelty:
        return cls(load("means", (classes, axes)), np.tril(load("factors", (classes, axes, axes))), scored)

    @property
    def axes(self) -> int:
        return int(self.means.shape[1])

    @property
    def shortfalls(self) -> int:
        """How many of the embedding's last axes are those."""
        return len(self.means) if self.scored else 0

    def __call__(self, embedding: Floats, named: Ints) -> Floats:
        whitened = np.einsum("nij,nj->ni", self.factors[named], embedding[:, : self.axes] - self.means[named])
        shortfall = embedding[np.arange(len(named)), named - len(self.means)].clip(0) if self.scored else 0
        return np.asarray(np.hypot(np.linalg.norm(whitened, axis=1), shortfall))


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
    spread: float = 0.0
    """The mean squared distance of a held-out row from its class's mean. 0 in files of format 3."""
    landmarks: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    """[m, e], in steps: where else the windows of a stream lie, as between events or with part of one."""
    owners: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """[m], the trained class that answers at each landmark."""
    step: float = 1.0

    @classmethod
    def read(cls, entry: Document, classes: int, axes: int) -> Teaching:
        spare, means = fields.get(entry, "spare", int), fields.numbers(entry, "means", classes * axes)
        sizes = [fields.number(entry, key) for key in ("temperature", "radius", "reach")]
        fields.require(0 <= spare <= MOST_SPARE and min(sizes) > 0, "teaching", "a count, and positive sizes")
        teaching = cls(spare, np.reshape(means, (classes, axes)), sizes[0], sizes[1], sizes[2])
        if "spread" not in entry:
            return teaching
        count, spread, step = len(fields.get(entry, "owners", list)), *(fields.number(entry, k) for k in _LATER_SIZES)
        fields.require(
            count <= MOST_LANDMARKS and min(spread, step) > 0, "teaching", "few landmarks, and sizes above 0"
        )
        owners = fields.whole(np.array(fields.numbers(entry, "owners", count)), "owners", 0, classes - 1)
        landmarks = fields.whole(np.array(fields.numbers(entry, "landmarks", count * axes)), "landmarks", -127, 127)
        return replace(teaching, spread=spread, landmarks=landmarks.reshape(count, axes), owners=owners, step=step)

    def describe(self) -> Document:
        """A saved state is stamped with this, so a model that was read must give just what its file had."""
        entry = {key: np.ravel(value).tolist() if np.ndim(value) else value for key, value in vars(self).items()}
        return {key: value for key, value in entry.items() if self.spread or key not in _LATER_FIELDS}

    @property
    def axes(self) -> int:
        return int(self.means.shape[1])

    @property
    def sharpening(self) -> float:
        """What logits are multiplied by to tell a new class from the trained ones, since an event must be sure."""
        return max(1.0, self.temperature / max(2.0, self.spread / 10)) if len(self.owners) else 1.0

    def drawn_in(self, embedding: Floats) -> Floats:
        """Its own axes of an embedding [n, e or more], no longer than the reach."""
        points = embedding[:, : self.axes].astype(float)
        return np.asarray(points * (self.reach / np.linalg.norm(points, axis=1, keepdims=True).clip(self.reach)))
