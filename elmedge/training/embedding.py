"""Giving a classifier its embedding, and fitting the unknown guard and the start of teaching in it."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp
from sklearn.utils.extmath import randomized_svd

from elmedge.dataset import Dataset
from elmedge.heads.novelty import class_moments, class_radii, gaussians
from elmedge.recipe import Recipe
from elmedge.search.budget import Budget, BudgetError
from elmedge.search.candidates import Ensemble
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataWarning, ModelFileError
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.embedding import Novelty, Teaching
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model

_GUARD_AXES, _TEACHING_AXES, _MOST_CLASS_AXES = 8, 24, 24
_ROWS_FOR_AN_AXIS = 3
_MOST_ROWS, _FEWEST_OF_A_CLASS = 1_500, 30
_PARTS = 5
_FLOOR = 0.01
"""Added to every variance before whitening, as a share of their mean."""
_FEWEST_USEFUL_NODES, _NEARLY_SPENT = 6, 0.9
_TEMPERATURES = np.geomspace(2, 50, 15)
"""Gaussian classes would have 2. Held-out rows may ask for less certainty than that, but not for more."""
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
        return replace(model, novelty=gaussians(self.moments, self.radii), state=state)


def with_room_for_embedding(outline: Model, rows: int, recipe: Recipe) -> Model:
    """A model that has no members yet, with a guard and teaching of the size that it will have, if it has them."""
    schema, k = outline.schema, outline.schema.n_outputs
    guard_axes = int(np.clip(rows // _ROWS_FOR_AN_AXIS, 1, _GUARD_AXES))
    if schema.task == "classification" and schema.window:
        blank = Novelty(np.zeros((k, guard_axes)), np.zeros((k, guard_axes, guard_axes)))
        outline = replace(outline, novelty=blank)
    if recipe.teachable is not None:
        means = np.full((k, _TEACHING_AXES + _class_axes(k)), _LONGEST_NUMBER)
        outline = replace(outline, teaching=Teaching(int(recipe.teachable), means, *[1.2345e-05] * 3))
    return outline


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
    k, chosen = model.schema.n_outputs, _some_of_each_class(rows.targets, held)
    classes, hidden = rows.targets[chosen], [member.layer(inputs[chosen]) for member in model.members]
    readouts = [cast(Linear, member.readout) for member in model.members]
    outputs = np.array([readout(nodes) for readout, nodes in zip(readouts, hidden, strict=True)], float)
    places = np.full(len(rows), -1)
    places[held] = np.arange(len(held))
    outputs[:, places[chosen] >= 0] = held_outputs[:, places[chosen][places[chosen] >= 0]]
    temperatures = np.array(cast(Classes, model.head).temperatures or np.ones(len(hidden)))
    shares = np.array(model.fusion.densities) / temperatures
    logits = np.tensordot(shares, outputs, 1)

    # Each member's solution [m + 1, e] maps its nodes to its part of the points.
    class_axes = _class_axes(k) if model.teaching else 0
    solutions, points = _principal_components(hidden, model.embedding_size - class_axes)
    if class_axes:
        logits -= logits.mean(axis=1, keepdims=True)
        basis = np.linalg.svd(np.vstack([logits, 1e-6 * (np.eye(k) - 1 / k)]), full_matrices=False)[2][:class_axes].T
        basis *= 0.5 * np.sqrt(points.var(axis=0).sum() / (logits.var(axis=0).sum() + 1e-12))
        points = np.hstack([points, logits @ basis])
        parts = zip(solutions, shares, readouts, strict=True)
        solutions = [np.hstack([solution, share * readout.solution @ basis]) for solution, share, readout in parts]
    center, whitening = points.mean(axis=0), _whitening(points, classes, k)
    points, solutions[0][-1] = (points - center) @ whitening, solutions[0][-1] - center
    members = tuple(
        Member(member.layer, Linear.of(np.hstack([readout.solution, temperature * solution @ whitening])))
        for member, readout, solution, temperature in zip(model.members, readouts, solutions, temperatures, strict=True)
    )

    model = replace(model, members=members)
    if model.teaching:
        model = replace(model, teaching=_teaching(model.teaching.spare, points, classes, k))
    if model.novelty:
        near = points[:, : model.novelty.axes]
        radii = class_radii(near, classes, logits.argmax(axis=1), _parts(rows.take(chosen)), k)
        model = GuardSums(class_moments(near, classes, k), radii).fitted(model)
    return model


def _some_of_each_class(classes: Ints, held: Ints) -> Ints:
    """Held-out rows, evenly spread; or any rows, of a class that has none."""
    is_held, present, chosen = np.isin(np.arange(len(classes)), held), np.unique(classes), []
    most = max(_FEWEST_OF_A_CLASS, _MOST_ROWS // len(present))
    for index in present:
        members = classes == index
        rows = np.flatnonzero(members & is_held if (members & is_held).any() else members)
        chosen.append(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)])
    return np.concatenate(chosen)


def _principal_components(hidden: Sequence[Floats], count: int) -> tuple[list[Floats], Floats]:
    """Each member's solution [m + 1, count] and the points [n, count], with every member and node counting alike."""
    scales = []
    for nodes in hidden:
        spreads = nodes.std(axis=0, dtype=float)
        scale = 1 / np.sqrt(spreads**2 + 0.25 * spreads.mean() ** 2 + 1e-6)
        scales.append(scale / max(float(np.linalg.norm(scale * spreads)), 1.0))
    joined, scale = np.hstack(hidden), np.concatenate(scales)
    centred = ((joined - joined.mean(axis=0)) * scale).astype(np.float32)
    found = max(1, min(count, len(centred) - 2, centred.shape[1]))
    axes = np.zeros((len(scale), count))
    axes[:, :found] = scale[:, None] * randomized_svd(centred, found, n_iter=4, random_state=0)[2].T
    blocks = np.vsplit(axes, np.cumsum([nodes.shape[1] for nodes in hidden[:-1]], dtype=int))
    return [np.vstack([block, np.zeros(count)]) for block in blocks], joined @ axes


