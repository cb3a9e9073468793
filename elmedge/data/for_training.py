"""A table's rows for training: held in memory if they are few enough, and otherwise as a stream."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from elmedge.applicability import require_applicable
from elmedge.data.formats.block import Block
from elmedge.data.formats.labels import FILE_GROUP, with_groups
from elmedge.data.formats.table import Table, add_up
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.plan import TablePlan, TableSpec, Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.infer.side_columns import day_comes_first
from elmedge.data.logs.arranging import arrange
from elmedge.data.logs.for_training import LogWindows, load_log
from elmedge.data.logs.request import LogRequest
from elmedge.data.sounds.for_training import ClipWindows, load_sounds
from elmedge.data.streams.stream import BlockStream, Passes, open_stream
from elmedge.dataset import Dataset, windows_to_search
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.model.schema import find_name, listed

MOST_CELLS_IN_MEMORY = 16_000_000
MOST_BYTES_IN_MEMORY = 1 << 28


def load_dataset(table: Table, roles: Roles, progress: Progress = no_progress) -> tuple[Dataset, Typing]:
    """All the rows in memory, however many there are."""
    table, spec = _prepared(table, roles)
    if table.sounds:
        clips, typing = load_sounds(table, spec, 0)
        return clips.cut(clips.index), typing
    if roles.window:
        log, typing = load_log(table, spec, 0, progress)
        return log.cut(replace(log.index, recordings=None)), _with_unused(typing, table, spec)
    dataset, typing = type_blocks(spec, list(table.blocks(progress=progress)))
    return dataset, _with_unused(typing, table, spec)


def load_rows(
    table: Table, roles: Roles, seed: int, progress: Progress = no_progress, client: Any = None
) -> tuple[Dataset | BlockStream | LogWindows | ClipWindows, Typing]:
    """A stream if the table is large, or if a Dask `client` or a chunk size asks for one; otherwise a Dataset."""
    table, spec = _prepared(table, roles)
    if table.sounds:
        clips, typing = load_sounds(table, spec, seed)
        return clips.cut(clips.index) if clips.n_rows <= windows_to_search(typing.schema) else clips, typing
    if roles.window:
        log, typing = load_log(table, spec, seed, progress)
        few = log.n_rows <= windows_to_search(typing.schema)
        return log.cut(log.index) if few else log, _with_unused(typing, table, spec)
    passes: Passes = table
    if client is not None:
        from elmedge.data.streams.dask_passes import file_passes  # Dask is an extra, and may be absent.

        passes = file_passes(table, client)
    elif table.options.chunk_rows is None and (held := _hold(table, progress)) is not None:
        dataset, typing = type_blocks(spec, held)
        return dataset, _with_unused(typing, table, spec)
    stream, typing = open_stream(passes, spec, seed, progress)
    pa.default_memory_pool().release_unused()  # Arrow would sit on it, while the fit needs memory too.
    return stream, _with_unused(typing, table, spec)


def _prepared(table: Table, roles: Roles) -> tuple[Table, TableSpec]:
    """The table with any groups from its files' names, and a log with a sample in each row; and how to read it."""
    options = table.options
    require_applicable(vars(roles), None, bool(roles.window or table.sounds), "flag", bool(table.sounds))
    if roles.group_from:
        table, roles = with_groups(table, roles.group_from), replace(roles, group=FILE_GROUP)
    if table.sounds:
        return table, TableSpec.of(table.name, table.names, roles, (), True)
    if roles.window:
        offered = table.names
        table = arrange(table, LogRequest.for_training(roles, options.missing))
        # Long format loses the columns that are not needed.
        gone = [name for name in offered if name not in table.names]
        roles = replace(roles, ignore=tuple(name for name in roles.ignore if find_name(name, gone) is None))
    spec = TableSpec.of(table.name, table.names, roles, options.missing, not options.no_header)
    day_first = options.day_first
    if day_first is None and spec.roles.time and not roles.window:
        day_first = day_comes_first(table.blocks(), spec.roles.time, is_recording=False)
    by_file = bool(options.label_from) or table.files[0].exported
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
