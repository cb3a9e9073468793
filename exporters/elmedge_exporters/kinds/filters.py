"""Exporting random filters with a linear readout."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np

from elmedge_exporters.c_text import braced, definition, kernel, number_literals
from elmedge_exporters.emitters import CPiece, GraphInputs, MemberEmitter
from elmedge_exporters.kinds.linear import c_readout, onnx_readout
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.model.filters import MIXED, RAMPS, TAPS, Filters

_CODE_BYTES, _FILTER_BYTES, _RECORD_BYTES, _STACK_BYTES = 1792, 36, 20, 256


class FiltersEmitter(MemberEmitter):
    kernel = "filters"

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer = cast(Filters, self.member.layer)
        return onnx_readout(b, self, name, onnx_nodes(b, layer, name, inputs.inputs, self.front.shape[0]))

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        tables, records, flash = [], [], _CODE_BYTES
        for i, emitter in enumerate(members):
            layer, name = cast(Filters, emitter.member.layer), f"filters_{i}"
            readout, pointers, size = c_readout(emitter, name)
            tables += [definition(f"struct filter {name}[{len(layer.taps)}]", _c_filters(layer)), *readout]
            records.append(braced([name, *pointers, str(len(layer.taps))]) + ",")
            flash += size + _RECORD_BYTES + _FILTER_BYTES * len(layer.taps)
        tables.append(definition(f"struct filters filters_members[{len(members)}]", records))
        source = kernel("filters.c", filter_nodes=_filter_nodes(), tables="\n\n".join(tables))
        return CPiece(source, flash, _STACK_BYTES)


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
    peaks = b.op("Div", b.op("ReduceMax", joined, axes=[2]), b.narrow(layer.knots[:, RAMPS:], f"{name}.peaks"))
    return b.op("Flatten", b.op("Concat", ramps, b.op("Softsign", peaks), axis=2))


def c_nodes(layer: Filters, function: str) -> CPiece:
    """Defines `void FUNCTION(inputs, nodes)`, for a readout that needs them all at once. A file may have one."""
    table = definition(f"struct filter {function}_filters[{len(layer.taps)}]", _c_filters(layer))
    source = kernel(
        "all_filters.c", filter_nodes=_filter_nodes(), function=function, table=table, count=len(layer.taps)
    )
    return CPiece(source, _CODE_BYTES + _FILTER_BYTES * len(layer.taps), _STACK_BYTES)


def _filter_nodes() -> str:
    return kernel("filter_nodes.c", taps=TAPS, mixed=MIXED, ramps=RAMPS)


def _c_filters(layer: Filters) -> list[str]:
    gains, knots = number_literals(layer.gains.astype(np.float32)), layer.knots.astype(np.float32)
    return [
        braced([gain, braced(number_literals(own)), str(dilation), braced(map(str, taps)), braced(map(str, mixed))])
        + ","
        for gain, own, dilation, taps, mixed in zip(
            gains, knots, layer.dilations, layer.taps, layer.channels, strict=True
        )
    ]
