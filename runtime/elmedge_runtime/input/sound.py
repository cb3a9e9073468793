"""Samples of sound as fractions of full scale: from arrays, bytes, WAV files and pipes. Training uses these too."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.model.schema import Windowing

_OTHER_FORMATS = {b"fLaC": "FLAC", b"OggS": "Ogg", b"FORM": "AIFF", b"RF64": "RF64", b"RIFX": "big-endian WAV"}
_FILE_BLOCK, _LONGEST_CHUNK = 1 << 18, 1 << 26
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_UNKNOWN_BYTES = 0x7FFF0000
"""A recorder that writes WAV to a pipe declares at least this length."""
_MOST_MISSING = 0.1
"""A file that lacks more than this share of its declared samples was cut short, and not merely stopped."""
_CONVERT = "Convert it to 16-bit PCM WAV, or use `elmedge predict`, which reads it as it is."


def as_fractions(given: Any) -> Any:
    """Whole numbers, and bytes in little-endian order, are 16-bit samples. Anything else stays as it is."""
    if isinstance(given, (bytes, bytearray, memoryview)):
        if len(content := bytes(given)) % 2:
            raise DataError(f"Bytes of sound are 16-bit samples, and these are {len(content):,}. Give whole samples.")
        given = np.frombuffer(content, "<i2")
    if isinstance(given, (list, tuple)) and given and not np.isscalar(given[0]):
        return [as_fractions(part) for part in given]
    samples = np.asanyarray(given)
    if samples.dtype.kind not in "iu" or not samples.size:
        return given
    if samples.dtype.kind == "u" or samples.min() < -32768 or samples.max() > 32767:
        raise DataError(
            f"Whole numbers are taken as signed 16-bit samples, and these are {samples.dtype} from {samples.min():,} "
            f"to {samples.max():,}. Give int16, or fractions of full scale."
        )
    return samples / 32768


def channels_cancel(samples: Floats) -> bool:
    """Whether mixing samples [n, channels] would lose the sound, as when one channel is wired in opposite phase."""
    return bool(len(samples) and samples.mean(axis=1).var() * samples.shape[1] < samples.var(axis=0).mean() / 4)


def likely_form(content: bytes) -> str | None:
    """What some bytes seem to be, if they are not the signed 16-bit samples of one channel that they are read as."""

    def roughness(samples: Array) -> float:
        return float(np.abs(np.diff(samples.astype(float))).mean())

    if len(content := content[: len(content) // 4 * 4][:16_384]) < 256:
        return None
    samples, floats = np.frombuffer(content, "<i2"), np.frombuffer(content, "<f4")
    low, high, smoother = samples[::2], samples[1::2], roughness(samples) / 4
    forms = {
        "32-bit floats": np.isfinite(floats).all() and 1e-6 < np.median(np.abs(floats)) <= np.abs(floats).max() <= 1,
        "32 bits wide": (high.any() and not low.any()) or roughness(high) < roughness(low) / 4,
        "unsigned": roughness(samples ^ np.int16(-32768)) < smoother,
        "one byte out of step, or big-endian": roughness(np.frombuffer(content[1:-1], "<i2")) < smoother,
        "two channels": np.count_nonzero(np.diff(low)) > len(low) / 2 and (low == high).all(),
    }
    return next((form for form, fits in forms.items() if fits), None)


class Wav(NamedTuple):
    """What a WAV header says."""

    encoding: int
    channels: int
    rate: int
    width: int
    """The bytes in a sample of one channel."""
    length: int
    """The bytes of all samples."""

    @classmethod
    def read(cls, source: BinaryIO) -> Wav | None:
        """Leaves the source at its first sample. None if the header is damaged."""
        form, start = b"", source.read(12)
        while start[:4] + start[8:] == b"RIFFWAVE" and len(head := source.read(8)) == 8:
            name, size = struct.unpack("<4sI", head)
            if name == b"data" and len(form) >= 16:
                encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
                encoding = int.from_bytes(form[24:26], "little") if encoding == _EXTENSIBLE else encoding
                return cls(encoding, channels, rate, (bits + 7) // 8, size) if channels else None
            content = source.read(min(size + size % 2, _LONGEST_CHUNK))
            form = content if name == b"fmt " else form
        return None

    def true_length(self, file: BinaryIO) -> int | None:
        """In a file that stands at its first sample, since a recorder that is stopped leaves a wrong one in the header.

        None if the file was cut short.
        """
        start = file.tell()
        present = file.seek(0, io.SEEK_END) - start
        file.seek(start + self.length)
        after = re.match(rb"(?s)\0?(?:ID3|TAG|[ -~]{4}(....))|.{0,7}\Z", file.read(9))
        file.seek(start)
        if self.length > present:
            return None if present < (1 - _MOST_MISSING) * self.length and self.length < _UNKNOWN_BYTES else present
        ends_there = after and int.from_bytes(after[1] or b"", "little") <= present - self.length
        return self.length if ends_there else present

    def fractions(self, content: bytes) -> Floats:
        """[n, channels] in float32."""
        count = len(content) // (self.width * self.channels) * self.channels
        if self.encoding == _FLOAT:
            return np.frombuffer(content, f"<f{self.width}", count).astype(np.float32).reshape(-1, self.channels)
        words = np.zeros((count, 4), np.uint8)
        words[:, 4 - self.width :] = np.frombuffer(content, np.uint8, count * self.width).reshape(count, self.width)
        if self.width == 1:  # These alone are unsigned.
            words[:, 3] ^= 0x80
        return np.asarray(words.view("<i4").reshape(-1, self.channels) / 2**31, np.float32)


def is_wav(source: io.BufferedReader) -> bool:
    return source.peek(4).startswith(b"RIFF")


def sound_windows(
    source: io.BufferedReader, window: Windowing, live: bool, warn: Callable[[str], None]
) -> Iterator[tuple[Ints, Floats]]:
    """The samples [n] at which windows end, counted from 1, and those windows [n, 1, length].

    If it is `live`, each window is given as soon as its last sample has come.
    """
    wav, cutter = _header(source, round(window.rate), live, warn), Cutter(window, shortest=1)
    frame, count, cancel = wav.width * wav.channels, 0, False
    while content := source.read(min((cutter.awaited if live else _FILE_BLOCK) * frame, wav.length - count * frame)):
        if not count and frame == wav.width == 2 and (form := likely_form(content)):
            warn(f"The samples seem to be {form}, and are read as signed, 16 bits, little-endian, of one channel.")
        samples = wav.fractions(content)
        if not cancel and (cancel := channels_cancel(samples)):
            warn("The sound's channels cancel each other, so only the first is used.")
        ends, windows = cutter.cut(samples[:, :1] if cancel else samples.mean(axis=1, keepdims=True))
        if len(ends):
            yield count + ends + 1, windows
        count += len(samples)
    if not count:
        raise DataError("The sound holds no samples.")
    if len(windows := cutter.close()):
        yield np.array([count]), windows


def _header(source: io.BufferedReader, rate: int, live: bool, warn: Callable[[str], None]) -> Wav:
    """With the true length. A pipe has no end that a recorder could know, and may have no header."""
    if other := _OTHER_FORMATS.get(source.peek(4)[:4]):
        raise DataError(f"The sound is {other}, and this command reads WAV. {_CONVERT}")
    if not is_wav(source) and not live:
        raise DataError(
            f"The file is not WAV, and the model takes sound. {_CONVERT} Raw samples are read from standard "
            f"input: 16 bits, little-endian, one channel, at {rate:,} Hz."
        )
    wav = Wav.read(source) if is_wav(source) else Wav(_PCM, 1, rate, 2, 0)
    if not wav or wav.width not in {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8)}.get(wav.encoding, ()):
        raise DataError(f"The WAV file is damaged or cut short, or holds neither PCM nor floats. {_CONVERT}")
    if wav.rate != rate:
        raise DataError(
            f"The sound has {wav.rate:,} samples a second, and the model takes {rate:,}. Record at that "
            f"rate, as `arecord -f S16_LE -r {rate}` does, or use `elmedge predict`, which resamples."
        )
    if wav.channels > 1:
        warn(f"The sound's {wav.channels} channels are mixed to one.")
    if live:
        return wav._replace(length=1 << 62)
    if (length := wav.true_length(source)) is None:
        raise DataError(f"The WAV file is cut short: its header promises {wav.length:,} bytes. Copy it again.")
    if length != wav.length:
        warn("The WAV header gives a wrong length, as when a recorder is stopped. All the samples are read.")
    return wav._replace(length=length)
