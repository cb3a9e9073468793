"""Exporting a dense layer with a linear readout: activation(inputs @ weights + bias) @ beta + intercept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.emitters import GraphInputs
from elmedge_exporters.fronts.row import RowEmitter
from elmedge_exporters.readouts.linear import WEIGHT_COSTS, LinearMember
from elmedge_exporters.rounding import Stored, store
from elmedge_exporters.writing.c_tables import Table, c_type, records
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.model.dense import Activation, Dense
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model

# A weight that is found by its index costs about as much as this many in a row.
_SPARSE_TERM_COST = 5
# The most outputs whose sums stay in an FPU's registers.
_MOST_HELD = 28


class _Folded(NamedTuple):
    """With the inputs' offsets in the bias, and the sharpness in the readout."""

    activation: Activation
    weights: Stored  # [d, m]
    bias: Floats  # [m] float32
    beta: Stored  # [m, k]
    intercept: Floats  # [k] float32


class DenseEmitter(LinearMember):
    kernel = "dense"
    front: RowEmitter
    together: ClassVar[int] = 1
    """The kernel takes nodes that are not sparse in multiples of this."""

    def _folded(self) -> _Folded:
        layer = cast(Dense, self.member.layer)
        bias = (layer.bias + self.front.offset @ layer.weights).astype(np.float32)
        return _Folded(layer.activation, store(layer.weights, self.precision), bias, *self.sharpened)

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        member = self._folded()
        weights = b.widened(member.weights, f"{name}.weights")
        if inputs.gain:
            weights = b.op("Mul", weights, inputs.gain)
        sums = b.op("Gemm", inputs.inputs, weights, b.constant(member.bias, name=f"{name}.bias"))
        return self.onnx_readout(b, name, b.op(member.activation.capitalize(), sums))

    @cached_property
    def _sorted(self) -> tuple[_Folded, Ints]:
        member = replace(self, member=_without_sigmoid(self.member))._folded()
        weights, beta = member.weights.values[self.front.c_order], member.beta
        counts = np.count_nonzero(weights, axis=0)
        order = np.argsort(-counts, kind="stable")
        scale = None if member.weights.scale is None else member.weights.scale[order]
        stored = Stored(weights[:, order], scale), member.bias[order], Stored(beta.values[order], beta.scale)
        return _Folded(member.activation, *stored, member.intercept), counts[order]

    @property
    def arranged(self) -> _Folded:
        """For C: with no sigmoid, the inputs in its order, and the nodes that read the most inputs first."""
        return self._sorted[0]

    @cached_property
    def full_nodes(self) -> int:
        """How many nodes have a weight stored for every input. The rest are sparse."""
        counts = self._sorted[1]
        full = int(((counts + 1) * _SPARSE_TERM_COST > len(self.arranged.weights.values)).sum())
        full += -full % self.together
        return full if full <= len(counts) else full - self.together

    @cached_property
    def sparse_terms(self) -> Bools:
        """Which inputs each sparse node reads, [nodes, d]. None reads fewer than one."""
        terms: Bools = self.arranged.weights.values.T[self.full_nodes :] != 0
        terms[:, 0] |= ~terms.any(axis=1)
        return terms

    @cached_property
    def sparse(self) -> Ints:
        """How many inputs each sparse node reads."""
        counts: Ints = self.sparse_terms.sum(axis=1)
        return counts

    @cached_property
    def sources(self) -> Array:
        """For each sparse node, the number of its inputs and then their indices. A 0 ends them."""
        listed = np.insert(self.sparse_terms.nonzero()[1], self.sparse.cumsum() - self.sparse, self.sparse)
        return np.append(listed, 0).astype(np.uint8 if self.sparse_terms.shape[1] < 256 else np.uint16)

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        model, precision, kinds = members[0].front.model, members[0].precision, activations(members)
        d, k, lanes = model.front.n_inputs, members[0].width, _cheapest_lanes(members)
        size, (each, code), by_node = np.dtype(precision).itemsize, WEIGHT_COSTS[precision], k <= _MOST_HELD
        flash = 170 + 200 * (len(members) > 1) + (code + 10) * lanes
        flash += (code + 12 + 6 * (size < 4)) * k if by_node else 300 + code * lanes
        flash += 240 * ("tanh" in kinds) + 40 * (len(kinds) - 1) + 100 * any_sparse(members)
        read, test = (d - model.schema.width + len(model.schema.columns), 3) if _skips_zeros(model) else (d, 0)
        instructions = 0
        for emitter in members:
            nodes, terms = len(emitter.member.layer), int(emitter.sparse.sum())
            blocks, full_blocks = -(-nodes // lanes), -(-emitter.full_nodes // lanes)
            flash += 44 + size * (emitter.full_nodes * d + terms + (blocks * k + 1) * lanes) + emitter.sources.nbytes
            flash += 4 * blocks * lanes * (1 + (size == 1)) + 4 * k * (1 + (size < 4))
            activation = (4 if emitter.arranged.activation == "relu" else 29 + k // 4) + 2 * (len(kinds) - 1)
            instructions += full_blocks * (read * lanes * each + d * (4 + test) + 2 * lanes + 15)
            instructions += 14 * emitter.sparse.size + (each + 6) * terms + 30 + 20 * (len(members) > 1) + 9 * k
            instructions += (nodes if by_node else blocks * lanes) * (7 + activation + each * k)
            instructions += blocks * (25 + (3 if by_node else 9 + lanes // 2) * k)
        saved_registers = 4 * min(k, 20) + (24 + k if size < 4 else 0) if by_node else 48
        return Cost(flash, instructions, 48 + 4 * (k + lanes) + saved_registers)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        lanes = _cheapest_lanes(members)
        fields = {
            "lanes": lanes,
            "skip_zeros": _skips_zeros(members[0].front.model),
            "sums_fit_registers": members[0].width <= _MOST_HELD,
        }
        return dense_piece("dense/dense.c", members, fields, [_record(emitter, lanes) for emitter in members])


def activations(members: Sequence[DenseEmitter]) -> set[Activation]:
    return {emitter.arranged.activation for emitter in members}


def any_sparse(members: Sequence[DenseEmitter]) -> bool:
    return any(emitter.sparse.size for emitter in members)


def dense_piece(
    template: str, members: Sequence[DenseEmitter], fields: dict[str, Any], rows: list[dict[str, Any]], *shared: Table
) -> CPiece:
    """The kernel of either arithmetic. `rows` has the first fields of each member's `struct dense`."""
    kinds = activations(members)
    for emitter, row in zip(members, rows, strict=True):
        if any_sparse(members):
            row["sources"] = emitter.sources
        row |= {"n_nodes": np.int16(len(emitter.member.layer)), "full_nodes": np.int16(emitter.full_nodes)}
        if len(kinds) > 1:
            row["is_relu"] = np.int16(emitter.arranged.activation == "relu")
    switches = {
        "any_sparse": any_sparse(members),
        "any_relu": "relu" in kinds,
        "any_tanh": "tanh" in kinds,
        "source_type": c_type(members[0].sources.dtype),
    }
    return CPiece(template, {**fields, **switches}, [*shared, *records("dense_members", "dense", rows)])


def _without_sigmoid(member: Member) -> Member:
    """The same function with tanh nodes. Halving is exact, so rounded weights stay as they were rounded."""
    layer, readout = cast(Dense, member.layer), cast(Linear, member.readout)
    if layer.activation != "sigmoid":
        return member
    beta = readout.beta / 2
    return Member(Dense("tanh", layer.weights / 2, layer.bias / 2), Linear(beta, readout.intercept + beta.sum(axis=0)))


def _skips_zeros(model: Model) -> bool:
    """A column gives only one input that is not 0, so this asks whether a quarter of them usually are."""
    return len(model.schema.columns) < 0.75 * model.front.n_inputs


def _cheapest_lanes(members: Sequence[DenseEmitter]) -> int:
    """A row of a block costs two instructions a lane and a few for the loop. Small members would leave lanes idle."""
    counts = [count for emitter in members for count in (emitter.full_nodes, len(emitter.member.layer))]
    return min((16, 12, 8), key=lambda lanes: sum(-(-count // lanes) for count in counts) * (2 * lanes + 5))


def _blocked(emitter: DenseEmitter, lanes: int) -> Array:
    """The weights in the order in which the kernel reads them. Zeros follow, for rows that are read too wide."""
    weights, beta, full = emitter.arranged.weights.values, emitter.arranged.beta.values, emitter.full_nodes
    beta, parts = np.pad(beta, ((0, -len(beta) % lanes), (0, 0))), []
    for first in range(0, len(beta), lanes):
        end = first + lanes
        sparse = slice(max(first - full, 0), max(end - full, 0))
        parts += [weights[:, first : min(end, full)], weights.T[full:][sparse][emitter.sparse_terms[sparse]]]
        parts.append(beta[first:end].T)
    return np.pad(np.concatenate([part.ravel() for part in parts]), (0, lanes))


def _record(emitter: DenseEmitter, lanes: int) -> dict[str, Array]:
    """The first fields of its `struct dense`."""
    member, padding = emitter.arranged, (0, -len(emitter.member.layer) % lanes)
    arrays = {"weights": _blocked(emitter, lanes), "bias": np.pad(member.bias, padding), "intercept": member.intercept}
    if member.weights.values.dtype == np.int8:
        arrays["node_scale"] = np.pad(member.weights.scales(), padding)
    if member.weights.values.dtype != np.float32:
        arrays["output_scale"] = member.beta.scales()
    return arrays
