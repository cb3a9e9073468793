"""Random filters in integers."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from elmedge_exporters.emitters import IntegerLayer
from elmedge_exporters.fixed_point import NODE_ONE, quotient, to_integers
from elmedge_exporters.fronts.window import IntegerWindow
from elmedge_exporters.layers.filters import FiltersEmitter
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.filters import Filters, respond

LEAST_INTEGER_FLOOR = 2.0**-10
"""Half a step of the coarsest integer inputs."""
_GAIN_BITS, _RESPONSE_ONE = 22, 1024
_BLOCK, _RUN = 8, 32
_VIEW_BITS, _VIEW_REACH = 18, 64


def is_too_fine(layer: Filters, channels: int) -> bool:
    """Whether it learned from the shape of windows that are too quiet for integer inputs to show."""
    return layer.views(channels) > 1 and layer.floor < LEAST_INTEGER_FLOOR


class IntegerFilters(FiltersEmitter, IntegerLayer[Filters]):
    front: IntegerWindow
    view_instructions = (0, 20, 23)

    @property
    def block(self) -> int:
        return _BLOCK

    @cached_property
    def _fixed(self) -> tuple[Ints, Ints]:
        """Each filter's factor [f] and knots [f, nodes]. No response or knot takes more than half of 32 bits."""
        layer, (unit, largest) = self.layer, self.front.format
        gains = layer.gains * _RESPONSE_ONE / unit
        views = (np.abs(layer.channels) - 1) // self.front.shape[0]
        reach = np.choose(views + 1, [0, largest, _VIEW_REACH * unit, unit]).sum(axis=1)
        to_integers(gains * np.abs(layer.taps).sum(axis=1) * reach, 2**30 - _RESPONSE_ONE)
        knots = to_integers(layer.knots * _RESPONSE_ONE, 2**30 - _RESPONSE_ONE)
        knots[:, layer.ramps :] = knots[:, layer.ramps :].clip(1)
        return to_integers(gains * 2**_GAIN_BITS), knots

    @property
    def least_deviation(self) -> int:
        """In sixteenths of an input."""
        return max(1, round(16 * self.layer.floor * self.front.format.unit))

    def __call__(self, inputs: Ints) -> Ints:
        layer, (factors, knots), signals = self.layer, self._fixed, self._viewed(inputs)
        (n, channels, length), ramps = signals.shape, layer.ramps
        kernels = replace(layer, gains=np.ones(len(factors))).kernels(channels)
        nodes = np.empty((n, *knots.shape), np.int64)
        for run in layer.runs:
            for row, window in enumerate(signals.astype(float)):
                sums = respond(window[None], kernels[run], int(layer.dilations[run.start]))[:, 0].astype(np.int64)
                responses = sums * factors[run] >> _GAIN_BITS
                heights = (responses - knots[run, :ramps].T[:, None]).clip(-_RESPONSE_ONE, _RESPONSE_ONE - 1)
                peaks = [responses.max(axis=0), -responses.min(axis=0)][: layer.peaks]
                nodes[row, run] = np.column_stack([*heights.sum(axis=1), *peaks])
        nodes[..., :ramps] = quotient(nodes[..., :ramps] * (NODE_ONE // _RESPONSE_ONE), length)
        signs, sizes = np.sign(nodes[..., ramps:]), np.abs(nodes[..., ramps:])
        divisors = sizes + knots[:, ramps:]
        while (shifts := 4 * (divisors >> 19 > 0)).any():
            sizes, divisors = sizes >> shifts, divisors >> shifts
        shares = signs * (sizes * NODE_ONE // divisors)
        nodes[..., ramps:] = shares if layer.peaks == 1 else 2 * shares.clip(0) - NODE_ONE
        return nodes.reshape(n, len(layer))

    def _viewed(self, inputs: Ints) -> Ints:
        """As views.c gives them, [n, views·channels, length]."""
        (n, channels, _), length, step, unit = inputs.shape, self.length, self.layer.step, self.front.format.unit
        runs = inputs[..., : length * step].reshape(n, channels, length, step)
        plain = quotient(runs.sum(axis=3), step)
        if (views := self.layer.views(channels)) == 1:
            return plain
        moved = quotient((runs - inputs[..., :1, None]).sum(axis=3), step)
        moved = moved - moved[..., :1]
        sums = moved.sum(axis=2, keepdims=True)
        distances = np.abs(moved - quotient(sums, length)).sum(axis=2, keepdims=True)
        away = 16 * moved - quotient(16 * sums, length)
        factors = (unit << _VIEW_BITS) // (16 * distances // length + self.least_deviation)
        scaled = np.minimum(np.abs(away) * factors >> _VIEW_BITS, _VIEW_REACH * unit)
        squashed = unit - unit**2 // (unit + scaled)
        return np.concatenate([plain, np.sign(away) * scaled, np.sign(away) * squashed][:views], axis=1)

    def c_numbers(self) -> dict[str, Array]:
        factors, knots = self._fixed
        return {"factor": factors.astype(np.int32), "knots": knots.astype(np.int32)}

    def c_view_fields(self) -> dict[str, object]:
        return {"unit": self.front.format.unit, "factor_bits": _VIEW_BITS, "reach": _VIEW_REACH}

    def c_pool(self, fields: dict[str, object]) -> CPiece:
        (calls, blocks, taps), count = self.work, len(self.layer.taps)
        instructions = count * (100 + self.length * (12 + 3 * self.layer.ramps)) + 90 * calls
        instructions += 18 * taps + 80 * blocks
        cost = Cost(420, instructions, 4 * _RUN + 130)
        return CPiece("filters/pool_integer.c", {**fields, "gain_bits": _GAIN_BITS, "run": _RUN}, cost=cost)
