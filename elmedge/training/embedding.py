"""Giving a classifier its embedding, and fitting the unknown guard and the start of teaching in it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from sklearn.utils.extmath import randomized_svd

from elmedge.dataset import Dataset
from elmedge.events.recordings import UNLABELLED
from elmedge.examples.wrong_takes import moved_windows, varied_takes, wrong_takes
from elmedge.heads.novelty import class_moments, class_radii, fit_shortfalls, gaussians, held_distances, joint_gains
from elmedge.heads.teaching import class_means, fit_teaching, with_landmarks
from elmedge.recipe import SIZES, Recipe
from elmedge.search.budget import Budget, BudgetError
from elmedge.search.candidates import Ensemble
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataWarning, ModelFileError
from elmedge_runtime.model.classes import Classes, softmax
from elmedge_runtime.model.embedding import Novelty, Teaching
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.window import Window

_GUARD_AXES, _SCORED_GUARD_AXES, _MOST_CLASS_AXES = 8, 4, 24
_ROWS_FOR_AN_AXIS = 3
_TEACHING_AXES, _LANDMARKS = 24, 16
_MORE_TEACHING_AXES, _MORE_LANDMARKS, _ROWS_FOR_MORE_AXES = 40, 48, 400
"""For a model of windows that has no budget, and at least so many to learn from."""
_MOST_ROWS, _FEWEST_OF_A_CLASS, _MOST_WRONG_TAKES = 1_500, 30, 1_200
_STREAM_BLOCKS, _WINDOWS_IN_A_BLOCK = 10, 200
_STREAM_MARGIN = 1.9
"""An event takes several known windows in a row, some with only part of it; and a few copies stand for every tilt.

