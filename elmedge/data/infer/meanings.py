"""What a column means, judged from a sample of its cells: numbers, categories, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from elmedge.data.formats.cells import (
    INFINITY,
    WRITTEN_NUMBER,
    Cells,
    count_texts,
    is_number_type,
    matches,
    read_numbers,
    trimmed,
    without_unit,
)
from elmedge.data.infer.identifiers import identifier_kind
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import category_text, split_unit

MOST_CATEGORIES = 1_000
"""A text column with more distinct values than this is used only on request."""
_FEW_VALUES = 12
_LEAST_ROWS = 10
"""Fewer rows than this can all differ, or count upwards, by chance."""

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[+-][0-9:]{2,5}))?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})"
    rf"|[0-9]{{1,2}}[- ]{_MONTH}[- ][0-9]{{2,4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}"
)
_DURATION = r"-?(?:[0-9]+ days?,? \+?)?[0-9]+:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_TIMESTAMP = rf"(?:[A-Z][a-z]{{2}},? )?(?:{_DATE})(?:(?:T|,? +){_CLOCK})?|{_CLOCK}|{_DURATION}"
_WRITTEN = "|".join(WRITTEN_NUMBER.values())
_WITH_UNIT = rf"[<>~≈−(]? ?[$€£¥]? ?(?:{_WRITTEN})[-)]?(?:[ \x{{a0}}]?[%$€£¥°℃\pL/²³]{{1,6}})?"
_ID_WORDS = {"id", "idx", "index", "uid", "uuid", "row", "rowid", "serial", "key", "record", "seq", "unnamed"}
_WORD = re.compile(r"(?!(?i:deg|volt|amp|watt|ohm|mbar))[A-Za-z][a-z]{3,}")
_NO_UNIT = re.compile(rf"{_MONTH}|(?i:am|pm|st|nd|rd|th)")
# Settings that an experiment may raise by 1 in each row, so that they look like row numbers.
_SWEPT_WORDS = {"setpoint", "temperature", "wavelength", "frequency", "angle", "position", "year", "day", "hour", "age"}
# With any step but one, only a name tells a counter from a sweep.
_COUNTER_WORDS = {"counter", "count", "cnt", "countdown", "tick", "ticks", "millis", "micros", "uptime", "packet"}
_TIME_WORDS = {"time", "timestamp", "ts", "epoch", "date", "datetime", "unix", "unixtime", "utc", "at"}
_DATES, _TIMESTAMPS, _SHEET_DATES = CLOCKS = (
    "it holds dates or times",
    "it holds timestamps",
    "it holds a spreadsheet's dates",
)
"""The objections to a column that tells when each row was recorded."""


@dataclass(frozen=True)
class Meaning:
    kind: Literal["numeric", "category"]
    objection: str | None = None
    """Why the column is left out, unless the user asks for it."""
    unit: str = ""


def find_unit(cells: Cells, markers: Sequence[str], least: int = 3) -> str:
    """The usual unit of a column whose cells are like "21 C", if it comes with `least` different numbers."""
    if is_number_type(cells) or not matches(trimmed(cells), r"[+−-]?[.,]?[0-9].*[^0-9:.,+eE -].*").any():
        return ""
    texts = trimmed(cells.filter((numbers := read_numbers(cells, markers)).bad))
    # A plain number among them may be in any unit, as 900 is beside 1.2k.
    if not len(texts) or np.nan_to_num(numbers.values).any() or matches(texts, r"[+−-]?[.,]?[0-9].*").mean() < 0.9:
        return ""
    found = [(text, *split_unit(text)) for text in count_texts(texts).elements()]
    units = Counter(unit for _, _, unit in found)
    unit = units.most_common(1)[0][0]
    if units[""] > len(found) / 10 or _NO_UNIT.fullmatch(unit) or unit.removesuffix("s") in units.keys() - {unit, "m"}:
        return ""
    usual = {(text, number) for text, number, other in found if other == unit}
    if _WORD.fullmatch(unit) and least > 1 and len(usual) <= _FEW_VALUES:
        return ""  # A few levels such as "2 door" and "4 door".
    if all(number.rstrip(".").isdecimal() and text == number + unit for text, number in usual) and unit.isalpha():
        # Codes such as 4G and 12B are written like this too.
        return unit if len(usual) >= 2 * least - 1 and len(units) == 1 else ""
    return unit if len(usual) >= least else ""


def judge(name: str, cells: Cells, lines: Ints, markers: Sequence[str], is_category: bool = False) -> Meaning:
    """Judge a column from sampled cells [n] in the order of the input, and the lines [n] that they stand on."""
    if pa.types.is_temporal(cells.type):
        return Meaning("category", None if is_category else _DATES)
    if pa.types.is_boolean(cells.type):
        return Meaning("category")
    if kind := identifier_kind(name, cells):
        return Meaning("category", f"it is an identifier: it holds {kind}")
    if is_category:
        return Meaning("category")
    unit = find_unit(cells, markers)
    numbers = read_numbers(without_unit(cells, unit), markers)
    present = ~np.isnan(numbers.values)
    if unit:
        return Meaning("numeric", _objection_to_numbers(name, numbers.values[present], lines[present]), unit)
    if is_number_type(cells) or not numbers.bad.any():
        if not present.any() and len(count_texts(trimmed(cells.filter(numbers.marked))).keys() - set(markers)) > 1:
            return Meaning("category")  # Such as "None" and "-", with no number to make them mean missing.
        return Meaning("numeric", _objection_to_numbers(name, numbers.values[present], lines[present]))
    texts = trimmed(cells.filter(numbers.bad))
    if matches(texts, _TIMESTAMP).mean() > 0.9 and len(texts) > present.sum():
        return Meaning("category", _DATES)
    if are_spoilt_numbers(numbers.values[present], texts):
        return Meaning("numeric")  # Reading it then stops at the first cell that is not a number, and names it.
    return Meaning("category", _objection_to_texts(count_texts(trimmed(cells.filter(present | numbers.bad)))))


def are_spoilt_numbers(values: Floats, texts: Cells) -> bool:
    """Whether a column with these numbers, and these other cells, was meant to hold numbers."""
    n_numbers, n_texts, rows = len(np.unique(values)), len(count_texts(texts)), len(values) + len(texts)
    if matches(texts, _WRITTEN).mean() > 0.5 or (len(values) and matches(texts, INFINITY).all()):
        return True
    if n_numbers + n_texts <= _FEW_VALUES:
        # A few levels such as 2, 4 and "more" are categories, if the words are more than a slip.
        return len(values) > len(texts) and len(texts) < max(3, rows / 20)
    mostly_numbers = len(values) > len(texts)
    if matches(texts, _WITH_UNIT).mean() > 0.9:
        return mostly_numbers or n_numbers > _FEW_VALUES or n_texts > 2 * _FEW_VALUES
    # Ticket numbers, of which a good share have letters, are whole and nearly all differ.
    like_identifiers = n_numbers + n_texts > rows / 2 and len(texts) > rows / 10 and (values % 1 == 0).all()
    return n_numbers > n_texts and (n_texts <= _FEW_VALUES or (mostly_numbers and not like_identifiers))


def words_in(name: str) -> list[str]:
    """The words of a column's name, in lower case, as `uptime` and `ms` are of uptimeMs or uptime_ms."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _objection_to_numbers(name: str, values: Floats, lines: Ints) -> str | None:
    if len(values) < _LEAST_ROWS:
        return None
    # Being sorted or all distinct proves nothing: measurements are too. The name must agree, or the values count rows.
    words = words_in(name)
    if _TIME_WORDS.intersection(words) and _are_instants(values):
        return _TIMESTAMPS
    if {"date", "datetime", "timestamp"}.intersection(words) and 30_000 < values.min() < values.max() < 60_000:
        return _SHEET_DATES
    if (values != np.floor(values)).any():
        return None
    from_start = 0 <= values[0] <= lines[0] + 1 and np.mean(np.diff(values) == np.diff(lines)) > 0.9
    rises = np.mean((np.diff(values) == np.diff(lines)) | (np.diff(values) == 1)) > 0.9
    # The hour of the day rises by one too, but it comes round again. So does a counter of one byte.
    runs_on = len(np.unique(values)) > len(values) / 2 or values.max() == 255
    if from_start or (rises and runs_on and not _SWEPT_WORDS.intersection(words)):
        return "it numbers the rows"
    if runs_on and _COUNTER_WORDS.intersection(words) and _step_evenly(values, lines):
        return "it numbers the rows"
    named_as_id = _ID_WORDS.intersection(words) and set(words) <= _ID_WORDS | {"no", "nr", "number", "level"}
    if (named_as_id or words[-1:] == ["id"]) and len(np.unique(values)) > 0.95 * len(values):
        return "it is an identifier, different in each row"
    return None


