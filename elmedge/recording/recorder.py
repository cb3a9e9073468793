"""From a source to a file."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.logs.clock_columns import as_numbers, find_clocks
from elmedge.recording.files import CLOCK, CaptureFile
from elmedge.recording.monitor import Monitor
from elmedge.recording.ports import PATIENCE_SECONDS
from elmedge.recording.rows import Row, Rows
from elmedge.recording.sound import sound_blocks

MICROPHONE_RATE = 16_000
_FIRST_SECONDS, _FIRST_ROWS = 1.0, 10
"""Rows are held back for both of these, to measure their rate."""


def record_sound(monitor: Monitor, file: CaptureFile, seconds: float) -> None:
    monitor.channels = ["sound"]
    for block, rate, _ in sound_blocks(monitor.source, MICROPHONE_RATE):
        monitor.stated_rate, samples = rate, block[: round(min(seconds * rate - monitor.count, len(block)))]
        file.add_sound(samples.astype("<i2").tobytes(), rate)
        monitor.add(samples[:, None] / np.float32(32768))
        if monitor.count + 0.5 >= seconds * rate:
            return


def record_rows(monitor: Monitor, file: CaptureFile, usual_names: Sequence[str]) -> None:
    """Unless the board has a clock that gives the rate, the rows get one that ticks at the measured rate."""
    source, reader = monitor.source, Rows(monitor.source, usual_names)
    names, rows, first = reader.names, iter(reader), list[Row]()
    for row in rows:
        first.append(row)
        waited = row.arrived - first[0].arrived > PATIENCE_SECONDS
        if len(first) >= _FIRST_ROWS and (source.timed_seconds >= _FIRST_SECONDS or waited):
            break
    if not first:
        return
    columns = zip(*(row.cells for row in first), strict=True)
    head = Block(pa.table(dict(zip(names, columns, strict=True))), np.arange(len(first)), Origin(source.name))
    clocks = {clock.name: clock.rate for clock in find_clocks(head, names, None, ())}
    numbers = {name: column for name in names if (column := as_numbers(head, name, ())) is not None}
    monitor.channels, monitor.stated_rate = [name for name in numbers if name not in clocks], max([0, *clocks.values()])
    clocked = bool(source.rate) and not monitor.stated_rate and CLOCK not in names
    counter = next((name for name in clocks if name in numbers), None)
    longest_step = 1.5 * float(np.nanquantile(np.diff(numbers[counter]), 0.9)) if counter else 0.0
    file.add_rows([[CLOCK, *names] if clocked else names])
    now, before, tick = 0.0, first[0], np.nan
    for row in itertools.chain(first, rows):
        values = dict(zip(names, pd.to_numeric(row.cells, errors="coerce").tolist(), strict=True))
        if counter and longest_step > 0:
            source.losses += not row.fresh and values[counter] - tick > longest_step
            tick = values[counter]
        if clocked and row is not first[0]:
            now += 1000 * max(1 / source.rate, row.arrived - before.arrived if row.fresh else 0)
        cells = [f"{now:.3f}", *row.cells] if clocked else row.cells
        file.add_rows([[], cells] if row.fresh and row is not first[0] else [cells])
        monitor.add(np.array([[values[name] for name in monitor.channels]], np.float32))
        before = row
