"""The rules that fuse members' scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Schema

FusionKind = Literal["none", "choquet", "vote", "mean"]


@dataclass(frozen=True)
class Fusion:
    """How members' scores become one. A single member has kind "none"; only "choquet" reads the rest."""

    kind: FusionKind = "none"
    densities: tuple[float, ...] = (1.0,)
    lam: float = 0.0

    @classmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Fusion:
        entry = fields.get(document, "fusion", dict)
        kind = fields.choice(entry, "kind", get_args(FusionKind))
        densities, lam = fields.numbers(entry, "densities", members), fields.number(entry, "lambda")
        fields.require((kind == "none") == (members == 1), "fusion", "'none' exactly when there is one member")
        fields.require(kind != "vote" or bool(schema.classes), "fusion", "no vote for regression")
        fields.require(all(0 < g <= 1 for g in densities), "densities", "above 0 and at most 1")
        fields.require(lam >= -1 and all(lam * g > -1 for g in densities), "lambda", "above -1")
        return cls(kind, densities, lam)

    def describe(self) -> Document:
        return {"fusion": {"kind": self.kind, "densities": list(self.densities), "lambda": self.lam}}

    def __call__(self, scores: Floats) -> Floats:
        """Scores [l, n, k] to [n, k]. Choquet's class scores are left as they are, not summing to 1."""
        if self.kind == "choquet":
            return choquet(scores, np.array(self.densities), self.lam)
        return vote(scores) if self.kind == "vote" else np.asarray(scores.mean(axis=0))

    def margins(self, scores: Floats) -> Floats:
        """How far each row [n] is from a jump in the fused scores, which only a member's turning vote can make."""
        return np.asarray(leads(scores).min(axis=0)) if self.kind == "vote" else np.full(scores.shape[1], np.inf)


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


def leads(scores: Floats) -> Floats:
    """By how much the largest of scores [..., k] is ahead of the next."""
    top = np.sort(scores, axis=-1)[..., -2:]
    lead: Floats = top[..., 1] - top[..., 0]
    return lead
