"""The readout for anomalies: the distance from a layer's nodes to the nearest cluster of healthy rows."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np

from elmedge_exporters.emitters import GraphInputs, ReadoutEmitter
from elmedge_exporters.writing.c_tables import Numbers, Structs
from elmedge_exporters.writing.c_template import LOGF, LOGF_INSTRUCTIONS, Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.mixtures import FARTHEST, Mixtures
from elmedge_runtime.model.model import Member

_CODE_BYTES, _FRAME_BYTES = 700, 96
_BLOCK = 8
"""The nodes of a window that C scales at a time."""
_MOST_UNROLLED = 16
"""While a point fits in an FPU's registers, unrolling makes a weight cost a load and a multiplication."""


class MixturesEmitter(ReadoutEmitter):
    kernel = "mixtures"

    @property
    def readout(self) -> Mixtures:
        return cast(Mixtures, self.member.readout)

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        readout, hidden = self.readout, self.layer.onnx(b, name, inputs)
        count, _, m = readout.means.shape

        def weights(key: str, *shape: int) -> str:
            return b.constant(getattr(readout, key).reshape(count, *shape), name=f"{name}.{key}")

        # The axes are [mixture, cluster, row, node]. Differences come first, so that no large terms cancel.
        scaled = b.op("Mul", b.op("Sub", hidden, weights("center", 1, 1, m)), weights("scale", 1, 1, m))
        points = b.clip(scaled, FARTHEST)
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
        layers = cls.c_layers(members)
        # Each member's trained mixture, and after an update the one that it has learned since.
        mixtures = [
            [
                Numbers(f"mixtures_{index}_{which}", c_numbers(emitter.member, which))
                for which in range(len(emitter.readout.means))
            ]
            for index, emitter in enumerate(members)
        ]
        _, clusters, nodes = np.array([emitter.readout.means.shape for emitter in members], np.int16).T
        ellipsoids = np.array([emitter.readout.triangles.size > 0 for emitter in members])
        records = Structs(
            "mixtures_members",
            "mixtures",
            {
                "trained": [tables[0] for tables in mixtures],
                "latest": [tables[-1] for tables in mixtures],
                "clusters": clusters,
                "nodes": nodes,
                "ellipsoids": ellipsoids.astype(np.int16),
            },
        )
        most_nodes, axes = int(nodes.max()), int(nodes[ellipsoids].max(initial=0))
        unrolled = axes <= _MOST_UNROLLED
        fields = {
            "most_nodes": most_nodes,
            "most_clusters": int(clusters.max()),
            "block": _BLOCK,
            "axes": axes,
            "unrolled": unrolled,
            "any_spheres": not ellipsoids.all(),
            "farthest": FARTHEST,
        }
        deepest = layers.cost.stack_bytes
        if members[0].front.model.schema.window:
            stack = _FRAME_BYTES + 8 * int(clusters.max()) + deepest + 32
        else:
            stack = _FRAME_BYTES + 8 * most_nodes + max(4 * axes, deepest) + 16
        cost = Cost(
            _CODE_BYTES + (axes * (4 * axes + 24) if unrolled else 0),
            layers.cost.instructions + sum(emitter._instructions() for emitter in members),
            stack,
        )
        tables = [*(table for tables in mixtures for table in tables), records]
        needs = [LOGF, CPiece("mixtures/consumer.c", fields), layers]
        return CPiece("mixtures/mixtures.c", fields, tables, cost, needs)

    def _instructions(self) -> int:
        count, clusters, nodes = map(int, self.readout.means.shape)
        if self.front.model.schema.window:
            blocks = self.layer.blocks * -(-nodes // (self.layer.blocks * _BLOCK))
            measuring = blocks * (50 + 13 * clusters) + nodes * (17 + 6 * clusters)
            return 80 + count * (30 + LOGF_INSTRUCTIONS + 12 * clusters + measuring)
        if not self.readout.triangles.size:
            cluster = 31 + 21 * (nodes // 4) + 7 * (nodes % 4)
        elif nodes <= _MOST_UNROLLED:
            cluster = 16 + nodes * (nodes + 6)
        else:
            cluster = 16 + nodes * (5 * nodes // 2 + 16)
        return 40 + 5 * nodes + count * (40 + LOGF_INSTRUCTIONS + 18 * nodes + clusters * cluster)


def c_numbers(member: Member, index: int) -> Floats:
    """One mixture as mixtures.c lays it out, in float32."""
    readout = cast(Mixtures, member.readout)
    parts = (readout.calibration, readout.center, readout.scale, readout.offsets, readout.means, readout.triangles)
    return np.concatenate([part[index].ravel() for part in parts]).astype(np.float32)


def _unpacked(b: Builder, triangles: str, side: int) -> str:
    """Each Wᵀ [..., side, side] from its triangle, by nodes that are folded when the file is loaded."""
    steps = np.arange(side)
    rows, columns = b.constant(steps[:, None], np.int32), b.constant(steps, np.int32)
    places = b.op("Add", b.constant(steps.cumsum(), np.int32), rows)
    return b.op("Mul", b.op("Gather", triangles, places, axis=2), b.cast(b.op("Not", b.op("Greater", rows, columns))))
