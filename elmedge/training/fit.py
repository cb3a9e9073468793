"""Training, as one line of steps: encode, choose layers, solve readouts, fuse, fit the head, round."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from elmedge.dataset import Dataset, OnHeld, Stream, windows_to_search
from elmedge.examples.tilt import TiltedStream, versions_for, with_tilted_copies
from elmedge.fusion.measure import hedged
from elmedge.recipe import Progress, Recipe, no_progress
from elmedge.search.auto import choose_auto
from elmedge.search.budget import Budget, require_within_limits, with_room_for
from elmedge.search.candidates import Ensemble, Setting
from elmedge.search.published import choose_published
from elmedge.search.sound import choose_for_sound
from elmedge.search.windows import choose_for_windows
from elmedge.tasks import OBJECTIVES
from elmedge.tasks.objective import Objective
from elmedge.training.channels import window_front
from elmedge.training.embedding import with_embedding, with_guard_if_room, with_room_for_embedding
from elmedge.training.encoder import EncodedRows, Encoder
from elmedge.training.events import rate_for, with_events
from elmedge.training.facts import score_facts, training_facts
from elmedge.training.fingerprints import Fingerprint
from elmedge.training.guessing import group_scores, warn_if_guessing
from elmedge.training.mining import events_are_rare, mined_rows
from elmedge.training.readouts import solve_readouts
from elmedge.training.rounding import round_model
from elmedge.training.rows import HeldStream, merge_repeats, sample_of, usable_rows
from elmedge.training.scaling import range_front, robust_front
from elmedge.training.spotter import fit_spotter
from elmedge.training.state import UpdateState
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_MEMBERS
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Front, Precision


class Method(NamedTuple):
    front: Callable[[Dataset], Front]
    choose: Callable[[Setting], Ensemble]


class _Given(NamedTuple):
    """The rows as they came: all of them, or a stream's sample."""

    rows: Dataset
    count_in_all: int
    weighted: bool


_GROWN, _PUBLISHED = Method(robust_front, choose_auto), Method(range_front, choose_published)
_WINDOWS = Method(window_front, choose_for_windows)
# The default method keeps H in memory while it grows members, so it grows them on no more than this.
_GROWING_ROWS, _GROWING_CELLS = 50_000, 50_000_000


