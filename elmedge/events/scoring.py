"""Scoring a stream's events against its labelled runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from elmedge.events.recordings import SHORT_RUN, UNLABELLED, Recordings, Runs
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.events import background_classes
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.serve.listening import EventFinder, Spans

Answer = Callable[[Floats], tuple[Floats, Bools]]
"""From windows [n, channels, length] to a model's outputs [n, k], and which of them count for no class."""
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_CELLS_AT_ONCE, _WINDOWS_TO_SETTLE = 1 << 21, 50


@dataclass(frozen=True, eq=False)
class Played:
    """A model's answers along some recordings, and their true labels, which may be of classes that it lacks."""

    outputs: Floats  # [n, k]
    ignored: Bools  # [n]
    ends: Ints  # [n], from 0
    runs: Runs

    @cached_property
    def fresh(self) -> Bools:
        recordings = np.searchsorted(self.runs.starts[self.runs.opens], self.ends, "right")
        return np.asarray(np.diff(recordings, prepend=0) > 0)

    def eventful(self, is_event: Bools) -> "Played":
        """Without the long stretches in which no event class [k] stirs, which no trigger would fire in."""
        kept = maximum_filter1d(self.outputs[:, is_event].max(axis=1), _WINDOWS_TO_SETTLE) > THRESHOLDS[0]
        kept[0] = True
        return Played(self.outputs[kept], self.ignored[kept], self.ends[kept], self.runs)

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        offsets = np.cumsum([0, *(part.runs.stops[-1] for part in parts[:-1])])
        moved = [
            (
                part.outputs,
                part.ignored,
                part.ends + rows,
                part.runs.starts + rows,
                part.runs.stops + rows,
                *part.runs[2:],
            )
            for part, rows in zip(parts, offsets, strict=True)
        ]
        outputs, ignored, ends, *runs = map(np.concatenate, zip(*moved, strict=True))
        return cls(outputs, ignored, ends, Runs(*runs))


def play(recordings: Recordings, schema: Schema, answers: Sequence[Answer], turns: Ints | None = None) -> Played:
    """Answer each window that a stream would. `turns` [n] says which of the `answers` gives each."""
    assert schema.window is not None
    ends, length = recordings.window_ends(schema.window), schema.window.length
    outputs, ignored = np.empty((len(ends), schema.n_outputs)), np.empty(len(ends), bool)
    step = max(1, _CELLS_AT_ONCE // (length * len(schema.columns)))
    for turn, answer in enumerate(answers):
        places = np.arange(len(ends)) if turns is None else np.flatnonzero(turns == turn)
        for start in range(0, len(places), step):
            block = places[start : start + step]
            outputs[block], ignored[block] = answer(recordings.windows(ends[block], length))
    return Played(outputs, ignored, ends, recordings.runs)


class Given(NamedTuple):
    """The events [e] that a model gave."""

    codes: Ints
    starts: Ints
    ends: Ints
    """The row at which each was given, from 0."""


class Truth(NamedTuple):
    """The events [t] that the labels show."""

    codes: Ints
    starts: Ints
    stops: Ints
    earliest: Ints
    """The first row at which each may be given. A lasting state may have begun in the unlabelled rows before it."""
    latest: Ints
    short: Bools


@dataclass(frozen=True, eq=False)
class EventScores:
    given: Given
    truth: Truth
    found_by: Ints
    """[t], the given event that found each true one, or -1."""
    false: Bools
    """[e]. An event that is neither false nor found lies in an unlabelled stretch."""
    rows: int
    """Those with a label."""

    @property
    def counts(self) -> tuple[int, int, int]:
        """Found, missed and false."""
        found = int((self.found_by >= 0).sum())
        return found, len(self.found_by) - found, int(self.false.sum())

    @property
    def f1(self) -> float | None:
        found, missed, false = self.counts
        return 2 * found / (2 * found + missed + false) if found + missed else None

    def facts(self) -> dict[str, Any]:
        """Delays are medians in rows: from a short event's end, and from a lasting one's start."""
        found, missed, false = self.counts
        facts = {"found": found, "missed": missed, "false": false, "rows": self.rows}
        facts["unlabelled"] = len(self.false) - found - false
        for key, kind, origins in (
            ("delay_from_end", self.truth.short, self.truth.stops - 1),
            ("delay_from_start", ~self.truth.short, self.truth.starts),
        ):
            if (chosen := kind & (self.found_by >= 0)).any():
                facts[key] = int(np.median(self.given.ends[self.found_by[chosen]] - origins[chosen]))
        return facts


def find_events(played: Played, schema: Schema, threshold: float | None = None) -> Given:
    finder = EventFinder(schema, lambda: range(max(2, played.outputs.shape[1])), threshold)
    spans = Spans.ending_at(played.ends + 1, _length(schema), played.fresh)
    events = finder.take_outputs(played.outputs, played.ignored, spans)
    return Given(*np.array([(event.label, event.start - 1, event.end - 1) for event in events], int).reshape(-1, 3).T)


def true_events(runs: Runs, schema: Schema) -> Truth:
    """An event may be given until a window after its end. A lasting state is one event across unlabelled gaps."""
    length, background, events = _length(schema), background_classes(schema), list[list[int]]()
    recording_stops = np.append(runs.starts[runs.opens][1:], runs.stops[-1])[np.cumsum(runs.opens) - 1]
    previous, since = UNLABELLED, 0  # The latest label, and where it ended.
    for start, stop, code, opens, limit in zip(*(part.tolist() for part in (*runs, recording_stops)), strict=True):
        if opens:
            previous, since = UNLABELLED, start
        if code == UNLABELLED:
            continue
        if code >= 0 and code not in background:
            short = schema.task != "anomaly" and stop - start < SHORT_RUN * length
            latest = min(stop + length, limit) - 1
            if code == previous and not short and not events[-1][5]:
                events[-1][2], events[-1][4] = stop, latest
            else:
                events.append([code, start, stop, start if short else since, latest, short])
        previous, since = code, stop
    *columns, are_short = np.array(events, int).reshape(-1, 6).T
    return Truth._make([*columns, are_short.astype(bool)])


def score_events(played: Played, schema: Schema, threshold: float | None = None) -> EventScores:
    """A true event is found by the first event of its class in its time. Any other in labelled rows is false."""
    given, truth, runs = find_events(played, schema, threshold), true_events(played.runs, schema), played.runs
    found_by, used, during = np.full(len(truth.codes), -1), *np.zeros((2, len(given.ends)), bool)
    firsts, stops = np.searchsorted(given.ends, truth.earliest), np.searchsorted(given.ends, truth.latest, "right")
    for event, (code, first, stop) in enumerate(zip(truth.codes, firsts, stops, strict=True)):
        during[first:stop] |= given.ends[first:stop] >= truth.starts[event]
        if len(free := np.flatnonzero((given.codes[first:stop] == code) & ~used[first:stop])):
            found_by[event], used[first + free[0]] = first + free[0], True
    labelled = np.append(0, np.cumsum(runs.lengths * (runs.codes != UNLABELLED)))
    before_start, before_end = np.interp([given.starts, given.ends + 1], np.append(0, runs.stops), labelled)
    mostly_labelled = 2 * (before_end - before_start) > given.ends + 1 - given.starts
    return EventScores(given, truth, found_by, ~used & (during | mostly_labelled), int(labelled[-1]))


def _length(schema: Schema) -> int:
    return schema.window.length if schema.window else 1
