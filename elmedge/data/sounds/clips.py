"""Where each window of some sound files lies. Samples are decoded only as their windows are asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.sound import Sound
from elmedge.data.formats.table import Table
from elmedge.events.recordings import CODE_TYPE, UNLABELLED, Recordings, Runs
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.model.schema import Windowing, listed

_SAMPLES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Track:
    """Sounds laid end to end at one rate, as `Recordings.samples`. A slice is decoded each time it is asked for."""

    sounds: tuple[Sound, ...]
    rate: int

    @cached_property
    def edges(self) -> Ints:
        """[sounds + 1], where each begins, and where the last ends."""
        return np.cumsum([0, *(sound.length(self.rate) for sound in self.sounds)])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, rows: slice) -> Floats:
        (start, stop, _), parts = rows.indices(len(self)), [np.empty(0, np.float32)]
        while start < stop:
            file = np.searchsorted(self.edges, start, "right") - 1
            first, last = self.edges[file : file + 2].tolist()
            parts.append(self.sounds[file].read(self.rate, start - first, min(stop, last) - first))
            start = last
        return np.concatenate(parts)[:, None]


@dataclass(frozen=True, eq=False)
class Clips:
    """The sounds laid end to end. `ends` count samples along them all."""

    sounds: tuple[Sound, ...]
    window: Windowing

    @property
    def rate(self) -> int:
        return round(self.window.rate)

    @cached_property
    def recordings(self) -> Recordings:
        track, count = Track(self.sounds, self.rate), len(self.sounds)
        runs = Runs(track.edges[:-1], track.edges[1:], np.full(count, UNLABELLED, CODE_TYPE), np.ones(count, bool))
        return Recordings(track, runs, [sound.origin.name for sound in self.sounds])

    @property
    def lengths(self) -> Ints:
        return self.recordings.lengths

    @cached_property
    def ends(self) -> Ints:
        return self.recordings.window_ends(self.window, with_short=True)

    def files(self, ends: Ints) -> Ints:
        return self.recordings.recording_at(ends)

    def samples_in_file(self, ends: Ints) -> Ints:
        """The sample of its own file at which each window ends, counted from 1."""
        return np.asarray(ends - self.recordings.starts[self.files(ends)] + 1)

    @property
    def windows_at_once(self) -> int:
        return _SAMPLES_AT_ONCE // self.window.length + 1

    def windows(self, ends: Ints) -> Floats:
        return self.recordings.windows(ends, self.window.length)

    def start_of(self, file: int, most: int) -> Floats:
        """A sound's first samples, with its padding."""
        return padded(self.sounds[file].read(self.rate, 0, min(int(self.lengths[file]), most)), self.window.length)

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
