"""Logs whose rows take turns: among devices, or among the quantities of a historian's long format."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.formats.block import Block, Skip
from elmedge.data.formats.cells import as_codes, count_texts, trimmed
from elmedge.data.infer.meanings import words_in
from elmedge.data.logs.clock_columns import as_numbers, clock_values
from elmedge.data.logs.reordering import rearranged, skips_by_row, with_file_rows
from elmedge.data.logs.request import LogRequest
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_CHANNELS
from elmedge_runtime.model.schema import category_text, fold, listed

_QUANTITY = re.compile(
    r"tag(?:name|id)?|sensor|metric|name|variable|channel|signal|field|param(?:eter)?|quantity|topic|entity|"
    r"measure(?:ment)?|key|axis|point|item|type"
)
_VALUE = re.compile(r"val(?:ue)?|reading|measurement|result|state|wert|valor|valeur")
_DEVICE = re.compile(r"dev(?:ice)?|node|machine|board|mote|station|asset|mac|addr(?:ess)?|imu|sensor|id|subject")


class LongFormat(NamedTuple):
    tags: str
    """The column that names each row's quantity."""
    values: list[str]

    def channel(self, tag: str, value: str) -> str:
        return tag if len(self.values) == 1 else f"{tag} {value}"


def _named_like(pattern: re.Pattern[str], name: str) -> bool:
    return any(map(pattern.fullmatch, words_in(name)))


def _codes(block: Block, name: str) -> Ints:
    return np.asarray(as_codes(trimmed(block.cells[name])).indices, np.int64)


def _is_numeric(block: Block, name: str, markers: Sequence[str]) -> bool:
    return as_numbers(block, name, markers) is not None


def find_long_format(head: Block, request: LogRequest, free: Sequence[str]) -> LongFormat | None:
    """How the rows name their quantities, if they do. The `free` columns are neither clocks nor spoken for."""
    if request.channels and request.finds_channels(head.cells.column_names):
        return None
    if request.channels or request.channels_from:
        keys = [request.channels_from] if request.channels_from else list(free)
    else:
        keys = [name for name in free if _named_like(_QUANTITY, name)]
    layouts = []
    for tags in keys:
        others = [name for name in [*free, *request.included] if name != tags]
        numeric = [name for name in others if _is_numeric(head, name, request.markers)]
        values = [name for name in numeric if _named_like(_VALUE, name)][:1]
        layout = LongFormat(tags, values or numeric)
        found = count_texts(trimmed(head.cells[tags]))
        if request.channels:
            offered = {fold(layout.channel(category_text(tag) or "", name)) for tag in found for name in layout.values}
            fits = not offered.isdisjoint(map(fold, request.channels))
        elif request.channels_from:
            fits = bool(layout.values)
        else:
            # "value" beside other measurements is one channel among them, and "device_name" names no quantity.
            alone = all(name in values or len(count_texts(head.cells[name])) <= 5 for name in numeric)
            is_device = any(map(_DEVICE.fullmatch, set(words_in(tags)) - {"sensor", "id"}))
            fits = bool(values) and alone and not is_device and len(found) <= len(head) / 4
        if fits:
            layouts.append((len(found), layout))
    return max(layouts, key=lambda pair: pair[0])[1] if layouts else None


def as_channels(block: Block, layout: LongFormat, request: LogRequest, clock: str | None) -> Block:
    """A row for each time, with a column for each quantity. One that was not logged at that time is missing."""
    encoded = as_codes(trimmed(block.cells[layout.tags]))
    spellings = [category_text(tag) or "" for tag in encoded.dictionary.to_pylist()]
    # "Temp" joins "temp". T and t may well be two quantities.
    codes = pd.factorize(np.array([fold(tag) if len(tag) > 1 else tag for tag in spellings], object))[0]
    tags, names = codes[np.asarray(encoded.indices)], [spellings[i] for i in np.unique(codes, return_index=True)[1]]
    if len(names) > MAX_CHANNELS and not request.channels:
        raise DataError(
            f"{block.origin.name} has {len(names):,} quantities in {layout.tags!r}, and the limit is {MAX_CHANNELS} "
            "channels. Export fewer of them."
        )
    times = clock_values(block, clock)[0] if clock else np.zeros(len(block))
    series = _codes(block, request.series) if request.series else np.zeros(len(block), np.int64)
    order, skips = np.arange(len(block)), skips_by_row(block)
    if np.count_nonzero(np.diff(tags)) < len(block) / 8:  # All of one quantity, then all of the next.
        order = np.lexsort((pd.Series(tags).groupby([series, tags]).cumcount(), times, series))
        skips = [(len(block), skip) for _, skip in skips if skip.cause != "take"]
    # Quantities that are polled in turn each have a different time, and then only a repeated tag starts a row.
    new_time = np.diff(times[order], prepend=np.nan) != 0
    starts = (np.diff(series[order], prepend=-1) != 0) | (new_time & (new_time.mean() < 0.75))
    rows = _rows_of(tags[order].tolist(), starts.tolist())
    firsts = order[np.flatnonzero(np.diff(rows, prepend=-1))]

    columns = {name: block.cells[name].take(firsts) for name in dict.fromkeys([clock, *request.sides]) if name}
    for code, tag in enumerate(names):
        places, has_tag = np.full(len(firsts), -1), tags[order] == code
        places[rows[has_tag]] = order[has_tag]
        for value in layout.values if tag else ():
            name = layout.channel(tag, value)
            if name in columns:
                raise DataError(f"{block.origin.name} has {name!r} as a column and in {layout.tags!r}. Rename one.")
            columns[name] = block.cells[value].take(pa.array(places, mask=places < 0))
    new_rows = np.append(rows, len(firsts))
    return rearranged(block, pa.table(columns), block.lines[firsts], [(int(new_rows[at]), skip) for at, skip in skips])


