"""Dealing rows into parts, so that each part has its share of every class."""

import numpy as np

from elmedge_runtime.arrays import Bools, Ints


def deal_rows(strata: Ints, parts: int, rng: np.random.Generator) -> Ints:
    """Each row's part [n], or -1 for a class's only row, which would show nothing but that the class was never seen."""
    order, part = rng.permutation(len(strata)), np.empty(len(strata), np.int64)
    part[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % parts
    alone = np.bincount(strata)[strata] == 1
    return part if alone.all() else np.where(alone, -1, part)


def deal_groups(strata: Ints, groups: Ints, parts: int, rng: np.random.Generator, largest_first: bool = True) -> Ints:
    """Each row's part [n]. A group goes whole where its classes are scarcest, so no part takes all of a class.

    Dealing the largest first gives the evenest parts, but much the same ones every time.
    """
    _, owners = np.unique(groups, return_inverse=True)
    shares = np.zeros((owners.max(initial=-1) + 1, strata.max(initial=0) + 1))
    np.add.at(shares, (owners, strata), 1)
    shares /= shares.sum(axis=0).clip(1)
    part, loads, order = (
        np.empty(len(shares), np.int64),
        np.zeros((parts, shares.shape[1])),
        rng.permutation(len(shares)),
    )
    if largest_first:
        order = order[np.argsort(-shares[order].max(axis=1, initial=0), kind="stable")]
    for group in order:
        part[group] = np.lexsort((loads.sum(axis=1), loads @ shares[group]))[0]
        loads[part[group]] += shares[group]
    return part[owners]


def deal_windows(strata: Ints, recordings: Ints, ends: Ints, length: int, parts: int, rng: np.random.Generator) -> Ints:
    """Each window's part [n]: that of its recording, or of its stretch of time where its class has only one.

    Neighbours overlap, so windows are never dealt one by one.
    """
    part, alone = np.empty(len(ends), np.int64), alone_in_one_recording(strata, recordings)
    part[~alone] = deal_groups(strata[~alone], recordings[~alone], parts, rng)
    for stratum in np.unique(strata[alone]):
        rows = np.flatnonzero(strata == stratum)
        rows = rows[np.argsort(ends[rows])]
        part[rows] = np.arange(len(rows)) * parts // len(rows)
        # The pauses between its events go with them. Held out all at once, they would bar every event from a fold.
        pauses = np.flatnonzero(~alone & (ends > ends[rows[0]]) & (ends < ends[rows[-1]]))
        nearest = rows[np.searchsorted((ends[rows[1:]] + ends[rows[:-1]]) / 2, ends[pauses])]
        overlaps = np.abs(ends[nearest] - ends[pauses]) < length
        part[pauses[overlaps]] = part[nearest[overlaps]]
    return part


def alone_in_one_recording(strata: Ints, recordings: Ints) -> Bools:
    """Which windows [n] are of a class that only one recording has."""
    pairs = np.unique(np.column_stack([strata, recordings]), axis=0)
    alone: Bools = np.bincount(pairs[:, 0])[strata] == 1
    return alone


def apart_from(ends: Ints, held: Ints, length: int) -> Ints:
    """The windows that share no sample with any of those held out, given every window's last row [n]."""
    edges = np.concatenate([[-np.inf], np.sort(ends[held]), [np.inf]])
    after = np.searchsorted(edges, ends)
    return np.flatnonzero(np.minimum(edges[after] - ends, ends - edges[after - 1]) >= length)
