"""Training an anomaly detector: encode, plan members, set faults aside, find clusters, fuse, set the threshold."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from elmedge.dataset import Dataset
from elmedge.fusion.measure import make_fusion
from elmedge.heads.conformal import shortfall
from elmedge.methods.budget import Budget
from elmedge.methods.detectors import Plan, Planner, first_that_fits, row_plans, window_plans
from elmedge.methods.folds import Fold, describe_folds, make_folds
from elmedge.recipe import Progress, Recipe
from elmedge.solvers.clusters import find_clusters, find_faults, refine
from elmedge.tasks.objective import LONGEST_NUMBER
from elmedge.training.channels import window_front
from elmedge.training.facts import device_facts
from elmedge.training.fingerprints import Fingerprint
from elmedge.training.rows import usable_rows
from elmedge.training.scaling import linear_front
from elmedge_exporters.kinds.anomalies import learning_bytes
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.errors import DataWarning
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.learning import first_state
from elmedge_runtime.model.mixtures import Mixture, Mixtures
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Front, Precision
from elmedge_runtime.model.schema import Schema

DEFAULT_FALSE_ALARMS = 0.01
_MOST_ROWS, _MOST_CELLS = 50_000, 8_000_000
_PARTS = 6
_DENSITY_SUM = 1.3
_ROW_DAMPING = 1e-4
_TYPICAL_DISTANCE = 32
"""Squared, between neighbouring spheres of many nodes. It sets how much a sphere's rarity counts."""


class _Fitted(NamedTuple):
    mixture: Mixture
    held: Floats
    """[held rows], its scores for rows that it did not learn from."""
    weights: Floats
    variances: Floats
    damping: float


def _row_evidence(schema: Schema, hidden: Sequence[Floats]) -> Floats:
    """The numbers alone, since a rare category or a gap is no sign of a fault."""
    return hidden[0][:, : sum(column.kind == "numeric" for column in schema.columns)]


def _window_evidence(schema: Schema, hidden: Sequence[Floats]) -> Floats:
    return np.hstack([own * np.sqrt(_TYPICAL_DISTANCE / (own.var(axis=0).sum() or 1)) for own in hidden])


class _Source(NamedTuple):
    front: Callable[[Dataset], Front]
    plans: Planner
    evidence: Callable[[Schema, Sequence[Floats]], Floats]
    """What faults are looked for in, from each member's nodes."""


_SOURCES = {
    1: _Source(linear_front, row_plans, _row_evidence),
    2: _Source(window_front, window_plans, _window_evidence),
}
"""By the number of axes that one answer's features have."""


