"""The ONNX file: building it, and putting it in place once onnxruntime has shown that it is right.

One row costs about as much for each node as for all the arithmetic, so a step that a model does not need
is left out, and whatever can act on the weights does so, in nodes that are folded when the file is loaded.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import GraphProto, helper

from elmedge_exporters.emitters import GraphInputs, Port
from elmedge_exporters.heads.classes import novelty_nodes
from elmedge_exporters.lowering import Lowered, lower
from elmedge_exporters.onnx.choquet import DOMAIN, DOMAIN_VERSION, FUNCTION, add_choquet, choquet_function
from elmedge_exporters.parity import Parity, checked_rows, measure_parity, require_guard_parity, require_parity
from elmedge_exporters.report import ExportReport, make_report
from elmedge_exporters.writing.onnx_builder import IR_VERSION, OPSET, Builder, element_type
from elmedge_runtime.arrays import Floats
from elmedge_runtime.files import checksum
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.document import describe, describe_member, to_json
from elmedge_runtime.files.onnx import METADATA_KEY
from elmedge_runtime.files.probes import longest_probes, make_probes
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.model.schema import listed
from elmedge_runtime.serve.session import CLASS_INDEX, EMBEDDING, INPUT, NOVELTY, open_session

_BLOCK_ROWS = 256
_FACTS_BYTES, _MEMBER_FACTS_BYTES = 210, 58
# The graph's length and, twice, the metadata's are varints, which grow by up to two bytes as members are added.
_VARINT_GROWTH = 6


def build_onnx(model: Model, precision: Precision | None = None, inline: bool = False) -> bytes:
    """The bytes of the file, unchecked. The same arguments give the same bytes."""
    lowered = lower(model, precision)
    return serialise(lowered, make_probes(lowered.reference), inline)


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
    content = serialise(lowered, make_probes(lowered.reference), inline)
    rows = checked_rows(model, features)
    parity = _run_against_reference(content, lowered, rows)
    require_parity(parity, "ONNX file")
    with atomic_write(path) as file:
        file.write(content)
    return make_report(model, lowered, rows, Path(path), len(content), parity, _notes(lowered))


def serialise(lowered: Lowered, probes: Document, inline: bool = False) -> bytes:
    model, b = lowered.reference, Builder()
    ports = {INPUT: Port(INPUT, lowered.front.input_type, lowered.front.shape), **add_model(b, lowered, INPUT, inline)}
    features, *outputs = (
        helper.make_tensor_value_info(b.rename(port.value, name), element_type(port.dtype), ["N", *port.shape])
        for name, port in ports.items()
    )
    graph = helper.make_graph(b.nodes, "elmedge", [features], outputs, b.initializers)
    proto = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    if model.fusion.kind == "choquet" and not inline:
        proto.functions.append(choquet_function(len(model.fusion.densities), model.schema.n_outputs))
        proto.opset_import.append(helper.make_opsetid(DOMAIN, DOMAIN_VERSION))
    document = {**describe(model), "probes": probes, checksum.KEY: checksum.UNSEALED}
    # These are figures about the training rows, of no use on a device, and of a length that no budget can foresee.
    document["training"].pop("rules", None)
    helper.set_model_props(proto, {METADATA_KEY: to_json(document)})
    # No answer depends on the facts of training, so any that outgrow their room give way to a size budget.
    facts, max_size = document["training"], model.device and model.device.max_size
    for key in sorted(facts.keys() - {"stale"}, key=lambda key: (key != "members", -len(to_json(facts[key])), key)):
        if max_size and proto.ByteSize() > max_size and len(to_json(facts)) > room_for_facts(len(model.members)):
            del facts[key]
            helper.set_model_props(proto, {METADATA_KEY: to_json(document)})
    return checksum.sealed(proto.SerializeToString())


def add_model(b: Builder, lowered: Lowered, features: str, inline: bool) -> dict[str, Port]:
    """A model with no members yet gets the rest of its graph, with loose ends where they will go."""
    model = lowered.reference
    inputs = lowered.front.onnx(b, features)
    outputs = [member.onnx(b, f"member{i}", inputs) for i, member in enumerate(lowered.members)]
    outputs = outputs or [b.fresh_name() for _ in model.fusion.densities]
    joined, k, width = b.joined(outputs, 0), model.schema.n_outputs, model.schema.n_outputs + model.embedding_size
    scores = lowered.head.onnx_scores(b, b.slice(joined, 0, k) if model.embedding_size else joined)
    ports = lowered.head.onnx(b, _fuse(b, model.fusion, scores, k, inline), features)
    total = b.op("Sum", *outputs) if model.embedding_size and len(outputs) > 1 else joined
    if model.novelty:
        leading = b.slice(total, k, k + model.novelty.axes)
        shortfalls = b.slice(total, width - k, width) if model.novelty.scored else None
        novelty = novelty_nodes(b, model.novelty, leading, shortfalls, ports[CLASS_INDEX].value)
        ports[NOVELTY] = Port(novelty, "float32", ())
    if model.teaching:
        ports[EMBEDDING] = Port(b.slice(total, k, width), "float32", (model.embedding_size,))
    return ports


def _fuse(b: Builder, fusion: Fusion, scores: str, outputs: int, inline: bool) -> str:
    """Members' scores [l·N, k] to [N, k]."""
    members = len(fusion.densities)
    if fusion.kind == "none":
        return scores
    if fusion.kind == "vote":
        votes = b.op("Mul", b.op("Hardmax", scores), members)
        scores = b.op("Div", b.op("Add", votes, scores), members + 1)
    stacked = b.op("Reshape", scores, b.ints(members, -1, outputs))
    if fusion.kind != "choquet":
        return b.op("ReduceMean", stacked, axes=[0], keepdims=0)
    measure = b.constant(fusion.densities, name="fuzzy.densities"), b.constant(fusion.lam, name="fuzzy.lambda")
    if inline:
        return add_choquet(b, stacked, *measure, members, outputs)
    return b.op(FUNCTION, stacked, *measure, domain=DOMAIN)


