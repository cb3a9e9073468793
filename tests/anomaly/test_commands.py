"""Detectors from the command line, for a table and for a log."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.anomaly.machines import faulty, readings, vibrations
from tests.cli.running import predictions, run

LABELS = "--target state --normal ok"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(readings(600, 0), columns=list("abcdef")).to_csv("healthy.csv", index=False)
    labelled = pd.DataFrame(np.vstack([readings(300, 1), faulty(60, 2, size=1.0)[0]]), columns=list("abcdef"))
    labelled.assign(state=["ok"] * 300 + ["leak", "<b>worn"] * 30).to_csv("labelled.csv", index=False)


def test_from_healthy_rows_to_scores_reasons_and_a_report(tmp_path):
    run("train healthy.csv --task anomaly --false-alarms 0.05 --updatable -o m.elm")
    run("export m.elm -o m.onnx")
    run("verify m.onnx labelled.csv --against m.elm")
    answers = predictions("m.onnx labelled.csv --keep state --explain")
    assert list(answers) == ["state", "prediction", "score", "because", "warnings"]
    scores, faults = answers["score"].to_numpy(float), (answers["state"] != "ok").to_numpy()
    assert (answers["prediction"] == np.where(scores > 1, "anomaly", "normal")).all()
    assert set(json.loads(run("predict m.elm healthy.csv --json").stdout.splitlines()[0])) == {
        "prediction",
        "score",
        "warnings",
    }

    figures = json.loads(run(f"evaluate m.onnx labelled.csv {LABELS} --json --report r.html").stdout)
    assert figures["roc_auc"] == pytest.approx((1 + np.sign(scores[faults, None] - scores[~faults]).mean()) / 2)
    assert figures["average_precision"] == pytest.approx(
        np.mean([faults[scores >= score].mean() for score in scores[faults]])
    )
    assert (figures["faults_caught"], figures["false_alarms"]) == (
        (scores[faults] > 1).sum(),
        (scores[~faults] > 1).sum(),
    )
    assert "sensitivity" not in figures
    assert "The score along the rows" in (tmp_path / "r.html").read_text("utf-8")
    assert json.loads(run("evaluate m.elm labelled.csv --json").stdout)["false_alarms"] == (scores > 1).sum()

    assert json.loads(run("update m.elm healthy.csv -o m.elm --forget 0.9 --json").stdout)["new_rows"] == 600
    assert "5% false alarms" in run("inspect m.elm").stdout


def test_a_log_is_cut_into_windows_and_scored():
    def log(windows):
        return pd.DataFrame(windows.transpose(0, 2, 1).reshape(-1, 2), columns=["x", "y"]).assign(
            run=lambda f: f.index // 48
        )

    log(vibrations(40, 0)).to_csv("log.csv", index=False)
    new = log(np.vstack([vibrations(10, 1), vibrations(10, 2) * [[1], [2]]]))
    new.assign(state=np.where(new["run"] < 10, "ok", "loose")).to_csv("new.csv", index=False)
    trained = run("train log.csv --task anomaly --window 32 --series run --max-size 24KB -o m.elm")
    assert "holding out whole recordings" in trained.stdout
    assert "too few to promise" in trained.stderr
    run("export m.elm -o m.onnx")
    assert json.loads(run(f"evaluate m.onnx new.csv {LABELS} --json").stdout)["roc_auc"] > 0.95
    answers = predictions("m.onnx new.csv --explain")
    assert (answers["row"].iloc[0], answers["because"].iloc[-1][0]) == ("32", "y")


@pytest.mark.parametrize("data", ["labelled.csv", "healthy.csv --task anomaly --test labelled.csv"])
def test_compare_runs_scikit_learns_detectors(data):
    methods = "--method auto --method one-class-svm --method gaussian-mixture"
    result = json.loads(run(f"compare {data} {LABELS} {methods} --splits 2 --json").stdout)
    areas = {entry["method"]: entry["mean"] for entry in result["methods"]}
    assert (result["task"], result["metric"]) == ("anomaly", "roc_auc")
    assert min(areas["auto"], areas["gaussian-mixture"]) > areas["one-class-svm"] + 0.1 > 0.5


@pytest.mark.parametrize(
    ("line", "status", "advice"),
    [
        ("train labelled.csv --task anomaly --target state -o x.elm", 2, "--ignore"),
        ("train labelled.csv --target state --false-alarms 0.1 -o x.elm", 1, "is for anomaly detection"),
        ("train healthy.csv --task anomaly --false-alarms 5 -o x.elm", 2, "--false-alarms must be a share"),
        ("train healthy.csv --task anomaly --sample-weight a -o x.elm", 2, "--sample-weight is for"),
        ("export m.elm -o x.onnx --weights int8", 1, "--max-size"),
        ("evaluate m.elm labelled.csv --target state", 2, "--normal"),
        ("evaluate m.elm labelled.csv --target a --normal 1", 1, "as a sensor"),
        ("predict m.elm healthy.csv --min-confidence 0.9", 1, "anomaly detector"),
        ("compare labelled.csv --target state --normal fine", 1, "'leak'"),
        (f"compare labelled.csv {LABELS} --method mlp", 1, "'lof'"),
    ],
)
def test_what_cannot_work_is_refused_with_advice(line, status, advice):
    if "m.elm" in line:
        run("train healthy.csv --task anomaly -o m.elm")
    assert advice in run(line, status).stderr
