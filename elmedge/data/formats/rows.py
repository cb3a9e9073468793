"""Which rows of text hold data, and which were left by a restart or a power cut."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from elmedge.data.formats.block import Block, Origin, Skip
from elmedge.data.formats.cells import are_blank
from elmedge.data.formats.header import Header, TextRow, bare
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.lines import NOT_TEXT
from elmedge_runtime.model.schema import quoted


def rows_block(rows: Iterable[TextRow], header: Header, origin: Origin, size: float = 0) -> Block:
    """Rows of text as a block. A row of the wrong width is bad, since its cells may have shifted."""
    width, kept, skipped, blank = len(header.names), [], [], []
    words, names = header.words, set(header.names)
    for row in rows:
        cells, text, fault = row.cells, "".join(row.cells), row.fault
        if not text.strip():
            blank.append(row.line)
            continue
        if "\0" in text or (origin.skip_bad_rows and "\ufffd" in text):
            fault = NOT_TEXT
        if fault or not header.fits(cells) or header.probe >= len(cells) or cells[header.probe].strip() in words:
            if (found := bare(cells)) in header.lines or not found:
                if not found or found == header.lines[0]:  # A header of several lines is counted once.
                    skipped.append(Skip(row.line, "header" if found else "nul"))
                continue
            if header.lines and _runs_into(found, header.lines[0]):
                fault = "it is cut short, and runs into a repeated header, as after a power cut."
            elif header.lines and len(names.intersection(found)) > max(1, width / 2):
                raise DataError(
                    f"{origin.name}, {origin.unit} {row.line}: the header comes again, with other columns or in "
                    "another order. Split the file there, and give both parts."
                )
        if not fault and not header.fits(cells):
            count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            fault = (
                f"it has {count} ({quoted(' | '.join(cells))}), and the header has {width}. Quote any cell that holds "
                "the delimiter, or give --delimiter or --skip-rows if the header was misjudged."
            )
        if fault:
            skipped.append(origin.skip(row.line, fault))
        else:
            kept.append(row)
    columns = [
        pa.array([(row.cells[i] or None) if i < len(row.cells) else None for row in kept], pa.string())
        for i in range(width)
    ]
    lines = np.array([row.line for row in kept], dtype=np.int64)
    return Block(pa.table(columns, names=list(header.names)), lines, origin, tuple(blank), size, tuple(skipped))


def _runs_into(cells: tuple[str, ...], names: tuple[str, ...]) -> bool:
    """Whether a line is some readings, and then the header."""
    line, header = ",".join(cells), ",".join(names)
    return line.endswith(header) and any(map(str.isdigit, line.removesuffix(header)))


def without_repeats(block: Block, header: Header) -> Block:
    """A block of text whose rows all have the header's width, less those that are the header's lines again."""
    probe = block.cells.column(header.probe)
    # Numbers have no byte above "9", and looking for one is ten times as fast as comparing cells.
    texts = [np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in probe.chunks]
    if all(max(word) > "9" for word in header.words) and all(codes.max(initial=0) <= ord("9") for codes in texts):
        return block
    words = pa.array(sorted(header.words), pa.string())
    at = np.flatnonzero(pc.is_in(pc.ascii_trim_whitespace(probe), words).to_numpy())
    cells = zip(*(column.fill_null("").to_pylist() for column in block.cells.take(at).columns), strict=True)
    suspects = (TextRow(line, line, list(row)) for line, row in zip(block.lines[at].tolist(), cells, strict=True))
    judged, kept = rows_block(suspects, header, block.origin), np.ones(len(block), bool)
    kept[at] = np.isin(block.lines[at], judged.lines)
    return replace(block.filter(kept), skipped=judged.skipped)


def without_blanks(block: Block) -> Block:
    blank = np.arange(len(block))
    for cells in block.cells.columns:
        suspects = cells if len(blank) == len(cells) else cells.take(blank)
        blank = blank[are_blank(suspects)]
        if not len(blank):
            return block
    return replace(block.filter(~np.isin(np.arange(len(block)), blank)), blank_lines=tuple(block.lines[blank].tolist()))
