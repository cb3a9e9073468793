"""Fitting temperatures and fuzzy densities to the log-loss of held-out predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from elmedge.fusion.measure import MAX_DENSITY, MIN_DENSITY
from elmedge.solvers.logistic import posteriors
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.fusion import Fusion

_SHARPNESS = (0.02, 50.0)


@dataclass(frozen=True, eq=False)
class Truth:
    """The classes [n] of held-out rows, and weights [n] that sum to 1."""

    labels: Ints
    weights: Floats

    @classmethod
    def of(cls, onehot: Floats, weights: Floats) -> Self:
        return cls(onehot.argmax(axis=1), weights / weights.sum())

    @property
    def doubt(self) -> float:
        """The share of labels taken to be wrong. Without it, rows that are all right ask for certainty."""
        return 0.5 / (len(self.labels) + 1)

    def of_true_class(self, values: Floats) -> Floats:
        """Each row's entry [..., n] for its own class, from values [..., k, n]."""
        return values[..., self.labels, np.arange(len(self.labels))]


def fit_temperature(logits: Floats, truth: Truth, start: float = 1.0) -> tuple[float, float]:
    """The T for which softmax(logits [k, n] / T) has the least log-loss, by Newton's method; and that loss."""
    logits = logits - logits.max(axis=0)
    aim = float(((1 - truth.doubt) * truth.of_true_class(logits) + truth.doubt * logits.mean(axis=0)) @ truth.weights)
    sharpness = 1 / start
    for _ in range(30):
        shares = np.exp(np.maximum(logits * np.float32(sharpness), -60))
        total = shares.sum(axis=0)
        fitted = 1 / sharpness, float(np.log(total) @ truth.weights) - sharpness * aim
        shares *= logits
        mean = shares.sum(axis=0) / total
        variance = float((np.einsum("kn,kn->n", shares, logits) / total - mean**2) @ truth.weights)
        step = (aim - float(mean @ truth.weights)) / max(variance, 1e-12)
        moved = min(max(sharpness + step, sharpness / 2, _SHARPNESS[0]), sharpness * 3, _SHARPNESS[1])
        if abs(moved - sharpness) < 0.01 * sharpness:
            break
        sharpness = moved
    return fitted


def mixture_loss(right: Floats, truth: Truth) -> float:
    """The log-loss of the best plain mixture of members' own-class posteriors [l, n]."""
    right, shares = right + truth.doubt / 10, np.full(len(right), 1 / len(right))
    for _ in range(20 if len(right) > 1 else 0):
        # Expectation-maximisation, with nearly the longest step that still converges.
        shares = shares * ((right / (shares @ right)) @ truth.weights) ** 1.8
        shares /= shares.sum()
    return float(-np.log(shares @ right) @ truth.weights)


def fit_densities(scores: Floats, truth: Truth) -> Floats:
    """The densities [l] whose Choquet integral of posteriors [l, k, n] has the least log-loss.

    Every λ-measure is g(A) = (exp(t·s(A)) - 1) / (exp(t) - 1) for shares s that sum to 1 and t = log(1 + λ),
    so the search needs no root of λ. A weak prior holds it near the plain mean when rows are few.
    """
    order = np.argsort(-scores, axis=0, kind="stable")
    gaps = -np.diff(np.take_along_axis(scores, order, axis=0).astype(np.float64), axis=0, append=0)
    pull = 1 / len(truth.labels)

    def unpack(point: Floats) -> tuple[Floats, float]:
        return np.exp(point[1:]) / np.exp(point[1:]).sum(), float(point[0]) or 1e-12

    def loss(point: Floats) -> tuple[float, Floats]:
        shares, t = unpack(point)
        above = np.cumsum(shares[order], axis=0)
        raised = np.expm1(t * above)
        # The factor 1 / (exp(t) - 1) cancels when scores are divided by their sum.
        fused = (gaps * raised).sum(axis=0) / t
        total, right = fused.sum(axis=0), truth.of_true_class(fused) + truth.doubt / 10
        pulls = np.tile(truth.weights / total, (len(fused), 1))
        pulls[truth.labels, np.arange(len(right))] -= truth.weights / right
        by_level = gaps * (raised + 1) * pulls
        by_share = np.bincount(order.ravel(), np.cumsum(by_level[::-1], axis=0)[::-1].ravel(), len(shares))
        by_t = (np.vdot(by_level, above) - np.vdot(pulls, fused)) / t
        gradient = np.append(by_t, shares * (by_share - shares @ by_share))
        return float(np.log(total / right) @ truth.weights + pull * (point @ point) / 2), gradient + pull * point

    start = np.append(0.1, np.zeros(len(scores)))
    bounds = [(-3.0, 3.0)] * len(start)
    shares, t = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 15}).x)
    densities: Floats = np.clip(np.expm1(t * shares) / np.expm1(t), MIN_DENSITY, MAX_DENSITY)
    return densities


def fit_common_temperature(logits: Floats, truth: Truth, fusion: Fusion) -> float:
    """The factor on every member's temperature that calibrates their fusion, for logits [l, k, n].

    It cuts a vote's log-loss by 3%. Fitted densities leave it next to nothing to do.
    """

    def loss(log_factor: float) -> float:
        fused = fusion(np.array([posteriors(member * np.float32(np.exp(-log_factor))).T for member in logits])).T
        logs = np.log(fused / fused.sum(axis=0))
        return float(-((1 - truth.doubt) * truth.of_true_class(logs) + truth.doubt * logs.mean(axis=0)) @ truth.weights)

    return float(np.exp(minimize_scalar(loss, bounds=(-0.7, 0.4), method="bounded", options={"xatol": 0.04}).x))
