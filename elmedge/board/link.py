"""Requests to a board that runs the example Replay, and its replies. Replay.ino has their layout."""

import binascii
import struct
import time
from typing import NamedTuple

import serial

from elmedge_runtime.errors import DataError

MAGIC = b"ELMR"
GREETING_SECONDS, PATIENCE_SECONDS = 8.0, 60.0
"""Opening its port resets an Uno, whose self-test is slow too."""
_REQUEST, _REPLY = struct.Struct("<HHH"), struct.Struct("<HHHH4sIiiIHH")
_LEAST_WAIT_SECONDS, _BITS_A_BYTE = 0.3, 10


class Reply(NamedTuple):
    room: int
    """The most samples in one request."""
    form: bytes
    """How the model was exported."""
    weights_id: int
    status: int
    event: int
    microseconds: int
    stack: int
    painted: int
    """The most stack that can be seen."""
    results: bytes


class Link:
    """A request is sent again until its reply comes whole, so lost bytes cost only time."""

    def __init__(self, port: serial.Serial) -> None:
        self._port, self._number, self._received, self._heard = port, 0, bytearray(), 0
        self._slowest = 0.0
        self.repeats = 0
        """How many requests had to be sent again, since the greeting."""

    def greet(self) -> Reply:
        if reply := self._exchange(b"H", 0, b"", GREETING_SECONDS):
            self.repeats, self._slowest = 0, 0.0
            return reply
        fault = f"sent {self._heard:,} bytes, and no reply among them" if self._heard else "is silent"
        raise DataError(
            f"The board on {self._port.name} {fault}. Upload the example Replay from the model's library, and check "
            f"that it runs at {self._port.baudrate:,} baud."
        )

    def ask(self, kind: bytes, count: int = 0, samples: bytes = b"") -> Reply:
        if reply := self._exchange(kind, count, samples, PATIENCE_SECONDS):
            return reply
        raise DataError(
            f"The board on {self._port.name} gave no whole reply for {PATIENCE_SECONDS:g} s. Either its cable loses "
            "too many bytes, or it has crashed, as it does when the model needs more RAM than it has."
        )

    def _exchange(self, kind: bytes, count: int, samples: bytes, patience: float) -> Reply | None:
        self._number = (self._number + 1) % 2**16
        body = _REQUEST.pack(self._number, ord(kind), count) + samples
        request = MAGIC + struct.pack("<H", binascii.crc_hqx(body, 0xFFFF)) + body
        wait = _LEAST_WAIT_SECONDS + 3 * self._slowest + len(request) * _BITS_A_BYTE / self._port.baudrate
        began = time.monotonic()
        try:
            while (sent := time.monotonic()) < began + patience:
                self._port.write(request)
                while time.monotonic() < sent + wait:
                    if reply := self._read_reply():
                        self._slowest = max(self._slowest, reply.microseconds / 1e6)
                        return reply
                self.repeats += 1
        except OSError:
            raise DataError(f"{self._port.name} went away, or takes no bytes. Is Replay running there?") from None
        return None

    def _read_reply(self) -> Reply | None:
        """Each place that has the magic is tried, since a damaged reply may state any size."""
        chunk = self._port.read(max(1, self._port.in_waiting))
        self._received, self._heard, start = self._received[-(2**16) :] + chunk, self._heard + len(chunk), 0
        while (start := self._received.find(MAGIC, start) + len(MAGIC)) >= len(MAGIC):
            if len(self._received) >= start + _REPLY.size:
                crc, number, size, *fields = _REPLY.unpack_from(self._received, start)
                whole = bytes(self._received[start : start + size])
                if number == self._number and len(whole) == size and binascii.crc_hqx(whole[2:], 0xFFFF) == crc:
                    self._received.clear()
                    return Reply._make([*fields, whole[_REPLY.size :]])
        return None
