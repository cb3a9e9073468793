"""Logs and sounds alike, once they are read as recordings: which windows have a target, and cutting those."""

import math
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd

from elmedge.data.bound import ALL, Bound
from elmedge.data.infer.gaps import counted
from elmedge.data.labels import BACKGROUND, NAMES_REST, rest_class
from elmedge.dataset import Dataset, Total, windows_to_search
from elmedge.events.recordings import CODE_TYPE, REST, Recordings, runs_taught
from elmedge.examples.short_events import Taught, windows_to_learn
from elmedge.examples.splitting import split_events
from elmedge.examples.takes import Staged
from elmedge.recipe import Progress, no_progress
from elmedge.training.rows import sample_of, usable_rows
from elmedge_runtime.arrays import Array, Bools, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.rows import Unseen
from elmedge_runtime.model.schema import Label, Schema, Windowing, listed

_CELLS_AT_ONCE, _MOST_FILES = 1 << 21, 50


class Steps(NamedTuple):
    """A value for each row, kept once for each run of equal ones."""

    starts: Ints
    values: Array

    @classmethod
    def of(cls, values: Array, first_row: int) -> "Steps":
        changes = values[1:] != values[:-1]
        starts = np.flatnonzero(np.append(True, changes if changes.ndim == 1 else changes.any(axis=1)))
        return cls(first_row + starts, values[starts])

    def at(self, rows: Ints) -> Array:
        return np.asarray(self.values[np.searchsorted(self.starts, rows, "right") - 1])


class Recorded(NamedTuple):
    """All of a signal, with what is known of its rows."""

    schema: Schema
    """With any classes that the model lacks."""
    recordings: Recordings
    groups: Steps
    """By name."""
    values: Steps
    """[targets] of a regression, NaN where a row has none."""
    weights: Steps | None = None


