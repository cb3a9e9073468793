"""The exported C against the float64 model, under the address and undefined-behaviour sanitizers."""

from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge.fusion.measure import solve_lambda
from elmedge_exporters.c.check import run_source
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower
from elmedge_exporters.parity import measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.row import Row, Transform
from tests.builders import dense_member, random_model, with_arrays, with_transforms
from tests.c.cases import CASES, STRICT, mixed_model

SANITIZED = ["gcc", "-O0", *STRICT, "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
INFINITE, CATEGORY, OVERFLOW = -2, -3, -4


def run(model, rows, compiler=("gcc", "-O0", *STRICT)):
    lowered = lower(model)
    code = write_source(lowered, "pump", "pump.h")
    return run_source(code, compiler, rows.astype(lowered.front.input_type))


def assert_parity(model, rows, compiler=("gcc", "-O0", *STRICT)):
    done = run(model, rows, compiler)
    parity = measure_parity(round_weights(model, model.precision), rows, done.results, done.statuses)
    assert parity.passed, parity
    assert parity.exempt_rows < len(rows) / 10
    assert done.self_test_failures == 0
    return done


@pytest.mark.parametrize("case", CASES)
def test_parity_under_sanitizers(case):
    rows = CASES[case].synthetic(200, seed=1)
    rows[0] = np.nan
    assert_parity(CASES[case], rows, SANITIZED)


@pytest.mark.parametrize("method", ["auto", "fi-elm", "mv-elm", "elm"])
def test_trained_models_have_parity_on_their_own_rows(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5)) * [1, 10, 0.1, 3, 100] + [0, 50, 1, 0, 0]
    y = (x[:, 0] > 0).astype(int) + (x[:, 3] > 1)
    x[::9, 1] = np.nan
    assert_parity(elmedge.ELMEnsembleClassifier(method=method).fit(x, y).model_, x)


def test_tanh_is_as_good_as_float32_allows():
    model = replace(
        random_model(task="regression", numeric=1, outputs=1, nodes=(1,)),
        front=Row((Transform("linear"),), (0,)),
        members=(dense_member("tanh", np.ones((1, 1)), np.zeros(1), np.ones((1, 1)), np.zeros(1)),),
        head=Regression((0.0,), (1.0,)),
    )
    magnitudes = np.concatenate([np.linspace(1e-3, 10, 200_000), np.logspace(-30, 38, 2_000)])
    x = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)[:, None]
    np.testing.assert_allclose(run(model, x).results, np.tanh(x.astype(float)), rtol=4e-7, atol=0)


def test_every_half_is_widened_exactly():
    bits = np.concatenate([np.arange(0, 0x7C00, 127), [1, 0x3FF, 0x400, 0x7BFF]]).astype(np.uint16)
    halves = np.concatenate([bits, bits | 0x8000]).view(np.float16).astype(float)
    model = replace(
        random_model(task="regression", numeric=1, outputs=len(halves), nodes=(1,)),
        members=(dense_member("relu", np.zeros((1, 1)), np.ones(1), halves[None], np.zeros(len(halves))),),
        head=Regression((0.0,) * len(halves), (1.0,) * len(halves)),
        precision="float16",
    )
    np.testing.assert_array_equal(run(model, np.zeros((1, 1))).results[0], halves)


def test_the_published_value_of_the_integral():
    values = (0.4, 0.25, 0.37, 0.2)
    lam = solve_lambda(np.array(values))
    model = replace(
        random_model(task="regression", numeric=1, outputs=1, nodes=(1,) * 4),
        members=tuple(
            dense_member("tanh", np.zeros((1, 1)), np.zeros(1), np.zeros((1, 1)), np.array([v])) for v in values
        ),
        fusion=Fusion("choquet", values, lam),
        head=Regression((0.0,), (1.0,)),
    )
    assert run(model, np.zeros((1, 1))).results[0, 0] == pytest.approx(0.3404428048, abs=1e-7)


def test_tied_members_and_tied_classes():
    model = random_model(outputs=2)
    member = model.members[0]
    level = with_arrays(member, beta=member.readout.beta[:, [0, 0]], intercept=np.zeros(2))
    assert_parity(replace(model, members=(member, member, model.members[1])), model.synthetic(50))
    assert (assert_parity(replace(model, members=(level,) * 3), model.synthetic(50)).statuses == 0).all()


def test_holding_every_class_at_once_changes_no_result():
    model = CASES["forty-members"]
    rows = model.synthetic(20)
    assert write_source(lower(model), "pump", "pump.h").passes > 1
    at_once = run(model, rows, ["gcc", "-DELMEDGE_CLASSES_PER_PASS=26"])
    np.testing.assert_array_equal(at_once.results, run(model, rows).results)


def test_saturating_inputs_keep_parity():
    model = mixed_model(activations=("tanh", "sigmoid"))
    rows = model.synthetic(64)
    rows[:, 0] = np.logspace(2, 30, 64) * np.resize([1, -1], 64)
    rows[::3, 5] = 3e38
    assert_parity(model, rows)


@pytest.mark.parametrize("case", ["choquet", "vote", "regression", "double-in"])
def test_unusable_rows_get_a_code_and_no_results(case):
    model = CASES[case]
    faults = [(0, np.inf, INFINITE), (5, -np.inf, INFINITE), (1, np.inf, INFINITE)]
    faults += [(1, value, CATEGORY) for value in (3, -1, 0.5, 1e30)] + [(6, 2, CATEGORY)]
    rows = np.repeat(model.synthetic(1), len(faults) + 1, axis=0)
    for row, (column, value, _) in zip(rows[1:], faults, strict=True):
        row[column] = value
    done = run(model, rows, SANITIZED)
    assert done.statuses[0] >= 0
    assert done.statuses[1:].tolist() == [code for _, _, code in faults]
    assert np.isnan(done.results[1:]).all()


@pytest.mark.parametrize("settings", [{}, {"fusion": "vote"}, {"task": "regression"}], ids=str)
def test_overflow_is_an_error_and_never_a_silent_nan(settings):
    model = random_model(activations=("relu", "tanh"), **settings)
    model = with_transforms(model, (Transform("linear", scale=4.0), *[Transform("linear")] * 3))
    rng = np.random.default_rng(0)
    rows = rng.choice([-1, 1], (400, 4)) * 10 ** rng.uniform(36, 38.5, (400, 4))
    done = run(model, rows, SANITIZED)
    assert (done.statuses[np.abs(rows[:, 0]) > 1e38] == OVERFLOW).all()
    assert (done.statuses[np.abs(rows[:, 0]) < 8e37] == OVERFLOW).any()
    assert ((done.statuses == OVERFLOW) == ~np.isfinite(done.results).all(axis=1)).all()
