"""A table's rows for training: held in memory if they are few enough, and otherwise as a stream."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.table import Table, add_up
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.plan import TablePlan, TableSpec, Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.logs.for_training import LogWindows, load_log
from elmedge.data.streams.stream import BlockStream, Passes, open_stream
from elmedge.dataset import Dataset, windows_to_search
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.model.schema import find_name, listed

MOST_CELLS_IN_MEMORY = 16_000_000
MOST_BYTES_IN_MEMORY = 1 << 28


def load_dataset(table: Table, roles: Roles, progress: Progress = no_progress) -> tuple[Dataset, Typing]:
    """All the rows in memory, however many there are."""
    spec = _spec(table, roles)
    if roles.window:
        log, typing = load_log(table, spec, 0, progress)
        return log.cut(log.index), _with_unused(typing, table, spec)
    dataset, typing = type_blocks(spec, list(table.blocks(progress=progress)))
    return dataset, _with_unused(typing, table, spec)


def load_rows(
    table: Table, roles: Roles, seed: int, progress: Progress = no_progress, client: Any = None
) -> tuple[Dataset | BlockStream | LogWindows, Typing]:
    """A stream if the table is large, or if a Dask `client` or a chunk size asks for one; otherwise a Dataset."""
    spec = _spec(table, roles)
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
    pa.default_memory_pool().release_unused()  # Arrow would sit on it, while the fit takes memory of its own.
    return stream, _with_unused(typing, table, spec)


def _spec(table: Table, roles: Roles) -> TableSpec:
    spec = TableSpec.of(table.name, table.names, roles, table.options.missing, not table.options.no_header)
    return replace(spec, declared=table.sources[0].declared, labelled_by_file=bool(table.options.label_from))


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
