"""What a training log's columns show of themselves: which are channels, and which look faulty."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from elmedge.data.infer.columns import FeaturePlan
from elmedge.data.logs.arranging import LogSource
from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import run_lengths
from elmedge_runtime.model.schema import fold, listed

_MOST_ROUNDING = 0.02
"""As a share of a channel's changes. Twice the finest detail that the members see."""
_WRONG_UNIT = 8
"""Between the likes of g and m/s², and more than one wearer or machine differs from the next."""


def not_channels(logs: Sequence[LogSource], features: FeaturePlan, forecasts: bool) -> dict[str, str]:
    """The columns that a table would learn from and a signal must not, each with the reason."""
    unfit = {
        name: "it holds text, and a channel is a number" for name, kind in features.kinds.items() if kind != "numeric"
    }
    # One class's signal may be a ramp, but a clock runs in every file.
    files = Counter(fold(clock.name) for log in logs for clock in log.clocks)
    clocks = [name for name in features.kinds if name not in unfit and files[fold(name)] > 2 / 3 * len(logs)]
    if forecasts or len(clocks) + len(unfit) < len(features.kinds):
        unfit |= dict.fromkeys(clocks, "it looks like a clock, which --time would check for gaps")
    return unfit


def require_float32_detail(name: str, values: Floats) -> None:
    """Refuse a channel, given some of its values [n], whose changes would drown in the rounding to float32."""
    values = values[np.abs(values) < 1e38]
    if not len(values):
        return
    middle = np.quantile(values, 0.5, method="lower")
    changes = np.abs(values - middle)
    moved = changes > 1e-13 * abs(middle)  # Less than this is the rounding of float64.
    rounding = np.abs(values.astype(np.float32) - values)
    if moved.any() and np.median(rounding[moved]) > _MOST_ROUNDING * (swing := np.quantile(changes[moved], 0.75)):
        raise DataError(
            f"The channel {name!r} varies by about {swing:.2g} around {middle:.10g}. Samples are taken as float32, "
            f"whose steps there are {np.spacing(np.float32(abs(middle))):.2g}, so that detail would be lost. Subtract "
            f"a constant such as {middle:.7g} from it, here and on the device, or leave it out."
        )


def channel_warnings(samples: Floats, windows: Dataset, recordings: Sequence[object]) -> list[str]:
    """For samples [rows, channels], and the windows that are learned from, whose groups count `recordings`."""
    warnings = []
    for name, values in zip(windows.schema.names, samples.T, strict=True):
        present = values[~np.isnan(values)]
        faults = _dead(present, windows.schema.shape[1]), clipping(present)
        warnings += [f"{name!r} {fault}" for fault in (*faults, _other_unit(values, windows, recordings)) if fault]
    return warnings


def _dead(values: Floats, length: int) -> str | None:
    changes = np.diff(values, prepend=np.nan) != 0
    runs = run_lengths(changes)
    last = int(runs.argmax())
    stuck = np.count_nonzero(runs >= length) + length * np.count_nonzero(runs == length)
    # A switch or a coarse sensor rests for long, but it also changes seldom at other times.
    if runs[last] < 2 * length or np.count_nonzero(changes) < max(length, len(values) - int(stuck)) / 2:
        return None
    return (
        f"stays at {values[last]:.6g} for {runs[last]:,} rows, though it is lively elsewhere: the sensor may be dead."
    )


def clipping(values: Floats) -> str | None:
    levels, counts = np.unique(values, return_counts=True)
    piled = [i for i, j in ((0, 1), (-1, -2)) if len(levels) > 30 and levels[i] and counts[i] > 10 + 5 * counts[j]]
    share = counts[piled].sum() / len(values)
    at = " and ".join(f"{levels[i]:.6g}" for i in piled)
    return f"has {share:.1%} of its samples at its limit of {at}: the sensor may be clipped." if share > 0.005 else None


def _other_unit(values: Floats, windows: Dataset, recordings: Sequence[object]) -> str | None:
    """Recordings are compared within a class, since one class may well be much louder than another."""
    frame = pd.DataFrame({"class": windows.strata, "recording": windows.groups})
    ends, length = np.asarray(windows.ends), windows.schema.shape[1]
    frame["size"] = np.abs(values[(ends[:, None] - np.linspace(0, length - 1, 8).astype(int)).clip(0)]).mean(axis=1)
    sizes = (
        frame.groupby(["class", "recording"])["size"].agg(["mean", "count"]).query("mean > 0 and count >= 4")["mean"]
    )
    ratios = np.log(sizes / sizes.groupby("class").transform("quantile", 0.5, "lower")).groupby("recording").median()
    odd = ratios[ratios.abs() > math.log(_WRONG_UNIT)]
    if odd.empty:
        return None
    names = listed([recordings[i] for i in odd.index], 3)
    return f"is about {math.exp(odd.iloc[0]):.3g} times its usual size in {names}: check its unit there."
