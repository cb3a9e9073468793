"""The way in, for a table, a log or sounds: bind them to a model's schema, or infer one and load them to train."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from elmedge.applicability import require_applicable
from elmedge.data.bound import Bound
from elmedge.data.formats.block import Block
from elmedge.data.formats.table import Table, add_up
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.plan import TablePlan, TableSpec, Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.infer.side_columns import day_comes_first
from elmedge.data.labels import FILE_GROUP, with_groups
from elmedge.data.logs.arranging import arrange, log_sources
from elmedge.data.logs.bound import BoundLog
from elmedge.data.logs.inference import index_log
from elmedge.data.logs.request import LogRequest
from elmedge.data.signals import WindowStream, with_windows
from elmedge.data.sounds import BoundSounds, index_sounds
from elmedge.data.streams.stream import BlockStream, open_stream
from elmedge.dataset import Dataset, windows_to_search
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.model.schema import Schema, find_name, listed

MOST_CELLS_IN_MEMORY = 16_000_000
MOST_BYTES_IN_MEMORY = 1 << 28


def bind_table(table: Table, schema: Schema, progress: Progress = no_progress) -> Bound:
    """As a model reads it: as sound, as a log, or row by row."""
    return (BoundSounds if table.sounds else BoundLog if schema.window else Bound)(table, schema, progress)


def require_suited(table: Table, roles: Roles, settings: Mapping[str, object]) -> None:
    """Raises DataError for a flag of training that does not apply to this data, or to this task."""
    windows = bool(roles.window or table.sounds)
    require_applicable({**vars(roles), **settings}, roles.task, windows, "flag", bool(table.sounds))
    if table.options.label_from:
        require_applicable(vars(roles), roles.task or "classification", windows, "flag")


def load_dataset(table: Table, roles: Roles, progress: Progress = no_progress) -> tuple[Dataset, Typing]:
    """All the rows or windows in memory, however many there are."""
    table, spec = _prepared(table, roles)
    if table.sounds or roles.window:
        index, typing = _index(table, spec, 0, progress)
        rows = with_windows(index) if table.sounds else with_windows(index).without_recordings()
    else:
        rows, typing = type_blocks(spec, list(table.blocks(progress=progress)))
    return rows, _with_unused(typing, table, spec)


def load_rows(
    table: Table, roles: Roles, seed: int, progress: Progress = no_progress, client: Any = None
) -> tuple[Dataset | BlockStream | WindowStream, Typing]:
    """A stream if the table is large, or if a Dask `client` or a chunk size asks for one; otherwise a Dataset."""
    table, spec = _prepared(table, roles)
    rows: Dataset | BlockStream | WindowStream
    if table.sounds or roles.window:
        index, typing = _index(table, spec, seed, progress)
        rows = with_windows(index) if len(index) <= windows_to_search(typing.schema) else WindowStream(index, seed)
    elif client is not None:
        from elmedge.data.streams.dask_stream import file_passes  # Dask is an extra, and may be absent.

        rows, typing = open_stream(file_passes(table, client), spec, seed, progress)
    elif table.options.chunk_rows is None and (held := _hold(table, progress)) is not None:
        rows, typing = type_blocks(spec, held)
    else:
        rows, typing = open_stream(table, spec, seed, progress)
    pa.default_memory_pool().release_unused()  # Arrow would sit on it, while the fit needs memory too.
    return rows, _with_unused(typing, table, spec)


def _index(table: Table, spec: TableSpec, seed: int, progress: Progress) -> tuple[Dataset, Typing]:
    """The windows to learn from, with everything but their features."""
    index, typing = index_sounds(table, spec.roles) if table.sounds else index_log(table, spec, seed, progress)
    return replace(index, window_given=spec.roles.window not in (None, "auto")), typing


def _prepared(table: Table, roles: Roles) -> tuple[Table, TableSpec]:
    """The table with any groups from its files' names, and a log with a sample in each row; and how to read it."""
    options = table.options
    if roles.group_from:
        table, roles = with_groups(table, roles.group_from), replace(roles, group=FILE_GROUP)
    if roles.window and not table.sounds:
        offered = table.names
        table = arrange(table, LogRequest.for_training(roles, options.missing))
        # Long format loses the columns that are not needed.
        gone = [name for name in offered if name not in table.names]
        ignored = [name for name in roles.ignore if find_name(name, gone) is None]
        unused = [clock.name for clock in log_sources(table)[0].clocks if find_name(clock.name, roles.named) is None]
        ignored += [name for name in unused if any(find_name(name, log.names) is None for log in table.sources)]
        roles = replace(roles, ignore=tuple(ignored))  # Captures with a clock and without one go together.
    spec = TableSpec.of(table.name, table.names, roles, options.missing, not options.no_header)
    day_first = options.day_first
    if day_first is None and spec.roles.time and not roles.window:
        day_first = day_comes_first(table.blocks(), spec.roles.time, is_recording=False)
    by_file = table.files[0].labels is not None or table.files[0].exported
    return table, replace(spec, declared=table.sources[0].declared, labelled_by_file=by_file, day_first=day_first)


def _hold(table: Table, progress: Progress) -> list[Block] | None:
    """The table's blocks, unless they turn out to be too much."""
    held, cells, size = [], 0, 0
    for block in table.blocks(progress=progress):
        held.append(block)
        cells, size = cells + len(block) * block.cells.num_columns, size + block.cells.get_total_buffer_size()
        if cells > MOST_CELLS_IN_MEMORY or size > MOST_BYTES_IN_MEMORY:
            del held, block
            pa.default_memory_pool().release_unused()
            return None
    return held


def type_blocks(spec: TableSpec, held: list[Block]) -> tuple[Dataset, Typing]:
    """The rows of a file or of a DataFrame, typed. `held` is emptied."""
    plan = TablePlan.of(add_up(typing_sample(block, spec.names) for block in held), spec)
    parsed, tally = [], None
    while held:  # Each block's text is let go as its numbers are made.
        block, more = plan.survey(held.pop(0))
        parsed.append(block.cells)
        tally = more if tally is None else plan.checked(tally + more)
    assert tally is not None
    typing = plan.settle(tally)
    dataset = plan.dataset(pa.concat_tables(parsed), typing.schema)
    return dataset, typing.reviewed(dataset)


def _with_unused(typing: Typing, table: Table, spec: TableSpec) -> Typing:
    warnings, known = list(typing.warnings), {*table.names, *spec.roles.ignore}
    for source in table.sources[1:]:
        extra = [name for name in source.names if name not in known and find_name(name, table.names) is None]
        known.update(extra)
        if extra:
            warnings.append(f"{source.origin.name} has {listed(extra)}, which the first file lacks. It is not used.")
    return replace(typing, warnings=tuple(warnings))
