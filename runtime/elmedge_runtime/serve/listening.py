"""Events as callers get them: from a batch of answers, or from one sample at a time."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.input.rows import RowReader
from elmedge_runtime.model.events import Trigger, event_probabilities, ignored_windows
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.parts import Front
from elmedge_runtime.model.schema import Label, Schema, Windowing
from elmedge_runtime.serve.predictions import Predictions, outputs_of
from elmedge_runtime.serve.stream import WindowSource
from elmedge_runtime.serve.stuck import MicrophoneWatch, SensorWatch

SENSOR_FAULT = "sensor fault"
"""The label of the event that a detector gives, once, when a sensor fails."""


@dataclass(frozen=True)
class Event:
    """One gesture or word, the beginning of a lasting state, or a detector's alarm."""

    label: Label
    confidence: float
    """Its class's smoothed probability, which reached the threshold."""
    start: int
    """The first sample of the first window that named it, counted from 1."""
    end: int
    """The sample at which it was given."""


class Spans(NamedTuple):
    """Where some consecutive answers [n] lie in a signal."""

    starts: Ints
    ends: Ints
    fresh: Bools
    """Which are the first of a recording, or the first after a gap."""

    @classmethod
    def ending_at(cls, ends: Ints, length: int, fresh: Bools) -> Spans:
        return cls(np.maximum(ends - length + 1, 1), ends, fresh)

    @classmethod
    def of_windows(cls, ends: Ints, places: Ints, window: Windowing) -> Spans:
        """`places` [n] count each window's last row from the start of its recording, as a Cutter does."""
        return cls(np.maximum(ends + 1 - places.clip(max=window.length), 1), ends, places <= window.length)


class EventFinder:
    """Takes one signal's answers in order, in batches of any size.

    `labels` gives the classes as they are now, and `threshold` replaces the model's own. `front` is a window model's.
    """

    def __init__(
        self,
        schema: Schema,
        labels: Callable[[], Sequence[Label]],
        threshold: float | None = None,
        front: Front | None = None,
    ) -> None:
        if not schema.has_events:
            what = "predicts numbers" if schema.task == "regression" else "classifies single rows"
            raise DataError(f"Events come from a classifier of windows or from a detector, and this model {what}.")
        if threshold is not None and not 0 < threshold <= 1:
            raise DataError(f"The minimum confidence of an event must be above 0 and at most 1, not {threshold!r}.")
        self._schema, self._labels, self._trigger = schema, labels, Trigger(schema, threshold)
        self._classes = labels()
        self._named = -1
        self._named_from: dict[int, int] = {}
        window = schema.window
        self._watch = MicrophoneWatch(window) if window and mel_of(schema) else SensorWatch(schema, front)
        self.faults: dict[str, str] = {}

    def take(self, features: Floats, predictions: Predictions, spans: Spans) -> list[Event]:
        ignored = ignored_windows(self._schema, features, predictions.novelty)
        events = self.take_outputs(outputs_of(predictions), ignored, spans)
        for faults, end in zip(self._watch(features) if len(features) else (), spans.ends.tolist()):
            if begun := [message for kind, message in faults.items() if kind not in self.faults]:
                warnings.warn(f"At sample {end:,}, {' and '.join(begun)}.", DataWarning, stacklevel=4)
                if self._schema.task == "anomaly":
                    events.append(Event(SENSOR_FAULT, 1.0, end, end))
            self.faults = faults
        return sorted(events, key=lambda event: event.end)

    def take_outputs(self, outputs: Floats, ignored: Bools, spans: Spans) -> list[Event]:
        probabilities, events = event_probabilities(self._schema, outputs), []
        if (classes := self._labels()) != self._classes:  # A class was taught or forgotten, which moves the others.
            self._trigger.renumber({i: classes.index(old) for i, old in enumerate(self._classes) if old in classes})
            self._classes, self._named, self._named_from = classes, -1, {}
        columns = (probabilities, np.where(ignored, -1, probabilities.argmax(axis=1)), *spans)
        for shares, named, start, end, fresh in zip(*(column.tolist() for column in columns)):
            if fresh:
                self._trigger.reset()
                self._named, self._named_from = -1, {}
            if named != self._named:
                self._named, self._named_from[named] = named, start
            if fired := self._trigger.step(shares, named < 0):
                index, confidence = fired
                events.append(Event(classes[index], confidence, self._named_from.pop(index, start), end))
        return events


class Listener:
    """What `Predictor.listener` gives. It holds the latest samples of one signal, so each signal needs its own."""

    def __init__(self, schema: Schema, finder: EventFinder, run: Callable[[Any], Predictions]) -> None:
        self._finder, self._run, self._reader = finder, run, RowReader(schema)
        self._source = WindowSource(schema) if schema.window else None
        self._rows, self._fresh = 0, True
        self.warnings: tuple[str, ...] = ()
        """Those of the latest window."""

    @property
    def faults(self) -> tuple[str, ...]:
        """What is wrong with the sensors now. Each fault also raises a DataWarning, once, as it begins."""
        return tuple(self._finder.faults.values())

    def push(self, sample: Any) -> Event | None:
        """Take a sample as a stream does, or a row for a detector of rows; and give any event that it completes."""
        events = self._of_windows(*self._source.take(sample), 1) if self._source else self._of_rows([sample])
        return events[0] if events else None

    def push_block(self, samples: Any) -> list[Event]:
        """Take an array [n, channels], as a stream does. This is far quicker than a push for each sample."""
        if self._source is None:
            return self._of_rows(samples)
        return self._of_windows(*self._source.take_block(samples), len(self._source.cutter.places))

    def reset(self) -> None:
        """Begin another recording, as after a pause. Samples go on being counted from the first."""
        self._fresh = True
        if self._source:
            self._source.restart()

    def _of_windows(self, ends: Ints, windows: Floats, count: int) -> list[Event]:
        assert self._source is not None
        cutter, before = self._source.cutter, self._rows
        self._rows += count
        if not len(ends):
            return []
        answers = self._run(windows)
        self.warnings = (*answers.warnings[-1], *filter(None, [cutter.rate_warning(early=True)]))
        spans = Spans.of_windows(before + ends + 1, cutter.places[ends], cutter.window)
        return self._finder.take(windows, answers, spans)

    def _of_rows(self, rows: Any) -> list[Event]:
        events = []
        for block in self._reader.read(rows)[1]:
            answers, places = self._run(block), np.arange(len(block.features))
            spans = Spans.ending_at(self._rows + places + 1, 1, (places == 0) & self._fresh)
            self._rows, self._fresh, self.warnings = self._rows + len(answers), False, answers.warnings[-1]
            events += self._finder.take(block.features, answers, spans)
        return events
