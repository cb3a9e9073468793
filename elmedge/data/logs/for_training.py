"""A log's windows for training. Its samples are held once, and windows are cut from them as they are needed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.formats.cells import read_numbers, without_unit
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.gaps import Gaps
from elmedge.data.infer.plan import TablePlan, TableSpec, Typing
from elmedge.data.infer.roles import Seconds
from elmedge.data.infer.side_columns import read_weights
from elmedge.data.logs.arranging import log_sources, usual_rate
from elmedge.data.logs.channels import channel_warnings, not_channels, require_float32_detail
from elmedge.data.logs.clock import step_sums, usual_and_longest_step, usual_period
from elmedge.data.logs.for_model import Cut, LogTable
from elmedge.data.logs.short_events import (
    Gathered,
    Taught,
    windows_as_recorded,
    windows_to_learn,
    with_new_short_classes,
    with_stillness,
)
from elmedge.data.logs.window_length import choose_length, rows_in
from elmedge.data.windows import WindowStream
from elmedge.dataset import Dataset, windows_to_search
from elmedge.examples.takes import Staged
from elmedge.recipe import Progress
from elmedge.training.rows import sample_of, usable_rows
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MIN_WINDOW, exceeded_window_limit
from elmedge_runtime.input.cutting import windows_at
from elmedge_runtime.model.schema import Column, Windowing, listed

_CELLS_AT_ONCE = 1 << 22
_TRIAL_WINDOWS = 1_500


@dataclass(frozen=True, eq=False)
class LogWindows(WindowStream):
    samples: Floats  # [rows, channels] float32

    @property
    def windows_at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // int(np.prod(self.index.schema.shape)))

    @property
    def sample(self) -> Dataset:
        most = windows_to_search(self.index.schema)
        return self.cut(sample_of(usable_rows(self.index), most, np.random.default_rng(self.seed)))

    def cut(self, rows: Dataset) -> Dataset:
        assert rows.ends is not None
        window = cast(Windowing, rows.schema.window)
        return replace(rows, features=windows_at(self.samples, rows.ends - window.horizon, window.length))


def load_log(table: Table, spec: TableSpec, seed: int, progress: Progress) -> tuple[LogWindows, Typing]:
    def load(length: int, stride: int | None = spec.roles.stride) -> tuple[LogWindows, Typing]:
        return _load(table, replace(spec, roles=replace(spec.roles, window=length, stride=stride)), seed, progress)

    def trial_windows(length: int) -> Dataset:
        log = load(length)[0]
        index = replace(log.index, recordings=None)
        return log.cut(sample_of(usable_rows(index), _TRIAL_WINDOWS, np.random.default_rng(seed)))

    asked = spec.roles.window
    if isinstance(asked, int):
        return load(asked)
    if isinstance(asked, Seconds):
        length, reason = rows_in(asked.count, usual_rate(table))
    else:
        length, reason = choose_length(load(MIN_WINDOW, 1)[0].index, trial_windows, seed)
    log, typing = load(length)
    return log, replace(typing, window_reason=reason)


def _load(table: Table, spec: TableSpec, seed: int, progress: Progress) -> tuple[LogWindows, Typing]:
    typing, roles = _type_log(table, spec, progress), spec.roles
    log = LogTable(table, typing.schema, progress)
    gathered, parts, owners, row_weights, steps = Gathered(), [], _Owners(), [], []
    for cut, windows in log.labelled_cuts(roles.weight):
        names = log.names_in(cut.block, roles.group or log.window.series)
        names = _take_names(cut) if names is None else names
        owners.add(gathered.rows, names)
        if cut.times is not None:
            steps.append(step_sums(cut.times, names, log.window.gap))
        if roles.weight:
            row_weights.append(read_weights(cut.block, roles.weight))
        ends = gathered.rows + np.asarray(windows.ends) - cut.before
        parts.append(replace(windows, features=np.empty((len(ends), 0)), ends=ends))
        gathered.add(cut.samples, cut.codes, cut.places)
    pa.default_memory_pool().release_unused()
    if not parts:
        log.require_windows()

    recordings, schema = gathered.recordings(), parts[-1].schema
    del gathered
    signal = recordings.samples[:]
    columns = tuple(map(_measured, schema.columns, signal.T))
    period, other_rates = usual_period(steps, log.window.time) if steps else (0.0, [])
    # The step that the log was cut by came from its first rows alone.
    log.cutter.window = replace(log.window, period=period or log.cutter.period or log.window.period)
    schema = replace(schema, columns=columns, window=log.cutter.window)
    ends, targets = (np.concatenate([getattr(part, name) for part in parts]) for name in ("ends", "targets"))
    recorded = taught = Taught(Staged(recordings), ends, targets)
    if schema.task == "classification":
        schema = with_new_short_classes(schema.with_background(roles.background), recordings)
    if schema.events.short:
        recorded = windows_as_recorded(schema, recordings)
        taught = windows_to_learn(schema, recordings, np.random.default_rng([seed, 2]))
        log.note_short_events(schema, recordings)
    if (
        not schema.events.short
        or not len(taught.ends)
        or 2 * np.max(recordings.stops - recordings.starts) < log.window.length
    ):
        log.require_labelled_windows()
    if schema.events.short and len(recorded.ends):
        schema = with_stillness(schema, recorded)

    def indexed(windows: Taught) -> tuple[Dataset, list[object]]:
        rows = windows.staged.source_rows(windows.ends)
        groups, names = pd.factorize(owners.at(rows), use_na_sentinel=False)
        weights = np.concatenate(row_weights)[rows] if roles.weight else None
        features = np.empty((len(rows), 0))
        return Dataset(schema, features, windows.targets, weights, groups, ends=windows.ends), list(names)

    index = replace(indexed(taught)[0], recordings=taught.staged.recordings if schema.classes else None)
    warnings = [*typing.warnings, *log.warnings(), *other_rates, *_unlearned(index, log)]
    warnings += channel_warnings(recorded.staged.recordings.samples[:], *indexed(recorded))
    typing = replace(typing, schema=schema, rows=len(signal), warnings=tuple(dict.fromkeys(warnings)))
    counts = _counts(index, log) | ({"shifted_takes": taught.shifted_takes} if taught.shifted_takes else {})
    return LogWindows(taught.staged.recordings.samples[:], index=index, seed=seed), replace(typing, windows=counts)


class _Owners:
    """The group of each of a log's rows, kept for each run of one."""

    def __init__(self) -> None:
        self._starts, self._names = list[Ints](), list[Array]()

    def add(self, before: int, names: Array) -> None:
        starts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
        self._starts.append(before + starts)
        self._names.append(names[starts])

    def at(self, rows: Ints) -> Array:
        return np.asarray(np.concatenate(self._names)[np.searchsorted(np.concatenate(self._starts), rows, "right") - 1])


