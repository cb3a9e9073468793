"""Exporting the window front: raw samples [channels, length] to filled and scaled ones.

In C no scaled copy of the window is made. A layer reads the stretch that it needs with `read_samples` of window.c.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from elmedge_exporters.emitters import FrontEmitter, GraphInputs, InputFormat, InputType, IntegerFront, learns
from elmedge_exporters.fixed_point import to_integers
from elmedge_exporters.writing.c_tables import Structs
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.c_text import comment_text, number_literals, numbered
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.window import FARTHEST, Window
from elmedge_runtime.serve.guards import window_limits

_CODE_BYTES, _STREAM_BYTES, _QUEUE_BYTES = 200, 270, 330
READ_CALL_INSTRUCTIONS = 26
"""What a call of `read_samples` takes, beside `WindowEmitter.read_instructions` for each sample."""
READ_STACK_BYTES = 16
INPUT_AT = CPiece("window/input_at.c", cost=Cost(110))
"""Defines `input_at`, for a layer that begins to read in the middle of a window that may have gaps."""
_INT16 = np.iinfo(np.int16)
_COUNTS_SPREAD = 4
"""Whole extremes show that a channel is in counts if its spread is this many, or if it never stood still."""
# Inputs reach as far as training's did, within these numbers of spreads.
_REACH = (8.0, 64.0)
_FLOAT32_UNIT_EXPONENT = 150
"""A float32 is its 24-bit significand times 2 to its stored exponent less this."""


@dataclass(frozen=True, eq=False)
class Int16Model(Model):
    """A model that sees its samples rounded to int16, as its C does."""

    emitter: "WindowEmitter" = field(kw_only=True)

    def _blocks(self, features: Floats) -> Iterator[Floats]:
        return super()._blocks(self.emitter.as_received(features) / self.emitter.counts_per_unit)


class WindowEmitter(FrontEmitter):
    c_made_up = CPiece("window/made_up.c")
    """Defines `predict_made_up`, for the self-test."""

    @property
    def window(self) -> Window:
        return cast(Window, self.model.front)

    @property
    def has_gaps(self) -> bool:
        """Whether the input type can mark a sample as missing."""
        return self.input_type != "int16"

    @property
    def format(self) -> InputFormat:
        return InputFormat(1, FARTHEST)

    @cached_property
    def counts_per_unit(self) -> Floats:
        """[channels, 1], the powers of 2 that take values in the units of training to samples as C receives them."""
        ends, spreads = self._ends, 1 / self.window.scales[:, 0]
        if self.has_gaps:
            return np.ones((len(ends), 1))
        fits = (ends[:, 0] >= _INT16.min) & (ends[:, 1] <= _INT16.max)
        # With room for twice the range of training.
        scaled = 2.0 ** np.floor(np.log2(2**14 / np.maximum(np.abs(ends).max(axis=1), spreads)))
        return np.where(fits & (self._in_counts | (scaled < 1)), 1.0, scaled)[:, None]

    @property
    def _ends(self) -> Floats:
        """[channels, 2], of training's range."""
        return np.array([(column.low, column.high) for column in self.model.schema.columns])

    @property
    def _in_counts(self) -> Bools:
        """[channels]. Whole extremes alone prove nothing, since a sensor that gives g clips at a whole number."""
        swings = np.array([channel.least_swing for channel in self.window.channels])
        whole = (self._ends == self._ends.round()).all(axis=1) & (swings == swings.round())
        return np.asarray(whole & ((self.window.scales[:, 0] * _COUNTS_SPREAD <= 1) | (swings > 0)))

    @property
    def received_scaling(self) -> tuple[Floats, Floats]:
        """Each channel's center and scale [channels, 1], in float32, for samples as C receives them."""
        counts = self.counts_per_unit.astype(np.float32)
        return self.window.centers * counts, self.window.scales / counts

    def for_c(self, asked: InputType | None) -> Self:
        if asked == "float64":
            raise DataError("A window model takes float or int16 samples, not double.")
        return replace(self, asked_type=asked)

    def as_received(self, features: Floats) -> Array:
        if self.has_gaps:
            return super().as_received(features)
        # Firmware repeats the sample before a missing one.
        latest = np.maximum.accumulate(np.where(np.isnan(features), 0, np.arange(self.shape[1])), axis=2)
        held = np.take_along_axis(features, latest, axis=2)
        counts = np.where(np.isnan(held), self.window.centers, held) * self.counts_per_unit
        received: Array = np.rint(counts).clip(_INT16.min, _INT16.max).astype(np.int16)
        return received

    @property
    def reference(self) -> Model:
        return self.model if self.has_gaps else Int16Model(**vars(self.model), emitter=self)

    def lifelike(self, features: Floats) -> Floats:
        within = features.clip(self._ends[:, :1], self._ends[:, 1:])
        return np.where(self._in_counts[:, None], within.round(), within)

    def made_up(self, seeds: Ints) -> Floats:
        """The windows [n, channels, length] that `make_up_sample` gives the self-test, in the units of training."""
        seed, (centers, scales) = seeds.astype(np.uint32)[:, None, None], self.received_scaling
        place = np.arange(self.window.n_inputs, dtype=np.uint32).reshape(self.shape)
        noise = (place + (seed << 24)) * np.uint32(2654435761)
        noise = (noise ^ (noise >> 15)) * np.uint32(2246822519)
        phase = (place * (3 + seed) & 255).astype(np.int64) - 128
        samples = centers + (2 * np.abs(phase) - 256 + (noise >> 24)).astype(np.float32) / 128 / scales
        if self.has_gaps:
            return np.where((seed & 1 == 1) & (noise & 0x1F00 == 0), np.nan, samples.astype(float))
        windows: Floats = np.trunc(samples.clip(_INT16.min, _INT16.max)) / self.counts_per_unit
        return windows

    def onnx(self, b: Builder, features: str) -> GraphInputs:
        front = self.window
        centred = b.op("Sub", features, b.constant(front.centers, name="input.center"))
        missing, scaled = b.op("IsNaN", features), b.op("Mul", centred, b.constant(front.scales, name="input.scale"))
        values = b.clip(b.op("Where", missing, 0, scaled), FARTHEST)
        # The samples that are present move up to the front, and each place then takes the latest of them. The last
        # place is free if any is missing, so it gets a zero for those that have none before them.
        last = b.ints(-1)
        counts = b.op("CumSum", b.cast(b.op("Not", missing), np.int64), b.constant(2, np.int64))
        latest = b.op("Add", counts, last)
        packed = b.op("ScatterElements", values, b.op("Where", missing, last, latest), values, axis=2)
        return GraphInputs(features, b.op("GatherElements", packed, latest, axis=2), None)

    @property
    def read_instructions(self) -> int:
        """What `read_samples` takes for each sample, at most."""
        if self.has_gaps:
            return 15
        return 13 if self._reaches_farthest else 8

    @property
    def _reaches_farthest(self) -> bool:
        """Whether an int16 sample can lie so far out that it is clipped."""
        centers, scales = self.received_scaling
        return bool(((2**15 + np.abs(centers)) * scales > FARTHEST).any())

    def c_scaling(self) -> dict[str, Array]:
        """The fields [channels] of `struct channel`."""
        centers, scales = self.received_scaling
        return {"center": centers[:, 0], "scale": scales[:, 0]}

    def c(self, encoded: bool) -> CPiece:
        channels, length = self.shape
        counts = self.counts_per_unit[:, 0].astype(np.float32)
        fields = {
            "channels": channels,
            "length": length,
            "largest": self.format.largest,
            "reaches_farthest": self._reaches_farthest,
            "counts_per_unit": number_literals(counts) if (counts != 1).any() else None,
        }
        return CPiece(
            "window/window.c",
            fields,
            [Structs("channels", "channel", self.c_scaling())],
            Cost(_CODE_BYTES, 6 * channels * length if self.has_gaps else 0, 56),
        )

    def c_extras(self) -> list[CPiece]:
        sample_bytes = self.shape[0] * np.dtype(self.input_type).itemsize
        stream = CPiece(
            "window/stream.c",
            {"stride": cast(Windowing, self.model.schema.window).stride},
            cost=Cost(_STREAM_BYTES),
            functions=[PublicFunction("stream_init", 8), PublicFunction("add_sample", 48)],
            structs={"stream": 12 + sample_bytes * self.shape[1] + -(sample_bytes * self.shape[1]) % 4},
        )
        push = CPiece(
            "window/push.c",
            functions=[
                PublicFunction("push", 16, "predict"),
                *([PublicFunction("push_score", 16, "score")] if learns(self.model) else []),
                *(PublicFunction(f"push_{verb}", 16, verb) for verb in ("classify", "teach") if self.model.teaching),
            ],
        )
        queue = CPiece(
            "window/queue.c",
            cost=Cost(_QUEUE_BYTES),
            functions=[
                PublicFunction("queue_init", 8),
                PublicFunction("store", 24),
                PublicFunction("take", 24),
                PublicFunction("drain", 32 + sample_bytes, "add_sample"),
            ],
        )
        return [stream, push, queue]

    def c_guard(self) -> CPiece:
        *limits, share = window_limits(self.model.schema, self.window)
        length, most = self.shape[1], np.finfo(np.float32).max
        received = np.clip(np.array(limits) * self.counts_per_unit[:, 0], -most, most).astype(np.float32)
        fields: dict[str, Array] = dict(zip(("lower", "upper", "least_swing", "lively_swing"), received, strict=True))
        fields["most_pinned"] = (np.arange(1, length + 1) / length <= share[:, None]).sum(axis=1, dtype=np.int32)
        return CPiece(
            "window/guard.c",
            tables=[Structs("guards", "guard", fields)],
            functions=[
                PublicFunction("check", 64 + 4 * self.model.schema.n_outputs, "novelty")
                if self.model.novelty
                else PublicFunction("check", 112)
            ],
        )

    def c_description(self) -> str:
        entries = []
        for column, counts in zip(self.model.schema.columns, self.counts_per_unit[:, 0], strict=True):
            times = "" if counts == 1 else f" times {counts:.10g}"
            ends = f"from {column.low * counts:.7g} to {column.high * counts:.7g}"
            entries.append(f"{comment_text(column.name)}{times}, {ends}")
        gaps = "Pass NAN for a missing sample." if self.has_gaps else "For a missing sample, repeat the one before it."
        return (
            f" * The features are a window of raw samples: {self.shape[1]} of the first channel, oldest first, "
            f"then those of the next.\n * {gaps} Values far outside the training range get an answer, but not one "
            f"to trust.\n *\n{numbered(entries)}"
        )


