"""Regimes are told from drift, and no detector is written that would miss a tripled swing."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import rand_score

from elmedge.examples import faults
from elmedge.recipe import Recipe
from elmedge.reports.sensitivity import describe_sensitivity
from elmedge.training import fit_model
from elmedge.training.detector_trial import FaultTrial, stretches_of
from elmedge.validation.regimes import BETWEEN, find_regimes
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.files.opening import load_model
from tests.anomaly.machines import dataset, detector
from tests.cli.running import run
from tests.events.device import Device
from tests.training.logs import wandering

pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.errors.DataWarning")


def loads(order, rows=500, seed=0, lag=1):
    """Three sensors follow the load, which takes `lag` rows to settle, and a fourth does not."""
    load = np.repeat(np.array(order, float), rows)
    load = load[0] + lfilter([1 / lag], [1, 1 / lag - 1], load - load[0])
    return load[:, None] * [8, 4, -6, 0] + np.random.default_rng(seed).normal(size=(len(load), 4))


def fan(speed, rows=2400, seed=0):
    rng, turns = np.random.default_rng([seed, speed]), 0.25 * speed * np.arange(rows)
    swing = 2.0**speed * np.column_stack([np.sin(turns), 0.7 * np.cos(turns)])
    return pd.DataFrame(swing + rng.normal(0, 0.2, (rows, 2)), columns=["x", "y"])


@pytest.mark.parametrize(
    ("order", "rows", "lag"), [([0, 1, 2, 3], 500, 1), ([2, 0, 3, 1], 500, 20), ([0, 1] * 12 + [2] * 6, 100, 1)]
)
def test_each_load_is_a_regime_in_any_order(order, rows, lag):
    regimes, truth = find_regimes(loads(order, rows, lag=lag)), np.repeat(order, rows)
    settled = regimes != BETWEEN
    assert settled.mean() > 0.75
    assert regimes.max() + 1 == len(set(order))
    assert rand_score(regimes[settled], truth[settled]) > 0.98

    model, later = detector(loads(order, rows, lag=lag)), loads(sorted(set(order)), seed=1)
    assert (model(later) > 1).mean() < 0.03
    assert (model(later + np.array([0, 0, 8, 0])) > 1).mean() > 0.9


def test_wandering_a_slope_and_ever_new_states_are_no_regimes():
    rng = np.random.default_rng(0)
    logs = [wandering(1000, 3, seed)[["s0", "s1", "s2"]].to_numpy() for seed in range(8)]
    logs += [np.linspace(0, 30, 1000)[:, None] + rng.normal(size=(1000, 2))]
    logs += [np.repeat(rng.normal(0, 9, (60, 4)), 30, axis=0) + rng.normal(size=(1800, 4))]
    assert [find_regimes(log).max() for log in logs] == [0] * 10


@pytest.mark.parametrize("files", ["all.csv", "3.csv 1.csv 2.csv"])
def test_the_c_hears_a_fault_at_each_speed_and_as_train_says(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for speed in (1, 2, 3):
        fan(speed).to_csv(f"{speed}.csv", index=False)
    pd.concat(map(fan, (1, 2, 3))).to_csv("all.csv", index=False)
    trained = json.loads(run(f"train {files} --task anomaly --window 32 --max-flash 24KB --json -o m.elm").stdout)
    assert "each of 3 regimes" in trained["training"]["validation"]["how"]
    device = Device(load_model("m.elm"), tmp_path)

    def alarms(change):
        heard = []
        for speed in (1, 2, 3):
            device.call("listener_init", device.listener)
            heard.append(any(code == 1 for code, _, _ in device.events(change(fan(speed, 800, seed=1).to_numpy()))))
        return sum(heard)

    every, x, _ = trained["sensitivity"]
    assert (alarms(lambda samples: samples), alarms(lambda samples: 3 * samples)) == (0, 3)
    assert alarms(lambda samples: samples * every["swing"]) >= 2
    assert alarms(lambda samples: samples + np.array([1.5 * x["offset"], 0])) >= 2
    assert alarms(lambda samples: samples + np.array([x["offset"] / 3, 0])) <= 1
    pd.concat(fan(speed, 800, seed=1) for speed in (1, 2, 3)).to_csv("later.csv", index=False)
    later = json.loads(run("evaluate m.elm later.csv --json").stdout)["sensitivity"]
    assert later[1]["offset"] == pytest.approx(x["offset"], rel=0.6)
    assert "It alarms when 'x' swings" in run("evaluate m.elm later.csv --events").stdout
    assert x["dead"]
    assert alarms(lambda samples: samples * [0, 1]) >= 2


def test_two_short_recordings_of_unlike_machines_are_both_learned(tmp_path):
    logs = [fan(1, 100).assign(device="a"), (fan(2, 100) + 20).assign(device="b")]
    pd.concat(logs).to_csv(tmp_path / "two.csv", index=False)
    line = f"train {tmp_path}/two.csv --series device --task anomaly --window 16 --json -o {tmp_path}/m.elm"
    assert json.loads(run(line).stdout)["training"]["validation"]["how"] == "the latest windows of each group"


def test_a_slow_sweep_of_the_load_is_learned_though_it_looks_like_drift():
    def sweep(seed):
        swings = np.geomspace(1, 30, 300)[:, None, None]
        return swings * (np.sin(0.5 * np.arange(24)) + np.random.default_rng(seed).normal(0, 0.1, (300, 1, 24)))

    with pytest.warns(DataWarning, match="keeps changing"):
        model = fit_model(dataset(sweep(0), times=np.arange(300.0)), Recipe(max_size=15_000))
    assert (model(sweep(1)) > 1).mean() < 0.05
    assert (model(3 * sweep(1)[-60:]) > 1).mean() > 0.9


def test_a_threshold_that_hides_a_tripled_swing_is_lowered_or_training_stops():
    rng = np.random.default_rng(0)
    with pytest.warns(DataWarning, match="would miss a tripled swing, so it is set for"):
        model = detector(rng.standard_t(3, (3000, 1)), false_alarms=1e-5, all_healthy=True)
    assert (model(3 * rng.standard_t(3, (3000, 1))) > 1).mean() > 5 * model.head.false_alarms > 5e-5

    noise = rng.normal(size=(400, 1, 16))
    noise[::3] = rng.standard_cauchy((134, 1, 16)) * 10 ** rng.uniform(-3, 6, (134, 1, 1))
    with pytest.raises(DataError, match="tripled swing would raise no alarm"):
        detector(noise, all_healthy=True, max_size=15_000)


def test_a_machine_at_rest_is_not_where_faults_are_tried():
    rng = np.random.default_rng(0)
    windows = np.concatenate([np.zeros((200, 1, 24)), np.sin(np.arange(24)) + rng.normal(0, 0.1, (100, 1, 24))])
    model = detector(windows, max_size=15_000)
    assert FaultTrial(model.schema, model, stretches_of([windows])).sensitivity()[0]["swing"] < 3


@pytest.mark.parametrize("fault", [faults.offset, faults.tone, faults.knocks])
def test_a_faults_size_is_its_peak(fault):
    np.testing.assert_allclose(np.abs(fault(np.zeros((3, 4, 2, 200)), 2.5)).max(axis=3), 2.5)


def test_sensitivity_in_words():
    entries = [{"column": None, "swing": None}, {"column": "x", "swing": 1.4, "offset": 0.02, "dead": False}]
    assert describe_sensitivity({"sensitivity": entries})[2:] == [
        "  In every column, it misses any swing up to tenfold.",
        "  It alarms when 'x' swings 1.4 times as far or is offset by 0.02. It misses its going dead.",
    ]
