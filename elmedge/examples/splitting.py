"""Finding the separate events in a recording that holds one word or gesture many times, with pauses between.

The constants were set on joined keywords and takes, and checked on lasting states: `python -m benchmarks.splitting`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing, uniform_filter1d
from scipy.signal import find_peaks, peak_widths

from elmedge.events.recordings import Recordings, Runs, Samples
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.mel import LOWEST_RATE


class _Scale(NamedTuple):
    smoothing: float
    longest_dip: float
    """Within one event, as between syllables."""
    shortest_event: float
    """These three are in seconds."""
    most_unrest: float
    """How far the pauses may stand above rest, as a share of how far the events do. A rattling bearing has no rest."""
    fewest_events: int
    """In a recording that is split. Someone who sits still fidgets once or twice."""


_SOUND, _MOTION = _Scale(0.04, 0.24, 0.06, 0.7, 1), _Scale(0.24, 0.5, 0.16, 0.3, 3)
_USUAL_RATE = 100.0
"""Assumed for a log that does not state its own."""
_FRAME_SECONDS, _ROWS_AT_ONCE = 0.02, 1 << 20
_LEAST_RISE, _USUAL_RISE, _CORE, _DEPTH, _RANGE = 10, 18, 10, 25, 60
"""In dB: how far any event, and the median one, tops its pauses; and how far down its core, it, and the level go."""
_LEAST_SHARE, _FAINTEST = 0.4, 17
"""A click or a breath has under this share of the other events' rise or core, or is so many dB fainter."""
_LONGEST_EVENT, _LONGEST_WAIT, _MOST_BUSY = 4.0, 12.0, 0.8
"""Seconds of the median event, and from one to the next; and the share of the time that they may fill."""
LONGEST_CLIP = 6.0
"""Seconds. A shorter recording is a take that was cut already, unless nearly all are full of events."""
_EVENTS_IN_A_FULL_CLIP, _CLIPS_TO_JUDGE_BY = 4, 20


def find_events(samples: Samples, rate: float) -> Ints:
    """The start and stop [events, 2] of each event in samples [rows, channels]. A lasting state has none.

    `rate` is in hertz, or 0 if that is not known.
    """
    rate, scale = rate or _USUAL_RATE, _scale(rate)
    hop, nothing = max(1, round(_FRAME_SECONDS * rate)), np.empty((0, 2), np.int64)
    smoothing, longest_dip, shortest = (max(2, round(seconds * rate / hop)) for seconds in scale[:3])
    if len(samples) < hop * longest_dip:
        return nothing
    levels = np.pad(grey_closing(_levels(samples, hop, smoothing), longest_dip), 1)
    peaks, found = find_peaks(levels, prominence=_LEAST_RISE)
    if not len(peaks):
        return nothing
    rises, bases = found["prominences"], (found["left_bases"], found["right_bases"])
    cores = peak_widths(levels, peaks, 1.0, (np.minimum(0.5 * rises, _CORE), *bases))[0]
    lengths, _, starts, stops = peak_widths(levels, peaks, 1.0, (np.minimum(0.75 * rises, _DEPTH), *bases))
    kept = (rises >= _LEAST_SHARE * np.quantile(rises, 0.9)) & (lengths >= shortest)
    if kept.any():
        usual_core, usual_peak = (np.quantile(of[kept], 0.6, method="higher") for of in (cores, levels[peaks]))
        kept &= (cores >= _LEAST_SHARE * usual_core) & (levels[peaks] >= usual_peak - _FAINTEST)
    seconds = lengths[kept] * hop / rate
    if not kept.any() or np.median(rises[kept]) < _USUAL_RISE or np.median(seconds) > _LONGEST_EVENT:
        return nothing
    edges = np.maximum.accumulate(np.column_stack([starts, stops])[kept].ravel())
    pauses = levels[np.searchsorted(edges, np.arange(len(levels))) % 2 == 0]
    is_busy = kept.sum() > 1 and lengths[kept].sum() > _MOST_BUSY * np.ptp(edges)
    if is_busy or np.median(pauses) > scale.most_unrest * np.median(levels[peaks[kept]]):
        return nothing
    return np.asarray(np.rint((edges.reshape(-1, 2) - 0.5) * hop).clip(0, len(samples)), np.int64)


