"""The one reader: files, patterns and standard input, in any of the formats, as one table."""

import glob
import operator
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from elmedge.data.formats.block import Block
from elmedge.data.formats.delimited import Delimited
from elmedge.data.formats.excel import Sheet
from elmedge.data.formats.jsonl import JsonLines
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.parquet import Parquet
from elmedge.data.formats.source import File, Source
from elmedge.data.formats.text import open_text
from elmedge.dataset import Total
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.errors import DataError

STDIN = "-"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVES = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")
_JSON = re.compile(r"\s*(?:\{|\[\s*(?:\{|$))")


@dataclass(frozen=True)
class Table:
    sources: tuple[Source, ...]
    name: str
    size: int
    """In bytes, as stored."""
    options: ReadOptions

    @property
    def names(self) -> tuple[str, ...]:
        return self.sources[0].names

    @property
    def notes(self) -> list[str]:
        return [note for source in self.sources for note in source.notes]

    def blocks(self, label: str = "Reading", progress: Progress = no_progress) -> Iterator[Block]:
        done = 0.0
        progress(label, 0.0)
        for source in self.sources:
            for block in source.blocks():
                yield block
                done += block.size
                progress(label, min(1.0, done / max(self.size, 1)))

    def total(self, measure: Callable[[Block], Total | None], label: str, progress: Progress) -> Total | None:
        return add_up(map(measure, self.blocks(label, progress)))


def add_up(totals: Iterable[Total | None]) -> Total | None:
    """Add from left to right, holding only the sum so far. None stands for nothing."""
    present = (total for total in totals if total is not None)
    first = next(present, None)
    return None if first is None else reduce(operator.add, present, first)


def expand(patterns: Sequence[str]) -> list[str]:
    """The files that the arguments stand for, each once. A name that exists is never taken for a pattern."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        if os.path.isdir(pattern):
            raise DataError(f"{pattern} is a folder. Name its files, or a pattern like '{Path(pattern) / '*.csv'}'.")
        found = [pattern] if pattern == STDIN or os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        found = [path for path in found if not os.path.isdir(path)]
        if not found:
            raise DataError(f"There is no file {pattern}. Check its name and its folder.")
        for path in found:
            paths.setdefault(os.path.realpath(path), path)
    return list(paths.values())


@contextmanager
def open_table(patterns: Sequence[str], options: ReadOptions, expected: Collection[str] = ()) -> Iterator[Table]:
    """Open the files and find their headers, with the help of the names that are `expected` in them."""
    paths = expand(patterns)
    regular = [path != STDIN and os.path.isfile(path) for path in paths]
    with nullcontext("") if all(regular) else tempfile.TemporaryDirectory(prefix="elmedge-") as folder:
        sources, names, size = [], [], 0
        for position, path in enumerate(paths):
            names.append("Standard input" if path == STDIN else path)
            stored = Path(path).resolve() if regular[position] else _spool(path, Path(folder, str(position)))
            sources.append(_open_source(stored, names[-1], position, options, expected))
            size += os.path.getsize(stored)
        yield Table(tuple(sources), names[0] if len(names) == 1 else f"The input ({len(names)} files)", size, options)


def _spool(path: str, copy: Path) -> Path:
    """A pipe gives its bytes once, and training reads them several times."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as pipe, open(copy, "wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _open_source(path: Path, name: str, position: int, options: ReadOptions, expected: Collection[str]) -> Source:
    """The format goes by the contents, since a pipe has no name and many an .xls file is text."""
    with open(path, "rb") as stream:
        start = stream.read(8)
    file = File(path, name, position, compressed=start.startswith(b"\x1f\x8b"))
    if start.startswith(b"PAR1") and not start[4:].decode("latin-1").isprintable():
        return Parquet.open(file, options)
    if start.startswith(_WORKBOOKS):
        return Sheet.open(file, options, expected)
    if _OTHER_ARCHIVES.match(start):
        raise DataError(f"{name} is compressed, and not with gzip. Unpack it, or pipe it in and name the file -.")
    with open_text(file, options) as (text, _):
        is_json = _JSON.match(text.read(200)) or Path(name.removesuffix(".gz")).suffix.lower() in (".jsonl", ".ndjson")
    return JsonLines.open(file, options) if is_json else Delimited.open(file, options, expected)
