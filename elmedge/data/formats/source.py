"""What a reader of one file offers, whatever the format; and the simplest, whose rows are held in memory."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Self

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.options import ReadOptions

MOST_PARTS = 64
_ABOUT_DATA = re.compile(r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|pdf|png|jpe?g)|thumbs\.db|desktop\.ini")
Declared = Literal["category", "index"]


class LabelSpan(NamedTuple):
    """A label, and the rows of a file that have it, counted from 0."""

    label: str
    start: int = 0
    stop: int = 1 << 62


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """What messages call it."""
    position: int
    compressed: bool = False
    named: bool = True
    """False for a pipe, whose name says nothing of its rows."""
    exported: bool = False
    """Whether it is a sample of an Edge Impulse export, and so has a label."""
    labels: tuple[LabelSpan, ...] | None = None
    """What the export's list says, if there is a list; and after `with_labels`, whatever gave them."""
    label_file: Path | None = None


def data_files(folder: str | Path) -> list[str]:
    """All the files in and below a folder, but for hidden ones and those that describe the data."""
    found = filter(os.path.isfile, glob.glob(os.path.join(glob.escape(str(folder)), "**", "*"), recursive=True))
    return sorted(path for path in found if not _ABOUT_DATA.fullmatch(os.path.basename(path)))


class Part(Protocol):
    """Rows that one process can read by itself, as often as needed. It is picklable."""

    def blocks(self) -> Iterator[Block]: ...


class Source(Part, Protocol):
    """One file, whose header has been found."""

    @property
    def origin(self) -> Origin: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader decided that the user should hear of."""

    @property
    def declared(self) -> Mapping[str, Declared]:
        """What the file itself says that some of its columns are."""

    def split(self) -> Sequence[Part]:
        """At most about MOST_PARTS parts that hold the same rows between them, in order."""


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
