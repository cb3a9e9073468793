"""Spoken words as examples: found in their clips, said at other speeds, and turned into wrong examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from elmedge.events.recordings import Recordings
from elmedge.examples.sound_copies import loudest_power, stretches
from elmedge.examples.splitting import LONGEST_CLIP, find_events
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.mel import FRAMES_A_SECOND, SILENCE, Mel

_WORD_SECONDS = (0.15, 2.5)
_FEWEST_TAKES, _MOST_TAKES, _LEAST_FOUND = 6, 1_000, 0.7
"""Of each word; and the share of its clips in which an event must stand out."""
_SPEED_CHANGE, _SPEED_WOBBLE, _WOBBLES = 0.15, 0.1, 6
"""The most that the log of the speed moves: for a whole copy, and at each of a few places in it."""
_RUN_ON_SHARE = 0.1
"""Of the copies: those that talk follows at once, as a command does. It comes just before as many."""
WRONG_KINDS = 5


class Copies(NamedTuple):
    power: Floats  # [n, frames, BANDS]
    progress: Floats  # [n, frames], which runs from 0 to 1 through the word
    takes: Ints  # [n], which each is a copy of


@dataclass(frozen=True, eq=False)
class Takes:
    """Each utterance [n] of a word, with what was recorded around it."""

    power: list[Floats]  # each [frames, BANDS]
    spans: Floats  # [n, 2], the word's start and stop in those frames
    runs: Ints  # [n], in the recordings
    classes: Ints  # [n]

    @property
    def lengths(self) -> Floats:
        return np.asarray(self.spans[:, 1] - self.spans[:, 0])

    def copies(self, takes: Ints, count: int, rng: np.random.Generator, at_other_speeds: bool = True) -> Copies:
        """Those takes [n], in the middle of so many frames."""
        n = len(takes)
        wobbles = rng.uniform(-_SPEED_WOBBLE, _SPEED_WOBBLE, (n, _WOBBLES))
        between = (1 - np.abs(np.linspace(0, _WOBBLES - 1, count) - np.arange(_WOBBLES)[:, None])).clip(0)
        speeds = np.exp((rng.uniform(-_SPEED_CHANGE, _SPEED_CHANGE, (n, 1)) + wobbles @ between) * at_other_speeds)
        times = speeds.cumsum(axis=1)
        times += (self.spans[takes].mean(axis=1) + rng.uniform(-1, 1, n) - times[:, count // 2])[:, None]
        times = times if at_other_speeds else times.round()
        power = np.array([_resampled(self.power[take], at) for take, at in zip(takes, times, strict=True)])
        return Copies(power, (times - self.spans[takes, :1]) / self.lengths[takes, None], takes)


def _resampled(power: Floats, times: Floats) -> Floats:
    """Between its frames, and silent outside them."""
    logs = np.pad(np.log(power + np.float32(SILENCE)), [(1, 2), (0, 0)], constant_values=np.log(SILENCE))
    whole, share = np.divmod(times.clip(-1, len(power)) + 1, 1)
    before, after = logs[whole.astype(int)], logs[whole.astype(int) + 1]
    return np.asarray(np.exp(before + share[:, None].astype(np.float32) * (after - before)))


def find_takes(recordings: Recordings, words: Bools, mel: Mel, rng: np.random.Generator) -> Takes | None:
    """Those of the classes marked [k], unless one of those is no short sound that stands out, or has too few."""
    runs, found = recordings.runs, []
    for word in np.flatnonzero(words):
        of_word = np.sort(rng.permutation(np.flatnonzero(runs.codes == word))[:_MOST_TAKES])
        takes = [take for run in of_word if (take := _take(recordings, run, words, mel))]
        if len(takes) < max(_FEWEST_TAKES, _LEAST_FOUND * len(of_word)):
            return None
        seconds = np.median([stop - start for _, (start, stop), _ in takes]) / FRAMES_A_SECOND
        if not _WORD_SECONDS[0] <= seconds <= _WORD_SECONDS[1]:
            return None
        found += takes
    power, spans, chosen = zip(*found, strict=True)
    return Takes(list(power), np.array(spans), np.array(chosen), runs.codes[list(chosen)].astype(np.int64))


def _take(recordings: Recordings, run: int, words: Bools, mel: Mel) -> tuple[Floats, Floats, int] | None:
    """A run's frames with up to a second of any pause on either side, and the word's span in them."""
    runs = recordings.runs
    start, stop = first, last = runs.starts[run], runs.stops[run]
    if stop - start > LONGEST_CLIP * mel.rate:
        return None

    def is_pause(other: int) -> bool:
        return runs.codes[other] < 0 or not words[runs.codes[other]]

    if not runs.opens[run] and is_pause(run - 1):
        first = max(runs.starts[run - 1], start - mel.rate)
    if run + 1 < len(runs.codes) and not runs.opens[run + 1] and is_pause(run + 1):
        last = min(runs.stops[run + 1], stop + mel.rate)
    samples = recordings.samples[first:last]
    events = find_events(samples, mel.rate).clip(start - first, stop - first)
    if not len(events) or not mel.suits(len(samples)):
        return None
    span = max(events, key=lambda event: samples[slice(*event)].var() * np.ptp(event) if np.ptp(event) else 0)
    frames = (span - mel.skipped(len(samples)) - mel.size / 2) / mel.hop
    return (mel.power(samples.T[None])[0], frames, run) if np.ptp(span) else None


def with_talk_around(copies: Copies, background: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """The copies' power, some with talk as loud as the word straight before or after it."""
    after, before = rng.random((2, len(copies.power), 1)) < _RUN_ON_SHARE
    talking = after & (copies.progress > 1) | before & (copies.progress < 0)
    return np.asarray(copies.power + talking[..., None] * _as_loud(copies.power, background, mel, rng))


def wrong_examples(copies: Copies, background: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    """What is not the word, in its voice and through its microphone. Copy i is of the kind i % WRONG_KINDS."""
    talk, wrong = _as_loud(copies.power, background, mel, rng), copies.power.copy()
    for i, (power, progress) in enumerate(zip(wrong, copies.progress, strict=True)):
        start, middle, stop = np.searchsorted(progress, [0, rng.uniform(0.4, 0.6), 1])
        if i % WRONG_KINDS == 0:  # backwards
            power[:] = power[::-1]
        elif i % WRONG_KINDS == 1:  # with its halves exchanged
            power[start:stop] = np.roll(power[start:stop], stop - middle, axis=0)
        else:  # with talk for either half, or for both
            replaced = (slice(start, middle), slice(middle, stop), slice(start, stop))[i % WRONG_KINDS - 2]
            power[replaced] = talk[i, replaced]
    return wrong


def _as_loud(power: Floats, background: Floats, mel: Mel, rng: np.random.Generator) -> Floats:
    talk = stretches(background, len(power), power.shape[1], rng)
    gains = loudest_power(power, mel) / (loudest_power(talk, mel) + 1e-12)
    return np.asarray(talk * gains.astype(power.dtype)[:, None, None])
