"""Sound as it arrives: a board's frames, or the microphone's samples.

A frame is little-endian: "ELMS", a uint16 counter, a uint16 number of samples, a uint32 rate, the int16 samples, and
the CRC-16/CCITT-FALSE of all that follows the magic.
"""

import binascii
import struct
from collections.abc import Iterator

import numpy as np

from elmedge.recording.ports import Source
from elmedge_runtime.arrays import Array

MAGIC = b"ELMS"
_HEADER, _CRC = struct.Struct("<4sHHI"), struct.Struct("<H")
_MOST_SAMPLES, _MOST_RATE = 8192, 768_000


def sound_blocks(source: Source, rate: int) -> Iterator[tuple[Array, int, bool]]:
    """Samples [n] in int16, their rate, and whether they begin afresh. `rate` is the microphone's.

    A board states its own, and a change in that ends the blocks.
    """
    heard = ((count % 2**16, rate, np.frombuffer(chunk, np.int16)) for count, chunk in enumerate(source))
    expected = None
    for counter, stated, samples in _frames(source) if source.baud else heard:
        if expected is not None and stated != rate:
            return source.stop(f"The board's rate changed from {rate:,} Hz to {stated:,}.")
        source.losses += expected not in (None, counter)
        source.time_samples(len(samples), source.arrived, expected is None)
        yield samples, stated, counter != expected
        expected, rate = (counter + 1) % 2**16, stated


def _frames(source: Source) -> Iterator[tuple[int, int, Array]]:
    """The counter, rate and samples of each whole frame. Banners and damaged frames are passed over."""
    pending = bytearray()
    for chunk in source:
        pending += chunk
        while (start := pending.find(MAGIC)) >= 0 and len(pending) >= start + _HEADER.size:
            del pending[:start]
            _, counter, count, rate = _HEADER.unpack_from(pending)
            end, plausible = _HEADER.size + 2 * count, 0 < count <= _MOST_SAMPLES and 0 < rate <= _MOST_RATE
            if plausible and len(pending) < end + _CRC.size:
                break
            if plausible and binascii.crc_hqx(pending[len(MAGIC) : end], 0xFFFF) == _CRC.unpack_from(pending, end)[0]:
                yield counter, rate, np.frombuffer(pending[_HEADER.size : end], "<i2")
                del pending[: end + _CRC.size]
            else:
                del pending[: len(MAGIC)]
        if start < 0:
            del pending[: -len(MAGIC)]
