"""How the C of filters.c goes through a window, which its tables and its cost follow."""

import math
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from elmedge_runtime.arrays import Ints
from elmedge_runtime.model.filters import TAPS, Filters

LARGEST_GROUP = 8
"""Where a mix is held in pieces, each filter of a group keeps its sums on the stack."""
# C holds one mix of channels on the stack, which must stay under 2.5 KB, and be small beside the window.
_LONGEST_MIX, _LONGEST_SINGLE_CHANNEL = 384, 200
_LONGEST_INT16_MIX = 176
_LEAST_PIECE, _LARGEST_PIECE = 192, 256


class Grouping(NamedTuple):
    """The filters as C runs them: in groups that read the same mix, whose first channel is added."""

    order: Ints  # [f]
    signs: Ints  # [f], in that order: -1 if the group's mix is the negative of the filter's own, and 0 if it has none
    counts: Ints  # [groups]
    mixes: Ints  # [groups, MIXED]


class Piece(NamedTuple):
    """Some of a mix, whose responses C pools from place `first` up to `end`."""

    length: int
    first: int
    end: int
    reads: int = 1
    """The runs of samples that it is made of."""
    width: int = 0
    """Of each run, if they lie a dilation apart."""


def row_for(channels: int, length: int, int16: bool = False) -> int:
    """How many samples of a mix C holds at a time."""
    if int16 and channels == 1 and _LONGEST_INT16_MIX < length < 2 * _LEAST_PIECE:
        # The stream and the stack together then take at most 4 bytes a sample and 1 KB.
        return min((length // 2 + 48) // 16 * 16, _LEAST_PIECE)
    if length <= (_LONGEST_MIX if channels > 1 else _LONGEST_SINGLE_CHANNEL):
        return length
    # A piece must hold every sample that lies a dilation apart, for any dilation over a sixteenth of the piece.
    return max(min(max(length // 4, _LEAST_PIECE), _LARGEST_PIECE), 4 * math.isqrt(length) + 4)


def _far_dilations(layer: Filters, length: int, row: int) -> Ints:
    """[f], or 0. Filters that reach too far for a stretch share their pieces only with those of the same dilation."""
    far: Ints = layer.dilations * ((row < length) & (TAPS // 2 * layer.dilations > row // 4))
    return far


def shared_reads(layer: Filters, channels: int, length: int) -> Ints:
    """[f], the same for filters that C can run on one reading of the window."""
    keys = np.column_stack([layer.channels, _far_dilations(layer, length, row_for(channels, length))])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def group_filters(layer: Filters, length: int, row: int) -> Grouping:
    channels = layer.channels
    places = np.where(channels, np.abs(channels), np.inf).argsort(axis=1, kind="stable")
    mixes = np.take_along_axis(channels, places, axis=1)
    signs = np.sign(mixes[:, 0])
    mixes = mixes * signs[:, None]
    mixes[signs == 0, 0] = 1
    keys = list(map(tuple, np.column_stack([mixes, _far_dilations(layer, length, row)]).tolist()))
    order, counts = sorted(range(len(keys)), key=keys.__getitem__), []
    for _, run in groupby(order, keys.__getitem__):
        count = len(list(run))
        parts = -(-count // LARGEST_GROUP) if row < length else 1
        counts += [(count + part) // parts for part in range(parts)]
    firsts = np.cumsum([0, *counts[:-1]])
    return Grouping(np.array(order), signs[order], np.array(counts), mixes[order][firsts])


@cache
def pieces_of(length: int, row: int, block: int, dilation: int) -> tuple[Piece, ...]:
    """As `run_filters` cuts a mix for a group whose largest dilation is this."""
    reach, pieces = TAPS // 2 * dilation, []
    if row == length:
        return (Piece(length, 0, length),)
    if reach <= row // 4:
        span = (row - 2 * reach) // block * block
        for first in range(0, length, span):
            start, end = max(first - reach, 0), min(first + span, length)
            pieces.append(Piece(min(end + reach, length) - start, first - start, end - start))
        return tuple(pieces)
    widest = row // -(-length // dilation)
    for first in range(0, dilation, widest):
        width, starts = min(dilation - first, widest), range(first, length, dilation)
        size = sum(min(width, length - start) for start in starts)
        pieces.append(Piece(size, 0, size, len(starts), width))
    return tuple(pieces)


@cache
def pooling_work(length: int, row: int, block: int, widest: int, dilation: int) -> tuple[int, int, int]:
    """For a filter in a group whose largest dilation is `widest`: its pieces, blocks, and taps that meet a block."""
    pieces, blocks, taps = pieces_of(length, row, block, widest), 0, 0
    for piece in pieces:
        firsts = np.arange(piece.first, piece.end, block)
        places = firsts[:, None] + (piece.width or dilation) * (np.arange(TAPS) - TAPS // 2)
        blocks, taps = blocks + len(firsts), taps + int(((places > -block) & (places < piece.length)).sum())
    return len(pieces), blocks, taps
