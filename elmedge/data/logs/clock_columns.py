"""A log's clocks: which columns they are, which way they run, their usual step, and recordings at another rate."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import read_numbers, trimmed, without_unit
from elmedge.data.formats.table import Table
from elmedge.data.infer.meanings import find_unit, words_in
from elmedge.data.infer.side_columns import read_times, shows_day_first, to_seconds, year_last_dates
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.input.cutting import RATE_TOLERANCE
from elmedge_runtime.model.schema import listed

_UNITS = {
    word: seconds
    for seconds, words in {
        1.0: "s sec secs second seconds",
        1e-3: "ms msec msecs millis millisecond milliseconds",
        1e-6: "us μs usec usecs micros microsecond microseconds",
        1e-9: "ns nsec nanos nanosecond nanoseconds",
    }.items()
    for word in words.split()
}
_CLOCK_WORDS = {"time", "timestamp", "millis", "micros", "elapsed", "uptime", "epoch", "datetime", "zeit"}
_CLOCK_HINTS = {"t", "ts", "tick", "ticks", *_UNITS} - {"s"}
# Things that may well rise or fall as evenly as a clock does.
_MEASURED = re.compile(
    r"temp(?!s$|o$)|press|humid|level|volt|current|batt|charge|soc$|speed|rpm|flow|angle|pos|dist|depth|alt|height|"
    r"weight|mass|load|force|power|energy|vol|wear|setpoint|freq|remain|left$|countdown|rul$|life|ttl$"
)
_LEAST_STEPS, _STEPS_IN_A_SPAN = 7, 8
_MOST_UNEVENNESS, _MOST_DRIFT = 0.3, 0.05
_CLOCK_BLOCKS, _LEAST_STEPS = 50, 20


class Evidence(IntEnum):
    """Why a column is taken for a clock. Where two disagree on the rows' order, the higher is believed."""

    VALUES = 0
    NAME = 1
    DATES = 2
    GIVEN = 3


@dataclass(frozen=True, eq=False)
class Clock:
    name: str
    evidence: Evidence
    falls: bool
    rate: float
    """Rows a second, or 0 if the clock's unit is not known."""


def as_numbers(block: Block, name: str, markers: Sequence[str]) -> Floats | None:
    """The column [n], if its first cells are mostly numbers, perhaps with a unit."""
    cells, decimal = block.cells[name], block.origin.decimal
    if read_numbers(cells[:50], markers, decimal).bad.mean() > 0.5:
        if not (unit := find_unit(cells[:200], markers)):
            return None
        cells = without_unit(cells, unit)
    return read_numbers(cells, markers, decimal).values


def clock_values(block: Block, name: str, markers: Sequence[str] = ()) -> tuple[Floats, bool]:
    """The column [n] as numbers, NaN where it has none; and whether it held dates or times of day."""
    cells = block.cells[name]
    if not pa.types.is_temporal(cells.type):
        if (numbers := as_numbers(block, name, markers)) is not None:
            return numbers, False
        if not re.search("[0-9][-/.: ]", "".join(trimmed(cells[:3]).to_pylist())):
            return np.full(len(block), np.nan), False
    day_first = block.origin.day_first
    return to_seconds(cells, bool(shows_day_first(year_last_dates(cells)) if day_first is None else day_first)), True


def find_clocks(head: Block, names: Iterable[str], given: str | None, markers: Sequence[str]) -> list[Clock]:
    """The clocks among the named columns of consecutive rows, the surest first. `given` is known to be one."""
    clocks = []
    for name in [*names, *([given] if given else [])] if len(head) > 1 else []:
        values, dated = clock_values(head, name, markers)
        values = values[~np.isnan(values)]
        steps = np.diff(values)
        falls = bool(np.count_nonzero(steps < 0) > 3 * np.count_nonzero(steps > 0))
        steps = -steps if falls else steps
        evidence = Evidence.GIVEN if name == given else _evidence(name, steps, dated)
        if evidence == Evidence.VALUES and _since_1970(values):
            evidence = Evidence.NAME
        is_first = name == head.cells.column_names[0]
        if evidence is None or (evidence == Evidence.VALUES and not is_first and _is_noisy_ramp(values, steps)):
            continue
        clocks.append(Clock(name, evidence, falls, _rate(steps, 1.0 if dated else _unit(name, values))))
    return sorted(clocks, key=lambda clock: (-clock.evidence, clock.falls, -clock.rate))


def _evidence(name: str, steps: Floats, dated: bool) -> Evidence | None:
    """`steps` [n] have the sign that makes most of them positive."""
    forward, backward = steps[steps > 0], steps[steps < 0]
    if len(forward) <= 3 * len(backward):
        return None
    if dated:
        return Evidence.DATES
    words = words_in(name)
    if any(map(_MEASURED.match, words)) or (re.fullmatch(r"T(?:[0-9_ (\[].*)?", name) and not _UNITS.keys() & words):
        return None
    if _CLOCK_WORDS.intersection(words):
        return Evidence.NAME
    # A clock goes back only to start again. A sensor's noise takes it back by little.
    restarts = np.count_nonzero(backward < -5 * np.median(forward))
    if len(steps) < _LEAST_STEPS or len(backward) - restarts > len(steps) / 200 or restarts > len(steps) / 15:
        return None
    if _CLOCK_HINTS.intersection(words):
        return Evidence.NAME
    return Evidence.VALUES if _tick_evenly(steps) else None


