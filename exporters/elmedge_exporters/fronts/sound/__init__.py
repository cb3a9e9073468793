"""Exporting the window front of a model for sound, whose layers all read the same mel frames.

A graph computes the frames once, as its inputs. C keeps no window: each layer takes frames as they arrive.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.emitters import GraphInputs, LayerEmitter, LayerT, MemberEmitter, ReadoutEmitter
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction, library_code
from elmedge_exporters.writing.c_text import C_TYPES
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mel import BANDS, DEPTH, SILENCE, WEIGHT_POWER, Mel, mel_of
from elmedge_runtime.model.parts import Layer
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.window import FARTHEST
from elmedge_runtime.serve.stuck import (
    CLIPPED_REPEATS,
    CLIPPED_RISE,
    CLIPPED_SWING,
    JUDGED_SAMPLES,
    microphone_patience,
)

_FULL_SCALE = 32768
# Fitted to what tests/devices/test_sound.py measures, as are the counts of instructions here and in the layers.
_FRAMES_BYTES, _PASS_BYTES, _RADIX_2_BYTES, _ENCODE_BYTES, _STREAM_BYTES = 1250, 290, 100, 60, 950
_SQRTF = library_code("sqrtf", 200)
_FRAME_BYTES, _LISTEN_BLOCK_BYTES = 4 * (2 * BANDS + 3), 220


class Kept(NamedTuple):
    """An array in the stream, which begins as zeros. Layers that give one name share it, at the larger size."""

    name: str
    size: int
    dtype: Literal["float32", "int32", "int16"] = "float32"


class FrameStep(NamedTuple):
    """What a layer does as each frame arrives."""

    piece: CPiece
    """Defines `void NAME_add_frame(stream, frame)`. Its instructions are for one stride of a stream."""
    kept: Sequence[Kept] = ()
    """Its state for all windows. An answer finds it through `window->stream`."""
    first_age: int = 1
    """The frames that a window must have had before the layer adds to its pool."""
    peaks: int = 0
    sums: int = 0
    """Its state for each window: the floats in its part of a pool, which has the peaks first."""
    scratch: int = 0
    """The floats of `stream->scratch` that it uses. Nothing there outlasts the call."""
    shared: tuple[str, CPiece] | None = None
    """A function of the stream and the frame, to be called before any layer's; once, if layers share it."""


class SoundLayer(LayerEmitter[LayerT]):
    front: "SoundEmitter"

    @abstractmethod
    def frame_step(self, name: str) -> FrameStep: ...


