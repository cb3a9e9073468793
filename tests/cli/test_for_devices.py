"""From a table to firmware, on the command line."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime.files.opening import load_model
from tests.cli.running import run


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    frame["y"] = frame["a"] * frame["b"] + frame["c"]
    frame.to_csv("t.csv", index=False)
    return frame


def test_a_budgeted_model_becomes_a_library_and_is_scored_as_the_device_computes(table):
    flags = "--max-flash 4KB --max-instructions 2000 --arithmetic integer --members 1"
    trained = json.loads(run(f"train t.csv --target y {flags} -o m.elm --json").stdout)
    exported = json.loads(run("export m.elm -o pump.zip --json").stdout)
    assert exported["flash_bytes"] == trained["flash_bytes"] <= 4096
    assert exported["instructions"] == trained["instructions"] <= 2000
    assert "pump_predict_fixed" in zipfile.ZipFile("pump.zip").read("pump/src/pump.h").decode()

    plain, device = (run(f"evaluate m.elm t.csv --json {flag}") for flag in ("", "--arithmetic integer"))
    assert "add --arithmetic integer" in plain.stderr
    errors = lower_for_c(load_model("m.elm")).reference(table[["a", "b", "c"]].to_numpy())[:, 0] - table["y"]
    rmse = pytest.approx(np.sqrt((errors**2).mean()), rel=1e-6)
    assert json.loads(device.stdout)["targets"][0]["rmse"] == rmse != json.loads(plain.stdout)["targets"][0]["rmse"]


def test_train_says_when_c_will_need_doubles(table):
    table.assign(c=table["c"] + 3e7).to_csv("t.csv", index=False)
    assert "doubles, since float is too coarse for 'c'" in run("train t.csv --target y --hidden 8 -o m.elm").stderr
