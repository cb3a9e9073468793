"""Opening a serial port or the microphone, and handing on what arrives, with its time of arrival."""

import errno
import math
import os
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import serial
from serial.tools.list_ports import comports

from elmedge_runtime.errors import DataError

MICROPHONE = "microphone"
DEFAULT_BAUD = 115_200
PATIENCE_SECONDS, _PATIENCE_BYTES = 5, 20_000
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
    """Bytes that another thread receives, so that none is lost and each is timed rightly while this one is busy."""

    def __init__(self, name: str, baud: int = 0) -> None:
        self.name, self.baud, self.opened = name, baud, time.monotonic()
        self.deadline = self._stopped = math.inf
        """Nothing that arrives later is handed on."""
        self.on_tick: Callable[[], None] = lambda: None
        """Called a few times a second, whether or not anything arrives."""
        self.arrived, self.count, self.latest = self.opened, 0, b""
        """Of what has been handed on: when the last of it came, its bytes, and the last of those."""
        self.failure = ""
        """Why it ended before its deadline, unless it was asked to."""
        self.losses = 0
        """How often samples are known to have been lost."""
        self._chunks = queue.SimpleQueue[tuple[bytes, float]]()

    def put(self, chunk: bytes) -> None:
        self._chunks.put((chunk, time.monotonic()))

    def stop(self, failure: str = "") -> None:
        """What has arrived is still handed on. A signal handler may call this."""
        if (now := time.monotonic()) < self._end:
            self._stopped, self.failure = now, failure

    @property
    def is_overdue(self) -> bool:
        """Whether a first sample should have come by now."""
        return self.count > _PATIENCE_BYTES or time.monotonic() - self.opened > PATIENCE_SECONDS

    @property
    def _end(self) -> float:
        return min(self.deadline, self._stopped)

    def __iter__(self) -> Iterator[bytes]:
        ticked = self.opened
        while True:
            try:
                chunk, now = self._chunks.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                chunk, now = b"", time.monotonic()
            if now > self._end:
                return
            if chunk:
                self.arrived, self.count, self.latest = (
                    now,
                    self.count + len(chunk),
                    (self.latest + chunk)[-_PATIENCE_BYTES:],
                )
                yield chunk
            if now - ticked >= _TICK_SECONDS:
                ticked = now
                self.on_tick()


def open_source(name: str | None, baud: int, microphone_rate: int) -> AbstractContextManager[Source]:
    return _microphone_source(microphone_rate) if name == MICROPHONE else _port_source(name, baud)


@contextmanager
def _port_source(name: str | None, baud: int) -> Iterator[Source]:
    closing = threading.Event()

    def receive() -> None:
        try:
            while not closing.is_set():
                source.put(port.read(max(1, port.in_waiting)))
        except OSError:
            source.stop(f"{source.name} went away. The board was unplugged or reset, or another program took the port.")

    with open_port(name, baud) as port:
        source, thread = Source(port.name, baud), threading.Thread(target=receive, daemon=True)
        thread.start()
        try:
            yield source
        finally:
            closing.set()
            thread.join()


@contextmanager
def _microphone_source(rate: int) -> Iterator[Source]:
    """Its chunks are one channel of int16 samples."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise DataError(
            f"The microphone cannot be used ({error}). Run `pip install 'elmedge[microphone]'`, and on Linux install "
            "PortAudio too (libportaudio2)."
        ) from None

    def receive(samples: memoryview, count: int, times: object, status: sounddevice.CallbackFlags) -> None:
        source.losses += status.input_overflow
        source.put(bytes(samples))

    source = Source("the microphone")
    try:
        with sounddevice.RawInputStream(
            samplerate=rate,
            channels=1,
            dtype="int16",
            callback=receive,
            finished_callback=lambda: source.stop("The microphone went away."),
        ):
            yield source
            source.stop()
    except sounddevice.PortAudioError as error:
        raise DataError(f"No microphone opens at {rate:,} Hz ({error}). Choose one in the system's settings.") from None
