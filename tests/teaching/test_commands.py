"""`train --teachable` and `evaluate --teach`."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import run
from tests.teaching.motions import TRAINED, blobs, labelled, motions


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, classes, seed):
    rows, labels = labelled(blobs, classes, 50, seed)
    frame = pd.DataFrame(rows).add_prefix("s").assign(site=np.resize(["north", "south"], len(rows)), kind=labels)
    frame.sample(frac=1, random_state=0).to_csv(name, index=False)


def test_evaluate_scores_the_rest_before_and_after():
    write_table("old.csv", TRAINED, 0)
    write_table("new.csv", (*TRAINED, "twist"), 1)
    run("train old.csv --target kind --teachable 1 -o m.elm")
    run("export m.elm -o m.onnx")
    for model in ("m.elm", "m.onnx --chunk-rows 7"):
        result = json.loads(run(f"evaluate {model} new.csv --teach 5 --json").stdout)
        assert result["rows"] == result["before"]["rows"] == 180
        assert result["before"]["accuracy"] <= 0.75 < 0.95 < result["accuracy"]
    assert "After teaching 20 examples of 4 classes" in run("evaluate m.elm new.csv --teach 5").stdout
    assert "nothing to score" in run("evaluate m.elm new.csv --teach 50", status=1).stderr
    run("train old.csv --target kind --teachable 0 -o m.elm")
    assert "larger --teachable" in run("evaluate m.elm new.csv --teach 5", status=1).stderr


def test_no_scored_window_shares_a_sample_with_a_lesson():
    windows, labels = labelled(motions, TRAINED, 20, 0)
    log = pd.DataFrame(np.hstack(windows).T, columns=["x", "y"]).assign(kind=np.repeat(labels, 48))
    log.to_csv("log.csv", index=False)
    run("train log.csv --target kind --window 48 --stride 12 --teachable 0 -o m.elm")
    plain, taught = (json.loads(run(f"evaluate m.elm log.csv --json {more}").stdout) for more in ("", "--teach 2"))
    assert taught["rows"] == plain["rows"] - 3 * 2 * 48 // 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target s0 --teachable 0", "--teachable is for classification"),
        ("--target kind --teachable 1 --updatable", "--teachable cannot go with --updatable"),
        ("--target kind --teachable 1 --positive wave --min-recall 0.9", "cannot go with --min-recall"),
        ("--target kind --teachable 101", "from 0 to 100"),
    ],
)
def test_what_cannot_go_with_teaching_is_refused(options, message):
    write_table("old.csv", TRAINED, 0)
    assert message in run(f"train old.csv {options} -o m.elm", status=1 if "s0" in options else 2).stderr


@pytest.mark.parametrize(
    "options", ["--method fi-elm", "--fusion vote --members 3", "--max-size 12KB", "--max-flash 14KB"]
)
def test_teaching_goes_with_other_options(options):
    write_table("old.csv", TRAINED, 0)
    write_table("new.csv", (*TRAINED, "twist"), 1)
    run(f"train old.csv --target kind --teachable 1 {options} -o m.elm")
    onnx, c = (json.loads(run(f"export m.elm -o m.{suffix} --json").stdout) for suffix in ("onnx", "c"))
    assert "size" not in options or onnx["size"] <= 12 * 1024
    assert "flash" not in options or c["flash_bytes"] <= 14 * 1024
    assert json.loads(run("evaluate m.onnx new.csv --teach 5 --json").stdout)["accuracy"] > 0.9
