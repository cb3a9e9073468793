"""Training an anomaly detector: encode, plan members, set faults aside, find clusters, fuse, set the threshold."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from elmedge.dataset import Dataset
from elmedge.events.fitting import fit_alarms
from elmedge.fusion.measure import make_fusion
from elmedge.heads.conformal import shortfall
from elmedge.recipe import Progress, Recipe
from elmedge.search.budget import Budget, with_room_for
from elmedge.search.detectors import first_that_fits, row_plans, sound_plans, window_plans
from elmedge.solvers.clusters import FEWEST_ROWS, find_faults
from elmedge.solvers.drift import drift_variance
from elmedge.training.channels import window_front
from elmedge.training.detector_members import TYPICAL_DISTANCE, Calibrated, Clustered
from elmedge.training.fingerprints import Fingerprint
from elmedge.training.rows import usable_rows
from elmedge.training.scaling import linear_front
from elmedge.validation.folds import describe_folds, held_rows, is_one_log, lasting_folds, make_folds
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.learning import first_state
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.mixtures import Mixtures
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.schema import Schema, listed

DEFAULT_FALSE_ALARMS = 0.01
_MOST_ROWS, _MOST_CELLS = 50_000, 8_000_000
_PARTS = 6
_DENSITY_SUM = 1.3
_WIDENING = 10.0
"""How many times its drift in training is added to a node's variance. `benchmarks.drift` measures the result."""
_DRIFTED_SHARE = 0.2
"""A log drifts if so many of its later rows score above the 95th centile of those that were learned."""
_NAMED_DRIFT = 0.2
"""A column is named if this share of its variance is drift."""