def _step_evenly(values: Floats, lines: Ints) -> bool:
    steps = np.diff(values) / np.diff(lines).clip(1)
    return bool(np.mean((steps == np.median(steps)) & (steps != 0)) > 0.9)


def _are_instants(values: Floats) -> bool:
    """Whether these are seconds since 1970 (or thousandths of them, and so on), or dates like 20240131."""
    low, high = values.min(), values.max()
    if 19000101 <= low < high <= 21001231:
        return bool(((values % 100 <= 31) & (values // 100 % 100 <= 12)).all())
    rising = bool((np.diff(values) >= 0).all())
    return any(
        5e8 * unit < low < high < 4e9 * unit and (rising or high - low > 3600 * unit) for unit in 1e3 ** np.r_[:4]
    )


def _objection_to_texts(spellings: Counter[str]) -> str | None:
    distinct, rows = len({category_text(text) for text in spellings}), spellings.total()
    if (rows >= _LEAST_ROWS and distinct > 0.9 * rows) or (distinct > 30 and distinct > rows / 2):
        if np.mean([" " in text for text in spellings]) > 0.5:
            return "it is free text"
        return "it is an identifier, different in most rows"
    if distinct > MOST_CATEGORIES:
        return f"it has more than {MOST_CATEGORIES:,} different values"
    return None
