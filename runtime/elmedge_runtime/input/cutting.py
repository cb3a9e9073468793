"""Cutting a log into windows. Training, both command lines and streams all do it here, so they cannot disagree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Union

import numpy as np

from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.input.rows import CellError
from elmedge_runtime.model.schema import Windowing

Series = Union[Sequence[object], Array, None]
RATE_TOLERANCE, _STEPS_TO_JUDGE_BY = 0.1, 200
# Where clocks go back to 0: counters of 16 to 32 bits, and a day in seconds or milliseconds.
_WRAPS = (2**16, 86_400, 2**24, 86_400_000, 2**31, 2**32)
_MOST_LONG_STEPS = 3
LEAST_TAKE = 0.25
"""A recording with less than this share of a window is a fragment, and is not padded to one."""


def run_lengths(starts: Bools, before: int = 0) -> Ints:
    """How long each row's run is, up to that row. `starts` [n] begin runs, and `before` rows came before these."""
    rows = np.arange(len(starts))
    lengths: Ints = rows + 1 - np.maximum.accumulate(np.where(starts, rows, -before))
    return lengths


def windows_at(samples: Floats, ends: Ints, length: int, places: Ints | None = None) -> Floats:
    """The windows [n, channels, length] of samples [rows, channels] whose last rows are `ends` [n].

    `places` [n] count those rows from the start of their recordings. A window that has too few is padded.
    """
    if places is not None and (places < length).any():
        takes = (samples[end + 1 - min(place, length) : end + 1] for end, place in zip(ends, places))
        return np.array([padded(take, length).T for take in takes])
    if not len(ends):
        return np.empty((0, samples.shape[1], length), samples.dtype)
    return np.ascontiguousarray(np.lib.stride_tricks.sliding_window_view(samples, length, axis=0)[ends - length + 1])


def clock_steps(times: Floats, before: float) -> Floats:
    """The step [n] to each time from the one `before` it, counted forwards where the clock wraps round.

    Times [n, 2] are dates like 03/04/2024, read with the day and with the month first. The shorter step forwards holds.
    """
    if times.ndim == 2:
        both = np.array([clock_steps(times[:, i], np.broadcast_to(before, 2)[i]) for i in range(2)])
        forwards = np.fmin.reduce(np.where(both >= 0, both, math.nan))
        return np.asarray(np.where(np.isnan(forwards), np.fmax.reduce(both), forwards))
    steps = np.diff(times, prepend=before)
    back = np.flatnonzero(steps < 0)
    for wrap in _WRAPS if len(back) else ():
        wrapped = back[(steps[back] < -wrap * 7 / 8) & (steps[back] > -wrap) & (times[back] - steps[back] < wrap)]
        steps[wrapped] += wrap
    return steps


