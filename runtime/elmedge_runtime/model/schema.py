"""What a model's columns and classes are, and the rules for names, missing values and categories.

Training and the device both read cells through these rules, so they cannot disagree.
"""

from __future__ import annotations

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, Union

import numpy as np

from elmedge_runtime.arrays import Bools
from elmedge_runtime.errors import DataError

Label = Union[str, int, float, bool]
Task = Literal["classification", "regression", "anomaly"]

# Missing in a numeric column only: in a category column "NA" and "None" are ordinary values.
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "nan", "-nan", "null", "none", "?", "-", "--", "<na>"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
NUMBER_PATTERN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(NUMBER_PATTERN)
UNKNOWN = "?"
"""Missing among categories and classes too, unless the model has it as one."""
UNIT_PATTERN = r"(?:[^\W\d]|[%°℃℉‰€£¥$])(?:[^\W\d]|[°/·%]){0,9}(?:(?<=m)[23](?:/[a-z]{1,3})?|(?<=/s)2)?|° [CF]"
_WITH_UNIT = re.compile(rf"([+−-]?[0-9.,]*[0-9]\.?(?:[eE][+−-]?[0-9]+)?)\s*({UNIT_PATTERN})")
_TRUTHS = {"false": "0", "true": "1"}
# No leading zero and no exponent: "01" and "1E3" are codes, and must not become "1" and "1000".
_PLAIN_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")


def fold(text: str) -> str:
    """The form in which two spellings of one name or category are equal."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def find_name(name: str, offered: Sequence[str], reserved: Iterable[str] = ()) -> int | None:
    """Where `name` is in `offered`: exactly, or else but for case and surrounding spaces.

    Names in `reserved` belong to other columns, and match only exactly.
    """
    found = [i for i, other in enumerate(offered) if other == name]
    found = found or [i for i, other in enumerate(offered) if other.strip() == name.strip()]
    if not found:
        taken, folded = set(reserved), fold(name)
        found = [i for i, other in enumerate(offered) if fold(other) == folded and other.strip() not in taken]
    if len(found) > 1:
        twins = ", ".join(repr(offered[i]) for i in found)
        raise DataError(f"More than one column could be {name!r}: {twins}. Rename or remove the extra ones.")
    return found[0] if found else None


def is_absent(value: object) -> bool:
    """Whether a cell holds nothing at all: None, NaN, pandas' NA and NaT, or blank text."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def category_text(value: object) -> str | None:
    """The one spelling of a category, so that 1, 1.0, "1" and " 1.0" agree. None if it is missing."""
    if is_absent(value):
        return None
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value)).strip()
    if _PLAIN_DECIMAL.fullmatch(text) and not text.partition(".")[2].strip("0"):
        return str(int(text.partition(".")[0]))
    return text


def split_unit(text: str) -> tuple[str, str]:
    """("21", "C") for "21 C", and for a cell of any other form its text and ""."""
    found = _WITH_UNIT.fullmatch(text.strip())
    return (found[1], found[2]) if found else (text.strip(), "")


def is_overload(values: Any) -> Any:
    """Whether each number is ±9.9E+37 or 9.91E+37, which meters that speak SCPI send in place of a reading."""
    size = abs(values)
    return (size > 9.8999e37) & (size < 9.9101e37)


def parse_number(value: object, markers: Iterable[str] = ()) -> float:
    """A numeric cell's value, NaN if it is missing. Raises ValueError for other text and for infinity."""
    if is_absent(value):
        return math.nan
    if isinstance(value, str):
        text = value.strip()
        if text in markers or text.casefold() in MISSING_MARKERS:
            return math.nan
        text = text.replace("−", "-")
        if not _NUMBER.fullmatch(text) and text.casefold().lstrip("+-") not in ("inf", "infinity"):
            raise ValueError(f"{quoted(value)} is not a number")
        number = float(text)
    elif isinstance(value, (numbers.Number, np.bool_)) and not isinstance(value, complex):
        try:
            number = float(value)  # type: ignore[arg-type]
        except OverflowError:
            number = math.inf
    else:
        raise ValueError(f"{quoted(value)} is not a number")
    if math.isinf(number):
        raise ValueError(f"{quoted(value)} is infinite")
    return math.nan if is_overload(number) else number


