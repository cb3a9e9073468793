"""Random filters in integers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self, cast

import numpy as np

from elmedge_exporters.c_text import braced, definition, kernel
from elmedge_exporters.emitters import Cost, CPiece
from elmedge_exporters.integer.fixed import quotient, whole
from elmedge_exporters.integer.window import NODE_ONE, IntegerLinear
from elmedge_exporters.kinds.filters import FiltersEmitter, c_filters, taps_in_reach
from elmedge_runtime.arrays import Ints
from elmedge_runtime.model.filters import MIXED, NODES, RAMPS, TAPS, Filters, respond

_GAIN_BITS, _RESPONSE_ONE, _BLOCK, _STACK_BYTES = 22, 1024, 8, 128


class IntegerFilters(FiltersEmitter, IntegerLinear):
    @cached_property
    def _fixed(self) -> tuple[Ints, Ints]:
        """Each filter's factor [f] and knots [f, NODES]. No response or knot takes more than half of 32 bits."""
        layer, (one, largest, _) = cast(Filters, self.member.layer), self.front.format
        gains = layer.gains * _RESPONSE_ONE / one
        whole(
            gains * np.abs(layer.taps).sum(axis=1) * np.count_nonzero(layer.channels, axis=1) * largest,
            2**30 - _RESPONSE_ONE,
        )
        knots = whole(layer.knots * _RESPONSE_ONE, 2**30 - _RESPONSE_ONE)
        knots[:, RAMPS] = knots[:, RAMPS].clip(1)
        return whole(gains * 2**_GAIN_BITS), knots

    def nodes(self, inputs: Ints) -> Ints:
        layer, (factors, knots), (n, channels, length) = cast(Filters, self.member.layer), self._fixed, inputs.shape
        unit = Filters(layer.taps, np.ones(len(factors)), layer.dilations, layer.channels, layer.knots)
        kernels, nodes = unit.kernels(channels), np.empty((n, *knots.shape), np.int64)
        for run in layer.runs:
            for row, window in enumerate(inputs.astype(float)):
                sums = respond(window[None], kernels[run], int(layer.dilations[run.start]))[:, 0].astype(np.int64)
                responses = sums * factors[run] >> _GAIN_BITS
                ramps = (responses - knots[run, :RAMPS].T[:, None]).clip(-_RESPONSE_ONE, _RESPONSE_ONE - 1)
                nodes[row, run] = np.column_stack([*ramps.sum(axis=1), responses.max(axis=0)])
        nodes[..., :RAMPS] = quotient(nodes[..., :RAMPS] * (NODE_ONE // _RESPONSE_ONE), length)
        sizes = np.abs(nodes[..., RAMPS])
        divisors = sizes + knots[:, RAMPS]
        while (shifts := 4 * (divisors >> 19 > 0)).any():
            sizes, divisors = sizes >> shifts, divisors >> shifts
        nodes[..., RAMPS] = np.sign(nodes[..., RAMPS]) * (sizes * NODE_ONE // divisors)
        return nodes.reshape(n, len(layer))

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        length, k = members[0].front.shape[1], members[0].front.model.schema.n_outputs
        flash, instructions, blocks = 850 + 10 * min(k, 28), 0, -(-length // _BLOCK)
        for one in members:
            layer = cast(Filters, one.member.layer)
            count, mixed = len(layer.taps), int(np.count_nonzero(layer.channels))
            flash += 20 + 8 * k + count * (36 + NODES * k)
            instructions += 20 * taps_in_reach(layer, length, _BLOCK) + mixed * blocks * (12 + 10 * TAPS) + 40 + 15 * k
            instructions += count * (blocks * 90 + 33 * length + 90 + NODES * (6 + 6 * k))
        return Cost(flash, instructions)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables, lines = [], []
        for i, one in enumerate(members):
            layer, name = cast(Filters, one.member.layer), f"filters_{i}"
            readout, pointers = one.c_readout(name)
            tables += [definition(f"struct filter {name}[{len(layer.taps)}]", c_filters(layer, *one._fixed)), *readout]
            lines.append(braced([name, *pointers, str(len(layer.taps))]) + ",")
        tables.append(definition(f"struct filters filters_members[{len(members)}]", lines))
        shape = {"taps": TAPS, "mixed": MIXED, "ramps": RAMPS}
        source = kernel("filters_integer.c", **shape, gain_bits=_GAIN_BITS, tables="\n\n".join(tables))
        flash, instructions = cls.cost(members)
        return CPiece(source, flash, _STACK_BYTES, instructions=instructions)
