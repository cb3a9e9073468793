"""The mathematics under the default method."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from elmedge.fusion.calibration import Truth, fit_densities, fit_temperature
from elmedge.fusion.measure import solve_lambda
from elmedge.nodes.drawing import Family, draw_nodes, rival_rows
from elmedge.nodes.selection import forward_select
from elmedge.solvers import logistic
from elmedge.solvers.ridge import whitening
from elmedge.solvers.sampling import importance_sample
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.fusion import choquet


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_labels(shares, rng):
    return (shares.cumsum(axis=0) < rng.random(shares.shape[1])).sum(axis=0)


@pytest.mark.parametrize("k", [2, 4])
def test_logistic_beta_matches_scikit_learn(rng, k):
    hidden = np.tanh(rng.normal(size=(400, 3)) @ rng.normal(size=(3, 12)))
    labels, weights = (
        draw_labels(logistic.posteriors(rng.normal(size=(k, 12)) @ hidden.T), rng),
        rng.uniform(0.5, 2, 400),
    )
    design, onehot = np.vstack([hidden.T, np.ones(400)]), np.eye(k)[labels].T
    solution = logistic.minimise(
        lambda c: logistic.cross_entropy(c, design, onehot, weights),
        np.zeros((13, k)),
        logistic.penalties(12, 2.0),
        whitening(design @ design.T / 5, 2.0),
        steps=200,
        tolerance=1e-12,
    )
    # For two classes scikit-learn fits one row of β, the difference of our two, so its C is doubled.
    expected = (
        LogisticRegression(C=1.0 if k == 2 else 0.5, tol=1e-10, max_iter=5000)
        .fit(hidden, labels, weights)
        .predict_proba(hidden)
    )
    np.testing.assert_allclose(logistic.posteriors(solution.T @ design).T, expected, atol=1e-3)


def test_forward_selection_matches_trying_every_candidate(rng):
    kept, candidates = rng.normal(size=(3, 60)), rng.normal(size=(25, 8)) @ rng.normal(size=(8, 60))
    candidates += 0.3 * rng.normal(size=candidates.shape)
    targets, ridge = rng.normal(size=(2, 60)), 0.7

    def fit(design):
        beta = np.linalg.solve(design @ design.T + ridge * np.eye(len(design)), design @ targets.T)
        residuals = targets - beta.T @ design
        return (residuals**2).sum() + ridge * (beta**2).sum(), residuals

    expected = []
    for _ in range(10):
        free = [i for i in range(25) if i not in expected]
        expected.append(min(free, key=lambda i: fit(np.vstack([kept, candidates[[*expected, i]]]))[0]))
    explained = whitening(kept @ kept.T, ridge) @ kept @ candidates.T
    assert forward_select(candidates, explained, fit(kept)[1] @ candidates.T, ridge, 10, 25).tolist() == expected


def test_importance_sampling_is_unbiased(rng):
    values = rng.exponential(size=20_000) ** 3
    rows, stands_for = importance_sample(values + 0.1, 2000, rng)
    assert len(rows) == pytest.approx(2000, rel=0.1)
    assert values[rows] @ stands_for == pytest.approx(values.sum(), rel=0.03)


def test_a_node_has_its_zero_between_rows_of_different_classes(rng):
    inputs, labels = rng.normal(size=(200, 9)).astype(np.float32), rng.integers(3, size=200)
    anchors, relevance = np.arange(100), np.ones(9, np.float32)
    rivals = rival_rows(inputs, np.eye(3)[labels].T, anchors, relevance, rng)
    assert (labels[anchors] != labels[rivals]).all()
    none = Dense("tanh", np.empty((9, 0)), np.empty(0))
    nodes = draw_nodes(Family("tanh", (1, 2), sparse=0.5), inputs, anchors, rivals, relevance, none, rng)
    here, there = nodes(inputs[anchors]).diagonal(), nodes(inputs[rivals]).diagonal()
    np.testing.assert_allclose(here, -there, atol=1e-5)
    assert np.abs(here).min() > 0
    assert 30 < (np.count_nonzero(nodes.weights, axis=0) <= 5).sum() < 70


def test_temperature_undoes_a_known_sharpening(rng):
    logits = 2 * rng.normal(size=(4, 20_000))
    labels = draw_labels(logistic.posteriors(logits), rng)
    temperature, loss = fit_temperature(3 * logits, Truth.of(np.eye(4)[labels], np.ones(20_000)))
    best = minimize_scalar(lambda t: log_loss(labels, logistic.posteriors(3 * logits / t).T), bounds=(1, 9))
    assert temperature == pytest.approx(3, rel=0.03)
    assert loss == pytest.approx(best.fun, abs=1e-3)


def test_fitted_densities_are_as_good_as_a_derivative_free_search(rng):
    scores = np.array([logistic.posteriors(2 * rng.normal(size=(3, 6000))) for _ in range(3)])

    def fused(densities):
        values = choquet(scores, densities, solve_lambda(densities))
        return values / values.sum(axis=0)

    true = np.array([0.3, 0.1, 0.04])
    labels = draw_labels(fused(true), rng)

    def loss(densities):
        return -np.log(fused(densities)[labels, np.arange(6000)]).mean()

    best = minimize(loss, true, method="Nelder-Mead", bounds=[(0.005, 0.9)] * 3, options={"maxfev": 150})
    densities = fit_densities(scores, Truth.of(np.eye(3)[labels], np.ones(6000)))
    assert loss(densities) < best.fun + 3e-4 < loss(np.full(3, 1 / 3)) - 0.02
    assert densities.sum() < 0.7


@pytest.mark.filterwarnings("error")
def test_selection_survives_candidates_that_float32_cannot_tell_apart(rng):
    line = np.linspace(-1, 1, 3000, dtype=np.float32)
    candidates = np.tanh(rng.normal(size=(600, 1)) * line + rng.normal(size=(600, 1))).astype(np.float32)
    kept, target = candidates[:100], rng.normal(size=(1, 3000)).astype(np.float32)
    explained = whitening(kept @ kept.T, 1e-9) @ (kept @ candidates.T) * np.float32(1.0001)
    assert len(set(forward_select(candidates, explained, target @ candidates.T, 1e-9, 300, 600))) == 300
