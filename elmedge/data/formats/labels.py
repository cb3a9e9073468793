"""Labels and groups that come from the names of files, or from an export's list, as more columns of a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.source import Declared, File, LabelSpan, Part, Source
from elmedge.data.formats.table import Table
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import find_name, listed

LABEL = "label"
FILE_GROUP = "group from the file's name"
# A point between digits is a decimal point if a unit or a word follows the number, as in 1.5hp.
_LABEL_IN_NAME = re.compile(r"(?:[^.]|(?<=[0-9])\.(?=[0-9]+[ _-]?(?:[^\W\d_]+|%)(?![^\W_])))*")
_NUMBER_THEN_NUMBER = re.compile(r"((?:[^.]*[^.\w]|[^.]*_)?[0-9]+)\.([0-9]+)(?:\.|$)")


def with_labels(table: Table, column: str) -> Table:
    """The table with a column of labels, if it is an export or its options ask for labels from names."""
    label_from = table.options.label_from
    if label_from == "file":
        _refuse_merged_decimals([file for file in table.files if file.labels is None])
    sources = []
    for file, source in zip(table.files, table.sources, strict=True):
        has_column = (label_from or file.exported) and find_name(column, source.names) is not None
        if label_from and has_column:
            raise DataError(f"{file.name} has a column {column!r} already. Drop --label-from, or rename it.")
        if (label_from or file.exported) and not has_column:
            spans = (LabelSpan(_label_of(file, label_from)),) if file.labels is None else file.labels
            source = _LabelledSource(source, column, spans)
        sources.append(source)
    return replace(table, sources=tuple(sources))


def with_groups(table: Table, pattern: re.Pattern[str]) -> Table:
    """The table with the column FILE_GROUP: the pattern's first group in each file's name, or else all its match."""
    sources = []
    for file, source in zip(table.files, table.sources, strict=True):
        found = pattern.search(Path(file.name).name) if file.named else None
        group = found[min(1, pattern.groups)] if found else None
        if not group:
            raise DataError(
                f"--group-from '{pattern.pattern}' finds no group in the name of {file.name}. It is matched against "
                "each file's name, without the folder. Change the pattern, or leave the file out."
            )
        sources.append(_LabelledSource(source, FILE_GROUP, (LabelSpan(_as_text(group)),)))
    return replace(table, sources=tuple(sources))


def _label_of(file: File, label_from: str | None) -> str:
    path = Path(abspath(file.name))
    in_name = _LABEL_IN_NAME.match(path.name)
    label = path.parent.name if label_from == "folder" else in_name and in_name[0]
    if not label or not file.named:
        raise DataError(f"{file.name} has no name that --label-from could take a label from.")
    return _as_text(label)


def _as_text(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _refuse_merged_decimals(files: Sequence[File]) -> None:
    """3.1.csv and 3.2.csv are takes of class 3. 1.0.csv and 1.5.csv, which do not count up, may be two classes."""
    numbered = defaultdict[str, dict[int, str]](dict)
    for name in (Path(file.name).name for file in files):
        if found := _NUMBER_THEN_NUMBER.match(name):
            numbered[found[1]][int(found[2])] = name
    for label, names in numbered.items():
        if len(names) > 1 and not any(number + 1 in names for number in names):
            raise DataError(
                f"{listed(list(names.values()), 3)} may be takes of the class {label!r}, or classes with decimals in "
                "their names. Put a unit after each number, as in 1.5hp.csv, or number the takes 1, 2, 3; or give "
                "each class a folder, with --label-from folder."
            )


@dataclass(frozen=True)
class _LabelledPart:
    part: Part
    column: str
    spans: tuple[LabelSpan, ...]

    def blocks(self) -> Iterator[Block]:
        labels, before = pa.array([*(span.label for span in self.spans), None], pa.string()), 0
        for block in self.part.blocks():
            codes = np.full(len(block), len(self.spans))
            for code, span in enumerate(self.spans):
                codes[max(span.start - before, 0) : max(span.stop - before, 0)] = code
            yield replace(block, cells=block.cells.append_column(self.column, labels.take(codes)))
            before += len(block)


@dataclass(frozen=True)
class _LabelledSource(_LabelledPart):
    part: Source

    @property
    def origin(self) -> Origin:
        return self.part.origin

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.part.names, self.column)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.part.notes

    @property
    def declared(self) -> Mapping[str, Declared]:
        return {**self.part.declared, self.column: "category"}

    def split(self) -> Sequence[Part]:
        if any(span != LabelSpan(span.label) for span in self.spans):  # A part would not know its rows' numbers.
            return [self]
        return [_LabelledPart(part, self.column, self.spans) for part in self.part.split()]
