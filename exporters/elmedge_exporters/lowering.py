"""A model as the emitters of its parts. ONNX, C and size budgets all start here."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from elmedge_exporters import fixed_point
from elmedge_exporters.emitters import Arithmetic, FrontEmitter, HeadEmitter, InputType, IntegerMember, MemberEmitter
from elmedge_exporters.layers.filters.integer import is_too_fine
from elmedge_exporters.registry import FUSED, HEADS, LAYERS, READOUTS, front_stage
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision

SCORE_BITS = {"classification": fixed_point.SHARE_BITS, "regression": fixed_point.OUTPUT_BITS}
"""The fraction bits of the scores that are fused, for each head that integers cover."""


def uncovered(model: Model) -> str | None:
    """The first of the model's parts that has no integer arithmetic, in words."""
    if model.head.kind not in SCORE_BITS:
        return f"{model.head.kind} models"
    if front_stage(model).in_integers is None:
        return "sound, whose FFT needs a core with an FPU, such as a Cortex-M4F or an ESP32"
    for member in model.members:
        kind = member.layer.kind
        if kind not in FUSED and LAYERS[kind].in_integers is None:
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
    """A model in integer arithmetic, which computes what its C does."""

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


@dataclass(frozen=True, eq=False)
class Lowered:
    reference: Model
    """The model with the same rounded weights, which parity is measured against."""
    front: FrontEmitter
    head: HeadEmitter
    arithmetic: Arithmetic = "float"

    @property
    def members(self) -> list[MemberEmitter]:
        return [self.emitter(member, i) for i, member in enumerate(self.reference.members)]

    def emitter(self, member: Member, index: int) -> MemberEmitter:
        member = _with_room(member, self.reference.schema.n_outputs + self.reference.embedding_size)
        kind, arithmetic = member.layer.kind, self.arithmetic
        settings = member, self.front, self.head.sharpness(index), self.reference.precision
        if kind in FUSED:
            return FUSED[kind].emitter(arithmetic)(*settings)
        layer = LAYERS[kind].emitter(arithmetic)(member.layer, self.front)
        return READOUTS[member.readout.kind].emitter(arithmetic)(*settings, layer)


def _with_room(member: Member, width: int) -> Member:
    """Budgets ask about members that have no columns for the embedding yet, and must count them."""
    if not isinstance(member.readout, Linear) or len(member.readout.intercept) == width:
        return member
    solution = member.readout.solution
    return Member(member.layer, Linear.of(np.pad(solution, [(0, 0), (0, width - solution.shape[1])], "edge")))


def lower(model: Model, precision: Precision | None = None) -> Lowered:
    reference = round_weights(model, precision or model.precision)
    front = front_stage(model).in_float.of(reference)
    return Lowered(reference, front, HEADS[model.head.kind](reference, front))


def lower_for_c(
    model: Model,
    precision: Precision | None = None,
    arithmetic: Arithmetic | None = None,
    input_type: InputType | None = None,
) -> Lowered:
    """What is not given is the model's own, and its reference computes what the C does."""
    if input_type is None and model.device:
        input_type = model.device.input_type
    if arithmetic is None:
        arithmetic = own_arithmetic(model) if precision in (None, "int8") else "float"
    if arithmetic == "integer":
        if what := uncovered(model):
            raise DataError(f"Integer arithmetic does not cover {what}. Keep to float.")
        if precision not in (None, "int8"):
            raise DataError(f"Integer arithmetic has int8 weights, not {precision}. Leave out --weights.")
        precision = "int8"
    rounded = round_weights(model, precision or model.precision)
    front = front_stage(model).emitter(arithmetic).of(rounded).for_c(input_type)
    lowered = Lowered(front.reference, front, HEADS[model.head.kind](front.model, front), arithmetic)
    if arithmetic == "float":
        return lowered
    emitters = cast(tuple[IntegerMember, ...], tuple(lowered.members))
    return replace(lowered, reference=IntegerModel(**vars(front.model), emitters=emitters))


def own_arithmetic(model: Model) -> Arithmetic:
    """Integer if training counted on it to meet a budget."""
    return model.device.arithmetic if model.device else "float"
