"""Exporting a dense layer with a linear readout: activation(inputs @ weights + bias) @ beta + intercept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.c_text import array, braced, definition, kernel
from elmedge_exporters.emitters import CPiece, GraphInputs, MemberEmitter
from elmedge_exporters.onnx_builder import Builder
from elmedge_exporters.rounding import Stored, store, store_scaled
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.dense import Activation, Dense
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member

_CODE_BYTES = {"float32": 1024, "float16": 1536, "int8": 1536}
_RECORD_BYTES = 24


class _Folded(NamedTuple):
    """With the inputs' offsets in the bias, and the sharpness in the readout."""

    activation: Activation
    weights: Stored  # [d, m]
    bias: Floats  # [m] float32
    beta: Stored  # [m, k]
    intercept: Floats  # [k] float32


class DenseEmitter(MemberEmitter):
    kernel = "dense"

    def _folded(self) -> _Folded:
        layer, readout = cast(Dense, self.member.layer), cast(Linear, self.member.readout)
        return _Folded(
            layer.activation,
            store(layer.weights, self.precision),
            (layer.bias + self.front.offset @ layer.weights).astype(np.float32),
            store_scaled(readout.beta, self.sharpness, self.precision),
            (readout.intercept * self.sharpness).astype(np.float32),
        )

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        member = self._folded()
        weights = b.widened(member.weights, f"{name}.weights")
        if inputs.gain:
            weights = b.op("Mul", weights, inputs.gain)
        sums = b.op("Gemm", inputs.inputs, weights, b.constant(member.bias, name=f"{name}.bias"))
        hidden, beta = b.op(member.activation.capitalize(), sums), b.widened(member.beta, f"{name}.beta")
        return b.op("Gemm", hidden, beta, b.constant(member.intercept, name=f"{name}.intercept"))

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        precision, model = members[0].precision, members[0].front.model
        lanes = _cheapest_lanes([len(emitter.member.layer) for emitter in members])
        tables, records, flash = [], [], _CODE_BYTES[precision] + len(members) * _RECORD_BYTES
        for i, emitter in enumerate(members):
            member = replace(emitter, member=_without_sigmoid(emitter.member))._folded()
            arrays = _blocked(member, emitter.front.c_order, lanes)
            for field, values in arrays.items():
                tables.append(array("weight_type" if field == "weights" else "float", f"{field}_{i}", values))
                flash += values.nbytes
            pointers = [f"{field}_{i}" for field in arrays]
            records.append(braced([*pointers, str(len(member.bias)), member.activation.upper()]) + ",")
        tables.append(definition(f"struct dense dense_members[{len(members)}]", records))
        # A column gives only one input that is not 0, so this asks whether a quarter of them usually are.
        skip_zeros = len(model.schema.columns) < 0.75 * model.front.n_inputs
        source = kernel("dense.c", lanes=lanes, skip_zeros=int(skip_zeros), tables="\n\n".join(tables))
        return CPiece(source, flash, stack_bytes=4 * model.schema.n_outputs)


def _without_sigmoid(member: Member) -> Member:
    """The same function with tanh nodes. Halving is exact, so rounded weights stay as they were rounded."""
    layer, readout = cast(Dense, member.layer), cast(Linear, member.readout)
    if layer.activation != "sigmoid":
        return member
    beta = readout.beta / 2
    return Member(Dense("tanh", layer.weights / 2, layer.bias / 2), Linear(beta, readout.intercept + beta.sum(axis=0)))


def _cheapest_lanes(nodes: list[int]) -> int:
    """A row of a block costs two instructions a lane and a few for the loop. Small members would leave lanes idle."""
    return min((16, 12, 8), key=lambda lanes: sum(-(-count // lanes) for count in nodes) * (2 * lanes + 8))


def _blocked(member: _Folded, order: Array, lanes: int) -> dict[str, Array]:
    """The arrays in the order in which the kernel reads them, under the names of their fields in `struct dense`."""
    rows = np.vstack([member.weights.values[order], member.beta.values.T])  # [d + k, m]
    n_nodes = rows.shape[1]
    padding = (0, -n_nodes % lanes)
    blocks = np.concatenate([rows[:, first : first + lanes].ravel() for first in range(0, n_nodes, lanes)])
    arrays = {"weights": np.pad(blocks, padding), "bias": np.pad(member.bias, padding), "intercept": member.intercept}
    if blocks.dtype == np.int8:
        arrays["node_scale"] = np.pad(member.weights.scales(), padding)
    if blocks.dtype != np.float32:
        arrays["output_scale"] = member.beta.scales()
    return arrays
