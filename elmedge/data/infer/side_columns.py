"""The columns that steer a fit without being features: weights, and times in any spelling."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import Cells, as_codes, read_numbers, trimmed
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.logs import DATE_AND_TIME, NOT_A_TIME

_DAY = 86_400
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})[-/.][0-9]{2}(?:[0-9]{2})?\b")
_DATE = re.compile(r"[0-9]+[-/.][0-9]+[-/.][0-9]+|.*[A-Za-z]{3}.*[0-9]{2}|[0-9]{8}")


def read_weights(block: Block, name: str) -> Floats:
    (cells,) = block.columns([name])
    weights = block.numbers(name, cells, ()).values
    block.require(weights >= 0, name, cells, lambda *_: "is not a weight. Every row needs a number, 0 or more.")
    return weights


def read_times(block: Block, name: str, day_first: bool | None = None) -> Floats:
    """Numbers [n] that order the rows: those in the column, or seconds since 1970 or since midnight."""
    cells = block.columns([name])[0]
    numbers = read_numbers(cells[:100], decimal=block.origin.decimal)
    if 2 * np.count_nonzero(numbers.bad) > len(numbers.bad):
        known = [order for order in (day_first, block.origin.day_first) if order is not None]
        times = to_seconds(cells, known[0] if known else bool(shows_day_first(year_last_dates(cells))))
    else:
        times = read_numbers(cells, decimal=block.origin.decimal).values
    block.require(~np.isnan(times), name, cells, lambda *_: NOT_A_TIME)
    return times


def day_comes_first(blocks: Iterable[Block], name: str, is_recording: bool) -> bool | None:
    """Whether the column's dates have the day or the month first. None if they are not written like 03/04/2024.

    Raises if that cannot be told, and the order of the rows depends on it.
    """
    turns: list[str] = []  # Of each block, the first and last cells, and those on either side of a change of date.
    for block in filter(len, blocks):
        cells, source = block.columns([name])[0], block.origin.name
        if not (dates := year_last_dates(cells)) and not turns:
            return None
        if (shown := shows_day_first(dates)) is not None:
            return shown
        changes = np.flatnonzero(np.diff(to_seconds(cells, True) // _DAY))
        turns += trimmed(cells.take(np.unique([0, *changes, *(changes + 1), len(cells) - 1]))).to_pylist()
    readings = [np.nan_to_num(to_seconds(pa.array(turns, pa.string()), day_first)) for day_first in (True, False)]
    # A recording that runs through midnight moves on by a day, and not by a month.
    by_day, by_month = (np.count_nonzero(np.abs(np.diff(times)) <= _DAY) for times in readings)
    settled = is_recording and by_day != by_month
    orders = np.argsort(readings, kind="stable")
    if not settled and (orders[0] != orders[1]).any():
        raise DataError(
            f"{source}, column {name!r}: dates like {turns[0]!r} may have the day or the month first, and the order "
            "of the rows depends on which. Give --day-first or --month-first."
        )
    return bool(by_day > by_month)


def to_seconds(cells: Cells, day_first: bool) -> Floats:
    """Seconds [n] since 1970, or since midnight for a time with no date. NaN for a cell that is neither."""
    texts = trimmed(cells)
    if len(texts) and re.match(r"[0-9]{4}-?[0-9]{2}", texts[len(texts) // 2].as_py()):
        seconds = _since_1970(pd.to_datetime(texts.to_pandas(), format="ISO8601", utc=True, errors="coerce"))
        if 2 * np.isnan(seconds).sum() < len(seconds):
            return seconds
    # A library reads any spelling of a date, but slowly. So it gets each date once, apart from the time of day.
    parts = pc.extract_regex(texts, f"^{DATE_AND_TIME}$")
    dates = as_codes(pc.struct_field(parts, "date").fill_null("?"))
    spellings = pd.Series(dates.dictionary.to_pylist(), dtype=object)
    readable = spellings.where([bool(_DATE.fullmatch(text)) for text in spellings])
    day_first = day_first and any(map(_YEAR_LAST.search, spellings))
    days = _since_1970(pd.to_datetime(readable, format="mixed", dayfirst=day_first, utc=True, errors="coerce"))
    days = np.where(spellings == "", 0.0, days)

    def field(name: str) -> Floats:
        digits = pc.replace_substring_regex(pc.struct_field(parts, name), "[,:]", ".")
        return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()), float)

    hours, half = field("hours"), np.asarray(pc.ascii_lower(pc.struct_field(parts, "half")).fill_null(""))
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    seconds = days[dates.indices.to_numpy()] + 3600 * hours + 60 * field("minutes") + field("seconds")
    return np.where(np.asarray(texts) == "", np.nan, seconds)


def _since_1970(instants: pd.Series) -> Floats:
    return np.asarray((instants - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), float)


def year_last_dates(cells: Cells) -> list[str]:
    """The distinct dates among the cells that are written like 03/04/2024."""
    if not len(cells) or not _YEAR_LAST.match(trimmed(cells[len(cells) // 2 :][:1])[0].as_py()):
        return []
    found = pc.extract_regex(trimmed(cells), r"^(?P<date>[0-9]+[-/.][0-9]+[-/.][0-9]+)")
    return [date for date in pc.unique(pc.struct_field(found, "date")).to_pylist() if date and _YEAR_LAST.match(date)]


def shows_day_first(dates: Iterable[str]) -> bool | None:
    """Whether these dates have the day first, as a number above 12 or their points show. None if nothing does."""
    found = [match for match in map(_YEAR_LAST.match, dates) if match]
    if any(int(match[3]) > 12 for match in found):
        return False
    return any(int(match[1]) > 12 or match[2] == "." for match in found) or None