def fit_detector(data: Dataset, n_rows: int, recipe: Recipe, progress: Progress) -> Model:
    """`data` holds healthy rows: all `n_rows` of them, or a sample."""
    schema, rng, rate = data.schema, np.random.default_rng(recipe.seed), recipe.false_alarms or DEFAULT_FALSE_ALARMS
    most = min(_MOST_ROWS, max(2_000, _MOST_CELLS // int(np.prod([schema.width, *schema.shape[1:]]))))
    data = usable_rows(data, least=2).take(np.sort(rng.permutation(len(data))[:most]))
    if len(data) < FEWEST_ROWS:
        raise DataError(f"A detector needs at least {FEWEST_ROWS} {schema.noun}s, and there are {len(data)}.")
    if data.times is not None and is_one_log(data):
        data = data.take(np.argsort(data.times, kind="stable"))
    front, planner = (window_front(data), window_plans) if schema.window else (linear_front(data), row_plans)
    if mel := mel_of(schema):
        planner = partial(sound_plans, mel)
    outline = Model(schema, front, (), Fusion(), Anomalies(float(rate)))
    inputs = front(data.features)

    budget = Budget(
        recipe, lambda members, _: with_room_for(outline, "choquet", members), ("float32",), will_learn=recipe.updatable
    )
    plans = first_that_fits(planner(inputs, recipe.updatable, rng), budget, mixtures=1 + recipe.updatable)
    hidden = [plan.layer(inputs) for plan in plans]

    progress("looking for faults", 0.1)
    healthy, evidence = np.ones(len(data), bool), _fault_evidence(schema, hidden)
    if evidence.size and not recipe.all_healthy:
        healthy = ~find_faults(evidence, plans[0].shaped, rate, rng)
    kept = data.take(healthy)
    in_time = lasting_folds(kept) if is_one_log(kept) else []
    folds, clustered = in_time or make_folds(kept, _PARTS, rng), []
    for i, (plan, nodes) in enumerate(zip(plans, hidden, strict=True)):
        progress(f"fitting {plan.name}", 0.3 + 0.7 * i / len(plans))
        clustered.append(Clustered.of(plan, nodes[healthy], folds, rng))

    merits = np.array([plan.merit for plan in plans])
    fusion = make_fusion(recipe.fusion or "choquet", merits, recipe.density_sum or _DENSITY_SUM)
    fitted = [member.calibrated() for member in clustered]
    if in_time and _drifts(fusion, fitted, clustered):
        fitted = [member.calibrated(_WIDENING) for member in clustered]
        _name_drifting_columns(kept)
    scores = _fused(fusion, [member.held for member in fitted])
    # What was set aside will alarm. If it was healthy after all, it has used up some of the false alarms.
    typical, level = float(np.median(scores)), alarm_level(scores, max(rate - (~healthy).mean(), rate / 2))
    # The integral follows any rescaling that all members share, so they can put the threshold in its place.
    factor, members, names = THRESHOLD / max(level - typical, 0.1), [], []
    for plan, (mixture, _, weights) in zip(plans, fitted, strict=True):
        mixture = mixture._replace(gain=mixture.gain * factor, bias=(mixture.bias - typical) * factor)
        members.append(Member(plan.layer, Mixtures.of([mixture])))
        names.append(plan.name if plan.standardise else f"{len(weights)} {plan.name}")

    held = len(np.unique(held_rows(folds)))
    how = f"the latest {schema.noun}s, each scored from earlier ones" if in_time else describe_folds(kept, folds)
    facts = _facts(n_rows, held, _share(~healthy), how, names)
    for message in _doubts(kept, held, int((~healthy).sum()), rate):
        warnings.warn(message, DataWarning, stacklevel=2)
    state = {}
    if recipe.updatable:
        variances, dampings = [member.variances for member in clustered], [member.damping for member in clustered]
        state = first_state([member.weights for member in fitted], variances, dampings)
        state["lots"] = Fingerprint().add(data).lots
    progress("done", 1.0)
    device = budget.device_for(members)
    stretches = np.split((scores - typical) * factor, np.cumsum([len(fold.held) for fold in folds[:-1]], dtype=int))
    outline = replace(outline, schema=replace(schema, events=fit_alarms(stretches, schema)))
    return replace(outline, members=tuple(members), fusion=fusion, training=facts, state=state, device=device)


def _fault_evidence(schema: Schema, hidden: Sequence[Floats]) -> Floats:
    """What faults are looked for in, from each member's nodes. A rare category or a gap is no sign of one."""
    if schema.window:
        return np.hstack([nodes * np.sqrt(TYPICAL_DISTANCE / (nodes.var(axis=0).sum() or 1)) for nodes in hidden])
    return hidden[0][:, : sum(column.kind == "numeric" for column in schema.columns)]


def _fused(fusion: Fusion, scores: Sequence[Floats]) -> Floats:
    return fusion(np.array(scores)[..., None])[:, 0]


def _drifts(fusion: Fusion, fitted: Sequence[Calibrated], clustered: Sequence[Clustered]) -> bool:
    """Whether later rows are strange to earlier ones. Those of a machine that returns to the same regimes are not."""
    learned = _fused(fusion, [fit.mixture(member.hidden) for fit, member in zip(fitted, clustered, strict=True)])
    return bool(np.mean(_fused(fusion, [fit.held for fit in fitted]) > np.quantile(learned, 0.95)) > _DRIFTED_SHARE)


def _name_drifting_columns(log: Dataset) -> None:
    levels = log.features.reshape(len(log), len(log.schema.columns), -1).mean(axis=2)
    drifting = []
    for column, values in zip(log.schema.columns, levels.T, strict=True):
        present = values[~np.isnan(values), None]
        if column.kind == "numeric" and len(present) and drift_variance(present)[0] > _NAMED_DRIFT * present.var():
            drifting.append(column.name)
    if drifting:
        message = (
            f"These columns drift while the machine is healthy: {listed(drifting)}. The detector expects them to "
            "drift further, so a change in them must be large to alarm."
        )
        warnings.warn(message, DataWarning, stacklevel=3)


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
