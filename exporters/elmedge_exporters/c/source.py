"""Putting the kinds' pieces together in the C templates. The code is in kernels/."""

import json
import zlib
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from elmedge_exporters.c.checksum import checksum_source
from elmedge_exporters.c.constants import defines
from elmedge_exporters.c.cost import CCost, by_kernel
from elmedge_exporters.c.fusion import fusion_piece
from elmedge_exporters.c_text import (
    C_TYPES,
    array,
    braced,
    comment_text,
    definition,
    kernel,
    number_literals,
    numbered,
    wrapped,
)
from elmedge_exporters.emitters import Cost, MemberEmitter
from elmedge_exporters.integer.fixed import FACTOR_BITS, SHARE_BITS
from elmedge_exporters.integer.model import HEADS
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.parity import TOLERANCE
from elmedge_runtime.files.probes import make_probes
from elmedge_runtime.model.model import Model

_FRAME_BYTES = 384


@dataclass(frozen=True)
class CSource:
    header_name: str
    header: str
    source: str
    check: str
    """A program that runs the model on a file of rows."""
    cost: Cost
    """Without the self-test and the guard."""
    ram_bytes: int
    """The stack that one call takes on a Cortex-M. There is no other RAM."""
    passes: int
    """How many times each member runs for one row."""


def write_source(lowered: Lowered, name: str, header_name: str) -> CSource:
    """The files' text, with symbols that begin with `name`."""
    model, members = lowered.reference, lowered.members
    schema, types = model.schema, (lowered.front.input_type, lowered.head.output_type)
    kernels = [type(some[0]).c(some) for some in by_kernel(members)]
    front, head, (fusion, passes) = lowered.front.c(name), lowered.head.c(name), fusion_piece(lowered, len(members))
    inputs, integer = model.front.n_inputs if model.needs_inputs else 1, lowered.arithmetic == "integer"
    fields = {
        "name": name,
        "NAME": name.upper(),
        "header": header_name,
        "interface_id": _interface_id(lowered),
        "summary": _summary(model, lowered.arithmetic),
        "result_list": numbered([comment_text(str(label)) for label in schema.classes or schema.targets]),
        "features": int(np.prod(lowered.front.shape)),
        "inputs": inputs,
        "members": len(members),
        "outputs": schema.n_outputs,
        "weight_bits": 8 * np.dtype(model.precision).itemsize,
        "feature_type": C_TYPES[types[0]],
        "result_type": C_TYPES[types[1]],
        "type_bytes": sum(np.dtype(dtype).itemsize for dtype in types),
        "tolerance": f"{TOLERANCE}f",
        "integer": int(integer),
        "arithmetic": kernel(
            "arithmetic.c", feature_bits=8 * np.dtype(types[0]).itemsize, share_bits=SHARE_BITS, factor_bits=FACTOR_BITS
        ),
        "constants": defines(schema, name.upper()),
        "front": front.source,
        "head": head.source,
        "kernels": "\n".join(piece.source for piece in kernels),
        "dispatch": _dispatch(members),
        "fusion": fusion.source,
        "head_functions": "",  # Those that need the members and the fusion before them.
        **_probes(lowered),
        **front.fields,
        **head.fields,
    }
    fields["front_declarations"] = kernel(front.header, **fields) if front.header else ""
    fields["fixed_declarations"] = (
        kernel("fixed.h", **fields, fixed_one=1 << HEADS[model.head.kind].bits) if integer else ""
    )
    sources = [piece.source for piece in (front, head, *kernels, fusion)]
    fields["checksum"] = checksum_source(
        "\n".join([str(fields["arithmetic"]), *sources, str(fields["head_functions"])])
    )
    header, source, check = (kernel(template, **fields) for template in ("model.h", "model.c", "check.c"))
    stack = _FRAME_BYTES + (2 if integer else 4) * inputs + 4 * (2 + integer) * schema.n_outputs
    stack += sum(piece.stack_bytes for piece in (front, head, fusion)) + max(piece.stack_bytes for piece in kernels)
    return CSource(header_name, header, source, check, CCost(lowered)(model.members), stack, passes)


def _dispatch(members: list[MemberEmitter]) -> str:
    """The statement that hands `member` to its kind's kernel, as an index among the members of that kind."""
    names, branches, first = [member.kernel for member in members], [], 0
    for name, run in groupby(names):
        others, end = first - names[:first].count(name), first + len(list(run))
        call = f"{name}_run(member{f' - {others}' * bool(others)}, features, inputs, outputs);"
        branches.append(f"if (member < {end}) {call}" if end < len(names) else call)
        first = end
    return "\n    else ".join(branches)


def _interface_id(lowered: Lowered) -> str:
    """A checksum of what a caller relies on, by which the source refuses another model's header."""
    schema, types = lowered.reference.schema, (lowered.front.input_type, lowered.head.output_type)
    columns = [(column.name, column.categories) for column in schema.columns]
    cut = [schema.window.length, schema.window.stride] if schema.window else []
    return f"{zlib.crc32(json.dumps([columns, schema.classes, schema.targets, *types, *cut]).encode()):#010x}ul"


def _summary(model: Model, arithmetic: str) -> str:
    count, nodes = len(model.members), sum(len(member.layer) for member in model.members)
    return (
        f"{model.schema.task} by {count} extreme learning machine{'s' * (count > 1)}, "
        f"with {nodes:,} nodes, {model.precision} weights and {arithmetic} arithmetic."
    )


def _probes(lowered: Lowered) -> dict[str, object]:
    """Probes are rows in a table, or else seeds that the front makes windows of."""
    probes = make_probes(lowered.reference)
    results = _rows("result_type probe_results[PROBES][OUTPUTS]", probes["outputs"], lowered.head.output_type)
    if "seeds" in probes:
        table = array("uint8_t", "probe_seeds", np.array(probes["seeds"]))
        probe = "probe_window(probe_seeds[probe], features)"
    else:
        table = _rows("feature_type probe_features[PROBES][FEATURES]", probes["features"], lowered.front.input_type)
        probe = "for (output = 0; output < FEATURES; output++) features[output] = probe_features[probe][output]"
    return {
        "probes": len(probes["outputs"]),
        "probe_tables": f"{table}\n\n{results}",
        "probe": probe,
    }


def _rows(declarator: str, rows: list[list[float | None]], dtype: str) -> str:
    literals = (braced(number_literals(row)) + "," for row in np.array(rows, float).astype(dtype))
    return definition(declarator, [line for row in literals for line in wrapped([row])])
