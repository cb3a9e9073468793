"""A model in integer arithmetic, which computes what its C does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from elmedge_exporters import fixed_point, registry
from elmedge_exporters.emitters import IntegerMember
from elmedge_exporters.layers.filters.integer import is_too_fine
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Model


class IntegerHead(NamedTuple):
    scores: Callable[[Ints], Ints]
    """What is fused, from the members' outputs [l, n, k]."""
    bits: int
    """The fraction bits of those scores."""


HEADS = {
    "classification": IntegerHead(fixed_point.softmax, fixed_point.SHARE_BITS),
    "regression": IntegerHead(np.asarray, fixed_point.OUTPUT_BITS),
}


def uncovered(model: Model) -> str | None:
    """The first of the model's parts that has no integer arithmetic, in words."""
    if model.head.kind not in HEADS:
        return f"{model.head.kind} models"
    if registry.front_stage(model).in_integers is None:
        return "sound, whose FFT needs a core with an FPU, such as a Cortex-M4F or an ESP32"
    for member in model.members:
        kind = member.layer.kind
        if kind not in registry.FUSED and registry.LAYERS[kind].in_integers is None:
            return f"{kind} members"
        if isinstance(member.layer, Filters) and is_too_fine(member.layer, len(model.schema.columns)):
            return "filters for windows that differ so much in size, unless the model is trained for it"
    return None


def fusion_weights(rule: Fusion, members: int) -> tuple[Floats, Floats]:
    """Each member's density and growth [l], under which every rule is a Choquet integral, plus any votes."""
    if rule.kind != "choquet":
        return np.full(members, 1 / members), np.ones(members)
    return np.array(rule.densities), 1 + rule.lam * np.array(rule.densities)


@dataclass(frozen=True, eq=False)
class IntegerModel(Model):
    emitters: tuple[IntegerMember, ...] = field(kw_only=True)

    def fused(self, features: Floats) -> Ints:
        """The integers [n, k] that C must give exactly. Only the head comes after them."""
        return np.concatenate([self._fused(self._integer_outputs(block)) for block in self._blocks(features)])

    def __call__(self, features: Floats) -> Floats:
        return self.head(self.fused(features) / (1 << HEADS[self.head.kind].bits))

    def _with_embedding(self, features: Floats) -> tuple[Floats, Floats]:
        outputs = self._integer_outputs(features)
        embedding = outputs[..., self.schema.n_outputs :].sum(axis=0) / (1 << fixed_point.OUTPUT_BITS)
        return self.head(self._fused(outputs) / (1 << HEADS[self.head.kind].bits)), embedding

    def _scores(self, features: Floats) -> Floats:
        return self._integer_scores(self._integer_outputs(features)) / (1 << HEADS[self.head.kind].bits)

    def _fused(self, outputs: Ints) -> Ints:
        densities, growths = map(fixed_point.shares, fusion_weights(self.fusion, len(self.members)))
        return fixed_point.fuse(self._integer_scores(outputs), densities, growths, self.fusion.kind == "vote")

    def _integer_scores(self, outputs: Ints) -> Ints:
        return HEADS[self.head.kind].scores(outputs[..., : self.schema.n_outputs])

    def _integer_outputs(self, features: Floats) -> Ints:
        front = self.emitters[0].front
        features = front.as_received(features)
        inputs = front(features)
        return np.array([member(features, inputs) for member in self.emitters])
