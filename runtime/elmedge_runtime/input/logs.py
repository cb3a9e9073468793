"""From the windows or the log that a caller has, to windows [n, channels, length] in raw units."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any, cast

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.input.cutting import LEAST_TAKE, Cutter, clock_steps, padded, windows_at
from elmedge_runtime.input.rows import Batch, CellError, RowReader, to_features
from elmedge_runtime.input.sound import as_fractions, is_wav
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.schema import (
    Schema,
    Windowing,
    category_text,
    find_name,
    listed,
    marker_numbers,
    parse_number,
)

_BLOCK_CELLS = 1 << 18
DATE_AND_TIME = (
    r"(?P<date>[^:]*?)(?:(?:^|[ ,_T-]+)(?P<hours>[0-2]?[0-9]):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-6][0-9](?:[.,:][0-9]+)?))? ?(?P<half>[AaPp][Mm])? ?(?:[A-Z]{1,4})?(?:[+-][0-9:]{2,5})?)?"
)
"""Parts a cell into a date, in any spelling, and a time of day. Either may be absent. Arrow takes this pattern too."""
_CLOCK_NAME = re.compile(r"(?i)^(?!.*(?:remain|left|timer|life|to_)).*(?:time|date|millis|micros|zeit)|^(?-i:ts?|ms)$")
_STEPS_TO_SHOW_ORDER = 5
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
NOT_A_TIME = "is not a time. Every row needs a number, a time of day, or a date such as 2024-01-31 14:05:00."


class WindowReader(RowReader):
    """Three axes are windows. Anything that a table's model takes as rows is a log, with a sample in each row."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._window = cast(Windowing, schema.window)

    def read(self, rows: Any) -> tuple[int, Iterator[Batch]]:
        if isinstance(rows, Batch):
            return super().read(rows)
        rows = as_samples(self._schema, rows)
        step = max(1, _BLOCK_CELLS // (len(self._schema.columns) * self._window.length))
        if np.ndim(rows[0]) == 2 if isinstance(rows, (list, tuple)) and rows else getattr(rows, "ndim", 0) == 3:
            return len(rows), (self.from_rows(rows[i : i + step], i) for i in range(0, len(rows), step))
        samples, (ends, cutter) = to_features(self._schema, rows), self.ends(rows)
        if len(samples) and not len(ends):
            raise DataError(cutter.why_none())
        for message in cutter.warnings():
            warnings.warn(message, DataWarning, stacklevel=4)
        places, length = cutter.end_places, self._window.length
        parts = (slice(start, start + step) for start in range(0, len(ends), step))
        return len(ends), (Batch(at.start, windows_at(samples, ends[at], length, places[at]), {}) for at in parts)

    def ends(self, log: Any) -> tuple[Ints, Cutter]:
        cutter, log = Cutter(self._window, shortest_take(self._schema)), as_samples(self._schema, log)
        return cutter.ends(len(log), *read_sides(self._window, *side_cells(self._window, log)), closes=True), cutter

    def from_rows(self, rows: Any, start: int = 0) -> Batch:
        return Batch(start, as_windows(self._schema, rows), {})


def shortest_take(schema: Schema) -> int:
    """The fewest rows that a recording needs for an answer. Sound and short events are padded, as in training."""
    if mel_of(schema):
        return 1
    return math.ceil(schema.shape[1] * (LEAST_TAKE if schema.events.short else 1))


def takes_as_sound(schema: Schema, source: io.BufferedReader) -> bool:
    """Whether the model is for sound; or else is for one channel at a known rate, and is given WAV."""
    window = schema.window
    return bool(mel_of(schema) or (window and window.rate and len(schema.columns) == 1 and is_wav(source)))


def as_samples(schema: Schema, given: Any) -> Any:
    """Sound as fractions of full scale, and with one axis as a log. Anything else stays."""
    if not mel_of(schema):
        return given
    samples = as_fractions(given)
    is_flat = isinstance(samples, (list, tuple, np.ndarray)) and len(samples) and np.isscalar(samples[0])
    return np.asanyarray(samples)[:, None] if is_flat else samples


def as_windows(schema: Schema, given: Any) -> Floats:
    """Windows [n, channels, length] in float64, checked against the schema. Short takes are padded."""
    needed = (
        f"The model needs windows of {schema.shape[0]} channels ({listed(schema.names)}) by {schema.shape[1]} samples"
    )
    if mel_of(schema):
        given = as_fractions(given)
        given = [np.atleast_2d(window) for window in given] if isinstance(given, (list, tuple)) else given
    try:
        windows = np.ma.filled(np.ma.array(given, dtype=np.float64, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{needed}, all numbers ({error}). For one sample at a time, use stream().") from None
    if windows.shape[1:-1] == schema.shape[:1] and shortest_take(schema) <= windows.shape[2] < schema.shape[1]:
        windows = padded(windows.T, schema.shape[1]).T
    if windows.shape[1:] != schema.shape:
        advice = " Swap the last two axes." if windows.shape[:0:-1] == schema.shape else ""
        raise DataError(f"{needed}, and each of these has shape {windows.shape[1:]}.{advice}")
    if np.isinf(windows).any():
        raise DataError("A window holds infinity. Give NaN for a sample that is missing.")
    for marker in marker_numbers(schema.missing_markers):
        windows[windows == marker] = np.nan
    return np.asarray(windows)


def side_cells(window: Windowing, log: Any) -> list[Sequence[Any] | None]:
    """The cells of a log's series and time columns, each None if it has no such column."""
    records = isinstance(log, (list, tuple)) and bool(log) and all(isinstance(row, Mapping) for row in log)
    keys = list(log[0] if records else log.columns if hasattr(log, "columns") else _field_names(log))
    found = (name and find_name(name, [str(key) for key in keys]) for name in (window.series, window.time))
    chosen = [keys[at] if isinstance(at, int) else None for at in found]
    return [None if key is None else [row.get(key) for row in log] if records else list(log[key]) for key in chosen]


def _field_names(log: Any) -> Sequence[str]:
    return (log.dtype.names or ()) if isinstance(log, np.ndarray) else ()


def read_sides(
    window: Windowing, series: Sequence[Any] | None, times: Sequence[Any] | None
) -> tuple[Sequence[object] | None, Floats | None]:
    """Cells of the series and time columns, as a Cutter takes them."""
    names = None if series is None else [category_text(cell) for cell in series]
    return names, None if times is None else np.array([_time(window, *pair) for pair in enumerate(times)], float)


class OrderCheck:
    """Refuses a log that is newest first, by a clock that the model does not use. Lines can only be read forwards."""

    def __init__(self, schema: Schema, names: Sequence[str], used: Sequence[int]) -> None:
        self._window, self._names = schema.window, names
        spare = [i for i in range(len(names)) if i not in used and schema.window and not schema.window.time]
        self._times: dict[int, list[tuple[float, float]]] = {i: [] for i in spare if _CLOCK_NAME.search(names[i])}

    def see(self, cells: Sequence[str]) -> None:
        for i, times in list(self._times.items()):
            with suppress(CellError, IndexError):
                if (time := _time(cast(Windowing, self._window), 0, cells[i])) not in times[-1:]:
                    times.append(time)
            if len(times) > _STEPS_TO_SHOW_ORDER:
                del self._times[i]
                if (clock_steps(np.array(times), math.nan)[1:] < 0).all():
                    raise DataError(
                        f"{self._names[i]!r} falls, so the rows are newest first. Reverse them, or use `elmedge "
                        "predict`, which does."
                    )


def _time(window: Windowing, row: int, cell: Any) -> tuple[float, float]:
    """A number as it is, a date as seconds since 1970, and a time of day as seconds since midnight.

    It is read with the day first and with the month first, since one row cannot tell which a date has.
    """
    moment = cell.astype("datetime64[us]").item() if isinstance(cell, np.datetime64) else cell
    with suppress(ValueError):
        if isinstance(moment, str) and re.match(r"\s*\d{4}-", moment):
            moment = datetime.fromisoformat(moment.strip().replace("Z", "+00:00"))
        if isinstance(moment, datetime):
            moment = (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()
    with suppress(ValueError):
        if not math.isnan(time := parse_number(moment)):
            return time, time
    parts = re.fullmatch(DATE_AND_TIME, str(moment).strip())
    if not parts or not (parts["hours"] or _midnights(parts["date"])):
        raise CellError(row, cell, f"column {window.time!r}: {cell!r} {NOT_A_TIME}")
    hours, half = int(parts["hours"] or 0), (parts["half"] or "").lower()
    if half:
        hours = hours % 12 + (12 if half == "pm" else 0)
    seconds = 3600 * hours + 60 * int(parts["minutes"] or 0) + float(re.sub("[,:]", ".", parts["seconds"] or "0"))
    day_first, month_first = _midnights(parts["date"]) or (0.0, 0.0)
    return day_first + seconds, month_first + seconds


@lru_cache(maxsize=16)
def _midnights(date: str) -> tuple[float, float] | None:
    """A date's start by both readings, with NaN for one that is impossible. None if it is no date."""

    def read(*forms: str) -> float:
        for form in (*forms, *_PLAIN_DATES):
            with suppress(ValueError):
                return datetime.strptime(re.sub(r"[-/., ]+", " ", date), form).replace(tzinfo=timezone.utc).timestamp()
        return math.nan

    readings = read("%d %m %Y", "%d %m %y"), read("%m %d %Y", "%m %d %y")
    return None if all(map(math.isnan, readings)) else readings
