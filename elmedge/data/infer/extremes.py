"""Values that stand far apart from the rest of their column: a logger's code for no reading, or a slipped point.

A heavy tail thins out by degrees, and a cap lies next to the values below it. So a value is far only if the gap
before it is large beside both the range of the rest and the spread of the outermost values among the rest.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from elmedge.data.infer.gaps import count_by_column
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.model.model import Model

_KEPT = 16
_TAIL = 8
"""How many of the rest's outermost distinct values show how its tail thins out."""
_MOST_FAR = 6
_CODE = re.compile(r"9{2,}8?|([1-8])\1{2,}|12[78]|3276[78]|6553[45]|214748364[78]|4294967295")
Rule = Callable[[Floats, Ints, Floats], Bools]
"""Which values [k], with these counts [k], are far beyond the rest [m], which is ordered towards them."""


@dataclass(frozen=True, eq=False)
class Extremes:
    """The lowest and the highest distinct values of some rows. They add up exactly, however the rows are cut."""

    values: Floats = field(default_factory=lambda: np.empty(0))
    """[at most 2 * _KEPT], rising."""
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    rows: int = 0
    """The rows that have a value."""
    places: Mapping[float, str] = field(default_factory=dict)
    """Where each value first stands, if that was asked for."""

    @classmethod
    def of(cls, column: Floats, place: Callable[[int], str] | None = None) -> Self:
        """From values [n] with NaN for missing. `place` names a row."""
        rows, sample = len(column) - int(np.count_nonzero(np.isnan(column))), np.unique(column[::64])
        sample = sample[~np.isnan(sample)]
        # Only what lies beyond the extremes of a sample needs sorting.
        outer = column[(column <= sample[_KEPT]) | (column >= sample[-_KEPT])] if len(sample) > 4 * _KEPT else column
        ordered = np.sort(outer)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        if not len(ordered):
            return cls()
        values = _ends(ordered[np.append(True, ordered[1:] != ordered[:-1])])
        counts = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
        places = {value: place(int(np.argmax(column == value))) for value in values.tolist()} if place else {}
        return cls(values, counts, rows, places)

    def __add__(self, other: Self) -> Self:
        values, at = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        counts = np.bincount(at, np.concatenate([self.counts, other.counts])).astype(np.int64)
        known = {**other.places, **self.places}
        places = {value: known[value] for value in _ends(values).tolist() if value in known} if known else {}
        return type(self)(_ends(values), _ends(counts), self.rows + other.rows, places)

    def beside(self, low: float, high: float) -> Self:
        """These rows among earlier ones that filled a range, so that even a few can be judged."""
        filled = np.unique(np.linspace(low, high, 4 * _KEPT))
        return self + replace(self, values=filled, counts=np.zeros(len(filled), np.int64), rows=0, places={})

    def far(self, rule: Rule) -> tuple[dict[float, int], Floats]:
        """The values at either end that the rule calls far, with their counts; and the other values."""
        values, counts, found = self.values, self.counts, dict[float, int]()
        for _ in range(3):  # The first end again, since a far value at the second hid the true range.
            for k in range(min(_MOST_FAR, len(values) - 2), 0, -1):
                if rule(values[-k:], counts[-k:], values[:-k]).all():
                    found |= dict(zip(values[-k:].tolist(), counts[-k:].tolist(), strict=True))
                    values, counts = values[:-k], counts[:-k]
                    break
            values, counts = values[::-1], counts[::-1]
        return found, values[::-1]

    def sentinels(self) -> dict[float, int]:
        """Repeated values far from all the rest. Zero is never taken for such a marker."""
        mostly_zero = 2 * self.counts[self.values == 0].sum() > self.rows

        def rule(values: Floats, counts: Ints, rest: Floats) -> Bools:
            gap, span, tail = _gaps(values, rest)
            if gap[0] <= 4 * tail:
                return np.zeros(1, bool)
            # A value that looks like a code needs less evidence, unless it may be the cap of a sparse column.
            negative = (values < 0) & ((values % 10 == 0) | (values == -1)) & (rest.min() >= 0)
            code = negative | [_is_code(value) and (value < 0 or not mostly_zero) for value in values.tolist()]
            lone = (gap > (10 if mostly_zero else 4) * span) & (len(rest) >= _TAIL)
            # Several repeated values out there are a second level of the readings.
            plain = lone & ((len(values) == 1) | (counts == 1))
            far: Bools = (values != 0) & (plain | (code & (gap > span / 10) & (len(rest) >= 3)))
            return far

        found = self.far(rule)[0]
        return {value: count for value, count in found.items() if count >= (2 if value < 0 or _is_code(value) else 3)}

    def wild(self) -> tuple[dict[float, int], Floats]:
        """A few values so far out that they would rule a sum of squares; and the other values."""

        def rule(values: Floats, counts: Ints, rest: Floats) -> Bools:
            gap, span, tail = _gaps(values, rest)
            few = len(rest) >= _TAIL and counts.sum() <= max(3, self.rows / 100)
            far: Bools = few & (gap > 1.5 * span) & (gap > np.where(gap > 5 * span, 8, 20) * tail)
            return far

        return self.far(rule)


def _ends(values: Array) -> Array:
    return values if len(values) <= 2 * _KEPT else np.concatenate([values[:_KEPT], values[-_KEPT:]])


def _gaps(values: Floats, rest: Floats) -> tuple[Floats, float, float]:
    """Each value's distance [k] from the rest, the rest's range, and the spread of its outermost values."""
    return np.abs(values - rest[-1]), abs(rest[-1] - rest[0]), abs(rest[-1] - rest[-_TAIL:][0])


def _is_code(value: float) -> bool:
    """Whether a value is one digit repeated, or the end of a signed or unsigned integer, wherever its point stands."""
    return (value < -9 or value >= 99) and bool(_CODE.fullmatch(_spelt(abs(value)).replace(".", "")))


def _spelt(value: float) -> str:
    """The shortest text that gives the value back, from a float32 column too."""
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    return str(narrow if float(narrow) == value and value % 1 else value).removesuffix(".0")


def usual_targets(model: Model) -> list[tuple[float, float]]:
    """For each regression target, the range of most training rows: its mean ± two standard deviations."""
    ends = model.head(np.outer([-2.0, 2.0], np.ones(model.schema.n_outputs)))
    return [(low, high) for low, high in ends.T.tolist()]


def far_value_warnings(columns: Mapping[str, Extremes]) -> list[str]:
    """A warning for each sentinel, and for wild values in the columns whose places were kept, which are targets."""
    sentinels, warnings = defaultdict[str, dict[str, int]](dict), []
    for name, extremes in columns.items():
        found = extremes.sentinels()
        for value, count in found.items():
            sentinels[_spelt(value)][name] = count
        wild, rest = extremes.wild() if extremes.places else ({}, extremes.values)
        if others := [value for value in extremes.places if wild.get(value) and value not in found]:
            first, more = max(others, key=lambda value: abs(value - rest[0])), sum(map(wild.__getitem__, others)) - 1
            also = f", but for {more:,} more far out" if more else ""
            warnings.append(
                f"{extremes.places[first]}: the target {name!r} is {_spelt(first)}, and the rest run from "
                f"{rest[0]:.6g} to {rest[-1]:.6g}{also}. One such value can ruin the model. If it is a mistake, "
                "correct it or remove its row."
            )
    return [
        f"{value} is repeated, and far from the rest ({count_by_column(counts)}). If it stands for no reading, "
        f"give --missing {value}: it is now taken as a reading."
        for value, counts in sentinels.items()
    ] + warnings
