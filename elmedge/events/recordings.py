"""Logs and sounds as recordings, their runs of one label, and which class each window teaches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.input.cutting import padded, windows_at
from elmedge_runtime.model.schema import Windowing

UNLABELLED, REST = -1, -2
"""In place of a class: nothing is known of the row; or it was made up, and is known to hold no event."""
CODE_TYPE = np.int16
SHORT_RUN = 1.5
"""A run of fewer windows' lengths than this is a short event. A longer one is a lasting state."""
MOST_OF_AN_EVENT, _SLIVER, _RIVAL = 0.7, 0.2, 0.5
"""Shares of an event: a window that holds the first teaches it, unless it holds the last of another class's too."""
_ROWS_AT_ONCE = 1 << 21


class Runs(NamedTuple):
    """Stretches [r] with one label, in order. None crosses two recordings."""

    starts: Ints
    stops: Ints
    codes: Ints
    opens: Bools
    """Which are the first of a recording."""

    @classmethod
    def of(cls, codes: Ints, recording_starts: Ints) -> "Runs":
        starts = np.union1d(np.flatnonzero(np.diff(codes)) + 1, recording_starts)
        return cls(starts, np.append(starts[1:], len(codes)), codes[starts], np.isin(starts, recording_starts))

    @property
    def lengths(self) -> Ints:
        return self.stops - self.starts

    @property
    def alone(self) -> Bools:
        """Which are a whole recording."""
        return np.asarray(self.opens & np.append(self.opens[1:], True))

    def at(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, "right") - 1

    def among(self, classes: Bools) -> Bools:
        """Which are of the classes marked [k]."""
        return np.isin(self.codes, np.flatnonzero(classes))


class Samples(Protocol):
    """[rows, channels] in float32. A log's are an array. Sound takes only slices, and decodes each from its files."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Recordings:
    """Unbroken recordings, laid end to end with no padding. The runs cover every row."""

    samples: Samples
    runs: Runs
    names: Sequence[str] = ()
    """[recordings], the file of each, if they were read and not made up."""
    first_rows: Ints | None = None
    """[recordings], likewise the number in that file of each one's first row, from 1."""
    groups: Ints | None = None
    """[recordings], in the codes of `Dataset.groups`. -1 for one that has no window."""

    @classmethod
    def of(cls, samples: Floats, codes: Ints, starts: Ints) -> "Recordings":
        """From a class for each row, and the first row of each recording."""
        return cls(samples, Runs.of(codes, starts))

    @cached_property
    def codes(self) -> Ints:
        """[rows], each row's class. For hours of sound, use the runs."""
        return np.repeat(self.runs.codes, self.runs.lengths)

    @cached_property
    def starts(self) -> Ints:
        return self.runs.starts[self.runs.opens]

    @cached_property
    def stops(self) -> Ints:
        return np.append(self.starts[1:], len(self.samples))

    @property
    def lengths(self) -> Ints:
        return self.stops - self.starts

    def recording_at(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, "right") - 1

    def window_ends(self, window: Windowing, with_short: bool = False) -> Ints:
        """The last row [n] of each window that a stream answers. `with_short` adds recordings too short for one."""
        firsts = self.starts + (self.lengths.clip(max=window.length) if with_short else window.length) - 1
        spans = zip(firsts, self.stops, strict=True)
        return np.concatenate([np.arange(first, stop, window.stride) for first, stop in spans])

    def windows(self, ends: Ints, length: int) -> Floats:
        """[n, channels, length], ending at the rows `ends` [n]. One that would begin before its recording is padded."""
        windows = np.empty((len(ends), self.samples[:0].shape[1], length), np.float32)
        order, owners = np.argsort(ends, kind="stable"), self.recording_at(ends)
        is_short = ends + 1 - length < self.starts[owners]
        for i in np.flatnonzero(is_short):
            windows[i] = padded(self.samples[self.starts[owners[i]] : ends[i] + 1], length).T
        order = order[~is_short[order]]
        # Windows that overlap are read together.
        breaks = (np.diff(ends[order]) > length) | (np.diff(ends[order] // _ROWS_AT_ONCE) > 0)
        for near in np.split(order, np.flatnonzero(breaks) + 1) if len(order) else ():
            start = ends[near[0]] + 1 - length
            windows[near] = windows_at(self.samples[start : ends[near[-1]] + 1], ends[near] - start, length)
        return windows

    def part(self, start: int, stop: int) -> "Recordings":
        """These rows, in memory."""
        first, last = self.runs.at(np.array([start, stop - 1]))
        runs = Runs._make(values[first : last + 1] for values in self.runs)
        starts, stops = runs.starts.clip(start) - start, runs.stops.clip(max=stop) - start
        return Recordings(self.samples[start:stop], Runs(starts, stops, runs.codes, runs.opens | (starts == 0)))


def short_classes(runs: Runs, length: int, count: int) -> Bools:
    """Which of `count` classes [k] mostly come in runs too short to learn from the windows within them."""
    lengths = (runs.lengths[runs.codes == code] for code in range(count))
    return np.array([len(rows) > 0 and np.median(rows) < SHORT_RUN * length for rows in lengths])


def runs_taught(runs: Runs, ends: Ints, length: int, short: Bools, most: float = MOST_OF_AN_EVENT) -> Ints:
    """The run [n] whose label each window has, or -1 if it has no one label. `ends` [n] rise.

    A window has a short event's label if it holds `most` of the event, or is mostly within it. It has any other label
    if it lies within that run, but for a sliver of an event.
    """
    shares, rivals, events = np.zeros(len(ends)), np.zeros(len(ends)), np.full(len(ends), -1)
    openings = runs.starts[runs.opens]
    held = (ends + 1 - openings[np.searchsorted(openings, ends, "right") - 1]).clip(max=length)  # The rest is padding.
    for run in np.flatnonzero(runs.among(short)):
        start, stop = runs.starts[run], runs.stops[run]
        near = np.arange(*np.searchsorted(ends, [start, stop + length - 1]))
        share = _overlap(ends[near], held[near], start, stop) / min(stop - start, length)
        differs = runs.codes[events[near]] != runs.codes[run]
        rivals[near] = np.maximum(rivals[near], differs * np.minimum(share, shares[near]))
        events[near], shares[near] = np.where(share > shares[near], run, events[near]), np.maximum(share, shares[near])
    middle = runs.at(ends - held // 2)
    within = _overlap(ends, held, runs.starts[middle], runs.stops[middle]) / held
    lasting = (shares <= _SLIVER) & (within >= np.where(shares > 0, MOST_OF_AN_EVENT, 1))
    return np.where((shares >= most) & (rivals <= _RIVAL), events, np.where(lasting, middle, -1))


def ends_around_events(recordings: Recordings, length: int, short: Bools, step: int) -> Ints:
    """The last rows of windows that touch a short event, one at every `step` rows."""
    runs, ends = recordings.runs, [np.empty(0, np.int64)]
    events = np.flatnonzero(runs.among(short))
    owners = recordings.recording_at(runs.starts[events])
    firsts = np.maximum(runs.starts[events], recordings.starts[owners] + length - 1)
    stops = np.minimum(runs.stops[events] + length - 1, recordings.stops[owners])
    ends += [np.arange(first + -first % step, stop, step) for first, stop in zip(firsts, stops, strict=True)]
    return np.unique(np.concatenate(ends))


def _overlap(ends: Ints, length: Ints, start: Ints, stop: Ints) -> Ints:
    return np.asarray(np.minimum(ends + 1, stop) - np.maximum(ends + 1 - length, start))
