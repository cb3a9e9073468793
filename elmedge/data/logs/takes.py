"""Which blank lines of a log part one take from the next."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from elmedge.data.formats.block import Block, Skip
from elmedge.data.logs.clock_columns import clock_values
from elmedge_runtime.arrays import Ints
from elmedge_runtime.input.serial import LEAST_TAKE_ROWS

_LEAST_JUMP = 2.5
"""In usual steps."""


def take_breaks(blocks: Iterable[Block], expected: bool) -> Ints:
    """The lines of a file that part its takes.

    One blank line among the rows is taken for a stray, unless takes are `expected`, or it halves the rows and another
    follows them, as where a board prints one after each take.
    """
    parts = [(block.lines, np.array(block.blank_lines, np.int64)) for block in blocks]
    rows, blanks = (np.concatenate(lines) for lines in zip(*parts, strict=True))
    after_row = np.bincount(np.searchsorted(rows, blanks), minlength=len(rows) + 1)[1:]
    if len(rows) < 2:
        return blanks[:0]
    spacing = np.median(after_row)  # 1 where every row is followed by a blank line.
    ends = np.flatnonzero(after_row[:-1] > spacing)
    lengths = np.diff(ends, prepend=-1, append=len(rows) - 1)
    halves = len(ends) == 1 and lengths[0] == lengths[1] and after_row[-1] > spacing
    if np.median(lengths) < LEAST_TAKE_ROWS or not (len(ends) > 1 or halves or expected):
        return blanks[:0]
    # Where nearly all takes have one length, a blank line between two pieces that add up to it is a stray.
    usual = np.median(lengths)
    if np.mean(lengths == usual) > 0.6:
        ends = ends[lengths[:-1] + lengths[1:] != usual]
    return np.asarray(blanks[np.searchsorted(blanks, rows[ends])])


def pauses(block: Block, clock: str) -> Ints:
    """The blank lines at which the clock jumps, which are no strays however few they are."""
    blanks = np.array(block.blank_lines, np.int64)
    if not len(blanks) or len(block) < LEAST_TAKE_ROWS:
        return blanks[:0]
    steps = np.abs(np.diff(clock_values(block, clock)[0]))
    jumps = np.pad(steps > _LEAST_JUMP * np.quantile(np.nan_to_num(steps), 0.9), 1)
    return np.asarray(blanks[jumps[np.searchsorted(block.lines, blanks)]])


def with_takes(block: Block, breaks: Ints) -> Block:
    """The block with a Skip for each of the file's `breaks` that lies in it. Its blank lines are then no fault."""
    if not len(breaks):
        return block
    here = np.intersect1d(breaks, block.blank_lines).tolist()
    return replace(block, blank_lines=(), skipped=tuple(sorted([*block.skipped, *(Skip(at, "take") for at in here)])))
