"""Putting the rows of a file in another order, while messages still name the lines that they came from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Skip
from elmedge_runtime.arrays import Ints


def skips_by_row(block: Block) -> list[tuple[int, Skip]]:
    """Each skipped line, with the number of rows before it."""
    rows = np.searchsorted(block.lines, [skip.line for skip in block.skipped])
    return list(zip(rows.tolist(), block.skipped, strict=True))


def rearranged(block: Block, cells: pa.Table, lines: Ints, skips: Sequence[tuple[int, Skip]]) -> Block:
    """A block of the new `cells`, whose rows came from the block's `lines` [n]. `skips` are as `skips_by_row` gives."""
    skips = sorted(skips, key=lambda pair: pair[0])
    rows_before = np.array([row for row, _ in skips], np.int64)
    new_lines = np.arange(len(lines)) + np.searchsorted(rows_before, np.arange(len(lines)), "right")
    skip_lines = rows_before + np.arange(len(skips))
    old_lines = np.empty(len(lines) + len(skips), np.int64)
    old_lines[new_lines], old_lines[skip_lines] = lines, [skip.line for _, skip in skips]
    earlier = block.origin.file_lines
    origin = replace(block.origin, file_lines=old_lines if earlier is None else earlier[old_lines], file_rows=None)
    skipped = tuple(skip._replace(line=line) for line, (_, skip) in zip(skip_lines.tolist(), skips, strict=True))
    return replace(block, cells=cells, lines=new_lines, origin=origin, skipped=skipped)


def with_file_rows(block: Block) -> Block:
    """A rearranged block whose answers are numbered by the file's rows, and not by the new ones."""
    file_lines = np.asarray(block.origin.file_lines)
    rows = np.unique(file_lines[[*block.lines, *(skip.line for skip in block.skipped if skip.reason)]])
    return replace(block, origin=replace(block.origin, file_rows=np.searchsorted(rows, file_lines, "right")))


def reversed_rows(block: Block) -> Block:
    skips = [(len(block) - row, skip) for row, skip in reversed(skips_by_row(block))]
    return rearranged(block, block.cells.take(np.arange(len(block))[::-1]), block.lines[::-1], skips)
