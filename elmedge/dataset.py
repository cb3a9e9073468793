"""Typed rows, ready for training: in memory, or as a stream of blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from elmedge.events.recordings import Recordings
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.schema import Schema


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema
    features: Floats
    """[n, columns] or [n, channels, length] in raw units, with category codes, and NaN where missing or unknown."""
    targets: Array
    """Class indices [n], or float64 values [n, targets]. Never missing."""
    weights: Floats | None = None
    """[n], none negative."""
    groups: Ints | None = None
    """[n]; rows with one code stay on one side of every validation split."""
    times: Floats | None = None
    """[n]; validation rows are later than the rows that they are predicted from."""
    ends: Ints | None = None
    """[n], for windows cut from a log: the row at which each ends, which shows those that overlap."""
    clock: Floats | None = None
    """[n], the times in a column that was left out as a clock. They may show that the rows are a log."""
    files: Ints | None = None
    """[n], each row's file. In training, only if its label came from the file's name."""
    recordings: Recordings | None = None
    """All of the log or the sounds that `ends` count along, whichever windows are taken."""
    window_given: bool = True
    """False if the reader chose the window's length, so that training may choose another."""

    def __len__(self) -> int:
        return len(self.features)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def strata(self) -> Ints:
        """[n]; splits and samples keep each stratum's share. They are the classes, if there are any."""
        return self.targets if self.schema.classes else np.zeros(len(self), np.int64)

    @property
    def spaced_ends(self) -> Ints:
        """The `ends`, with a window's length between recordings, so that short ones do not seem to overlap."""
        ends = np.asarray(self.ends)
        return ends + self.schema.shape[-1] * self.recordings.recording_at(ends) if self.recordings else ends

    def without_recordings(self) -> Self:
        """The windows alone, so that no event settings are fitted on their log."""
        return replace(self, ends=self.spaced_ends, recordings=None)

    def take(self, rows: Array | slice) -> Self:
        names = ("features", "targets", "weights", "groups", "times", "ends", "clock", "files")
        taken = {name: getattr(self, name)[rows] for name in names if getattr(self, name) is not None}
        return replace(self, **taken)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows as solvers take them."""

    inputs: Floats  # [n, d]
    targets: Floats  # [n, k], one-hot or standardised
    weights: Floats  # [n]

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows], self.weights[rows])

    def mean(self, values: Array) -> Floats:
        """The weighted mean [..., c] of values [..., n, c]."""
        return np.asarray(self.weights @ values / self.weights.sum())

    def squared_error(self, outputs: Floats) -> float:
        return float(self.mean((outputs - self.targets) ** 2).mean())


OnHeld = Callable[[Dataset, Floats], None]
"""Is given the rows that validation held out, and the outputs [n, k] of the members that did not learn them."""


class Addable(Protocol):
    def __add__(self, other: Any, /) -> Self: ...


Total = TypeVar("Total", bound=Addable)


@dataclass(frozen=True)
class Totals:
    """Totals that are gathered in one pass, and add up side by side."""

    parts: tuple[Any, ...]

    def __add__(self, other: Self) -> Self:
        return type(self)(tuple(mine + theirs for mine, theirs in zip(self.parts, other.parts, strict=True)))


class Stream(Protocol):
    """Rows that are read again for each pass, here or on a cluster's workers, and never held at once."""

    @property
    def sample(self) -> Dataset:
        """A bounded sample spread over the whole input, with every class in it.

        Its schema (classes, categories, ranges) describes the whole input. Its weights say how many rows
        each sampled row stands for, since rare classes are sampled more densely.
        """

    @property
    def n_rows(self) -> int: ...

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        """One pass: the sum of `measure` over blocks that hold every row once. It must be picklable."""


def windows_to_search(schema: Schema) -> int:
    """The most windows that members are chosen on. Their readouts are then solved on all."""
    samples = 60_000_000 if schema.window and schema.window.sound else 8_000_000  # Sound is searched as mel frames.
    return max(min(4_000, samples // math.prod(schema.shape)), 10 * schema.n_outputs)
