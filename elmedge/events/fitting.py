"""Choosing the trigger's smoothing, threshold and hold-off, from answers to recordings that were held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.signal import lfilter

from elmedge.events.scoring import Played, score_events, true_events
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.events import RELEASE, event_probabilities, swings
from elmedge_runtime.model.schema import Events, Schema

_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
"""None is higher, since a model is less sure of later recordings than of held-out ones."""
_SMOOTHINGS, _HOLD_OFFS = (1 / 4, 3 / 8, 1 / 2, 3 / 4, 1), (1 / 4, 1 / 2, 3 / 4, 1)
_LASTING_SMOOTHINGS, _LASTING_HOLD_OFFS = (1.5, 2.5), (2, 4)
"""All in windows' lengths. Those for lasting states would lose a short event that comes soon after another."""
_STILL_SHARE, _LEAST_MOVING = 0.5, 0.9
_NOISE_SWING = 10
"""White noise swings by less than this many times the lower quartile of its second differences."""
_ALARM_SMOOTHINGS, _SMOOTHINGS_IN_A_STRETCH = (5, 8, 12), 15
"""More smoothing would hide brief faults, and does nothing against drift."""
_ALARM_MARGIN, _LOWEST_ALARM_THRESHOLD, _HIGHEST_ALARM_THRESHOLD = 0.15, 0.4, 0.8


def fit_trigger(played: Played, schema: Schema, smoothed: bool = True) -> Events:
    """The settings with the best F1, counting that of their neighbours, so that they lie well inside the good ones."""
    assert schema.window is not None
    answers = schema.window.length / schema.window.stride
    truth = true_events(played.runs, schema)
    if not len(truth.codes):
        return schema.events
    smoothing_shares, hold_off_shares = list[float](_SMOOTHINGS), list[float](_HOLD_OFFS)
    if truth.short.mean() < 0.5:
        smoothing_shares += _LASTING_SMOOTHINGS
        hold_off_shares += _LASTING_HOLD_OFFS
    smoothings = sorted({max(1.0, round(share * answers, 1)) for share in smoothing_shares} if smoothed else {1.0})
    hold_offs = sorted({max(1, round(share * answers)) for share in hold_off_shares})

    def f1(rule: Events) -> float:
        return score_events(played, replace(schema, events=rule)).f1 or 0.0

    rule = replace(schema.events, hold_off=hold_offs[(len(hold_offs) - 1) // 2])
    grid = [[replace(rule, smoothing=smoothing, threshold=level) for level in _THRESHOLDS] for smoothing in smoothings]
    rule = _best(np.array(grid), np.array([[f1(option) for option in row] for row in grid]))
    line = [replace(rule, hold_off=hold_off) for hold_off in hold_offs]
    return _best(np.array(line), np.array([f1(option) for option in line]))


def fit_stillness(windows: Floats, classes: Ints) -> tuple[float, ...]:
    """For windows [n, channels, length] that each hold an event: swings that rest stays under, but nearly none of them.

    There are none if some class hardly moves, as with a pose that is held.
    """
    swing = np.nan_to_num(swings(windows))
    usual = np.median(swing, axis=0)
    activity = (swing / np.where(usual > 0, usual, np.inf)).max(axis=1)
    # A channel that holds only noise swings as far at rest as in an event.
    steps = np.nan_to_num(np.abs(np.diff(windows.astype(float), 2)))
    noise_swing = _NOISE_SWING * np.median(np.quantile(steps, 0.25, axis=2), axis=0)
    still = np.maximum(_STILL_SHARE * np.quantile(activity, 0.02) * usual, noise_swing)
    moving = (swing > still).any(axis=1)
    if min(moving[classes == code].mean() for code in np.unique(classes)) < _LEAST_MOVING:
        return ()
    return tuple(float(f"{value:.3g}") for value in still)


def fit_alarms(stretches: Sequence[Floats], schema: Schema) -> Events:
    """The least smoothing with which held-out healthy scores, in the order of time, stay well short of an alarm.

    If none is enough, the threshold is raised too.
    """
    overlap = max(1.0, schema.window.length / schema.window.stride / 2) if schema.window else 1.0
    most = max(map(len, stretches)) / _SMOOTHINGS_IN_A_STRETCH
    for count in _ALARM_SMOOTHINGS:
        smoothing = round(count * overlap, 1)
        peak = max(alarm_peak(scores, schema, smoothing) for scores in stretches)
        if peak + _ALARM_MARGIN <= _LOWEST_ALARM_THRESHOLD or smoothing >= most:
            break
    with_margin = np.clip(peak + _ALARM_MARGIN, _LOWEST_ALARM_THRESHOLD, RELEASE)
    threshold = round(float(np.clip(peak + 0.01, with_margin, _HIGHEST_ALARM_THRESHOLD)), 2)
    return Events(smoothing=smoothing, threshold=threshold, hold_off=round(2 * smoothing))


def trigger_levels(probabilities: Floats, smoothing: float) -> Floats:
    """The levels [n, ...] that a trigger has after each answer, for probabilities of that shape."""
    return np.asarray(lfilter([1 / smoothing], [1, 1 / smoothing - 1], probabilities, axis=0))


def alarm_peak(scores: Floats, schema: Schema, smoothing: float) -> float:
    """The highest level that a detector's scores [n] give its trigger, which alarms if that reaches its threshold."""
    shares = event_probabilities(schema, scores[:, None])[:, 1]
    return float(trigger_levels(shares, smoothing).max())


def _best(rules: Array, scores: Floats) -> Events:
    merits = scores + 0.5 * uniform_filter(scores, 3, mode="nearest")
    tied = np.argwhere(merits >= merits.max() - 1e-9)[::-1]  # Of two in the middle, the more cautious.
    best: Events = rules[tuple(tied[np.abs(tied - tied.mean(axis=0)).sum(axis=1).argmin()])]
    return best
