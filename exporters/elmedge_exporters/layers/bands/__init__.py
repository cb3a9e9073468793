"""Exporting the layers on statistics of the mel bands: sparse nodes, the statistics themselves, or loudness."""

from typing import Any

from elmedge_exporters.emitters import GraphInputs
from elmedge_exporters.fronts.sound import FrameStep, Kept, SoundEmitter, SoundLayer, against_loudest, onnx_weights
from elmedge_exporters.layers.summaries import StatisticsEmitter, SummaryEmitter
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.bands import LEAST_STEP, LEAST_VARIANCE
from elmedge_runtime.model.loudness import Loudness
from elmedge_runtime.model.mel import BANDS, DEPTH, WEIGHT_POWER

_FIRST_AGE = 2


class BandStatisticsEmitter(SoundLayer[Any], StatisticsEmitter):
    front: SoundEmitter

    def onnx_summary(self, b: Builder, inputs: GraphInputs) -> str:
        frames = self.front.frames

        def part(values: str, first: int) -> str:
            return b.slice(values, first, first + frames - 1)

        def mean(values: str) -> str:
            return b.op("MatMul", weights, values)

        def step(values: str) -> str:
            steps = b.clip(b.op("Abs", b.op("Sub", part(values, 1), part(values, 0))), DEPTH)
            return b.op("Log", b.op("Add", mean(steps), LEAST_STEP))

        def log_mean(values: str) -> str:
            return b.op("Log", b.op("ReduceMean", b.op("Exp", values), axes=[1]))

        all_levels = b.op("ReduceMax", inputs.inputs, axes=[2])
        levels = against_loudest(b, part(all_levels, 1), 1)
        shapes, weights = part(b.op("Sub", inputs.inputs, all_levels), 1), onnx_weights(b, levels)
        logs, centred = b.op("Add", shapes, levels), b.op("Add", shapes, DEPTH / 2)
        means = mean(centred)
        variances = b.op("Sub", mean(b.op("Mul", centred, centred)), b.op("Mul", means, means))
        deviations = b.op("Sqrt", b.op("Add", variances, LEAST_VARIANCE))
        of_bands = [means, deviations, step(inputs.inputs), b.op("ReduceMax", logs, axes=[1]), log_mean(logs)]
        of_levels = [step(all_levels), log_mean(b.op("Mul", levels, WEIGHT_POWER)), log_mean(levels)]
        return b.op("Flatten", b.op("Concat", *of_bands, *of_levels, axis=2))

    def c_summary(self, function: str) -> CPiece:
        fields = {"function": function, "pool": function.removesuffix("_channel")}
        floors = {"least_variance": LEAST_VARIANCE, "least_step": LEAST_STEP}
        return CPiece("bands/statistics.c", {**fields, **floors}, cost=Cost(600, 115 * BANDS, 96))

    def frame_step(self, name: str) -> FrameStep:
        front = self.front
        instructions = BANDS * (18 * front.frames_for_an_answer + 28 * (front.frames - 1))
        piece = CPiece("bands/pooling.c", {"layer": name}, cost=Cost(400, instructions, 4 * BANDS + 64))
        return FrameStep(piece, [Kept(f"{name}_logs", BANDS + 1)], _FIRST_AGE, BANDS + 1, 4 * BANDS + 3)


class BandsEmitter(BandStatisticsEmitter, SummaryEmitter):
    """Sparse nodes on those statistics."""


class LoudnessEmitter(SoundLayer[Loudness]):
    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        logs = b.slice(inputs.inputs, 1, self.front.frames)
        power = b.op("MatMul", b.op("Exp", logs), self.layer.band_weights)
        return b.op("Log", b.op("ReduceMean", power, axes=[1]))

    def c(self, name: str) -> CPiece:
        return CPiece("bands/loudness.c", {"layer": name}, cost=Cost(160, 50, 32))

    def frame_step(self, name: str) -> FrameStep:
        instructions = (6 * BANDS + 30) * self.front.frames_for_an_answer + 20 * self.front.frames
        fields = {"layer": name, "ratio": self.layer.band_weights[1]}
        return FrameStep(CPiece("bands/power.c", fields, cost=Cost(180, instructions, 32)), first_age=2, sums=1)
