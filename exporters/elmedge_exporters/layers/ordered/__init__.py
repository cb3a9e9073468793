"""Exporting the layer of ordered parts."""

from typing import Any

import numpy as np

from elmedge_exporters.emitters import GraphInputs
from elmedge_exporters.fronts.sound import FrameStep, Kept, SoundLayer
from elmedge_exporters.layers.fields import MATCH_PATTERNS
from elmedge_exporters.writing.c_tables import Numbers, Structs, records
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.mel import BANDS, TILE
from elmedge_runtime.model.ordered import BEND, CEPSTRA, NO_PATH, ROOT_COSINES, TAPS, OrderedParts

_PATCH = TAPS * CEPSTRA
# The costs are fitted to what tests/devices/test_sound.py measures.
_REMEMBER_PLACE = CPiece(
    "ordered/places.c",
    {"cepstra": CEPSTRA, "taps": TAPS},
    [Numbers("root_cosines", ROOT_COSINES.astype(np.float32))],
    Cost(700, 1_000),
    [MATCH_PATTERNS],
)
_SCORE_PARTS = CPiece("ordered/parts.c", {"bend": BEND}, cost=Cost(900))


class OrderedPartsEmitter(SoundLayer[OrderedParts]):
    @property
    def _places(self) -> int:
        """Those of a window at which a patch can begin."""
        return self.front.frames // 2 - TAPS + 1

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer, logits = self.layer, self._onnx_patches(b, inputs.inputs)
        stored = {key: b.narrow(values, f"{name}.{key}") for key, values in layer.arrays().items() if key != "gaps"}
        for key in ("projection", "patterns"):
            logits = b.op("MatMul", logits, stored[key])
        logits = b.op("MatMul", b.op("Relu", b.op("Add", logits, stored["knots"])), stored["part_beta"])
        logits = b.op("Add", b.op("Mul", logits, stored["gains"]), stored["offsets"])
        twice = b.op("Sub", logits, b.op("Sqrt", b.op("Add", b.op("Mul", logits, logits), BEND)))
        parts = b.op_many("Split", (b.op("Transpose", twice, perm=[0, 2, 1]),), len(layer.gaps), axis=1)
        nodes, no_path = [], b.constant(2 * NO_PATH)
        for word in layer.words:
            total, *others = parts[word]
            for part, (least, most) in zip(others, layer.gaps[word][1:].tolist(), strict=True):
                earlier = b.op("Pad", total, b.ints(0, 0, most, 0, 0, -least), no_path)
                total = b.op("Add", b.op("MaxPool", earlier, kernel_shape=[most - least + 1]), part)
            nodes.append(b.op("Div", b.op("ReduceMax", total, axes=[2], keepdims=0), 2 * len(parts[word])))
        return b.op("Concat", *nodes, axis=1)

    def _onnx_patches(self, b: Builder, logs: str) -> str:
        """[N, places, TAPS·CEPSTRA]."""
        power = b.op("Exp", b.slice(logs, self.front.frames % 2, self.front.frames))
        pairs = b.op("ReduceSum", b.op("Reshape", power, b.ints(0, -1, 2, BANDS)), b.ints(2), keepdims=0)
        roots = b.op("Sqrt", b.op("Sqrt", pairs))
        taps = b.cast(b.op("Add", b.unsqueeze(b.count(self._places)), b.count(TAPS)), np.int64)
        cepstra = b.op("Gather", b.op("MatMul", roots, ROOT_COSINES), taps, axis=1)
        peaks = b.op("ReduceMax", b.op("Gather", b.op("ReduceMax", roots, axes=[2]), taps, axis=1), axes=[2])
        return b.op("Reshape", b.op("Div", cepstra, peaks), b.ints(0, 0, _PATCH))

    def frame_step(self, name: str) -> FrameStep:
        if self.front.stride_frames % 2:
            raise DataError("A model of ordered parts needs a stride of an even number of frames.")
        layer, (axes, units) = self.layer, self.layer.patterns.shape
        padded = len(layer.gaps) + -len(layer.gaps) % TILE
        record: dict[str, Any] = {key: _tiled(getattr(layer, key)) for key in ("projection", "patterns", "part_beta")}
        scaling = {"gain": layer.gains.astype(np.float32), "offset": layer.offsets.astype(np.float32)}
        gaps = {"least_gap": layer.gaps[:, 0].astype(np.int32), "most_gap": layer.gaps[:, 1].astype(np.int32)}
        record |= {"knots": layer.knots.astype(np.float32), "parts": Structs("", "part", scaling | gaps)}
        sizes = {"axes": axes, "units": units, "count": len(layer.gaps), "places": self._places}
        record |= {key: np.int32(size) for key, size in sizes.items()}
        products = _PATCH * axes + axes * units + units * padded
        tiles = -(-self.front.frames_for_an_answer // (2 * TILE))
        piece = CPiece(
            "ordered/layer_scoring.c",
            {"layer": name},
            records(f"{name}_shape", "parts_layer", [record]),
            Cost(100, round(tiles * (8.4 * products + 50 * units + 200 * padded + 2_500)), 200),
            [_REMEMBER_PLACE, _SCORE_PARTS],
        )
        kept = [
            Kept("places", (TAPS + TILE - 1) * (CEPSTRA + 1)),
            Kept("half_place", BANDS),
            Kept("newest_place", 1, "int32"),
            Kept(f"{name}_scores", self._places * len(layer.gaps)),
            Kept(f"{name}_counts", 2, "int32"),
        ]
        scratch = TILE * (_PATCH + axes + padded)
        return FrameStep(piece, kept, scratch=scratch, shared=("remember_place", _REMEMBER_PLACE))

    def c(self, name: str) -> CPiece:
        steps = int((self.layer.gaps[:, 1] - self.layer.gaps[:, 0] + 1).sum())
        kernel = CPiece("ordered/paths.c", {"no_path": NO_PATH}, cost=Cost(350))
        cost = Cost(40, self._places * (9 * steps + 22 * len(self.layer.gaps)), 4 * self._places + 120)
        return CPiece("ordered/layer.c", {"layer": name, "places": self._places}, cost=cost, needs=[kernel])


def _tiled(matrix: Ints) -> Array:
    """[inputs, outputs] as `match_patterns` reads it: [outputs / TILE, inputs, TILE]."""
    matrix = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % TILE)])
    return matrix.reshape(len(matrix), -1, TILE).transpose(1, 0, 2).astype(np.int8)