`benchmarks.teaching streams` fits it."""
_PARTS = 5
_FLOOR = 0.01
"""Added to every variance before whitening, as a share of their mean."""
_FEWEST_USEFUL_NODES, _NEARLY_SPENT = 6, 0.9
_LONGEST_NUMBER = -123.456


@dataclass(frozen=True, eq=False)
class GuardSums:
    """What the unknown guard is made from, which an updatable model keeps."""

    moments: Floats  # [k, a + 1, a + 1]
    radii: Floats  # [k]

    @classmethod
    def of(cls, model: Model, forget: float) -> Self:
        k, size = model.schema.n_outputs, model.embedding_size + 1
        moments, radii = (model.state.get(f"novelty_{name}", np.empty(0)) for name in ("moments", "radii"))
        if moments.shape != (k, size, size) or radii.shape != (k,) or radii.min() <= 0:
            raise ModelFileError("What this model keeps to update its unknown guard is damaged. Train it again.")
        return cls(forget * moments, radii)

    def with_rows(self, embedding: Floats, classes: Ints, count: int) -> Self:
        """New classes follow the old ones, and get their median radius."""
        more, new = class_moments(embedding, classes, count), count - len(self.radii)
        more[: len(self.radii)] += self.moments
        return type(self)(more, np.append(self.radii, np.full(new, np.median(self.radii))))

    def fitted(self, model: Model) -> Model:
        state = {**model.state, "novelty_moments": self.moments, "novelty_radii": self.radii} if model.state else {}
        guard = replace(gaussians(self.moments, self.radii), scored=cast(Novelty, model.novelty).scored)
        return replace(model, novelty=guard, state=state)


def with_room_for_embedding(outline: Model, rows: int, recipe: Recipe) -> Model:
    """A model that has no members yet, with a guard and teaching of the size that it will have, if it has them."""
    schema, k = outline.schema, outline.schema.n_outputs
    if schema.task == "classification" and schema.window:
        # An update could not give a new class its score.
        scored = _takes_can_be_altered(outline) and k <= _MOST_CLASS_AXES and not recipe.updatable
        axes = int(np.clip(rows // _ROWS_FOR_AN_AXIS, 1, _SCORED_GUARD_AXES if scored else _GUARD_AXES))
        outline = replace(outline, novelty=Novelty(np.zeros((k, axes)), np.zeros((k, axes, axes)), scored))
    if recipe.teachable is not None:
        limited = recipe.max_instructions or any(getattr(recipe, size) for size in SIZES)
        roomy = schema.window and not limited and rows >= _ROWS_FOR_MORE_AXES
        axes = (_MORE_TEACHING_AXES if roomy else _TEACHING_AXES) + _class_axes(k)
        count = min(_MORE_LANDMARKS if roomy else _LANDMARKS, rows) if schema.window else 0
        longest, size = np.full((k, axes), _LONGEST_NUMBER), 1.2345e-05
        landmarks, owners = np.full((count, axes), -126), np.full(count, k - 1)
        teaching = Teaching(int(recipe.teachable), longest, size, size, size, size, landmarks, owners, size)
        outline = replace(outline, teaching=teaching)
    return outline


def _takes_can_be_altered(model: Model) -> bool:
    return isinstance(model.front, Window) and model.front.gives_samples


def with_guard_if_room(
    outline: Model, choose: Callable[[Model], tuple[Budget, Ensemble]]
) -> tuple[Model, Budget, Ensemble]:
    """Choose the members. Where the unknown guard would leave a budget no room for a useful model, it gives way."""
    if outline.novelty is None:
        return outline, *choose(outline)
    with suppress(BudgetError):
        budget, ensemble = choose(outline)
        members = [candidate.member for candidate in ensemble.candidates]
        full = budget.limited and budget.spending(members) > _NEARLY_SPENT
        if not full or sum(len(member.layer) for member in members) >= _FEWEST_USEFUL_NODES:
            return outline, budget, ensemble
    outline = replace(outline, novelty=None)
    budget, ensemble = choose(outline)
    warnings.warn(
        "The budget has no room for the guard against unknown windows, so this model gives no novelty. "
        "Raise the budget to keep the guard.",
        DataWarning,
        stacklevel=2,
    )
    return outline, budget, ensemble


def _class_axes(classes: int) -> int:
    return min(classes - 1, _MOST_CLASS_AXES)


def with_embedding(model: Model, rows: Dataset, inputs: Floats, held: Ints, held_outputs: Floats) -> Model:
    """The model with its blank guard and teaching fitted, and its readouts widened to give the embedding.

    `held_outputs` [l, held rows, k] are the members' for rows that they did not learn. Those that they did learn
    lie far closer to their class than new rows will.
    """
    if not model.embedding_size:
        return model
    k, chosen, rng = model.schema.n_outputs, _some_of_each_class(rows.targets, held), np.random.default_rng(0)
    classes, takes, parts = rows.targets[chosen], inputs[chosen], _parts(rows.take(chosen))
    nodes = _Nodes.of(model.members, takes)
    readouts = [cast(Linear, member.readout) for member in model.members]
    outputs = np.array([readout(own) for readout, own in zip(readouts, nodes.by_member, strict=True)], float)
    places = np.full(len(rows), -1)
    places[held] = np.arange(len(held))
    outputs[:, places[chosen] >= 0] = held_outputs[:, places[chosen][places[chosen] >= 0]]
    temperatures = np.array(cast(Classes, model.head).temperatures or np.ones(len(readouts)))
    shares = np.array(model.fusion.densities) / temperatures
    logits = np.tensordot(shares, outputs, 1)

    # The solution [m, e] maps all the members' nodes, less their means, to the points.
    guard, class_axes = model.novelty, _class_axes(k) if model.teaching else 0
    solution = nodes.principal_axes(model.embedding_size - class_axes - (guard.shortfalls if guard else 0))
    points = nodes.centred @ solution
    if class_axes:
        logits -= logits.mean(axis=1, keepdims=True)
        basis = np.linalg.svd(np.vstack([logits, 1e-6 * (np.eye(k) - 1 / k)]), full_matrices=False)[2][:class_axes].T
        basis *= 0.5 * np.sqrt(points.var(axis=0).sum() / (logits.var(axis=0).sum() + 1e-12))
        points = np.hstack([points, (logits - logits.mean(axis=0)) @ basis])
        scoring = np.vstack([share * readout.beta for share, readout in zip(shares, readouts, strict=True)])
        solution = np.hstack([solution, scoring @ basis])
    deviations = [points - class_means(points, classes, k)[classes]]
    if model.teaching and _takes_can_be_altered(model):
        deviations.append((nodes.centred_for(varied_takes(takes, rng)) - nodes.centred) @ solution)
    whitening = _whitening(deviations, points)
    points, solution = points @ whitening, np.vstack([solution @ whitening, np.zeros(len(whitening))])

    if model.teaching:
        teaching = fit_teaching(model.teaching.spare, points, classes, k)
        if count := len(model.teaching.owners):
            heard = np.vstack([nodes.centred_for(model.front(windows)) for windows in _stream_windows(rows, rng)])
            probabilities = softmax(heard @ scoring + np.tensordot(shares, outputs, 1).mean(axis=0))
            teaching = with_landmarks(teaching, heard @ solution[:-1], probabilities, min(count, len(heard)))
        model = replace(model, teaching=teaching)
    if guard:
        near, named = points[:, : guard.axes], logits.argmax(axis=1)
        distances = held_distances(near, classes, named, parts, k)
        radii = class_radii(distances, named, k)
        if guard.scored:
            wrong, sources = wrong_takes(takes, classes, _MOST_WRONG_TAKES, rng)
            real_nodes, wrong_nodes = (part * nodes.scales for part in (nodes.centred, nodes.centred_for(wrong)))
            scores, shortfalls = fit_shortfalls(real_nodes, wrong_nodes, np.eye(k)[classes], parts, sources)
            gain, gains = joint_gains(distances / radii[named], shortfalls[np.arange(len(named)), named], named, k)
            margin = _STREAM_MARGIN if _is_for_streams(rows) or model.training.get("tilt") else 1.0
            radii *= margin / gain
            solution = np.hstack([solution, np.append(nodes.scales, 1)[:, None] * scores * gains / margin])
        elif rows.schema.events.background:
            radii *= _STREAM_MARGIN
        model = GuardSums(class_moments(near, classes, k), radii).fitted(model)
    columns = zip(model.members, readouts, nodes.solutions(solution), temperatures, strict=True)
    members = tuple(
        Member(member.layer, Linear.of(np.hstack([readout.solution, temperature * added])))
        for member, readout, added, temperature in columns
    )
    return replace(model, members=members)


@dataclass(frozen=True, eq=False)
class _Nodes:
    """All the members' nodes [n, m] for some rows."""

    members: Sequence[Member]
    by_member: list[Floats]
    means: Floats  # [m]
    centred: Floats  # [n, m]
    scales: Floats
    """[m], with which every member and node counts alike, and the variances add up to about 1."""

    @classmethod
    def of(cls, members: Sequence[Member], inputs: Floats) -> Self:
        by_member, scales = [member.layer(inputs) for member in members], []
        for nodes in by_member:
            spreads = nodes.std(axis=0, dtype=float)
            scale = 1 / np.sqrt(spreads**2 + 0.25 * spreads.mean() ** 2 + 1e-6)
            scales.append(scale / max(float(np.linalg.norm(scale * spreads)), 1.0) / np.sqrt(len(members)))
        joined = np.hstack(by_member, dtype=float)
        return cls(members, by_member, joined.mean(axis=0), joined - joined.mean(axis=0), np.concatenate(scales))

    def centred_for(self, inputs: Floats) -> Floats:
        return np.asarray(np.hstack([member.layer(inputs) for member in self.members]) - self.means)

    def principal_axes(self, count: int) -> Floats:
        """[m, count]. Those that the rows or the nodes are too few for are zeros."""
        found, axes = max(1, min(count, len(self.centred) - 2, len(self.means))), np.zeros((len(self.means), count))
        scaled = (self.centred * self.scales).astype(np.float32)
        axes[:, :found] = self.scales[:, None] * randomized_svd(scaled, found, n_iter=4, random_state=0)[2].T
        return axes

    def solutions(self, joined: Floats) -> list[Floats]:
        """Each member's share, with its intercept last, of a solution [m + 1, e] for the centred nodes."""
        edges = np.cumsum([nodes.shape[1] for nodes in self.by_member[:-1]], dtype=int)
        blocks = zip(np.vsplit(joined[:-1], edges), np.split(self.means, edges), strict=True)
        return [np.vstack([block, joined[-1] / len(self.members) - means @ block]) for block, means in blocks]


