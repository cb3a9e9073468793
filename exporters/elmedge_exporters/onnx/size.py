"""The most bytes that an ONNX file can take, known before its members are."""

from dataclasses import replace

from onnx import GraphProto

from elmedge_exporters.emitters import GraphInputs
from elmedge_exporters.lowering import lower
from elmedge_exporters.onnx.file import serialise
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.files.document import describe_member, to_json
from elmedge_runtime.files.probes import longest_probes
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.serve.session import INPUT

# The graph's length and, twice, the metadata's are varints, which grow by up to two bytes as members are added.
_VARINT_GROWTH = 6


class OnnxSize:
    """For a model with no members yet, whose fusion and head are as long as they can come to be."""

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