def marker_numbers(markers: Iterable[str]) -> set[float]:
    """The markers that are numbers, which match by value: "-999" also stands for -999.0."""
    texts = (marker.strip().replace("−", "-") for marker in markers)
    return {float(text) for text in texts if _NUMBER.fullmatch(text)}


class Vocabulary:
    """Finds a value among categories or classes: as spelt, or else but for case if only one fits."""

    def __init__(self, values: Sequence[Label]) -> None:
        texts = [category_text(value) or "" for value in values]
        # Classes given in Python may differ only in spelling, such as "1" and "1.0": their own text wins.
        self._exact = {text: code for code, text in enumerate(texts)}
        self._exact.update({value: code for code, value in enumerate(values) if isinstance(value, str)})
        self._folded: dict[str, int | None] = {}
        for code, text in enumerate(texts):
            self._folded[fold(text)] = None if fold(text) in self._folded else code
        # Firmware sends 0 and 1 where a spreadsheet had False and True, and JSON may do the reverse.
        for meanings in (_TRUTHS, {digit: word for word, digit in _TRUTHS.items()}):
            if self._folded.keys() <= meanings.keys():
                self._folded.update({meanings[text]: code for text, code in self._folded.items()})

    def code(self, value: object) -> int | None:
        """The value's index, or None if it is missing or unknown."""
        if isinstance(value, str) and value in self._exact:
            return self._exact[value]
        text = category_text(value)
        if text is None:
            return None
        return self._exact[text] if text in self._exact else self._folded.get(fold(text))


class _AnyValue(Vocabulary):
    def code(self, value: object) -> int | None:
        return None if is_absent(value) else 0


@dataclass(frozen=True)
class Column:
    """One input column, as training saw it."""

    name: str
    kind: Literal["numeric", "category"]
    categories: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0
    missing: float = 0.0
    """The share of training rows in which it was missing."""
    unit: str = ""
    """What followed the number in each cell, as in "21 C". Later cells may have it or not, but no other."""
    longest_run: int = 0
    """The most training rows in a row that had one value. 0 if a run says nothing, as in a column of a few levels."""
    unused: bool = False
    """Whether an export has left out the names of its categories, since no member reads it. It takes any value."""

    def plain(self, text: str) -> str:
        """A numeric cell without the column's unit, and with 0 and 1 for False and True if that is its range."""
        if self.unit and text.rstrip().endswith(self.unit) and (parts := split_unit(text))[1] == self.unit:
            return parts[0]
        return _TRUTHS.get(fold(text), text) if self.is_flag else text

    @property
    def is_flag(self) -> bool:
        return self.low in (0, 1) and self.high in (0, 1)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return _AnyValue(()) if self.unused else Vocabulary(self.categories)


@dataclass(frozen=True)
class Windowing:
    """How a log, with one sample of each channel in a row, is cut into the windows that a model answers."""

    length: int
    stride: int
    series: str | None = None
    """The column whose runs of one value are recordings."""
    time: str | None = None
    period: float = 0.0
    """The mean step of `time` in training, in the column's unit. In seconds if it held dates, or if there was no such
    column and the files stated their rate. 0 if it is not known."""
    gap: float = math.inf
    """A longer step than this has lost samples. If they are more than a few, it is a gap in the clock."""
    rate: float = 0.0
    """Samples a second in training, if the files stated that or had a clock whose unit is known. Otherwise 0."""
    takes: bool = False
    """Whether training's recordings were parted by blank lines, so that a single one is no stray."""
    horizon: int = 0
    """If it forecasts, how many rows after a window's end its targets are. They are then its last channels too."""
    sound: bool = False
    """Whether it is one channel of sound, in fractions of full scale, whose mel frames the members read."""


