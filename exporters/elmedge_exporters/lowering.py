"""A model as the emitters of its parts. ONNX, C and size budgets all start here."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from elmedge_exporters.emitters import Arithmetic, FrontEmitter, HeadEmitter, InputType, IntegerMember, MemberEmitter
from elmedge_exporters.integer_model import IntegerModel, uncovered
from elmedge_exporters.registry import FUSED, HEADS, LAYERS, READOUTS, front_stage
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision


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
