"""Rules in `auto`, and what `inspect` says of them."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import elmedge
from elmedge import ELMEnsembleClassifier, ELMEnsembleRegressor
from elmedge.cli.inspect import command as inspect
from elmedge.fusion.measure import shapley_values, solve_lambda
from elmedge.training import cell_readouts, fit
from elmedge_runtime import Predictor


def tariffs(rows, seed=0):
    """Sharp thresholds, a set of categories, and a gap that means something. The noise has a deviation of 1."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "load [kW]": rng.integers(100, size=rows) + 0.0,
            "site": rng.choice(list("abcdefgh"), rows),
            "age": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(size=rows)),
            "idle": rng.normal(size=rows),
        }
    )
    cost = 40 * ((frame["load [kW]"] > 70) & frame.site.isin(list("bcg"))) + 9 * frame.age.isna()
    return frame, (cost + 4 * (frame["load [kW]"] // 10 % 2) + rng.normal(size=rows)).rename("cost")


def error(fitted):
    frame, cost = tariffs(3000, seed=1)
    return np.sqrt(np.mean((fitted.predict(frame) - cost) ** 2))


def kinds(fitted):
    return [member.layer.kind for member in fitted.model_.members]


@pytest.fixture(scope="module")
def fitted():
    return ELMEnsembleRegressor().fit(*tariffs(5000))


def test_rules_come_near_the_noise_where_dense_members_do_not(fitted):
    assert kinds(fitted)[0] == "rules"
    assert error(fitted) < 1.15 < 1.3 < error(ELMEnsembleRegressor(n_members=1).fit(*tariffs(5000)))


def test_rules_are_dropped_where_they_add_nothing():
    x = np.random.default_rng(0).normal(size=(1000, 8))
    model = ELMEnsembleRegressor().fit(x, x.sum(axis=1)).model_
    assert {member.layer.kind for member in model.members} == {"dense"}


def test_a_plain_mean_keeps_no_member_that_would_spoil_it():
    assert error(ELMEnsembleRegressor(fusion="mean").fit(*tariffs(5000))) < 1.15


def test_an_updatable_model_goes_without_rules():
    assert set(kinds(ELMEnsembleRegressor(updatable=True).fit(*tariffs(300)))) == {"dense"}


def test_fewer_rules_are_kept_under_a_budget(tmp_path):
    small = ELMEnsembleRegressor(max_size="4KB").fit(*tariffs(5000))
    assert elmedge.export(small, tmp_path / "m.onnx").size <= 4096
    assert kinds(small) == ["rules"]
    assert error(small) < 1.3
    np.testing.assert_allclose(
        Predictor(tmp_path / "m.onnx").predict(tariffs(99)[0]), small.predict(tariffs(99)[0]), atol=1e-3
    )


def test_the_order_of_categories_does_not_learn_from_held_out_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: pd.Categorical(rng.choice([f"c{i}" for i in range(45)], 500)) for name in "uvwxyz"})
    noise = ELMEnsembleClassifier()
    with pytest.warns(UserWarning, match="guessing"):
        noise.fit(frame, rng.integers(2, size=500))
    assert noise.model_.training["validation"]["score"] < 0.57


@pytest.mark.parametrize("estimator", [ELMEnsembleRegressor, ELMEnsembleClassifier])
def test_rows_outside_the_sample_improve_the_rules(estimator, monkeypatch):
    def errors():
        (frame, cost), (new, truth) = tariffs(20_000), tariffs(5000, seed=1)
        if estimator is ELMEnsembleRegressor:
            return np.mean((estimator().fit(frame, cost).predict(new) - truth) ** 2)
        return np.mean((estimator().fit(frame, cost > 3).predict_proba(new)[:, 1] - (truth > 3)) ** 2)

    monkeypatch.setattr(fit, "_GROWING_ROWS", 600)
    with_passes = errors()
    monkeypatch.setattr(cell_readouts, "_PASSES", 1)
    assert with_passes < 0.97 * errors()


def test_inspect_gives_the_rule_that_made_the_data(fitted, tmp_path):
    fitted.save(tmp_path / "m.elm")
    first, *others = json.loads(CliRunner().invoke(inspect, [str(tmp_path / "m.elm"), "--json"]).stdout)["training"][
        "rules"
    ]
    frame, cost = tariffs(5000)
    met = (frame["load [kW]"] > 70) & frame.site.isin(list("bcg"))
    expected = [{"column": "load [kW]", "above": 70.5}, {"column": "site", "in": list("bcg")}]
    assert sorted(first["when"], key=lambda entry: entry["column"]) == expected
    assert (first["share"], first["mean"]) == pytest.approx((met.mean(), cost[met].mean()), rel=1e-5)
    assert any({"column": "age", "in": [], "missing": True} in rule["when"] for rule in others)
    text = CliRunner().invoke(inspect, [str(tmp_path / "m.elm")]).stdout
    assert all(
        part in text for part in ("load [kW] > 70.5", "site is one of 'b', 'c', 'g'", "age is missing", "Shapley")
    )

    elmedge.export(fitted, tmp_path / "m.onnx")
    assert "inspect the .elm file" in CliRunner().invoke(inspect, [str(tmp_path / "m.onnx")]).stdout


def test_inspect_passes_over_what_is_not_a_rule(fitted, tmp_path):
    damaged = ELMEnsembleRegressor()
    vars(damaged).update(vars(fitted), model_=replace(fitted.model_, training={"rules": [3, {"when": 1}]}))
    damaged.save(tmp_path / "m.elm")
    result = CliRunner().invoke(inspect, [str(tmp_path / "m.elm")])
    assert (result.exit_code, "strongest" in result.stdout) == (0, False)


@pytest.mark.parametrize("densities", [[1.0], [0.4, 0.3, 0.2], [0.5, 0.5], [0.9, 0.1, 0.6, 0.3], [0.02] * 4 + [0.3]])
def test_shapley_values_are_the_mean_contribution_over_all_orders(densities):
    lam, orders = solve_lambda(np.array(densities)), list(permutations(range(len(densities))))
    expected = np.zeros(len(densities))
    for order in orders:
        measure = 0
        for i in order:
            expected[i] += (gain := densities[i] * (1 + lam * measure)) / len(orders)
            measure += gain
    np.testing.assert_allclose(shapley_values(np.array(densities), lam), expected, atol=1e-12)
