"""How a training log's clock runs: its usual step, the step that is a gap, and recordings at another rate."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from elmedge.data.formats.table import Table
from elmedge.data.infer.side_columns import read_times
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.input.cutting import RATE_TOLERANCE
from elmedge_runtime.model.schema import listed

_CLOCK_BLOCKS, _LEAST_STEPS = 50, 20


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
