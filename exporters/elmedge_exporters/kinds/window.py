"""Exporting the window front: raw samples [channels, length] to filled and scaled ones."""

from typing import Self, cast

import numpy as np

from elmedge_exporters.c_text import array, comment_text, kernel, numbered, records
from elmedge_exporters.emitters import CPiece, FrontEmitter, GraphInputs, InputFormat
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.window import FARTHEST, Window
from elmedge_runtime.serve.window_guards import window_limits

_CODE_BYTES = 460
# Wider blocks are quicker, but every channel is followed by one block of zeros on the stack.
_MOST_CHANNELS_FOR_WIDE_BLOCKS = 8


class WindowEmitter(FrontEmitter):
    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model, ())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.model.schema.shape

    @property
    def offset(self) -> Floats:
        return np.zeros(self.model.front.n_inputs)

    @property
    def c_order(self) -> Ints:
        return np.arange(self.model.front.n_inputs)

    def onnx(self, b: Builder, features: str, inline: bool) -> GraphInputs:
        front = cast(Window, self.model.front)
        centred = b.op("Sub", features, b.constant(front.centers, name="input.center"))
        missing, scaled = b.op("IsNaN", features), b.op("Mul", centred, b.constant(front.scales, name="input.scale"))
        values = b.clip(b.op("Where", missing, b.constant(0), scaled), FARTHEST)
        # The samples that are present move up to the front, and each place then takes the latest of them. The last
        # place is free if any is missing, so it gets a zero for those that have none before them.
        last = b.ints(-1)
        counts = b.op("CumSum", b.cast(b.op("Not", missing), np.int64), b.constant(2, np.int64))
        latest = b.op("Add", counts, last)
        packed = b.op("ScatterElements", values, b.op("Where", missing, last, latest), values, axis=2)
        return GraphInputs(features, b.op("GatherElements", packed, latest, axis=2), None)

    @property
    def gap(self) -> int:
        return 16 if self.shape[0] <= _MOST_CHANNELS_FOR_WIDE_BLOCKS else 8

    @property
    def format(self) -> InputFormat:
        return InputFormat(1, FARTHEST, self.shape[0] * (self.shape[1] + self.gap) + self.gap)

    def c(self, name: str) -> CPiece:
        front, schema = cast(Window, self.model.front), self.model.schema
        (channels, length), window = self.shape, cast(Windowing, schema.window)
        gap, (one, largest, inputs) = self.gap, self.format
        tables = [array("float", "centers", front.centers[:, 0]), array("float", "scales", front.scales[:, 0])]
        names = {"name": name, "NAME": name.upper()}
        listing = numbered(f"{comment_text(c.name)}, from {c.low:.7g} to {c.high:.7g}" for c in schema.columns)
        fields = {
            "channels": channels,
            "length": length,
            "stride": window.stride,
            "inputs": inputs,
            "feature_list": f"{_ABOUT.format(length=length)}\n{listing}",
        }
        source = kernel("window.c", gap=gap, one=one, farthest=largest / one, tables="\n\n".join(tables), **names)
        flash, instructions = _CODE_BYTES + 8 * channels, (channels + 1) * (gap + 10) + 16 * channels * length
        stack = 4 * gap * (channels + 1)
        return CPiece(source + self._c_guard(names), flash, stack, fields, "window.h", instructions=instructions)

    def _c_guard(self, names: dict[str, str]) -> str:
        *limits, share = window_limits(self.model.schema, cast(Window, self.model.front))
        length, most = self.shape[1], np.finfo(np.float32).max
        pinned = (np.arange(1, length + 1) / length <= share[:, None]).sum(axis=1)
        tables = records("struct guard", "guards", *np.clip(limits, -most, most).astype(np.float32), pinned)
        return kernel("window_guard.c", **names, tables=tables)


_ABOUT = """\
 * The features are a window of raw samples: {length} of the first channel, oldest first, then those of the next.
 * Pass NAN for a missing sample. Values far outside the training range get an answer, but not one to trust.
 *"""
