"""Exporting the layers on a spectrum or on interval statistics: sparse nodes, or the statistics themselves."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from elmedge_exporters.emitters import GraphInputs, IntegerLayer, LayerEmitter
from elmedge_exporters.fronts.window import INPUT_AT, READ_CALL_INSTRUCTIONS, READ_STACK_BYTES, WindowEmitter
from elmedge_exporters.writing.c_tables import Numbers, Structs
from elmedge_exporters.writing.c_template import LOGF, LOGF_INSTRUCTIONS, Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.model.summaries import (
    FAN_IN,
    QUIET,
    QUIET_POWER,
    QUIET_SHARE,
    Intervals,
    Latest,
    Spectrum,
    Summary,
    SummaryLayer,
)

_NODE_BLOCK = 8
_LONGEST_CHUNK = 128
"""C holds this many samples of an interval at a time, and reads a longer one twice."""
_SAMPLE_INSTRUCTIONS = {"mean": 2, "slope": 5, "deviation": 7, "roughness": 4, "least": 3, "greatest": 3}


class StatisticsEmitter(LayerEmitter[Any]):
    """Its nodes are the statistics of its layer's summary."""

    front: WindowEmitter
    logarithm, log_instructions = LOGF, LOGF_INSTRUCTIONS

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        return self.onnx_summary(b, inputs)

    def onnx_summary(self, b: Builder, inputs: GraphInputs) -> str:
        """The statistics [N, channels·width]."""
        summarise: Any = {Spectrum: _onnx_spectrum, Intervals: _onnx_intervals, Latest: _onnx_frames}
        summary = self.layer.summary
        return b.op("Flatten", summarise[type(summary)](b, summary, inputs.inputs, self.front.shape[1]))

    @property
    def blocks(self) -> int:
        return self.front.shape[0]

    def c(self, name: str) -> CPiece:
        summary, width = self.c_summary(f"{name}_channel"), self.layer.summary.width
        cost = Cost(60, self.blocks * (summary.cost.instructions + 15), 24 + 4 * width + summary.cost.stack_bytes)
        return CPiece("summaries/statistics.c", {"layer": name, "width": width}, cost=cost, needs=[summary])

    def c_summary(self, function: str) -> CPiece:
        """Defines `void FUNCTION(window, channel, statistics)`, which writes one channel's."""
        summary, (starts, size) = self.layer.summary, self.layer.summary.frames(self.front.shape[1])
        fields = {"function": function, "size": size, "frames": len(starts), "room": starts[-1], **self.constants}
        if isinstance(summary, Spectrum):
            reading = len(starts) * (READ_CALL_INSTRUCTIONS + 15 + (size + 1) * self.front.read_instructions)
            return self.c_spectrum(summary.bands, fields | {"bands": summary.bands}, reading)
        return self._c_latest(size, fields) if isinstance(summary, Latest) else self._c_intervals(summary, size, fields)

    @property
    def constants(self) -> dict[str, Any]:
        """Those of its arithmetic, for the summary's template."""
        return {"quiet": QUIET, "quiet_power": QUIET_POWER, "quiet_share": QUIET_SHARE}

    def c_spectrum(self, bands: int, fields: dict[str, Any], reading_instructions: int) -> CPiece:
        together, angles = math.gcd(bands, 4), np.pi / bands * np.arange(bands + 1)
        tables = wave_tables(fields["function"], np.array([np.cos(angles), np.sin(angles)], np.float32))
        frame = 20 + bands * (34 + 2 * bands * (6.4 + 5 / together))
        instructions = reading_instructions + fields["frames"] * frame + bands * (LOGF_INSTRUCTIONS + 15) + 40
        cost = Cost(620, math.ceil(instructions), 8 * bands + 140)
        return CPiece("summaries/spectrum.c", {**fields, "together": together}, tables, cost, [LOGF])

    def _c_latest(self, size: int, fields: dict[str, Any]) -> CPiece:
        front, widening = self.front, 5 * isinstance(self, IntegerLayer)
        instructions = 20 + READ_CALL_INSTRUCTIONS + size * (front.read_instructions + widening)
        if front.has_gaps:  # It may have to look back through the whole window for a sample.
            instructions += 80 + 15 * (front.shape[1] - size)
        needs = [INPUT_AT] if front.has_gaps else []
        return CPiece("summaries/latest.c", fields, cost=Cost(100, instructions, 150), needs=needs)

    def _c_intervals(self, intervals: Intervals, size: int, fields: dict[str, Any]) -> CPiece:
        names, chunk = set(intervals.statistics), min(size, _LONGEST_CHUNK)
        centered, logs = bool(names & {"slope", "deviation"}), len(names & {"deviation", "roughness"})
        reads = 2 if centered and size > chunk else 1
        sample = 4 + sum(_SAMPLE_INSTRUCTIONS[name] for name in names) + 3 * centered
        reading = size * self.front.read_instructions + -(-size // chunk) * (READ_CALL_INSTRUCTIONS + 15)
        part = size * sample + reads * reading + 20 + 4 * len(names) + logs * self.log_instructions
        cost = Cost(130 + 80 * reads + 45 * len(names), intervals.parts * part, 4 * chunk + 110 + READ_STACK_BYTES)
        fields |= {"chunk": chunk, "statistics": intervals.statistics}
        return CPiece("summaries/intervals.c", fields, cost=cost, needs=[self.logarithm] if logs else [])


def wave_tables(function: str, waves: Array) -> list[Numbers]:
    return [Numbers(f"{function}_cosines", waves[0]), Numbers(f"{function}_sines", waves[1])]


class SummaryEmitter(StatisticsEmitter):
    """Its nodes each mix a few of those statistics."""

    layer: SummaryLayer

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        layer, statistics = self.layer, self.onnx_summary(b, inputs)
        taken = b.op("Gather", statistics, b.narrow(layer.sources.T, f"{name}.sources", np.int64), axis=1)
        terms = b.op("Mul", taken, b.narrow(layer.weights.T, f"{name}.weights"))
        sums = b.op("ReduceSum", terms, b.ints(1), keepdims=0)
        return b.clip(b.op("Add", sums, b.narrow(layer.bias, f"{name}.bias")), 1)

    @property
    def blocks(self) -> int:
        return -(-len(self.layer) // _NODE_BLOCK)

    def c(self, name: str) -> CPiece:
        channels, width, nodes = self.front.shape[0], self.layer.summary.width, len(self.layer)
        summary = self.c_summary(f"{name}_channel")
        weights, bias = self.c_numbers()
        fields = _terms(self.layer, weights, channels * width)
        terms, sparse = fields["weights"].shape[1], "sources" in fields
        fields = {"weights": fields.pop("weights"), "bias": bias, **fields}
        form = {"kind": f"{'sparse' if sparse else 'dense'}_{terms}", "terms": terms, "sparse": sparse}
        kernel = CPiece("summaries/sparse_nodes.c", {**form, "block": _NODE_BLOCK}, cost=Cost(110 + 12 * terms))
        node_instructions = 18 + terms * (5 if sparse else 3)
        instructions = channels * (summary.cost.instructions + 15) + nodes * node_instructions + 12 * self.blocks
        stack = 24 + 4 * channels * width + max(summary.cost.stack_bytes, 4 * _NODE_BLOCK + 88)
        return CPiece(
            "summaries/layer.c",
            {"layer": name, "width": width, "nodes": nodes, "kind": form["kind"]},
            [Structs(f"{name}_nodes", f"{form['kind']}_node", fields)],
            Cost(60, instructions, stack),
            [kernel, summary],
        )

    def c_numbers(self) -> tuple[Array, Array]:
        """The weights [m, FAN_IN] and the bias [m], in the types of the C."""
        return self.layer.weights.astype(np.float32), self.layer.bias.astype(np.float32)


def _terms(layer: SummaryLayer, weights: Array, statistics: int) -> dict[str, Array]:
    """The nodes' weights as a matrix [m, statistics] or, if that is larger, as terms [m, t] with their sources."""
    matrix = np.zeros((len(layer), statistics), weights.dtype)
    np.add.at(matrix, (np.arange(len(layer))[:, None], layer.sources), weights)
    # Any few of a layer's nodes must get the same form as any others, since budgets count on what each one costs.
    mixes_few = isinstance(layer.summary, Latest) or not layer.summary.logarithmic
    halved = mixes_few and np.count_nonzero(matrix, axis=1).max() <= FAN_IN // 2
    terms = FAN_IN // 2 if halved else FAN_IN
    if 4 * statistics <= 6 * terms:
        return {"weights": matrix}
    used = np.argsort(matrix == 0, axis=1, kind="stable")[:, :terms]
    return {"weights": np.take_along_axis(matrix, used, axis=1), "sources": used.astype(np.uint16)}


def _onnx_frames(b: Builder, summary: Summary, signal: str, length: int) -> str:
    starts, size = summary.frames(length)
    places = b.op("Add", b.narrow(starts[:, None]), b.count(size))
    return b.op("Gather", signal, b.cast(places, np.int64), axis=2)


def _differences(b: Builder, signal: str, size: int) -> str:
    """Along the last axis, which is `size` long."""
    later, earlier = (b.slice(signal, i, size - 1 + i, axis=-1) for i in (1, 0))
    return b.op("Sub", later, earlier)


def _onnx_spectrum(b: Builder, spectrum: Spectrum, inputs: str, length: int) -> str:
    bands = spectrum.bands
    basis = b.fourier(2 * bands, b.count(bands, first=1), 0.5 / bands)
    parts = b.op("MatMul", _onnx_frames(b, spectrum, _differences(b, inputs, length), length), basis)
    squares = b.op("Reshape", b.op("Mul", parts, parts), b.ints(0, 0, 2 * len(spectrum.frames(length)[0]), bands))
    power = b.op("ReduceMean", squares, axes=[2], keepdims=0)
    total = b.op("Add", b.op("ReduceMean", power, axes=[2]), QUIET_POWER / bands)
    return b.op("Log", b.op("Add", b.op("Div", power, total), QUIET_SHARE))


def _onnx_intervals(b: Builder, intervals: Intervals, inputs: str, length: int) -> str:
    parts, size = _onnx_frames(b, intervals, inputs, length), intervals.frames(length)[1]

    def mean(values: str) -> str:
        return b.op("ReduceMean", values, axes=[3])

    def log(values: str) -> str:
        return b.op("Log", b.op("Add", values, QUIET))

    def slope() -> str:
        weights = b.op("Mul", b.count(size, first=(1 - size) / 2), 6 / size)
        return mean(b.op("Mul", parts, weights))

    statistics: dict[str, Callable[[], str]] = {
        "mean": lambda: mean(parts),
        "slope": slope,
        "deviation": lambda: log(mean(b.op("Abs", b.op("Sub", parts, mean(parts))))),
        "roughness": lambda: log(mean(b.op("Abs", _differences(b, parts, size)))),
        "least": lambda: b.op("ReduceMin", parts, axes=[3]),
        "greatest": lambda: b.op("ReduceMax", parts, axes=[3]),
    }
    return b.op("Concat", *(statistics[name]() for name in intervals.statistics), axis=3)
