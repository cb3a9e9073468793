"""The most flash and instructions that a model's C can take, known before its text is written."""

import math
from collections.abc import Sequence
from functools import cache

from elmedge_exporters.c.fusion import fusion_piece
from elmedge_exporters.emitters import Cost, MemberEmitter
from elmedge_exporters.lowering import Lowered
from elmedge_runtime.model.model import Member

# Of the code that every model has.
_CODE_BYTES, _INSTRUCTIONS, _OUTPUT_INSTRUCTIONS = 200, 60, 7
# What GCC inlines and spills differs from one shape of model to the next.
_FLASH_MARGIN, _INSTRUCTIONS_MARGIN = 1.005, 1.04


class CCost:
    """For a lowered model with any members in place of its own, as many as its fusion has densities."""

    def __init__(self, lowered: Lowered) -> None:
        self._lowered, self._head = lowered, lowered.head.c("model")
        self._front, self._fusion = cache(lowered.front.cost), cache(lambda count: fusion_piece(lowered, count))
        self._emitter = cache(lambda member: lowered.emitter(member, 0))
        self._kernel = cache(lambda *emitters: type(emitters[0]).cost(emitters))

    def __call__(self, members: Sequence[Member]) -> Cost:
        kernels = [self._kernel(*some) for some in by_kernel(list(map(self._emitter, members)))]
        front, head = self._front(not all(member.layer.reads_features for member in members)), self._head
        fusion, passes = self._fusion(len(members))
        flash = (
            _CODE_BYTES + head.flash_bytes + fusion.flash_bytes + sum(part.flash_bytes for part in (front, *kernels))
        )
        instructions = _INSTRUCTIONS + _OUTPUT_INSTRUCTIONS * self._lowered.reference.schema.n_outputs
        instructions += front.instructions + head.instructions + fusion.instructions
        scoring = len(members) * self._lowered.head.scoring_instructions(len(members), self._lowered.arithmetic)
        instructions += passes * (scoring + sum(kernel.instructions for kernel in kernels))
        return Cost(math.ceil(flash * _FLASH_MARGIN), math.ceil(instructions * _INSTRUCTIONS_MARGIN))


def by_kernel(members: Sequence[MemberEmitter]) -> list[list[MemberEmitter]]:
    return [[member for member in members if type(member) is kind] for kind in dict.fromkeys(map(type, members))]
