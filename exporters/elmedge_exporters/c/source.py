"""Filling in the C templates. Only tables of numbers and names are written here; the code is in c_templates/."""

import json
import zlib
from dataclasses import dataclass
from importlib.resources import files
from string import Template

import numpy as np

from elmedge_exporters.c_text import braced, comment_text, definition, number_literals, string_literal, wrapped
from elmedge_exporters.kinds.dense import Layout
from elmedge_exporters.parity import TOLERANCE
from elmedge_runtime.arrays import Floats
from elmedge_runtime.files.probes import make_probes, read_probes
from elmedge_runtime.model.model import Model

_C_TYPES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class CSource:
    header_name: str
    header: str
    source: str
    check: str
    """A program that runs the model on a file of rows."""


def write_source(layout: Layout, name: str, header_name: str) -> CSource:
    """The files' text, with symbols that begin with `name`."""
    model, lowered = layout.model, layout.lowered
    schema = model.schema
    classifies = schema.task == "classification"
    probes, expected = read_probes({"probes": make_probes(model)}, schema)
    tables = [_columns(layout), *_members(layout), *_outputs(layout), *_probes(layout, probes, expected)]
    fields = {
        "name": name,
        "NAME": name.upper(),
        "header": header_name,
        "interface_id": _interface_id(layout),
        "summary": _summary(model),
        "column_list": _column_list(model),
        "result_list": _numbered([comment_text(str(label)) for label in schema.classes or schema.targets]),
        "results": "probabilities" if classifies else "predictions",
        "RESULT_KIND": "CLASSES" if classifies else "TARGETS",
        "returns": "the index of the likeliest class" if classifies else "0",
        "classifies": int(classifies),
        "fusion": layout.fusion,
        "columns": len(schema.columns),
        "inputs": model.n_inputs,
        "skip_zeros": int(layout.skips_zeros),
        "members": len(model.members),
        "outputs": schema.n_outputs,
        "probes": len(probes),
        "lanes": layout.lanes,
        "weight_bits": 8 * np.dtype(model.precision).itemsize,
        "classes_per_pass": layout.classes_per_pass,
        "feature_type": _C_TYPES[lowered.input_type],
        "result_type": _C_TYPES[lowered.output_type],
        "type_bytes": np.dtype(lowered.input_type).itemsize + np.dtype(lowered.output_type).itemsize,
        "tolerance": f"{TOLERANCE}f",
        "tables": "\n\n".join(tables),
    }
    folder = files("elmedge_exporters") / "c_templates"
    header, source, check = (
        Template((folder / template).read_text("utf-8")).substitute(fields)
        for template in ("model.h", "model.c", "check.c")
    )
    return CSource(header_name, header, source, check)


def _interface_id(layout: Layout) -> str:
    """A checksum of what a caller relies on, by which the source refuses another model's header."""
    schema, lowered = layout.model.schema, layout.lowered
    columns = [(column.name, column.categories) for column in schema.columns]
    interface = json.dumps([columns, schema.classes, schema.targets, lowered.input_type, lowered.output_type])
    return f"{zlib.crc32(interface.encode()):#010x}ul"


def _summary(model: Model) -> str:
    count, nodes = len(model.members), sum(member.n_nodes for member in model.members)
    return (
        f"{model.schema.task} by {count} extreme learning machine{'s' * (count > 1)}, "
        f"with {nodes:,} nodes and {model.precision} weights."
    )


def _column_list(model: Model) -> str:
    entries = []
    for column in model.schema.columns:
        if column.kind == "numeric":
            entries.append(
                f"{comment_text(column.name)}: a number, {column.low:.12g} to {column.high:.12g} in training"
            )
        else:
            codes = (f"\n *            {code} = {comment_text(text)}" for code, text in enumerate(column.categories))
            entries.append(f"{comment_text(column.name)}: a category's code{''.join(codes)}")
    return _numbered(entries)


def _numbered(entries: list[str]) -> str:
    return "\n".join(f" *   {f'[{i}]':<6} {entry}" for i, entry in enumerate(entries))


def _columns(layout: Layout) -> str:
    lines = ["/* fill, center, scale, gain, categories, kind, flags_missing */"]
    for column, transform in zip(layout.model.schema.columns, layout.model.transforms, strict=True):
        numbers = np.array([transform.fill, transform.center, transform.scale], layout.lowered.input_type)
        literals = number_literals(numbers) + number_literals(np.array([transform.gain], np.float32))
        literals += [str(len(column.categories)), transform.kind.upper(), str(int(transform.flag_missing))]
        lines.append(f"{braced(literals)}, /* {comment_text(column.name)} */")
    return definition("struct column columns[COLUMNS]", lines)


def _members(layout: Layout) -> list[str]:
    tables, records = [], []
    for i, (member, arrays) in enumerate(zip(layout.lowered.members, layout.arrays, strict=True)):
        for field, values in arrays.items():
            c_type = "weight_type" if field == "weights" else "float"
            tables.append(definition(f"{c_type} {field}_{i}[{len(values)}]", wrapped(number_literals(values))))
        density = layout.densities[i]
        measure = number_literals(np.array([density, 1 + layout.model.fusion.lam * density], np.float32))
        pointers = [f"{field}_{i}" for field in arrays]
        records.append(braced([*pointers, *measure, str(len(member.bias)), member.activation.upper()]) + ",")
    return [*tables, definition("struct member members[MEMBERS]", records)]


def _outputs(layout: Layout) -> list[str]:
    model = layout.model
    if model.schema.task == "classification":
        names = [f"{string_literal(str(label))}," for label in model.schema.classes]
        return [definition("char *const class_names[OUTPUTS]", names)]
    scaling = np.array([model.target_center, model.target_scale], layout.lowered.output_type)
    return [
        definition(f"result_type target_{name}[OUTPUTS]", wrapped(number_literals(values)))
        for name, values in zip(("center", "scale"), scaling, strict=True)
    ]


def _probes(layout: Layout, probes: Floats, expected: Floats) -> list[str]:
    features = probes.astype(layout.lowered.input_type)
    results = expected.astype(layout.lowered.output_type)
    return [
        definition(declarator, [line for row in rows for line in wrapped([braced(number_literals(row)) + ","])])
        for declarator, rows in (
            ("feature_type probe_features[PROBES][COLUMNS]", features),
            ("result_type probe_results[PROBES][OUTPUTS]", results),
        )
    ]