def _rows_of(tags: Sequence[int], starts: Sequence[bool]) -> Ints:
    """Each reading's new row [n]. A row ends where `starts` says, or where a tag comes again."""
    rows, row, seen = [], -1, set[int]()
    for tag, start in zip(tags, starts, strict=True):
        if start or tag in seen:
            row, seen = row + 1, set()
        seen.add(tag)
        rows.append(row)
    return np.array(rows, np.int64)


def takes_turns(block: Block, name: str, length: int) -> bool:
    """Whether the column's values come again and again, in runs too short for a window."""
    codes = _codes(block, name)
    runs = np.diff(np.flatnonzero(np.diff(codes, prepend=-1, append=-1)))
    return bool(len(runs) >= 3 * (codes.max() + 1) and np.median(runs) < length)


def find_devices(head: Block, request: LogRequest, free: Sequence[str], clock: str | None) -> str | None:
    """The column that names devices whose rows take turns. Training refuses to guess what they are."""
    if request.series:
        return request.series if takes_turns(head, request.series, request.length) else None
    times = clock_values(head, clock)[0] if clock else None
    for name in free:
        if len(count_texts(head.cells[name][:1_000])) > min(len(head), 1_000) / 4:
            continue
        named, numeric = _named_like(_DEVICE, name), _is_numeric(head, name, request.markers)
        may_be_key = named or not numeric or name in head.cells.column_names[:2]
        if not may_be_key or not takes_turns(head, name, request.length):
            continue
        codes = _codes(head, name)
        others = [clock_values(head, other, request.markers)[0] for other in free if other != name]
        # Each device may have a clock that only looks like one once the devices are apart.
        overlap = any(_overlap_in_time(codes, values) for values in (others if times is None else [times]))
        apart = any(_levels_differ(codes, values) for values in others)
        certain = overlap and (named or apart or not numeric)
        in_rotation = np.mean(np.diff(codes) != 0) > 0.9 and codes.max() < 6  # Not the days of the week.
        likely = named or (not numeric and (apart or in_rotation))
        if request.channels and certain:
            return name
        if not request.channels and (certain or (name not in request.ignored and likely)):
            found = listed(list(count_texts(trimmed(head.cells[name]))), 4)
            raise DataError(
                f"{head.origin.name}: the rows take turns among the values of {name!r} ({found}), so a window would "
                f"mix them. If these are devices, to be read as separate recordings, give --series {name!r}. If they "
                f"are quantities measured on one thing, give --channels-from {name!r}."
                + ("" if certain else f" If they are neither, give --ignore {name!r}.")
            )
    return None


def _steps_within(codes: Ints, values: Floats) -> Floats:
    """[n], each value less the one before it that has the same code."""
    return np.asarray(pd.Series(values).groupby(codes).diff(), float)


def _overlap_in_time(codes: Ints, times: Floats) -> bool:
    """Whether the clock moves on for each code, but often not from one code to the next."""
    between = np.diff(times)[np.diff(codes) != 0]
    return bool(np.mean(between <= 0) > 0.25 and np.mean(_steps_within(codes, times) > 0) > 0.9)


def _levels_differ(codes: Ints, values: Floats) -> bool:
    """Whether a value is nearer to the last with the same code than to the row before it."""
    within, between = np.abs(_steps_within(codes, values)), np.abs(np.diff(values))
    return bool(np.mean(np.diff(codes) != 0) > 0.4 and np.nansum(within) < 0.75 * np.nansum(between))


def by_device(block: Block, name: str) -> Block:
    """Each device's rows together, as a take. A skipped line may have been any device's, so it ends them all."""
    skips, codes = skips_by_row(block), _codes(block, name)
    stretches = np.searchsorted([row for row, _ in skips], np.arange(len(block)), "right")
    order = np.lexsort((codes, stretches))
    lines = block.lines[order]
    skips += [(row, Skip(int(lines[row]), "take")) for row in (np.flatnonzero(np.diff(codes[order])) + 1).tolist()]
    return with_file_rows(rearranged(block, block.cells.take(order), lines, skips))
