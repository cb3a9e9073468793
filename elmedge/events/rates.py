"""Rates of false events: which one can be asked for, and the threshold that gives it."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit, logit

from elmedge.applicability import Spelling, spell
from elmedge.events.fitting import trigger_levels
from elmedge.events.scoring import Played
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema

DEFAULT_FALSE_PER_HOUR = 1.0
NOISE_DB = 10
"""How far under a held-out word the background lies, in the figure for noise."""
_TAIL, _SUREST = 20, 1 - 1e-5
"""At least so many of the highest peaks show how they thin out; and the highest threshold that float32 can use."""


def asked_rate(given: float | None, samples: int, rate: float, spelling: Spelling) -> float | None:
    """The false events an hour to set the threshold for, if so many samples of background should hold one or more."""
    hours, option = samples / rate / 3600 if rate else 0.0, spell("false_per_hour", spelling)
    if given is None:
        return DEFAULT_FALSE_PER_HOUR if hours * DEFAULT_FALSE_PER_HOUR >= 1 else None
    if not rate:
        raise DataError(f"{option} needs to know how fast the samples come. Give {spell('rate', spelling)}.")
    if hours * given < 1:
        raise DataError(
            f"Measuring {given:g} false events an hour takes {60 / given:,.0f} minutes of background or more, and "
            f"there are {60 * hours:,.0f}. Bring {math.ceil(60 / given - 60 * hours):,} more, or raise {option}."
        )
    return float(given)


def threshold_for_rate(played: Played, schema: Schema, per_hour: float) -> float:
    """The least at which held-out background gives no more than that rate, but not under the schema's own.

    A few false events are a rough measure, so it must also hold for an exponential tail, fitted to the highest peaks.
    """
    assert schema.window is not None
    rule, is_event = schema.events, ~schema.marked(schema.events.background)
    others = np.append(0, (~played.runs.among(~is_event)).cumsum())
    first, last = (played.runs.at((played.ends - rows).clip(0)) for rows in (2 * schema.window.length, 0))
    is_background = others[first] == others[last + 1]  # The window, and the one before it.
    given = played.outputs[:, is_event] * (is_background & ~played.ignored)[:, None]
    levels = trigger_levels(given, rule.smoothing).max(axis=1)
    apart = max(rule.hold_off, schema.window.length // schema.window.stride // 2)
    peaks = np.flatnonzero(levels == maximum_filter1d(levels, 2 * apart + 1))
    peaks = -np.sort(-logit(levels[peaks[np.diff(peaks, prepend=-apart - 1) > apart]].clip(1e-12, _SUREST)))
    allowed = per_hour * max(1, is_background.sum()) * schema.window.stride / schema.window.rate / 3600
    if allowed >= len(peaks):
        return rule.threshold
    tail = peaks[: max(_TAIL, 2 * int(allowed)) + 1]
    fitted = tail[-1] + (tail - tail[-1]).mean() * math.log(len(tail) / allowed)
    threshold = min(float(expit(max(peaks[int(allowed)] + 0.01, min(fitted, peaks[0] + 1)))), _SUREST)
    digits = 3 - math.floor(math.log10(max(min(threshold, 1 - threshold), 1e-12)))
    return max(rule.threshold, round(threshold, digits))