@dataclass(frozen=True)
class Events:
    """How one answer after another becomes events. See model/events.py."""

    background: tuple[Label, ...] = ()
    """The classes that are no event."""
    short: tuple[Label, ...] = ()
    """The classes that were learned from windows that hold most of a run, since their runs are short."""
    smoothing: float = 2.0
    """Each answer moves the levels 1 / smoothing of the way to its probabilities."""
    threshold: float = 0.6
    hold_off: int = 2
    """So many answers after an event give none, and its class must be absent for more before it gives another."""
    still: tuple[float, ...] = ()
    """If no class stands for rest: a window in which no channel swings by more than these counts for no class."""


@dataclass(frozen=True)
class Schema:
    """A model's inputs and outputs."""

    task: Task
    columns: tuple[Column, ...]
    targets: tuple[str, ...]
    classes: tuple[Label, ...] = ()
    missing_markers: tuple[str, ...] = ()
    """The user's own spellings of a missing cell, such as "-999". They hold in every column."""
    named: bool = True
    """False if training saw no column names, so that columns bind by position."""
    window: Windowing | None = None
    """If the columns are a signal's channels."""
    events: Events = Events()

    @property
    def has_events(self) -> bool:
        return self.task == "anomaly" or (self.task == "classification" and self.window is not None)

    def marked(self, labels: Iterable[Label]) -> Bools:
        """Which of the classes [k] are among these."""
        codes = {self.class_vocabulary.code(label) for label in labels}
        return np.array([code in codes for code in range(len(self.classes))], bool)

    def with_background(self, labels: Sequence[Label]) -> Schema:
        """Raises DataError unless those are some of the classes, but not all."""
        if strange := [label for label in labels if self.class_vocabulary.code(label) is None]:
            raise DataError(
                f"The background class {strange[0]!r} is not one of the classes, which are {listed(self.classes, 30)}."
            )
        if len(labels) and self.marked(labels).all():
            raise DataError("Every class is given as background, which leaves none to be an event.")
        return replace(self, events=replace(self.events, background=tuple(compress(self.classes, self.marked(labels)))))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the features that get one answer: [columns], or [channels, length]."""
        return (len(self.columns),) if self.window is None else (len(self.columns), self.window.length)

    @property
    def noun(self) -> str:
        """What gets one answer."""
        return "row" if self.window is None else "window"

    @property
    def n_outputs(self) -> int:
        """A detector has no targets, and one score."""
        return len(self.classes or self.targets) or 1

    @property
    def width(self) -> int:
        """The number of columns once categories are one-hot."""
        return sum(max(1, len(column.categories)) for column in self.columns)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def class_vocabulary(self) -> Vocabulary:
        return Vocabulary(self.classes)

    def bind(self, offered: Sequence[str]) -> list[int]:
        """The position in `offered` of each of the model's columns. Other columns are passed over."""
        exact = {name: i for i, name in enumerate(offered)}
        if len(exact) == len(offered) and all(name in exact for name in self.names):
            return [exact[name] for name in self.names]
        found = [find_name(name, offered, self.names + self.targets) for name in self.names]
        absent = [name for name, position in zip(self.names, found) if position is None]
        if absent:
            raise DataError(
                f"The model needs the column{'s' * (len(absent) > 1)} {listed(absent)}, but the data has "
                f"{listed(offered) or 'no columns'}. Add or rename, and leave cells empty where there is no value."
            )
        return [position for position in found if position is not None]


def quoted(value: object) -> str:
    """A value for a message, cut short if it is long or is mostly bytes that need escapes."""
    text = repr(value)
    escapes = [found.start() for found in re.finditer(r"\\[xuU]", text)]
    end = min([100, *escapes[3:]])
    return text if len(text) <= end else f"{text[:end]}...{text[-1]}"


def listed(values: Sequence[object], most: int = 10) -> str:
    """Values quoted for a message, cut short if there are many."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more