def _class_means(points: Floats, classes: Ints, count: int) -> Floats:
    members = classes == np.arange(count)[:, None]
    means: Floats = members @ points / members.sum(axis=1, keepdims=True).clip(1)
    return means


def _whitening(points: Floats, classes: Ints, count: int) -> Floats:
    """[e, e], which gives the classes a pooled covariance of about I. It is triangular, so leading axes stay so."""
    away, axes = points - _class_means(points, classes, count)[classes], points.shape[1]
    pooled = away.T @ away / len(away)
    # The second term is for having few rows. The third keeps float32 sound where each class is one point.
    floor = (_FLOOR + 0.3 * axes / len(away)) * np.trace(pooled) / axes + 1e-5 * points.var(axis=0).sum() + 1e-9
    factor = np.linalg.cholesky(pooled + floor * np.eye(axes))
    return np.asarray(solve_triangular(factor, np.eye(axes), lower=True).T)


def _teaching(spare: int, points: Floats, classes: Ints, count: int) -> Teaching:
    means = _class_means(points, classes, count)
    squares = np.array([((points - mean) ** 2).sum(axis=1) for mean in means])
    to_true_class = squares[classes, np.arange(len(points))]
    losses = [np.mean(logsumexp((to_true_class - squares) / temperature, axis=0)) for temperature in _TEMPERATURES]
    temperature = _TEMPERATURES[np.argmin(losses)]
    # It needs no margin, since a taught class is allowed more for having few lessons, or scattered ones.
    radius = max(np.sqrt(np.quantile(to_true_class, 0.98, method="higher")), np.sqrt(points.shape[1]))
    reach = 2 * np.quantile(np.linalg.norm(points, axis=1), 0.99) + radius
    return Teaching(spare, means.round(3), *(float(f"{value:.5g}") for value in (temperature, radius, reach)))


def _parts(rows: Dataset) -> Ints:
    """Each window's part [n]: by recording where its class has several, and otherwise by its place in the class."""
    parts = np.empty(len(rows), np.int64)
    for index in np.unique(rows.targets):
        members = np.flatnonzero(rows.targets == index)
        recordings = np.unique(members if rows.groups is None else rows.groups[members], return_inverse=True)[1]
        places = recordings if recordings.max() else np.arange(len(members))
        parts[members] = places * _PARTS // (places.max() + 1)
    return parts
