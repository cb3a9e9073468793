"""Splitting a log's windows for validation. Neighbours overlap, so they are never dealt out one by one."""

import numpy as np

from elmedge_runtime.arrays import Bools, Ints


def alone_in_one_recording(strata: Ints, recordings: Ints) -> Bools:
    """Which windows [n] are of a class that only one recording has."""
    pairs = np.unique(np.column_stack([strata, recordings]), axis=0)
    alone: Bools = np.bincount(pairs[:, 0])[strata] == 1
    return alone


def deal_windows(strata: Ints, recordings: Ints, ends: Ints, parts: int, rng: np.random.Generator) -> Ints:
    """Each window's part [n]: that of its recording, or of its stretch of time where its class has only one."""
    part, alone = np.empty(len(ends), np.int64), alone_in_one_recording(strata, recordings)
    for stratum in np.unique(strata[alone]):
        rows = np.flatnonzero(strata == stratum)
        part[rows[np.argsort(ends[rows])]] = np.arange(len(rows)) * parts // len(rows)
    _, owners = np.unique(recordings[~alone], return_inverse=True)
    holds = np.zeros((owners.max(initial=-1) + 1, strata.max() + 1))
    np.add.at(holds, (owners, strata[~alone]), 1)
    holds /= holds.sum(axis=0).clip(1)
    # Each recording goes where its classes are scarcest, so that no part takes the whole of a class.
    dealt, loads = np.empty(len(holds), np.int64), np.zeros((parts, holds.shape[1]))
    order = rng.permutation(len(holds))
    for recording in order[np.argsort(-holds[order].max(axis=1, initial=0), kind="stable")]:
        dealt[recording] = np.lexsort((loads.sum(axis=1), loads @ holds[recording]))[0]
        loads[dealt[recording]] += holds[recording]
    part[~alone] = dealt[owners]
    return part


def apart_from(ends: Ints, held: Ints, length: int) -> Ints:
    """The windows that share no sample with any of those held out, given every window's last row [n]."""
    edges = np.concatenate([[-np.inf], np.sort(ends[held]), [np.inf]])
    after = np.searchsorted(edges, ends)
    return np.flatnonzero(np.minimum(edges[after] - ends, ends - edges[after - 1]) >= length)