class IntegerWindow(WindowEmitter, IntegerFront):
    @cached_property
    def format(self) -> InputFormat:
        front, ends = self.window, [(c.low, c.high) for c in self.model.schema.columns]
        reach = np.clip(np.abs((ends - front.centers) * front.scales).max(), *_REACH)
        to_integers(np.array(65535.0 * front.length))  # Differences are summed along the whole window.
        return InputFormat(1 << (15 - math.ceil(math.log2(reach))), 32767)

    @cached_property
    def _doublings(self) -> Ints:
        """[channels, 1]: an input is a received sample's distance from the center, times 2 to this power."""
        return to_integers(np.log2(self.received_scaling[1].astype(float) * self.format.unit))

    def __call__(self, features: Array) -> Ints:
        unit, largest = self.format
        if self.has_gaps:
            inputs = self.window(features) * unit
        else:
            inputs = (features - self.received_scaling[0].astype(float)) * 2.0**self._doublings
        return inputs.clip(-largest, largest).astype(np.int64)

    @property
    def read_instructions(self) -> int:
        return 21 if self.has_gaps else 24

    def c_scaling(self) -> dict[str, Array]:
        doublings = self._doublings[:, 0]
        if self.has_gaps:
            return {**super().c_scaling(), "shift": (_FLOAT32_UNIT_EXPONENT - doublings).astype(np.int32)}
        # In halves of an input, or of a count if that is finer. An odd `fraction` stands for any center between two
        # of those, which is all that rounding towards zero needs to know.
        to_integers(doublings.astype(float), 28)
        finer, centers = doublings.clip(0), self.received_scaling[0][:, 0].astype(float)
        rest = (centers - np.floor(centers)) * 2.0**finer
        numbers = {
            "base": np.floor(centers),
            "limit": np.where(doublings > 0, (2**15 >> finer) + 2, 2**17),
            "factor": 2 << finer,
            "fraction": np.floor(rest) + np.ceil(rest),
            "shift": 1 + finer - doublings,
        }
        return {**super().c_scaling(), **{name: values.astype(np.int32) for name, values in numbers.items()}}
