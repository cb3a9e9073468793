"""A dense member in integers: int8 weights on int16 inputs and nodes, summed in 32 bits."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from elmedge_exporters.emitters import IntegerMember
from elmedge_exporters.fixed_point import (
    FACTOR_BITS,
    LARGEST,
    LARGEST_OUTPUT,
    OUTPUT_BITS,
    product,
    rescaling,
    to_integers,
)
from elmedge_exporters.fronts.row import IntegerRow
from elmedge_exporters.fused.dense import DenseEmitter, activations, any_sparse, dense_piece
from elmedge_exporters.readouts.linear import rescalings
from elmedge_exporters.writing.c_tables import Numbers, Structs
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_runtime.arrays import Array, Floats, Ints

_MOST_UNROLLED = 36
# tanh is a table of 128 stretches from -4 to 4, each of 64 steps.
_TANH_STEP = 2.0**-10


class _Fixed(NamedTuple):
    """A node is activated(sum·factor >> 32), where its sum begins at its bias."""

    weights: Ints  # [d, m]
    bias: Ints  # [m]
    factors: Ints  # [m]
    output_factors: Ints  # [k]
    intercept: Ints  # [k]


class IntegerDense(DenseEmitter, IntegerMember):
    front: IntegerRow
    together = 2

    @property
    def _largest_node(self) -> int:
        """The same for all of a model's members, and small enough for the largest to sum them."""
        layers = [member.layer for member in (self.member, *self.front.model.members)]
        most = max(len(layer) for layer in layers if layer.kind == self.member.layer.kind)
        return min(32767, (1 << int(math.log2(LARGEST / (127 * most)))) - 1)

    @property
    def _tanh_table(self) -> Ints:
        return to_integers(np.tanh(np.linspace(-4, 4, 129)) * self._largest_node)

    @cached_property
    def _fixed(self) -> _Fixed:
        member, largest, step = self.arranged, self._largest_node, 1 / self.front.format.unit
        weights, bias, beta = member.weights.widened(), member.bias.astype(float), member.beta
        # A node that its bias swamps gets a coarser unit, so that the bias takes no more than half of the sum.
        units = np.maximum(np.abs(weights).max(axis=0) / 127 * step, np.abs(bias) / 2**29).clip(1e-30)
        sum_step, node_step = _TANH_STEP, 1 / largest
        if member.activation == "relu":
            # Nodes stop at what a far row would give, or sooner if outputs could then overflow.
            far = max(self.front.format.largest * step, 4 * math.sqrt(len(weights)))
            top = (np.abs(bias) + far * np.linalg.norm(weights, axis=0)).max()
            top = min(top, 0.9 * LARGEST_OUTPUT / 2**OUTPUT_BITS / (np.abs(beta.widened()).sum(axis=0).max() + 1e-30))
            sum_step = node_step = max(top / largest, 2 * units.max())
        peaks = np.abs(beta.values.astype(np.int64)).sum(axis=0) * largest
        rounding_bias = (bias + sum_step / 2) / units  # The half makes the shift round.
        return _Fixed(
            to_integers(weights * step / units),
            to_integers(rounding_bias.clip(1 - 2**30, 2**30 - 1)),
            to_integers(np.minimum(units / sum_step * 2**32, LARGEST)),
            *rescaling(beta.scales().astype(float) * node_step, member.intercept.astype(float), peaks, FACTOR_BITS),
        )

    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        fixed = self._fixed
        z = (product(inputs, fixed.weights) + fixed.bias) * fixed.factors >> 32
        if self.arranged.activation == "relu":
            hidden = z.clip(0, self._largest_node)
        else:
            table, (stretch, along) = self._tanh_table, np.divmod((z + 4096).clip(0, 8191), 64)
            hidden = table[stretch] + (np.diff(table)[stretch] * along >> 6)
        outputs: Ints = product(hidden, self.arranged.beta.values) * fixed.output_factors >> FACTOR_BITS
        return outputs + fixed.intercept

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        model, block, kinds = members[0].front.model, _cheapest_block(members), activations(members)
        groups, pairs = -(-model.front.n_inputs // 4), -(-members[0].width // 2)
        looped = 4 * groups > _MOST_UNROLLED
        written = 4 + _MOST_UNROLLED // 4 - (_MOST_UNROLLED // 4 - groups) % 4 if looped else groups
        flash = (
            280
            + 140 * (len(members) > 1)
            + 42 * (written + block // 4)
            + 8 * min(pairs, 14)
            + 420 * ("tanh" in kinds)
            + 80 * (len(kinds) - 1)
        )
        flash += 100 * any_sparse(members)
        instructions = 0.0
        for emitter in members:
            nodes, terms, blocks = (
                len(emitter.member.layer),
                int(emitter.sparse.sum()),
                -(-len(emitter.member.layer) // block),
            )
            flash += 36 + 8 * nodes + 16 * pairs + emitter.full_nodes * 4 * groups + blocks * block * 2 * pairs
            flash += terms + emitter.sources.nbytes
            activation = (4 if emitter.arranged.activation == "relu" else 14) + 2 * (len(kinds) - 1)
            instructions += (
                emitter.full_nodes * (groups * (5 + 0.5 * looped) + 3) + 10 * emitter.sparse.size + 7 * terms
            )
            instructions += (
                nodes * activation
                + blocks * (30 + pairs * (2.5 * block + 6))
                + 20
                + 50 * (len(members) > 1)
                + 30 * pairs
            )
        return Cost(flash, math.ceil(instructions), 10 * pairs + 2 * block + 24)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        block = _cheapest_block(members)
        rows = [emitter._record(block, any_sparse(members)) for emitter in members]
        tanh_table = Numbers("tanh_table", members[0]._tanh_table.astype(np.int16))
        fields = {
            "block": block,
            "node_bits": members[0]._largest_node.bit_length(),
            "most_unrolled": _MOST_UNROLLED,
            "long_rows": members[0].front.c_inputs > _MOST_UNROLLED,
        }
        shared = [tanh_table] if "tanh" in activations(members) else []
        return dense_piece("dense/dense_integer.c", members, fields, rows, *shared)

    def _record(self, block: int, with_sparse: bool) -> dict[str, Any]:
        """The first fields of its `struct dense`."""
        fixed, full, rows = self._fixed, self.full_nodes, []
        for first in range(0, len(fixed.bias), block):
            rows.append(_interleaved(fixed.weights.T[first : min(first + block, full)], 4))
            rows.append(_interleaved(self.arranged.beta.values[first : first + block].T, block))
        nodes = {"bias": fixed.bias.astype(np.int32), "factor": fixed.factors.astype(np.int32)}
        record: dict[str, Any] = {
            "weights": Numbers("", np.concatenate(rows).astype(np.int8), word_aligned=True),
            "nodes": Structs("", "node", nodes),
            "outputs": rescalings(fixed.output_factors, fixed.intercept),
        }
        if with_sparse:  # C has no empty arrays.
            record["sparse_weights"] = np.append(fixed.weights.T[full:][self.sparse_terms], 0).astype(np.int8)
        return record


def _cheapest_block(members: Sequence[IntegerDense]) -> int:
    """A wide block spreads the cost of its loops, and the last one's idle nodes are paid for."""
    nodes = [len(emitter.member.layer) for emitter in members]
    return min(range(8, 37, 4), key=lambda block: sum(-(-count // block) for count in nodes) * (block + 3))


def _interleaved(rows: Array, multiple: int) -> Array:
    """Rows [r, c], padded to pairs and to a multiple of columns, in the order that add_four reads."""
    padded = np.pad(rows, ((0, len(rows) % 2), (0, -rows.shape[1] % multiple)))
    return padded.reshape(-1, 2, padded.shape[1] // 4, 2, 2).transpose(0, 2, 1, 4, 3).ravel()