def _take_names(cut: Cut) -> Array:
    """What messages call the recording of each row [n]: its file, and after the file's first take, which take."""
    file, (takes, places) = cut.block.origin.name, np.unique(cut.takes, return_inverse=True)
    return np.array([f"{file}, take {take + 1}" if take else file for take in takes], object)[places]


def _measured(column: Column, values: Floats) -> Column:
    """With the range of all its rows, since those with no target are in windows too."""
    low, high = (float(str(end.reduce(values))) for end in (np.fmin, np.fmax))
    return replace(column, low=low, high=high, missing=float(np.isnan(values).mean()))


def _type_log(table: Table, spec: TableSpec, progress: Progress) -> Typing:
    """As a table is typed, but with only the columns that can be a signal's channels."""
    roles, logs = spec.roles, log_sources(table)
    assert isinstance(roles.window, int)
    if roles.categorical:
        raise DataError("A window's channels are numbers, so --categorical cannot go with --window. Use --ignore.")
    sample = table.total(partial(typing_sample, names=spec.names), "Typing columns", progress)
    plan = TablePlan.of(sample, spec)
    assert sample is not None
    unfit = not_channels(logs, plan.features)
    kinds = {name: kind for name, kind in plan.features.kinds.items() if name not in unfit}
    for name in kinds:
        cells = without_unit(sample.cells[name], plan.features.units.get(name, ""))
        require_float32_detail(name, read_numbers(cells, spec.markers).values)
    plan = replace(plan, features=replace(plan.features, kinds=kinds, left_out={**plan.features.left_out, **unfit}))
    # A device that gives a window on each line answers one buffer after another.
    stride = roles.stride or (roles.window if all(log.has_window_lines for log in logs) else max(1, roles.window // 4))
    # Each row of a forecast is wanted, and a longer stride could keep to one time of day.
    stride = roles.stride or 1 if roles.horizon else stride
    series = roles.series or (None if roles.group_from else roles.group)
    if excess := exceeded_window_limit(len(kinds) + len(roles.targets if roles.horizon else ()), roles.window, stride):
        raise DataError(f"The model would have {excess}.")

    tally = table.total(lambda block: plan.survey(block)[1], "Surveying", progress)
    assert tally is not None
    # Rows with no target are not dropped, and the pass that cuts the windows tells of every other gap.
    typing = plan.settle(replace(tally, gaps=Gaps()))
    columns, warnings = typing.schema.columns, list(typing.warnings)
    dead = [column.name for column in columns if column.low == column.high and column.name not in roles.include]
    if roles.background:
        typing = replace(typing, task_reason="--background names a class")
    if roles.horizon:
        typing = replace(typing, task_reason="--horizon forecasts a number")
        columns += tuple(Column(name, "numeric", unit=plan.targets.units.get(name, "")) for name in roles.targets)
    if len(dead) == len(columns):
        raise DataError(f"No channel ever changes ({listed(dead)}), so there is no signal to learn from.")
    if dead:
        warnings.append(
            f"These channels never change, as if their sensors were dead, and are left out: {listed(dead)}."
        )
    takes = any(log.has_takes for log in logs)
    window = Windowing(
        roles.window, stride, series, roles.time, rate=usual_rate(table), takes=takes, horizon=roles.horizon or 0
    )
    if roles.time:
        period, gap = usual_and_longest_step(table, roles.time)
        window = replace(window, period=period, gap=gap)
    elif any(log.origin.rate for log in logs):
        window = replace(window, period=1 / window.rate)
    schema = replace(typing.schema, columns=tuple(c for c in columns if c.name not in dead), window=window)
    left_out = {**typing.left_out, **dict.fromkeys(dead, "it never changes")}
    return replace(typing, schema=schema, left_out=left_out, warnings=tuple(warnings))


def _unlearned(index: Dataset, log: LogTable) -> list[str]:
    classes = index.schema.classes
    absent = [classes[i] for i in np.flatnonzero(np.bincount(index.strata, minlength=len(classes)) == 0)]
    message = f"No window of {log.window.length:,} rows lies wholly within {listed(absent)}, which cannot be learned."
    return [f"{message} Record for longer, or choose a shorter --window."] if absent else []


def _counts(index: Dataset, log: LogTable) -> dict[str, int]:
    used = {"learned": len(index), "mixed": log.mixed, "unlabelled": log.unlabelled}
    return used | {"recordings": log.cutter.recordings}
