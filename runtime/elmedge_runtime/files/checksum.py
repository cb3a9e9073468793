"""The checksum of an ONNX file: a CRC-32 of all its bytes, with its own digits as zeros.

It is the description's last key, so a tool that keeps the description keeps it.
"""

from __future__ import annotations

import zlib
from typing import Literal

from elmedge_runtime.model.fields import Document

Checksum = Literal["matches", "differs", "absent"]
KEY, UNSEALED = "checksum", "crc32:00000000"
_PREFIX = UNSEALED[:6]


def sealed(content: bytes) -> bytes:
    """A file whose description ends in UNSEALED, with the digits filled in."""
    before, _, after = content.rpartition(UNSEALED.encode())
    return before + f"{_PREFIX}{zlib.crc32(content):08x}".encode() + after


def check(content: bytes, document: Document) -> Checksum:
    # By its key or by its value, so that damage to either does not pass for a file that never had one.
    stored = document.get(KEY) or next(
        (v for v in document.values() if isinstance(v, str) and v.startswith(_PREFIX)), None
    )
    if stored is None:
        return "absent"
    before, _, after = content.rpartition(str(stored).encode(errors="replace"))
    crc = zlib.crc32(after, zlib.crc32(UNSEALED.encode(), zlib.crc32(before)))
    return "matches" if stored == f"{_PREFIX}{crc:08x}" else "differs"