def fit_model(data: Dataset, recipe: Recipe, progress: Progress = no_progress, on_held: OnHeld | None = None) -> Model:
    """Raises DataError if the rows, or the recipe for these rows, cannot give a model."""
    if (mel := mel_of(data.schema)) and (spotter := fit_spotter(data, mel, recipe, progress, on_held)):
        return spotter
    rows, stream = merge_repeats(usable_rows(data)), None
    most = min(_GROWING_ROWS, _GROWING_CELLS // (rows.schema.n_outputs + rows.schema.width))
    if rows.schema.window:
        most = windows_to_search(rows.schema)
    if not recipe.published and len(rows) > most:
        stream = HeldStream(rows, sample_of(rows, most, np.random.default_rng(recipe.seed)), progress)
    given = _Given(data, len(data), data.weights is not None)
    return _fit(stream.sample if stream else rows, stream, given, recipe, progress, on_held)


def fit_stream(
    stream: Stream, sample: Dataset, recipe: Recipe, progress: Progress, weighted: bool, on_held: OnHeld | None
) -> Model:
    """The same for rows that are never held at once. Scaling, nodes, C and fusion come from the sample.

    `weighted` says that the rows have weights of their own, as the sample always does.
    """
    if math.inf == recipe.C:
        raise DataError("The pseudo-inverse needs every row in memory, and this input is streamed. Give a finite C.")
    if (mel := mel_of(sample.schema)) and (spotter := fit_spotter(sample, mel, recipe, progress, on_held)):
        return spotter
    given = _Given(sample, stream.n_rows, weighted)
    if events_are_rare(sample) and not weighted:
        with warnings.catch_warnings(action="ignore"):  # The last fit gives them again.
            draft = partial(_fit, stream=None, given=given, recipe=recipe, progress=progress, on_held=None, draft=True)
            sample = mined_rows(stream, sample, draft, np.random.default_rng([recipe.seed, 4]))
        return _fit(sample, None, given, recipe, progress, on_held)
    return _fit(merge_repeats(usable_rows(sample)), stream, given, recipe, progress, on_held)


def _fit(
    sample: Dataset,
    stream: Stream | None,
    given: _Given,
    recipe: Recipe,
    progress: Progress,
    on_held: OnHeld | None,
    draft: bool = False,
) -> Model:
    """A `draft` has no guard, teaching or events."""
    if (recipe.n_members or 1) > MAX_MEMBERS:
        raise DataError(f"The model would have {recipe.n_members:,} members, and the limit is {MAX_MEMBERS}.")
    schema, asked = sample.schema, rate_for(sample, recipe)
    method = _WINDOWS if schema.window else _PUBLISHED if recipe.published else _GROWN
    if mel := mel_of(schema):
        method = method._replace(choose=partial(choose_for_sound, mel=mel))
    objective = OBJECTIVES[schema.task].of(sample, recipe)
    rows = usable_rows(sample, objective.weights(sample), least=2)
    versions = 1
    if recipe.tilt:
        versions = versions_for(rows)
        rows = with_tilted_copies(rows, recipe.tilt, versions, np.random.default_rng([recipe.seed, 1]))
        schema, stream = rows.schema, stream and TiltedStream(stream, recipe.tilt, versions, recipe.seed)
    encoder = Encoder(method.front(rows), objective)
    require_within_limits(encoder.front.width, schema.n_outputs, [1], "Leave out some columns.")
    examples = encoder(rows)

    outline = Model(schema, encoder.front, (), Fusion(), objective.plain_head())
    outline = with_room_for_embedding(outline, len(rows) // versions, recipe)
    precisions = get_args(Precision) if recipe.may_round else ("float32",)

    def choose(around: Model) -> tuple[Budget, Ensemble]:
        budget = Budget(recipe, partial(_with_room, around, objective, recipe), precisions)
        return budget, method.choose(Setting(rows, examples, objective, recipe, budget, progress, versions))

    outline, budget, ensemble = with_guard_if_room(outline, choose)

    progress("solving on all rows", 0.9)
    solved = solve_readouts(ensemble, EncodedRows(encoder, rows, examples, stream), recipe.updatable)

    held, judged = examples.take(ensemble.held_rows), [candidate.held for candidate in ensemble.candidates]
    fusion = hedged(objective.fuse(judged, held, recipe), ensemble.priors)
    head = objective.fit_head(judged, fusion, held, recipe)

    scores = head.scores(np.array([member.outputs for member in judged]))
    fused, unencoded = fusion(scores), rows.take(ensemble.held_rows)
    warn_if_guessing(objective, fused, held, unencoded)
    if on_held:
        on_held(unencoded, head(fused))
    head, findings = objective.finish(head, head(fused), unencoded, recipe)

    validation = score_facts(objective.metric, objective.score(objective.errors(fused, held))) | findings
    validation |= group_scores(objective, fused, held, unencoded)
    facts = training_facts(recipe, given.count_in_all, validation, ensemble, [solution.ridge for solution in solved])
    facts |= {key: value for solution in solved for key, value in solution.facts.items()}
    model = Model(
        schema, encoder.front, tuple(solution.member for solution in solved), fusion, head, ensemble.precision, facts
    )
    model = replace(model, device=budget.device_for([candidate.member for candidate in ensemble.candidates]))
    if draft:
        return model
    if recipe.updatable:
        merits, intercept = objective.merits(objective.errors(scores, held)), ensemble.candidates[0].intercept
        sums, ridges = (
            tuple(solution.sums for solution in solved if solution.sums),
            np.array([solution.ridge for solution in solved]),
        )
        lots = Fingerprint().add(given.rows).lots
        state = UpdateState(sums, ridges, intercept, merits, objective.class_weights, given.weighted, lots)
        model = replace(model, state=state.arrays())
    model = replace(model, novelty=outline.novelty, teaching=outline.teaching)
    model = with_embedding(
        model, rows, examples.inputs, ensemble.held_rows, np.array([held.outputs for held in judged])
    )
    progress("finding events", 0.95)
    model = with_events(model, ensemble, rows, asked, np.random.default_rng([recipe.seed, 3]))
    progress("done", 1.0)
    return round_model(model) if recipe.may_round else model


def _with_room(outline: Model, objective: Objective, recipe: Recipe, members: int, precision: Precision) -> Model:
    """The model around so many members, as large as fitting can make it."""
    head = objective.longest_head(members, recipe)
    return replace(with_room_for(outline, objective.fusion_kind(recipe), members), head=head, precision=precision)
