"""A sensor that sticks at a usual value is flagged, and a glitch does not widen a guard's range."""

import io

import numpy as np
import pandas as pd
import pytest

from elmedge import ELMClassifier
from elmedge_runtime import Predictor
from elmedge_runtime.__main__ import main
from tests.cli.running import predictions, run


def readings(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"torque": rng.normal(40, 10, rows).round(1), "gear": rng.integers(1, 4, rows)})
    return frame, frame.torque > 50


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ELMClassifier(10).fit(*readings(500, 0)).save("m.elm")
    run("export m.elm -o m.onnx")


def test_a_long_run_of_one_value_is_flagged_in_a_file_and_on_the_device(capsys):
    frame, state = readings(2500, 1)
    frame.loc[1000:1099, "torque"], frame["gear"] = 40.05, 2  # A setting may stay as it is.
    frame.assign(torque_high=state).to_csv("new.csv", index=False)
    assert main(["predict", "m.onnx", "new.csv"]) == 0
    on_device = pd.read_csv(io.StringIO(capsys.readouterr().out), keep_default_na=False)
    for answers in (on_device, predictions("m.onnx new.csv"), predictions("m.elm new.csv --chunk-rows 7")):
        assert np.flatnonzero(answers.warnings.str.contains("stuck")).tolist() == list(range(1030, 1100))
        assert "'torque' has been 40.05 for 100 rows" in answers.warnings[1099]


@pytest.mark.parametrize("when", ["fit", "update"])
def test_a_glitch_does_not_widen_the_range(when):
    frame, state = readings(1000, 1)
    frame.loc[700, "torque"] = 65535
    fitted = ELMClassifier(10, updatable=True).fit(
        frame[: 1000 if when == "fit" else 500], state[: 1000 if when == "fit" else 500]
    )
    if when == "update":
        fitted.partial_fit(frame[500:], state[500:])
    fitted.save("m.elm")
    assert fitted.model_.schema.columns[0].high == frame.torque.drop(700).max()
    assert "far outside" in Predictor("m.elm").predict_one({"torque": 400, "gear": 1}).warnings[0]
