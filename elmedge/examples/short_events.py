"""The windows of a log that has short events or cut-out takes. Those need all of its rows in memory."""

from dataclasses import replace
from itertools import starmap
from typing import NamedTuple, cast

import numpy as np

from elmedge.events.fitting import fit_stillness
from elmedge.events.recordings import (
    MOST_OF_AN_EVENT,
    Recordings,
    ends_around_events,
    runs_taught,
    short_classes,
)
from elmedge.examples.takes import Stage, Staged, cut_out_takes, end_to_end
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.model.schema import Schema, Windowing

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
    targets: Array
    shifted_takes: int = 0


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


def windows_to_learn(schema: Schema, as_recorded: Taught, rng: np.random.Generator) -> Taught:
    """The windows as recorded, and more in which each event falls elsewhere."""
    window, short = cast(Windowing, schema.window), schema.marked(schema.events.short)
    staged, ends, recordings = as_recorded.staged, as_recorded.ends, as_recorded.staged.recordings
    step = min(window.stride, max(1, window.length // _PLACES_IN_A_WINDOW))
    ends = np.union1d(ends, ends_around_events(recordings, window.length, short, step))
    ends, targets = _labelled(schema, recordings, ends)
    takes = cut_out_takes(recordings, window.length, short)
    if not len(takes) or window.stride >= window.length:
        return Taught(staged, ends, targets)

    stage = Stage(recordings, takes, schema.marked(schema.events.background), window.length, rng)
    count = int(np.clip(_SCENES_IN_ALL // len(takes), 1, _MOST_SCENES))
    scenes = stage.scenes(np.tile(takes, count), to_learn=True)
    # A take is learned as it was cut once for each of its scenes.
    owners = recordings.recording_at(ends)
    repeats = np.where(np.isin(owners, takes), np.ceil(count / np.bincount(owners)[owners]), 1).astype(int)
    ends, targets = np.repeat(ends, repeats), np.repeat(targets, repeats)
    quarters = replace(window, stride=max(1, window.length // 4))
    more_ends, more_targets = _labelled(
        schema, scenes.recordings, scenes.recordings.window_ends(quarters), _MOST_OF_A_MOTION
    )
    rows = len(recordings.samples)
    together = end_to_end([recordings, scenes.recordings])
    together = replace(together, names=recordings.names, first_rows=recordings.first_rows)
    joined = Staged(together, np.append(np.arange(rows), np.asarray(scenes.sources)))
    return Taught(joined, np.append(ends, rows + more_ends), np.append(targets, more_targets), len(takes))


def with_stillness(schema: Schema, taught: Taught) -> Schema:
    """If every class is a short event, the model has none for rest, and only a lack of motion shows it."""
    if not schema.events.short or len(schema.events.short) < len(schema.classes) or not len(taught.ends):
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
