"""The columns that steer a fit without being features: weights and times."""

import numpy as np
import pandas as pd

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import read_numbers, trimmed
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.errors import DataError


def read_weights(block: Block, name: str) -> Floats:
    weights = block.numbers(name, block.columns([name])[0], ()).values
    _require(weights >= 0, block, name, "is not a weight. Every row needs a number, 0 or more")
    return weights


def read_times(block: Block, name: str) -> Floats:
    """Numbers [n] that order the rows: the column's own, or seconds since 1970."""
    cells = block.columns([name])[0]
    numbers = read_numbers(cells, decimal=block.origin.decimal)
    times = numbers.values
    if 2 * np.count_nonzero(numbers.bad) > len(block):
        instants = pd.to_datetime(trimmed(cells).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        times = ((instants - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(dtype=float)
    fault = "is not a time. Every row needs a number, or a date with the year first, like 2024-01-31 14:05:00"
    _require(~np.isnan(times), block, name, fault)
    return times


def _require(holds: Bools, block: Block, name: str, fault: str) -> None:
    if not holds.all():
        row = int(holds.argmin())
        raise DataError(f"{block.place(row, name)}: {trimmed(block.columns([name])[0])[row].as_py()!r} {fault}.")
