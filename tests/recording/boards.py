"""A mock board on a pseudo-terminal, and the frames that a board sends sound in."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
import threading
import time
import tty
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

UNPLUG = object()


class Board:
    """Plays a script once its port is opened: text or bytes to send, seconds to wait, a function to call, or UNPLUG."""

    def __init__(self, *script):
        self._master, self._slave = pty.openpty()
        tty.setraw(self._slave)
        fcntl.ioctl(self._master, termios.TIOCPKT, struct.pack("i", 1))
        os.set_blocking(self._master, False)
        self.port, self._script, self._over = os.ttyname(self._slave), script, threading.Event()
        self._thread = threading.Thread(target=self._play)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        os.close(self._slave)

    def _play(self):
        # Opening a port flushes it, which packet mode tells of.
        while not self._over.is_set():
            if select.select([self._master], [], [], 0.05)[0] and os.read(self._master, 99)[0] & 1:
                break
        due = time.monotonic()
        for step in self._script:
            if step is UNPLUG or self._over.is_set():
                time.sleep(0.3)
                break
            if isinstance(step, str | bytes):
                self._send(step.encode() if isinstance(step, str) else step)
            elif callable(step):
                step()
            else:
                due += step
                self._over.wait(due - time.monotonic())
        else:
            self._over.wait()
        os.close(self._master)

    def _send(self, content):
        while content and not self._over.is_set():
            if select.select([], [self._master], [], 0.05)[1]:
                content = content[os.write(self._master, content) :]


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def paced(pieces, rate):
    """The steps of a script that send so many pieces a second."""
    return [step for piece in pieces for step in (piece, 1 / rate)]


def lines(samples, form=None):
    return [(form or ",".join(["{}"] * len(row))).format(*row) + "\r\n" for row in np.asarray(samples).tolist()]


def crc(content):
    """CRC-16/CCITT-FALSE, bit by bit."""
    value = 0xFFFF
    for byte in content:
        value ^= byte << 8
        for _ in range(8):
            value = (value << 1 ^ 0x1021 * (value >> 15)) & 0xFFFF
    return value


def frames(samples, rate=16_000, first=0, size=256):
    blocks = [samples[start : start + size].astype("<i2") for start in range(0, len(samples), size)]
    bodies = [struct.pack("<HHI", i % 65536, len(b), rate) + b.tobytes() for i, b in enumerate(blocks, first)]
    return [b"ELMS" + body + struct.pack("<H", crc(body)) for body in bodies]


def microphone(samples, overflow_at=None, unplugged=False):
    """In the place of the module `sounddevice`. Like PortAudio, it fills one buffer again and again."""

    @contextmanager
    def stream(samplerate, channels, dtype, callback, finished_callback):
        assert (channels, dtype) == (1, "int16")
        buffer = np.zeros(256, np.int16)
        for start in range(0, len(samples) - 255, 256):
            buffer[:] = samples[start : start + 256]
            callback(memoryview(buffer), 256, None, SimpleNamespace(input_overflow=start == overflow_at))
        if unplugged:
            finished_callback()
        yield
        finished_callback()

    return SimpleNamespace(RawInputStream=stream, PortAudioError=RuntimeError, CallbackFlags=object)
