"""CSV, TSV and their like. Arrow parses what is regular, and the csv module whatever needs a closer look."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.cells import are_blank
from elmedge.data.formats.dialect import choose_decimal, choose_delimiter, split_rows
from elmedge.data.formats.header import HEAD_ROWS, Header, TextRow, find_header
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import File
from elmedge.data.formats.text import Piece, Span, open_text
from elmedge_runtime.errors import DataError

_HEAD_LENGTH = 1 << 20


@dataclass(frozen=True)
class Delimited:
    span: Span
    delimiter: str
    header: Header
    origin: Origin
    notes: tuple[str, ...]

    @classmethod
    def open(cls, file: File, options: ReadOptions, expected: Collection[str]) -> Self:
        first_line = 1 + (options.skip_rows or 0)
        with open_text(file, options.encoding) as (stream, _):
            lines = _first_lines(islice(stream, first_line - 1, None))
        if lines and "\0" in lines[0]:
            raise DataError(
                f"{file.name} is not a text table, or not in the encoding assumed: its first line holds NUL "
                "characters. If it is text, name its encoding, as in --encoding utf-16-le."
            )
        declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE) if lines else None
        if declared:
            lines, first_line = lines[1:], first_line + 1
        delimiter = options.delimiter or (declared[1] if declared else choose_delimiter(lines, expected))
        head = list(_rows(lines, delimiter, first_line, file.name))
        header = find_header(head, expected, options, file.name)
        body = [row for row in head if row.line >= header.first_line]
        decimal = options.decimal or choose_decimal(body, header.names, delimiter, file.name)
        notes = header.notes
        if decimal == "," and not options.decimal:
            notes += (f"{file.name}: numbers are read with a decimal comma. --decimal sets this.",)
        line_length = 1 + sum(map(len, lines[len(lines) // 2 :])) // (len(lines) - len(lines) // 2)
        piece_length = min(line_length * options.block_rows(len(header.names)), 1 << 26)
        below_header = None if options.header_rows or options.no_header else header.first_line
        origin = Origin(file.name, "line", decimal, file.position, below_header)
        return cls(Span(file, options.encoding, header.first_line, piece_length), delimiter, header, origin, notes)

    @property
    def names(self) -> tuple[str, ...]:
        return self.header.names

    def blocks(self) -> Iterator[Block]:
        for piece in self.span.pieces(self._open_quote):
            cells = self._parse_regular(piece)
            if cells is None:
                lines = io.StringIO(piece.text, newline="")
                rows = self._checked(_rows(lines, self.delimiter, piece.line, self.origin.name))
                yield rows_block(rows, self.header, self.origin, piece.size)
            else:
                yield _without_blanks(Block(cells, piece.line + np.arange(len(cells)), self.origin, size=piece.size))

    def split(self) -> list[Self]:
        return [replace(self, span=span) for span in self.span.split(self._open_quote)]

    def _parse_regular(self, piece: Piece) -> pa.Table | None:
        """The piece's cells, if each line is one row of the header's width."""
        if '"' in piece.text and (f'{self.delimiter} "' in piece.text or self.delimiter == " "):
            return None  # Arrow would keep the quotes of a cell that starts with a space.
        data, width = piece.data, len(self.names)
        first = data[: data.find(b"\n") % (len(data) + 1)].partition(b"\r")[0]
        spare = max(0, first.count(self.delimiter.encode()) + 1 - width) if b'"' not in first else 0
        keys = [str(i) for i in range(width + spare)]
        try:
            cells = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=max(1 << 19, 200 * len(first))),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values='"' in piece.text, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(cells) != piece.n_lines or any(c.null_count < len(c) for c in cells.columns[width:]):
            return None
        return cells.select(range(width)).rename_columns(self.names)

    def _checked(self, rows: Iterable[TextRow]) -> Iterator[TextRow]:
        for row in rows:
            if row.last_line > row.line and any(map(self._holds_rows, row.cells)):
                raise DataError(
                    f'{self.origin.name}, line {row.line}: a quote (") opens, and takes the rows up to line '
                    f"{row.last_line} into one cell. Close it or remove it."
                )
            yield row

    def _holds_rows(self, cell: str) -> bool:
        """Whether a cell of several lines is made of the table's own rows, by the count of delimiters in it."""
        breaks = len(cell.splitlines()) - 1
        numeric = re.search(rf"(?m)(?:^|[{re.escape(self.delimiter)}])[0-9.]+[{re.escape(self.delimiter)}]", cell)
        return breaks > 0 and bool(numeric) and cell.count(self.delimiter) == breaks * (len(self.names) - 1)

    def _open_quote(self, text: str) -> int | None:
        """The start of the row in which a quoted cell opens and does not close."""
        if '"' not in text or text.count('"') % 2 == 0:
            return None
        # A quote inside a cell, as in 5" pipe, opens nothing.
        sign = re.escape(self.delimiter)
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{sign}\r\n]*+'
        whole_rows = re.match(rf"(?:{cell}(?:[{sign}]{cell})*+(?:\r\n|\r|\n|\Z))*+", text)
        return whole_rows.end() if whole_rows and whole_rows.end() < len(text) else None


def _first_lines(stream: Iterable[str]) -> list[str]:
    lines, length = [], 0
    for line in islice(stream, HEAD_ROWS):
        lines.append(line)
        length += len(line)
        if length > _HEAD_LENGTH and len(lines) > 5:
            break
    return lines


def _rows(lines: Iterable[str], delimiter: str, first_line: int, source: str) -> Iterator[TextRow]:
    line = first_line
    try:
        for row in split_rows(lines, delimiter, first_line):
            yield row
            line = row.last_line + 1
    except csv.Error as error:
        raise DataError(f'{source}, line {line}: {error}. Look for a quote (") that is not closed.') from None


def rows_block(rows: Iterable[TextRow], header: Header, origin: Origin, size: float) -> Block:
    """Rows of text as a block. A row of the wrong width is an error, since its cells may have shifted."""
    width, kept, blank = len(header.names), [], 0
    for row in rows:
        if not "".join(row.cells).strip():
            blank += 1
        elif len(row.cells) < header.least_width or "".join(row.cells[width:]).strip():
            raise DataError(
                f"{origin.name}, {origin.unit} {row.line} has {len(row.cells)} cell{'s' * (len(row.cells) > 1)} "
                f"({' | '.join(row.cells)[:80]!r}), and the header has {width}. Correct or remove it, quoting any cell "
                "that holds the delimiter; or give --delimiter or --skip-rows if the header was misjudged."
            )
        else:
            kept.append(row)
    columns = [
        pa.array([(row.cells[i] or None) if i < len(row.cells) else None for row in kept], pa.string())
        for i in range(width)
    ]
    lines = np.array([row.line for row in kept], dtype=np.int64)
    return Block(pa.table(columns, names=list(header.names)), lines, origin, blank, size)


def _without_blanks(block: Block) -> Block:
    blank = np.arange(len(block))
    for cells in block.cells.columns:
        suspects = cells if len(blank) == len(cells) else cells.take(blank)
        blank = blank[are_blank(suspects)]
        if not len(blank):
            return block
    return replace(block.filter(~np.isin(np.arange(len(block)), blank)), blank_rows=len(blank))
