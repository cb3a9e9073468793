"""Answers that someone can act on: an alarm level, error bars, reasons, and what an update does to them."""

import csv
import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV

import elmedge
from elmedge import DataError, ELMClassifier, ELMEnsembleClassifier, ELMEnsembleRegressor
from elmedge.heads.conformal import alarm_threshold, conformal_limit
from elmedge.heads.spread import fit_spread
from elmedge_exporters.c.check import run_source
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower
from elmedge_runtime import DataWarning, Predictor
from elmedge_runtime.__main__ import main as device
from elmedge_runtime.serve.session import open_session
from tests.evaluation.helpers import run, run_json


def machines(rows, seed=0):
    """A fault in about one row of 14, from torque and wear. The load's noise grows with the speed."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(3), columns=["idle", "torque", "spare", "wear", "speed"])
    risk = frame.torque + frame.wear + rng.normal(0, 0.6, rows)
    load = 50 + 10 * frame.torque + rng.normal(size=rows) * np.where(frame.speed > 0, 4, 1)
    return frame, pd.Series(np.where(risk > 2.25, "fault", "ok"), name="state"), load.rename("load")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    for name, rows, seed in (("train", 3000, 0), ("test", 6000, 1)):
        pd.concat(machines(rows, seed), axis=1).to_csv(folder / f"{name}.csv", index=False)
    jobs = {
        "alarm": "--target state --ignore load --positive fault --min-recall 0.9",
        "bars": "--target load --ignore state --coverage 0.9 --clip 0 100",
    }
    for name, options in jobs.items():
        printed = run("train", folder / "train.csv", "-o", folder / f"{name}.elm", *options.split()).stdout
        (folder / f"{name}.txt").write_text(printed, "utf-8")
        run("export", folder / f"{name}.elm", "-o", folder / f"{name}.onnx")
    return folder


@pytest.mark.parametrize(("count", "share"), [(9, 0.9), (40, 0.9), (25, 0.5)])
def test_a_conformal_limit_holds_its_share_on_average(count, share):
    # A uniform score is its own coverage.
    draws = np.random.default_rng(0).random((4000, count))
    reached = np.mean([conformal_limit(scores, np.ones(count), share) for scores in draws])
    assert reached == pytest.approx(np.ceil(share * (count + 1)) / (count + 1), abs=0.005)


def test_classes_that_lie_apart_lose_no_recall_to_the_alarm_level():
    scores = np.r_[np.linspace(0, 0.1, 500), np.linspace(0.9, 1, 100)]
    assert 0.1 < alarm_threshold(scores, scores > 0.5, np.ones(600), 0.8) < 0.9


@pytest.mark.parametrize("ratio", [1, 5])
def test_the_spread_follows_the_column_that_it_depends_on_and_no_other(ratio):
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, (3000, 6))
    truth = np.where(values[:, [4]] > 0, ratio, 1.0)
    spread = fit_spread(values, rng.exponential(truth), np.ones(3000))
    assert np.median(np.abs(np.log(spread.unseen / truth))) < (0.05 if ratio == 1 else 0.25)


def test_the_alarm_level_gives_its_recall_and_the_same_label_everywhere(folder):
    frame, state, _ = machines(6000, 1)
    fitted = elmedge.load(folder / "alarm.elm")
    labels, shares = fitted.predict(frame), fitted.predict_proba(frame)[:, 0]
    assert 0.86 < metrics.recall_score(state, labels, pos_label="fault") < 0.96
    assert metrics.recall_score(state == "fault", shares > 0.5) < 0.7
    clear = np.abs(shares - fitted.model_.head.alarm.threshold) > 1e-4
    rows, predictor = frame.to_numpy(np.float32), Predictor(folder / "alarm.onnx")
    bare = open_session((folder / "alarm.onnx").read_bytes()).run(["class_index"], {"features": rows})[0]
    in_c = run_source(write_source(lower(fitted.model_), "m", "m.h"), ["gcc"], rows).statuses
    for given in (predictor.predict(frame), fitted.classes_[bare], fitted.classes_[in_c]):
        assert (given == labels)[clear].all()
    lowered = np.flatnonzero((labels == "fault") & (shares < 0.4) & clear)[0]
    assert predictor.predict_one(rows[lowered]).label == "fault"
    assert "That takes precision from" in (folder / "alarm.txt").read_text("utf-8")


def test_evaluate_leads_with_the_rare_class_and_ranks_its_causes(folder):
    frame, state, _ = machines(6000, 1)
    fitted, arguments = elmedge.load(folder / "alarm.elm"), ("evaluate", folder / "alarm.elm", folder / "test.csv")
    labels, shares = fitted.predict(frame), fitted.predict_proba(frame)
    result, sure = run_json(*arguments, "--min-confidence", 0.9), shares.max(axis=1) >= 0.9
    faults = np.asarray(state == "fault")
    assert result["watched"] == pytest.approx(
        {
            "class": "fault",
            "recall": metrics.recall_score(state, labels, pos_label="fault"),
            "precision": metrics.precision_score(state, labels, pos_label="fault"),
            "average_precision": np.mean([faults[shares[:, 0] >= share].mean() for share in shares[faults, 0]]),
            "guessing": (state == "ok").mean(),
        }
    )
    expected = {"min_confidence": 0.9, "answered": sure.mean(), "accuracy": (labels == state)[sure].mean()}
    assert result["confident"] == pytest.approx(expected)
    assert {entry["column"] for entry in result["importance"]["columns"][:2]} == {"torque", "wear"}
    assert run(*arguments, "--report", folder / "r.html").stdout.startswith("Class 'fault': recall")
    assert {"Precision against recall", "Which columns matter"} <= set(
        (folder / "r.html").read_text("utf-8").replace("</h2>", "<h2>").split("<h2>")
    )


def test_compare_takes_a_metric_and_has_boosted_trees(folder):
    options = "--target state --ignore load --splits 2 --method elm --method boosted-trees --metric"
    result = run_json("compare", folder / "train.csv", *options.split(), "average-precision")
    assert (result["metric"], result["methods"][1]["method"]) == ("average_precision", "boosted-trees")
    assert 0.4 < result["methods"][1]["mean"] < 0.9
    assert "Give --metric one of" in run("compare", folder / "train.csv", *options.split(), "mae", status=1).stderr


def test_error_bars_cover_and_widen_with_the_noise_everywhere(folder):
    frame, _, load = machines(6000, 1)
    low, high = elmedge.load(folder / "bars.elm").predict_interval(frame)
    covered, noisy = (low <= load) & (load <= high), frame.speed > 0
    assert covered.mean() == pytest.approx(0.9, abs=0.02)
    assert min(covered[noisy].mean(), covered[~noisy].mean()) > 0.85
    assert (high - low)[noisy].mean() > 2.5 * (high - low)[~noisy].mean()
    session = open_session((folder / "bars.onnx").read_bytes())
    assert [port.name for port in session.get_outputs()] == ["prediction", "lower", "upper"]
    bare = np.hstack(session.run(["lower", "upper"], {"features": frame.to_numpy(np.float32)}))
    written = pd.read_csv(io.StringIO(run("predict", folder / "bars.onnx", folder / "test.csv").stdout))
    assert list(written) == ["prediction", "lower", "upper", "warnings"]
    for given in (bare, written[["lower", "upper"]]):
        np.testing.assert_allclose(given, np.c_[low, high], atol=1e-3)
    scored = run_json("evaluate", folder / "bars.elm", folder / "test.csv")["targets"][0]
    assert (scored["coverage"], scored["width"]) == pytest.approx((covered.mean(), (high - low).mean()))
    wild = Predictor(folder / "bars.onnx").predict_one([0, 1e4, 0, 0, 0])
    assert 0 <= wild.lower <= wild.value <= wild.upper <= 100


@pytest.mark.parametrize("seed", range(3))
def test_error_bars_keep_parity_where_predictions_pile_up(seed, tmp_path):
    x = np.random.default_rng(seed).normal(size=(400, 1))
    fitted = ELMEnsembleRegressor(coverage=0.9, updatable=True).fit(np.exp(3 * x), np.sign(x[:, 0]))
    assert elmedge.export(fitted, tmp_path / "m.onnx").parity.passed


def test_error_bars_by_group_cover_new_groups():
    def sites(count, seed):
        rng, site = np.random.default_rng(seed), np.repeat(np.arange(count), 10)
        x = rng.normal(size=(count, 6))[site] + rng.normal(0, 0.01, (len(site), 6))
        return x, x[:, 0] + rng.normal(size=count)[site], site

    (x, y, site), (new, truth, _) = sites(150, 0), sites(600, 1)
    regressor = ELMEnsembleRegressor(coverage=0.9, shuffled=True)
    bounds = [regressor.fit(x, y, groups=groups).predict_interval(new) for groups in (None, site)]
    flattered, honest = (np.mean((low <= truth) & (truth <= high)) for low, high in bounds)
    assert flattered < 0.6 < 0.84 < honest < 0.96


@pytest.mark.parametrize("suffix", ["elm", "onnx"])
def test_reasons_name_the_true_columns_with_their_direction(folder, suffix, capsys):
    frame = machines(6000, 1)[0]
    lines = run("predict", folder / f"alarm.{suffix}", folder / "test.csv", "--explain", "--json").stdout.splitlines()
    firsts = [json.loads(line)["because"][0] for line in lines]
    assert np.mean([first["column"] in ("torque", "wear") for first in firsts]) > 0.9
    assert firsts[0]["value"] == frame.loc[0, firsts[0]["column"]]
    reasons = Predictor(folder / f"bars.{suffix}", explain=True).predict_one([0, -2, 0, 0, 0]).because
    assert (reasons[0].column, reasons[0].effect) == ("torque", pytest.approx(-20, abs=2))
    assert device(["predict", str(folder / f"bars.{suffix}"), str(folder / "train.csv"), "--explain"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert np.mean([row["because"].startswith("torque = ") for row in rows]) > 0.9


def test_too_few_rows_to_promise_are_said_to_be():
    frame, state, load = machines(100)
    with pytest.warns(DataWarning, match="too few to promise a recall"):
        ELMEnsembleClassifier(positive="fault", min_recall=0.9).fit(frame, state)
    with pytest.warns(DataWarning, match="too few to promise a coverage"):
        ELMEnsembleRegressor(coverage=0.995).fit(frame, load)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--target state --min-recall 0.9", 2, "Name it with --positive"),
        ("--target state --positive fault --min-recall 90", 2, "--min-recall must be a share"),
        ("--target state --positive broken", 1, "not one of the classes"),
        ("--target state --coverage 0.9", 1, "--coverage is for regression"),
        ("--target load --positive fault", 1, "--positive is for classification"),
        ("--target load --clip 5 5", 2, "--clip must be"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(folder, options, status, message):
    assert message in run("train", folder / "train.csv", "-o", folder / "x.elm", *options.split(), status=status).stderr


@pytest.mark.filterwarnings("ignore:.*too few to promise")
@pytest.mark.parametrize("settings", [{}, {"updatable": True}, {"method": "fi-elm"}])
def test_a_size_budget_counts_the_alarm_and_the_bars(settings, tmp_path):
    frame, state, load = machines(400)
    for estimator, y in (
        (ELMEnsembleClassifier(positive="fault", min_recall=0.8, max_size=8000, **settings), state),
        (ELMEnsembleRegressor(coverage=0.8, clip=(0, 100), max_size=8000, **settings), load),
    ):
        assert elmedge.export(estimator.fit(frame, y), tmp_path / "m.onnx").size <= 8000


def test_an_update_keeps_the_alarm_on_its_class_and_says_when_it_is_stale(tmp_path):
    (frame, state, _), (new, truth, _) = machines(1500), machines(100, 1)
    fitted = ELMEnsembleClassifier(positive="fault", min_recall=0.8, updatable=True).fit(frame, state)
    with pytest.warns(UserWarning, match="stale"):
        fitted.partial_fit(new, truth.where(new.idle < 1, "burnt"))
    assert fitted.model_.schema.classes[fitted.model_.head.alarm.positive] == "fault"
    assert fitted.model_.training["stale"]
    fitted.save(tmp_path / "m.elm")
    for opening in (Predictor, elmedge.load):
        with pytest.warns(DataWarning, match="stale"):
            opening(tmp_path / "m.elm")
    with warnings.catch_warnings(action="error"):
        assert "stale" not in fitted.partial_fit(*machines(6000, 2)[:2]).model_.training


def test_an_update_sets_the_error_bars_and_the_alarm_level_again():
    def later(count, seed):
        """The sensors have grown noisy."""
        frame, state, load = machines(count, seed)
        return frame + np.random.default_rng(seed).normal(0, 0.5, frame.shape), state, load

    (frame, state, load), new, test = machines(2000), later(6000, 1), later(20_000, 2)
    regressor = ELMEnsembleRegressor(coverage=0.9, updatable=True).fit(frame, load)
    classifier = ELMEnsembleClassifier(positive="fault", min_recall=0.9, updatable=True).fit(frame, state)

    def shares():
        lower, upper = regressor.predict_interval(test[0])
        found = classifier.predict(test[0][test[1] == "fault"]) == "fault"
        return np.mean((lower <= test[2]) & (test[2] <= upper)), found.mean()

    assert all(abs(share - 0.9) > 0.08 for share in shares())
    regressor.partial_fit(new[0], new[2])
    classifier.partial_fit(new[0], new[1])
    assert shares() == (pytest.approx(0.9, abs=0.015), pytest.approx(0.9, abs=0.04))


def test_rows_that_were_learned_before_are_noticed_and_not_scored():
    frame = machines(3000)[0]
    state = frame.torque + frame.wear > 0
    fitted = ELMClassifier(20, updatable=True).fit(frame[:2000], state[:2000])
    with warnings.catch_warnings(action="error"):
        recorded = fitted.partial_fit(frame[2000:2500], state[2000:2500]).model_.training["update"]
    for rows in (slice(2000, 2500), slice(2000, 3000), slice(0, 2000), slice(500, 800)):
        with pytest.warns(UserWarning, match="already learned"):
            assert fitted.partial_fit(frame[rows], state[rows]).model_.training["update"] == recorded
    coarse = np.sign(frame)
    with warnings.catch_warnings(action="error"):
        ELMClassifier(20, updatable=True).fit(coarse[:2000], state[:2000]).partial_fit(coarse[2000:], state[2000:])


def test_a_fitted_search_exports_its_best_and_files_of_the_wrong_kind_are_named(folder, tmp_path):
    frame, state, _ = machines(200)
    search = GridSearchCV(ELMClassifier(), {"n_hidden": [3, 9]}, cv=2).fit(frame, state)
    elmedge.export(search, tmp_path / "m.onnx")
    np.testing.assert_allclose(
        Predictor(tmp_path / "m.onnx").predict_proba(frame), search.predict_proba(frame), atol=1e-4
    )
    with pytest.raises(elmedge.ModelFileError, match="is an ONNX export"):
        elmedge.load(tmp_path / "m.onnx")
    elmedge.export(search, tmp_path / "m.c")
    assert "it is C code" in run("verify", tmp_path / "m.c", status=1).stderr
    with pytest.raises(DataError, match="coverage="):
        ELMEnsembleRegressor("elm").fit(frame, frame.idle + frame.wear).predict_interval(frame)
    assert elmedge.__version__ in run("--version").stdout
