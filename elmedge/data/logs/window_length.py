"""Settling a window's length when it is given in seconds, or left to the log."""

import warnings
from collections.abc import Callable

import numpy as np

from elmedge.dataset import Dataset
from elmedge.examples.splitting import room_for
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_WINDOW, MIN_WINDOW

_FEWEST_TAKES, _LONGEST_TAKE = 10, 1_024
_LIKE_LENGTHS = 1.25
"""Takes are alike if all but the longest tenth are within this factor of the length of all but the shortest tenth."""
_LENGTHS = (16, 32, 64, 128, 256, 512, 1_024)
_NEGLIGIBLE_ERROR_RATE, _NEGLIGIBLE_SHARE_OF_ERRORS, _NEGLIGIBLE_SHARE_OF_RMSE = 0.005, 0.1, 0.02
_TRIES_WITHOUT_GAIN = 2
_SHARE_OF_A_PAUSE = 0.6


def rows_in(seconds: float, rate: float) -> tuple[int, str]:
    """The window's length, and the reason for it."""
    if not rate:
        raise DataError(
            f"--window {seconds:g}s needs the sampling rate, and the data does not state it. Give --rate, or the "
            "window in rows, or add a clock whose unit is plain, such as a column of dates or one named time_ms."
        )
    rows = round(seconds * rate)
    if not MIN_WINDOW <= rows <= MAX_WINDOW:
        raise DataError(
            f"At {rate:.4g} rows a second, {seconds:g} s is {rows:,} rows, and a window must have from {MIN_WINDOW} "
            f"to {MAX_WINDOW:,}. Change --window."
        )
    return rows, f"{seconds:g} s is {rows:,} rows"


def event_length(index: Dataset) -> tuple[int, str]:
    """For a log that was split into events."""
    assert index.recordings
    runs, schema = index.recordings.runs, index.schema
    found = runs.among(~schema.marked(schema.events.background)) & ~runs.alone
    length, reason = room_for(runs.lengths[found]), "holds nine in ten of the {:,} events, with a stride to spare"
    pauses = runs.lengths[1:-1][found[:-2] & ~found[1:-1] & found[2:] & ~runs.opens[1:-1] & ~runs.opens[2:]]
    # A listener gives a class again only once some windows have been free of it.
    if len(pauses) and (longest := max(_SHARE_OF_A_PAUSE * np.median(pauses), np.median(runs.lengths[found]))) < length:
        length, reason = int(longest), "holds most of the {:,} events, and is short enough to tell one from the next"
    return min(max(length, MIN_WINDOW), MAX_WINDOW), f"it {reason.format(found.sum())}"


def choose_length(shortest: Dataset, windows_of: Callable[[int], Dataset], seed: int) -> tuple[int, str]:
    """The length of the takes, if they have one. Otherwise the shortest that validates about as well as any.

    `shortest` has a window of MIN_WINDOW rows at every row that can end one. `windows_of` gives a sample for a length.
    """
    assert shortest.ends is not None
    starts = np.flatnonzero(np.diff(shortest.ends, prepend=-1) != 1)
    runs = np.diff(starts, append=len(shortest)) + MIN_WINDOW - 1
    short, long = (int(np.quantile(runs, share, method="lower")) for share in (0.1, 0.9))
    if len(runs) >= _FEWEST_TAKES and short > MIN_WINDOW and long <= min(_LIKE_LENGTHS * short, _LONGEST_TAKE):
        if np.ptp(runs) == 0:
            return short, f"each of the {len(runs):,} takes has {short:,} rows"
        return short, f"nine in ten of the {len(runs):,} takes have at least {short:,} rows"
    if shortest.schema.task == "anomaly":
        raise DataError(
            "--window auto needs takes of like length, or else a target to judge lengths by, and this has neither. "
            "Give a window that holds a few turns of the machine, such as --window 256."
        )
    most = _LENGTHS[-1]
    if shortest.schema.task == "classification":  # Every class must keep most of its stretches.
        classes = shortest.targets[starts]
        most = int(min(np.quantile(runs[classes == code], 0.25, method="lower") for code in np.unique(classes)))
    lengths = [length for length in _LENGTHS if length <= most]
    if most < _LENGTHS[-1] and (not lengths or most > _LIKE_LENGTHS * lengths[-1]):
        lengths.append(most)
    return _best_length(lengths, windows_of, seed)


def _best_length(lengths: list[int], windows_of: Callable[[int], Dataset], seed: int) -> tuple[int, str]:
    scores: dict[int, float] = {}
    best, metric = lengths[0], ""
    for length in lengths:
        if sum(tried > best for tried in scores) >= _TRIES_WITHOUT_GAIN:
            break
        try:
            with warnings.catch_warnings(action="ignore"):  # The model that is kept gives any that matter.
                validation = fit_model(windows_of(length), Recipe(seed=seed)).training["validation"]
        except DataError:
            if not scores:
                raise
            break  # The log is too short for this length.
        scores[length], metric = validation["score"], validation["metric"]
        if _is_better(scores[length], scores[best], metric):
            best = length
    title, form = ("RMSE", ".4g") if metric == "rmse" else (metric, ".1%")
    figures = ", ".join(f"{score:{form}} at {length:,}" for length, score in scores.items())
    return best, f"no longer one was clearly better. The held-out {title} was {figures}"


def _is_better(score: float, before: float, metric: str) -> bool:
    if metric == "rmse":
        return score < (1 - _NEGLIGIBLE_SHARE_OF_RMSE) * before
    return score - before > max(_NEGLIGIBLE_ERROR_RATE, _NEGLIGIBLE_SHARE_OF_ERRORS * (1 - before))
