import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import elmedge
from elmedge import ELMClassifier, ELMEnsembleClassifier, ELMEnsembleRegressor, ModelFileError
from elmedge.cli import main
from elmedge_runtime import Predictor
from tests.training.data import pumps, rings, waves


def assert_one_fit(fitted, x, targets, weights=None):
    """Each member predicts as an independent ridge fit to all the rows does, on the same nodes and C."""
    model = fitted.model_
    inputs = model.front(x)
    for member, ridge in zip(model.members, model.state["ridges"], strict=True):
        hidden = member.layer(inputs)
        whole = Ridge(ridge, fit_intercept=fitted.method == "auto", solver="svd").fit(hidden, targets, weights)
        np.testing.assert_allclose(
            hidden @ member.readout.beta + member.readout.intercept, whole.predict(hidden), rtol=0, atol=1e-6
        )


@pytest.mark.parametrize("method", ["auto", "fi-elm"])
def test_updates_equal_one_fit_on_all_rows(method):
    x, y = rings(900)
    fitted = ELMEnsembleClassifier(method)
    for rows in np.split(np.arange(900), [300, 301, 600]):
        fitted.partial_fit(x[rows], y[rows])
    assert_one_fit(fitted, x, np.eye(3)[y])
    x, y = waves()
    fitted = ELMEnsembleRegressor(method, updatable=True).fit(x[:200], y[:200]).partial_fit(x[200:], y[200:])
    assert_one_fit(fitted, x, (y - y[:200].mean(axis=0)) / y[:200].std(axis=0))


def test_forgetting_and_weights_are_exact_too():
    x, y = rings()
    fitted = ELMEnsembleClassifier(class_weight={0: 3}, updatable=True).fit(x[:200], y[:200])
    fitted.partial_fit(x[200:400], y[200:400], sample_weight=np.full(200, 2.0), forget=0.5)
    fitted.partial_fit(x[400:], y[400:], forget=0.1)
    assert_one_fit(fitted, x, np.eye(3)[y], np.repeat([0.05, 0.2, 1], 200) * np.where(y == 0, 3, 1))


def test_a_class_first_seen_in_an_update_is_sorted_in_the_estimator_and_last_on_the_device():
    x, y = rings(1200)
    early = np.flatnonzero(y != 1)[:300]
    late = np.setdiff1d(np.arange(1200), early)
    fitted = ELMEnsembleClassifier(updatable=True).fit(x[early], y[early]).partial_fit(x[late], y[late])
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.model_.schema.classes == (0, 2, 1)
    assert_one_fit(fitted, x, np.eye(3)[y][:, [0, 2, 1]])
    new, truth = rings(seed=1)
    assert roc_auc_score(truth, fitted.predict_proba(new), multi_class="ovr") > 0.95
    assert (fitted.decision_matrix(new).mean(axis=1).argmax(axis=1) == truth).mean() > 0.85
    assert (fitted.predict(new[truth == 1]) == 1).mean() > 0.8


def test_forgetting_recovers_from_drift():
    x, y = rings(9000)
    scores = []
    for forget in (1.0, 0.4):
        fitted = ELMClassifier(60).partial_fit(x[:6000], y[:6000])
        for rows in np.split(np.arange(6000, 8400), 8):
            fitted.partial_fit(x[rows], 2 - y[rows], forget=forget)
        scores.append(fitted.score(x[8400:], 2 - y[8400:]))
    assert scores[0] < 0.5
    assert scores[1] > ELMClassifier(60).fit(x[7900:8400], 2 - y[7900:8400]).score(x[8400:], 2 - y[8400:]) - 0.03


def test_densities_follow_accuracy_measured_before_learning():
    fitted = ELMEnsembleClassifier("fi-elm", hidden_range=(1, 10), updatable=True).fit(*rings(200))
    x, y = rings(600, seed=1)
    right = 200 * fitted.model_.state["merits"] + (fitted.decision_matrix(x).argmax(axis=2) == y[:, None]).sum(axis=0)
    np.testing.assert_allclose(fitted.partial_fit(x, y).densities_, 0.5 * right / right.sum(), rtol=1e-9)
    assert np.prod(1 + fitted.lambda_ * fitted.densities_) == pytest.approx(1 + fitted.lambda_)


@pytest.mark.parametrize("method", ["auto", "fi-elm", "mv-elm"])
@pytest.mark.parametrize(("estimator", "rows"), [(ELMEnsembleClassifier, rings), (ELMEnsembleRegressor, waves)])
def test_an_update_with_next_to_no_weight_changes_next_to_nothing(estimator, rows, method):
    x, y = rows()
    fitted = estimator(method, n_members=3, updatable=True).fit(x, y)
    before = fitted.model_
    after = fitted.partial_fit(x[:1], y[y.reshape(len(y), -1)[:, 0] != y.flat[0]][:1], sample_weight=[1e-9]).model_
    np.testing.assert_allclose(after.fusion.densities, before.fusion.densities, atol=1e-6)
    np.testing.assert_allclose(after(x), before(x), atol=1e-5)
    assert after.training["validation"] == before.training["validation"]


