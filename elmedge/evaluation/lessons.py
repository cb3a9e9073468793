"""Trying out teaching: the first few examples of each class are the lessons, and the rest are scored."""

from collections import Counter

import numpy as np

from elmedge.data.bound import Bound
from elmedge.dataset import Dataset
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.arrays import Bools, Ints
from elmedge_runtime.model.schema import Label


class Trial:
    """Teaches a predictor from a table, and then says which of its rows may be scored."""

    def __init__(self) -> None:
        self.counts = Counter[Label]()
        self._places: list[int] = []
        self._clips: set[int] = set()

    def teach(self, predictor: Predictor, table: Bound, count: int) -> None:
        """An example is a row, a window, or all the windows of a clip of sound."""
        first, untaught = 0, 0
        for rows, _ in table.pieces():
            places, clips = _places(rows, first), None if rows.groups is None else rows.groups.tolist()
            for row, code in enumerate(rows.targets):
                label, same_clip = rows.schema.classes[code], clips is not None and clips[row] in self._clips
                if same_clip or self.counts[label] < count:
                    predictor.teach(rows.features[row] if rows.schema.window else _cells(rows, row), label)
                    self.counts[label] += not same_clip
                    self._places.append(int(places[row]))
                    self._clips.update(clips[row : row + 1] if clips else ())
            untaught += int(self.scored(rows, first).sum())
            first += len(rows)
        if not untaught:
            raise DataError(
                f"Teaching {count:,} of each class leaves nothing to score. Give more data, or teach fewer."
            )

    def scored(self, rows: Dataset, first: int) -> Bools:
        """Which rows [n] share no sample with a lesson. `first` counts those that came before them."""
        places, lessons = _places(rows, first), np.array([-np.inf, *self._places, np.inf])
        after, length = np.searchsorted(lessons, places), rows.schema.window.length if rows.schema.window else 1
        apart: Bools = np.minimum(lessons[after] - places, places - lessons[after - 1]) >= length
        return apart if rows.groups is None else ~np.isin(rows.groups, list(self._clips))


def _places(rows: Dataset, first: int) -> Ints:
    return first + np.arange(len(rows)) if rows.ends is None else rows.spaced_ends


def _cells(rows: Dataset, row: int) -> list[object]:
    """A row as callers give it, with each category by its name."""
    cells = zip(rows.schema.columns, rows.features[row].tolist(), strict=True)
    return [
        column.categories[int(cell)] if column.categories and not np.isnan(cell) else cell for column, cell in cells
    ]
