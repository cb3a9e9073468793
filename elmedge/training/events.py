"""Fitting a model's event settings, by playing held-out recordings to the members that never learned them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge.events.fitting import fit_trigger
from elmedge.events.rates import asked_rate, threshold_for_rate
from elmedge.events.recordings import Recordings
from elmedge.events.scoring import Answer, Played, play, score_events
from elmedge.examples.takes import cut_out_takes, joined_clips
from elmedge.recipe import Recipe
from elmedge.search.candidates import Ensemble
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.events import ignored_windows
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema, Windowing

_MOST_WINDOWS, _MOST_SAMPLES = 20_000, 60_000_000
"""What is played at most, unless it holds too few events."""
_FEWEST_EVENTS = 50
_ENOUGH_EVENTS, _FEWEST_WINDOWS = 300, 3_000
"""Playing stops once there are both."""
_LONGEST_PIECE = 2_000
"""In windows. A longer recording is played in pieces, so that what is played comes from all over it."""
_CLIPS_AT_ONCE = 100


def rate_for(rows: Dataset, recipe: Recipe) -> float | None:
    """The false events an hour that the threshold will be set for, if any. Raises DataError if it cannot be."""
    rate = rows.schema.window.rate if rows.schema.window else 0.0
    return asked_rate(recipe.false_per_hour, _background_rows(rows), rate, recipe.spelling)


def _background_rows(rows: Dataset) -> int:
    if rows.recordings is None:
        return 0
    runs = rows.recordings.runs
    return int(runs.lengths[runs.among(rows.schema.marked(rows.schema.events.background))].sum())


def with_events(
    model: Model, ensemble: Ensemble, rows: Dataset, asked: float | None, rng: np.random.Generator
) -> Model:
    """`rows` are those that the ensemble's folds count. Windows that are of no log need a background to be fitted.

    For a rate that is `asked`, all the background is played.
    """
    schema, makers = model.schema, [candidate.fold_members for candidate in ensemble.candidates]
    is_log = rows.recordings is not None and _are_streams(rows.recordings, schema)
    if not schema.has_events or not all(makers) or not (is_log or schema.events.background):
        return model
    bare, is_event = replace(model, novelty=None, teaching=None), ~schema.marked(schema.events.background)
    folds_members = zip(*(make() for make in makers if make), strict=True)
    answers = [partial(_answer, replace(bare, members=members), model) for members in folds_members]
    turns = np.full(len(rows), -1)
    for turn, fold in enumerate(ensemble.folds):
        turns[fold.held] = turn
    parts, windows, events = list[Played](), 0, 0
    most = min(_MOST_WINDOWS, _MOST_SAMPLES // int(np.prod(schema.shape)))
    for part in (_from_log if is_log else _from_clips)(rows, turns, answers, rng):
        parts.append(part)
        windows, events = windows + len(part.ends), events + part.runs.among(is_event).sum()
        ample = (windows >= most and events >= _FEWEST_EVENTS) or (
            events >= _ENOUGH_EVENTS and windows >= _FEWEST_WINDOWS
        )
        if ample and not (asked and is_log):
            break
    if not events:
        return model
    if asked and not is_log:
        parts += _from_log(rows, turns, answers, rng, background_only=True)
    played, validation = Played.joined(parts), dict(model.training["validation"])
    schema = replace(
        schema, events=fit_trigger(played if len(played.ends) <= most else played.eventful(is_event), schema)
    )
    if asked:
        schema = replace(schema, events=replace(schema.events, threshold=threshold_for_rate(played, schema, asked)))
        validation["false_per_hour"] = asked
    elif schema.events.background and rows.recordings:
        validation["background"] = _background_rows(rows)
    validation["events"] = score_events(played, schema).facts()
    return replace(model, schema=schema, training={**model.training, "validation": validation})


def _are_streams(recordings: Recordings, schema: Schema) -> bool:
    """Whether they can be played as they are: a log, or sounds that hold their events one after another."""
    runs = recordings.runs
    counts = np.bincount(recordings.recording_at(runs.starts[runs.among(~schema.marked(schema.events.background))]))
    return isinstance(recordings.samples, np.ndarray) or bool(counts[counts > 1].sum() > counts.sum() / 2)


def _answer(of_fold: Model, final: Model, windows: Floats) -> tuple[Floats, Bools]:
    """Only the final model has an unknown guard."""
    return of_fold(windows), ignored_windows(final.schema, windows, final.answers(windows).novelty)


def _from_log(
    rows: Dataset, turns: Ints, answers: Sequence[Answer], rng: np.random.Generator, background_only: bool = False
) -> Iterator[Played]:
    """In a random order. Each window is answered by the fold that held out the nearest of the `rows`."""
    schema, log, window = rows.schema, cast(Recordings, rows.recordings), cast(Windowing, rows.schema.window)
    known, places = np.unique(np.asarray(rows.ends), return_index=True)
    midways, turns = (known[1:] + known[:-1]) / 2, turns[places]
    takes, most = cut_out_takes(log, window.length, schema.marked(schema.events.short)), _LONGEST_PIECE * window.stride
    spans = zip(np.delete(log.starts, takes), np.delete(log.stops, takes), strict=True)
    if background_only:
        chosen = log.runs.among(schema.marked(schema.events.background)) & (log.runs.lengths > 2 * window.length)
        spans = zip(log.runs.starts[chosen], log.runs.stops[chosen], strict=True)
    pieces = [(first, min(first + most, stop)) for start, stop in spans for first in range(start, stop, most)]
    for start, stop in (pieces[place] for place in rng.permutation(len(pieces))):
        piece, (first, last) = log.part(start, stop), np.searchsorted(known, [start, stop])
        nearest = np.searchsorted(midways, start + piece.window_ends(window))
        nearest = nearest.clip(first, last - 1) if last > first else nearest
        if len(nearest) and (turns[nearest] >= 0).all():
            yield play(piece, schema, answers, turns[nearest])


def _from_clips(rows: Dataset, turns: Ints, answers: Sequence[Answer], rng: np.random.Generator) -> Iterator[Played]:
    """Each fold's held-out windows, joined in a random order."""
    schema, batches = rows.schema, []
    for turn in range(len(answers)):
        held = rng.permutation(np.flatnonzero(turns == turn))
        batches += [(turn, held[start : start + _CLIPS_AT_ONCE]) for start in range(0, len(held), _CLIPS_AT_ONCE)]
    background = schema.marked(schema.events.background)
    for turn, held in (batches[place] for place in rng.permutation(len(batches))):
        clips = [window.T for window in rows.features[held]]
        yield play(joined_clips(clips, rows.targets[held], background, schema.shape[1]), schema, [answers[turn]])
