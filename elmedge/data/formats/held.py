"""A file whose rows are held in memory, because its format cannot be read in parts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import Declared


@dataclass(frozen=True)
class Held:
    names: tuple[str, ...]
    origin: Origin
    held: tuple[Block, ...]
    notes: tuple[str, ...] = ()
    declared: Mapping[str, Declared] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Block, options: ReadOptions, notes: tuple[str, ...] = ()) -> Self:
        names = tuple(rows.cells.column_names)
        return cls(names, rows.origin, tuple(rows.parts(options.block_rows(len(names)))), notes)

    def blocks(self) -> Iterator[Block]:
        return iter(self.held)

    def split(self) -> list[Self]:
        return [replace(self, held=(block,)) for block in self.held]
