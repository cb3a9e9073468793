"""The state in which a device keeps what it has learned: a detector's clusters, or a classifier's lessons."""

import zlib

import numpy as np

from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece

_CODE_BYTES = 200
# What each byte adds to a CRC-32. zlib inverts the sum before and after, which is undone here.
_CRC_STEPS = Numbers(
    "crc_steps", np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.uint32)
)


def state_piece(stamp: int, floats: int, name_bytes: int = 0, scratch: int = 0) -> CPiece:
    """Defines the struct, STAMP, STATE_NUMBERS, `state_checksum` and `check_state`."""
    size = 8 + 4 * (floats + scratch) + name_bytes
    fields = {"stamp": f"{stamp:#010x}ul", "numbers": floats, "name_bytes": name_bytes, "state_bytes": f"{size:,}"}
    fields["scratch"] = scratch
    return CPiece("heads/state.c", fields, [_CRC_STEPS], Cost(_CODE_BYTES), structs={"state": size})
