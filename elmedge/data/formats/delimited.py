"""CSV, TSV and their like. Arrow parses what is regular, and the csv module whatever needs a closer look."""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from elmedge.data.formats.arff import ArffDialect, is_arff, read_arff_header
from elmedge.data.formats.block import Block, Origin, Skip, joined
from elmedge.data.formats.dialect import Dialect, choose_decimal, choose_dialect
from elmedge.data.formats.header import HEAD_ROWS, Header, TextRow, find_header
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.rows import rows_block, without_blanks, without_repeats
from elmedge.data.formats.source import Declared, File
from elmedge.data.formats.text import Span, count_lines, open_text
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.lines import CUT_SHORT
from elmedge_runtime.input.serial import TERMINAL_STAMP, is_comment, uncommented

_HEAD_LENGTH = 1 << 20
_STRETCH_LENGTH = 1 << 16
_NUMBER_CELL = re.compile(r'(?:^|[,;|\t])[\s"]*[+-]?[0-9.]*[0-9](?:[eE][+-]?[0-9]+)?(?:[,;|\s"]|$)')


@dataclass(frozen=True)
class Delimited:
    span: Span
    dialect: Dialect
    header: Header
    origin: Origin
    notes: tuple[str, ...]
    declared: Mapping[str, Declared]

    @classmethod
    def open(cls, file: File, options: ReadOptions, expected: Collection[str]) -> Self:
        header, declared, first_line = None, dict[str, Declared](), 1 + (options.skip_rows or 0)
        with open_text(file, options) as (stream, _):
            if is_arff(stream):
                stream.seek(0)
                header, declared = read_arff_header(stream, file.name)
                first_line = header.first_line
            stream.seek(0)
            lines = _first_lines(islice(stream, first_line - 1, None))
        if lines and "\0" in lines[0] and not header:
            raise DataError(
                f"{file.name} is not a text table, or not in the encoding assumed: its first line holds NUL "
                "characters. If it is text, name its encoding, as in --encoding utf-16-le."
            )
        if named := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(lines[:1]), re.IGNORECASE):
            lines, first_line = lines[1:], first_line + 1
        stamped = 2 * sum(bool(TERMINAL_STAMP.search(line)) for line in lines) > sum(map(bool, map(str.strip, lines)))
        if stamped:
            lines = [TERMINAL_STAMP.sub("", line) for line in lines]
        comment = "" if header or options.no_header else _commented_header(lines, expected)
        lines = [uncommented(line) if line == comment else line for line in lines]
        dialect = choose_dialect(lines, () if header else expected, options.delimiter or (named[1] if named else None))
        dialect = replace(dialect, stamped=stamped, commented_header=comment)
        if header:
            if any(line.lstrip().startswith("{") for line in lines):
                raise DataError(f"{file.name} is sparse ARFF, with rows in braces. Save it with every value given.")
            dialect = ArffDialect("," if len(header.names) == 1 or "," in "".join(lines) else dialect.delimiter)
        head = list(dialect.rows(map(dialect.plain, lines), first_line))
        header = header or find_header(head, expected, options, file.name, dialect.delimiter == " ")
        body = [row for row in head if row.line >= header.first_line]
        decimal = options.decimal or choose_decimal(body, header.names, dialect.delimiter, file.name)
        notes = header.notes
        if decimal == "," and not options.decimal:
            notes += (f"{file.name}: numbers are read with a decimal comma. --decimal sets this.",)
        if stamped:
            notes += (f"{file.name}: the time that the terminal put before each line is passed over.",)
        if dialect.end_mark:
            notes += (f"{file.name}: the {dialect.end_mark!r} that ends each line is passed over.",)
        later = lines[len(lines) // 2 :]
        piece_length = min(
            (1 + sum(map(len, later)) // max(len(later), 1)) * options.block_rows(len(header.names)), 1 << 26
        )
        below_header = None if options.header_rows or options.no_header else header.first_line
        origin = Origin(file.name, "line", decimal, file.position, below_header, options.skip_bad_rows)
        return cls(Span(file, options, header.first_line, piece_length), dialect, header, origin, notes, declared)

    @property
    def names(self) -> tuple[str, ...]:
        return self.header.names

    def blocks(self) -> Iterator[Block]:
        for piece in self.span.pieces(self.dialect.open_quote):
            text, cut = self._without_cut_line(piece.text)
            text, n_lines = self.dialect.plain(text), piece.n_lines - cut
            block = self._parse_regular(text, piece.data if text is piece.text else text.encode(), piece.line, n_lines)
            if block is None:
                block = joined(list(self._parse_in_stretches(text, piece.line)))
            skipped = (*block.skipped, Skip(piece.line + n_lines, "cut", CUT_SHORT)) if cut else block.skipped
            blank = block.blank_lines if self.dialect.counts_blanks else ()
            yield replace(block, size=piece.size, skipped=skipped, blank_lines=blank)

    def split(self) -> list[Self]:
        return [replace(self, span=span) for span in self.span.split(self.dialect.open_quote)]

    def _without_cut_line(self, text: str) -> tuple[str, bool]:
        """The text without its last line if the writer certainly stopped within that, and whether it did."""
        if text.endswith(("\n", "\r")):
            return text, False
        start = max(text.rfind("\n"), text.rfind("\r")) + 1
        last, dialect = text[start:], self.dialect
        cells = next(dialect.rows([dialect.plain(last) + "\n"], 0)).cells
        if not "".join(cells).replace("\0", "").strip() or dialect.open_quote(text[:start]) is not None:
            return text, False
        unfinished = last.endswith("\0") or not last.rstrip().endswith(dialect.end_mark) or cells[-1].endswith("\n")
        cut = unfinished or len(cells) < self.header.least_width
        return (text[:start], True) if cut else (text, False)

    def _parse_regular(self, text: str, data: bytes, line: int, n_lines: int) -> Block | None:
        """The text as a block, if each line is one sound row."""
        delimiter, width, quoted = self.dialect.delimiter, len(self.names), '"' in text
        # Arrow would keep the quotes of a cell that starts with a space.
        if not delimiter.isascii() or (quoted and (f'{delimiter} "' in text or (delimiter == " " and "  " in text))):
            return None
        if "\0" in text or (self.origin.skip_bad_rows and "\ufffd" in text):
            return None
        first = data[: data.find(b"\n") % (len(data) + 1)].partition(b"\r")[0]
        found = len(next(self.dialect.rows([first.decode()], 0)).cells)
        keys = [str(i) for i in range(max(found, self.header.least_width))]
        try:
            cells = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    column_names=keys, use_threads=False, block_size=max(1 << 19, min(200 * len(first), 1 << 28))
                ),
                arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = cells.columns + [pa.chunked_array([pa.nulls(len(cells), pa.string())])] * (width - len(keys))
        if len(cells) != n_lines or any(column.null_count < n_lines for column in columns[width:]):
            return None
        block = Block(pa.table(columns[:width], names=self.names), line + np.arange(n_lines), self.origin)
        return without_blanks(without_repeats(block, self.header))

    def _parse_in_stretches(self, text: str, line: int) -> Iterator[Block]:
        """One odd line slows only the stretch of text around it."""
        start = 0
        while True:
            end = text.find("\n", start + _STRETCH_LENGTH) + 1 or len(text)
            if self.dialect.open_quote(text[start:end]) is not None:
                end = len(text)
            stretch = text[start:end]
            n_lines = count_lines(data := stretch.encode())
            block = self._parse_regular(stretch, data, line, n_lines)
            yield rows_block(self._rows(stretch, line), self.header, self.origin) if block is None else block
            start, line = end, line + n_lines
            if end == len(text):
                return

    def _rows(self, text: str, line: int) -> Iterator[TextRow]:
        """The rows. Where a stray quote has swallowed lines, reading goes on from the first of them."""
        lines, done = io.StringIO(text, newline="").readlines(), 0
        while done < len(lines):
            for row in self.dialect.rows(islice(lines, done, None), line + done):
                done = row.last_line + 1 - line
                if row.last_line > row.line and (
                    any(map(self._holds_rows, row.cells)) or not self.header.fits(row.cells)
                ):
                    fault = f'a quote (") opens, and takes the rows up to line {row.last_line} into one cell. Close it.'
                    yield replace(row, fault=fault)
                    done = row.line + 1 - line
                    break
                yield row

    def _holds_rows(self, cell: str) -> bool:
        """Whether a cell of several lines is made of rows of the table, by the count of delimiters in it."""
        breaks, sign = len(cell.splitlines()) - 1, self.dialect.delimiter
        numeric = re.search(rf"(?m)(?:^|[{re.escape(sign)}])[0-9.]+[{re.escape(sign)}]", cell)
        return breaks > 0 and bool(numeric) and cell.count(sign) == breaks * (len(self.names) - 1)


def _commented_header(lines: Sequence[str], expected: Collection[str]) -> str:
    """The comment that stands right above the first row of numbers, and so must be the header; or else ""."""
    filled = [line for line in lines if line.strip()]
    numeric = [not is_comment(line) and bool(_NUMBER_CELL.search(line)) for line in filled]
    at = next((i for i in range(1, len(filled)) if all(numeric[i : i + 3])), 0)
    if not at or not is_comment(line := filled[at - 1]) or _NUMBER_CELL.search(line):
        return ""
    # "% humidity" is a name unless other comments begin so, and so is whatever the user or the model calls a column.
    is_name = line.startswith("%") and ":" not in line and not (at > 1 and filled[at - 2].startswith("%"))
    return "" if is_name or any(is_comment(name) and name in line for name in expected) else line


def _first_lines(stream: Iterable[str]) -> list[str]:
    lines, length = [], 0
    for line in islice(stream, HEAD_ROWS):
        lines.append(line)
        length += len(line)
        if length > _HEAD_LENGTH and len(lines) > 5:
            break
    return lines
