"""Reading a text file in pieces that end where a row ends."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Self, TextIO

import numpy as np

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import MOST_PARTS, File
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.lines import LONGEST_CELL


@contextmanager
def open_text(file: File, options: ReadOptions) -> Iterator[tuple[TextIO, Callable[[], int]]]:
    """The file's text with its line ends as they are, and a function that gives the bytes read so far."""
    encoding, errors = options.encoding, "replace" if options.skip_bad_rows else "strict"
    utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
    try:
        with open(file.path, "rb") as raw:
            binary = gzip.GzipFile(fileobj=raw) if file.compressed else raw
            with io.TextIOWrapper(binary, "utf-8-sig" if utf8 else encoding, errors, newline="") as text:
                yield text, raw.tell
    except UnicodeError as error:
        raise DataError(
            f"{file.name} is not {encoding or 'UTF-8'} text ({getattr(error, 'reason', error)}). Name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8. If only some lines are damaged, give "
            "--bad-rows skip."
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DataError(f"{file.name} is cut off or damaged ({error}). Copy it again.") from None


def count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    ends = int(np.count_nonzero(codes == ord("\n")))
    if b"\r" in data:
        ends += int(np.count_nonzero((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n")))) + data.endswith(b"\r")
    return ends + (bool(data) and not data.endswith((b"\n", b"\r")))


@dataclass(frozen=True)
class Piece:
    text: str
    data: bytes
    """The same in UTF-8."""
    line: int
    n_lines: int
    size: int
    """Bytes of the file."""
    position: int
    """Where it starts, as the text file's `tell` gives it."""


@dataclass(frozen=True)
class Span:
    """Consecutive pieces of a text file, each of about `piece_length` characters."""

    file: File
    options: ReadOptions
    first_line: int
    piece_length: int
    position: int | None = None
    """Where `first_line` starts, if that is known."""
    n_pieces: int | None = None

    def pieces(self, open_quote: Callable[[str], int | None] = lambda text: None) -> Iterator[Piece]:
        """`open_quote` finds a quote that a text leaves open; a piece does not end inside one."""
        with open_text(self.file, self.options) as (stream, tell):
            if self.position is None:
                for _ in range(self.first_line - 1):
                    stream.readline()
            else:
                stream.seek(self.position)
            line, done = self.first_line, 0
            for _ in count() if self.n_pieces is None else range(self.n_pieces):
                position, text = stream.tell(), stream.read(self.piece_length) + stream.readline()
                if not text:
                    return
                if (start := open_quote(text)) is not None:
                    text = text[:start] + self._close(
                        text[start:], stream, open_quote, line + count_lines(text[:start].encode())
                    )
                data = text.encode()
                n_lines = count_lines(data)
                yield Piece(text, data, line, n_lines, tell() - done, position)
                line, done = line + n_lines, tell()

    def _close(self, tail: str, stream: TextIO, open_quote: Callable[[str], int | None], line: int) -> str:
        """Extend `tail`, which starts on a line with an open quote, to the end of its row."""
        while more := stream.readline():
            tail += more
            if '"' in more and open_quote(tail) is None:
                return tail
            if len(tail) > LONGEST_CELL:
                break
        if self.options.skip_bad_rows or not ("\n" in tail or "\r" in tail):  # Or else it is a last line, cut short.
            return tail
        how = f"is not closed within {LONGEST_CELL:,} characters, the limit for a cell" if more else "is never closed"
        raise DataError(
            f'{self.file.name}, line {line}: a quote (") opens and {how}. Close it, or give --bad-rows skip.'
        )

    def split(self, open_quote: Callable[[str], int | None] = lambda text: None) -> list[Self]:
        if self.file.compressed:  # To reach its middle, a reader would have to unpack all that comes before.
            return [self]
        step = 1 + os.path.getsize(self.file.path) // self.piece_length // MOST_PARTS
        return [
            replace(self, first_line=piece.line, position=piece.position, n_pieces=step)
            for i, piece in enumerate(self.pieces(open_quote))
            if i % step == 0
        ]
