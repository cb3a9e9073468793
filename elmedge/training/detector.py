"""Training an anomaly detector: encode, plan members, set faults aside, find clusters, fuse, set the threshold."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge.events.fitting import fit_alarms
from elmedge.examples.faults import swing
from elmedge.fusion.measure import make_fusion
from elmedge.heads.conformal import shortfall
from elmedge.recipe import Progress, Recipe
from elmedge.search.budget import Budget, with_room_for
from elmedge.search.detectors import Plan, first_that_fits, plans_for
from elmedge.solvers.clusters import FEWEST_ROWS, find_faults
from elmedge.training.channels import window_front
from elmedge.training.detector_members import TYPICAL_DISTANCE, Calibrated, Clustered
from elmedge.training.detector_trial import FaultTrial, stretches_of
from elmedge.training.fingerprints import Fingerprint
from elmedge.training.rows import usable_rows
from elmedge.training.scaling import linear_front
from elmedge.validation.folds import held_rows
from elmedge.validation.regimes import (
    PARTS,
    Validation,
    drift_variance,
    find_regimes,
    log_times,
    validations,
    variance_within,
)
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.learning import first_state
from elmedge_runtime.model.mixtures import Mixtures
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.schema import Schema, listed

DEFAULT_FALSE_ALARMS = 0.01
_MOST_ROWS, _MOST_CELLS = 50_000, 8_000_000
_DENSITY_SUM = 1.3
_WIDENING, _SHORT_SIGHTED_WIDENING = 10.0, 30.0
"""How many times its drift in training is added to a node's variance; and how many if the threshold allows for
none of it. `benchmarks.drift` measures the result."""
_DRIFTED_SHARE = 0.2
"""A log drifts if so many of its later rows score above the 95th centile of those that were learned."""
_NAMED_DRIFT = 0.2
"""A column is named if this share of its variance is drift."""
_TRIPLED, _FEWEST_TRIED = 3.0, 10
"""Fewer rows than that do not show how far a healthy machine swings."""
_FALLBACK_RATES = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2)


def fit_detector(data: Dataset, n_rows: int, recipe: Recipe, progress: Progress) -> Model:
    """`data` holds healthy rows: all `n_rows` of them, or a sample."""
    schema, rng, rate = data.schema, np.random.default_rng(recipe.seed), recipe.false_alarms or DEFAULT_FALSE_ALARMS
    most = min(_MOST_ROWS, max(2_000, _MOST_CELLS // int(np.prod([schema.width, *schema.shape[1:]]))))
    data = usable_rows(data, least=2).take(np.sort(rng.permutation(len(data))[:most]))
    if len(data) < FEWEST_ROWS:
        raise DataError(f"A detector needs at least {FEWEST_ROWS} {schema.noun}s, and there are {len(data)}.")
    if (times := log_times(data)) is not None:
        data = data.take(np.argsort(times, kind="stable"))
    front = window_front(data) if schema.window else linear_front(data)
    outline = Model(schema, front, (), Fusion(), Anomalies(float(rate)))
    inputs = front(data.features)

    budget = Budget(
        recipe, lambda members, _: with_room_for(outline, "choquet", members), ("float32",), will_learn=recipe.updatable
    )
    plans = first_that_fits(plans_for(front, inputs, recipe.updatable, rng), budget, mixtures=1 + recipe.updatable)
    hidden = [plan.layer(inputs) for plan in plans]

    progress("looking for faults", 0.1)
    evidence = _fault_evidence(schema, hidden)
    points = evidence if schema.window else hidden[0]
    regimes = np.zeros(len(data), np.int64) if times is None else find_regimes(points)
    healthy = np.ones(len(data), bool)
    if evidence.size and not recipe.all_healthy:
        healthy = ~_faults(evidence, regimes, plans[0].shaped, rate, rng)
    kept, hidden, set_aside = data.take(healthy), [nodes[healthy] for nodes in hidden], float((~healthy).mean())
    merits = np.array([plan.merit for plan in plans])
    fusion = make_fusion(recipe.fusion or "choquet", merits, recipe.density_sum or _DENSITY_SUM)

    progress("finding clusters", 0.3)
    ways = validations(kept, regimes[healthy], rng)
    fits = (_Fit.of(kept, plans, hidden, fusion, validation, rng) for validation in ways)
    fit, model = _first_that_alarms(fits, replace(outline, fusion=fusion), kept, set_aside)

    held = np.unique(held_rows(fit.validation.folds))
    for message in _warnings(kept, fit, len(held), int((~healthy).sum()), rate):
        warnings.warn(message, DataWarning, stacklevel=2)
    state = {}
    if recipe.updatable:
        variances, dampings = zip(*((member.variances, member.damping) for member in fit.clustered), strict=True)
        state = first_state([member.weights for member in fit.calibrated], variances, dampings)
        state["lots"] = Fingerprint().add(data).lots
    facts = {
        "method": "auto",
        "rows": n_rows,
        "set_aside": float(f"{set_aside:.2g}"),
        "validation": {"scored": len(held), "how": fit.validation.how},
        "members": [{"kind": name} for name in fit.names],
    }
    progress("done", 1.0)
    return replace(model, training=facts, state=state, device=budget.device_for(model.members))


class _Fit(NamedTuple):
    """The members, as one validation calibrates them."""

    plans: Sequence[Plan]
    validation: Validation
    clustered: list[Clustered]
    calibrated: list[Calibrated]
    drifting: list[str]
    """The columns whose drift is allowed for."""

    @classmethod
    def of(
        cls,
        rows: Dataset,
        plans: Sequence[Plan],
        hidden: Sequence[Floats],
        fusion: Fusion,
        validation: Validation,
        rng: np.random.Generator,
    ) -> Self:
        clustered = [Clustered.of(plan, nodes, validation, rng) for plan, nodes in zip(plans, hidden, strict=True)]
        calibrated = [member.calibrated() for member in clustered]
        # Several regimes, or short-sighted folds, show too little of a drift for later rows to look strange.
        regimes = validation.regimes
        if regimes is None or not (regimes.any() or validation.short_sighted or _drifts(fusion, calibrated, clustered)):
            return cls(plans, validation, clustered, calibrated, [])
        widening = _SHORT_SIGHTED_WIDENING if validation.short_sighted else _WIDENING
        widened = [member.calibrated(widening) for member in clustered]
        return cls(plans, validation, clustered, widened, _drifting_columns(rows, regimes))

    @property
    def names(self) -> list[str]:
        members = zip(self.plans, self.calibrated, strict=True)
        return [plan.name if plan.standardise else f"{len(member.weights)} {plan.name}" for plan, member in members]

    def model(self, outline: Model, rate: float, set_aside: float) -> Model:
        """With the threshold and the trigger for that share of false alarms."""
        scores = _fused(outline.fusion, [member.held for member in self.calibrated])
        # What was set aside will alarm. If it was healthy after all, it has used up some of the false alarms.
        typical, level = float(np.median(scores)), alarm_level(scores, max(rate - set_aside, rate / 2))
        # The integral follows any rescaling that all members share, so they can put the threshold in its place.
        factor, members = THRESHOLD / max(level - typical, 0.1), []
        for plan, (mixture, _, _) in zip(self.plans, self.calibrated, strict=True):
            mixture = mixture._replace(gain=mixture.gain * factor, bias=(mixture.bias - typical) * factor)
            members.append(Member(plan.layer, Mixtures.of([mixture])))
        starts = np.cumsum([len(fold.held) for fold in self.validation.folds[:-1]], dtype=int)
        events = fit_alarms(np.split((scores - typical) * factor, starts), outline.schema)
        schema = replace(outline.schema, events=events)
        return replace(outline, schema=schema, members=tuple(members), head=Anomalies(float(rate)))


def _first_that_alarms(fits: Iterable[_Fit], outline: Model, rows: Dataset, set_aside: float) -> tuple[_Fit, Model]:
    """The most cautious detector that alarms at a tripled swing.

    Where speeds are many, three times one's swing may be another's, and only the strongest can be asked to alarm.
    """

    def alarms(fit: _Fit, model: Model, strongest: bool) -> bool:
        trial = FaultTrial(model.schema, model, stretches, strongest)
        # Rows whose every column wanders would leave three times their range while healthy.
        only_drift = not rows.schema.window and len(fit.drifting) == len(trial.columns)
        return only_drift or len(rows) < _FEWEST_TRIED or not len(trial) or trial.alarms(swing, _TRIPLED, trial.columns)

    asked, noun = cast(Anomalies, outline.head).false_alarms, rows.schema.noun
    stretches, tried = stretches_of([rows.features]), []
    for fit in fits:
        if alarms(fit, model := fit.model(outline, asked, set_aside), strongest=False):
            return fit, model
        tried.append((fit, model))
    for fit, model in (tried[0], tried[-1]):
        if alarms(fit, model, strongest=True):
            return fit, model
    for rate in (rate for rate in _FALLBACK_RATES if rate > asked):
        if alarms(fit, model := fit.model(outline, rate, set_aside), strongest=True):
            message = (
                f"Set for {100 * asked:g}% false alarms, the detector would miss a tripled swing, so it is set for "
                f"{100 * rate:g}%. More healthy {noun}s, of each speed and load, would allow fewer."
            )
            warnings.warn(message, DataWarning, stacklevel=3)
            return fit, model
    raise DataError(
        f"The {len(rows):,} healthy {noun}s are so unlike each other that a tripled swing would raise no alarm, even "
        f"with {max(asked, *_FALLBACK_RATES):.0%} false alarms. Record each speed and load for longer, leave out any "
        "faults, or for a signal try a longer --window."
    )


def _fault_evidence(schema: Schema, hidden: Sequence[Floats]) -> Floats:
    """What faults are looked for in, from each member's nodes. A rare category or a gap is no sign of one."""
    if schema.window:
        return np.hstack([nodes * np.sqrt(TYPICAL_DISTANCE / (nodes.var(axis=0).sum() or 1)) for nodes in hidden])
    return hidden[0][:, : sum(column.kind == "numeric" for column in schema.columns)]


