"""Training a spotter of words, as one line of steps: find the words, fit ordered parts in folds, set the threshold.

Each fold holds out a third of the takes, by group, and an unbroken third of the background, which is thus mostly of
other voices than those that it learned. Every figure comes from streams of those, through the trigger.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import logit

from elmedge.dataset import Dataset, OnHeld
from elmedge.events.fitting import fit_trigger
from elmedge.events.rates import NOISE_DB, asked_rate, threshold_for_rate
from elmedge.events.recordings import Recordings
from elmedge.events.scoring import score_events
from elmedge.examples.background import Background
from elmedge.examples.splitting import LONGEST_CLIP
from elmedge.examples.words import Takes, find_takes
from elmedge.recipe import Progress, Recipe
from elmedge.search.budget import Budget, with_room_for
from elmedge.search.spotting import Lessons, Word, blank_layer, fit_layer, usual_units
from elmedge.training.channels import window_front
from elmedge.training.hearing import Heard, Hearing, Readouts, best_windows
from elmedge.validation.dealing import deal_windows
from elmedge_runtime.arrays import Bools, Ints
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.mel import TILE, Mel, sound_windowing
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.ordered import MOST_PLACES, TAPS, OrderedParts
from elmedge_runtime.model.schema import Schema, Windowing
from elmedge_runtime.model.sound import Sound

_FOLDS, _MOST_MEMBERS = 3, 3
_SECONDS_FOR_A_WORD = 120
"""Of background. With less, the general members do better, as on ten words with ten minutes of it."""
_FEWEST_IN_NOISE, _MOST_IN_A_FOLD = 400, 600
"""Held-out takes are played in noise again until there are the first. No more than the second are played in a fold."""
_LEAST_FOUND = 0.6
"""Of the held-out takes, before any threshold is set. With fewer, the sounds have no parts in an order."""
_AMPLY_FOUND = 0.01
"""However quiet the background, no threshold is lower than one that misses this share of the words in noise."""
_HOLD_OFF_SECONDS, _STRIDE_PLACES = 0.6, 2 * TILE


class _Streams(NamedTuple):
    """What every fold heard."""

    quiet: list[Heard]
    noisy: list[Heard]
    background: list[Heard]


def fit_spotter(rows: Dataset, mel: Mel, recipe: Recipe, progress: Progress, on_held: OnHeld | None) -> Model | None:
    """For sound. None unless its events are short, as words are, among minutes of background, and the recipe allows."""
    schema, recordings, rng = rows.schema, rows.recordings, np.random.default_rng(recipe.seed)
    if recordings is None or not schema.events.background or recipe.needs_general_members:
        return None
    runs, is_background = recordings.runs, schema.marked(schema.events.background)
    # A short pause between words may hold one that was not found.
    others = np.flatnonzero(runs.among(is_background) & (runs.alone | (runs.lengths > LONGEST_CLIP * mel.rate)))
    samples = int(runs.lengths[others].sum())
    if samples < _SECONDS_FOR_A_WORD * mel.rate * (~is_background).sum():
        return None
    if not (takes := find_takes(recordings, ~is_background, mel, rng)):
        return None
    words = [Word(code, np.median(takes.lengths[takes.classes == code])) for code in np.unique(takes.classes).tolist()]
    if not (window := _window(rows, words, mel)):
        return None
    asked, schema = (
        asked_rate(recipe.false_per_hour, samples, mel.rate, recipe.spelling),
        replace(schema, window=window),
    )
    outline = Model(schema, Sound.of(window_front(rows).channels[0], window), (), Fusion(), Classes())
    budget, blanks = _sizes(outline, words, mel, recipe)
    held_rows = _rows_of(takes, recordings, schema)
    parts = deal_windows(takes.classes, np.asarray(held_rows.groups), np.asarray(held_rows.ends), 0, _FOLDS, rng)

    with tempfile.TemporaryFile() as file:
        background = Background.of(recordings, others, mel, file, rng, progress)
        lessons, streams = Lessons.of(takes, words, background.sample, mel, rng), _Streams([], [], [])

        def layers(learned: Bools, *spans: tuple[int, int]) -> list[OrderedParts]:
            return [
                fit_layer(blank, words, lessons, learned[lessons.takes], background, spans, rng) for blank in blanks
            ]

        edges = np.linspace(0, background.places, _FOLDS + 1).astype(int).tolist()
        for fold, (start, stop) in enumerate(pairwise(edges)):
            progress(f"learning from what wakes it, in fold {fold + 1} of {_FOLDS}", 0.25 + 0.17 * fold)
            hearing = Hearing(layers(parts != fold, (0, start), (stop, background.places)), schema, mel)
            streams.background.extend(hearing.background(background, start, stop))
            if len(held := rng.permutation(np.flatnonzero(parts == fold))[:_MOST_IN_A_FOLD]):
                repeated = np.tile(held, 1 + _FEWEST_IN_NOISE // len(parts))
                streams.quiet.append(hearing.words(takes, held, background.sample, np.inf, rng))
                streams.noisy.append(hearing.words(takes, repeated, background.sample, NOISE_DB, rng))

        heard, nodes = best_windows([*streams.quiet, *streams.noisy])
        readouts = Readouts.fitted(nodes, takes.classes[heard], streams.background, is_background, recipe)
        commonest = np.bincount(runs.codes[others], runs.lengths[others]).argmax()
        readouts = readouts.lowered(0.01 * (is_background & (np.arange(len(is_background)) != commonest)))
        heard, nodes = best_windows(streams.quiet)
        if np.mean((outputs := readouts.outputs(nodes)).argmax(axis=1) == takes.classes[heard]) < _LEAST_FOUND:
            return None
        if on_held:
            on_held(held_rows.take(heard), outputs)
        progress("learning from all of it", 0.76)
        final = layers(np.ones(len(parts), bool), (0, background.places))

    schema, readouts = _with_trigger(schema, readouts, streams, takes.classes, asked)
    validation = _findings(schema, readouts, streams, held_rows)
    validation |= {"false_per_hour": asked} if asked else {"background": samples}
    members, kinds = tuple(map(Member, final, readouts.members)), [{"kind": "ordered parts", "solver": "logistic"}]
    facts = {"method": recipe.method, "rows": len(parts), "validation": validation, "members": kinds * len(members)}
    progress("done", 1.0)
    return Model(
        schema, outline.front, members, readouts.fusion, Classes(), training=facts, device=budget.device_for(members)
    )


def _window(rows: Dataset, words: Sequence[Word], mel: Mel) -> Windowing | None:
    """One that holds the slowest path with a stride to spare, unless the user gave one. None if that is too short."""
    window, place = cast(Windowing, rows.schema.window), 2 * mel.hop
    stride_given = window.stride != sound_windowing(mel.rate, window.length).stride
    stride = max(1, window.stride // place) if stride_given else _STRIDE_PLACES
    least, most = np.max([word.gaps.sum(axis=0) for word in words], axis=0) + TAPS
    places = mel.count(window.length) // 2 if rows.window_given else int(most + stride - 1)
    if not (least + most) / 2 <= places <= MOST_PLACES:
        return None
    length = window.length if rows.window_given else mel.size + places * place - mel.hop
    return replace(window, length=length, stride=stride * place)


def _sizes(outline: Model, words: Sequence[Word], mel: Mel, recipe: Recipe) -> tuple[Budget, list[OrderedParts]]:
    """One member, which beats several that share its work. A budget may make it smaller, or allow more of them."""
    budget = Budget(recipe, lambda count, _: with_room_for(outline, recipe.fusion or "choquet", count), ("float32",))
    readout = Linear.of(np.zeros((len(words) + 1, outline.schema.n_outputs)))

    def member(tiles: int) -> Member:
        return Member(blank_layer(words, TILE * tiles, mel), readout)

    largest = member(budget.most_nodes(lambda tiles: [member(tiles)], 1, usual_units(words) // TILE))
    count = budget.most_nodes(lambda count: [largest] * count, 1, _MOST_MEMBERS) if recipe.max_instructions else 1
    return budget, [cast(OrderedParts, largest.layer)] * count


def _rows_of(takes: Takes, recordings: Recordings, schema: Schema) -> Dataset:
    """A window around each take, without its features."""
    runs, owners = recordings.runs, recordings.recording_at(recordings.runs.starts[takes.runs])
    stops = np.minimum((runs.starts + runs.stops + schema.shape[1])[takes.runs] // 2, recordings.stops[owners])
    groups = np.asarray(recordings.groups)[owners]
    return Dataset(
        schema, np.empty((len(stops), 0)), takes.classes, None, groups, ends=stops - 1, recordings=recordings
    )


def _with_trigger(
    schema: Schema, readouts: Readouts, streams: _Streams, classes: Ints, asked: float | None
) -> tuple[Schema, Readouts]:
    """For a rate, the words' logits are moved so that the threshold is about a half, where a window's label changes."""
    is_word, window = ~schema.marked(schema.events.background), cast(Windowing, schema.window)
    if not asked:
        rule = fit_trigger(readouts.played([*streams.background, *streams.noisy]), schema, smoothed=False)
        return replace(schema, events=rule), readouts
    takes, nodes = best_windows(streams.noisy)
    hold_off = max(1, round(_HOLD_OFF_SECONDS * window.rate / window.stride))
    rule = replace(schema.events, smoothing=1.0, threshold=0.5, hold_off=hold_off)
    for _ in range(3):
        readouts = readouts.lowered(logit(rule.threshold) * is_word)
        lowest = np.quantile(readouts.outputs(nodes)[np.arange(len(takes)), classes[takes]], _AMPLY_FOUND)
        at_lowest = replace(schema, events=replace(rule, threshold=float(f"{max(lowest, 1e-6):.3g}")))
        rule = replace(rule, threshold=threshold_for_rate(readouts.played(streams.background), at_lowest, asked))
    return replace(schema, events=rule), readouts


def _findings(schema: Schema, readouts: Readouts, streams: _Streams, takes: Dataset) -> dict[str, Any]:
    quiet, noisy, background = (score_events(readouts.played(heard), schema) for heard in streams)
    groups = len(np.unique(np.asarray(takes.groups)))
    files = len(np.unique(cast(Recordings, takes.recordings).recording_at(np.asarray(takes.ends))))
    return {
        "metric": "recall",
        "score": round(quiet.counts[0] / sum(quiet.counts[:2]), 4),
        "how": f"{_FOLDS}-fold cross-validation of words in streams",
        "events": quiet.facts() | {"false": background.counts[2], "rows": background.rows},
        "words": {
            "missed_in_noise": round(noisy.counts[1] / sum(noisy.counts[:2]), 4),
            "groups": groups * (groups < files),
        },
    }
