"""Inferring a log's schema, its window's length included, and finding the windows to learn from."""

from dataclasses import replace
from functools import partial

import numpy as np

from elmedge.data.formats.cells import read_numbers, without_unit
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.gaps import Gaps
from elmedge.data.infer.plan import TablePlan, TableSpec, Typing
from elmedge.data.infer.roles import Seconds
from elmedge.data.labels import with_background
from elmedge.data.logs.arranging import log_sources, usual_rate
from elmedge.data.logs.bound import BoundLog
from elmedge.data.logs.channels import channel_warnings, not_channels, require_float32_detail
from elmedge.data.logs.clock_columns import usual_and_longest_step, usual_period
from elmedge.data.logs.window_length import choose_length, event_length, rows_in
from elmedge.data.signals import with_windows
from elmedge.dataset import Dataset
from elmedge.examples.short_events import with_stillness
from elmedge.recipe import Progress
from elmedge.training.rows import sample_of, usable_rows
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MIN_WINDOW, exceeded_window_limit
from elmedge_runtime.model.schema import Column, Windowing, listed

_TRIAL_WINDOWS = 1_500


def index_log(table: Table, spec: TableSpec, seed: int, progress: Progress) -> tuple[Dataset, Typing]:
    def at(length: int, stride: int | None = spec.roles.stride) -> tuple[Dataset, Typing]:
        return _index(table, replace(spec, roles=replace(spec.roles, window=length, stride=stride)), seed, progress)

    def trial_windows(length: int) -> Dataset:
        rows = sample_of(usable_rows(at(length)[0]), _TRIAL_WINDOWS, np.random.default_rng(seed))
        return with_windows(rows).without_recordings()

    asked = spec.roles.window
    if isinstance(asked, int):
        return at(asked)
    if isinstance(asked, Seconds):
        length, reason = rows_in(asked.count, spec.roles.rate or usual_rate(table))
    else:
        shortest, typing = at(MIN_WINDOW, 1)
        length, reason = event_length(shortest) if typing.events_found else choose_length(shortest, trial_windows, seed)
    index, typing = at(length)
    return index, replace(typing, window_reason=reason)


def _index(table: Table, spec: TableSpec, seed: int, progress: Progress) -> tuple[Dataset, Typing]:
    typing, roles = _type_log(table, spec, progress), spec.roles
    schema = with_background(typing.schema, table, roles.background)
    log = BoundLog(table, schema, progress, group=roles.group, in_training=True)
    recorded = log.recorded(roles.weight)
    signal = recorded.recordings.samples[:]
    period, other_rates = usual_period(log.clock_steps, log.window.time) if log.clock_steps else (0.0, [])
    # The step that the log was cut by came from its first rows alone.
    period = period or log.cutter.period or log.window.period
    log.cutter.window = replace(log.cutter.window, period=period)
    columns = tuple(map(_measured, recorded.schema.columns, signal.T))
    schema = replace(recorded.schema, columns=columns, window=replace(log.window, period=period))
    as_recorded = log.as_recorded(recorded)
    recorded = recorded._replace(schema=with_stillness(schema, as_recorded))

    taught = log.to_learn(recorded, np.random.default_rng([seed, 2]))
    index, _ = log.index(recorded, taught)
    warnings = [*typing.warnings, *log.warnings(), *other_rates, *_unlearned(index)]
    warnings += channel_warnings(signal, *log.index(recorded, as_recorded)) if len(as_recorded.ends) else []
    counts = {"learned": len(index), "mixed": log.mixed, "unlabelled": log.unlabelled}
    counts |= {"recordings": log.cutter.recordings}
    counts |= {"shifted_takes": taught.shifted_takes} if taught.shifted_takes else {}
    typing = replace(typing, schema=index.schema, rows=len(signal), warnings=tuple(dict.fromkeys(warnings)))
    return index, replace(typing, windows=counts, notes=tuple(log.notes()), events_found=log.events_found)


def _measured(column: Column, values: Floats) -> Column:
    """With the range of all its rows, since those with no target are in windows too."""
    low, high = (float(str(end.reduce(values))) for end in (np.fmin, np.fmax))
    return replace(column, low=low, high=high, missing=float(np.isnan(values).mean()))


def _type_log(table: Table, spec: TableSpec, progress: Progress) -> Typing:
    """As a table is typed, but with only the columns that can be a signal's channels."""
    roles, logs = spec.roles, log_sources(table)
    assert isinstance(roles.window, int)
    sample = table.total(partial(typing_sample, names=spec.names), "Typing columns", progress)
    plan = TablePlan.of(sample, spec)
    assert sample is not None
    unfit = not_channels(logs, plan.features, bool(roles.horizon))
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
    takes, rate = any(log.has_takes for log in logs), roles.rate or usual_rate(table)
    window = Windowing(roles.window, stride, series, roles.time, rate=rate, takes=takes, horizon=roles.horizon or 0)
    if roles.time:
        period, gap = usual_and_longest_step(table, roles.time)
        window = replace(window, period=period, gap=gap)
    elif roles.rate or any(log.origin.rate for log in logs):
        window = replace(window, period=1 / window.rate)
    schema = replace(typing.schema, columns=tuple(c for c in columns if c.name not in dead), window=window)
    left_out = {**typing.left_out, **dict.fromkeys(dead, "it never changes")}
    return replace(typing, schema=schema, left_out=left_out, warnings=tuple(warnings))


def _unlearned(index: Dataset) -> list[str]:
    classes, length = index.schema.classes, index.schema.shape[1]
    absent = [classes[i] for i in np.flatnonzero(np.bincount(index.strata, minlength=len(classes)) == 0)]
    message = f"No window of {length:,} rows lies wholly within {listed(absent)}, which cannot be learned."
    return [f"{message} Record for longer, or choose a shorter --window."] if absent else []
