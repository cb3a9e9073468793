"""Logs as people have them, through the commands."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import Predictor
from tests.cli.running import run
from tests.cli.test_commands import report
from tests.signals.logs import gesture_log, take

TRAIN = "train log.csv --target gesture --window 16 --series subject -o m.elm"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gesture_log().to_csv("log.csv", index=False)


def test_a_partly_labelled_log_goes_through_every_command():
    gesture_log().assign(note="<b>ok").to_csv("log.csv", index=False)
    trained = report(f"{TRAIN} --time ms")
    # Each subject has 42 windows, which end at rows 16, 20, ... 180; the labels run from 11 to 90 and 101 to 180.
    assert trained["windows"] == {"learned": 3 * 33, "mixed": 3 * 6, "unlabelled": 3 * 3, "recordings": 3}
    clock = {"time": "ms", "period": 20, "gap": 30, "rate": 50}
    assert trained["window"] == {"length": 16, "stride": 4, "series": "subject", **clock}
    assert (list(trained["left_out"]), trained["warnings"]) == (["note"], [])
    assert "whole recordings" in trained["training"]["validation"]["how"]
    assert "Windows of 16 rows, one every 4" in run("inspect m.elm").stdout

    gesture_log(seed=1).to_csv("test.csv", index=False)
    run("export m.elm -o m.onnx")
    assert report("verify m.onnx test.csv --against m.elm")["parity"]["rows"] == 3 * 42
    assert report("bench m.onnx --seconds 0.05")["p50_us"] > 0
    scored = report("evaluate m.elm test.csv --report r.html")
    assert (scored["rows"], scored["accuracy"]) == (99, 1)
    page = Path("r.html").read_text()
    assert "The signal and its answers" in page
    assert "What each member contributes" in page

    gesture_log().eval("ms = ms / 2").to_csv("quick.csv", index=False)
    assert "'ms' steps by 10, where it stepped by 20" in run("predict m.elm quick.csv").stderr
    gesture_log().eval("ms = ms * 2").to_csv("slow.csv", index=False)
    assert "slow.csv: The sampling rate differs" in run("predict m.elm slow.csv", status=1).stderr
    compared = report(
        "compare log.csv --target gesture --window 16 --series subject --splits 2 --method auto --method mlp"
    )
    assert "whole recordings" in compared["splits"]
    assert compared["methods"][0]["mean"] == 1


def test_a_label_that_only_names_the_recording_validates_as_a_guess():
    """Forty recordings can fall luckily, so three logs are tried. Windows split at random would score 1 on each."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(3):
        levels, rows = np.repeat(rng.normal(size=(40, 3)), 40, axis=0), np.arange(1600)
        log = pd.DataFrame(levels + rng.normal(0, 0.01, levels.shape), columns=[*"xyz"])
        log.assign(subject=rows // 40, gesture=rows // 40 % 2).to_csv("log.csv", index=False)
        scores.append(report(TRAIN)["training"]["validation"]["score"])
    assert np.mean(scores) < 0.75


@pytest.mark.parametrize("seed", range(8))
def test_a_score_that_a_few_recordings_gave_by_luck_draws_a_warning(seed):
    rng, rows = np.random.default_rng(seed), np.arange(12 * 200)
    pace, size, level = np.repeat(rng.uniform([0.1, 0.5, -1], 2, (12, 3)), 200, axis=0).T
    x = level + size * np.sin(pace * rows) + rng.normal(0, 0.1, len(rows))
    pd.DataFrame({"x": x, "subject": rows // 200, "gesture": rows // 200 % 2}).to_csv("log.csv", index=False)
    assert re.search("no better than guessing|rests on 12 groups or recordings", run(TRAIN).stderr)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_recording_at_another_rate_is_named_and_does_not_set_the_rate(factor):
    log = gesture_log()
    log.assign(ms=log.ms * np.where(log.subject == "s1", factor, 1)).to_csv("log.csv", index=False)
    trained = report(f"{TRAIN} --time ms")
    assert trained["window"]["period"] == 20
    assert f"steps by {20 * factor:g} in 's1', and by 20 elsewhere" in "".join(trained["warnings"])


def test_an_uneven_clock_is_no_other_rate():
    log = gesture_log(subjects=20, rows=30)
    log.assign(ms=np.random.default_rng(0).exponential(20, len(log)).cumsum()).to_csv("log.csv", index=False)
    assert "rate" not in run(f"{TRAIN} --time ms").stderr


@pytest.mark.parametrize(("how", "pattern"), [("file", "data/{}.{}.csv"), ("folder", "data/{}/take{}.csv")])
def test_labels_come_from_names_and_a_new_gesture_is_taught(how, pattern):
    def write(gesture, number):
        path = Path(pattern.format(gesture, number))
        path.parent.mkdir(parents=True, exist_ok=True)
        take(gesture, 120, np.random.default_rng(number)).to_csv(path, index=False)
        return path

    write("slow", 1), write("fast", 2)
    Path("data/README.md").write_text("Our gestures\n")
    trained = report(f"train data --label-from {how} --window 16 --updatable -o m.elm")
    assert (trained["classes"], trained["windows"]["learned"]) == (["fast", "slow"], 2 * 27)
    assert "stretches of time" in trained["training"]["validation"]["how"]
    assert report(f"update m.elm {write('buzz', 3)} --label-from {how} -o m.elm")["new_classes"] == ["buzz"]
    unseen = " ".join(str(write(gesture, 4)) for gesture in ("slow", "fast", "buzz"))
    assert report(f"evaluate m.elm {unseen} --label-from {how}")["accuracy"] == 1
    assert "--label-from" in run(f"evaluate m.elm {unseen}", status=1).stderr


def test_an_amount_is_the_last_rows_and_a_long_log_is_solved_on_every_window(monkeypatch):
    for module in ("elmedge.data.loading", "elmedge.data.signals"):
        monkeypatch.setattr(f"{module}.windows_to_search", lambda schema: 150)
    level = np.sin(np.arange(2000) / 20)
    pd.DataFrame({"x": level, "y": np.where(np.arange(2000) % 4 == 3, level, np.nan)}).to_csv("log.csv", index=False)
    trained = report("train log.csv --target y --window 16 --stride 2 --updatable -o m.elm")
    assert (trained["streamed"], trained["training"]["rows"]) == (True, 497)
    predictor = Predictor("m.elm")
    assert any(array.ndim == 2 and array[-1, -1] == 497 for array in predictor.model.state.values())
    np.testing.assert_allclose(predictor.run(level[:, None]).values, level[15::2], atol=0.1)


@pytest.mark.parametrize(
    ("column", "values", "words"),
    [
        ("subject", lambda log: log.subject.where(log.index > 5, "s9"), "too short for a window of 16 rows: 1 of 4"),
        ("y", lambda log: 0 * log.y, "as if their sensors were dead, and are left out: 'y'"),
        ("x", lambda log: log.x.where(log.index < 480, 0.5), "'x' stays at 0.5 for 60 rows"),
        ("x", lambda log: log.x.clip(-0.8, 0.8), "-0.8 and 0.8: the sensor may be clipped"),
        ("y", lambda log: log.y.where(log.subject != "s1", log.y / 9.81), "times its usual size in 's1'"),
        ("gesture", lambda log: log.gesture.where(log.index // 5 != 9, "flick"), "wholly within 'flick'"),
    ],
)
def test_a_doubtful_log_draws_a_warning(column, values, words):
    gesture_log().assign(**{column: values}).to_csv("log.csv", index=False)
    result = run(TRAIN)
    assert words in result.stderr
    assert "Left out 'ms': it looks like a clock" in result.stdout


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (TRAIN.replace("16", "200"), 1, "No recording has the 200 rows"),
        (TRAIN.replace("16", "9000"), 1, "from 8 to 8,192"),
        (TRAIN.replace("--series subject", "--time ms"), 1, "line 182, column 'ms': time runs backwards"),
        (TRAIN.replace("--window 16", ""), 2, "needs --window"),
        (f"{TRAIN} --method fi-elm", 2, "cannot go with --window"),
        (f"{TRAIN} --hidden 20", 2, "cannot go with --window"),
        (f"{TRAIN} --categorical x", 2, "cannot go with --window"),
        (f"{TRAIN} --scheduler local", 2, "--scheduler is for tables"),
        (f"{TRAIN} --max-size 1KB", 1, "No model fits"),
        (f"{TRAIN} --label-from file", 1, "has a column 'gesture' already"),
    ],
)
def test_what_cannot_work_is_refused_with_its_reason(command, status, words):
    assert words in run(command, status=status).stderr
    assert not Path("m.elm").exists()


def test_a_log_with_one_short_run_of_each_class_is_refused():
    gesture_log(subjects=1).to_csv("log.csv", index=False)
    assert "no window with one class" in run(TRAIN.replace("16", "100"), status=1).stderr
