"""Sound files. To the rest of the reader each is a table of one row, which takes its label and its group."""

import math
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import soundfile

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import File, Held
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.sound import Wav, channels_cancel, likely_form
from elmedge_runtime.model.schema import listed

FILE = "file"
# With those that cannot be read, so that such a file is refused by name, and not passed over.
_SUFFIXES = {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".mp3", ".m4a", ".aac", ".webm"}
_START = re.compile(rb"(?s)(?:RIFF|RIFX|RF64)....WAVE|fLaC[\0\x80]|OggS\0")
_RATES = (1, 768_000)
_SAMPLES_AT_ONCE = 1 << 20
_FILTER_REACH = 10  # Of SciPy's resampling filter, in samples at the lower rate.


class DamagedSound(DataError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} {problem}. Replace it, or give --bad-rows skip to pass over such files.")
        self.note = f"Passed over {name}, which {problem}."


def has_sound_suffix(name: str) -> bool:
    return Path(name).suffix.lower() in _SUFFIXES


def is_sound(file: File) -> bool:
    """By its name too, since a damaged file may have nothing else."""
    if has_sound_suffix(file.name):
        return True
    with open(file.path, "rb") as stream:
        return bool(_START.match(stream.read(12)))


@dataclass(frozen=True)
class Sound:
    """One file, of which only the header has been read."""

    path: Path
    origin: Origin
    rate: int
    samples: int
    mix: tuple[float, ...]
    """The weight of each channel."""
    findings: tuple[str, ...] = ()
    """Notes without the file's name, so that each is told once for all the files."""

    @classmethod
    def open(cls, file: File, scratch: Callable[[], Path]) -> Self:
        if not os.path.getsize(file.path):
            raise DamagedSound(file.name, "is empty")
        path, notes = _checked_wav(file, scratch)
        with _opened(path, file.name) as sound:
            rate, samples, channels, log = sound.samplerate, sound.frames, sound.channels, sound.extra_info
            cancel = channels > 1 and channels_cancel(sound.read(min(samples, _SAMPLES_AT_ONCE), "float32"))
        if "lacks an end-of-stream" in log:
            raise DamagedSound(file.name, "is cut short")
        if not samples:
            raise DamagedSound(file.name, "holds no samples")
        if samples >= 1 << 62:
            raise DamagedSound(file.name, "does not say how long it is, as if it were cut short")
        if not _RATES[0] <= rate <= _RATES[1]:
            raise DamagedSound(file.name, f"gives its rate as {rate:,} Hz, and the limit is {_RATES[1]:,}")
        if channels > 1:
            notes.append("The channels cancel, so only the first is used" if cancel else "Channels are mixed to one")
        mix = (1.0,) + (0.0,) * (channels - 1) if cancel else (1 / channels,) * channels
        origin = Origin(file.name, "sample", position=file.position, rate=rate)
        return cls(path, origin, rate, samples, mix, findings=tuple(notes))

    def as_row(self, options: ReadOptions) -> Held:
        cells = pa.table({FILE: [self.origin.name.encode(errors="replace").decode()]})
        return Held.of(Block(cells, np.ones(1, np.int64), self.origin), options)

    def length(self, rate: int) -> int:
        """Its samples at this rate."""
        return -(-self.samples * rate // self.rate)

    def read(self, rate: int, start: int, stop: int) -> Floats:
        """Samples at this rate in float32, mixed to one channel."""
        return self._decoded(start, stop) if rate == self.rate else self._resampled(rate, start, stop)

    def check(self) -> None:
        """Raises DamagedSound if any of it cannot be decoded."""
        for start in range(0, self.samples, _SAMPLES_AT_ONCE):
            self._decoded(start, min(start + _SAMPLES_AT_ONCE, self.samples))

    def _resampled(self, rate: int, start: int, stop: int) -> Floats:
        """The same samples as resampling the whole file would give."""
        from scipy.signal import resample_poly  # It takes half a second to import.

        up, down = (value // math.gcd(rate, self.rate) for value in (rate, self.rate))
        margin = _FILTER_REACH * max(up, down) // (up * down) + 2
        first, last = max(start // up - margin, 0), stop // up + margin
        samples = resample_poly(self._decoded(first * down, min(last * down, self.samples)), up, down)
        return np.asarray(samples[start - first * up : stop - first * up], np.float32)

    def _decoded(self, start: int, stop: int) -> Floats:
        with _opened(self.path, self.origin.name) as sound:
            if start:
                sound.seek(start)
            samples: Floats = sound.read(stop - start, "float32", always_2d=True)
        if len(samples) < stop - start:
            raise DamagedSound(self.origin.name, "is cut short")
        if not np.isfinite(samples).all():
            raise DamagedSound(self.origin.name, "holds samples that are NaN or infinite")
        return samples[:, 0] if len(self.mix) == 1 else samples @ np.array(self.mix, np.float32)


def _checked_wav(file: File, scratch: Callable[[], Path]) -> tuple[Path, list[str]]:
    """The file, or a copy whose header has the true length; and findings."""
    with open(file.path, "rb") as stream:
        if not (wav := Wav.read(stream)):
            return file.path, []
        start, length = stream.tell(), wav.true_length(stream)
        form = likely_form(stream.read(min(length or 0, 4_096))) if (wav.channels, wav.width) == (1, 2) else None
    if length is None:
        raise DamagedSound(file.name, "is cut short")
    findings = [f"The header says signed 16-bit samples, but they seem to be {form},"] if form else []
    if length == wav.length or length >= 0xFFFF0000:
        return file.path, findings
    with open(copy := shutil.copyfile(file.path, scratch() / "mended.wav"), "r+b") as stream:
        for place, size in ((4, start - 8 + length), (start - 4, length)):
            stream.seek(place)
            stream.write(size.to_bytes(4, "little"))
    return copy, [*findings, "All samples are read past a wrong length in the header, as a stopped recorder leaves,"]


@contextmanager
def _opened(path: Path, name: str) -> Iterator[soundfile.SoundFile]:
    try:
        with open(path, "rb") as stream, soundfile.SoundFile(stream.fileno(), closefd=False) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(". ")
        raise DamagedSound(name, f"is damaged, or is not WAV, FLAC or Ogg ({cause})") from None


def open_sounds(
    files: Sequence[File], options: ReadOptions, scratch: Callable[[], Path]
) -> tuple[list[File], list[Sound], list[str]]:
    """The files that are sounds, each of them opened, and notes. Files that lie among them are passed over."""
    recorded, not_sounds = list[File](), list[File]()
    for file in files:
        (recorded if is_sound(file) else not_sounds).append(file)
    stems = {stem for file in recorded for stem in (file.name, os.path.splitext(file.name)[0])}
    others = [file.name for file in not_sounds]
    strangers = [name for name in others if os.path.splitext(name)[0] not in stems]  # Not a clip's transcript.
    if len(strangers) >= len(recorded):
        raise DataError(f"{recorded[0].name} is a sound, and {strangers[0]} is not. Give only sounds, or only tables.")
    notes = [f"Passed over files that are not sounds: {listed(others, 3)}."] if others else []
    kept: list[File] = []
    sounds: list[Sound] = []
    for file in recorded:
        try:
            sound = Sound.open(replace(file, position=len(kept)), scratch)
            if options.skip_bad_rows:  # Otherwise the damage stops whichever pass meets it.
                sound.check()
        except DamagedSound as damage:
            if not options.skip_bad_rows:
                raise
            notes.append(damage.note)
            continue
        kept.append(replace(file, position=len(kept)))
        sounds.append(sound)
    if not sounds:
        raise DataError(f"No sound could be read. {notes[-1]}")
    for finding in dict.fromkeys(finding for sound in sounds for finding in sound.findings):
        notes.insert(0, f"{finding} in {listed([s.origin.name for s in sounds if finding in s.findings], 2)}.")
    return kept, sounds, notes
