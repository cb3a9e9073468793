"""Files with a window on each line, as NanoEdge AI Studio and the UCR archive have them.

The channels of one sample stand together: x1 y1 z1 x2 y2 z2.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Skip
from elmedge.data.formats.cells import as_text, count_texts, read_numbers
from elmedge.data.logs.reordering import rearranged, skips_by_row, with_file_rows
from elmedge.data.logs.request import LogRequest
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_CHANNELS, MIN_WINDOW

_LINES_TO_JUDGE_BY = 200
_CLEARLY_LESS = 0.8


class WindowLines(NamedTuple):
    values: list[str]
    """The columns that hold the samples."""
    channels: tuple[str, ...]


def find_window_lines(head: Block, request: LogRequest) -> WindowLines | None:
    """How each line holds a window, or None if it holds a sample."""
    names, length = head.cells.column_names, request.length
    if request.per_line == "sample" or not len(head) or (len(names) < MIN_WINDOW and not request.per_line):
        return None
    if request.channels:
        return _for_model(head, request)
    values = [name for name in names if name not in (*request.sides, *request.ignored) and not _is_text(head, name)]
    if not request.length_known:
        length = max(length, len(values))
    numbered = len({re.sub("[0-9]+", "", name) for name in values}) <= max(1, len(values) // length)
    numbered = numbered and all(re.search("[0-9]", name) for name in values)
    count, rest = divmod(len(values), length)
    if not request.per_line:
        if not numbered or (len(values) <= MAX_CHANNELS and (not count or rest > 1)):
            return None
        numbers = _numbers(head, values, request.markers)
        if len(values) <= MAX_CHANNELS and not _holds_windows(head, numbers, length, count):
            return None
        if count > 1 and not rest and _change(numbers.T, 1) < _CLEARLY_LESS * _change(numbers.T, count):
            raise DataError(
                f"{head.origin.name} has {len(values):,} values on each line, which run on as one signal. If each line "
                f"is one window, give --window {len(values)}. If it is {length:,} samples of {count} channels, as in "
                "x1 y1 x2 y2, give --per-line window."
            )
    if rest or not count:
        raise DataError(
            f"{head.origin.name} seems to have a window on each line, but {len(values):,} values do not make windows "
            f"of {length:,} samples. Give --window the samples of each channel in a line. If a label or a number "
            "stands in the line too, give its column to --target or --ignore."
        )
    return WindowLines(values, tuple(f"channel{i + 1}" for i in range(count)))


def _for_model(head: Block, request: LogRequest) -> WindowLines | None:
    names, needed = head.cells.column_names, request.length * len(request.channels)
    named = any(not re.fullmatch("column[0-9]+", name) for name in request.channels)
    if len(names) < needed or (named and request.finds_channels(names)):
        return None
    values = names
    if len(values) > needed:
        values = [name for name in names if name not in request.sides and not _is_text(head, name)]
    if len(values) == needed + 1:  # A label that is a number, at one end of the line.
        label = min(values[0], values[-1], key=lambda name: len(count_texts(head.cells[name])))
        values = [name for name in values if name != label]
    return WindowLines(values, request.channels) if len(values) == needed else None


def _is_text(head: Block, name: str) -> bool:
    return bool(read_numbers(head.cells[name][:20], decimal=head.origin.decimal).bad.all())


def _numbers(head: Block, names: Sequence[str], markers: Sequence[str]) -> Floats:
    columns = head.cells.slice(0, _LINES_TO_JUDGE_BY).select(names).columns
    return np.column_stack([read_numbers(cells, markers, head.origin.decimal).values for cells in columns])


def _change(series: Floats, lag: int) -> float:
    """The mean size of the change over `lag` steps along the first axis."""
    return float(np.nan_to_num(np.abs(series[lag:] - series[:-lag])).mean())


def _is_smooth(series: Floats, step: int) -> bool:
    """Whether neighbours along the first axis are more alike than values further apart."""
    farther = [_change(series, lag * step) for lag in (2, 3, 4) if lag * step < len(series)]
    return bool(farther) and _change(series, step) < _CLEARLY_LESS * max(farther)


def _holds_windows(head: Block, numbers: Floats, length: int, count: int) -> bool:
    """For numbers [lines, values] that are few enough to be channels: whether time runs along the lines."""
    if len(head) < length:
        return True
    along, down = _is_smooth(numbers.T, count), _is_smooth(numbers, 1)
    if along and down:
        change_along, change_down = _change(numbers.T, count), _change(numbers, 1)
        along, down = 2 * change_along < change_down, 2 * change_down < change_along
    if along == down and not numbers.shape[1] % length:
        raise DataError(
            f"{head.origin.name} has {numbers.shape[1]} values on each line, which may be one window or one sample of "
            f"{numbers.shape[1]} channels. Give --per-line window or --per-line sample."
        )
    return along and not down


def as_samples(block: Block, layout: WindowLines) -> Block:
    """A row for each sample. Each line is a take, and its other cells stand beside all its samples."""
    count, lines = len(layout.channels), len(block)
    length = len(layout.values) // count
    columns = block.cells.select(layout.values).columns
    if len({cells.type for cells in columns}) > 1:
        columns = [as_text(cells) for cells in columns]
    by_line = (np.arange(lines)[:, None] + lines * np.arange(length)).ravel()
    channels = [
        pa.chunked_array([chunk for cells in columns[i::count] for chunk in cells.chunks]).take(by_line)
        for i in range(count)
    ]
    others = block.cells.drop_columns(layout.values)
    beside = [cells.take(np.repeat(np.arange(lines), length)) for cells in others.columns]
    cells = pa.table([*channels, *beside], names=[*layout.channels, *others.column_names])
    skips = [(row * length, skip) for row, skip in skips_by_row(block)]
    skips += [(row * length, Skip(line, "take")) for row, line in enumerate(block.lines.tolist()) if row]
    return with_file_rows(rearranged(block, cells, np.repeat(block.lines, length), skips))
