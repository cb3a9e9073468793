"""A model as the emitters of its parts. ONNX, C and size budgets all start here."""

from dataclasses import dataclass

from elmedge_exporters.emitters import FrontEmitter, HeadEmitter, MemberEmitter
from elmedge_exporters.kinds import FRONTS, HEADS, MEMBERS
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision


@dataclass(frozen=True, eq=False)
class Lowered:
    reference: Model
    """The model with the same rounded weights, which parity is measured against."""
    front: FrontEmitter
    head: HeadEmitter

    @property
    def members(self) -> list[MemberEmitter]:
        return [self.emitter(member, i) for i, member in enumerate(self.reference.members)]

    def emitter(self, member: Member, index: int) -> MemberEmitter:
        kind = MEMBERS[member.layer.kind, member.readout.kind]
        return kind(member, self.front, self.head.sharpness(index), self.reference.precision)


def lower(model: Model, precision: Precision | None = None) -> Lowered:
    reference = round_weights(model, precision or model.precision)
    front = FRONTS[model.front.kind].of(reference)
    return Lowered(reference, front, HEADS[model.head.kind](reference, front))
