"""Exporting random filters with a linear readout."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np

from elmedge_exporters.c_text import braced, definition, kernel, number_literals
from elmedge_exporters.emitters import WEIGHT_COSTS, Cost, CPiece, FrontEmitter, GraphInputs, MemberEmitter
from elmedge_exporters.kinds.linear import c_readout, onnx_readout
from elmedge_exporters.kinds.window import WindowEmitter
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.model.filters import MIXED, NODES, RAMPS, TAPS, Filters

_CODE_BYTES, _FILTER_BYTES, _STACK_BYTES = 1350, 36, 256


class FiltersEmitter(MemberEmitter):
    kernel = "filters"

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer = cast(Filters, self.member.layer)
        return onnx_readout(b, self, name, onnx_nodes(b, layer, name, inputs.inputs, self.front.shape[0]))

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        front, precision = members[0].front, members[0].precision
        k, (each, code) = front.model.schema.n_outputs, WEIGHT_COSTS[precision]
        flash, instructions = _CODE_BYTES + 200 + NODES * code, 0
        for one in members:
            layer = cast(Filters, one.member.layer)
            flash += 24 + 8 * k + _FILTER_BYTES * len(layer.taps) + len(layer) * k * np.dtype(precision).itemsize
            instructions += _instructions(layer, front) + len(layer.taps) * k * (12 + NODES * (each + 5)) + 40 + 12 * k
        return Cost(flash, instructions)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables, records = [], []
        for i, emitter in enumerate(members):
            layer, name = cast(Filters, emitter.member.layer), f"filters_{i}"
            readout, pointers = c_readout(emitter, name)
            tables += [definition(f"struct filter {name}[{len(layer.taps)}]", _c_float_filters(layer)), *readout]
            records.append(braced([name, *pointers, str(len(layer.taps))]) + ",")
        tables.append(definition(f"struct filters filters_members[{len(members)}]", records))
        source = kernel("filters.c", filter_nodes=_filter_nodes(), tables="\n\n".join(tables))
        flash, instructions = cls.cost(members)
        return CPiece(source, flash, _STACK_BYTES, instructions=instructions)


def taps_in_reach(layer: Filters, length: int, block: int) -> int:
    """How many times a tap on one channel meets a block of the window, over all the filters."""
    places = np.arange(0, length, block)[:, None, None] + np.outer(layer.dilations, np.arange(TAPS) - TAPS // 2)
    met = ((places > -block) & (places < length)).sum(axis=(0, 2))
    return int(met @ np.count_nonzero(layer.channels, axis=1))


def _instructions(layer: Filters, front: FrontEmitter) -> int:
    """For the nodes alone."""
    length, block = front.shape[1], cast(WindowEmitter, front).gap
    blocks, mixed = -(-length // block), int(np.count_nonzero(layer.channels))
    responding = (2 * block + 5) * taps_in_reach(layer, length, block) + mixed * (70 + blocks * (8 + 7 * TAPS))
    return responding + len(layer.taps) * (100 + blocks * (60 + 32 * block))


def onnx_nodes(b: Builder, layer: Filters, name: str, inputs: str, channels: int) -> str:
    """H [N, m] from inputs [N, channels, length]. The kernels are built from their factors when the file is loaded."""
    kernels = b.op(
        "Mul", b.narrow(layer.taps[:, None], f"{name}.taps"), b.narrow(layer.gains[:, None, None], f"{name}.gains")
    )
    if (layer.channels != [1] + [0] * (MIXED - 1)).any() or channels > 1:
        chosen = b.narrow(layer.channels[..., None, None], f"{name}.channels")
        matches = b.op("Equal", b.op("Abs", chosen), b.op("Unsqueeze", b.count(channels, first=1), b.ints(1)))
        signs = b.op("ReduceSum", b.op("Mul", b.cast(matches), b.op("Sign", chosen)), b.ints(1), keepdims=0)
        kernels = b.op("Mul", kernels, signs)
    sizes = b.ints(*(run.stop - run.start for run in layer.runs))
    groups = b.op_many("Split", (kernels, sizes), [b.fresh_name() for _ in layer.runs])
    responses = [
        b.op("Conv", inputs, group, dilations=[dilation], pads=[TAPS // 2 * dilation] * 2)
        for group, dilation in zip(groups, (int(layer.dilations[run.start]) for run in layer.runs), strict=True)
    ]
    joined = b.op("Concat", *responses, axis=1)
    shifted = b.op("Sub", b.op("Unsqueeze", joined, b.ints(2)), b.narrow(layer.knots[:, :RAMPS, None], f"{name}.knots"))
    ramps = b.op("ReduceMean", b.clip(shifted, 1), axes=[3], keepdims=0)
    peaks = b.op("ReduceMax", joined, axes=[2])
    # Not Div and then Softsign, which OpenVINO fuses wrongly.
    squashed = b.op("Div", peaks, b.op("Add", b.op("Abs", peaks), b.narrow(layer.knots[:, RAMPS:], f"{name}.peaks")))
    return b.op("Flatten", b.op("Concat", ramps, squashed, axis=2))


def c_nodes(layer: Filters, function: str, front: FrontEmitter) -> CPiece:
    """Defines `void FUNCTION(inputs, nodes)`, for a readout that needs them all at once. A file may have one."""
    table = definition(f"struct filter {function}_filters[{len(layer.taps)}]", _c_float_filters(layer))
    source = kernel(
        "all_filters.c", filter_nodes=_filter_nodes(), function=function, table=table, count=len(layer.taps)
    )
    return CPiece(
        source, _CODE_BYTES + _FILTER_BYTES * len(layer.taps), _STACK_BYTES, instructions=_instructions(layer, front)
    )


def _filter_nodes() -> str:
    return kernel("filter_nodes.c", taps=TAPS, mixed=MIXED, ramps=RAMPS)


def _c_float_filters(layer: Filters) -> list[str]:
    return c_filters(layer, layer.gains.astype(np.float32), layer.knots.astype(np.float32))


def c_filters(layer: Filters, gains: Array, knots: Array) -> list[str]:
    """The lines of a table of `struct filter`, with gains [f] and knots [f, NODES] as C holds them."""
    return [
        braced([gain, braced(number_literals(own)), str(dilation), braced(map(str, taps)), braced(map(str, mixed))])
        + ","
        for gain, own, dilation, taps, mixed in zip(
            number_literals(gains), knots, layer.dilations, layer.taps, layer.channels, strict=True
        )
    ]