def fit_detector(data: Dataset, n_rows: int, recipe: Recipe, progress: Progress) -> Model:
    """`data` holds healthy rows: all `n_rows` of them, or a sample."""
    schema, rng, rate = data.schema, np.random.default_rng(recipe.seed), recipe.false_alarms or DEFAULT_FALSE_ALARMS
    most = min(_MOST_ROWS, max(2_000, _MOST_CELLS // int(np.prod([schema.width, *schema.shape[1:]]))))
    data = usable_rows(data, least=2).take(np.sort(rng.permutation(len(data))[:most]))
    source = _SOURCES[len(schema.shape)]
    outline = Model(schema, source.front(data), (), Fusion(), Anomalies(float(rate)))
    inputs = outline.front(data.features)

    budget = Budget(
        recipe, partial(_at_longest, outline, recipe), ("float32",), learning_bytes if recipe.updatable else None
    )
    plans = first_that_fits(source.plans(inputs, recipe.updatable, rng), budget, mixtures=1 + recipe.updatable)
    hidden = [plan.layer(inputs) for plan in plans]

    progress("looking for faults", 0.1)
    healthy, evidence = np.ones(len(data), bool), source.evidence(schema, hidden)
    if evidence.size and not recipe.all_healthy:
        healthy = ~find_faults(evidence, plans[0].shaped, rate, rng)
    kept = data.take(healthy)
    folds, fitted = make_folds(kept, _PARTS, rng), []
    for i, (plan, own) in enumerate(zip(plans, hidden, strict=True)):
        progress(f"fitting {plan.name}", 0.3 + 0.7 * i / len(plans))
        fitted.append(_fit_member(plan, own[healthy], folds, rng))

    merits = np.array([plan.merit for plan in plans])
    fusion = make_fusion(recipe.fusion or "choquet", merits, recipe.density_sum or _DENSITY_SUM)
    scores = fusion(np.array([one.held for one in fitted])[..., None])[:, 0]
    # What was set aside will alarm. If it was healthy after all, it has used up some of the false alarms.
    typical, level = float(np.median(scores)), alarm_level(scores, max(rate - (~healthy).mean(), rate / 2))
    learned = fusion(np.array([one.mixture(own) for one, own in zip(fitted, hidden, strict=True)])[..., None])
    level = _reached(level, float(learned.max()), scores, rate)
    # The integral follows any rescaling that all members share, so they can put the threshold in its place.
    factor = THRESHOLD / max(level - typical, 0.1)
    mixtures = [own._replace(gain=own.gain * factor, bias=(own.bias - typical) * factor) for own, *_ in fitted]
    members = tuple(Member(plan.layer, Mixtures.of([own])) for plan, own in zip(plans, mixtures, strict=True))
    names = [
        f"{len(one.weights)} {plan.name}" if not plan.standardise else plan.name
        for plan, one in zip(plans, fitted, strict=True)
    ]
    facts = _facts(n_rows, len(scores), _share(~healthy), describe_folds(kept, folds), names) | device_facts(
        recipe, "float"
    )
    for message in _doubts(kept, len(scores), int((~healthy).sum()), rate):
        warnings.warn(message, DataWarning, stacklevel=2)
    _, _, weights, variances, dampings = zip(*fitted, strict=True)
    state = (
        first_state(weights, variances, dampings) | {"lots": Fingerprint().add(data).lots} if recipe.updatable else {}
    )
    progress("done", 1.0)
    return replace(outline, members=members, fusion=fusion, training=facts, state=state)


def alarm_level(scores: Floats, rate: float) -> float:
    """The level that a new score passes with probability `rate`, given held-out scores [n].

    Too few scores cannot show it, and their tail is then continued as an exponential one.
    """
    expected = rate * (len(scores) + 1)
    if expected >= 1:
        return float(np.quantile(scores, 1 - rate, method="weibull"))
    excess = np.sort(scores)[len(scores) // 2 :] - np.sort(scores)[(len(scores) - 2) // 2]
    # This is -mean·log(expected), widened for not knowing the mean.
    return float(scores.max() + excess.sum() * (expected ** (-1 / len(excess)) - 1))


def _reached(level: float, strangest: float, held: Floats, rate: float) -> float:
    """The level, lowered to just under the strangest training row if held-out scores [n] allow either.

    Learned rows score low, yet scikit-learn expects a detector to find an outlier among a few hundred of them.
    """
    expected, lower = rate * len(held), strangest - 0.01
    within_chance = expected >= 2 and (held > lower).sum() <= expected + 2 * np.sqrt(expected)
    return min(level, lower) if within_chance else level


def _fit_member(plan: Plan, hidden: Floats, folds: list[Fold], rng: np.random.Generator) -> _Fitted:
    center, variances = hidden.mean(axis=0), np.where(np.ptp(hidden, axis=0) > 0, hidden.var(axis=0), 0.0)
    if plan.standardise:
        damping = float(0.25 * np.sqrt(variances).mean() ** 2 + _ROW_DAMPING)
        scale = 1 / np.sqrt(variances + damping)
    else:
        damping, scale, variances = _ROW_DAMPING, np.ones(len(center)), np.where(variances > 0, variances, 1.0)
    clusters, weights = find_clusters((hidden - center) * scale, min(plan.clusters, len(hidden)), plan.shaped, rng)
    if not plan.shaped:
        zoom = _zoom(clusters.means, (hidden - center) * scale)
        scale, clusters = scale * zoom, clusters._replace(means=clusters.means * zoom)
    mixture = Mixture(center, scale, clusters, 1.0, 0.0)
    # Each fold's clusters begin as the whole's, so that their scores are on its scale, and then leave its rows behind.
    points = mixture.points(hidden)
    refitted = (refine(points[fold.train], clusters, plan.shaped, rounds=2).clusters for fold in folds)
    held = np.concatenate(
        [mixture._replace(clusters=own)(hidden[fold.held]) for own, fold in zip(refitted, folds, strict=True)]
    )
    typical, high = np.quantile(held, [0.5, 0.9])
    gain = 1 / (high - typical + len(held) ** -0.5)
    return _Fitted(
        mixture._replace(gain=gain, bias=-gain * typical), gain * (held - typical), weights, variances, damping
    )


def _zoom(means: Floats, points: Floats) -> float:
    """The factor on points [n, m] that makes unit spheres about as wide as their means [c, m] are apart."""
    squares = ((means[:, None] - means) ** 2).sum(axis=2)
    apart = np.median(np.sort(squares)[:, 1]) if len(means) > 1 else points.var(axis=0).sum()
    return float(np.sqrt(min(2 * means.shape[1], _TYPICAL_DISTANCE) / (apart + 2e-3 * means.shape[1])))


def _doubts(kept: Dataset, held: int, faults: int, rate: float) -> Iterator[str]:
    """Why the false alarms may not be as asked."""
    noun, asked = kept.schema.noun, f"{100 * rate:g}% false alarms"
    if faults > rate * (len(kept) + faults) / 2:
        yield (
            f"{faults:,} of {len(kept) + faults:,} {noun}s stand far apart from the rest. They were taken for faults "
            "and not learned, so their like will alarm. If they are healthy, give --all-healthy."
        )
    # Overlapping windows tell no more than those that would tile the log.
    window = kept.schema.window if kept.ends is not None else None
    separate = held * min(1.0, window.stride / window.length) if window else held
    if (least := shortfall(max(separate, 1), 1 - rate)) is not None:
        yield (
            f"Only {held:,} {noun}s were held out, too few to promise {asked}. "
            f"On new healthy ones there may be as many as {1 - least:.1%}."
        )
    elif kept.groups is not None and 1 < (groups := len(np.unique(kept.groups))) < _PARTS:
        yield f"There are only {groups} groups or recordings, too few to promise {asked} on another."


def _share(rows: Bools) -> float:
    return float(f"{rows.mean():.2g}")


def _facts(rows: int, held: int, faults: float, how: str, names: Sequence[str]) -> dict[str, Any]:
    validation = {"scored": held, "how": how}
    return {
        "method": "auto",
        "rows": rows,
        "set_aside": faults,
        "validation": validation,
        "members": [{"kind": name} for name in names],
    }


def _at_longest(outline: Model, recipe: Recipe, members: int, precision: Precision) -> Model:
    """The model around so many members, with whatever is still to be fitted or updated at its longest."""
    fusion = Fusion("choquet", (LONGEST_NUMBER,) * members, -LONGEST_NUMBER) if members > 1 else Fusion()
    facts = _facts(10**12, _MOST_ROWS, 1.2e-05, "x" * 80, ["x" * 14] * members) | device_facts(recipe)
    return replace(
        outline, fusion=fusion, training=facts | {"update": {"metric": "x" * 16, "score": 1.2345e-05, "rows": 10**12}}
    )
