"""Exporting receptive fields on mel frames."""

import numpy as np

from elmedge_exporters.emitters import GraphInputs
from elmedge_exporters.fronts.sound import FrameStep, Kept, SoundLayer, against_loudest, onnx_weights
from elmedge_exporters.writing.c_tables import Numbers, Structs, records
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.model.mel import BANDS, DEPTH, TILE
from elmedge_runtime.model.receptive import CEPSTRA, COSINES, LEAST_EXCESS, LEVEL_GAIN, QUIET_PENALTY, Fields

_NODE_BLOCK = 8
_KERNEL = CPiece("fields/pooling.c", {"quiet_penalty": QUIET_PENALTY}, cost=Cost(700))
MATCH_PATTERNS = CPiece("fields/matching.c", {"tile": TILE}, cost=Cost(300))
_REMEMBER_FRAME = CPiece(
    "fields/patches.c",
    {"cepstra": CEPSTRA, "level_gain": LEVEL_GAIN},
    [Numbers("cepstral_cosines", COSINES[: BANDS // 2].astype(np.float32))],
    Cost(700, 750),  # for one frame
    [MATCH_PATTERNS],
)


class FieldsEmitter(SoundLayer[Fields]):
    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer = self.layer
        patches, levels = self._onnx_patches(b, inputs.inputs)
        kernels = b.op("Mul", b.narrow(layer.patterns.T, f"{name}.patterns"), b.narrow(layer.gains, f"{name}.gains"))
        responses = b.op("Sub", b.op("MatMul", patches, kernels), b.narrow(layer.knots, f"{name}.knots"))
        peaks = b.op("ReduceMax", b.op("Add", responses, b.op("Mul", levels, QUIET_PENALTY)), axes=[1])
        excess = b.op("MatMul", onnx_weights(b, levels), b.op("Relu", responses))
        roots = b.op("Sqrt", b.op("Add", excess, LEAST_EXCESS))
        nodes = b.op("Transpose", b.op("Concat", peaks, roots, axis=1), perm=[0, 2, 1])
        centred = b.op("Sub", nodes, b.narrow(layer.centers, f"{name}.centers"))
        return b.op("Flatten", b.op("Mul", centred, b.narrow(layer.scales, f"{name}.scales")))

    def _onnx_patches(self, b: Builder, logs: str) -> tuple[str, str]:
        """The patches [N, places, width], and their levels [N, places, 1] against the loudest's."""
        patch, levels = self.layer.patch, b.op("ReduceMax", logs, axes=[2])
        steps = b.op("Mul", b.unsqueeze(b.count(BANDS, first=0.5)), b.count(CEPSTRA))
        angles = b.op("Mul", b.op("Mod", steps, 2 * BANDS, fmod=1), np.pi / BANDS)
        cosines = b.op("Mul", b.op("Cos", angles), BANDS**-0.5)
        cepstra = b.op("MatMul", b.op("Sub", logs, b.op("Sub", levels, DEPTH / 2)), cosines)
        skipped = self._first_age - patch.span
        starts = b.unsqueeze(b.count(self.front.frames - self._first_age + 1, first=skipped))
        places = b.cast(b.op("Add", starts, b.narrow(patch.spacing * np.arange(patch.taps))), np.int64)
        tap_levels = b.op("Gather", levels, places, axis=1)
        falls = b.op("Mul", b.clip(against_loudest(b, tap_levels, 2), DEPTH), LEVEL_GAIN)
        patches = b.op("Concat", b.op("Gather", cepstra, places, axis=1), falls, axis=3)
        patch_levels = b.op("ReduceMax", tap_levels, axes=[2], keepdims=0)
        return b.op("Reshape", patches, b.ints(0, 0, patch.width)), against_loudest(b, patch_levels, 1)

    @property
    def _first_age(self) -> int:
        """The frames that a window has had when its first patch is complete."""
        return int(self.layer.patch.places(self.front.frames)[0, -1]) + 1

    @property
    def _count(self) -> int:
        return len(self.layer.gains)

    @property
    def _pooled(self) -> int:
        """The fields, with empty ones to fill the last tile."""
        return self._count + -self._count % TILE

    def _padded(self, values: Array) -> Array:
        return np.pad(values, [(0, self._pooled - self._count), *[(0, 0)] * (values.ndim - 1)])

    @property
    def blocks(self) -> int:
        return -(-self._count // _NODE_BLOCK)

    def frame_step(self, name: str) -> FrameStep:
        layer, patch, pooled = self.layer, self.layer.patch, self._pooled
        tiles = self._padded(layer.patterns).reshape(-1, TILE, patch.width).transpose(0, 2, 1)
        numbers = {"gain": self._padded(layer.gains), "knot": self._padded(layer.knots)}
        fields = Structs("", "field", {key: values.astype(np.float32) for key, values in numbers.items()})
        shape = {"count": pooled, "taps": patch.taps, "spacing": patch.spacing, "first_age": self._first_age}
        record = {"patterns": tiles.astype(np.int8), "fields": fields, **{key: np.int32(n) for key, n in shape.items()}}
        instructions = sum(
            TILE * (60 + 95 * patch.taps) + pooled * (8.4 * patch.width + 68 + 15 * windows)
            for windows in self._open_at_each_tile()
        )
        piece = CPiece(
            "fields/layer_pooling.c",
            {"layer": name, "first_age": self._first_age},
            records(f"{name}_shape", "field_layer", [record]),
            Cost(120, int(instructions) + 30 * self.front.frames_for_an_answer, 320),
            [_KERNEL],
        )
        history = Kept("history", (patch.span + TILE - 1) * (CEPSTRA + 2))
        kept = [history, Kept("newest_row", 1, "int32"), Kept(f"{name}_pending", 1, "int32")]
        shared = "remember_frame", _REMEMBER_FRAME
        return FrameStep(piece, kept, self._first_age, pooled + 1, pooled + 1, TILE * patch.width, shared)

    def _open_at_each_tile(self) -> list[int]:
        """How many windows each tile of one stride is added to, as `must_pool` cuts them."""
        front, first_age, windows, pending = self.front, self._first_age, [], 0
        for age in range(max(first_age, front.frames - front.stride_frames + 1), front.frames + 1):
            pending += 1
            if pending == TILE or age == front.frames or (age - first_age + 1) % front.stride_frames == 0:
                windows.append((age - first_age) // front.stride_frames + 1)
                pending = 0
        return windows

    def c(self, name: str) -> CPiece:
        scaling = {"centers": self.layer.centers.astype(np.float32), "scales": self.layer.scales.astype(np.float32)}
        kernel = CPiece("fields/nodes.c", {"block": _NODE_BLOCK, "least_excess": LEAST_EXCESS}, cost=Cost(230))
        return CPiece(
            "fields/layer.c",
            {"layer": name, "count": self._count, "pooled": self._pooled},
            [Structs(f"{name}_scaling", "field_scaling", scaling)],
            Cost(30, 30 * self._count + 20 * self.blocks, 8 * _NODE_BLOCK + 160),
            [kernel],
        )
