"""Looking inside an ONNX file before onnxruntime does, without the onnx package."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files import checksum
from elmedge_runtime.files.document import Description, read_description

METADATA_KEY = "elmedge"
_DAMAGED = "it is cut off, damaged, or not an ONNX file; copy it again from where it was exported"
# From onnx.proto: for each kind of message, the numbers of the fields through which it can hold a tensor.
_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_GRAPH, _OPSETS, _METADATA, _EXTERNAL_DATA = 7, 8, 14, 13


def read_metadata(content: bytes) -> Description:
    """The description of an ONNX file that holds all of its own data."""
    fields = list(_fields(memoryview(content)))
    if not {_GRAPH, _OPSETS} <= {number for number, _ in fields}:
        raise ModelFileError(_DAMAGED)
    _refuse_external_data(memoryview(content))
    for entry in (dict(_fields(body)) for number, body in fields if number == _METADATA):
        if bytes(entry.get(1, b"")) == METADATA_KEY.encode():
            about = read_description(bytes(entry.get(2, b"")))
            return replace(about, checksum=checksum.check(content, about.document))
    raise ModelFileError(
        f"it has no {METADATA_KEY!r} metadata, so it is cut off or was not written by `elmedge export`; "
        "run other ONNX files with onnxruntime itself"
    )


def _refuse_external_data(model: memoryview) -> None:
    """Old releases of onnxruntime would read such a tensor from any path that the file names."""
    pending = [("model", model)]
    while pending:
        kind, message = pending.pop()
        for number, body in _fields(message):
            if kind == "tensor" and number == _EXTERNAL_DATA:
                raise ModelFileError("it keeps weights in another file (external data); export it again as one file")
            if number in _CHILDREN[kind]:
                pending.append((_CHILDREN[kind][number], body))


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each length-delimited field of a protobuf message."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        wire_type = key & 7
        if wire_type == 0:
            _, at = _varint(message, at)
            continue
        size, at = _varint(message, at) if wire_type == 2 else ({1: 8, 5: 4}.get(wire_type, -1), at)
        if not 0 <= size <= len(message) - at:
            raise ModelFileError(_DAMAGED)
        if wire_type == 2:
            yield key >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for i, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << (7 * i)
        if byte < 0x80:
            return value, at + i + 1
    raise ModelFileError(_DAMAGED)
