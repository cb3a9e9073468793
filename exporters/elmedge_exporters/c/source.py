"""Putting the stages' pieces together into the C source and its header."""

import json
import math
import textwrap
import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from elmedge_exporters.c.constants import defines
from elmedge_exporters.c.cost import CCost, Footprint, Memory, by_kernel
from elmedge_exporters.c.fusion import fusion_piece
from elmedge_exporters.emitters import MemberEmitter, learns
from elmedge_exporters.fixed_point import FACTOR_BITS, OUTPUT_BITS, SHARE_BITS
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_exporters.heads.events import event_pieces
from elmedge_exporters.lowering import IntegerModel, Lowered
from elmedge_exporters.parity import TOLERANCE
from elmedge_exporters.writing.c_tables import Numbers, Table, c_type
from elmedge_exporters.writing.c_template import CPiece, find_template, in_order, render, without_unused
from elmedge_exporters.writing.c_text import C_TYPES, numbered
from elmedge_runtime.files.document import stale_warning
from elmedge_runtime.files.probes import choose_probes, make_probes
from elmedge_runtime.version import __version__

# An AVR's pointers reach the first 64 KB of flash, where the vectors and other constants must also fit.
_AVR_TABLE_BYTES, _AVR_TOTAL_BYTES = 32_767, 60_000
# The header's templates, in an order that declares each type before its use.
_PURPOSES = {
    "The window": ("window", "frames"),
    "Answering": ("predict", "classes", "anomalies", "interval", "novelty"),
    "Learning on the device": ("state", "learning", "teaching"),
    "Answering a stream of samples": ("stream", "push"),
    "Listening for events": ("trigger", "sensor", "microphone", "listener", "listen_block"),
    "Sampling in an interrupt": ("queue",),
    "Checking the input and the build": ("guard", "self_test"),
}
_CANDIDATE_WINDOWS = 16
_NUMBER_TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float64")


@dataclass(frozen=True)
class CSource:
    header_name: str
    header: str
    source: str
    check: str
    """A program that runs the model on a file of rows."""
    cost: Footprint
    memory: Memory
    passes: int
    """How many times each member runs for one row."""
    fields: dict[str, object]
    """Those that every template has."""


def write_source(lowered: Lowered, name: str, header_name: str) -> CSource:
    """The files' text, with symbols that begin with `name`."""
    model, costs = lowered.reference, CCost(lowered)
    fusion, passes = fusion_piece(lowered, len(model.members))
    pieces = _pieces(lowered, fusion)
    tables = [table for piece in pieces for table in piece.tables]
    fields = {**_file_fields(lowered, name), "header": header_name, "weights_id": _weights_id(lowered, tables)}
    self_test = _self_test(lowered, tables)
    tables += self_test.tables

    helpers = CPiece("templates/helpers.c", {"too_large_for_avr": _too_large_for_avr(tables)})
    texts = [piece.source_text(fields) for piece in in_order([helpers, *pieces, self_test]) if piece.template]
    source = render("templates/model.c", {**fields, "body": without_unused("\n".join(texts)).rstrip()})

    memory = costs.memory(model.members)
    header_fields = {
        "nodes": sum(len(member.layer) for member in model.members),
        "stale": textwrap.fill(stale_warning(model.training) or "", 120, initial_indent=" * ", subsequent_indent=" * "),
        "feature_list": lowered.front.c_description(),
        "result_list": numbered(lowered.head.results.entries),
        "memory": memory,
        "constants": defines(model.schema, name.upper()),
        "declarations": _declarations([*pieces, self_test], fields),
        "listens": model.schema.has_events,
    }
    header = render("templates/model.h", {**fields, **header_fields})
    check = render("templates/check.c", fields)
    return CSource(header_name, header, source, check, costs(model.members), memory, passes, fields)


def _pieces(lowered: Lowered, fusion: CPiece) -> list[CPiece]:
    """All but the self-test, in the order of the source."""
    model, front, head, members = lowered.reference, lowered.front, lowered.head, lowered.members
    front = front.around(members)
    scores = head.c_scores(len(members), lowered.arithmetic)
    fixed_one = model.fixed_one if isinstance(model, IntegerModel) else None
    return in_order(
        [
            front.c(model.needs_inputs),
            *(type(group[0]).c(group) for group in by_kernel(members)),
            *([scores] if scores else []),
            CPiece("templates/members.c", {"runs": _runs(members), "scored": scores is not None}),
            fusion,
            head.c(),
            CPiece("templates/predict.c", {"fixed_one": fixed_one}),
            *head.c_extras(),
            *front.c_extras(),
            *event_pieces(front, learns(model)),
            front.c_guard(),
        ]
    )


