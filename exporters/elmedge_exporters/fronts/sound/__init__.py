"""Exporting the window front of a model for sound, whose layers all read the same mel frames.

A graph computes the frames once, as its inputs. C keeps no window: each layer pools frames as they arrive.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.emitters import GraphInputs, MemberEmitter, ReadoutEmitter
from elmedge_exporters.fronts.sound.graph import onnx_logs
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction, library_code
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mel import BANDS, DEPTH, SILENCE, Mel, mel_of
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.window import FARTHEST

_HERE = Path(__file__).parent
_FULL_SCALE = 32768
# Fitted to what tests/devices/test_sound.py measures, as are the counts of instructions here and in the layers.
_FRAMES_BYTES, _PASS_BYTES, _RADIX_2_BYTES, _ENCODE_BYTES, _STREAM_BYTES = 910, 290, 100, 900, 600
_SQRTF = library_code("sqrtf", 200)
_RING_BYTES, _FRAME_BYTES = 24, 4 * (2 * BANDS + 3)


class Pooling(NamedTuple):
    """What a layer does as each frame arrives."""

    piece: CPiece
    """Defines `void NAME_pool(framer, frame, windows)`. Its instructions are for one stride of a stream."""
    first_age: int
    """The frames that a window must have had before the layer adds to its pool."""
    peaks: int
    sums: int
    """The floats in its part of a pool, which has the peaks first."""
    kept: Mapping[str, int]
    """The arrays of floats that it needs in the framer. Layers may share one, which has the larger size."""
    shared: tuple[str, CPiece] | None = None
    """A function of the framer and the frame, to be called before any layer's; once, if layers share it."""


class PoolingLayer(ABC):
    @abstractmethod
    def pooling(self, name: str, index: int) -> Pooling: ...


