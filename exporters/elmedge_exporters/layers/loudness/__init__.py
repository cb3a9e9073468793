"""Exporting the layer whose one node is a sound's loudness."""

from pathlib import Path

from elmedge_exporters.emitters import GraphInputs, LayerEmitter
from elmedge_exporters.fronts.sound import FrameStep, SoundEmitter, SoundLayer
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.loudness import Loudness
from elmedge_runtime.model.mel import BANDS

_HERE = Path(__file__).parent


class LoudnessEmitter(SoundLayer, LayerEmitter[Loudness]):
    front: SoundEmitter

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        logs = b.op("Slice", inputs.inputs, b.ints(1), b.ints(self.front.frames), b.ints(1))
        power = b.op("MatMul", b.op("Exp", logs), b.constant(self.layer.band_weights))
        return b.op("Log", b.op("ReduceMean", power, axes=[1]))

    @property
    def blocks(self) -> int:
        return 1

    def c(self, name: str) -> CPiece:
        return CPiece(_HERE / "layer.c", {"layer": name}, cost=Cost(160, 50, 32))

    def frame_step(self, name: str) -> FrameStep:
        instructions = (6 * BANDS + 30) * self.front.frames_for_an_answer + 20 * self.front.frames
        fields = {"layer": name, "ratio": self.layer.band_weights[1]}
        return FrameStep(CPiece(_HERE / "pooling.c", fields, cost=Cost(180, instructions, 32)), first_age=2, sums=1)
