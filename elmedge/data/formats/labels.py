"""Labels that come from the names of files or folders, as one more column of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path

import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.source import Declared, Part, Source
from elmedge.data.formats.table import Table
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import find_name

LABEL = "label"


def with_labels(table: Table, column: str) -> Table:
    """The table as it is, unless its options ask for labels from names."""
    if not table.options.label_from:
        return table
    sources = []
    for source in table.sources:
        path = Path(abspath(source.origin.name))
        label = path.name.partition(".")[0] if table.options.label_from == "file" else path.parent.name
        if not label or not path.is_file():
            raise DataError(f"{source.origin.name} has no name that --label-from could take a label from.")
        if find_name(column, source.names) is not None:
            raise DataError(f"{source.origin.name} has a column {column!r} already. Drop --label-from, or rename it.")
        sources.append(_LabelledSource(source, column, label.encode(errors="surrogateescape").decode(errors="replace")))
    return replace(table, sources=tuple(sources))


@dataclass(frozen=True)
class _LabelledPart:
    part: Part
    column: str
    label: str

    def blocks(self) -> Iterator[Block]:
        for block in self.part.blocks():
            yield replace(block, cells=block.cells.append_column(self.column, pa.repeat(self.label, len(block))))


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
        return [_LabelledPart(part, self.column, self.label) for part in self.part.split()]
