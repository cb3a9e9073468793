"""Opening a command's data, with the reader's notes and warnings printed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import click

from elmedge.cli.console import note, progress_bar, warn
from elmedge.data.bound import Bound
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import Table, open_table
from elmedge.data.infer.plan import Typing
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import doubts_about_labels, with_labels
from elmedge.data.loading import bind_table, load_dataset, require_suited
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Label, Schema, find_name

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
        note(*table.notes[:_MOST_NOTES])
        if len(table.notes) > _MOST_NOTES:
            note(f"There are {len(table.notes) - _MOST_NOTES:,} more such notes, on later files.")
        labelled = with_labels(table, reader.targets[0], background, rate) if reader.targets else table
        warn(*(doubts_about_labels(labelled) if isinstance(reader, Roles) else ()))
        yield labelled


@contextmanager
def open_for_model(
    data: Sequence[str], reading: ReadOptions, schema: Schema, progress: Progress = no_progress
) -> Iterator[Bound]:
    """DATA bound to a model's columns. Its `datasets()` gives blocks of features and targets."""
    with open_data(data, reading, schema) as table:
        bound = bind_table(table, schema, progress)
        yield bound
        note(*bound.notes())
        warn(*bound.warnings())


def require_options(table: Table, roles: Roles, settings: Mapping[str, object]) -> None:
    """Refuse options of training that do not apply to this data, or to this task."""
    try:
        require_suited(table, roles, settings)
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
    warn(*typing.warnings)
    return dataset, typing
