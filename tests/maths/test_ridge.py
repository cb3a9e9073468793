import math

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from elmedge.dataset import Examples
from elmedge.search.published import RIDGES, fit_ridge
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.solvers.sums import accumulate, float32_suffices
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.regression import Regression

ACTIVATIONS = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh, "relu": lambda z: z * (z > 0)}


def make(rows, nodes, activation="tanh", inputs=6):
    rng = np.random.default_rng(rows + nodes)
    x, w, b = rng.uniform(-1, 1, (rows, inputs)), rng.uniform(-1, 1, (inputs, nodes)), rng.uniform(-1, 1, nodes)
    y = np.sin(3 * x[:, :2]) + rng.normal(0, 0.3, (rows, 2))
    return Dense(activation, w, b), Examples(x, y, rng.uniform(0.2, 3, rows)), ACTIVATIONS[activation](x @ w + b)


def applied(hidden, solution):
    return hidden @ solution[:-1] + solution[-1]


def fit_member(layer, examples, C, rows):
    return fit_ridge(layer, examples, C, rows, Regression((), ()), 1.0)


def reference(hidden, problem, C, intercept=False):
    if math.inf == C:
        root = np.sqrt(problem.weights)[:, None]
        return np.vstack([np.linalg.pinv(hidden * root) @ (problem.targets * root), [0, 0]])
    fit = Ridge(1 / C, fit_intercept=intercept, solver="svd").fit(hidden, problem.targets, problem.weights)
    return np.vstack([fit.coef_.T, np.broadcast_to(fit.intercept_, 2)])


def refits(hidden, problem, C, intercept=False):
    others = ~np.eye(len(problem), dtype=bool)
    solutions = [reference(hidden[rows], problem.take(rows), C, intercept) for rows in others]
    return np.array([row @ solution[:-1] + solution[-1] for row, solution in zip(hidden, solutions, strict=True)])


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("rows", "nodes"), [(40, 10), (20, 20), (15, 40)])
@pytest.mark.parametrize("C", [0.1, 1e4])
def test_beta_and_leave_one_out_match_an_independent_solver(activation, rows, nodes, C):
    layer, problem, hidden = make(rows, nodes, activation)
    fit = fit_member(layer, problem, C, np.arange(rows))
    np.testing.assert_allclose(fit.solution, reference(hidden, problem, C), atol=1e-7)
    np.testing.assert_allclose(fit.held_out, refits(hidden, problem, C), atol=1e-6)


@pytest.mark.parametrize(("rows", "nodes"), [(40, 10), (20, 20), (15, 40)])
def test_infinite_c_is_the_pseudo_inverse(rows, nodes):
    layer, problem, hidden = make(rows, nodes)
    fit = fit_member(layer, problem, math.inf, np.arange(rows))
    np.testing.assert_allclose(fit.solution, reference(hidden, problem, math.inf), atol=1e-7)
    np.testing.assert_allclose(fit.held_out, refits(hidden, problem, math.inf), atol=1e-6)


def test_the_intercept_is_not_penalised():
    layer, problem, hidden = make(40, 10, "sigmoid")
    solver = CholeskyRidge(accumulate(layer, problem), 2.0, intercept=True)
    np.testing.assert_allclose(solver.solution, reference(hidden, problem, 0.5, intercept=True), atol=1e-10)


@pytest.mark.parametrize(("rows", "nodes"), [(30, 20), (20, 30)])
def test_tuning_picks_the_c_that_real_refits_prefer(rows, nodes):
    layer, problem, hidden = make(rows, nodes)
    errors = [problem.squared_error(refits(hidden, problem, 1 / ridge)) for ridge in RIDGES]
    best = RIDGES[np.argmin(errors)]
    assert RIDGES[0] < best < RIDGES[-1]
    fit = fit_member(layer, problem, "loo", np.arange(rows))
    assert fit.ridge == best
    np.testing.assert_allclose(fit.held_out, refits(hidden, problem, 1 / best), atol=1e-8)


def test_sums_add_up_to_the_plain_products():
    layer, problem, hidden = make(5000, 8, "sigmoid")
    parts = [problem.take(rows) for rows in (slice(0, 0), slice(0, 1), slice(1, None))]
    empty, one, rest = (accumulate(layer, part) for part in parts)
    design = np.column_stack([hidden, np.ones(len(hidden))])
    np.testing.assert_allclose((empty + one + rest).gram, design.T @ (design * problem.weights[:, None]), rtol=1e-12)
    np.testing.assert_allclose((one + rest).cross, design.T @ (problem.targets * problem.weights[:, None]), atol=1e-9)


@pytest.mark.parametrize(("C", "narrow", "tolerance"), [(1.0, True, 1e-4), (1e6, False, 1e-7)])
def test_float32_is_used_only_where_the_ridge_hides_its_error(C, narrow, tolerance):
    layer, problem, hidden = make(6000, 150, "sigmoid")
    assert float32_suffices(layer, problem.inputs, problem.weights, 1 / C) == narrow
    solution = fit_member(layer, problem, C, np.arange(3)).solution
    expected = applied(hidden, reference(hidden, problem, C))
    np.testing.assert_allclose(applied(hidden, solution), expected, atol=tolerance)


def test_a_hundred_sigmoid_nodes_follow_a_noisy_sine():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.linspace(1, 20, 150), np.linspace(-5, 5, 150)])
    clean = np.sin(x[:, :1] * x[:, 1:] / (2 * np.pi))
    noisy = clean + rng.normal(0, 0.2, clean.shape)
    layer = Dense("sigmoid", rng.normal(size=(2, 100)), rng.normal(size=100))
    fitted = applied(layer(x), fit_member(layer, Examples(x, noisy, np.ones(150)), 1e5, np.arange(1)).solution)
    hidden = ACTIVATIONS["sigmoid"](x @ layer.weights + layer.bias)
    expected = Ridge(1e-5, fit_intercept=False, solver="svd").fit(hidden, noisy).predict(hidden)
    np.testing.assert_allclose(fitted.ravel(), expected.ravel(), atol=1e-6)
    assert r2_score(clean, fitted) > 0.8
