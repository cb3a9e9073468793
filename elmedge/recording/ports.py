"""Opening a serial port or the microphone, and handing on what arrives, with its time of arrival."""

import errno
import math
import os
import queue
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import serial
from serial.tools.list_ports import comports

from elmedge_runtime.errors import DataError

MICROPHONE = "microphone"
DEFAULT_BAUD = 115_200
PATIENCE_SECONDS, KEPT_BYTES = 5, 20_000
_TICK_SECONDS = 0.2
_BUSY = "is in use. Close the serial monitor, or whatever else has it open"
_REMEDIES = {
    errno.ENOENT: "does not exist. Plug the board in, or give no port to have it found",
    errno.EACCES: "may not be opened by you. Run `sudo usermod -aG dialout $USER` (uucp on Arch), and log in again",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


def is_live(name: str) -> bool:
    """Whether a command's DATA names a serial port or the microphone."""
    if name == MICROPHONE or re.fullmatch(r"(?i)(\\\\\.\\)?COM\d+", name):
        return not os.path.isdir(name) and not os.path.isfile(name)
    return bool(re.match(r"/dev/(tty.|cu\.|pts/|serial|rfcomm)", os.path.realpath(name))) and name != "/dev/stdin"


def open_port(name: str | None, baud: int = DEFAULT_BAUD) -> serial.Serial:
    """With no name, the only port that has a device behind it. Reads time out after a fifth of a second."""
    if name is None:
        ports = [port for port in comports() if port.vid is not None] or comports()
        if len(ports) != 1:
            found = "; ".join(f"{port.device} ({port.description})" for port in ports)
            raise DataError(
                f"There are several serial ports. Name one of: {found}."
                if ports
                else f"There is no serial port. Plug the board in, with a cable that carries data; or say {MICROPHONE}."
            )
        name = ports[0].device
    try:
        return serial.Serial(name, baud, timeout=_TICK_SECONDS, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        # Windows gives no error number, and denies access to a port that is in use.
        number = errno.EBUSY if "PermissionError" in str(error) else getattr(error, "errno", None)
        fault = _REMEDIES.get(number or 0, f"cannot be opened as a serial port at {baud} baud ({error})")
        raise DataError(f"{name} {fault}.") from None


class Source:
    """Bytes that another thread receives, so that none is lost and each is timed rightly while this one is busy.

    It ends `seconds` after its first samples, which its reader tells it of.
    """

    def __init__(self, name: str, baud: int = 0, seconds: float = math.inf) -> None:
        self.name, self.baud, self.seconds, self.opened = name, baud, seconds, time.monotonic()
        self.on_tick: Callable[[], None] = lambda: None
        self.arrived, self.count, self.latest = self.opened, 0, b""
        """Of what has been handed on: when the last of it came, its bytes, and the last of those."""
        self.samples = self.losses = 0
        self.failure = ""
        self.timed_seconds, self._timed_samples, self._take_began, self._sampled = 0.0, 0, 0.0, 0.0
        self._deadline, self._stopped = self.opened + seconds + PATIENCE_SECONDS, math.inf
        self._chunks = queue.SimpleQueue[tuple[bytes, float]]()

    def put(self, chunk: bytes) -> None:
        self._chunks.put((chunk, time.monotonic()))

    def stop(self, failure: str = "") -> None:
        """What has arrived is still handed on. A signal handler may call this."""
        if (now := time.monotonic()) < min(self._deadline, self._stopped):
            self._stopped, self.failure = now, self.failure or failure

    def time_samples(self, count: int, arrived: float, fresh: bool) -> None:
        """Pauses are not timed, nor what arrives together with a take's first sample."""
        if not self.samples:
            self._deadline = arrived + self.seconds
        if fresh:
            self._take_began = arrived
        elif arrived > self._take_began:
            self._timed_samples += count
            self.timed_seconds += arrived - self._sampled
        self.samples, self._sampled = self.samples + count, arrived

    @property
    def rate(self) -> float:
        """Samples a second by this computer's clock, or 0 if too few have been timed."""
        return self._timed_samples / self.timed_seconds if self.timed_seconds >= _TICK_SECONDS else 0.0

    def __iter__(self) -> Iterator[bytes]:
        """It calls `on_tick` a few times a second, whether or not anything arrives."""
        ticked = self.opened
        while True:
            try:
                chunk, now = self._chunks.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                chunk, now = b"", time.monotonic()
            if now > min(self._deadline, self._stopped):
                return
            if chunk:
                self.arrived, self.count = now, self.count + len(chunk)
                self.latest = (self.latest + chunk)[-KEPT_BYTES:]
                yield chunk
            if now - ticked >= _TICK_SECONDS:
                ticked = now
                self.on_tick()


@contextmanager
def open_source(name: str | None, baud: int, microphone_rate: int, seconds: float = math.inf) -> Iterator[Source]:
    """Ctrl-C and `kill` end it, so that all that has arrived is still used. The microphone's bytes are int16."""
    with ExitStack() as stack:
        if name == MICROPHONE:
            source = Source("the microphone", 0, seconds)
            stack.enter_context(_microphone(source, microphone_rate))
        else:
            port = stack.enter_context(open_port(name, baud))
            source, closing = Source(port.name, baud, seconds), threading.Event()
            stack.enter_context(ThreadPoolExecutor()).submit(_receive, port, source, closing)
            stack.callback(closing.set)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: source.stop()))
        stack.callback(source.stop)
        yield source


def _receive(port: serial.Serial, source: Source, closing: threading.Event) -> None:
    try:
        while not closing.is_set():
            source.put(port.read(max(1, port.in_waiting)))
    except OSError:
        source.stop(f"{source.name} went away. The board was unplugged or reset, or another program took the port.")


def _microphone(source: Source, rate: int) -> Any:
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise DataError(
            f"The microphone cannot be used ({error}). Run `pip install 'elmedge[microphone]'`, and on Linux install "
            "PortAudio too (libportaudio2)."
        ) from None

    def receive(samples: memoryview, count: int, times: object, status: Any) -> None:
        source.losses += status.input_overflow
        source.put(bytes(samples))

    try:
        ended = partial(source.stop, "The microphone went away.")
        return sounddevice.RawInputStream(rate, channels=1, dtype="int16", callback=receive, finished_callback=ended)
    except sounddevice.PortAudioError as error:
        raise DataError(f"No microphone opens at {rate:,} Hz ({error}). Choose one in the system's settings.") from None
