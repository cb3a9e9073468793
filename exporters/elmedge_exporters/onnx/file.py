"""The ONNX file: building it, and putting it in place once onnxruntime has shown that it is right."""

import os
from pathlib import Path

import numpy as np
from onnx import helper

from elmedge_exporters.lowering import Lowered, lower
from elmedge_exporters.onnx.choquet import DOMAIN, DOMAIN_VERSION, choquet_function
from elmedge_exporters.onnx.graph import add_model
from elmedge_exporters.onnx_builder import IR_VERSION, OPSET, Builder, element_type
from elmedge_exporters.parity import Parity, checked_rows, measure_parity, require_parity
from elmedge_exporters.report import ExportReport, measure_rounding
from elmedge_runtime.arrays import Floats
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.document import describe, to_json
from elmedge_runtime.files.onnx import METADATA_KEY
from elmedge_runtime.files.probes import make_probes
from elmedge_runtime.model.model import Model, Precision
from elmedge_runtime.model.schema import listed
from elmedge_runtime.serve.session import CLASS_INDEX, INPUT, PREDICTION, PROBABILITIES, open_session

_BLOCK_ROWS = 256


def build_onnx(model: Model, precision: Precision | None = None, inline: bool = False) -> bytes:
    """The bytes of the file, unchecked. The same arguments give the same bytes."""
    return _serialise(lower(model, precision), inline)


def export_onnx(
    model: Model,
    path: str | os.PathLike[str],
    *,
    precision: Precision | None = None,
    inline: bool = False,
    features: Floats | None = None,
) -> ExportReport:
    """Write the file if it has parity on synthetic rows and on any `features` [n, columns]; else ParityError."""
    lowered = lower(model, precision)
    content = _serialise(lowered, inline)
    rows = checked_rows(model, features)
    parity = _run_against_reference(content, lowered, rows)
    require_parity(parity, "ONNX file")
    with atomic_write(path) as file:
        file.write(content)
    return ExportReport(
        path=Path(path),
        size=len(content),
        precision=lowered.reference.precision,
        input_type=lowered.input_type,
        wide_columns=lowered.wide_columns,
        parity=parity,
        rounding=measure_rounding(model, lowered.reference, rows),
        notes=_notes(lowered),
    )


def _serialise(lowered: Lowered, inline: bool) -> bytes:
    model, b = lowered.reference, Builder()
    schema = model.schema
    add_model(b, lowered, INPUT, inline)
    ports: list[tuple[str, str, list[str | int]]] = [(INPUT, lowered.input_type, ["N", len(schema.columns)])]
    if schema.task == "classification":
        # From the final probabilities, so that the label is the largest of them even in a tie.
        b.op("ArgMax", b.name_last(PROBABILITIES), output=CLASS_INDEX, axis=1, keepdims=0)
        ports += [(CLASS_INDEX, "int64", ["N"]), (PROBABILITIES, "float32", ["N", schema.n_outputs])]
    else:
        ports += [(b.name_last(PREDICTION), lowered.output_type, ["N", schema.n_outputs])]
    features, *outputs = (helper.make_tensor_value_info(name, element_type(t), shape) for name, t, shape in ports)
    graph = helper.make_graph(b.nodes, "elmedge", [features], outputs, b.initializers)
    proto = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    if model.fusion.kind == "choquet" and not inline:
        proto.functions.append(choquet_function(len(model.members), schema.n_outputs))
        proto.opset_import.append(helper.make_opsetid(DOMAIN, DOMAIN_VERSION))
    helper.set_model_props(proto, {METADATA_KEY: to_json({**describe(model), "probes": make_probes(model)})})
    return bytes(proto.SerializeToString())


def _run_against_reference(content: bytes, lowered: Lowered, rows: Floats) -> Parity:
    session = open_session(content)
    blocks = np.array_split(rows.astype(lowered.input_type), -(-len(rows) // _BLOCK_ROWS))
    results = zip(*(session.run(None, {INPUT: block}) for block in blocks), strict=True)
    *class_index, outputs = (np.concatenate(parts) for parts in results)
    return measure_parity(lowered.reference, rows, outputs, *class_index)


def _notes(lowered: Lowered) -> tuple[str, ...]:
    notes = []
    if lowered.wide_columns:
        notes.append(f"The input is float64, since float32 is too coarse for {listed(lowered.wide_columns)}.")
    if lowered.output_type == "float64":
        notes.append("The output is float64, since float32 is too coarse for the target.")
    return tuple(notes)
