"""Files in any of the formats, read as one table."""

import operator
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from elmedge.data.formats.block import Block
from elmedge.data.formats.delimited import Delimited
from elmedge.data.formats.edge_impulse import CBOR_SAMPLE, JSON_SAMPLE, as_wav, open_sample
from elmedge.data.formats.excel import Sheet
from elmedge.data.formats.finding import expand as expand
from elmedge.data.formats.finding import find_files
from elmedge.data.formats.jsonl import JsonLines
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.parquet import Parquet
from elmedge.data.formats.serial import is_labelled, open_labelled, without_board_noise
from elmedge.data.formats.sound import Sound, is_sound, open_sounds
from elmedge.data.formats.source import File, Source
from elmedge.data.formats.text import open_text
from elmedge.dataset import Total
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import listed

_START_LENGTH = 4_096
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVES = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")
_JSON = re.compile(r"\s*(?:\{|\[\s*(?:\{|$))")
_CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Table:
    sources: tuple[Source, ...]
    name: str
    size: int
    """In bytes, as stored."""
    options: ReadOptions
    files: tuple[File, ...] = ()
    """The file of each source."""
    export_notes: tuple[str, ...] = ()
    sounds: tuple[Sound, ...] = ()
    """If the files are sounds, each of them. Its source then has just one row, for its label and its group."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.sources[0].names

    @property
    def notes(self) -> list[str]:
        return [*self.export_notes, *(note for source in self.sources for note in source.notes)]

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


@contextmanager
def open_table(patterns: Sequence[str], options: ReadOptions, expected: Collection[str] = ()) -> Iterator[Table]:
    """Open the files and find their headers, with the help of the names that are `expected` in them."""
    with ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="elmedge-")))

        files, notes = find_files(patterns, options, scratch)
        files = [as_wav(file, scratch) for file in files]
        sounds: list[Sound] = []
        if any(map(is_sound, files)):
            files, sounds, more_notes = open_sounds(files, options, scratch)
            notes += more_notes
        elif not options.encoding:
            files, captured = [without_board_noise(file, scratch) for file in files], files
            if noisy := [file.name for file, before in zip(files, captured, strict=True) if file is not before]:
                notes.append(f"Boot noise and the board's log lines are passed over, uncounted, in {listed(noisy, 2)}.")
        rows: list[Source] = [sound.as_row(options) for sound in sounds]
        sources = tuple(rows or [_open_source(file, options, expected) for file in files])
        name = files[0].name if len(files) == 1 else f"The input ({len(files)} files)"
        size = sum(os.path.getsize(file.path) for file in files)
        yield Table(sources, name, size, options, tuple(files), tuple(notes), tuple(sounds))


def _open_source(file: File, options: ReadOptions, expected: Collection[str]) -> Source:
    """The format goes by the contents, since a pipe has no name and many an .xls file is text."""
    with open(file.path, "rb") as stream:
        start = stream.read(_START_LENGTH)
    if start.startswith(b"PAR1") and not start[4:8].decode("latin-1").isprintable():
        return Parquet.open(file, options)
    if start.startswith(_WORKBOOKS):
        return Sheet.open(file, options, expected)
    if CBOR_SAMPLE.match(start):
        return open_sample(file, options)
    if _OTHER_ARCHIVES.match(start):
        raise DataError(f"{file.name} is compressed, and not with gzip. Unpack it, or pipe it in and name the file -.")
    if start.startswith(b"\x1f\x8b"):
        file = replace(file, compressed=True)
    elif not options.encoding and _is_binary(start):
        raise DataError(
            f"{file.name} is neither a table nor a sound: it holds binary data in a format that is not read. Save it "
            "as CSV, Parquet or a workbook, or leave it out."
        )
    return _open_text_source(file, options, expected)


def _is_binary(start: bytes) -> bool:
    """Only a damaged line of text has control bytes, in any encoding but UTF-16, which begins with a mark."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return False
    lines = start.split(b"\n")
    return start.startswith(b"%PDF-") or sum(bool(_CONTROL_BYTES.search(line)) for line in lines) > len(lines) / 3


def _open_text_source(file: File, options: ReadOptions, expected: Collection[str]) -> Source:
    with open_text(file, options) as (text, _):
        start = text.read(_START_LENGTH)
    if Path(file.name.removesuffix(".gz")).suffix.lower() in (".jsonl", ".ndjson"):
        return JsonLines.open(file, options)
    if JSON_SAMPLE.match(start):
        return open_sample(file, options)
    if _JSON.match(start[:200]):
        return JsonLines.open(file, options)
    return open_labelled(file, options) if is_labelled(start) else Delimited.open(file, options, expected)
