"""Trying out teaching as on a device: the first few examples of each class are the lessons, and the rest are scored."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from elmedge.data.bound import Bound
from elmedge.dataset import Dataset
from elmedge.events.recordings import Recordings
from elmedge.events.scoring import EventScores, Played, Truth
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.arrays import Bools, Ints
from elmedge_runtime.model.schema import Label, Schema, Windowing

_LONGEST_EXAMPLE = 4
"""In windows. A run that is longer gives an example for each window's length."""
_MOST_OF_AN_EXAMPLE = 0.8


class Trial:
    """Teaches a predictor so many examples of each class, and then says what may be scored."""

    def __init__(self, predictor: Predictor, count: int) -> None:
        self.predictor, self.counts, self._count = predictor, Counter[Label](), count
        self._starts, self._stops = list[int](), list[int]()

    def teach(self, table: Bound) -> None:
        """An example is a row of a table, or as in `teach_streams`."""
        first, untaught = 0, 0
        for rows, _ in table.pieces():
            if rows.recordings is None:
                for row, code in enumerate(rows.targets):
                    if self._takes(label := rows.schema.classes[code], first + row, first + row + 1):
                        self.predictor.teach(_cells(rows, row), label)
            elif not first:
                self.teach_streams(rows.schema, [rows.recordings])
            untaught += int(self.scored(rows, first).sum())
            first += len(rows)
        self._require(untaught)

    def teach_streams(self, schema: Schema, streams: Iterable[Recordings]) -> None:
        """An example is an event, a take or a clip. Each window that holds most of it is a lesson."""
        window, offset = cast(Windowing, schema.window), 0
        for stream in streams:
            for code, start, stop in _examples(stream, window.length):
                if self._takes(schema.classes[code], offset + start, offset + stop):
                    for lesson in stream.windows(_ends_around(stream, start, stop, window), window.length):
                        self.predictor.teach(lesson, schema.classes[code])
            offset += len(stream.samples)

    def scored(self, rows: Dataset, first: int) -> Bools:
        """Which rows or windows [n] share no sample with an example. `first` counts those that came before them."""
        if rows.recordings is None or rows.ends is None:
            return ~np.isin(first + np.arange(len(rows)), self._starts)
        earliest = rows.recordings.starts[rows.recordings.recording_at(rows.ends)]
        return np.asarray(self._taught(np.maximum(rows.ends + 1 - rows.schema.shape[1], earliest), rows.ends + 1) == 0)

    def without_lessons(self, played: Played, length: int) -> Played:
        """The windows that are centred on an example count for no class."""
        middles = played.ends - length // 2
        return replace(played, ignored=played.ignored | (self._taught(middles, middles + 1) > 0))

    def without_examples(self, scores: EventScores) -> EventScores:
        """The events that were taught are neither found nor missed."""
        truth = scores.truth
        kept = 2 * self._taught(truth.starts, truth.stops) < truth.stops - truth.starts
        self._require(int(kept.sum()))
        rows = scores.rows - sum(self._stops) + sum(self._starts)
        return replace(scores, truth=Truth._make(v[kept] for v in truth), found_by=scores.found_by[kept], rows=rows)

    def _takes(self, label: Label, start: int, stop: int) -> bool:
        if wanted := self.counts[label] < self._count:
            self.counts[label] += 1
            self._starts.append(start)
            self._stops.append(stop)
        return wanted

    def _taught(self, starts: Ints, stops: Ints) -> Ints:
        """How many rows of each span [n] lie in an example."""
        edges = np.column_stack([self._starts, self._stops]).ravel()
        before = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0)))
        return np.asarray(np.interp(stops, edges, before) - np.interp(starts, edges, before), np.int64)

    def _require(self, untaught: int) -> None:
        if not untaught:
            raise DataError(
                f"Teaching {self._count:,} of each class leaves nothing to score. Give more data, or teach fewer."
            )


def _examples(stream: Recordings, length: int) -> Iterator[tuple[int, int, int]]:
    """The class, start and stop of each, in order."""
    runs = stream.runs
    for code, start, stop in zip(runs.codes.tolist(), runs.starts.tolist(), runs.stops.tolist(), strict=True):
        if code >= 0 and stop - start > _LONGEST_EXAMPLE * length:
            yield from ((code, first, first + length) for first in range(start, stop - length + 1, length))
        elif code >= 0:
            yield code, start, stop


def _ends_around(stream: Recordings, start: int, stop: int, window: Windowing) -> Ints:
    """The last rows of the window that is centred on an example, and of those strides from it that hold most of it."""
    recording, length = stream.recording_at(np.array(start)), window.length
    slack = int(abs(stop - start - length) / 2 + (1 - _MOST_OF_AN_EXAMPLE) * min(stop - start, length)) // window.stride
    ends = (start + stop + length) // 2 - 1 + window.stride * np.arange(-slack, slack + 1)
    return np.unique(np.minimum(np.maximum(ends, stream.starts[recording] + length - 1), stream.stops[recording] - 1))


def _cells(rows: Dataset, row: int) -> list[object]:
    """A row as callers give it, with each category by its name."""
    cells = zip(rows.schema.columns, rows.features[row].tolist(), strict=True)
    return [
        column.categories[int(cell)] if column.categories and not np.isnan(cell) else cell for column, cell in cells
    ]