def _self_test(lowered: Lowered, tables: Sequence[Table]) -> CPiece:
    """Made-up rows with the results that they must give, and a checksum of those and of all other `tables`."""
    probes = _probe_tables(lowered)
    checked = [*tables, *probes]
    checksum = zlib.crc32(b"".join(table.checked_bytes() for table in checked)) ^ 0xFFFFFFFF
    fields = {
        "probes": len(probes[0].values),
        "tolerance": TOLERANCE,
        "checksum_lines": [line for table in checked for line in table.checksum_lines()],
        "checksum": f"{checksum:#010x}ul",
    }
    types = [(name, c_type(np.dtype(name)), 8 * np.dtype(name).itemsize) for name in _NUMBER_TYPES]
    needs = [CPiece("templates/checksum.c", {"number_types": types})]
    if isinstance(lowered.front, WindowEmitter):
        needs.append(lowered.front.c_made_up)
    return CPiece("templates/self_test.c", fields, probes, needs=needs)


def _probe_tables(lowered: Lowered) -> list[Numbers]:
    """A window is made up from a seed, sample by sample, so that it takes neither flash nor RAM."""
    model, front = lowered.reference, lowered.front
    if isinstance(front, WindowEmitter):
        seeds, results = choose_probes(model, front.made_up(np.arange(_CANDIDATE_WINDOWS)))
        tables = [Numbers("probe_seeds", seeds.astype(np.uint8))]
    else:
        probes = make_probes(model)
        rows, results = np.array(probes["features"], float), probes["outputs"]
        tables = [
            Numbers("probe_features", np.nan_to_num(rows).astype(front.input_type)),
            Numbers("probe_gaps", np.isnan(rows).astype(np.uint8)),
        ]
    return [*tables, Numbers("probe_results", np.array(results, lowered.head.output_type))]


def _declarations(pieces: Sequence[CPiece], fields: dict[str, object]) -> str:
    """Each group under its purpose."""
    headers = {piece.header or piece.template.replace(".c", ".h"): piece.fields for piece in pieces if piece.template}
    texts = {Path(name).stem: render(name, {**fields, **own}) for name, own in headers.items() if find_template(name)}
    assert texts.keys() <= {stem for stems in _PURPOSES.values() for stem in stems}
    groups = {purpose: [texts[stem] for stem in stems if stem in texts] for purpose, stems in _PURPOSES.items()}
    return "\n".join("\n".join([f"/* ---- {purpose} ---- */\n", *group]) for purpose, group in groups.items() if group)


def _file_fields(lowered: Lowered, name: str) -> dict[str, object]:
    """What every template may use."""
    model, schema = lowered.reference, lowered.reference.schema
    return {
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "interface_id": _interface_id(lowered),
        "task": schema.task,
        "window": schema.window is not None,
        "learns": learns(model),
        "features": math.prod(schema.shape),
        "members": len(model.members),
        "outputs": schema.n_outputs,
        "embedding": model.embedding_size,
        "guarded": model.novelty is not None,
        "teachable": model.teaching is not None,
        "output_bits": OUTPUT_BITS,
        "results": lowered.head.results,
        **lowered.front.c_file_fields(name),
        "result_type": C_TYPES[lowered.head.output_type],
        "precision": model.precision,
        "integer": lowered.arithmetic == "integer",
        "share_bits": SHARE_BITS,
        "factor_bits": FACTOR_BITS,
    }


def _runs(members: Sequence[MemberEmitter]) -> list[tuple[str, int, int]]:
    """Each run of members with one kernel: that, where it ends, and how many of other kernels come before that."""
    kernels = [member.kernel for member in members]
    ends = accumulate(len(list(run)) for _, run in groupby(kernels))
    return [(kernels[end - 1], end, end - kernels[:end].count(kernels[end - 1])) for end in ends]


def _interface_id(lowered: Lowered) -> str:
    """A checksum of what a caller relies on."""
    schema, front = lowered.reference.schema, lowered.front
    columns = [(column.name, column.categories) for column in schema.columns]
    cut = [schema.window.length, schema.window.stride] if schema.window else []
    described = [columns, schema.classes, schema.targets, front.input_type, lowered.head.output_type, *cut]
    if front.input_type == "int16":
        described.append(front.counts_per_unit.tolist())
    return f"{zlib.crc32(json.dumps(described).encode()):#010x}ul"


def _weights_id(lowered: Lowered, tables: Sequence[Table]) -> str:
    """A checksum of the numbers that the answers depend on. The head and the events have some that are in no table."""
    head = json.dumps([lowered.reference.head.describe(), astuple(lowered.reference.schema.events)]).encode()
    return f"{zlib.crc32(b''.join([*(table.checked_bytes() for table in tables), head])):#010x}ul"


def _too_large_for_avr(tables: Sequence[Table]) -> str | None:
    sizes = [table.flash_bytes for table in tables]
    if sum(sizes) > _AVR_TOTAL_BYTES:
        return f"This model's tables take {sum(sizes):,} bytes, and an AVR can read {_AVR_TOTAL_BYTES:,}"
    if max(sizes) > _AVR_TABLE_BYTES:
        return f"This model has a table of {max(sizes):,} bytes, and an AVR's have at most {_AVR_TABLE_BYTES:,}"
    return None
