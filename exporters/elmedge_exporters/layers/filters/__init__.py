"""Exporting random filters."""

from collections import Counter
from functools import cached_property

import numpy as np

from elmedge_exporters.emitters import GraphInputs, LayerEmitter
from elmedge_exporters.fronts.window import INPUT_AT, READ_CALL_INSTRUCTIONS, READ_STACK_BYTES, WindowEmitter
from elmedge_exporters.layers.filters.pieces import (
    LARGEST_GROUP,
    Grouping,
    group_filters,
    pieces_of,
    pooling_work,
    row_for,
)
from elmedge_exporters.writing.c_tables import Structs
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.filters import MAX_STEP, MIXED, TAPS, Filters

_BLOCKS = (16, 12)
"""How many responses the float C may keep in registers."""
_AVERAGED_AT_ONCE = 2 * MAX_STEP
_CHUNK = 32
"""The samples of a mix's later channels that C reads at a time."""
_RESPONSES_AT_ONCE = 8_192
"""For one window. Filters are pooled in lots of about so many responses, which bounds a runtime's memory."""


class FiltersEmitter(LayerEmitter[Filters]):
    front: WindowEmitter
    view_instructions = (0, 7, 10)
    """For each sample of each view, beside reading it."""

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer, channels, length = self.layer, self.front.shape[0], self.length
        signals, runs = _viewed(b, inputs.inputs, views := layer.views(channels), layer), layer.runs
        kernels = _split(b, _kernels(b, layer, name, views * channels), [run.stop - run.start for run in runs])
        lots: dict[int, list[str]] = {}
        sizes: dict[int, int] = {}
        for run, run_kernels in zip(runs, kernels, strict=True):
            lot, dilation = run.start * length // _RESPONSES_AT_ONCE, int(layer.dilations[run.start])
            responses = b.op("Conv", signals, run_kernels, dilations=[dilation], pads=[TAPS // 2 * dilation] * 2)
            lots.setdefault(lot, []).append(responses)
            sizes[lot] = sizes.get(lot, 0) + run.stop - run.start
        ramp_knots = _split(b, b.narrow(layer.knots[:, : layer.ramps, None], f"{name}.knots"), list(sizes.values()))
        third_axis, low, high, pooled = b.ints(2), b.constant(-1), b.constant(1), []
        for parts, knots in zip(lots.values(), ramp_knots, strict=True):
            responses = b.joined(parts, 1)
            heights = b.op("Clip", b.op("Sub", b.op("Unsqueeze", responses, third_axis), knots), low, high)
            found = [b.op("ReduceMean", heights, axes=[3], keepdims=0), b.op("ReduceMax", responses, axes=[2])]
            if layer.peaks == 2:
                found.append(b.op("Neg", b.op("ReduceMin", responses, axes=[2])))
            # Joined here, so that a runtime finishes with one lot's responses before it begins the next.
            pooled.append(b.joined(found, 2))
        ramps, peaks = _split(b, b.joined(pooled, 1), [layer.ramps, layer.peaks], axis=2)
        knots = b.narrow(layer.knots[:, layer.ramps :], f"{name}.peaks")
        above = b.op("Sub", peaks, knots) if layer.peaks == 2 else peaks
        # Not Div and then Softsign, which OpenVINO fuses wrongly.
        squashed = b.op("Div", above, b.op("Add", b.op("Abs", peaks), knots))
        return b.op("Flatten", b.op("Concat", ramps, squashed, axis=2))

    @property
    def blocks(self) -> int:
        return len(self.layer.taps)

    @property
    def length(self) -> int:
        """Of the signal that the filters run along."""
        return self.front.shape[1] // self.layer.step

    @property
    def block(self) -> int:
        """How many responses C computes side by side: as many as waste least at the window's end."""
        length = self.length
        return _BLOCKS[0] if self.in_pieces else min(_BLOCKS, key=lambda block: -(-length // block) * (block + 2))

    @property
    def row(self) -> int:
        return row_for(self.front.shape[0], self.length, self.front.input_type == "int16")

    @property
    def in_pieces(self) -> bool:
        return self.row < self.length

    @cached_property
    def grouping(self) -> Grouping:
        return group_filters(self.layer, self.length, self.row)

    def c(self, name: str) -> CPiece:
        layer, (order, signs, counts, mixes), channels = self.layer, self.grouping, self.front.shape[0]
        # Every layer of filters in a file shares one kernel.
        layers = [layer, *(member.layer for member in self.front.model.members if isinstance(member.layer, Filters))]
        if len({(other.ramps, other.peaks, other.step) for other in layers}) > 1:
            raise DataError("This model's members have filters of unlike forms, which C cannot hold. Train it again.")
        mixed = max(1, *(int(np.count_nonzero(other.channels, axis=1).max()) for other in layers))
        viewed = any(other.views(channels) > 1 for other in layers)
        filters = {
            **{field: values[order] for field, values in self.c_numbers().items()},
            "dilation": layer.dilations[order].astype(np.int16),
            "first_node": (order * layer.knots.shape[1]).astype(np.int16),
            "taps": (layer.taps[order] * signs[:, None]).astype(np.int8),
        }
        groups: dict[str, Array] = {"count": counts.astype(np.int16), "channels": mixes[:, :mixed].astype(np.int16)}
        tables = [Structs(f"{name}_groups", "filter_group", groups), Structs(f"{name}_filters", "filter", filters)]

        shape = {"row": self.row, "length": self.length, "step": layer.step}
        pool = self.c_pool({**shape, "taps": TAPS, "ramps": layer.ramps, "peaks": layer.peaks, "block": self.block})
        needs = [pool, INPUT_AT] if self.in_pieces and self.front.has_gaps else [pool]
        if layer.step > 1:
            averaging = {"step": layer.step, "means_at_once": _AVERAGED_AT_ONCE // layer.step}
            needs.append(CPiece("filters/averages.c", averaging, cost=Cost(190 + 12 * layer.step)))
        if viewed:
            needs.append(
                CPiece("filters/views.c", {**shape, **self.c_view_fields()}, cost=Cost(480 + 130 * self.in_pieces))
            )
        kernel = CPiece(
            "filters/filters.c",
            {**shape, "mixed": mixed, "viewed": viewed, "chunk": _CHUNK, "largest_group": LARGEST_GROUP},
            cost=Cost((800 if self.in_pieces else 330) + (220 + 60 * viewed) * (mixed > 1)),
            needs=needs,
        )
        held = 4 * (self.row + 2 * self.block + mixed) + (16 if layer.step > 1 else 12) * channels * viewed
        if self.in_pieces:
            held += 4 * (layer.ramps + 2) * LARGEST_GROUP + 64
        reading = 64 + READ_STACK_BYTES + (4 * _CHUNK + 32 if mixed > 1 else 0)
        if layer.step > 1:
            reading += 4 * _AVERAGED_AT_ONCE + 56
        cost = Cost(
            24, self._reading_instructions() + pool.cost.instructions, held + 90 + max(pool.cost.stack_bytes, reading)
        )
        fields = {"layer": name, "groups": len(counts), "viewed": viewed, "least_deviation": self.least_deviation}
        return CPiece("filters/layer.c", fields, tables, cost, [kernel])

    def c_numbers(self) -> dict[str, Array]:
        """The first fields of `struct filter`."""
        return {"gain": self.layer.gains.astype(np.float32), "knots": self.layer.knots.astype(np.float32)}

    @property
    def least_deviation(self) -> float:
        return self.layer.floor

    def c_view_fields(self) -> dict[str, object]:
        return {}

    def c_pool(self, fields: dict[str, object]) -> CPiece:
        """Defines `struct filter`, `start_pool`, `add_responses` and `finish_pool`, with this layer's instructions."""
        (calls, blocks, taps), block, ramps = self.work, self.block, self.layer.ramps
        partial_blocks = self.in_pieces or self.length % block > 0
        instructions = 50 * len(self.layer.taps) + calls * (60 + 25 * partial_blocks + 50 * self.in_pieces)
        instructions += taps * (block * 5 // 4 + 7) + blocks * (14 + ramps * (6 * block + 2) + 29 * block // 4)
        cost = Cost(380 + (38 + 24 * ramps) * block + 130 * partial_blocks + 200 * self.in_pieces, instructions, 150)
        return CPiece("filters/pool.c", {**fields, "partial_blocks": partial_blocks}, cost=cost)

    @property
    def _widest(self) -> list[int]:
        """The largest dilation of each group."""
        order, _, counts, _ = self.grouping
        widest: list[int] = self.layer.dilations[order][counts.cumsum() - 1].tolist()
        return widest

    @property
    def work(self) -> list[int]:
        """What all the filters come to in `add_responses`: its calls, its blocks, and the taps that meet a block."""
        (order, _, counts, _), shape = self.grouping, (self.length, self.row, self.block)
        kinds = Counter(
            zip(np.repeat(self._widest, counts).tolist(), self.layer.dilations[order].tolist(), strict=True)
        )
        return list((np.array(list(kinds.values())) @ [pooling_work(*shape, *kind) for kind in kinds]).tolist())

    def _reading_instructions(self) -> int:
        channels, length, step = self.front.shape[0], self.length, self.layer.step
        each = step * (self.front.read_instructions + 4) + 6 if step > 1 else self.front.read_instructions
        searching, measured, total = self.in_pieces and self.front.has_gaps, set(), 0
        for widest, mix in zip(self._widest, np.abs(self.grouping.mixes).tolist(), strict=True):
            sources = [channel - 1 for channel in mix if channel]
            measured |= {source % channels for source in sources if source >= channels}
            viewing = sum(self.view_instructions[source // channels] for source in sources)
            for piece in pieces_of(length, self.row, self.block, widest):
                calls = piece.reads + (len(sources) - 1) * (piece.reads + piece.length // _CHUNK)
                total += calls * (20 + READ_CALL_INSTRUCTIONS + 20 * bool(viewing))
                total += piece.length * (len(sources) * (each + 5) - 5 + viewing)
                total += (90 + 55 * piece.reads) if self.in_pieces else 60
                if searching:
                    searched = length if piece.reads > 1 else piece.end - piece.first
                    total += len(sources) * (80 * piece.reads + 19 * step * searched)
        reads = 2 if self.in_pieces else 1
        return total + len(measured) * (60 + length * (12 + reads * each) + 50 * reads * -(-length // self.row))


def _viewed(b: Builder, inputs: str, views: int, layer: Filters) -> str:
    """[N, views·channels, length / step]"""

    def averaged(samples: str) -> str:
        if layer.step == 1:
            return samples
        return b.op("AveragePool", samples, kernel_shape=[layer.step], strides=[layer.step])

    if views == 1:
        return averaged(inputs)
    moved = averaged(b.op("Sub", inputs, b.op("Gather", inputs, b.ints(0), axis=2)))
    centred = b.op("Sub", moved, b.op("ReduceMean", moved, axes=[2]))
    sizes = b.op("Abs", centred)
    deviations = b.op("Add", b.op("ReduceMean", sizes, axes=[2]), layer.floor)
    divisors = [deviations] if views == 2 else [deviations, b.op("Add", deviations, sizes)]
    return b.op("Concat", averaged(inputs), *(b.op("Div", centred, divisor) for divisor in divisors), axis=1)


def _kernels(b: Builder, layer: Filters, name: str, channels: int) -> str:
    """[f, channels, TAPS], built from their factors when the file is loaded."""
    taps, gains = b.narrow(layer.taps[:, None], f"{name}.taps"), b.narrow(layer.gains[:, None, None], f"{name}.gains")
    kernels = b.op("Mul", taps, gains)
    if channels == 1 and np.all(layer.channels == [1] + [0] * (MIXED - 1)):
        return kernels
    chosen = b.narrow(layer.channels[..., None, None], f"{name}.channels")
    matches = b.op("Equal", b.op("Abs", chosen), b.unsqueeze(b.count(channels, first=1)))
    signs = b.op("ReduceSum", b.op("Mul", b.cast(matches), b.op("Sign", chosen)), b.ints(1), keepdims=0)
    return b.op("Mul", kernels, signs)


def _split(b: Builder, value: str, sizes: list[int], axis: int = 0) -> list[str]:
    return b.op_many("Split", (value, b.ints(*sizes)), len(sizes), axis=axis) if len(sizes) > 1 else [value]
