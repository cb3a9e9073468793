"""Exporting members whose readout is a distance from clusters, on any of the layers in NODES."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.c_text import array, braced, definition, kernel
from elmedge_exporters.emitters import CPiece, FrontEmitter, GraphInputs, MemberEmitter
from elmedge_exporters.kinds.filters import c_nodes, onnx_nodes
from elmedge_exporters.kinds.summaries import LOG_BYTES, LOG_INSTRUCTIONS, c_statistics, onnx_statistics
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.inputs import Inputs
from elmedge_runtime.model.mixtures import FARTHEST, Mixtures
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.statistics import Statistics

_CODE_BYTES, _RECORD_BYTES, _FRAME_BYTES = 700, 24, 192
_MOST_UNROLLED = 16


class MixturesEmitter(MemberEmitter):
    kernel = "mixtures"

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer, readout = self.member.layer, cast(Mixtures, self.member.readout)
        hidden, (count, _, m) = NODES[layer.kind].onnx(b, layer, name, inputs, self.front), readout.means.shape

        def weights(key: str, *shape: int) -> str:
            return b.constant(getattr(readout, key).reshape(count, *shape), name=f"{name}.{key}")

        # The axes are [mixture, cluster, row, node]. Differences come first, so that no large terms cancel.
        scaled = b.op("Mul", b.op("Sub", hidden, weights("center", 1, 1, m)), weights("scale", 1, 1, m))
        points = b.op("Clip", scaled, b.constant(-FARTHEST), b.constant(FARTHEST))
        away = b.op("Sub", points, weights("means", -1, 1, m))
        if readout.triangles.size:
            away = b.op("MatMul", away, _unpacked(b, b.constant(readout.triangles, name=f"{name}.triangles"), m))
        distances = b.op("Add", b.op("ReduceSumSquare", away, axes=[3]), weights("offsets", -1, 1, 1))
        logs = b.op("Log", b.op("ReduceMin", distances, axes=[1], keepdims=0))
        gain, bias = readout.calibration.T[..., None, None]
        scores = b.op("Mul", logs, b.constant(gain, name=f"{name}.gain"))
        return b.op("ReduceMin", b.op("Add", scores, b.constant(bias, name=f"{name}.bias")), axes=[0], keepdims=0)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        pieces, tables, records, flash = [], [], [], _CODE_BYTES + LOG_BYTES
        instructions = 0
        for i, emitter in enumerate(members):
            member, front = emitter.member, emitter.front
            readout, name = cast(Mixtures, member.readout), f"mixtures_{i}"
            pieces.append(NODES[member.layer.kind].c(member.layer, f"nodes_{i}", front))
            count, clusters, nodes = readout.means.shape
            numbers = {f"{name}_{which}": c_numbers(member, which) for which in range(count)}
            tables += [array("float", table, values) for table, values in numbers.items()]
            shape = (clusters, nodes, int(readout.triangles.size > 0))
            records.append(braced([f"{name}_0", f"{name}_{count - 1}", *map(str, shape)]) + ",")
            flash += sum(values.nbytes for values in numbers.values()) + _RECORD_BYTES + pieces[-1].flash_bytes
            if readout.triangles.size:
                cluster = 16 + (nodes * (nodes + 6) if nodes <= _MOST_UNROLLED else nodes * (5 * nodes // 2 + 16))
            else:
                cluster = 31 + 21 * (nodes // 4) + 7 * (nodes % 4)
            instructions += (
                pieces[-1].instructions + 40 + count * (40 + LOG_INSTRUCTIONS + 18 * nodes + clusters * cluster)
            )
        tables.append(definition(f"struct mixtures mixtures_members[{len(members)}]", records))
        most = max(len(emitter.member.layer) for emitter in members)
        shaped = [len(one.member.layer) for one in members if cast(Mixtures, one.member.readout).triangles.size]
        axes = max(shaped, default=1)
        flash += axes * (4 * axes + 24) * (axes <= _MOST_UNROLLED)
        source = kernel(
            "mixtures.c",
            most_nodes=most,
            axes=axes,
            most_unrolled=_MOST_UNROLLED,
            farthest=f"{FARTHEST}f",
            tables="\n\n".join(tables),
            layers="\n".join(piece.source for piece in pieces),
            calls="\n".join(f"    if (index == {i}) nodes_{i}(inputs, nodes);" for i in range(len(members))),
        )
        return CPiece(
            source,
            flash,
            _FRAME_BYTES + 12 * most + max(piece.stack_bytes for piece in pieces),
            instructions=instructions,
        )


def c_numbers(member: Member, index: int) -> Floats:
    """One mixture as mixtures.c lays it out, in float32."""
    own = cast(Mixtures, member.readout)
    parts = (own.calibration, own.center, own.scale, own.offsets, own.means, own.triangles)
    return np.concatenate([part[index].ravel() for part in parts]).astype(np.float32)


def _unpacked(b: Builder, triangles: str, side: int) -> str:
    """Each Wᵀ [..., side, side] from its triangle, by nodes that are folded when the file is loaded."""
    steps = np.arange(side)
    rows, columns = b.constant(steps[:, None], np.int32), b.constant(steps, np.int32)
    places = b.op("Add", b.constant(steps.cumsum(), np.int32), rows)
    return b.op("Mul", b.op("Gather", triangles, places, axis=2), b.cast(b.op("Not", b.op("Greater", rows, columns))))


def _onnx_inputs(b: Builder, layer: Inputs, name: str, inputs: GraphInputs, front: FrontEmitter) -> str:
    gained = b.op("Mul", inputs.inputs, b.op("Transpose", inputs.gain)) if inputs.gain else inputs.inputs
    return b.op("Add", gained, b.constant(front.offset)) if front.offset.any() else gained


def _c_inputs(layer: Inputs, function: str, front: FrontEmitter) -> CPiece:
    places, offset = front.c_order.astype(np.int16), front.offset[front.c_order].astype(np.float32)
    tables = array("int16_t", f"{function}_places", places) + "\n" + array("float", f"{function}_offset", offset)
    return CPiece(
        kernel("inputs.c", function=function, tables=tables),
        64 + places.nbytes + offset.nbytes,
        instructions=9 * len(places),
    )


def _c_statistics(layer: Statistics, function: str, front: FrontEmitter) -> CPiece:
    piece = c_statistics(layer.summary, f"{function}_channel", front.shape[1])
    source = kernel("statistics.c", summary=piece.source, function=function, width=layer.summary.width)
    return replace(piece, source=source, instructions=front.shape[0] * (piece.instructions + 10))


class _Nodes(NamedTuple):
    onnx: Callable[[Builder, Any, str, GraphInputs, FrontEmitter], str]
    """H [N, m]."""
    c: Callable[[Any, str, FrontEmitter], CPiece]
    """Defines `void FUNCTION(inputs, nodes)`."""


NODES = {
    "inputs": _Nodes(_onnx_inputs, _c_inputs),
    "filters": _Nodes(
        lambda b, layer, name, inputs, front: onnx_nodes(b, layer, name, inputs.inputs, front.shape[0]),
        c_nodes,
    ),
    "statistics": _Nodes(
        lambda b, layer, name, inputs, front: onnx_statistics(b, layer.summary, inputs.inputs, front.shape[1]),
        _c_statistics,
    ),
}