def test_an_updatable_published_model_is_calibrated():
    (x, y), (new, truth) = rings(1000), rings(3000, seed=1)
    fitted = ELMEnsembleClassifier("fi-elm", updatable=True).fit(x, y)
    assert fitted.predict_proba(new).max(axis=1).mean() == pytest.approx(fitted.score(new, truth), abs=0.05)


def test_a_new_category_is_reported_and_counts_as_missing():
    (frame, state), (new, truth) = pumps(), pumps(30, seed=1)
    one, other = (ELMClassifier(updatable=True).fit(frame, state) for _ in range(2))
    with pytest.warns(UserWarning, match="'site' has new categories.*'west'"):
        one.partial_fit(new.assign(site="west"), truth)
    other.partial_fit(new.assign(site=None), truth)
    np.testing.assert_array_equal(one.predict_proba(frame), other.predict_proba(frame))


def test_damaged_sums_are_refused():
    fitted = ELMClassifier(updatable=True).fit(*rings(100))
    whole = fitted.model_
    for gram in (np.ones((2, 2)), -whole.state["gram0"]):
        fitted.model_ = replace(whole, state={**whole.state, "gram0": gram})
        with pytest.raises(ModelFileError, match="damaged"):
            fitted.partial_fit(*rings(5))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("old.csv", 0), ("new.csv", 1)):
        frame, state = pumps(seed=seed)
        if seed:
            frame.loc[1:60, "temperature"] -= 30
            state.loc[1:60] = "frozen"
            frame.loc[0, ["site", "temperature"]] = "west", 99.0
        frame.assign(state=state).to_csv(name, index=False)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_the_command_updates_a_model_in_place(run, tmp_path):
    assert run("train old.csv --target state --updatable -o m.elm").exit_code == 0
    before = json.loads(run("evaluate m.elm new.csv --json").stdout)["accuracy"]
    result = run("update m.elm new.csv -o m.elm")
    assert f"before learning from them, the model's accuracy was {before:.1%}" in result.stdout
    assert "New classes learned: 'frozen'" in result.stdout
    assert "'west'" in result.stderr
    assert "--sample-weight" not in result.stderr
    assert elmedge.load("m.elm").classes_.tolist() == ["frozen", "leak", "ok", "worn"]
    assert Predictor("m.elm").classes == ("leak", "ok", "worn", "frozen")
    assert run("export m.elm -o m.onnx").exit_code == 0
    assert (tmp_path / "m.onnx").stat().st_size < (tmp_path / "m.elm").stat().st_size / 2
    device = Predictor("m.onnx")
    assert device.predict_one({"temperature": 30, "load": 20, "site": "south"}).label == "frozen"
    assert not device.predict_one({"temperature": 99, "load": 20, "site": "south"}).warnings
    assert json.loads(run("update m.elm new.csv --forget 0.9 -o n.elm --json").stdout)["training"]["rows"] == 1200


def test_the_command_weights_new_rows_as_training_weighted_the_old(run):
    x, y = rings()
    weights = np.random.default_rng(0).uniform(0, 50, len(y))
    frame = pd.DataFrame(x).add_prefix("x").assign(hours=weights, ring=y)
    frame[:300].to_csv("old.csv", index=False)
    frame[300:].to_csv("new.csv", index=False)
    run("train old.csv --target ring --sample-weight hours --updatable -o m.elm")
    result = run("update m.elm new.csv --sample-weight hours -o n.elm")
    assert (result.exit_code, result.stderr) == (0, "")
    assert_one_fit(elmedge.load("n.elm"), x, np.eye(3)[y], weights)
    for model in ("m.elm", "n.elm"):
        assert "give --sample-weight" in run(f"update {model} new.csv -o o.elm").stderr
    for column, fault in (("hour", "The nearest names are 'hours'"), ("x0", "cannot be"), ("ring", "cannot be")):
        result = run(f"update m.elm new.csv --sample-weight {column} -o p.elm")
        assert (result.exit_code, fault in result.stderr) == (1, True)


def test_a_model_without_sums_says_what_to_do(run, tmp_path):
    run("train old.csv --target state --method elm -o m.elm")
    result = run("update m.elm new.csv -o n.elm")
    assert (result.exit_code, "Train it again with --updatable" in result.stderr) == (1, True)
    assert not (tmp_path / "n.elm").exists()
    assert run("update m.elm new.csv -o new.csv").exit_code == 1
    with pytest.raises(AttributeError, match="updatable=True"):
        elmedge.load("m.elm").partial_fit(*pumps(5))