def padded(take: Array, length: int) -> Array:
    """A take [rows, ...] in the middle of a window, if it is shorter. Holding its ends adds no step, as zeros would."""
    missing = max(length - len(take), 0)
    return np.pad(take, [(missing // 2, missing - missing // 2)] + [(0, 0)] * (take.ndim - 1), "edge")


class Cutter:
    """Takes a log's rows in order, in blocks of any size. No window crosses a recording or a gap in the clock.

    A recording that is too short for a window gets a padded one as it ends, if it has the `shortest` number of rows.
    """

    def __init__(self, window: Windowing, shortest: int | None = None) -> None:
        self.window, self._shortest = window, shortest or window.length
        self._tail: Floats | None = None
        self.recordings = self.gaps = self.windows = 0
        self._with_windows = self._steps = self._windows_without_gaps = 0
        self._elapsed = 0.0
        self.places: Ints = np.empty(0, np.int64)
        """For each of the rows that were taken last, its place in its recording or since a gap, from 1."""
        self.end_places = self.places
        """The same for the rows that ended windows."""
        self.restart()

    def restart(self) -> None:
        """The next row begins a recording."""
        self._run, self._time, self._answered = 0, math.nan, 0
        self._recording_rows = self._long_steps = 0
        self._series: object = None

    def ends(
        self,
        count: int,
        series: Series = None,
        times: Floats | None = None,
        takes: Bools | None = None,
        closes: bool = False,
    ) -> Ints:
        """Which of the next `count` rows end a window; -1 for a short take that ended with the row before them.

        `takes` [count] marks rows that begin a recording, and `closes` says that the last row ends one. Time running
        backwards raises, and none of the rows is taken.
        """
        begins = np.zeros(count, bool) if takes is None else takes.copy()
        if series is not None:
            names = np.array([self._series, *series], object)
            begins |= names[1:] != names[:-1]
        begins[:1] |= not self._run
        starts = begins if times is None or not count else begins | self._gaps(times, begins)
        self.places, without_gaps = run_lengths(starts, self._run), run_lengths(begins, self._recording_rows)
        # These begin with the row before the new ones.
        places, owners = np.append(self._run, self.places), self.recordings + np.cumsum(np.append(0, begins))
        short = np.append(starts, closes) & (places >= self._shortest) & (places < self.window.length)
        ends = np.flatnonzero(short | np.append(False, self._completes(self.places)))
        self._windows_without_gaps += int(np.count_nonzero(self._completes(without_gaps)) + np.count_nonzero(short))
        if len(ends):
            self._with_windows += int(np.count_nonzero(np.diff(owners[ends], prepend=self._answered)))
            self._answered = int(owners[ends[-1]])
        self.end_places, self.recordings, self.windows = places[ends], int(owners[-1]), self.windows + len(ends)
        if closes:
            self.restart()
        elif count:
            self._run, self._recording_rows = int(places[-1]), int(without_gaps[-1])
            self._series = None if series is None else series[-1]
        return ends - 1

    def _completes(self, runs: Ints) -> Bools:
        beyond = runs - self.window.length
        return np.asarray((beyond >= 0) & (beyond % self.window.stride == 0))

    def windows_of(self, samples: Floats, ends: Ints) -> Floats:
        """The windows [n, channels, length] that end at those of the samples [rows, channels] that `ends` just gave."""
        joined = samples if self._tail is None else np.concatenate([self._tail, samples])
        self._tail = joined[1 - self.window.length :].copy()
        return windows_at(joined, ends + len(joined) - len(samples), self.window.length, self.end_places)

    def cut(self, samples: Floats, series: Series = None, times: Floats | None = None) -> tuple[Ints, Floats]:
        """Which of the samples [rows, channels] end a window, and those windows."""
        ends = self.ends(len(samples), series, times)
        return ends, self.windows_of(samples, ends)

    def close(self) -> Floats:
        """End the recording. Gives its window [1, channels, length] if it was a short take, and otherwise none."""
        ends = self.ends(0, closes=True)
        return np.empty((0, 0, 0)) if self._tail is None else self.windows_of(self._tail[:0], ends)

    def _gaps(self, times: Floats, begins: Bools) -> Bools:
        steps = np.where(begins, math.nan, clock_steps(times, self._time))
        if (steps < 0).any():
            row = int((steps < 0).argmax())
            fault = f"column {self.window.time!r}: time runs backwards, by {-steps[row]:.6g}. Sort the rows by time"
            raise CellError(row, None, f"{fault}, or name each recording in a column that --series is given.")
        # Real clocks are rounded, and real loggers miss a few samples now and then. Long steps that keep coming are
        # another rate.
        long, most_missed = steps > self.window.gap, min(max(self.window.length // 4, 5), 10)
        in_a_row = run_lengths(~long, self._long_steps + 1) - 1
        gaps: Bools = (steps > self.window.gap + most_missed * self.window.period) | (in_a_row > _MOST_LONG_STEPS)
        usual, self._long_steps = steps[~gaps & ~begins], int(in_a_row[-1])
        self._time, self.gaps = times[-1], self.gaps + int(gaps.sum())
        self._steps, self._elapsed = self._steps + len(usual), self._elapsed + float(usual.sum())
        return gaps

    @property
    def awaited(self) -> int:
        """The fewest rows that could complete the next window."""
        short = self.window.length - self._run
        return min(short if short > 0 else short % self.window.stride or self.window.stride, self.window.length)

    @property
    def period(self) -> float:
        """The clock's mean step so far, apart from gaps. 0 if it has taken none."""
        return float(f"{self._elapsed / max(self._steps, 1):.6g}")

    def rate_warning(self, early: bool = False) -> str | None:
        """Says so if the clock's steps are not those of training. If it is `early`, a few steps prove nothing."""
        period, name, steps = self.window.period, self.window.time, self._steps
        if not period or steps + self.gaps < (_STEPS_TO_JUDGE_BY if early else 1):
            return None
        if self.gaps > steps:
            found = f"mostly by more than {self.window.gap:.4g}"
        elif abs(self.period / period - 1) > RATE_TOLERANCE:
            found = f"by {self.period:.4g}"
        else:
            return None
        return f"the sampling rate differs from training's: {name!r} steps {found}, where it stepped by {period:.4g}"

    def warnings(self, of_short_recordings: bool = True) -> list[str]:
        """About all the rows so far."""
        messages, short, length = [], self.recordings - self._with_windows, self.window.length
        if rate := self.rate_warning():
            messages.append(f"{rate[0].upper()}{rate[1:]}. Resample the data, or train at this rate.")
        elif self.gaps:
            messages.append(f"Gaps in {self.window.time!r}, which no window crosses: {self.gaps:,}.")
        if lost := self._windows_without_gaps - self.windows:
            messages[-1] += f" The gaps cost {lost:,} of {self._windows_without_gaps:,} windows."
        if short and of_short_recordings:
            messages.append(f"Recordings too short for a window of {length:,} rows: {short:,} of {self.recordings:,}.")
        return messages

    def why_none(self) -> str:
        """Why there was no window."""
        between, rate = " between gaps in the clock" if self.gaps else "", self.rate_warning()
        if rate and self.gaps > self._steps:
            return f"{rate[0].upper()}{rate[1:]}. No window crosses such steps. Resample, or train at this rate."
        rate = f" Also, {rate}." if rate else ""
        together = ""
        if self.window.series and self.recordings > 1:
            together = f" Each recording's rows must come together: sort by {self.window.series!r}."
        return (
            f"No recording has the {self.window.length:,} rows{between} that a window needs. Record for longer, or "
            f"train with a shorter --window.{together}{rate}"
        )
