"""Exporting tables of rules: compare raw values with cuts, and add up the rows of β that the cells name."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from elmedge_exporters.emitters import GraphInputs, IntegerMember, MemberEmitter
from elmedge_exporters.fixed_point import rescaling
from elmedge_exporters.rounding import Stored, store_scaled
from elmedge_exporters.writing.c_tables import Structs, c_type, records
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.rules import Lookup, Rules, Source

FACTOR_BITS = 16
"""In integer arithmetic, the fraction bits of the factors on the sums of cells."""
# The instructions that adding one weight takes, and their bytes.
_CELL_COSTS = {"float32": (2, 12), "float16": (5, 24), "int8": (2, 10)}


class _Lowered(NamedTuple):
    """With numbers before categories, cuts in the input's type, and the sharpness in the readout."""

    numbers: list[Source]
    categories: list[Source]
    picks: Array  # [tables, depth]
    cuts: Floats  # [tables, depth]
    beta: Stored  # [m, k], or [m, 1] for two classes of which the first has the logit 0
    intercept: Floats  # [k] float32


class RulesEmitter(MemberEmitter):
    kernel = "rules"

    @cached_property
    def lowered(self) -> _Lowered:
        layer, readout = cast(Rules, self.member.layer), cast(Lookup, self.member.readout)
        order = np.argsort([bool(source.ranks) for source in layer.sources], kind="stable")
        idle_first = readout.beta.shape[1] == 2 and not readout.beta[:, 0].any()
        return _Lowered(
            [source for source in layer.sources if not source.ranks],
            [source for source in layer.sources if source.ranks],
            np.argsort(order)[layer.picks.astype(np.intp)].astype(np.uint8 if len(order) <= 256 else np.uint16),
            self._in_input_type(layer.cuts),
            store_scaled(readout.beta[:, int(idle_first) :], self.sharpness, self.precision),
            (readout.intercept * self.sharpness).astype(np.float32),
        )

    def _in_input_type(self, values: Floats, nearest: bool = False) -> Floats:
        """Cuts are rounded down, so that an input exceeds the result just when it exceeds the cut itself."""
        most = float(np.finfo(self.front.input_type).max)
        stored = values.clip(-most, most).astype(self.front.input_type)
        return stored if nearest else np.where(stored > values, np.nextafter(stored, -most), stored)

    def _fills(self, sources: list[Source]) -> Floats:
        return self._in_input_type(np.array([source.fill for source in sources]), nearest=True)

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        # Rows go last, so that each Gather copies whole runs of values. Value by value it is ten times as slow.
        rules, dtype = self.lowered, self.front.input_type
        (tables, depth), outputs = rules.cuts.shape, len(rules.intercept)
        values = self._onnx_values(b, name, rules, b.op("Transpose", inputs.features, perm=[1, 0]))
        picks = b.cast(b.constant(rules.picks.T, rules.picks.dtype, f"{name}.picks"), np.int32)
        cuts = b.constant(rules.cuts.T[..., None], dtype, f"{name}.cuts")
        # As [depth, tables · N], for one product. A product for each table would double the time of a single row.
        above = b.op("Reshape", b.cast(b.op("Greater", b.op("Gather", values, picks), cuts)), b.ints(depth, -1))
        places = b.constant(2.0 ** np.arange(depth)[None, ::-1])
        cells = b.op("Reshape", b.cast(b.op("MatMul", places, above), np.int32), b.ints(tables, -1))
        # The scale follows the sum: OpenVINO fuses a Mul into the Gather after it, and then scales the wrong axis.
        beta, scale = b.widened(Stored(rules.beta.values), f"{name}.beta"), rules.beta.scales()
        intercept = b.constant(rules.intercept, name=f"{name}.intercept")
        if rules.beta.values.shape[1] == 1:
            # GatherElements takes a sixth of Gather's time for each value.
            found = b.op("GatherElements", b.op("Reshape", beta, b.ints(tables, -1)), cells, axis=1)
            total = b.op("ReduceSum", found, b.ints(0))
            return b.op("Gemm", total, np.eye(outputs)[-1:] * scale, intercept, transA=1)
        nodes = b.op("Add", cells, b.constant(np.arange(tables)[:, None] << depth, np.int32))
        total = b.op("ReduceSum", b.op("Gather", beta, nodes), b.ints(0), keepdims=0)
        return b.op("Add", total if rules.beta.scale is None else b.op("Mul", total, scale), intercept)

    def _onnx_values(self, b: Builder, name: str, rules: _Lowered, columns: str) -> str:
        """The sources' values [sources, N], from the features [columns, N]."""
        parts, dtype = [], self.front.input_type
        if rules.numbers:
            numbers, used = columns, [source.column for source in rules.numbers]
            if used != list(range(*self.front.shape)):
                numbers = b.op("Gather", columns, b.constant(used, np.int32, f"{name}.columns"))
            fills = b.constant(self._fills(rules.numbers)[:, None], dtype, f"{name}.fills")
            parts.append(b.op("Where", b.op("IsNaN", numbers), fills, numbers))
        if rules.categories:
            # A code that is no category's matches nothing, and has the rank 0, where a look-up would fail.
            owners = np.repeat(np.arange(len(rules.categories)), [len(source.ranks) for source in rules.categories])
            codes = np.concatenate([np.arange(len(source.ranks)) for source in rules.categories])
            used = [rules.categories[owner].column for owner in owners]
            repeated = b.op("Gather", columns, b.cast(b.constant(used, np.uint16), np.int32))
            hot = b.cast(b.op("Equal", repeated, b.cast(b.constant(codes[:, None], np.uint16), dtype)))
            ranks = b.constant([rank for source in rules.categories for rank in source.ranks], name=f"{name}.ranks")
            each = b.constant(np.arange(len(rules.categories))[:, None])
            owned = b.op("Equal", each, b.cast(b.constant(owners, np.uint16)))
            ranked = b.op("MatMul", b.op("Mul", b.cast(owned), ranks), hot)
            parts.append(ranked if dtype == "float32" else b.cast(ranked, dtype))
        return b.joined(parts, 0)

    @property
    def finishing(self) -> tuple[Array, Array]:
        """The factors on the sums of cells, and the intercept [k]."""
        return self.lowered.beta.scales(), self.lowered.intercept

    def _keys(self, values: Floats) -> Array:
        """Integers that are in the same order as these values are in the input's type."""
        typed = values.astype(self.front.input_type)
        magnitudes = np.abs(typed).view(f"i{typed.itemsize}")
        keys: Array = np.where(typed < 0, -magnitudes, magnitudes)
        return keys

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        lowered, words = [emitter.lowered for emitter in members], np.dtype(members[0].front.input_type).itemsize // 4
        width, depths = max(rules.beta.values.shape[1] for rules in lowered), {rules.cuts.shape[1] for rules in lowered}
        each, code = _CELL_COSTS[members[0].precision]
        ranked, pick_bytes = any(rules.categories for rules in lowered), max(r.picks.itemsize for r in lowered)
        comparison = 2 + 4 * words + 6 * (len(depths) > 1)
        flash = 140 + 60 * ranked + 20 * words * max(depths) + (code + 8) * min(width, 28)
        # The sums that do not fit in registers are loaded and stored.
        spilled = 5 * max(0, width - 6) // 2 if members[0].precision == "int8" else 2 * width * (width > 28)
        instructions = 0
        for rules in lowered:
            sources, (tables, depth) = rules.numbers + rules.categories, rules.cuts.shape
            flash += 56 + 4 * words * (2 * len(sources) + sum(len(source.ranks) for source in sources))
            flash += (
                tables * (depth * (pick_bytes + 4 * words) + (width * rules.beta.values.itemsize << depth)) + 8 * width
            )
            instructions += len(sources) * (6 + 8 * words + 3 * ranked) + 6 * len(rules.categories) + 60 + 12 * width
            instructions += tables * (
                8 + 4 * (width > 2) + 2 * (depth > 4) + depth * comparison + width * each + spilled
            )
        most_sources = max(len(rules.numbers) + len(rules.categories) for rules in lowered)
        return Cost(flash, instructions, 4 * (words * most_sources + width) + 3 * min(width, 28) + 12)

    @classmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        lowered = [emitter.lowered for emitter in members]
        pick_type = np.result_type(*(rules.picks for rules in lowered))
        width = max(rules.beta.values.shape[1] for rules in lowered)
        any_ranks = any(rules.categories for rules in lowered)
        rows = [emitter._record(width, pick_type, any_ranks) for emitter in members]
        fields = {
            "depth": int(rows[0]["depth"]) if len({row["depth"] for row in rows}) == 1 else None,
            "any_ranks": any_ranks,
            "most_sources": max(row["n_sources"] for row in rows),
            "width": width,
            "idle_outputs": len(lowered[0].intercept) - width,
            "pick_type": c_type(pick_type),
            "cell_factor_bits": FACTOR_BITS,
        }
        return CPiece("rules/rules.c", fields, records("rules_members", "rules", rows))

    def _record(self, width: int, pick_type: np.dtype[Any], any_ranks: bool) -> dict[str, Any]:
        """Its `struct rules`."""
        rules, (scale, intercept) = self.lowered, self.finishing
        sources, idle = rules.numbers + rules.categories, width - rules.beta.values.shape[1]
        sizes = np.array([len(source.ranks) for source in sources])
        source_fields = {
            "fill": self._keys(self._fills(sources)),
            "column": np.array([source.column for source in sources], np.int16),
            "first_rank": np.where(sizes, sizes.cumsum() - sizes, -1).astype(np.int16),
        }
        record: dict[str, Any] = {
            "sources": Structs("", "source", source_fields),
            "picks": rules.picks.astype(pick_type),
            "cuts": self._keys(rules.cuts),
            "cells": np.pad(rules.beta.values, ((0, 0), (idle, 0))),
            "scale": np.pad(scale, (idle, 0)),
            "intercept": intercept,
        }
        if any_ranks:
            # C has no empty arrays.
            ranks = [rank for source in sources for rank in source.ranks] or [0]
            record["ranks"] = self._keys(np.array(ranks, np.float32))
        tables, depth = map(np.int16, rules.cuts.shape)
        return record | {"n_sources": np.int16(len(sources)), "n_tables": tables, "depth": depth}


class IntegerRules(RulesEmitter, IntegerMember):
    """Its comparisons are as exact as ever, and only the last rescaling differs."""

    @cached_property
    def finishing(self) -> tuple[Array, Array]:
        rules, tables = self.lowered, len(self.lowered.cuts)
        idle = (len(rules.intercept) - rules.beta.values.shape[1], 0)
        peaks = np.abs(rules.beta.values.astype(np.int64)).max(axis=0) * tables
        units, intercept = np.pad(rules.beta.scales().astype(float), idle), rules.intercept.astype(float)
        factors, intercepts = rescaling(units, intercept, np.pad(peaks, idle), FACTOR_BITS)
        return factors[idle[0] :].astype(np.int32), intercepts.astype(np.int32)

    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        nodes, (factors, intercept) = cast(Rules, self.member.layer)(features.astype(float)), self.finishing
        sums = self.lowered.beta.values[nodes.T].sum(axis=0, dtype=np.int64)
        outputs: Ints = np.pad(sums * factors >> FACTOR_BITS, ((0, 0), (len(intercept) - len(factors), 0))) + intercept
        return outputs
