"""The columns that steer a fit without being features: weights and times."""

import numpy as np
import pandas as pd

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import read_numbers, trimmed
from elmedge_runtime.arrays import Floats


def read_weights(block: Block, name: str) -> Floats:
    (cells,) = block.columns([name])
    weights = block.numbers(name, cells, ()).values
    block.require(weights >= 0, name, cells, lambda *_: "is not a weight. Every row needs a number, 0 or more.")
    return weights


def read_times(block: Block, name: str) -> Floats:
    """Numbers [n] that order the rows: the column's own, or seconds since 1970."""
    cells = block.columns([name])[0]
    numbers = read_numbers(cells, decimal=block.origin.decimal)
    times = numbers.values
    if 2 * np.count_nonzero(numbers.bad) > len(block):
        instants = pd.to_datetime(trimmed(cells).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        times = ((instants - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(dtype=float)
    fault = "is not a time. Every row needs a number, or a date with the year first, like 2024-01-31 14:05:00."
    block.require(~np.isnan(times), name, cells, lambda *_: fault)
    return times
