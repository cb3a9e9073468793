"""Finding the separate events in a recording that holds one word or gesture many times, with pauses between.

The constants were set on joined keywords and takes, and checked on lasting states: `python -m benchmarks.splitting`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing, uniform_filter1d
from scipy.signal import find_peaks, peak_widths

from elmedge.events.recordings import REST, Recordings, Runs, Samples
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
"""Seconds. A shorter recording is a take that was cut already, unless most are full of events."""
_EVENTS_IN_A_FULL_CLIP, _CLIPS_TO_JUDGE_BY, _MOST_CLIPS = 4, 20, 0.6
_TIGHT_CLIP, _LOOSE_SHARE = 1.5, 0.6
"""A clip is loose if it has more seconds than the first, and its one event fills less than the second of it."""


def find_events(samples: Samples, rate: float, rows: range | None = None) -> Ints:
    """The start and stop [events, 2] of each event in samples [rows, channels], or counted within some `rows` of them.

    A lasting state has none. `rate` is in hertz, or 0 if that is not known.
    """
    rate, scale, rows = rate or _USUAL_RATE, _scale(rate), rows or range(len(samples))
    hop, nothing = max(1, round(_FRAME_SECONDS * rate)), np.empty((0, 2), np.int64)
    smoothing, dip, shortest = (max(2, round(seconds * rate / hop)) for seconds in scale[:3])
    if len(rows) < hop * dip:
        return nothing
    levels = np.pad(grey_closing(_levels(samples, rows, hop, smoothing), dip), 1)
    heights, rises, spans, cores = _peaks(levels, shortest)
    lengths = np.diff(spans)
    if not len(spans) or np.median(rises) < _USUAL_RISE or np.median(lengths) * hop > _LONGEST_EVENT * rate:
        return nothing
    pauses = levels[np.searchsorted(np.maximum.accumulate(spans.ravel()), np.arange(len(levels))) % 2 == 0]
    is_busy = len(spans) > 1 and lengths.sum() > _MOST_BUSY * np.ptp(spans)
    if is_busy or np.median(pauses) > scale.most_unrest * np.median(heights):
        return nothing
    # A flank that goes on for longer than two dips is a noisy room.
    spans = np.where(np.abs(spans - cores) > 2 * dip, cores + np.array([-dip, dip]) / 2, spans)
    edges = np.rint((np.maximum.accumulate(spans.ravel()) - 0.5) * hop)
    return np.asarray(edges.clip(0, len(rows)).reshape(-1, 2), np.int64)


def _peaks(levels: Floats, shortest: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Those that are no click: their heights [n] and rises [n], and the ends [n, 2] of all of each and of its core."""
    peaks, found = find_peaks(levels, prominence=_LEAST_RISE)
    rises, bases = found["prominences"], (found["left_bases"], found["right_bases"])
    spans, cores = (
        np.column_stack(peak_widths(levels, peaks, 1.0, (depths, *bases))[2:])
        for depths in (np.minimum(0.75 * rises, _DEPTH), np.minimum(0.5 * rises, _CORE))
    )
    heights, core_lengths, kept = levels[peaks], np.diff(cores)[:, 0], np.diff(spans)[:, 0] >= shortest
    if kept.any():
        kept &= rises >= _LEAST_SHARE * np.quantile(rises[kept], 0.9)
        usual_core, usual_height = (np.quantile(of[kept], 0.6, method="higher") for of in (core_lengths, heights))
        kept &= (core_lengths >= _LEAST_SHARE * usual_core) & (heights >= usual_height - _FAINTEST)
    return heights[kept], rises[kept], spans[kept], cores[kept]


def _scale(rate: float) -> _Scale:
    return _SOUND if rate >= LOWEST_RATE else _MOTION


def _levels(samples: Samples, rows: range, hop: int, smoothing: int) -> Floats:
    """[frames]: the liveliest channel's moving variance, in dB over its own at rest."""
    step, stop, moments = _ROWS_AT_ONCE // hop * hop, rows.stop - len(rows) % hop, []
    for start in range(rows.start, stop, step):
        block = samples[start : min(start + step, stop)].astype(float)
        frames = block.reshape(-1, hop, block.shape[1])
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

    What lies between has the code `pause`. A class stays whole if a `window` of rows would hold several events. If the
    pauses have a class to join, loosely cut clips of sound are trimmed to their strongest event.
    """
    runs, scale = recordings.runs, _scale(rate)
    seconds, whole = runs.lengths / (rate or _USUAL_RATE), runs.alone & runs.among(classes)

    @cache
    def events_in(run: int) -> Ints:
        return find_events(recordings.samples, rate, range(runs.starts[run], runs.stops[run]))

    def usually(clips: Ints, fits: Callable[[int], bool]) -> bool:
        judged = clips[:: 1 + len(clips) // _CLIPS_TO_JUDGE_BY].tolist()
        return sum(map(fits, judged)) > _MOST_CLIPS * len(judged)

    def is_full(run: int) -> bool:
        return bool(seconds[run] >= LONGEST_CLIP / 2 and len(events_in(run)) >= _EVENTS_IN_A_FULL_CLIP)

    def is_loose(run: int) -> bool:
        return bool(len(events_in(run)) == 1 and np.ptp(events_in(run)) < _LOOSE_SHARE * runs.lengths[run])

    found: dict[int, Ints] = {}
    clips = np.flatnonzero(whole & (seconds <= LONGEST_CLIP))
    whole[clips] = usually(clips, is_full)
    roomy = [code for code in np.unique(runs.codes[clips]) if np.median(seconds[runs.codes == code]) > _TIGHT_CLIP]
    clips = clips[np.isin(runs.codes[clips], roomy)]
    if scale is _SOUND and pause != REST and usually(clips, is_loose):
        for run in (run for run in clips.tolist() if len(events_in(run))):
            spans = runs.starts[run] + events_in(run)
            energies = [recordings.samples[start:stop].var() * (stop - start) for start, stop in spans]
            found[run] = events_in(run)[[np.argmax(energies)]]
    for code in np.unique(runs.codes[whole]):
        of_class = np.flatnonzero(whole & (runs.codes == code))
        counts, lengths = np.array([len(events_in(run)) for run in of_class.tolist()]), runs.lengths[of_class]
        repeats = (seconds[of_class] <= _LONGEST_WAIT * counts) & (window * counts <= 1.5 * lengths)
        if np.average(repeats & (counts >= scale.fewest_events), weights=lengths) > 0.5:
            found |= {run: events_in(run) for run in of_class[counts > 0].tolist()}
    return _with_pauses(recordings, found, pause) if found else recordings


def _with_pauses(recordings: Recordings, found: Mapping[int, Ints], pause: int) -> Recordings:
    """`found` has the events [n, 2] of some runs, counted from each run's start."""
    runs = recordings.runs
    edges = [runs.starts[run] + events for run, events in found.items()]
    starts = np.union1d(runs.starts, np.concatenate(edges))
    starts = starts[starts < runs.stops[-1]]
    is_pause = np.isin(runs.at(starts), list(found)) & ~np.isin(starts, np.concatenate(edges)[:, 0])
    codes = np.where(is_pause, pause, runs.codes[runs.at(starts)]).astype(runs.codes.dtype)
    split = Runs(starts, np.append(starts[1:], runs.stops[-1]), codes, np.isin(starts, recordings.starts))
    return replace(recordings, runs=split)
