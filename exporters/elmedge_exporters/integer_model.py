"""A model in integer arithmetic, which computes what its C does."""

from dataclasses import dataclass, field

import numpy as np

from elmedge_exporters import fixed_point, registry
from elmedge_exporters.emitters import IntegerMember
from elmedge_exporters.layers.filters.integer import is_too_fine
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Model

SCORE_BITS = {"classification": fixed_point.SHARE_BITS, "regression": fixed_point.OUTPUT_BITS}
"""The fraction bits of the scores that are fused, for each head that integers cover."""


def uncovered(model: Model) -> str | None:
    """The first of the model's parts that has no integer arithmetic, in words."""
    if model.head.kind not in SCORE_BITS:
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

    @property
    def fixed_one(self) -> int:
        return 1 << SCORE_BITS[self.head.kind]

    def fused(self, features: Floats) -> Ints:
        """The integers [n, k] that C must give exactly. Only the head comes after them."""
        return np.concatenate([self._fused(self._integer_outputs(block)) for block in self._blocks(features)])

    def __call__(self, features: Floats) -> Floats:
        return self.head(self.fused(features) / self.fixed_one)

    def _with_embedding(self, features: Floats) -> tuple[Floats, Floats]:
        outputs = self._integer_outputs(features)
        embedding = outputs[..., self.schema.n_outputs :].sum(axis=0) / (1 << fixed_point.OUTPUT_BITS)
        return self.head(self._fused(outputs) / self.fixed_one), embedding

    def _scores(self, features: Floats) -> Floats:
        return self._integer_scores(self._integer_outputs(features)) / self.fixed_one

    def _fused(self, outputs: Ints) -> Ints:
        densities, growths = map(fixed_point.shares, fusion_weights(self.fusion, len(self.members)))
        return fixed_point.fuse(self._integer_scores(outputs), densities, growths, self.fusion.kind == "vote")

    def _integer_scores(self, outputs: Ints) -> Ints:
        scores = outputs[..., : self.schema.n_outputs]
        return fixed_point.softmax(scores) if self.head.kind == "classification" else scores

    def _integer_outputs(self, features: Floats) -> Ints:
        front = self.emitters[0].front
        features = front.as_received(features)
        inputs = front(features)
        return np.array([member(features, inputs) for member in self.emitters])