@dataclass
class BoundSignal(Bound, ABC):
    """It offers what a table does, with a window wherever that has a row."""

    group: str | None = None
    """The column that training keeps groups apart by."""
    in_training: bool = False
    """Whether the schema was inferred from this very data, so that all its classes are new."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mixed = self.unlabelled = 0
        self._runs_left_out = Counter[Label]()
        self.events_found = Counter[str]()
        self._recorded: dict[str | None, Recorded] = {}

    @property
    def window(self) -> Windowing:
        return cast(Windowing, self.schema.window)

    @property
    def rows_without_target(self) -> int:
        return self.unlabelled + self.mixed

    @abstractmethod
    def _read(self, weight: str | None) -> Recorded:
        """One pass over the files."""

    @abstractmethod
    def _window_ends(self, recorded: Recorded) -> Ints:
        """Of the windows that `predict` answers, or of a forecast's targets. Raises if there are none."""

    def _short_classes(self, recorded: Recorded) -> Bools:
        """The classes [k] whose windows need only hold most of a run."""
        return recorded.schema.marked(recorded.schema.events.short)

    def _scored_together(self, recorded: Recorded, ends: Ints) -> Ints | None:
        """A code [n] for each window, if those that share one are scored as a single clip."""
        return None

    def recorded(self, weight: str | None = None) -> Recorded:
        if weight not in self._recorded:
            self._recorded[weight] = self._read(weight)
        return self._recorded[weight]

    def _split(self, schema: Schema, recordings: Recordings, classes: Bools) -> tuple[Schema, Recordings]:
        """With the events of those classes [k] cut out of recordings that repeat them. The pauses are background."""
        background = schema.events.background
        pause = schema.class_vocabulary.code(rest_class(background)) if background else None
        events = classes & ~schema.marked(background) & (schema.task == "classification")
        split = split_events(recordings, self.rate, events, REST if pause is None else pause, self.window.length)
        found = split.recording_at(split.runs.starts[split.runs.among(events) & ~split.runs.alone])
        were_whole = recordings.runs.alone[recordings.runs.opens]
        self.events_found = Counter(split.names[i] for i in found[were_whole[found]])
        if not (self.events_found and self.in_training) or background:
            return schema, split
        # The pauses need a class: one that was not split and is named for rest, or else a new one.
        whole = [label for code, label in enumerate(schema.classes) if split.runs.alone[split.runs.codes == code].all()]
        rest = next(filter(NAMES_REST.search, map(str, whole)), BACKGROUND)
        if schema.class_vocabulary.code(rest) is None:
            schema = replace(schema, classes=(*map(str, schema.classes), rest))
        codes = np.where(split.runs.codes == REST, schema.marked([rest]).argmax(), split.runs.codes).astype(CODE_TYPE)
        return schema.with_background([rest]), replace(split, runs=split.runs._replace(codes=codes))

    def notes(self) -> list[str]:
        several = [f"{count:,} events in {name}" for name, count in self.events_found.items() if count > 1]
        counts = several[:_MOST_FILES]
        counts += [f"more in {counted(len(several) - _MOST_FILES, 'other file')}"] if several[_MOST_FILES:] else []
        if single := len(self.events_found) - len(several):
            counts.append(f"one event in each of {counted(single, 'file')}")
        return [f"Found {', '.join(counts)}. The rest of those files is background."] if counts else []

    def as_recorded(self, recorded: Recorded) -> Taught:
        """The windows that have a target: the class that they teach, or the values of their last row."""
        schema, recordings, ends = recorded.schema, recorded.recordings, self._window_ends(recorded)
        if not schema.classes:
            values = recorded.values.at(ends)
            known = ~np.isnan(values).any(axis=1)
            self.unlabelled = int((~known).sum())
            return Taught(Staged(recordings), ends[known], values[known])
        runs = recordings.runs
        taught = runs_taught(runs, ends, self.window.length, self._short_classes(recorded))
        codes = runs.codes[np.where(taught >= 0, taught, runs.at(ends))]
        known = (taught >= 0) & (codes >= 0)
        self.unlabelled = int((codes < 0).sum())
        self.mixed = int((~known).sum()) - self.unlabelled
        left_out = np.delete(runs.codes, taught[known])
        self._runs_left_out = Counter(schema.classes[code] for code in left_out[left_out >= 0])
        return Taught(Staged(recordings), ends[known], codes[known].astype(np.int64))

    def index(self, recorded: Recorded, taught: Taught) -> tuple[Dataset, list[object]]:
        """Those windows with everything but their features, and the name of each group. Raises if there are none."""
        schema, rows = recorded.schema, taught.staged.source_rows(taught.ends)
        if not len(rows):
            needed = f"a value of {listed(schema.targets)} in its last row"
            if schema.classes:
                needed = f"one class of {listed(schema.targets)} in all its {self.window.length:,} rows"
            raise DataError(f"{self.table.name} has no window with {needed}. Label more rows, or shorten the window.")
        groups, names = pd.factorize(recorded.groups.at(rows), use_na_sentinel=False)
        weights = recorded.weights.at(rows) if recorded.weights else None
        features, recordings = np.empty((len(rows), 0)), taught.staged.recordings
        recordings = replace(recordings, groups=np.full(len(recordings.starts), -1))
        np.put(np.asarray(recordings.groups), recordings.recording_at(taught.ends), groups)
        index = Dataset(schema, features, taught.targets, weights, groups, ends=taught.ends, recordings=recordings)
        return index, list(names)

    def to_learn(self, recorded: Recorded, rng: np.random.Generator) -> Taught:
        """The windows as recorded, and more in which each short event falls elsewhere."""
        taught = self.as_recorded(recorded)
        return windows_to_learn(recorded.schema, taught, rng) if recorded.schema.events.short else taught

    def datasets(self, weight: str | None = None) -> Iterator[Dataset]:
        recorded = self.recorded(weight)
        index, _ = self.index(recorded, self.to_learn(recorded, np.random.default_rng(0)))
        return WindowStream(index, progress=self.progress).blocks("Learning")

    def _labelled(self, weight: str | None = None, most_rows: int = ALL) -> Iterator[tuple[Dataset, Unseen]]:
        recorded = self.recorded(weight)
        index, _ = self.index(recorded, taught := self.as_recorded(recorded))
        stream = WindowStream(replace(index, groups=self._scored_together(recorded, taught.ends)), 0, self.progress)
        return ((windows, {}) for windows in stream.blocks("Scoring", most_rows))

    def left_out_warnings(self) -> list[str]:
        if not self._runs_left_out or self.schema.task != "classification":
            return []
        counts = ", ".join(f"{count:,} of {label!r}" for label, count in self._runs_left_out.most_common(10))
        return [
            f"Labelled runs that no window of {self.window.length:,} rows stands for are not in this score: {counts}. "
            "`elmedge evaluate --events` counts every run."
        ]


@dataclass(frozen=True, eq=False)
class WindowStream:
    """A Stream of windows, which are cut as they are needed. `index` has everything but the features."""

    index: Dataset
    seed: int = 0
    progress: Progress = no_progress

    @property
    def n_rows(self) -> int:
        return len(self.index)

    @cached_property
    def sample(self) -> Dataset:
        rows, most = usable_rows(self.index), windows_to_search(self.index.schema)
        return with_windows(sample_of(rows, most, np.random.default_rng(self.seed)))

    def showing(self, progress: Progress) -> Self:
        return replace(self, progress=progress)

    def blocks(self, label: str, most_rows: int = ALL) -> Iterator[Dataset]:
        step = min(most_rows, windows_at_once(self.index.schema))
        for start in range(0, self.n_rows, step):
            self.progress(label, start / self.n_rows)
            yield with_windows(self.index.take(slice(start, start + step)))

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        return reduce(operator.add, map(measure, self.blocks(label)))


def windows_at_once(schema: Schema) -> int:
    return 1 + _CELLS_AT_ONCE // math.prod(schema.shape)


def with_windows(index: Dataset) -> Dataset:
    """Rows of an index, with their features cut from its recordings."""
    window, recordings = cast(Windowing, index.schema.window), cast(Recordings, index.recordings)
    return replace(index, features=recordings.windows(np.asarray(index.ends) - window.horizon, window.length))
