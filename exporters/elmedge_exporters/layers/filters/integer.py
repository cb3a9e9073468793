"""Random filters in integers."""

from functools import cached_property

import numpy as np

from elmedge_exporters.c_template import Cost, CPiece
from elmedge_exporters.emitters import IntegerLayer
from elmedge_exporters.fixed_point import NODE_ONE, quotient, to_integers
from elmedge_exporters.fronts.window.integer import IntegerWindow
from elmedge_exporters.layers.filters import BLOCK, HERE, FiltersEmitter
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.filters import RAMPS, TAPS, Filters, respond

_GAIN_BITS, _RESPONSE_ONE, _LANES = 22, 1024, 8


class IntegerFilters(FiltersEmitter, IntegerLayer[Filters]):
    front: IntegerWindow

    @cached_property
    def _fixed(self) -> tuple[Ints, Ints]:
        """Each filter's factor [f] and knots [f, NODES]. No response or knot takes more than half of 32 bits."""
        layer, (unit, largest) = self.layer, self.front.format
        gains = layer.gains * _RESPONSE_ONE / unit
        to_integers(
            gains * np.abs(layer.taps).sum(axis=1) * np.count_nonzero(layer.channels, axis=1) * largest,
            2**30 - _RESPONSE_ONE,
        )
        knots = to_integers(layer.knots * _RESPONSE_ONE, 2**30 - _RESPONSE_ONE)
        knots[:, RAMPS] = knots[:, RAMPS].clip(1)
        return to_integers(gains * 2**_GAIN_BITS), knots

    def __call__(self, inputs: Ints) -> Ints:
        layer, (factors, knots), (n, channels, length) = self.layer, self._fixed, inputs.shape
        plain = Filters(layer.taps, np.ones(len(factors)), layer.dilations, layer.channels, layer.knots)
        kernels, nodes = plain.kernels(channels), np.empty((n, *knots.shape), np.int64)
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

    def c_numbers(self) -> dict[str, Array]:
        factors, knots = self._fixed
        return {"factor": factors.astype(np.int32), "knots": knots.astype(np.int32)}

    def c_pool(self, fields: dict[str, object]) -> CPiece:
        instructions = 80 * len(self.layer.taps)
        for count, pooled in self.pooled:
            size = pooled.end - pooled.first
            blocks = -(-size // BLOCK) * 55 + -(-size // _LANES) * (62 + 7 * TAPS)
            instructions += count * (18 * pooled.taps_in_reach(_LANES) + blocks + 22 * size)
        return CPiece(
            HERE / "pool_integer.c",
            {**fields, "gain_bits": _GAIN_BITS},
            cost=Cost(600, instructions, 170 + 60 * self.in_pieces),
        )
