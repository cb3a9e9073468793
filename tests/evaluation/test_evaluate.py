"""`elmedge evaluate`, against scikit-learn's metrics on the estimator's own predictions."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import elmedge
from elmedge.dataset import Dataset
from elmedge.evaluation.classes import ClassScores
from elmedge.evaluation.regression import RegressionScores
from elmedge.evaluation.scores import Questions
from tests.builders import random_model
from tests.evaluation.helpers import pump_table, run, run_json, write

COLUMNS = ["heat", "load", "site"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("models"), pump_table(300)
    estimators = {
        "state": elmedge.ELMEnsembleClassifier(method="fi-elm").fit(table[COLUMNS], table["state"]),
        "amounts": elmedge.ELMEnsembleRegressor(method="fi-elm").fit(table[COLUMNS], table[["flow", "noise"]]),
    }
    for name, estimator in estimators.items():
        estimator.save(folder / f"{name}.elm")
        elmedge.export(estimator, folder / f"{name}.onnx")
    return folder, estimators


@pytest.mark.parametrize("suffix", ["elm", "onnx"])
def test_class_scores_over_several_files_in_small_blocks(models, tmp_path, suffix):
    (folder, estimators), table = models, pump_table(200, seed=1).sort_values("state")
    write(table[:90], tmp_path / "a.csv")
    write(table[90:][table.columns[::-1]], tmp_path / "b.csv")
    result = run_json("evaluate", folder / f"state.{suffix}", tmp_path / "*.csv", "--chunk-rows", 17)
    truth, predicted = table["state"], estimators["state"].predict(table[COLUMNS])
    precision, recall, _, rows = metrics.precision_recall_fscore_support(truth, predicted)
    assert (result["rows"], result["rows_without_target"], result["unseen_classes"]) == (200, 0, [])
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    expected_loss = metrics.log_loss(truth, estimators["state"].predict_proba(table[COLUMNS]))
    assert result["log_loss"] == pytest.approx(expected_loss, abs=1e-4)
    assert result["confusion_matrix"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert pd.DataFrame(result["classes"]).to_dict("list") == {
        "class": ["ok", "tired", "worn"],
        "rows": rows.tolist(),
        "precision": pytest.approx(precision.tolist()),
        "recall": pytest.approx(recall.tolist()),
    }


@pytest.mark.parametrize("suffix", ["elm", "onnx"])
def test_each_targets_errors(models, tmp_path, suffix):
    (folder, estimators), table = models, pump_table(200, seed=1).sort_values("flow")
    path = write(table, tmp_path / "test.csv")
    result = run_json("evaluate", folder / f"amounts.{suffix}", path, "--chunk-rows", 17)
    pair = table[["flow", "noise"]], estimators["amounts"].predict(table[COLUMNS])
    measures = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for key, measure in measures.items():
        expected = measure(*pair, multioutput="raw_values").tolist()
        assert [entry[key] for entry in result["targets"]] == pytest.approx(expected, rel=1e-4)
    printed = run("evaluate", folder / f"amounts.{suffix}", "-", stdin=path.read_text()).stdout
    assert printed.splitlines()[3].split()[:2] == ["noise", f"{result['targets'][1]['rmse']:.5g}"]


def test_awkward_rows_are_counted(models, tmp_path):
    (folder, estimators), table = models, pump_table(100, seed=1)
    table.loc[[3, 50, 51], "state"] = None
    table.loc[[60, 90], "state"] = ["burnt", "seized"]
    table.loc[[3, 10, 20], "heat"] = 5000
    table.loc[[20, 30, 50], "site"] = "west"
    table.loc[40, "site"] = None
    arguments = "evaluate", folder / "state.elm", write(table, tmp_path / "test.csv"), "--chunk-rows", 71
    result = run_json(*arguments)
    assert (result["rows"], result["rows_without_target"], result["rows_with_warnings"]) == (97, 3, 4)
    assert result["unseen_classes"] == [{"class": "burnt", "rows": 1}, {"class": "seized", "rows": 1}]
    assert np.shape(result["confusion_matrix"]) == (5, 3)
    scored = table.dropna(subset="state").replace({"west": None})
    assert result["accuracy"] == pytest.approx(np.mean(estimators["state"].predict(scored[COLUMNS]) == scored["state"]))
    printed = run(*arguments)
    assert f"Accuracy {result['accuracy']:.2%}" in printed.stdout
    assert "seized (unseen)" in printed.stdout
    for message in ("3 rows with no target", "'burnt', 'seized'", "'west'", "4 of the 97 rows"):
        assert message in printed.stderr


def test_what_is_undefined_is_null(models, tmp_path):
    folder, row = models[0], pump_table(2)[1:].assign(state="seized")
    path = write(pd.concat([row] * 3).assign(flow=0.1), tmp_path / "test.csv")
    result = run_json("evaluate", folder / "state.elm", path, "--report", tmp_path / "a.html")
    assert (result["accuracy"], result["log_loss"], result["classes"][0]["recall"]) == (0, None, None)
    result = run_json("evaluate", folder / "amounts.elm", path, "--report", tmp_path / "b.html")
    assert [entry["r2"] for entry in result["targets"]] == [None, None]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="state"), "needs the true values"),
        (lambda table: table.drop(columns="heat"), "'heat'"),
        (lambda table: table.assign(state=None), "nothing to score"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_tables_that_cannot_be_scored(models, tmp_path, spoil, message):
    path = write(spoil(pump_table(20)), tmp_path / "test.csv")
    assert message in run("evaluate", models[0] / "state.elm", path, "--report", tmp_path / "r.html", status=1).stderr
    assert not (tmp_path / "r.html").exists()


def test_the_report_may_not_replace_an_input(models, tmp_path):
    path = write(pump_table(20), tmp_path / "test.csv")
    before = path.read_bytes()
    run("evaluate", models[0] / "state.elm", tmp_path / "*.csv", "--report", path, status=1)
    run("compare", path, "--target", "state", "--report", path, status=1)
    assert path.read_bytes() == before


def test_reliability_of_probabilities_that_are_true_by_construction():
    schema, rng = random_model(outputs=2).schema, np.random.default_rng(0)
    chance = rng.random(100_000)
    scores = ClassScores(schema, Questions())
    scores.add(Dataset(schema, chance[:, None], (rng.random(len(chance)) < chance) * 1), np.c_[1 - chance, chance])
    rows, confidence, right = scores.reliability()
    assert rows == pytest.approx([20_000] * 5, rel=0.03)
    assert confidence == pytest.approx([0.55, 0.65, 0.75, 0.85, 0.95], abs=0.002)
    assert right == pytest.approx(confidence, abs=0.015)


def test_value_scores_keep_their_digits_and_their_size():
    schema, rng = random_model(task="regression", outputs=1).schema, np.random.default_rng(0)
    truth = np.sort(rng.normal(0, 10, (200_000, 1)), axis=0)
    scores = RegressionScores(schema, Questions())
    tracemalloc.start()
    for block in np.split(truth, 100):
        scores.add(Dataset(schema, block, 1.7e9 + block), 1.7e9 + block / 2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < truth.nbytes / 2
    assert scores.summary()["targets"][0]["r2"] == pytest.approx(metrics.r2_score(truth, truth / 2), abs=1e-8)
    sampled = scores.sample[:, :, 0] - 1.7e9
    assert (sampled[:, 0].mean(), sampled[:, 0].std()) == pytest.approx((0, 10), abs=1)
    assert sampled[:, 1] == pytest.approx(sampled[:, 0] / 2, abs=1e-6)