@dataclass(frozen=True, eq=False)
class SoundEmitter(WindowEmitter):
    c_made_up = CPiece("sound/made_up.c")

    steps: tuple[FrameStep, ...] = ()
    """Each member's, once `around` has been given them."""

    @property
    def mel(self) -> Mel:
        return cast(Mel, mel_of(self.model.schema))

    @property
    def frames(self) -> int:
        """In a window."""
        return self.mel.count(self.shape[1])

    @property
    def stride_frames(self) -> int:
        return cast(Windowing, self.model.schema.window).stride // self.mel.hop

    @property
    def frames_for_an_answer(self) -> int:
        """Those that a stream analyses from one answer to the next."""
        return min(self.stride_frames, self.frames)

    @property
    def counts_per_unit(self) -> Floats:
        return np.full((1, 1), 1.0 if self.has_gaps else float(_FULL_SCALE))

    @property
    def streamed(self) -> Self:
        return replace(self, asked_type="int16")

    def around(self, members: Sequence[MemberEmitter]) -> Self:
        layers = (cast(SoundLayer[Layer], cast(ReadoutEmitter, member).layer) for member in members)
        return replace(self, steps=tuple(layer.frame_step(f"layer_{i}") for i, layer in enumerate(layers)))

    def made_up(self, seeds: Ints) -> Floats:
        """The windows [n, 1, length] that `made_up_sample` gives the self-test."""
        seed, place = seeds.astype(np.uint32)[:, None, None], np.arange(self.shape[1], dtype=np.uint32)
        noise = (place + (seed << 24)) * np.uint32(2654435761)
        noise = (noise ^ (noise >> 15)) * np.uint32(2246822519)
        phase = (place * (12 + 5 * seed + (place >> 9 & 15)) & 1023).astype(np.int64) - 512
        wave = (2 * np.abs(phase) - 512) * (place >> 7 & 31)
        return np.asarray((wave + ((noise >> 24).astype(np.int64) - 128) * (1 + seed % 4 * 5)) / _FULL_SCALE)

    def onnx(self, b: Builder, features: str) -> GraphInputs:
        """The inputs are the floored logs of the bands' power, [N, frames, BANDS]."""
        samples = super().onnx(b, features).inputs
        return GraphInputs(features, _onnx_logs(b, self.mel, samples, self.shape[1]), None)

    def c_file_fields(self, prefix: str) -> dict[str, object]:
        """Its stream takes blocks of int16 samples, and stands for the window."""
        return {**super().c_file_fields(prefix), "feature_type": f"{prefix}_stream", "takes_blocks": True}

    def c(self, encoded: bool) -> CPiece:
        layers, frames, hop = [step.piece for step in self.steps], self._frames_piece(), self.mel.hop
        each_frame = sum(piece.cost.instructions for piece in (frames, *self._shared.values()))
        instructions = self.frames_for_an_answer * each_frame + sum(piece.cost.instructions for piece in layers)
        instructions += self.stride_frames * (4 * hop + 3 * (self.mel.size - hop) + 150)
        cost = Cost(_ENCODE_BYTES + 50 * len(layers), instructions + 9 * self._pool_size, 24)
        return CPiece("sound/encode.c", self._layout, cost=cost, needs=[frames, *self._shared.values(), *layers])

    def c_extras(self) -> list[CPiece]:
        window_stream, push, queue = super().c_extras()
        fields = {
            "each_frame": [*self._shared, *(f"layer_{i}_add_frame" for i in range(len(self.steps)))],
            "skipped": self.mel.skipped(self.shape[1]),
            "farthest": FARTHEST,
        }
        adding = 96 + _FRAME_BYTES + max([200, *(step.piece.cost.stack_bytes for step in self.steps)])
        stream = CPiece(
            "sound/stream.c",
            {**window_stream.fields, **self._layout, **fields},
            cost=Cost(_STREAM_BYTES),
            functions=[
                PublicFunction("stream_init", 64),
                PublicFunction("add_sample", adding),
                PublicFunction("add_block", adding),
                PublicFunction("push_block", 56, "predict"),
            ],
            structs={"stream": self._stream_bytes},
        )
        return [stream, push, queue]

    def c_listening(self) -> list[CPiece]:
        functions = [PublicFunction("listen_block", 64, "listen")]
        return [CPiece("sound/listen_block.c", cost=Cost(_LISTEN_BLOCK_BYTES), functions=functions)]

    def c_guard(self) -> CPiece:
        functions = super().c_guard().functions
        return CPiece("sound/guard.c", needs=[self.c_sensor_faults()], header="window/guard.h", functions=functions)

    def c_sensor_faults(self) -> CPiece:
        answers = microphone_patience(cast(Windowing, self.model.schema.window))
        fields = {"judged": JUDGED_SAMPLES, "swing": CLIPPED_SWING * _FULL_SCALE, "repeats": CLIPPED_REPEATS}
        return CPiece(
            "sound/microphone.c",
            {**fields, "patience": answers, "rise": CLIPPED_RISE},
            cost=Cost(330, 24 * JUDGED_SAMPLES),
            structs={"sensor": 12},
        )

    def c_description(self) -> str:
        scale = "a fraction of full scale" if self.has_gaps else "of 16 bits too"
        return (
            f" * A window is {self.shape[1]:,} samples of sound at {self.mel.rate:,} Hz. The microphone's gain does "
            f"not matter.\n * Blocks of samples are of 16 bits, and a single sample is {scale}."
        )

    @property
    def _shared(self) -> dict[str, CPiece]:
        return dict(step.shared for step in self.steps if step.shared)

    @property
    def _pool_size(self) -> int:
        return sum(step.peaks + step.sums for step in self.steps)

    @property
    def _slots(self) -> int:
        """How many pools a stream has: the most windows that some layer has begun to pool, and are not complete."""
        first_age = min((step.first_age for step in self.steps if step.peaks + step.sums), default=self.frames)
        return (self.frames - first_age) // self.stride_frames + 1

    @property
    def _scratch(self) -> int:
        return max([self.mel.size, *(step.scratch for step in self.steps)])

    @property
    def _kept(self) -> list[Kept]:
        by_size = sorted((kept for step in self.steps for kept in step.kept), key=lambda kept: kept.size)
        return list({kept.name: kept for kept in by_size}.values())

    @property
    def _stream_bytes(self) -> int:
        kept = [(kept.name, kept.dtype, kept.size) for kept in self._kept]
        fields = [("samples", self.input_type, self.mel.size), *kept, ("counters", "int32", 5)]
        return np.dtype(fields, align=True).itemsize + 4 * (self._scratch + self._slots * self._pool_size)

    @property
    def _layout(self) -> dict[str, object]:
        """What the templates need to know of the stream's struct."""
        starts = np.cumsum([0, *(step.peaks + step.sums for step in self.steps)]).tolist()
        return {
            "size": self.mel.size,
            "hop": self.mel.hop,
            "scratch": self._scratch,
            "slots": self._slots,
            "pool_size": self._pool_size,
            "pools": [(f"LAYER_{i}_POOL", starts[i], step.peaks, step.sums) for i, step in enumerate(self.steps)],
            "kept": [f"{C_TYPES[kept.dtype]} {kept.name}[{kept.size}];" for kept in self._kept],
        }

    def _frames_piece(self) -> CPiece:
        """Its instructions are for one frame."""
        mel = self.mel
        passes, has_radix_2 = divmod(int(math.log2(mel.size // 2)), 2)
        bits = int(math.log2(mel.size // 8))
        tables = [
            Numbers(
                "reversed_places", np.array([4 * int(f"{i:0{bits}b}"[::-1], 2) for i in range(2**bits)], np.uint16)
            ),
            Numbers("cosines", np.cos(2 * np.pi / mel.size * np.arange(mel.size // 4 + 1)).astype(np.float32)),
            Numbers("band_edges", mel.edges.astype(np.uint16)),
            # The taper and the parting of the two transforms each double an amplitude.
            Numbers("band_gains", (mel.gains / (4 * _FULL_SCALE) ** 2).astype(np.float32)),
        ]
        fields = {
            **self._layout,
            "rate": mel.rate,
            "length": self.shape[1],
            "bands": BANDS,
            "frames": self.frames,
            "stride_frames": self.stride_frames,
            "depth": DEPTH,
            "least_share": math.exp(-DEPTH),
            "silence": SILENCE,
            "gaps": [4**i for i in range(1, passes)],
            "has_radix_2": has_radix_2,
        }
        instructions = mel.size * (17.6 + 6.2 * (passes - 1) + 8 * has_radix_2) + 65 * BANDS
        cost = Cost(_FRAMES_BYTES + _PASS_BYTES * passes + _RADIX_2_BYTES * has_radix_2, math.ceil(instructions))
        return CPiece("sound/frames.c", fields, tables, cost, [_SQRTF], "sound/frames.h")


def _onnx_logs(b: Builder, mel: Mel, samples: str, length: int) -> str:
    """From samples [N, 1, length], the log of each band's power [N, frames, BANDS], floored under its frame's level.

    Opset 13 has no STFT, so the Fourier basis is computed when the file is loaded.
    """
    size, bins = mel.size, b.count(mel.size // 2)
    starts = b.op("Add", b.op("Mul", b.count(mel.count(length)), mel.hop), mel.skipped(length))
    places = b.cast(b.op("Add", b.unsqueeze(starts), b.count(size)), np.int64)
    frames = b.op("Gather", b.op("Flatten", samples), places, axis=1)
    # An offset reaches no band, but a large one would cost float32 its digits.
    frames = b.op("Sub", frames, b.op("ReduceMean", frames, axes=[2]))

    parts = b.op("MatMul", frames, b.fourier(size, bins, 0.5))
    bank = _bank(b, mel, b.unsqueeze(bins))
    power = b.op("MatMul", b.op("Mul", parts, parts), b.op("Concat", bank, bank, axis=0))
    logs = b.op("Log", b.op("Add", power, SILENCE))
    return b.op("Max", logs, b.op("Sub", b.op("ReduceMax", logs, axes=[2]), DEPTH))


def _bank(b: Builder, mel: Mel, bins: str) -> str:
    """[bins, BANDS], from the bins' numbers [bins, 1]."""
    low, middle, high = (b.narrow(mel.edges[i:][:BANDS]) for i in range(3))
    rising = b.op("Div", b.op("Sub", bins, low), b.op("Sub", middle, low))
    falling = b.op("Div", b.op("Sub", high, bins), b.op("Sub", high, middle))
    return b.op("Mul", b.op("Relu", b.op("Min", rising, falling)), mel.gains)


def against_loudest(b: Builder, levels: str, axis: int) -> str:
    return b.op("Sub", levels, b.op("ReduceMax", levels, axes=[axis]))


def onnx_weights(b: Builder, levels: str) -> str:
    """For levels [N, t, 1], weights [N, 1, t] that sum to 1."""
    return b.op("Softmax", b.op("Transpose", b.op("Mul", levels, WEIGHT_POWER), perm=[0, 2, 1]))
