"""Making streams of cut-out takes. A take begins with its gesture, but a stream's windows fall anywhere on one."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elmedge.events.recordings import CODE_TYPE, REST, Recordings
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.input.cutting import LEAST_TAKE

_LONGEST_JOIN = 0.125
"""As a share of the window: how long the signal may take to pass between rest and a take."""
_MOTION = (0.02, 0.95)
"""The shares of a take's energy at which its motion is taken to begin and to end."""
_END, _CALM = 1 / 6, 0.1
"""Made-up rest is this share of a take's rows, and swings at most this share as far as the take."""
_OWN_REST = 0.5
"""The share of training's scenes that have made-up rest even if there is idle data, whose pose may be another."""


class Staged(NamedTuple):
    """Recordings that were made from others."""

    recordings: Recordings
    sources: Ints | None = None
    """[rows], the row that each came from, if any was added. An added row has the nearest of its take."""

    def source_rows(self, rows: Ints) -> Ints:
        return rows if self.sources is None else self.sources[rows]


def cut_out_takes(recordings: Recordings, length: int, classes: Bools) -> Ints:
    """The recordings that are nothing but one run of the classes marked [k]."""
    runs = recordings.runs
    return recordings.recording_at(
        runs.starts[runs.alone & runs.among(classes) & (runs.lengths >= LEAST_TAKE * length)]
    )


@dataclass(frozen=True, eq=False)
class Stage:
    """Sets takes between stretches of rest: those of the background classes if there are any, and else made-up ones."""

    recordings: Recordings
    takes: Ints
    background: Bools  # [k]
    length: int
    rng: np.random.Generator

    def scenes(self, takes: Ints, to_learn: bool = False) -> Staged:
        """A recording for each of these takes, with a window or more of rest on either side.

        If they are `to_learn` from, the rows before and after a take's motion are labelled as rest too.
        """
        spans = zip(self.recordings.starts[takes], self.recordings.stops[takes], strict=True)
        samples, codes, sources = zip(*(self._scene(start, stop, to_learn) for start, stop in spans), strict=True)
        joined = Recordings.of(np.concatenate(samples), np.concatenate(codes), _starts(codes))
        return Staged(joined, np.concatenate(sources))

    @cached_property
    def idle_runs(self) -> Ints:
        runs = self.recordings.runs
        return np.flatnonzero(runs.among(self.background) & (runs.lengths >= LEAST_TAKE * self.length))

    @cached_property
    def _levels(self) -> tuple[Floats, Floats]:
        """Each channel's usual value as takes end, and its deviation in them."""
        starts, stops = self.recordings.starts[self.takes], self.recordings.stops[self.takes]
        inside = self.rng.integers(starts, stops, (20, len(starts))).ravel()
        last, anywhere = self.recordings.samples[stops - 1], self.recordings.samples[inside].astype(float)
        with warnings.catch_warnings(action="ignore"):  # A channel may be missing in all of these rows.
            return np.nan_to_num(np.nanmedian(last, axis=0)), np.nan_to_num(np.nanstd(anywhere, axis=0))

    def _scene(self, start: int, stop: int, to_learn: bool) -> tuple[Floats, Ints, Ints]:
        take, counts = self.recordings.samples[start:stop], self.length + self.rng.integers(self.length // 2, size=2)
        rests = [(self._calm_end(take), REST)] * 2
        if len(self.idle_runs) and not (to_learn and self.rng.random() < _OWN_REST):
            rests = [self._idle(count) for count in counts]
        (before, first_code), (after, last_code) = rests
        before, after = self._leading_away(take[0], before, counts[0]), self._leading_away(take[-1], after, counts[1])
        first, last = self._motion(take) if to_learn else (0, len(take))
        rows = [counts[0] + first, last - first, len(take) - last + counts[1]]
        codes = np.repeat([first_code, self.recordings.codes[start], last_code], rows)
        sources = np.pad(np.arange(start, stop), tuple(counts), "edge")
        return np.concatenate([before[::-1], take, after], dtype=np.float32), codes.astype(CODE_TYPE), sources

    def _motion(self, take: Floats) -> tuple[int, int]:
        """The start and the stop of the rows that hold nearly all of a take's energy."""
        usual, deviations = self._levels
        energy = np.nansum(((take - usual) / np.where(deviations > 0, deviations, np.inf)) ** 2, axis=1).cumsum()
        first, last = np.searchsorted(energy, np.array(_MOTION) * energy[-1]).tolist()
        return first, last + 1

    def _idle(self, count: int) -> tuple[Floats, int]:
        """Up to so many rows of a background class, and which."""
        runs = self.recordings.runs
        run = self.rng.choice(self.idle_runs, p=runs.lengths[self.idle_runs] / runs.lengths[self.idle_runs].sum())
        first = self.rng.integers(runs.starts[run], max(runs.starts[run], runs.stops[run] - count) + 1)
        return self.recordings.samples[first : min(first + count, runs.stops[run])], int(runs.codes[run])

    def _calm_end(self, take: Floats) -> Floats:
        """The stiller end of a take, made stiller if it moves. It has the sensor's own noise and the wearer's pose."""
        rows, deviations = max(2, round(_END * len(take))), np.where(self._levels[1] > 0, self._levels[1], np.inf)

        def motion(samples: Floats) -> float:
            return float(np.nan_to_num(np.ptp(samples, axis=0) / deviations).max())

        end = min(take[-rows:][::-1], take[:rows], key=motion).astype(float)
        middle = end.mean(axis=0)
        return np.asarray(middle + (end - middle) * min(1.0, _CALM * motion(take) / (motion(end) or 1)))

    def _leading_away(self, edge: Floats, rest: Floats, count: int) -> Floats:
        """So many rows that pass from a take's first or last sample to the rest, which is mirrored to last."""
        rest = np.pad(rest[:count], ((0, max(0, count - len(rest))), (0, 0)), "reflect")
        fading = (1 - np.arange(1, count + 1) / self.rng.uniform(1, 1 + _LONGEST_JOIN * self.length)).clip(0)
        return np.asarray(rest + fading[:, None] * np.nan_to_num(edge - rest[0]))


def end_to_end(parts: Sequence[Recordings]) -> Recordings:
    offsets = _starts([part.codes for part in parts])
    starts = np.concatenate([part.starts + offset for part, offset in zip(parts, offsets, strict=True)])
    return Recordings.of(
        np.concatenate([p.samples[:] for p in parts]), np.concatenate([p.codes for p in parts]), starts
    )


def joined_clips(clips: Sequence[Floats], codes: Ints, background: Bools, length: int) -> Recordings:
    """One recording of clips [rows, channels] in this order. Stillness begins it, ends it and parts like events."""
    parts = [(np.repeat(clips[0][:1], length, axis=0), REST)]
    for place, (clip, code) in enumerate(zip(clips, codes.tolist(), strict=True)):
        parts.append((clip, code))
        if place == len(clips) - 1 or (codes[place + 1] == code and not background[code]):
            parts.append((np.repeat(clip[-1:], length, axis=0), REST))
    samples, labels = zip(*parts, strict=True)
    rows = np.repeat(np.array(labels, CODE_TYPE), list(map(len, samples)))
    return Recordings.of(np.concatenate(samples), rows, np.zeros(1, np.int64))


def _starts(parts: Sequence[Ints]) -> Ints:
    return np.cumsum([0, *map(len, parts[:-1])])