@dataclass(frozen=True, eq=False)
class SoundEmitter(WindowEmitter):
    poolings: tuple[Pooling, ...] = ()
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

    def open_windows(self, first_age: int) -> int:
        """The most windows of a stream that have had so many frames, and are not yet complete."""
        return (self.frames - first_age) // self.stride_frames + 1

    @property
    def counts_per_unit(self) -> Floats:
        return np.full((1, 1), 1.0 if self.has_gaps else float(_FULL_SCALE))

    def around(self, members: Sequence[MemberEmitter]) -> Self:
        layers = (cast(PoolingLayer, cast(ReadoutEmitter, member).layer) for member in members)
        return replace(self, poolings=tuple(layer.pooling(f"layer_{i}", i) for i, layer in enumerate(layers)))

    def made_up(self, seeds: Ints) -> Floats:
        """The windows [n, 1, length] that `made_up_sample` gives the self-test."""
        seed, place = seeds.astype(np.uint32)[:, None, None], np.arange(self.shape[1], dtype=np.uint32)
        noise = (place + (seed << 24)) * np.uint32(2654435761)
        noise = (noise ^ (noise >> 15)) * np.uint32(2246822519)
        phase = (place * (12 + 5 * seed + (place >> 9 & 15)) & 1023).astype(np.int64) - 512
        wave = (2 * np.abs(phase) - 512) * (place >> 7 & 31)
        return np.asarray((wave + ((noise >> 24).astype(np.int64) - 128) * (1 + seed % 4 * 5)) / _FULL_SCALE)

    def onnx(self, b: Builder, features: str, inline: bool) -> GraphInputs:
        """The inputs are the floored logs of the bands' power, [N, frames, BANDS]."""
        samples = super().onnx(b, features, inline).inputs
        return GraphInputs(features, onnx_logs(b, self.mel, samples, self.shape[1]), None)

    def c(self, encoded: bool) -> CPiece:
        shared = dict(pooling.shared for pooling in self.poolings if pooling.shared)
        layers = [pooling.piece for pooling in self.poolings]
        fields = {"pools": self._pools, "before": list(shared), "skipped": self.mel.skipped(self.shape[1])}
        frames = self._frames_piece()
        each_frame = frames.cost.instructions + sum(piece.cost.instructions for piece in shared.values())
        instructions = self.frames_for_an_answer * each_frame + sum(piece.cost.instructions for piece in layers)
        instructions += self.stride_frames * (6 * self.mel.hop + 4 * (self.mel.size - self.mel.hop) + 150)
        instructions += self._pool_size * (12 + 4 * len(layers))
        # A whole window is pooled before any member runs, so the framer's stack and theirs are never both in use.
        stack = 4 * self._pool_size + self._framer_bytes + 96 + self._frame_stack
        cost = Cost(_ENCODE_BYTES + 40 * len(layers), instructions, stack)
        return CPiece(
            _HERE / "encode.c", {**fields, "farthest": FARTHEST}, (), cost, [frames, *shared.values(), *layers]
        )

    def c_extras(self) -> list[CPiece]:
        window_stream, *pushing_and_queue = super().c_extras()
        slots = max((self.open_windows(pooling.first_age) for pooling in self.poolings), default=1)
        adding = 64 + self._frame_stack
        stream = CPiece(
            _HERE / "stream.c",
            {**window_stream.fields, "slots": slots, "pool_size": self._pool_size, "hop": self.mel.hop},
            cost=Cost(_STREAM_BYTES),
            header=_HERE / "stream.h",
            functions=[
                PublicFunction("stream_init", 64),
                PublicFunction("add_sample", adding),
                PublicFunction("add_block", adding),
                PublicFunction("push_block", 48, "predict"),
            ],
            structs={"stream": _RING_BYTES + self._framer_bytes + 4 * slots * self._pool_size},
        )
        return [stream, *pushing_and_queue]

    def c_description(self) -> str:
        scale = "as fractions of full scale" if self.has_gaps else "of 16 bits"
        return (
            f" * The features are {self.shape[1]:,} samples of sound at {self.mel.rate:,} Hz, {scale}, oldest first.\n"
            " * The microphone's gain does not matter. A stream needs no such array: give it each block as it comes."
        )

    @property
    def _pools(self) -> list[dict[str, object]]:
        starts = np.cumsum([0, *(pooling.peaks + pooling.sums for pooling in self.poolings)]).tolist()
        return [{"name": f"layer_{i}", "start": starts[i], "peaks": p.peaks} for i, p in enumerate(self.poolings)]

    @property
    def _pool_size(self) -> int:
        return sum(pooling.peaks + pooling.sums for pooling in self.poolings)

    @property
    def _kept(self) -> dict[str, int]:
        kept = {"latest": 1} if self.has_gaps else {}
        for name, floats in (item for pooling in self.poolings for item in pooling.kept.items()):
            kept[name] = max(floats, kept.get(name, 0))
        return kept

    @property
    def _framer_bytes(self) -> int:
        return 4 * (self.mel.size + sum(self._kept.values()) + 5 + len(self.poolings))

    @property
    def _frame_stack(self) -> int:
        """Of `add_frame`."""
        deepest = max([4 * self.mel.size + 160, *(pooling.piece.cost.stack_bytes for pooling in self.poolings)])
        return _FRAME_BYTES + 48 + deepest

    def _frames_piece(self) -> CPiece:
        """Its instructions are for one frame."""
        mel = self.mel
        passes, has_radix_2 = divmod(int(math.log2(mel.size // 2)), 2)
        tables = [
            Numbers("cosines", np.cos(2 * np.pi / mel.size * np.arange(mel.size // 4 + 1)).astype(np.float32)),
            Numbers("band_edges", mel.edges.astype(np.uint16)),
            # The taper and the parting of the two transforms each double an amplitude.
            Numbers("band_gains", (mel.gains / (4 * _FULL_SCALE) ** 2).astype(np.float32)),
        ]
        fields = {
            "rate": mel.rate,
            "length": self.shape[1],
            "size": mel.size,
            "hop": mel.hop,
            "bands": BANDS,
            "frames": self.frames,
            "stride_frames": self.stride_frames,
            "pool_size": self._pool_size,
            "pools": self._pools,
            "kept": self._kept,
            "depth": DEPTH,
            "least_share": math.exp(-DEPTH),
            "silence": SILENCE,
            "gaps": [4**i for i in range(1, passes)],
            "has_radix_2": has_radix_2,
        }
        instructions = mel.size * (21 + 6.2 * (passes - 1) + 8 * has_radix_2) + 65 * BANDS
        cost = Cost(_FRAMES_BYTES + _PASS_BYTES * passes + _RADIX_2_BYTES * has_radix_2, math.ceil(instructions))
        return CPiece(_HERE / "frames.c", fields, tables, cost, [_SQRTF], _HERE / "frames.h")
