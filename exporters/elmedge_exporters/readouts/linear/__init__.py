"""The linear readout, H @ β + intercept, which sums each block of nodes as a layer hands it over."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from elmedge_exporters.emitters import (
    GraphInputs,
    IntegerFront,
    IntegerLayer,
    IntegerMember,
    MemberEmitter,
    ReadoutEmitter,
)
from elmedge_exporters.fixed_point import FACTOR_BITS, NODE_ONE, product, rescaling
from elmedge_exporters.rounding import Stored, store_scaled
from elmedge_exporters.writing.c_tables import Structs, records
from elmedge_exporters.writing.c_template import Cost, CPiece, flash_bytes
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.linear import Linear

WEIGHT_COSTS = {"float32": (2, 8), "float16": (5, 22), "int8": (4, 16), "integer": (2, 8)}
"""The instructions that multiplying by one weight in a row takes, and their bytes."""
_CODE_BYTES, _MEMBER_BYTES, _FRAME_BYTES = 170, 28, 32
_MOST_UNROLLED = 24
"""Up to this many outputs, a block's sums stay in registers."""


class LinearMember(MemberEmitter):
    """A member with a linear readout, whatever its kernel."""

    @cached_property
    def sharpened(self) -> tuple[Stored, Floats]:
        """β [m, k] and the intercept [k]."""
        readout = cast(Linear, self.member.readout)
        beta = store_scaled(readout.beta, self.sharpness, self.precision)
        return beta, (readout.intercept * self.sharpness).astype(np.float32)

    @property
    def width(self) -> int:
        """How many outputs it has."""
        return len(cast(Linear, self.member.readout).intercept)

    def onnx_readout(self, b: Builder, name: str, hidden: str) -> str:
        beta, intercept = self.sharpened
        return b.op("Gemm", hidden, b.widened(beta, f"{name}.beta"), b.constant(intercept, name=f"{name}.intercept"))


class LinearEmitter(ReadoutEmitter, LinearMember):
    kernel = "linear"

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        return self.onnx_readout(b, name, self.layer.onnx(b, name, inputs))

    def c_record(self) -> dict[str, Any]:
        """Its `struct linear`."""
        beta, intercept = self.sharpened
        return {"beta": beta.values, "output_scale": beta.scales(), "intercept": intercept}

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        layers, width = cls.c_layers(members), members[0].width
        each, code = WEIGHT_COSTS["integer" if issubclass(cls, IntegerMember) else members[0].precision]
        unrolled = width <= _MOST_UNROLLED
        flash = flash_bytes(layers) + _CODE_BYTES + (width * (code + 8) if unrolled else code + 30)
        instructions = layers.cost.instructions
        for emitter in members:
            nodes, blocks = len(emitter.member.layer), emitter.layer.blocks
            flash += _MEMBER_BYTES + 8 * width + nodes * width * np.dtype(emitter.precision).itemsize
            if unrolled:
                instructions += blocks * (14 + 2 * width) + nodes * (4 + width * each)
            else:
                instructions += blocks * (16 + 9 * width) + nodes * width * (each + 4)
            instructions += 40 + 12 * width
        return Cost(flash, instructions, _FRAME_BYTES + layers.cost.stack_bytes)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables = records("linear_members", "linear", [emitter.c_record() for emitter in members])
        consumer = CPiece("linear/consumer.c", {"unrolled": members[0].width <= _MOST_UNROLLED})
        return CPiece("linear/linear.c", tables=tables, needs=[consumer, cls.c_layers(members)])


class IntegerLinear(LinearEmitter, IntegerMember):
    front: IntegerFront
    layer: IntegerLayer[Any]

    @cached_property
    def _fixed(self) -> tuple[Ints, Ints, Ints]:
        """β [m, k], and the factors [k] and intercept [k] that take its sums to outputs."""
        beta, intercept = self.sharpened
        values, units = beta.values.astype(np.int64), beta.scales().astype(float) / NODE_ONE
        peaks = np.abs(values).sum(axis=0) * NODE_ONE
        return values, *rescaling(units, intercept.astype(float), peaks, FACTOR_BITS)

    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        beta, factors, intercept = self._fixed
        outputs: Ints = (product(self.layer(inputs), beta) * factors >> FACTOR_BITS) + intercept
        return outputs

    def c_record(self) -> dict[str, Any]:
        beta, factors, intercept = self._fixed
        return {"beta": beta.astype(np.int8), "outputs": rescalings(factors, intercept)}


def rescalings(factors: Ints, intercept: Ints) -> Structs:
    """For `records`: what takes each of a member's sums to its output."""
    return Structs("", "rescaling", {"factor": factors.astype(np.int32), "intercept": intercept.astype(np.int32)})
