"""One sheet of an Excel or OpenDocument workbook."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Self

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from elmedge.data.formats.block import Origin
from elmedge.data.formats.header import HEAD_ROWS, TextRow, count_expected, find_header
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.rows import rows_block
from elmedge.data.formats.source import File, Held
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import category_text, find_name, listed


class Sheet(Held):
    @classmethod
    def open(cls, file: File, options: ReadOptions, expected: Collection[str]) -> Self:
        try:
            with open(file.path, "rb") as stream:
                book = CalamineWorkbook.from_filelike(stream)
            title, notes = _choose_sheet(book, options.sheet, expected, file.name)
            values = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
        except CalamineError as error:
            raise DataError(
                f"{file.name} is not a workbook that can be read ({error}). If it has a password, save it without; "
                "if it is a zip that was cut off, copy it again."
            ) from None
        except BaseException as error:
            # A panic in the library's Rust arrives as a class that cannot be imported, and is no Exception.
            if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
                raise
            raise DataError(
                f"{file.name} has a cell that cannot be read ({error}), most likely a huge number formatted as a date "
                "or a duration. Format it as a number, or save the sheet as CSV."
            ) from None
        name = f"{file.name}, sheet {title!r}"
        rows = [
            TextRow(line, line, [_text(value, options.decimal) for value in cells])
            for line, cells in enumerate(values, 1)
            if line > (options.skip_rows or 0)
        ]
        # A table need not start in column A.
        margin = next((i for i in range(len(values[0]) if rows else 0) if any(row.cells[i] for row in rows)), 0)
        rows = [replace(row, cells=row.cells[margin:]) for row in rows] if margin else rows
        header = find_header(rows[:HEAD_ROWS], expected, options, name)
        body = [row for row in rows if row.line >= header.first_line]
        below_header = None if options.header_rows else header.first_line
        origin = Origin(name, "row", options.decimal, file.position, below_header, options.skip_bad_rows)
        step = options.block_rows(len(header.names))
        chunks = [body[start : start + step] for start in range(0, len(body), step)]
        size = os.path.getsize(file.path)
        blocks = tuple(rows_block(chunk, header, origin, size / len(chunks)) for chunk in chunks)
        return cls(header.names, origin, blocks, notes + header.notes)


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | None, expected: Collection[str], source: str
) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, or else the first visible one that holds the most expected names; and a note."""
    if not (titles := book.sheet_names):
        raise DataError(f"{source} has no sheet that can be read. If it was damaged, copy it again.")
    if wanted is not None:
        position = find_name(wanted, titles)
        if position is None and wanted.isdecimal() and 0 < int(wanted) <= len(titles):
            position = int(wanted) - 1
        if position is None:
            raise DataError(f"{source} has no sheet {wanted!r}. Its sheets are {listed(titles, 30)}.")
        return titles[position], ()
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible] or titles
    if len(visible) == 1:
        return visible[0], ()
    heads = {title: book.get_sheet_by_name(title).to_python(nrows=HEAD_ROWS) for title in visible}
    filled = [title for title in visible if heads[title]] or visible
    title = max(filled, key=lambda title: _merit(heads[title], expected))
    note = f"{source}: reading sheet {title!r}, of {listed(filled)}. --sheet chooses another."
    return title, (note,) if len(filled) > 1 else ()


def _merit(head: Sequence[Sequence[object]], expected: Collection[str]) -> int:
    return max((count_expected([str(value) for value in row], expected) for row in head[:20]), default=0)


def _text(value: object, decimal: str | None) -> str:
    """A cell as text. A true number takes the decimal mark that the sheet's text numbers are said to have."""
    if isinstance(value, float):
        return (category_text(value) or "").replace(".", decimal or ".")
    if isinstance(value, timedelta):  # As the sheet shows it: 36:00:00, where Python says "1 day, 12:00:00".
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}{str(rest)[1:]}"
    return str(value).upper() if isinstance(value, bool) else str(value)
