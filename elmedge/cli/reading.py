"""Opening a command's data, with the reader's notes and warnings printed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import click

from elmedge.applicability import require_applicable
from elmedge.cli.console import note, progress_bar, warn
from elmedge.data.bound import Bound
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import Table, open_table
from elmedge.data.infer.plan import Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import doubts_about_labels, with_labels
from elmedge.data.loading import bind_table, load_dataset
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Label, Schema, Task, find_name

_MOST_NOTES = 6


@contextmanager
def open_data(data: Sequence[str], reading: ReadOptions, reader: Roles | Schema) -> Iterator[Table]:
    """For training or for a model. Labels that come with the files, or from their names, become its first target."""
    if isinstance(reader, Roles):
        expected, background, rate = reader.named, cast(Sequence[Label], reader.background), reader.rate or 0.0
    else:
        background = reader.classes[:1] if reader.task == "anomaly" else reader.events.background
        expected, rate = reader.names + reader.targets, reader.window.rate if reader.window else 0.0
    with open_table(data, reading, expected) as table:
        for message in table.notes[:_MOST_NOTES]:
            note(message)
        if len(table.notes) > _MOST_NOTES:
            note(f"There are {len(table.notes) - _MOST_NOTES:,} more such notes, on later files.")
        labelled = with_labels(table, reader.targets[0], background, rate) if reader.targets else table
        for message in doubts_about_labels(labelled) if isinstance(reader, Roles) else ():
            warn(message)
        yield labelled


@contextmanager
def open_for_model(
    data: Sequence[str], reading: ReadOptions, schema: Schema, progress: Progress = no_progress
) -> Iterator[Bound]:
    """DATA bound to a model's columns. Its `datasets()` gives blocks of features and targets."""
    with open_data(data, reading, schema) as table:
        bound = bind_table(table, schema, progress)
        yield bound
        for message in bound.notes():
            note(message)
        for message in bound.warnings():
            warn(message)


def require_options(table: Table, roles: Roles, settings: Mapping[str, object]) -> None:
    """Refuse options of training that do not apply to this data, or to this task."""
    windows, sound = bool(roles.window or table.sounds), bool(table.sounds)
    labelled: Task | None = "classification" if table.options.label_from else None
    try:
        require_applicable({**vars(roles), **settings}, roles.task, windows, "flag", sound)
        require_applicable(vars(roles), roles.task or labelled, windows, "flag")
    except DataError as error:
        raise click.UsageError(str(error)) from None


def load_training_data(
    data: Sequence[str], reading: ReadOptions, roles: Roles, unlabelled: bool = False
) -> tuple[Dataset, Typing]:
    """All of DATA's rows in memory, typed as `train` types them. If `unlabelled` allows it, they may have no target."""
    with open_data(data, reading, roles) as table, progress_bar() as progress:
        require_options(table, roles, {})
        if unlabelled and find_name(roles.targets[0], table.names) is None:
            roles = replace(roles, targets=(), task="anomaly")
        dataset, typing = load_dataset(table, roles, progress)
    for message in typing.warnings:
        warn(message)
    return dataset, typing
