"""Opening a command's data, with the reader's notes and warnings printed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from elmedge.cli.console import note, progress_bar, warn
from elmedge.data.for_model import ModelTable
from elmedge.data.for_training import load_dataset
from elmedge.data.formats.labels import with_labels
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import Table, open_table
from elmedge.data.infer.plan import Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.logs.for_model import bind_table
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.model.schema import Schema, find_name

_MOST_NOTES = 6


@contextmanager
def open_data(
    data: Sequence[str], reading: ReadOptions, expected: Sequence[str], targets: Sequence[str]
) -> Iterator[Table]:
    """With --label-from, the first of the `targets` is made from the files' names."""
    with open_table(data, reading, expected) as table:
        for message in table.notes[:_MOST_NOTES]:
            note(message)
        if len(table.notes) > _MOST_NOTES:
            note(f"There are {len(table.notes) - _MOST_NOTES:,} more such notes, on later files.")
        yield with_labels(table, targets[0]) if targets else table


@contextmanager
def open_for_model(
    data: Sequence[str], reading: ReadOptions, schema: Schema, progress: Progress = no_progress
) -> Iterator[ModelTable]:
    """DATA bound to a model's columns. Its `datasets()` gives blocks of features and targets."""
    with open_data(data, reading, schema.names + schema.targets, schema.targets) as table:
        bound = bind_table(table, schema, progress)
        yield bound
        for message in bound.warnings():
            warn(message)


def load_training_data(
    data: Sequence[str], reading: ReadOptions, roles: Roles, unlabelled: bool = False
) -> tuple[Dataset, Typing]:
    """All of DATA's rows in memory, typed as `train` types them. If `unlabelled` allows it, they may have no target."""
    with open_data(data, reading, roles.named, roles.targets) as table, progress_bar() as progress:
        if unlabelled and find_name(roles.targets[0], table.names) is None:
            roles = replace(roles, targets=(), task="anomaly")
        dataset, typing = load_dataset(table, roles, progress)
    for message in typing.warnings:
        warn(message)
    return dataset, typing
