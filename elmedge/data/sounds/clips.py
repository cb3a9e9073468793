"""Where each window of some sound files lies. Samples are decoded only as their windows are asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.sound import Sound
from elmedge.data.formats.table import Table
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import clip_padding, windows_at
from elmedge_runtime.model.schema import Windowing, listed

_SAMPLES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Clips:
    """The sounds laid end to end, each padded to a window if it is shorter. `ends` count samples along them all."""

    sounds: tuple[Sound, ...]
    window: Windowing

    @property
    def rate(self) -> int:
        return round(self.window.rate)

    @cached_property
    def lengths(self) -> Ints:
        """[files], at the model's rate and before padding."""
        return np.array([sound.length(self.rate) for sound in self.sounds])

    @cached_property
    def _starts(self) -> Ints:
        padded = np.maximum(self.lengths, self.window.length)
        return np.asarray(np.cumsum(padded) - padded)

    @cached_property
    def ends(self) -> Ints:
        """[windows], the last sample of each."""
        length, stride = self.window.length, self.window.stride
        spans = zip(self._starts, np.maximum(self.lengths, length), strict=True)
        return np.concatenate([start + np.arange(length - 1, samples, stride) for start, samples in spans])

    def files(self, ends: Ints) -> Ints:
        return np.searchsorted(self._starts, ends, "right") - 1

    def samples_in_file(self, ends: Ints) -> Ints:
        """The sample of its own file at which each window ends, counted from 1."""
        files = self.files(ends)
        return np.asarray(np.minimum(ends - self._starts[files] + 1, self.lengths[files]))

    @property
    def windows_at_once(self) -> int:
        return _SAMPLES_AT_ONCE // self.window.length + 1

    def windows(self, ends: Ints) -> Floats:
        """[n, 1, length] in float32, for rising ends [n]."""
        length, files = self.window.length, self.files(ends)
        windows, stops = np.empty((len(ends), 1, length), np.float32), ends - self._starts[files] + 1
        breaks = (np.diff(files) != 0) | (np.diff(stops // _SAMPLES_AT_ONCE) != 0)
        for rows in np.split(np.arange(len(ends)), np.flatnonzero(breaks) + 1) if len(ends) else ():
            file, start = files[rows[0]], int(stops[rows[0]]) - length
            before, _ = clip_padding(int(self.lengths[file]), length)
            samples = self.sounds[file].read(self.rate, start - before, int(stops[rows[-1]]) - before)
            windows[rows] = windows_at(samples[:, None], stops[rows] - start - 1, length)
        return windows

    def start_of(self, file: int, most: int) -> Floats:
        """A sound's first samples, with its padding."""
        samples = int(self.lengths[file])
        before, after = clip_padding(samples, self.window.length)
        return self.sounds[file].read(self.rate, -before, min(samples, most) + after)

    def resampling_warnings(self) -> list[str]:
        """Only a rate below the model's is a worry, since the highest bands are then empty."""
        slower = [sound for sound in self.sounds if sound.rate < self.rate]
        if not slower:
            return []
        lowest = min(sound.rate for sound in slower)
        return [
            f"Sounds with a rate as low as {lowest:,} Hz were resampled to the model's {self.rate:,}, and lack its "
            f"highest bands: {listed([sound.origin.name for sound in slower], 2)}. Train with --rate {lowest} to suit."
        ]


def file_rows(table: Table) -> Block:
    """A row for each sound: its name, and any label and group."""
    cells = pa.concat_tables(block.cells for source in table.sources for block in source.blocks()).combine_chunks()
    return Block(cells, np.arange(1, len(cells) + 1), Origin(table.name, "file"))


def require_labels(table: Table, labelled: Bools) -> None:
    """Raises DataError for the first of the sounds [files] that has none."""
    if not labelled.all():
        raise DataError(
            f"{table.sounds[int(labelled.argmin())].origin.name} has no label. Give it one, or leave it out."
        )
