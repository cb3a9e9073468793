"""The kinds that have integer arithmetic, and a whole model that computes what its C does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from elmedge_exporters.integer import fixed
from elmedge_exporters.integer.dense import IntegerDense
from elmedge_exporters.integer.filters import IntegerFilters
from elmedge_exporters.integer.parts import IntegerFront, IntegerMember
from elmedge_exporters.integer.row import IntegerRow
from elmedge_exporters.integer.rules import IntegerRules
from elmedge_exporters.integer.summaries import IntegerSummary
from elmedge_exporters.integer.window import IntegerWindow
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Model


class IntegerHead(NamedTuple):
    scores: Callable[[Ints], Ints]
    """What is fused, from the members' outputs [l, n, k]."""
    bits: int
    """The fraction bits of those scores."""


FRONTS: dict[str, type[IntegerFront]] = {"row": IntegerRow, "window": IntegerWindow}
MEMBERS: dict[tuple[str, str], type[IntegerMember]] = {
    ("dense", "linear"): IntegerDense,
    ("rules", "lookup"): IntegerRules,
    ("filters", "linear"): IntegerFilters,
    ("spectrum", "linear"): IntegerSummary,
    ("intervals", "linear"): IntegerSummary,
}
HEADS = {
    "classification": IntegerHead(fixed.softmax, fixed.SHARE_BITS),
    "regression": IntegerHead(np.asarray, fixed.OUTPUT_BITS),
}


def uncovered(model: Model) -> str | None:
    """The first of the model's parts that has no integer arithmetic, in words."""
    parts = [f"{model.head.kind} models"] * (model.head.kind not in HEADS)
    parts += [f"{model.front.kind} inputs"] * (model.front.kind not in FRONTS)
    parts += [f"{m.layer.kind} members" for m in model.members if (m.layer.kind, m.readout.kind) not in MEMBERS]
    return next(iter(parts), None)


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
        densities, growths = map(fixed.shares, fusion_weights(self.fusion, len(self.members)))
        blocks = map(self._whole_scores, self._blocks(features))
        return np.concatenate([fixed.fuse(block, densities, growths, self.fusion.kind == "vote") for block in blocks])

    def __call__(self, features: Floats) -> Floats:
        return self.head(self.fused(features) / (1 << HEADS[self.head.kind].bits))

    def _scores(self, features: Floats) -> Floats:
        return self._whole_scores(features) / (1 << HEADS[self.head.kind].bits)

    def _whole_scores(self, features: Floats) -> Ints:
        front = self.emitters[0].front
        largest = np.finfo(front.input_type).max
        features = features.clip(-largest, largest).astype(front.input_type)
        inputs = front(features)
        return HEADS[self.head.kind].scores(np.array([member(features, inputs) for member in self.emitters]))
