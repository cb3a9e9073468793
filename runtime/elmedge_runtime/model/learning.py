"""How an anomaly detector goes on learning, one healthy row at a time. The C export does the same in float32.

Each member keeps its trained mixture, and learns a copy. The first rows set the copy's center and scale, which lays
the trained clusters over a machine whose sensors read differently. Later rows each join their nearest cluster.
A row that alarms is set aside as a fault, unless so many do that the machine has changed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.errors import DataError, ModelFileError
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.mixtures import Mixture, Mixtures, offsets_for
from elmedge_runtime.model.model import Member, Model

CENTER_FROM, CLUSTERS_FROM, THRESHOLD_FROM, SCALING_UNTIL = 8, 32, 64, 128
"""In rows. The center waits until it is no single row, clusters until the scaling is roughly right, and the
threshold until the clusters are."""
LEAST_VARIANCE = 1e-3
"""Of an ellipsoid along any axis, given the axes before it, so that a stuck sensor cannot flatten one."""
MOST_WEIGHT, LEAST_WEIGHT = 65536.0, 1e-30
"""float32 would lose a row's share of a larger weight."""
FORGOTTEN_WEIGHT = 0.1
"""A cluster that has faded below this begins again where rows now come, or it would be lost for good."""
MOST_DEVIATIONS, MOST_INPUT = 8.0, 1e4
"""A row moves the scaling as if it were no further off than the first, and is refused beyond the second."""
SPLIT_SHARE = 0.2
"""How far from its parent to the row such a cluster begins. Any further, and its mean would give the row away."""
NEAR_FENCE, FAR_FENCE = 0.35, 2.0
"""In tail scales above the threshold. An alarm within the fence may be the healthy tail, and moves the threshold.
The fence is near while the trained threshold still holds, and far once the machine has changed."""
MOST_STRANGE = 0.15
"""If a larger share of recent rows is beyond the fence, the machine has changed, and every row is learned."""
FIRST_SEEN, MOST_SEEN = 16.0, 512.0
"""That share is over so many recent rows: few at first, so that a new machine is noticed at once."""
THRESHOLD_GAIN = 1.5
FIRST_ROOM = -0.8
"""In tail scales, how far the copy's threshold may rise while the machine has not changed. The trained mixture still
allows for its healthy tail, so what pushes further is more likely faults. `benchmarks.anomaly updates` tests it."""
MOST_FADING = 100.0
_TRAINED_WEIGHT = 200.0
"""The rows that training counts as in the copy. They count in full in the mixture that stays."""


def tail_scale(false_alarms: float) -> float:
    """About how far the threshold must rise to make alarms e times rarer, since the median score is 0."""
    return THRESHOLD / max(math.log(0.5 / false_alarms), 1.0)


def reach(nodes: int) -> float:
    """A row moves its cluster as if its squared distance were no more than this."""
    return 9.0 * (nodes + 10)


def add_row(factor: Floats, whitened: Floats, share: float) -> Floats:
    """W [m, m] once Σ has become (1 - share)·(Σ + share·v·vᵀ), given W·v [m].

    This is the square-root form of the rank-one update of recursive least squares, and W stays triangular.
    """
    step = whitened * math.sqrt(share)
    after = 1 + np.cumsum(step * step)
    before, terms = after - step * step, step[:, None] * factor
    factor = factor - (step / before)[:, None] * (np.cumsum(terms, axis=0) - terms)
    gains = np.minimum(np.sqrt(before / after / (1 - share)), LEAST_VARIANCE**-0.5 / np.diagonal(factor))
    added: Floats = factor * gains[:, None]
    return added


