"""A log is validated on later rows though nobody says that it is one, and a sorted table is not."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from elmedge import ELMEnsembleClassifier, ELMEnsembleRegressor, ELMWindowClassifier
from tests.cli.running import run
from tests.training.data import pumps, rings, waves
from tests.training.logs import wandering

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SENSORS = ["s0", "s1", "s2", "s3"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def validation(line):
    return json.loads(run(f"train {line} -o m.elm --json").stdout)["training"]["validation"]


def how(fitted):
    return fitted.model_.training["validation"]["how"]


@pytest.mark.parametrize(
    ("arrange", "options"),
    [
        (lambda log: log, ""),
        (lambda log: log, "--chunk-rows 500"),
        (lambda log: log.drop(columns="timestamp"), ""),
        (lambda log: log[::-1], ""),
        (lambda log: log.sample(frac=1, random_state=0), ""),
    ],
    ids=["clock", "streamed", "no clock", "newest first", "shuffled with a clock"],
)
def test_an_unrelated_label_scores_as_chance(arrange, options):
    arrange(wandering(3000, noise=0.05).drop(columns="level")).to_csv("log.csv", index=False)
    found = validation(f"log.csv --target state {options}")
    assert "latest" in found["how"]
    assert found["score"] < 0.65


def test_shuffled_gives_a_random_split_and_the_default_says_what_it_did():
    wandering(3000, noise=0.05).drop(columns="level").to_csv("log.csv", index=False)
    assert validation("log.csv --target state --shuffled")["score"] > 0.85
    assert "validated on later rows" in run("train log.csv --target state -o m.elm").stdout
    assert "splits in time" in run("compare log.csv --target state --method elm --splits 3").stdout


def test_a_clock_alone_shows_a_log():
    frame, state = pumps()
    frame = frame.assign(when=pd.date_range("2024-01-01", periods=len(frame), freq="h"))
    assert "latest" in how(ELMEnsembleClassifier().fit(frame, state))
    assert "latest" not in how(ELMEnsembleClassifier(shuffled=True).fit(frame, state))


def test_error_bars_hold_on_later_rows():
    shares = []
    for seed in range(4):
        log = wandering(4000, seed=seed, noise=0.05)
        earlier, later = log[:3000], log[3000:]
        fitted = ELMEnsembleRegressor(coverage=0.9).fit(earlier[SENSORS].to_numpy(), earlier.level)
        lower, upper = fitted.predict_interval(later[SENSORS].to_numpy())
        shares.append(np.mean((lower <= later.level) & (later.level <= upper)))
    assert np.mean(shares) > 0.8


def test_a_sorted_table_is_no_log():
    x, y = rings()
    for order in (np.argsort(y, kind="stable"), np.argsort(x[:, 0]), np.repeat(np.arange(200), 3)):
        assert "latest" not in how(ELMEnsembleClassifier("elm").fit(x[order], y[order]))
    x, y = waves()
    x = np.column_stack([x, y[:, 0] + 0.1 * x[:, 2]])  # A column that follows the target closely.
    order = np.argsort(y[:, 0])
    assert "latest" not in how(ELMEnsembleRegressor("elm").fit(x[order], y[order, 0]))


def test_classes_recorded_one_after_another_are_each_tested():
    log = wandering(1500)
    log = log.assign(state=np.repeat(["a", "b", "c"], 500), s0=np.repeat([0, 1, 2], 500) + log.s0.diff().fillna(0) / 9)
    found = ELMEnsembleClassifier().fit(log[SENSORS], log.state).model_.training["validation"]
    assert "latest" in found["how"]
    assert found["score"] > 0.9


def test_labels_from_files_hold_out_whole_files():
    rng = np.random.default_rng(0)
    for i in range(24):  # Each file has its own offsets, which say nothing of its label.
        rows = rng.normal(size=4) + rng.normal(0, 0.05, (60, 4))
        pd.DataFrame(rows, columns=SENSORS).to_csv(f"{'ab'[i % 2]}.{i}.csv", index=False)
    found = validation("'*.csv' --label-from file")
    assert found["score"] < 0.8
    assert found["groups"][1] < found["score"] < found["groups"][2]
    assert validation("'*.csv' --label-from file --shuffled")["score"] > 0.99


def test_the_range_of_the_groups_scores_is_shown():
    x, y = rings(900)
    machine = np.arange(900) % 5
    y = np.where(machine == 0, (y + 1) % 3, y)  # One machine's labels are all wrong.
    pd.DataFrame(x).add_prefix("x").assign(y=y, machine=machine).to_csv("a.csv", index=False)
    count, lowest, highest = validation("a.csv --target y --group machine")["groups"]
    assert (count, lowest < 0.15, highest > 0.75) == (5, True, True)
    assert f"score from {lowest:.1%} to {highest:.1%}" in run("inspect m.elm").stdout


def test_windows_that_overlap_are_not_split_at_random():
    log = wandering(2400, noise=0.05)
    windows = sliding_window_view(log[SENSORS].to_numpy(), 32, axis=0)[::4]
    found = ELMWindowClassifier().fit(windows, log.state[31::4]).model_.training["validation"]
    assert "stretches of time" in found["how"]
    assert found["score"] < 0.7
