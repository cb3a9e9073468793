"""The device's `predict` for sound: a PCM WAV file, or raw samples from a pipe, on the standard library."""

from __future__ import annotations

import io
import wave
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter, padded
from elmedge_runtime.model.schema import Schema, Windowing

_OTHER_FORMATS = {b"fLaC": "FLAC", b"OggS": "Ogg", b"FORM": "AIFF", b"RF64": "RF64", b"RIFX": "big-endian WAV"}
_FILE_BLOCK = 1 << 18
UNKNOWN_WAV_BYTES = 0x7FFF0000
"""A recorder that writes WAV to a pipe declares at least this length."""
_CONVERT = "Convert it to 16-bit PCM WAV, or use `elmedge predict`, which reads it as it is."


def takes_as_sound(schema: Schema, source: io.BufferedReader) -> bool:
    """Whether the model is for sound; or else is for one channel at a known rate, and is given WAV."""
    window = schema.window
    return bool(window and (window.sound or (window.rate and len(schema.columns) == 1 and _is_wav(source))))


def _is_wav(source: io.BufferedReader) -> bool:
    return source.peek(4).startswith(b"RIFF")


def sound_windows(
    source: io.BufferedReader, window: Windowing, live: bool, warn: Callable[[str], None]
) -> Iterator[tuple[list[int], Floats]]:
    """Windows [n, 1, length], and the sample at which each ends, counted from 1. A clip too short for one is padded.

    If it is `live`, each window is given as soon as its last sample has come.
    """
    cutter, read, count = Cutter(window), _reader(source, round(window.rate), live, warn), 0
    start = np.empty(0, np.float32)
    while len(samples := read(cutter.awaited if live else _FILE_BLOCK)):
        ends, windows = cutter.cut(samples[:, None])
        if len(ends):
            yield (count + ends + 1).tolist(), windows
        if not cutter.windows:
            start = np.concatenate([start, samples])
        count += len(samples)
    if not count:
        raise DataError("The sound holds no samples.")
    if not cutter.windows:
        yield [count], padded(start, window.length)[None, None]


def _reader(source: io.BufferedReader, rate: int, live: bool, warn: Callable[[str], None]) -> Callable[[int], Floats]:
    """Gives up to so many more samples, as fractions of full scale, and none at the end."""
    if other := _OTHER_FORMATS.get(source.peek(4)[:4]):
        raise DataError(f"The sound is {other}, and this command reads PCM WAV. {_CONVERT}")
    if not _is_wav(source):
        if not live:
            raise DataError(
                f"The file is not WAV, and the model takes sound. {_CONVERT} Raw samples are read from standard "
                f"input: 16 bits, little-endian, one channel, at {rate:,} Hz."
            )
        return lambda count: _fractions(source.read(2 * count), 2, 1)
    try:
        sound = wave.open(cast("io.BytesIO", source))  # noqa: SIM115  # It closes nothing that it did not open.
    except (wave.Error, EOFError, RuntimeError) as error:
        raise DataError(
            f"The WAV file is damaged, or is not plain PCM ({error or 'it is cut short'}). {_CONVERT}"
        ) from None
    width, channels = sound.getsampwidth(), sound.getnchannels()
    if sound.getframerate() != rate:
        raise DataError(
            f"The sound has {sound.getframerate():,} samples a second, and the model takes {rate:,}. Record at that "
            f"rate, as `arecord -f S16_LE -r {rate}` does, or use `elmedge predict`, which resamples."
        )
    if width > 4:
        raise DataError(f"The sound has samples of {8 * width} bits, and this command reads up to 32. {_CONVERT}")
    if channels > 1:
        warn(f"The sound's {channels} channels are mixed to one.")
    if live:  # A recorder cannot know the length that it writes in the header, and may run on past it.
        return lambda count: _fractions(source.read(count * width * channels), width, channels)

    def read(count: int) -> Floats:
        samples = _fractions(sound.readframes(count), width, channels)
        if not len(samples) and sound.tell() < sound.getnframes() < UNKNOWN_WAV_BYTES // (width * channels):
            raise DataError(f"The WAV file is cut short, at {sound.tell():,} of {sound.getnframes():,} samples.")
        return samples

    return read


def _fractions(content: bytes, width: int, channels: int) -> Floats:
    """Little-endian PCM samples of `width` bytes, mixed to one channel."""
    count = len(content) // (width * channels) * channels
    words = np.zeros((count, 4), np.uint8)
    words[:, 4 - width :] = np.frombuffer(content, np.uint8, count * width).reshape(count, width)
    if width == 1:  # These alone are unsigned.
        words[:, 3] ^= 0x80
    return np.asarray((words.view("<i4").reshape(-1, channels) / 2**31).mean(axis=1), np.float32)