@dataclass(eq=False)
class MemberLearner:
    trained: Mixture
    learned: Mixture
    weights: Floats
    """[c], how many rows each of the learned clusters holds."""
    moments: Floats
    """[2, m], the mean and variance of each node over the first new rows; or the first two of those rows."""
    spreads: Floats
    """[m], each node's standard deviation in training, with `damping` added to its variance."""
    damping: float
    """Keeps a node that hardly varies from being magnified."""

    def learn(self, hidden: Floats, rows: int) -> None:
        """Learn the nodes [m] of row number `rows`."""
        (means, factors, offsets), m = self.learned.clusters, len(hidden)
        away = self.learned.points(hidden) - means
        whitened = np.einsum("cij,cj->ci", factors, away) if factors.size else away
        squares = np.einsum("ci,ci->c", whitened, whitened)
        nearest = int((squares + offsets).argmin())
        if rows > CLUSTERS_FROM:
            self.weights[nearest] = min(self.weights[nearest] + 1, MOST_WEIGHT)
            # An ellipsoid needs about as many rows as it has axes, however much has been forgotten.
            share = 1 / (self.weights[nearest] + 1 + factors.shape[1])
            shortened = math.sqrt(reach(m) / max(squares[nearest], reach(m)))
            means[nearest] += share * shortened * away[nearest]
            if factors.size:
                factors[nearest] = add_row(factors[nearest], shortened * whitened[nearest], share)
            if self.weights[faded := int(self.weights.argmin())] < FORGOTTEN_WEIGHT:
                means[faded] = means[nearest] + SPLIT_SHARE * shortened * away[nearest]
                factors[faded] = factors[nearest]
                self.weights[[faded, nearest]] = self.weights[nearest] / 2
            offsets[:] = offsets_for(self.weights, factors)
        if rows <= SCALING_UNTIL:
            self._rescale(hidden, rows)

    def _rescale(self, hidden: Floats, rows: int) -> None:
        mean, variance = self.moments
        # The mean begins as the median of three rows, so that one glitch among them leaves no mark.
        if rows < 3:
            self.moments[rows - 1] = hidden
            return
        if rows == 3:
            mean[:], variance[:] = np.median([mean, variance, hidden], axis=0), 0.0
            return
        limit = MOST_DEVIATIONS * np.maximum(self.spreads, np.sqrt(variance))
        away = (hidden - mean).clip(-limit, limit)
        mean += away / rows
        variance[:] = (variance + away * away / rows) * (1 - 1 / rows)
        if rows < CENTER_FROM:
            return
        ratios = np.where(variance > 0, np.sqrt(variance + self.damping) / self.spreads, 1.0)
        self.learned.center[:] = mean
        self.learned.scale[:] = self.trained.scale / (1 + min(rows / CLUSTERS_FROM, 1.0) * (ratios - 1))


class Learner:
    """Changes a copy of an updatable detector. `model` gives it back with what has been learned."""

    def __init__(self, model: Model) -> None:
        if not model.state or not isinstance(model.head, Anomalies):
            raise DataError("This model cannot learn more rows. Train it with --updatable (updatable=True).")
        self._model, self.false_alarms = model, model.head.false_alarms
        rows, self.counted = _stored(model, "rows", (2,)).tolist()
        """`counted` is the weight of the rows that the threshold rests on."""
        self.rows = int(rows)
        self.members = [_member_learner(model, i, self.rows) for i in range(len(model.members))]
        first = FIRST_SEEN, 0.0, THRESHOLD + NEAR_FENCE * tail_scale(self.false_alarms)
        recent = _stored(model, "recent", (3,)) if "recent" in model.state else first
        self.seen, self.strange, self.fence = map(float, recent)
        """`strange` is the share of the `seen` recent rows that scored beyond the fence."""
        first_room = FIRST_ROOM * tail_scale(self.false_alarms)
        self.room = float(_stored(model, "room", (1,))[0]) if "room" in model.state else first_room
        self._raised = self._faded = 0.0

    def usable(self, features: Floats) -> Bools:
        """Which rows [n] have no missing or wild value."""
        inner = tuple(range(1, features.ndim))
        usable = np.asarray(np.isfinite(features).all(axis=inner))
        if not self._model.schema.window:  # A window's front clips its samples.
            usable[usable] = np.abs(self._model.front(features[usable])).max(axis=inner) <= MOST_INPUT
        return usable

    def learn(self, features: Floats, all_healthy: bool = False) -> Bools:
        """Learn usable rows in order. Gives which of them [n] were learned, and not set aside."""
        inputs, learned = self._model.front(features), np.ones(len(features), bool)
        hidden = [member.layer(inputs) for member in self._model.members]
        trained = np.array([member.trained(nodes) for member, nodes in zip(self.members, hidden)]) + self._faded
        # Unlike a device, this can see that a long run of strange rows is a fault that passes.
        may_change = len(features) and np.mean(self.model()(features) > self.fence) > MOST_STRANGE
        for i, row in enumerate(zip(*hidden)):
            scores = np.array([member.learned(nodes[None])[0] for member, nodes in zip(self.members, row)])
            scores -= self._raised
            score = self._fused(np.minimum(trained[:, i], scores))
            takes_all = self._machine_has_changed(score, bool(may_change)) or all_healthy
            learned[i] = takes_all or score <= THRESHOLD
            if learned[i]:
                self.rows = min(self.rows, SCALING_UNTIL) + 1
                for member, nodes in zip(self.members, row):
                    member.learn(nodes, self.rows)
            if self.rows > THRESHOLD_FROM and (takes_all or score <= self.fence):
                self._follow_threshold(self._fused(scores), takes_all)
        return learned

    def _fused(self, scores: Floats) -> float:
        return float(self._model.fusion(scores[:, None, None])[0, 0])

    def _machine_has_changed(self, score: float, may_change: bool) -> bool:
        """Count a row's score among the recent ones."""
        was_changing, beyond = self.strange > MOST_STRANGE, score > self.fence
        self.seen = min(self.seen + 1, MOST_SEEN)
        self.strange += (beyond - self.strange) / self.seen
        if self.strange > MOST_STRANGE and not was_changing:
            self.strange = MOST_STRANGE
            if may_change:  # The share starts again from 1, which leaves the time to learn all of the new machine.
                self.strange, self.fence = 1.0, THRESHOLD + FAR_FENCE * tail_scale(self.false_alarms)
        return self.strange > MOST_STRANGE

    def _follow_threshold(self, score: float, takes_all: bool) -> None:
        """Robbins and Monro's quantile. An alarm is a ramp, not a step, so that rounding cannot tip it."""
        rate, scale = self.false_alarms, tail_scale(self.false_alarms)
        alarm = min(max(0.5 + 2 * (score - THRESHOLD) / scale, 0.0), 1.0)
        self.counted = min(self.counted + 1, MOST_WEIGHT)
        step = THRESHOLD_GAIN * scale * (alarm - rate) / (rate * self.counted + 2)
        if not takes_all and self.fence < THRESHOLD + scale:
            step = min(step, max(self.room + self._faded - self._raised, 0.0))
        self._raised += step

    def forget(self, keep: float) -> None:
        """Multiply every earlier row's weight by `keep`. Rows like those of training then alarm 1/keep as often."""
        for member in self.members:
            member.weights = np.maximum(member.weights * keep, LEAST_WEIGHT)
        self.counted *= keep
        self._faded = min(self._faded - tail_scale(self.false_alarms) * math.log(keep), MOST_FADING)

    def drop_first_rows(self) -> None:
        """Begin the scaling again if it rests on so few rows that an export would give them away."""
        if self.rows < CENTER_FROM:
            self.rows = 0
            for member in self.members:
                member.moments[:] = 0

    def model(self) -> Model:
        members, state = [], {**self._model.state, "rows": np.array([self.rows, self.counted], float)}
        state["recent"] = np.array([self.seen, self.strange, self.fence])
        state["room"] = np.array([self.room + self._faded - self._raised])
        for i, (member, learner) in enumerate(zip(self._model.members, self.members)):
            trained = learner.trained._replace(bias=learner.trained.bias + self._faded)
            learned = learner.learned._replace(bias=learner.learned.bias - self._raised)
            members.append(Member(member.layer, Mixtures.of([trained, learned])))
            state.update({f"weights{i}": learner.weights.copy(), f"moments{i}": learner.moments.copy()})
        return replace(self._model, members=tuple(members), state=state)


