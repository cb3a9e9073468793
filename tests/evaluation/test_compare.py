"""`elmedge compare`: its splits, its t-test, and the command."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from elmedge.dataset import Dataset
from elmedge.evaluation.comparison import corrected_t_test
from elmedge.evaluation.contenders import FittedElm, FittedPeer
from elmedge.validation.splits import make_splits
from elmedge_runtime import DataError
from elmedge_runtime.serve.session import open_session
from tests.builders import random_model
from tests.evaluation.helpers import pump_table, run, run_json, write

STATE = ("--target", "state", "--ignore", "flow", "--ignore", "noise")


def dataset(rows=200, **extras):
    model = random_model(mixed=True)
    return Dataset(model.schema, model.synthetic(rows), np.arange(rows) % 3, **extras)


def only(*methods):
    return [word for method in methods for word in ("--method", method)]


def test_the_t_test_reproduces_scikit_learns_worked_example():
    """Its "Statistical comparison of models using grid search" prints t = 0.750 and a one-sided p = 0.227."""
    x, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (
        cross_val_score(SVC(kernel=kernel), x, y, scoring="roc_auc", cv=folds) for kernel in ("rbf", "linear")
    )
    test = corrected_t_test(rbf - linear, 10 / 90)
    assert (test.t, test.p / 2) == pytest.approx((0.750, 0.227), abs=5e-4)


def test_the_t_test_holds_its_level_where_the_plain_one_does_not():
    rng = np.random.default_rng(0)
    corrected, plain = [], []
    for _ in range(500):
        advantage = rng.normal(size=100)  # Of one method on each row. Neither is better.
        differences = np.array([advantage[rng.permutation(100)[:20]].mean() for _ in range(15)])
        corrected.append(corrected_t_test(differences, 20 / 80).p)
        plain.append(stats.ttest_1samp(differences, 0).pvalue)
    assert 0.02 < np.mean(np.less(corrected, 0.05)) < 0.08
    assert np.mean(np.less(plain, 0.05)) > 0.25


def test_differences_that_never_vary():
    assert corrected_t_test(np.zeros(5), 0.25).p == 1
    steady = corrected_t_test(np.full(4, 0.25), 0.25)
    assert (steady.t, steady.p) == (None, 0)


def test_random_splits_are_stratified_and_all_different():
    data = dataset(150)
    splits = make_splits(data, 12, seed=0)
    assert len({tuple(split.held) for split in splits}) == 12
    for split in splits:
        assert sorted([*split.train, *split.held]) == list(range(150))
        assert np.bincount(data.targets[split.held]).tolist() == [10, 10, 10]


@pytest.mark.parametrize(("n_groups", "expected"), [(3, 3), (5, 5), (19, 10)])
def test_groups_stay_on_one_side_and_no_split_comes_twice(n_groups, expected):
    groups = np.sqrt(np.arange(200) * n_groups**2 / 200).astype(int)
    splits = make_splits(dataset(groups=groups), 10, seed=0)
    assert len({tuple(split.held) for split in splits}) == len(splits) == expected
    assert not any(set(groups[split.train]) & set(groups[split.held]) for split in splits)


def test_splits_in_time_never_look_ahead():
    times = np.random.default_rng(0).integers(60, size=200).astype(float)
    splits = make_splits(dataset(times=times), 6, seed=0)
    assert len(splits) == 6
    assert all(times[split.train].max() < times[split.held].min() for split in splits)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (dataset(9), "at least 10 rows"),
        (dataset(groups=np.arange(200) % 2), "three groups"),
        (dataset(times=np.arange(200.0) % 3), "too few different times"),
    ],
)
def test_rows_that_cannot_be_split(data, message):
    with pytest.raises(DataError, match=message):
        make_splits(data, 10, seed=0)


def test_the_plain_mean_has_the_same_members():
    fitted, rows = FittedElm(random_model(mixed=True, calibrated=True), 1.0), dataset().features
    np.testing.assert_allclose(fitted.under_plain_mean()(rows), fitted.model.scores(rows).mean(axis=0))


@pytest.mark.parametrize("method", ["mlp", "random-forest"])
def test_a_peer_that_missed_a_class_keeps_the_others_in_their_places(method):
    data = dataset(60)
    data = replace(data, targets=2 * (data.features[:, 0] > 0))
    peer = FittedPeer.fit(data, method, seed=0)
    outputs = peer(data.features)
    assert np.mean(outputs.argmax(axis=1) == data.targets) > 0.9
    exported = open_session(peer.onnx()).run(None, {"features": peer.onnx_input(data.features)})[1]
    np.testing.assert_allclose(exported, outputs[:, [0, 2]], atol=1e-4)


def test_ctrl_c_is_not_swallowed_by_the_mlp(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        FittedPeer.fit(dataset(30), "mlp", seed=0)


def test_every_method_with_a_test_file(tmp_path):
    train, test = write(pump_table(150), tmp_path / "train.csv"), write(pump_table(80, 1), tmp_path / "test.csv")
    result = run_json("compare", train, *STATE, "--test", test, "--splits", 3)
    methods = {entry["method"]: entry for entry in result["methods"]}
    assert list(methods) == ["elm", "mv-elm", "fi-elm", "auto", "auto-mean", "mlp", "random-forest", "boosted-trees"]
    for entry in methods.values():
        assert min(entry["mean"], entry["test_score"]) > 0.55  # Chance is 0.34.
        assert min(entry["fit_seconds"], entry["onnx_bytes"], entry["latency_us"]) > 0
    assert len(result["tests"]) == 9
    for entry in result["tests"]:
        pair = methods[entry["method"]]["scores"], methods[entry["against"]]["scores"]
        if np.ptp(np.subtract(*pair)) > 1e-9:
            assert entry["t"] == pytest.approx(stats.ttest_rel(*pair).statistic / np.sqrt(1 + 3 * 30 / 120), abs=1e-9)
    run("train", train, *STATE, "--method", "fi-elm", "-o", tmp_path / "m.elm")
    assert methods["fi-elm"]["test_score"] == run_json("evaluate", tmp_path / "m.elm", test)["accuracy"]
    assert methods["fi-elm"]["onnx_bytes"] == run_json("export", tmp_path / "m.elm", "-o", tmp_path / "m.onnx")["size"]


def test_groups_take_away_what_a_forest_had_memorised(tmp_path):
    rng = np.random.default_rng(0)
    machine = np.arange(240) % 40
    table = pump_table(240)[["heat"]].assign(machine=machine, state=rng.permutation(40)[machine] % 2)
    table["heat"] = rng.normal(size=40)[machine] + rng.normal(0, 1e-4, 240)
    arguments = "compare", write(table, tmp_path / "t.csv"), "--target", "state", "--splits", 5, *only("random-forest")
    assert run_json(*arguments, "--ignore", "machine")["methods"][0]["mean"] > 0.95
    assert run_json(*arguments, "--group", "machine")["methods"][0]["mean"] < 0.75


def test_regression_in_time_names_the_lower_error_as_better(tmp_path):
    table = pump_table(200)[["heat", "load"]].dropna().assign(day=lambda t: np.arange(len(t)))
    table["flow"] = np.sin(table["load"] * 2).round(4)
    arguments = "compare", write(table, tmp_path / "t.csv"), "--target", "flow", "--time", "day", "--splits", 4
    printed = run(*arguments, *only("elm", "random-forest"), "--hidden-range", 1, 1).stdout
    assert "4 splits in time" in printed
    assert printed.splitlines()[-1].endswith("random forest is better")


def test_several_targets_are_measured_in_their_spreads(tmp_path):
    path = write(pump_table(120).drop(columns="state"), tmp_path / "t.csv")
    arguments = "compare", path, "--target", "flow", "--target", "noise", "--splits", 2
    result = run_json(*arguments, *only("mv-elm", "mlp", "random-forest"))
    assert result["metric"] == "scaled_rmse"
    assert all(0.1 < entry["mean"] < 0.7 for entry in result["methods"])


def test_a_method_that_cannot_be_fitted_is_left_out_and_says_why(tmp_path):
    arguments = "compare", write(pump_table(60), tmp_path / "t.csv"), *STATE, "--splits", 2, "--hidden-range", 9e3, 9e3
    result = run_json(*arguments, *only("fi-elm", "random-forest"))
    assert [entry["method"] for entry in result["methods"]] == ["random-forest"]
    assert "limit" in result["left_out"]["fi-elm"]
    assert "No method could be fitted" in run(*arguments, *only("fi-elm"), status=1).stderr


def test_mistakes_in_the_call(tmp_path):
    path = write(pump_table(30).assign(state="ok"), tmp_path / "t.csv")
    assert "same class" in run("compare", path, *STATE, status=1).stderr
    assert "not a size" in run("compare", path, *STATE, "--max-size", "big", status=2).stderr
    assert "absent.csv" in run("compare", path, *STATE, "--test", tmp_path / "absent.csv", status=1).stderr
