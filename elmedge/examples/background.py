"""Hours of background sound, analysed once and kept in a temporary file, so that memory does not grow with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Self

import numpy as np

from elmedge.events.recordings import Recordings
from elmedge.examples.sound_copies import altered
from elmedge.recipe import Progress
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mel import BANDS, FRAMES_A_SECOND, Mel
from elmedge_runtime.model.ordered import CEPSTRA, place_values

_BLOCK_FRAMES = 4 * FRAMES_A_SECOND
"""Each block is altered in a way of its own."""
_BLOCKS_AT_ONCE, _SAMPLED_BLOCKS, _PLACES_AT_ONCE = 60, 300, 1 << 15
_ROW = (2, CEPSTRA + 1)


@dataclass(frozen=True, eq=False)
class Background:
    """Some runs of the recordings, end to end."""

    file: IO[bytes]
    places: int
    sample: Floats
    """[frames, BANDS], the power of stretches from all over it, to mix with other sounds."""

    @classmethod
    def of(
        cls, recordings: Recordings, runs: Ints, mel: Mel, file: IO[bytes], rng: np.random.Generator, progress: Progress
    ) -> Self:
        in_all, done, sample = recordings.runs.lengths[runs].sum() / mel.hop / _BLOCK_FRAMES, 0, []
        for blocks in _blocks(recordings, runs, mel):
            progress("reading the background", 0.25 * done / in_all)
            both = blocks, altered(blocks, blocks.reshape(-1, BANDS), mel, rng)
            file.write(np.stack([place_values(power) for power in both], axis=2).tobytes())
            sample.append(blocks[(done + np.arange(len(blocks))) % np.ceil(in_all / _SAMPLED_BLOCKS) == 0])
            done += len(blocks)
        return cls(file, done * _BLOCK_FRAMES // 2, np.concatenate(sample).reshape(-1, BANDS))

    def pieces(self, start: int, stop: int) -> Iterator[tuple[Floats, Floats]]:
        """The values [places, CEPSTRA + 1] of these places, as recorded and altered."""
        row_bytes = 4 * int(np.prod(_ROW))
        edges = np.linspace(start, stop, -(-(stop - start) // _PLACES_AT_ONCE) + 1).astype(int)
        for first, last in pairwise(edges):
            self.file.seek(first * row_bytes)
            values = np.frombuffer(self.file.read((last - first) * row_bytes), np.float32).reshape(-1, *_ROW)
            yield values[:, 0], values[:, 1]


def _blocks(recordings: Recordings, runs: Ints, mel: Mel) -> Iterator[Floats]:
    """The runs' power, as batches [blocks, frames, BANDS]. The last block is filled with silence."""
    most, waiting = _BLOCKS_AT_ONCE * _BLOCK_FRAMES, [np.empty((0, BANDS), np.float32)]
    for start, stop in zip(recordings.runs.starts[runs], recordings.runs.stops[runs], strict=True):
        for first in range(start, stop - mel.size + 1, most * mel.hop):
            samples = recordings.samples[first : min(first + (most - 1) * mel.hop + mel.size, stop)]
            waiting.append(mel.power(samples.T[None])[0])
            if sum(map(len, waiting)) >= most:
                batch, *waiting = np.split(np.concatenate(waiting), [most])
                yield batch.reshape(-1, _BLOCK_FRAMES, BANDS)
    if len(rest := np.concatenate(waiting)):
        yield np.pad(rest, [(0, -len(rest) % _BLOCK_FRAMES), (0, 0)]).reshape(-1, _BLOCK_FRAMES, BANDS)
