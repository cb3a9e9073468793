"""The columns that steer a fit without being features: weights and times."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import read_numbers, trimmed
from elmedge.data.formats.times import shows_day_first, to_seconds, year_last_dates
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.logs import NOT_A_TIME

_DAY = 86_400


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
