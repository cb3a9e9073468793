"""The windows of a log that has short events or cut-out takes. Those need all of its rows in memory."""

from collections import Counter
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple, cast

import numpy as np

from elmedge.events.fitting import fit_stillness
from elmedge.events.recordings import (
    CODE_TYPE,
    MOST_OF_AN_EVENT,
    UNLABELLED,
    Recordings,
    ends_around_events,
    runs_taught,
    short_classes,
)
from elmedge.examples.takes import Stage, Staged, cut_out_takes, end_to_end, with_takes_padded
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import Label, Schema, Windowing

_WINDOWS_FOR_STILLNESS = 1_000
_PLACES_IN_A_WINDOW = 12
"""An event in a log is learned at so many places along the window, however long the stride."""
_MOST_SCENES, _SCENES_IN_ALL = 4, 500
"""Of each take, and of all takes unless they are more."""
_MOST_OF_A_MOTION = 0.8


class Taught(NamedTuple):
    """The windows [n] that have a label, by their last rows in the `staged` recordings."""

    staged: Staged
    ends: Ints
    targets: Ints
    shifted_takes: int = 0


class Gathered:
    """A log's rows, as they are read."""

    def __init__(self) -> None:
        self.rows, self._samples, self._codes, self._starts = 0, list[Floats](), list[Ints](), list[Ints]()

    def add(self, samples: Floats, codes: Ints | None, places: Ints) -> None:
        self._samples.append(samples.clip(-3e38, 3e38).astype(np.float32))
        self._codes.append(np.full(len(samples), UNLABELLED, CODE_TYPE) if codes is None else codes)
        self._starts.append(self.rows + np.flatnonzero(places == 1))
        self.rows += len(samples)

    def recordings(self) -> Recordings:
        return Recordings.of(np.concatenate(self._samples), np.concatenate(self._codes), np.concatenate(self._starts))


def with_new_short_classes(schema: Schema, recordings: Recordings, known: int = 0) -> Schema:
    """With those of its classes, after the first so many, whose runs are short.

    Takes that fill windows which do not overlap, as with a window on each line, are learned as they are.
    """
    window, runs = cast(Windowing, schema.window), recordings.runs
    if window.stride >= window.length and runs.alone.all() and (runs.lengths >= window.length).all():
        return schema
    short = short_classes(runs, window.length, schema.n_outputs) & ~schema.marked(schema.events.background)
    # Fragments far shorter than the window teach nothing, and a label that a log has only once is likely a slip.
    takes = cut_out_takes(recordings, window.length, short)
    codes, counts = np.unique(runs.codes[~runs.alone], return_counts=True)
    learnable = np.union1d(recordings.codes[recordings.starts[takes]], codes[counts > 1])
    labels = tuple(schema.classes[code] for code in np.intersect1d(np.flatnonzero(short), learnable) if code >= known)
    return replace(schema, events=replace(schema.events, short=schema.events.short + labels))


def count_left_out(schema: Schema, recordings: Recordings) -> tuple[Counter[Label], int, int]:
    """The runs of each class that no window stands for, and the windows of mixed labels and of none."""
    window, recordings = cast(Windowing, schema.window), windows_as_recorded(schema, recordings).staged.recordings
    runs, ends = recordings.runs, recordings.window_ends(window)
    taught = runs_taught(runs, ends, window.length, schema.marked(schema.events.short))
    codes = np.delete(runs.codes, taught[taught >= 0])
    unlabelled = runs.codes[np.where(taught >= 0, taught, runs.at(ends))] == UNLABELLED
    left_out = Counter(schema.classes[code] for code in codes[codes >= 0])
    return left_out, int((~unlabelled & (taught < 0)).sum()), int(unlabelled.sum())


def windows_as_recorded(schema: Schema, recordings: Recordings) -> Taught:
    """The windows that a stream answers, and one for each take that is too short to have any."""
    window = cast(Windowing, schema.window)
    takes = cut_out_takes(recordings, window.length, np.ones(schema.n_outputs, bool))
    staged = with_takes_padded(recordings, window.length, takes)
    return Taught(staged, *_labelled(schema, staged.recordings, staged.recordings.window_ends(window)))


def windows_to_learn(schema: Schema, recordings: Recordings, rng: np.random.Generator) -> Taught:
    """Those, and more in which each event falls elsewhere."""
    window, short = cast(Windowing, schema.window), schema.marked(schema.events.short)
    staged, ends, *_ = windows_as_recorded(schema, recordings)
    step = min(window.stride, max(1, window.length // _PLACES_IN_A_WINDOW))
    ends = np.union1d(ends, ends_around_events(staged.recordings, window.length, short, step))
    ends, targets = _labelled(schema, staged.recordings, ends)
    takes = cut_out_takes(recordings, window.length, short)
    if not len(takes) or window.stride >= window.length:
        return Taught(staged, ends, targets)

    stage = Stage(recordings, takes, schema.marked(schema.events.background), window.length, rng)
    count = int(np.clip(_SCENES_IN_ALL // len(takes), 1, _MOST_SCENES))
    scenes = stage.scenes(np.tile(takes, count), to_learn=True)
    # A take is learned as it was cut once for each of its scenes.
    owners = staged.recordings.recording_at(ends)
    repeats = np.where(np.isin(owners, takes), np.ceil(count / np.bincount(owners)[owners]), 1).astype(int)
    ends, targets = np.repeat(ends, repeats), np.repeat(targets, repeats)
    quarters = replace(window, stride=max(1, window.length // 4))
    more_ends, more_targets = _labelled(
        schema, scenes.recordings, scenes.recordings.window_ends(quarters), _MOST_OF_A_MOTION
    )
    rows = len(staged.recordings.codes)
    sources = np.append(staged.source_rows(np.arange(rows)), np.asarray(scenes.sources))
    joined = Staged(end_to_end([staged.recordings, scenes.recordings]), sources)
    return Taught(joined, np.append(ends, rows + more_ends), np.append(targets, more_targets), len(takes))


def with_stillness(schema: Schema, taught: Taught) -> Schema:
    """If every class is a short event, the model has none for rest, and only a lack of motion shows it."""
    if len(schema.events.short) < len(schema.classes):
        return schema
    chosen = slice(None, None, 1 + len(taught.ends) // _WINDOWS_FOR_STILLNESS)
    windows = taught.staged.recordings.windows(taught.ends[chosen], schema.shape[1])
    return replace(schema, events=replace(schema.events, still=fit_stillness(windows, taught.targets[chosen])))


def as_streams(schema: Schema, recordings: Recordings, rng: np.random.Generator) -> tuple[Recordings, int]:
    """With each cut-out take of an event between stretches of rest; and how many those are."""
    length, background = cast(Windowing, schema.window).length, schema.marked(schema.events.background)
    short = short_classes(recordings.runs, length, schema.n_outputs) & ~background
    if not len(takes := cut_out_takes(recordings, length, short)):
        return recordings, 0
    others = starmap(recordings.part, np.delete([recordings.starts, recordings.stops], takes, axis=1).T)
    scenes = Stage(recordings, takes, background, length, rng).scenes(rng.permutation(takes)).recordings
    return end_to_end([scenes, *others]), len(takes)


def _labelled(schema: Schema, recordings: Recordings, ends: Ints, most: float = MOST_OF_AN_EVENT) -> tuple[Ints, Ints]:
    length, runs = cast(Windowing, schema.window).length, recordings.runs
    taught = runs_taught(runs, ends, length, schema.marked(schema.events.short), most)
    known = (taught >= 0) & (runs.codes[taught] >= 0)
    return ends[known], runs.codes[taught[known]].astype(np.int64)
