"""Cutting a log into windows. Training, both command lines and streams all do it here, so they cannot disagree."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.serve.inputs import CellError

RATE_TOLERANCE, _STEPS_TO_JUDGE_BY = 0.1, 200


def run_lengths(starts: Bools, before: int = 0) -> Ints:
    """How long each row's run is, up to that row. `starts` [n] begin runs, and `before` rows came before these."""
    rows = np.arange(len(starts))
    lengths: Ints = rows + 1 - np.maximum.accumulate(np.where(starts, rows, -before))
    return lengths


def windows_at(samples: Floats, ends: Ints, length: int) -> Floats:
    """The windows [n, channels, length] of samples [rows, channels] whose last rows are `ends` [n]."""
    if not len(ends):
        return np.empty((0, samples.shape[1], length), samples.dtype)
    return np.ascontiguousarray(np.lib.stride_tricks.sliding_window_view(samples, length, axis=0)[ends - length + 1])


class Cutter:
    """Takes a log's rows in order, in blocks of any size. No window crosses a recording or a gap in the clock."""

    def __init__(self, window: Windowing) -> None:
        self.window = window
        self.recordings = self.gaps = self.windows = 0
        self._with_windows = self._steps = 0
        self._elapsed = 0.0
        self.restart()

    def restart(self) -> None:
        """The next row begins a recording."""
        self._run, self._time, self._answered = 0, math.nan, 0
        self._series: object = None
        self._tail: Floats | None = None

    def ends(self, count: int, series: Sequence[object] | Array | None = None, times: Floats | None = None) -> Ints:
        """Which of the next `count` rows end a window. Time running backwards raises, and none of them is taken."""
        if not count:
            return np.empty(0, np.int64)
        begins = np.zeros(count, bool)
        if series is not None:
            names = np.array([self._series, *series], object)
            begins = np.asarray(names[1:] != names[:-1])
        begins[0] |= not self._run
        starts = begins if times is None else begins | self._gaps(times, begins)
        self._series = None if series is None else series[-1]
        runs, window = run_lengths(starts, self._run), self.window
        ends = np.flatnonzero((runs >= window.length) & ((runs - window.length) % window.stride == 0))
        owners = self.recordings + np.cumsum(begins)
        if len(ends):
            self._with_windows += int(np.count_nonzero(np.diff(owners[ends], prepend=self._answered)))
            self._answered = int(owners[ends[-1]])
        self._run, self.recordings, self.windows = int(runs[-1]), int(owners[-1]), self.windows + len(ends)
        return ends

    def cut(
        self, samples: Floats, series: Sequence[object] | Array | None = None, times: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """Which of the samples [rows, channels] end a window, and those windows [n, channels, length]."""
        ends, length = self.ends(len(samples), series, times), self.window.length
        joined = samples if self._tail is None else np.concatenate([self._tail, samples])
        self._tail = joined[1 - length :].copy()
        return ends, windows_at(joined, ends + len(joined) - len(samples), length)

    def _gaps(self, times: Floats, begins: Bools) -> Bools:
        steps = np.where(begins, math.nan, np.diff(times, prepend=self._time))
        if (steps < 0).any():
            row = int((steps < 0).argmax())
            fault = f"column {self.window.time!r}: time runs backwards, by {-steps[row]:.6g}. Sort the rows by time"
            raise CellError(row, times[row], f"{fault}, or name each recording in a column that --series is given.")
        gaps: Bools = steps > self.window.gap
        usual = steps[steps <= self.window.gap]
        self._time, self.gaps = float(times[-1]), self.gaps + int(gaps.sum())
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

    def warnings(self) -> list[str]:
        """About all the rows so far."""
        messages, short, length = [], self.recordings - self._with_windows, self.window.length
        if rate := self.rate_warning():
            messages.append(f"{rate[0].upper()}{rate[1:]}. Resample the data, or train at this rate.")
        elif self.gaps:
            messages.append(f"Gaps in {self.window.time!r}, which no window crosses: {self.gaps:,}.")
        if short:
            messages.append(f"Recordings too short for a window of {length:,} rows: {short:,} of {self.recordings:,}.")
        return messages

    def why_none(self) -> str:
        """Why there was no window."""
        between, rate = " between gaps in the clock" * bool(self.gaps), self.rate_warning()
        if rate and self.gaps > self._steps:
            return f"{rate[0].upper()}{rate[1:]}. No window crosses such steps. Resample, or train at this rate."
        rate = f" Also, {rate}." if rate else ""
        together = f" Each recording's rows must come together: sort by {self.window.series!r}."
        return (
            f"No recording has the {self.window.length:,} rows{between} that a window needs. Record for longer, or "
            f"train with a shorter --window.{together * bool(self.window.series and self.recordings > 1)}{rate}"
        )