def _tick_evenly(steps: Floats) -> bool:
    """Whether the steps keep one pace, but for jitter, gaps and restarts. A coarse clock ticks once in several rows."""
    steps = steps[(steps >= 0) & (steps <= 2.5 * np.quantile(steps[steps > 0], 0.8))]
    ticks = np.flatnonzero(steps)
    if len(ticks) < 3 or (2 * len(ticks) < len(steps) and (steps % 1).any()):  # A slow sensor, read to a decimal.
        return False
    ticks = ticks[:: min(_STEPS_IN_A_SPAN, max(1, len(ticks) // 8))]
    paces = np.diff(np.cumsum(steps)[ticks]) / np.diff(ticks)
    low, usual, high = np.quantile(paces, [0.1, 0.5, 0.9])
    early, late = (half.mean() for half in np.array_split(paces, 2))
    chance = 3 * np.abs(np.diff(paces)).mean() / np.sqrt(len(paces))
    return bool(high - low <= _MOST_UNEVENNESS * usual and abs(early - late) <= _MOST_DRIFT * usual + chance)


def _is_noisy_ramp(values: Floats, steps: Floats) -> bool:
    """A clock in fractions that jitters could as well be a drifting sensor, unless it starts from 0."""
    low, usual, high = np.quantile(steps[steps > 0], [0.1, 0.5, 0.9])
    return bool((values % 1).any() and high - low > 0.05 * usual and np.abs(values).min() > 3 * usual)


def _since_1970(values: Floats) -> float:
    """The unit in which the values would be a recent time since 1970, or 0."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < values.max(initial=0) * unit < 2.2e9), 0.0)


def _unit(name: str, values: Floats) -> float:
    """The seconds in the clock's unit, by its name or its size. 0 if neither tells."""
    return next((_UNITS[word] for word in words_in(name) if word in _UNITS), _since_1970(values))


def _rate(steps: Floats, unit: float) -> float:
    if not unit or np.count_nonzero(steps > 0) < 3:
        return 0.0
    usual = steps[(steps >= 0) & (steps <= 2.5 * np.quantile(steps[steps > 0], 0.8))]
    return float(f"{1 / (usual.mean() * unit):.6g}")


def usual_and_longest_step(table: Table, name: str) -> tuple[float, float]:
    """The clock's usual step, and the longest that loses no sample: half as much again, and more if it is uneven."""
    read = partial(read_times, name=name)
    steps = np.concatenate([np.diff(block.sound(read)[1]) for block in islice(table.blocks(), _CLOCK_BLOCKS)])
    if not (steps > 0).any():
        return 0.0, math.inf
    usual, long = np.quantile(steps[steps > 0], [0.5, 0.95])
    longest = float(f"{1.5 * usual + 4 * (long - usual):.4g}")
    return float(steps[(steps >= 0) & (steps <= longest)].mean()), longest


def step_sums(times: Floats, recordings: Array, gap: float) -> pd.DataFrame:
    """For each of the recordings [n] of consecutive rows: the count, sum and squares of the steps that are no gap."""
    steps = np.diff(times)
    within = (recordings[1:] == recordings[:-1]) & (steps >= 0) & (steps <= gap)
    frame = pd.DataFrame({"count": 1, "sum": steps[within], "squares": steps[within] ** 2})
    return frame.groupby(recordings[1:][within], sort=False, dropna=False).sum()


def usual_period(parts: Sequence[pd.DataFrame], name: str | None) -> tuple[float, list[str]]:
    """If recordings differ in rate, the mean step of the usual ones and a warning about the rest. Otherwise 0."""
    sums = pd.concat(parts).groupby(level=0, sort=False, dropna=False).sum().query(f"count >= {_LEAST_STEPS}")
    sums = sums.assign(step=sums["sum"] / sums["count"]).query("step > 0").sort_values("step")
    if sums.empty:
        return 0.0, []
    middle = sums["step"].iloc[sums["count"].cumsum().searchsorted(sums["count"].sum() / 2)]
    # An uneven clock moves a short recording's mean step by chance.
    chance = 4 * np.sqrt((sums["squares"] / sums["count"] - sums["step"] ** 2).clip(0) / sums["count"])
    odd = (sums["step"] - middle).abs() > RATE_TOLERANCE * middle + chance
    if not odd.any():
        return 0.0, []
    period = float(f"{sums['sum'][~odd].sum() / sums['count'][~odd].sum():.6g}")
    return period, [
        f"The sampling rate differs: {name!r} steps by {sums['step'][odd].iloc[0]:.4g} in "
        f"{listed(list(sums.index[odd]), 3)}, and by {period:.4g} elsewhere. Resample those, or leave them out."
    ]
