"""Exporting random filters."""

from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from elmedge_exporters.c_tables import Structs
from elmedge_exporters.c_template import Cost, CPiece
from elmedge_exporters.emitters import GraphInputs, LayerEmitter
from elmedge_exporters.fronts.window import INPUT_AT, READ_CALL_INSTRUCTIONS, READ_STACK_BYTES, WindowEmitter
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.filters import MIXED, NODES, RAMPS, TAPS, Filters

HERE = Path(__file__).parent
BLOCK = 16
"""The samples that C pools at a time."""
_CHUNK = 32
"""The samples of a mix's later channels that C reads at a time."""
_LARGEST_GROUP = 8
# C holds one mix of channels on the stack. With few channels that is much of the window, so it has a limit.
_LONGEST_MIX = {1: 200, 2: 512}
_LEAST_PIECE, _LARGEST_PIECE = 192, 512


class Grouping(NamedTuple):
    """The filters as C runs them: in groups that read the same mix, whose first channel is added."""

    order: Ints  # [f]
    signs: Ints  # [f], in that order: -1 if the group's mix is the negative of the filter's own, and 0 if it has none
    counts: Ints  # [groups]
    mixes: Ints  # [groups, MIXED]


class Piece(NamedTuple):
    """Some of a mix, whose responses C pools from place `first` up to `end`."""

    length: int
    dilation: int
    first: int
    end: int
    reads: int
    """The runs of samples that it is made of."""

    def taps_in_reach(self, block: int) -> int:
        """How many times a tap meets a block of it."""
        places = np.arange(self.first, self.end, block)[:, None] + self.dilation * (np.arange(TAPS) - TAPS // 2)
        return int(((places > -block) & (places < self.length)).sum())


class FiltersEmitter(LayerEmitter[Filters]):
    front: WindowEmitter

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        """The kernels are built from their factors when the file is loaded."""
        layer, channels = self.layer, self.front.shape[0]
        kernels = b.op(
            "Mul", b.narrow(layer.taps[:, None], f"{name}.taps"), b.narrow(layer.gains[:, None, None], f"{name}.gains")
        )
        if (layer.channels != [1] + [0] * (MIXED - 1)).any() or channels > 1:
            chosen = b.narrow(layer.channels[..., None, None], f"{name}.channels")
            matches = b.op("Equal", b.op("Abs", chosen), b.op("Unsqueeze", b.count(channels, first=1), b.ints(1)))
            signs = b.op("ReduceSum", b.op("Mul", b.cast(matches), b.op("Sign", chosen)), b.ints(1), keepdims=0)
            kernels = b.op("Mul", kernels, signs)
        sizes = b.ints(*(run.stop - run.start for run in layer.runs))
        groups = b.op_many("Split", (kernels, sizes), [b.fresh_name() for _ in layer.runs])
        responses = [
            b.op("Conv", inputs.inputs, group, dilations=[dilation], pads=[TAPS // 2 * dilation] * 2)
            for group, dilation in zip(groups, (int(layer.dilations[run.start]) for run in layer.runs), strict=True)
        ]
        joined = b.op("Concat", *responses, axis=1)
        shifted = b.op(
            "Sub", b.op("Unsqueeze", joined, b.ints(2)), b.narrow(layer.knots[:, :RAMPS, None], f"{name}.knots")
        )
        ramps = b.op("ReduceMean", b.clip(shifted, 1), axes=[3], keepdims=0)
        peaks = b.op("ReduceMax", joined, axes=[2])
        # Not Div and then Softsign, which OpenVINO fuses wrongly.
        squashed = b.op(
            "Div", peaks, b.op("Add", b.op("Abs", peaks), b.narrow(layer.knots[:, RAMPS:], f"{name}.peaks"))
        )
        return b.op("Flatten", b.op("Concat", ramps, squashed, axis=2))

    @property
    def blocks(self) -> int:
        return len(self.layer.taps)

    @property
    def row(self) -> int:
        """How many samples of a mix C holds at a time."""
        channels, length = self.front.shape
        if length <= _LONGEST_MIX.get(channels, length):
            return length
        return min(max(length // 4, _LEAST_PIECE), _LARGEST_PIECE)

    @property
    def in_pieces(self) -> bool:
        return self.row < self.front.shape[1]

    @cached_property
    def grouping(self) -> Grouping:
        channels = self.layer.channels
        places = np.where(channels, np.abs(channels), np.inf).argsort(axis=1, kind="stable")
        mixes = np.take_along_axis(channels, places, axis=1)
        signs = np.sign(mixes[:, 0])
        mixes = mixes * signs[:, None]
        mixes[signs == 0, 0] = 1
        dilations = self.layer.dilations if self.in_pieces else np.zeros_like(signs)
        keys = list(map(tuple, np.column_stack([mixes, dilations]).tolist()))
        order, counts = sorted(range(len(keys)), key=keys.__getitem__), []
        for _, run in groupby(order, keys.__getitem__):
            count = len(list(run))
            parts = -(-count // _LARGEST_GROUP) if self.in_pieces else 1
            counts += [(count + part) // parts for part in range(parts)]
        firsts = np.cumsum([0, *counts[:-1]])
        return Grouping(np.array(order), signs[order], np.array(counts), mixes[order][firsts])

    def c(self, name: str) -> CPiece:
        layer, (order, signs, counts, mixes) = self.layer, self.grouping
        # Every layer of filters in a file shares one kernel.
        siblings = (member.layer for member in self.front.model.members)
        all_channels = [layer.channels, *(other.channels for other in siblings if isinstance(other, Filters))]
        mixed = max(1, *(int(np.count_nonzero(channels, axis=1).max()) for channels in all_channels))
        filters = {
            **{field: values[order] for field, values in self.c_numbers().items()},
            "dilation": layer.dilations[order].astype(np.int16),
            "first_node": (order * NODES).astype(np.int16),
            "taps": (layer.taps[order] * signs[:, None]).astype(np.int8),
        }
        groups: dict[str, Array] = {"count": counts.astype(np.int16), "channels": mixes[:, :mixed].astype(np.int8)}
        tables = [Structs(f"{name}_groups", "filter_group", groups), Structs(f"{name}_filters", "filter", filters)]
        pool = self.c_pool({"taps": TAPS, "ramps": RAMPS, "block": BLOCK})
        kernel = CPiece(
            HERE / "filters.c",
            {
                "row": self.row,
                "length": self.front.shape[1],
                "mixed": mixed,
                "chunk": _CHUNK,
                "largest_group": _LARGEST_GROUP,
            },
            cost=Cost((760 if self.in_pieces else 260) + 220 * (mixed > 1)),
            needs=[pool, INPUT_AT] if self.in_pieces and self.front.has_gaps else [pool],
        )
        held = 4 * (self.row + 2 * BLOCK + mixed)
        if self.in_pieces:
            held += 4 * NODES * _LARGEST_GROUP + 64
        reading = 40 + READ_STACK_BYTES + (4 * _CHUNK + 32 if mixed > 1 else 0)
        stack = held + pool.cost.stack_bytes + reading
        cost = Cost(16, self._reading_instructions() + pool.cost.instructions, stack)
        return CPiece(HERE / "layer.c", {"layer": name, "groups": len(counts)}, tables, cost, [kernel])

    def c_numbers(self) -> dict[str, Array]:
        """The first fields of `struct filter`."""
        return {"gain": self.layer.gains.astype(np.float32), "knots": self.layer.knots.astype(np.float32)}

    def c_pool(self, fields: dict[str, object]) -> CPiece:
        """Defines `struct filter`, `start_pool`, `add_block` and `finish_pool`. Its instructions are this layer's."""
        partial_blocks = self.in_pieces or self.front.shape[1] % BLOCK > 0
        instructions = 60 * len(self.layer.taps)
        for count, pooled in self.pooled:
            blocks = -(-(pooled.end - pooled.first) // BLOCK)
            block_work = (2 * BLOCK + 6) * pooled.taps_in_reach(BLOCK) + blocks * (90 + 29 * BLOCK)
            instructions += count * (block_work + (100 if (pooled.end - pooled.first) % BLOCK else 10))
        cost = Cost(1000 + 130 * partial_blocks + 100 * self.in_pieces, instructions, 150)
        switches = {"partial_blocks": partial_blocks, "in_pieces": self.in_pieces}
        return CPiece(HERE / "pool.c", {**fields, **switches}, cost=cost)

    @property
    def pooled(self) -> list[tuple[int, Piece]]:
        """Each piece of a mix that filters run on, with how many do."""
        dilations, counts = np.unique(self.layer.dilations, return_counts=True)
        return [
            (count, piece)
            for dilation, count in zip(dilations.tolist(), counts.tolist(), strict=True)
            for piece in _pieces(self.front.shape[1], self.row, dilation)
        ]

    def _reading_instructions(self) -> int:
        (order, _, counts, mixes), length, each = self.grouping, self.front.shape[1], self.front.read_instructions
        searching = self.in_pieces and self.front.has_gaps
        dilations, total = self.layer.dilations[order][counts.cumsum() - 1], 0
        for dilation, channels in zip(dilations.tolist(), np.count_nonzero(mixes, axis=1).tolist(), strict=True):
            for piece in _pieces(length, self.row, dilation):
                calls = piece.reads + (channels - 1) * (piece.reads + piece.length // _CHUNK)
                total += calls * (15 + READ_CALL_INSTRUCTIONS) + piece.length * (channels * (each + 6) - 6)
                total += (90 + 55 * piece.reads) if self.in_pieces else 20
                if searching:
                    total += channels * (
                        30 * piece.reads + 11 * (length if piece.reads > 1 else piece.end - piece.first)
                    )
        return total


@cache
def _pieces(length: int, row: int, dilation: int) -> list[Piece]:
    """As `run_filters` cuts a mix."""
    reach = TAPS // 2 * dilation
    if row == length:
        return [Piece(length, dilation, 0, length, 1)]
    if reach <= row // 4:
        span, pieces = (row - 2 * reach) // BLOCK * BLOCK, []
        for first in range(0, length, span):
            start, end = max(first - reach, 0), min(first + span, length)
            pieces.append(Piece(min(end + reach, length) - start, dilation, first - start, end - start, 1))
        return pieces
    widest, pieces = row // -(-length // dilation), []
    for first in range(0, dilation, widest):
        width, starts = min(dilation - first, widest), range(first, length, dilation)
        size = sum(min(width, length - start) for start in starts)
        pieces.append(Piece(size, width, 0, size, len(starts)))
    return pieces
