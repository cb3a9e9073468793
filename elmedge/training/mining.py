"""Rare events among hours of background: learning from the events, and from the background that is taken for one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from elmedge.dataset import Dataset, Stream, windows_to_search
from elmedge.events.recordings import Recordings
from elmedge_runtime.arrays import Array, Bools
from elmedge_runtime.model.model import Model

_RARE = 20
"""Events are rare if the background has so many windows for each of theirs."""
_EVENT_SHARE, _RANDOM_SHARE, _MINED_SHARE = 0.45, 0.25, 0.15
"""Of the windows that a search takes. The last is for each round."""
_ROUNDS, _WOKEN = 2, 0.2
"""Mining stops early once no background gives the events this probability."""


def events_are_rare(sample: Dataset) -> bool:
    if sample.recordings is None or not sample.schema.events.background:
        return False
    is_background = _is_background(sample)
    return bool(sample.row_weights @ is_background > _RARE * (sample.row_weights @ ~is_background))


def mined_rows(stream: Stream, sample: Dataset, fit: Callable[[Dataset], Model], rng: np.random.Generator) -> Dataset:
    """The windows to learn from. `fit` gives the model that all the background is played to."""
    most, rows = windows_to_search(sample.schema), replace(sample, weights=None)
    random = rng.permutation(np.flatnonzero(_is_background(sample)))[: round(_RANDOM_SHARE * most)]
    rows = rows.take(np.union1d(random, np.flatnonzero(~_is_background(sample))))
    for _ in range(_ROUNDS):
        answers = stream.total(partial(_answers, fit(rows)), "playing it all")
        ends, targets, groups, woken = map(np.concatenate, zip(*answers, strict=True))
        index = replace(rows, features=np.empty((len(ends), 0)), targets=targets, groups=groups, ends=ends)
        is_background, is_learned = _is_background(index), np.isin(ends, np.asarray(rows.ends))
        # Only the peak of a few overlapping windows counts.
        is_peak = (woken >= np.append(0, woken[:-1])) & (woken > np.append(woken[1:], 0))
        new = np.flatnonzero(is_background & is_peak & ~is_learned)
        worst = new[np.argsort(-woken[new], kind="stable")[: round(_MINED_SHARE * most)]]
        events = rng.permutation(np.flatnonzero(~is_background))[: round(_EVENT_SHARE * most)]
        rows = index.take(np.sort(np.concatenate([np.flatnonzero(is_background & is_learned), worst, events])))
        recordings, length = cast(Recordings, rows.recordings), rows.schema.shape[1]
        rows = replace(rows, features=recordings.windows(np.asarray(rows.ends), length))
        if not (woken[worst] > _WOKEN).any():
            break
    return rows


def _is_background(rows: Dataset) -> Bools:
    return np.asarray(rows.schema.marked(rows.schema.events.background)[rows.targets])


def _answers(model: Model, block: Dataset) -> list[tuple[Array, ...]]:
    """Each window's place, class and group, and its likeliest event's probability. A pass joins such lists."""
    woken = model(block.features)[:, ~block.schema.marked(block.schema.events.background)].max(axis=1)
    return [(np.asarray(block.ends), block.targets, np.asarray(block.groups), woken)]