def _is_for_streams(rows: Dataset) -> bool:
    window = cast(Windowing, rows.schema.window)
    return bool(rows.schema.events.background) or (rows.recordings is not None and window.stride < window.length)


def _stream_windows(rows: Dataset, rng: np.random.Generator) -> Iterator[Floats]:
    """Blocks of windows as a stream would show them: the rows moved, and from anywhere in the labelled recordings."""
    log, length = rows.recordings, rows.schema.shape[1]
    for _ in range(_STREAM_BLOCKS):
        windows = rows.features[rng.integers(len(rows), size=min(len(rows), _WINDOWS_IN_A_BLOCK))]
        yield moved_windows(windows, rng)
        if log is not None:
            ends = rng.integers(len(log.samples), size=len(windows))
            ends = ends[ends + 1 - length >= log.starts[log.recording_at(ends)]]
            codes = log.runs.codes[log.runs.at(ends[:, None] - np.array([0, length // 2, length - 1]))]
            if len(ends := ends[(codes != UNLABELLED).all(axis=1)]):
                yield log.windows(ends, length)


def _some_of_each_class(classes: Ints, held: Ints) -> Ints:
    """Held-out rows, evenly spread; or any rows, of a class that has none."""
    is_held, present, chosen = np.isin(np.arange(len(classes)), held), np.unique(classes), []
    most = max(_FEWEST_OF_A_CLASS, _MOST_ROWS // len(present))
    for index in present:
        members = classes == index
        rows = np.flatnonzero(members & is_held if (members & is_held).any() else members)
        chosen.append(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)])
    return np.concatenate(chosen)


def _whitening(deviations: Sequence[Floats], points: Floats) -> Floats:
    """[e, e], which makes the sum of the deviations' [n, e] covariances round, and the first one's variances about 1.

    It is triangular, so leading axes stay so.
    """
    covariances, axes = [away.T @ away / len(away) for away in deviations], points.shape[1]
    # The second term is for having few rows. The third keeps float32 sound where each class is one point.
    least = 1e-5 * points.var(axis=0).sum() + 1e-9
    added = (_FLOOR + 0.3 * axes / len(points)) * np.trace(sum(covariances)) / axes + least
    whitening = np.triu(np.linalg.inv(np.linalg.cholesky(sum(covariances) + added * np.eye(axes))).T)
    own = covariances[0] + (_FLOOR * np.trace(covariances[0]) / axes + least) * np.eye(axes)
    return np.asarray(whitening * np.sqrt(axes / np.trace(whitening.T @ own @ whitening)))


def _parts(rows: Dataset) -> Ints:
    """Each window's part [n]: by recording where its class has several, and otherwise by its place in the class."""
    parts = np.empty(len(rows), np.int64)
    for index in np.unique(rows.targets):
        members = np.flatnonzero(rows.targets == index)
        recordings = np.unique(members if rows.groups is None else rows.groups[members], return_inverse=True)[1]
        places = recordings if recordings.max() else np.arange(len(members))
        parts[members] = places * _PARTS // (places.max() + 1)
    return parts