def _scale(rate: float) -> _Scale:
    return _SOUND if rate >= LOWEST_RATE else _MOTION


def _levels(samples: Samples, hop: int, smoothing: int) -> Floats:
    """[frames]: the liveliest channel's moving variance, in dB over its own at rest."""
    step, moments = _ROWS_AT_ONCE // hop * hop, []
    for start in range(0, len(samples) - hop + 1, step):
        rows = samples[start : min(start + step, len(samples) // hop * hop)].astype(float)
        frames = rows.reshape(-1, hop, rows.shape[1])
        moments.append(np.stack([frames.mean(axis=1), frames.var(axis=1)]))
    means, variances = np.concatenate(moments, axis=1)
    known = np.maximum.accumulate(np.where(np.isnan(means), 0, np.arange(len(means))[:, None]))
    means = np.take_along_axis(means, known, 0)  # A missing sample repeats the one before it.
    means = np.nan_to_num(means - np.ma.masked_invalid(means).mean(axis=0).filled(0))
    power = uniform_filter1d(np.nan_to_num(variances) + means**2, smoothing, 0)
    power -= uniform_filter1d(means, smoothing, 0) ** 2
    rest = np.maximum(np.quantile(power, 0.1, axis=0), power.max(axis=0) * 10 ** (-_RANGE / 10)).clip(1e-30)
    return np.asarray(10 * np.log10(np.maximum(power / rest, 1).max(axis=1)))


def room_for(lengths: Ints) -> int:
    """A window that holds nearly every event of these lengths with a stride to spare, as it must in a stream."""
    return int(np.quantile(lengths, 0.9) * 4 / 3)


def split_events(recordings: Recordings, rate: float, classes: Bools, pause: int, window: int) -> Recordings:
    """With a run for each event, in the recordings that have one label throughout, of the classes marked [k].

    What lies between has the code `pause`. A class stays whole if a `window` of rows would hold several events.
    """
    runs = recordings.runs
    seconds, whole = runs.lengths / (rate or _USUAL_RATE), runs.alone & runs.among(classes)

    def events_in(run: int) -> Ints:
        return find_events(recordings.part(runs.starts[run], runs.stops[run]).samples, rate)

    clips = np.flatnonzero(whole & (seconds <= LONGEST_CLIP))
    judged = clips[:: 1 + len(clips) // _CLIPS_TO_JUDGE_BY]
    full = sum(seconds[run] >= LONGEST_CLIP / 2 and len(events_in(run)) >= _EVENTS_IN_A_FULL_CLIP for run in judged)
    whole[clips] = full > 0.8 * len(judged)
    found: dict[int, Ints] = {}
    for code in np.unique(runs.codes[whole]):
        spans = {run: events_in(run) for run in np.flatnonzero(whole & (runs.codes == code)).tolist()}
        counts, lengths = np.array([len(events) for events in spans.values()]), runs.lengths[list(spans)]
        repeats = (seconds[list(spans)] <= _LONGEST_WAIT * counts) & (window * counts <= 1.5 * lengths)
        if np.average(repeats & (counts >= _scale(rate).fewest_events), weights=lengths) > 0.5:
            found |= {run: events for run, events in spans.items() if len(events)}
    if not found:
        return recordings
    edges = [runs.starts[run] + events for run, events in found.items()]
    starts = np.union1d(runs.starts, np.concatenate(edges))
    starts = starts[starts < runs.stops[-1]]
    is_pause = np.isin(runs.at(starts), list(found)) & ~np.isin(starts, np.concatenate(edges)[:, 0])
    codes = np.where(is_pause, pause, runs.codes[runs.at(starts)]).astype(runs.codes.dtype)
    split = Runs(starts, np.append(starts[1:], runs.stops[-1]), codes, np.isin(starts, recordings.starts))
    return replace(recordings, runs=split)
