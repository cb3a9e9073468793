"""Faults that users of similar tools report, each through train, export and predict."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import Predictor
from elmedge_runtime.files.elm import save_model
from tests.builders import random_model, with_arrays
from tests.cli.running import ASCII_LOCALE, QUICK, predictions, run, through_onnx

N = 240
X, NOISE = np.random.default_rng(0).normal(size=(2, N)).round(3)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def accuracy(answers, labels):
    return np.mean(answers.prediction.to_numpy() == np.asarray(labels, dtype=str))


@pytest.mark.parametrize("flags", [QUICK, ""])
def test_a_large_offset_that_decides_the_class_keeps_parity(flags, rng):
    counter = 1.7e9 + rng.uniform(-10, 10, N).round(2)
    frame = pd.DataFrame({"counter": counter, "noise": NOISE, "fault": np.where(counter > 1.7e9, "late", "early")})
    assert accuracy(through_onnx(frame, flags), frame.fault) > 0.95
    assert "float64 input" in run("export m.elm -o m.onnx").stdout


def test_awkward_names_stay_distinct_and_as_they_are(rng):
    names = ["a.b", "a_b", "temp (C)", "年齢", "[red]x[/red]", "A.B"]
    frame = pd.DataFrame(rng.normal(size=(N, 6)).round(3), columns=names)
    frame["fault"] = np.where(frame["a_b"] > frame["A.B"], "over", "under")
    assert accuracy(through_onnx(frame, new=frame.iloc[:, ::-1]), frame.fault) > 0.9
    assert list(Predictor("m.onnx").columns) == names
    assert all(name in run("inspect m.onnx").stdout for name in names)


def test_na_and_none_are_values_among_text_and_missing_among_numbers():
    region = np.resize(["NA", "None", "EU", ""], N)
    reading = np.where(np.arange(N) % 10 < 3, np.resize(["NA", "n/a", "?"], N), X.astype(str))
    frame = pd.DataFrame({"region": region, "reading": reading, "fault": np.resize(["None", "NA", "x", "y"], N)})
    assert accuracy(through_onnx(frame), frame.fault) == 1
    region, reading = Predictor("m.onnx").schema.columns
    assert (region.categories, region.missing) == (("EU", "NA", "None"), 0.25)
    assert (reading.kind, reading.missing) == ("numeric", 0.3)


def test_the_default_model_tells_a_dead_sensor_from_zero():
    state = np.resize(["dead", "idle", "idle", "busy", "busy"], N)
    flow = np.select([state == "dead", state == "idle"], [np.nan, 0.0], np.sign(X) * (3 + abs(X)))
    frame = pd.DataFrame({"flow": flow, "noise": NOISE, "fault": state})
    assert accuracy(through_onnx(frame, ""), state) > 0.98


def test_a_column_that_was_complete_may_be_missing_later():
    frame = pd.DataFrame({"x": X, "noise": NOISE, "hall": np.resize(["a", "b"], N), "fault": X > 0})
    assert accuracy(through_onnx(frame, new=frame.assign(noise=np.nan)), frame.fault) > 0.9
    assert f"complete in training: {N} in 'noise'" in run("predict m.onnx new.csv").stderr


def test_categories_match_as_numbers_and_as_text():
    frame = pd.DataFrame({"gear": np.resize([1, 2, 3], N), "noise": NOISE, "fault": np.resize(["b", "a", "c"], N)})
    expected = through_onnx(frame, f"{QUICK} --categorical gear")
    assert accuracy(expected, frame.fault) == 1
    for kind in (int, float, str):
        typed = frame.astype({"gear": kind})
        typed.to_parquet("new.parquet")
        typed.to_json("new.jsonl", orient="records", lines=True)
        typed.to_csv("new.csv", index=False)
        for name in ("new.parquet", "new.jsonl", "new.csv"):
            pd.testing.assert_frame_equal(predictions(f"m.onnx {name}"), expected)


@pytest.mark.parametrize("flags", ["", QUICK, "--method mv-elm --members 4"])
def test_the_label_is_the_class_with_the_largest_probability(flags, rng):
    answers = through_onnx(pd.DataFrame({"x": X, "z": NOISE, "fault": rng.choice(["no", "yes"], N)}), flags)
    assert ("p_" + answers.prediction).equals(answers[["p_no", "p_yes"]].astype(float).idxmax(axis=1))


def test_a_tie_goes_to_the_first_class_in_every_form_of_the_model():
    model = random_model(numeric=1)
    tied = [
        with_arrays(m, beta=m.readout.beta * [0, 1, 0] @ [[0] * 3, [0, 1, 1], [0] * 3], intercept=np.r_[-99.0, 0, 0])
        for m in model.members
    ]
    save_model(replace(model, members=tuple(tied)), "m.elm")
    run("export m.elm -o m.onnx")
    for name in ("m.elm", "m.onnx"):
        answers = predictions(f"{name} -", stdin="x0\n1\n-2\n")
        assert answers["p_class 1"].equals(answers["p_class 2"])
        assert set(answers.prediction) == {"class 1"}


@pytest.mark.parametrize(
    ("labels", "in_json"),
    [
        (("01", "1"), ("01", "1")),
        (("-1", "1"), (-1, 1)),
        (("-1", "+1"), ("-1", "+1")),
        (("10", "9"), (10, 9)),
        (("0.0", "1.0"), (0.0, 1.0)),
        (("FALSE", "TRUE"), ("FALSE", "TRUE")),
        (("正常", 'défaut, "grave"'), ("正常", 'défaut, "grave"')),
    ],
)
def test_labels_come_back_as_they_were_given(labels, in_json):
    side = np.arange(N) % 2
    frame = pd.DataFrame({"x": side * 9 + X, "fault": np.array(labels)[side]})
    assert accuracy(through_onnx(frame), frame.fault) == 1
    records = map(json.loads, run("predict m.onnx new.csv --json").stdout.splitlines()[:2])
    assert repr(tuple(record["prediction"] for record in records)) == repr(in_json)


def test_a_class_like_a_formula_stays_text_in_a_file_and_is_as_given_in_a_pipe():
    labels = ["=1+1", "+A1", "-x", "@cmd", "-5"]
    frame = pd.DataFrame({"kind": np.resize(list("abcde"), N), "fault": np.resize(labels, N)})
    assert through_onnx(frame).prediction[:5].tolist() == labels
    run("predict m.onnx new.csv --keep fault -o out.csv")
    written = pd.read_csv("out.csv")[:5]
    assert written.prediction.tolist() == written.fault.tolist() == ["'=1+1", "'+A1", "'-x", "'@cmd", "-5"]
    run("predict m.onnx new.csv -o out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["prediction"] == "=1+1"


def test_everything_works_in_an_ascii_locale():
    frame = pd.DataFrame({"年齢": X, "z": NOISE, "durée": abs(NOISE), "état": np.where(X > 0, "élevé", "正常")})
    frame.to_csv("données.csv", index=False)
    predict = "predict modèle.onnx données.csv --keep 年齢"
    update = "update modèle.elm données.csv --sample-weight durée -o"
    lines = [
        f"train données.csv --target état --sample-weight durée --updatable -o modèle.elm {QUICK}",
        f"{update} there.elm",
        "export modèle.elm -o modèle.onnx",
        predict,
    ]
    script = """
import sys
from elmedge.cli import main
for line in sys.argv[1:]:
    assert not main(line.split(), standalone_mode=False)
"""
    done = subprocess.run([sys.executable, "-c", script, *lines], env=os.environ | ASCII_LOCALE, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout.decode() for text in ("年齢", "λ", "elmedge export 'modèle.elm'"))
    assert done.stdout.decode().endswith(run(predict).stdout)
    run(f"{update} here.elm")
    assert Path("there.elm").read_bytes() == Path("here.elm").read_bytes()