def first_state(weights: Sequence[Floats], variances: Sequence[Floats], dampings: Sequence[float]) -> dict[str, Floats]:
    """The state of a detector that has just been trained, from each member's clusters' rows and nodes' variances."""
    state = {"rows": np.zeros(2), "dampings": np.array(dampings)}
    for i, (rows, variance, damping) in enumerate(zip(weights, variances, dampings)):
        state[f"weights{i}"] = np.maximum(rows * min(1.0, _TRAINED_WEIGHT / rows.sum()), 3 * FORGOTTEN_WEIGHT)
        state[f"moments{i}"] = np.zeros((2, len(variance)))
        state[f"spreads{i}"] = np.sqrt(variance + damping)
    return state


def _member_learner(model: Model, index: int, rows: int) -> MemberLearner:
    readout = model.members[index].readout
    if not isinstance(readout, Mixtures):
        raise ModelFileError("This detector has a member that cannot learn. Train it again.")
    _, c, m = readout.means.shape
    shapes = {"weights": (c,), "moments": (2, m), "spreads": (m,)}
    weights, moments, spreads = (_stored(model, f"{name}{index}", shape) for name, shape in shapes.items())
    damping = float(_stored(model, "dampings", (len(model.members),))[index])
    learned = Mixtures.of([readout.mixture(-1)]).mixture(0)  # With arrays of its own, which learning changes.
    if min(weights.min(), spreads.min(), damping) <= 0 or (rows > 2 and moments[1].min() < 0):
        raise ModelFileError(_DAMAGED)
    return MemberLearner(readout.mixture(0), learned, weights, moments, spreads, damping)


_DAMAGED = "What this model keeps for updates is damaged. Train it again."


def _stored(model: Model, name: str, shape: tuple[int, ...]) -> Floats:
    if name not in model.state or model.state[name].shape != shape:
        raise ModelFileError(_DAMAGED)
    return model.state[name].copy()