def room_for_facts(members: int) -> int:
    """The bytes that a size budget keeps for the document's `training`."""
    return _FACTS_BYTES + _MEMBER_FACTS_BYTES * members


class OnnxSize:
    """The most bytes of a file, from a model with no members yet, whose fusion and head are at their longest."""

    def __init__(self, outline: Model) -> None:
        self._lowered = lowered = lower(outline)
        # Whether the input can be float32 may depend on the members.
        narrow, probes = replace(lowered, front=replace(lowered.front, wide_columns=())), longest_probes(outline)
        self.frame = max(len(serialise(variant, probes)) for variant in (lowered, narrow)) + _VARINT_GROWTH
        """All but the members."""

    def member(self, member: Member) -> int:
        b, last = Builder(), len(self._lowered.reference.fusion.densities) - 1
        inputs = GraphInputs(INPUT, b.fresh_name(), "input.gain")
        self._lowered.emitter(member, last).onnx(b, f"member{last}", inputs)
        graph: int = GraphProto(node=b.nodes, initializer=b.initializers).ByteSize()
        return graph + len(to_json(describe_member(member)) + ",")


def _run_against_reference(content: bytes, lowered: Lowered, rows: Floats) -> Parity:
    session = open_session(content)
    blocks = np.array_split(rows.astype(lowered.front.input_type), min(len(rows), -(-rows[:, 0].size // _BLOCK_ROWS)))
    results = zip(*(session.run(None, {INPUT: block}) for block in blocks), strict=True)
    given = {port.name: np.concatenate(parts) for port, parts in zip(session.get_outputs(), results, strict=True)}
    outputs, class_index = given.pop(lowered.reference.head.port), given.pop(CLASS_INDEX, None)
    novelty, embedding = given.pop(NOVELTY, None), given.pop(EMBEDDING, None)
    require_guard_parity(lowered.reference, rows, novelty, embedding, "ONNX file")
    return measure_parity(lowered.reference, rows, outputs, class_index, list(given.values()))


def _notes(lowered: Lowered) -> tuple[str, ...]:
    notes = []
    if lowered.front.wide_columns:
        notes.append(f"The input is float64, since float32 is too coarse for {listed(lowered.front.wide_columns)}.")
    if lowered.head.output_type == "float64":
        notes.append("The output is float64, since float32 is too coarse for the target.")
    return tuple(notes)
