"""The most flash, instructions and RAM that a model's C can take, known before its text is written."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from elmedge_exporters.c.fusion import fusion_piece
from elmedge_exporters.emitters import MemberEmitter, learns
from elmedge_exporters.heads.anomalies import learning_outline
from elmedge_exporters.heads.events import event_pieces
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.writing.c_template import Cost, CPiece, flash_bytes, in_order
from elmedge_runtime.model.model import Member

# Of the code that every model has.
_CODE_BYTES, _INSTRUCTIONS, _OUTPUT_INSTRUCTIONS, _FRAME_BYTES = 210, 60, 7, 40
_EMBEDDING_FRAME_BYTES = 24
_SELF_TEST_BYTES, _MADE_UP_WINDOW_BYTES, _DOUBLE_FRAME_BYTES = 32, 56, 40
# What GCC inlines and spills differs from one shape of model to the next.
_FLASH_MARGIN, _INSTRUCTIONS_MARGIN = 1.005, 1.04
# About how many times the Cortex-M4F's instructions a Cortex-M0 takes. Rules do little but compare integers.
_M0_FACTORS = {"float": 45, "integer": 4}
_M0_FACTORS_FOR_RULES = {"float": 8, "integer": 2}


class Footprint(NamedTuple):
    flash_bytes: int
    """Of code and constants, with what they take from the C library, but without the self-test and the guard."""
    instructions: int
    """For one prediction, on the row that takes the most."""
    ram_bytes: int
    """The deepest stack of any function, and all that the caller must own."""


class Memory(NamedTuple):
    """In bytes. There is no other RAM."""

    stacks: dict[str, int]
    """Of each public function."""
    owned: dict[str, int]
    """Of each struct or array that the caller must own."""

    @property
    def total(self) -> int:
        return max(self.stacks.values()) + sum(self.owned.values())


class CCost:
    """For a lowered model with any members in place of its own, as many as its fusion has densities.

    `will_learn` is for a detector that will be updatable, but has no state yet.
    """

    def __init__(self, lowered: Lowered, will_learn: bool = False) -> None:
        self._lowered, self._will_learn = lowered, will_learn
        self._common = in_order([lowered.head.c(), *lowered.head.c_extras()])
        self._events = event_pieces(lowered.front, will_learn or learns(lowered.reference))
        self._guard = lowered.front.c_guard()
        self._front = cache(lambda front, encoded: [front.c(encoded), *front.c_extras()])
        self._fusion = cache(lambda count: fusion_piece(lowered, count))
        self._emitter = cache(lambda member: lowered.emitter(member, 0))
        self._kernel = cache(lambda *emitters: type(emitters[0]).cost(emitters))

    def __call__(self, members: Sequence[Member]) -> Footprint:
        lowered, kernels, pieces = self._lowered, self._kernels(members), self._pieces(members)
        scores = lowered.head.c_scores(len(members), lowered.arithmetic) or CPiece(None)
        flash = _CODE_BYTES + flash_bytes(scores, *pieces) + sum(kernel.flash_bytes for kernel in kernels)
        instructions = _INSTRUCTIONS + _OUTPUT_INSTRUCTIONS * lowered.reference.schema.n_outputs
        instructions += sum(piece.cost.instructions for piece in pieces)
        one_pass = len(members) * scores.cost.instructions + sum(kernel.instructions for kernel in kernels)
        instructions += self._fusion(len(members))[1] * one_pass
        return Footprint(
            math.ceil(flash * _FLASH_MARGIN), math.ceil(instructions * _INSTRUCTIONS_MARGIN), self.memory(members).total
        )

    def memory(self, members: Sequence[Member]) -> Memory:
        lowered, schema, pieces = self._lowered, self._lowered.reference.schema, self._pieces(members)
        features = math.prod(schema.shape) * np.dtype(lowered.front.input_type).itemsize
        results = schema.n_outputs * np.dtype(lowered.head.output_type).itemsize
        predict = _FRAME_BYTES + 4 * schema.n_outputs + sum(piece.cost.stack_bytes for piece in pieces)
        if embedding := lowered.reference.embedding_size:
            predict += _EMBEDDING_FRAME_BYTES + 4 * embedding
        predict += max(kernel.stack_bytes for kernel in self._kernels(members))
        if "float64" in (lowered.front.input_type, lowered.head.output_type):
            predict += _DOUBLE_FRAME_BYTES
        predict += -predict % 8
        stacks = {"predict": predict}
        if lowered.arithmetic == "integer":
            stacks = {"predict": predict + 4 * schema.n_outputs + 16, "predict_fixed": predict}
        for function in (function for piece in (*pieces, self._guard) for function in piece.functions):
            calls = [function.calls] if function.calls else []
            if function.name.split("_")[0] in ("push", "listen") and "add_sample" in stacks:
                calls.append("add_sample")
            stacks[function.name] = function.stack_bytes + max((stacks[name] for name in calls), default=0)
        probe = _MADE_UP_WINDOW_BYTES if schema.window else features
        deepest = max(stacks["predict"], stacks.get("add_sample", 0))
        stacks |= {"self_test": deepest + _SELF_TEST_BYTES + probe + results, "weights_id": 8}
        # A stream holds the features.
        owned = {} if schema.window else {"features": features}
        owned |= {struct: size for piece in pieces for struct, size in piece.structs.items()}
        return Memory(stacks, {**owned, lowered.head.results.noun: results})

    def _kernels(self, members: Sequence[Member]) -> list[Cost]:
        return [self._kernel(*group) for group in by_kernel(list(map(self._emitter, members)))]

    def _pieces(self, members: Sequence[Member]) -> list[CPiece]:
        """All but the members' own."""
        emitter = self._lowered.front.around(list(map(self._emitter, members)))
        front = self._front(emitter, not all(member.layer.reads_features for member in members))
        learning = in_order([learning_outline(self._lowered.reference, members)]) if self._will_learn else []
        return [self._fusion(len(members))[0], *learning, *self._common, *front, *self._events]


def instructions_without_fpu(lowered: Lowered) -> int:
    """On a Cortex-M0, to one digit. It is usually within a factor of 2."""
    members = lowered.reference.members
    factors = _M0_FACTORS if lowered.reference.needs_inputs else _M0_FACTORS_FOR_RULES
    return int(float(f"{CCost(lowered)(members).instructions * factors[lowered.arithmetic]:.1g}"))


def by_kernel(members: Sequence[MemberEmitter]) -> list[list[MemberEmitter]]:
    return [[member for member in members if type(member) is kind] for kind in dict.fromkeys(map(type, members))]