def _faults(points: Floats, regimes: Ints, shaped: bool, rate: float, rng: np.random.Generator) -> Bools:
    """Which points [n, m] stand apart from all the rest, and from their own regime too, which may be a noisy one."""
    faults = find_faults(points, shaped, rate, rng)
    for regime in np.unique(regimes[faults & (regimes >= 0)]) if regimes.any() else ():
        faults[regimes == regime] &= find_faults(points[regimes == regime], shaped, rate, rng)
    return faults


def _fused(fusion: Fusion, scores: Sequence[Floats]) -> Floats:
    return fusion(np.array(scores)[..., None])[:, 0]


def _drifts(fusion: Fusion, fitted: Sequence[Calibrated], clustered: Sequence[Clustered]) -> bool:
    """Whether later rows are strange to earlier ones. Those of a machine that returns to the same regimes are not."""
    learned = _fused(fusion, [fit.mixture(member.hidden) for fit, member in zip(fitted, clustered, strict=True)])
    return bool(np.mean(_fused(fusion, [fit.held for fit in fitted]) > np.quantile(learned, 0.95)) > _DRIFTED_SHARE)


def _drifting_columns(log: Dataset, regimes: Ints) -> list[str]:
    levels = log.features.reshape(len(log), len(log.schema.columns), -1).mean(axis=2)
    drifting = []
    for column, values in zip(log.schema.columns, levels.T, strict=True):
        present = ~np.isnan(values)
        drift, variance = (of(values[present, None], regimes[present])[0] for of in (drift_variance, variance_within))
        if column.kind == "numeric" and drift > _NAMED_DRIFT * variance * (regimes.max() + 1):
            drifting.append(column.name)
    return drifting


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


def _warnings(kept: Dataset, fit: _Fit, held: int, faults: int, rate: float) -> Iterator[str]:
    """Why the alarms may not be as asked."""
    noun, asked = kept.schema.noun, f"{100 * rate:g}% false alarms"
    if fit.validation.short_sighted and fit.validation.regimes is None:
        yield (
            "The healthy data keeps changing, and a threshold that allowed for more such change would miss a tripled "
            "swing. So a state that the data lacks will alarm. Check the detector on a later healthy log."
        )
    if fit.drifting:
        yield (
            f"These columns drift while the machine is healthy: {listed(fit.drifting)}. The detector expects them to "
            "drift further, so a change in them must be large to alarm."
        )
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
    elif fit.validation.regimes is None and kept.groups is not None and 1 < (groups := len(set(kept.groups))) < PARTS:
        yield f"There are only {groups} groups or recordings, too few to promise {asked} on another."
