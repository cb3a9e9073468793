"""--horizon, --tilt, and a window's length in seconds or left to the log."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import elmedge
from elmedge.dataset import Dataset
from elmedge.examples.tilt import find_triples, with_tilted_copies
from elmedge.validation.folds import folds_of_versions, make_folds
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.model.schema import Column, Schema, Windowing
from tests.cli.running import run
from tests.cli.test_commands import report
from tests.signals.logs import gesture_log, take

FORECAST = "train log.csv --target level --window 12 --horizon 3 --series tank -o m.elm"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tank_log(seed=0, tanks=4, rows=120, start=0.0):
    """Each level is the one before plus the inflow of three rows ago, so a window settles the next three."""
    rng, parts = np.random.default_rng(seed), []
    for tank in range(tanks):
        inflow = rng.normal(size=rows + 3).round(2)
        level = start + np.cumsum(inflow[:-3]).round(2)
        parts.append(pd.DataFrame({"inflow": inflow[3:], "level": level, "tank": f"t{tank}"}))
    return pd.concat(parts, ignore_index=True)


def test_a_forecast_is_scored_on_later_rows_of_the_same_recording_beside_the_last_value():
    tank_log().to_csv("log.csv", index=False)
    trained = report(FORECAST)
    assert trained["windows"]["learned"] == 4 * (120 - 11 - 3)
    assert [column["name"] for column in trained["columns"]] == ["inflow", "level"]

    test = tank_log(seed=1)
    test.to_csv("test.csv", index=False)
    answers = pd.read_csv(io.StringIO(run("predict m.elm test.csv").stdout))
    assert answers["row"].tolist() == [120 * tank + row for tank in range(4) for row in range(12, 121)]
    now, later = test["level"][answers["row"] - 1], test.groupby("tank")["level"].shift(-3)[answers["row"] - 1]
    (scored,) = report("evaluate m.elm test.csv --report r.html")["targets"]
    assert scored["rmse"] == pytest.approx(np.sqrt(((answers["prediction"].to_numpy() - later) ** 2).mean()), abs=1e-5)
    assert scored["last_value_rmse"] == pytest.approx(np.sqrt(((now - later) ** 2).mean()))
    assert trained["training"]["validation"]["last_value"] == pytest.approx(np.sqrt(3), rel=0.15)
    assert "RMSE against instructions" in Path("r.html").read_text()


def test_no_fold_of_a_forecast_learns_a_row_that_it_holds_out():
    ends = np.arange(40, 900)
    schema = Schema("regression", (), ("y",), window=Windowing(16, 1, horizon=20))
    data = Dataset(schema, np.empty((len(ends), 0)), np.zeros((len(ends), 1)), groups=0 * ends, ends=ends)
    for fold in make_folds(data, 5, np.random.default_rng(0)):
        assert np.abs(ends[fold.train, None] - ends[fold.held]).min() == 16 + 20


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--target level --horizon 3", "--horizon needs --window"),
        ("--target tank --task classification --window 12 --horizon 3", "--horizon is for regression"),
        ("--target level --ignore tank --tilt 20", "--tilt needs --window"),
        ("--task anomaly --window 12 --tilt 20", "--tilt is for classification or regression"),
        ("--target level --window 12 --tilt 200", "--tilt must be a number of degrees"),
        ("--target level --window 12 --tilt 20", "no such three channels among 'inflow'"),
        ("--target level --window 2s", "needs the sampling rate"),
        ("--target level --window soon", "a time such as 2s"),
        ("--task anomaly --window auto", "needs takes of like length"),
    ],
)
def test_what_cannot_work_is_refused_with_a_reason(flags, words):
    tank_log().to_csv("log.csv", index=False)
    status = 1 if words.startswith(("no such", "needs")) else 2
    assert words in " ".join(run(f"train log.csv {flags} -o m.elm", status=status).stderr.split())


def schema_of(*names, named=True):
    columns = tuple(Column(name, "numeric", low=-1, high=1) for name in names)
    return Schema("classification", columns, ("y",), (0, 1), named=named, window=Windowing(8, 2))


def test_triples_are_found_by_their_names_or_else_in_order():
    assert find_triples(schema_of("flux", "gZ", "aX", "gX", "aY", "gY", "aZ")) == [(2, 4, 6), (3, 5, 1)]
    assert find_triples(schema_of("axis x (g)", "axis y (g)", "axis z (g)")) == [(0, 1, 2)]
    assert find_triples(schema_of(*(f"x{i}" for i in range(6)), named=False)) == [(0, 1, 2), (3, 4, 5)]
    with pytest.raises(DataError, match="no such three"):
        find_triples(schema_of("heat", "load", "speed"))


def test_a_copy_is_one_turn_of_every_sensor_and_stays_in_its_fold():
    rng = np.random.default_rng(0)
    rows = Dataset(schema_of("ax", "ay", "az", "t", "gx", "gy", "gz"), rng.normal(size=(30, 7, 8)), np.arange(30) % 2)
    tilted, angles = with_tilted_copies(rows, 25, 4, rng), []
    for place, copy in enumerate(tilted.features):
        original = rows.features[place % 30]
        turn, error = Rotation.align_vectors(*(np.hstack([each[:3], each[4:]]).T for each in (copy, original)))
        assert error < 1e-5
        assert (copy[3] == original[3]).all()
        angles.append(np.degrees(turn.magnitude()))
    assert max(angles[:30]) < 1e-5 < min(angles[30:])
    assert 22 < max(angles) <= 25
    for fold in folds_of_versions(tilted, 4, 5, rng):
        assert not set(fold.train % 30) & set(fold.held % 30)
        assert len(fold.train) + len(fold.held) == 120


def swings(count, seed, roll=0.0):
    """Class 0 swings along x with gravity along z. Class 1 swings faster, a quarter turn away. Only pace survives."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    waves = np.sin((0.6 + 0.1 * labels[:, None]) * np.arange(32) + rng.uniform(0, 6, (count, 1)))
    windows = np.eye(3)[labels][..., None] * waves[:, None] + [[0], [0], [1]] + rng.normal(0, 0.03, (count, 3, 32))
    return Rotation.from_euler("z", roll, degrees=True).as_matrix() @ windows, labels


def test_a_tilt_that_was_trained_for_costs_nothing_and_draws_no_warning():
    plain, tilted = (elmedge.ELMWindowClassifier(tilt=tilt).fit(*swings(80, 0)) for tilt in (None, 120))
    assert plain.score(*swings(100, 1, roll=80)) < 0.6
    assert tilted.score(*swings(100, 1, roll=80)) > 0.9
    tilted.save("m.elm")
    assert not any(Predictor("m.elm").run(swings(100, 1, roll=80)[0]).warnings)


def test_an_update_learns_from_tilted_copies_too():
    def bounces(count, seed, pitch=0.0):
        waves = np.sin(1.5 * np.arange(32) + np.random.default_rng(seed).uniform(0, 6, (count, 1, 1)))
        return Rotation.from_euler("x", pitch, degrees=True).as_matrix() @ ([[0], [0], [1]] * (1 + waves))

    model = elmedge.ELMWindowClassifier(tilt=120, updatable=True).fit(*swings(60, 0))
    model.partial_fit(bounces(30, 0), [2] * 30)
    assert model.model_.training["rows"] == 90
    assert model.score(bounces(30, 1, pitch=90), [2] * 30) > 0.9


def test_a_streamed_log_is_tilted_too(monkeypatch):
    monkeypatch.setattr("elmedge.data.loading.windows_to_search", lambda schema: 60)
    monkeypatch.setattr("elmedge.data.signals.windows_to_search", lambda schema: 60)
    for name, (windows, labels) in {"log": swings(120, 0), "test": swings(60, 1, roll=80)}.items():
        log = pd.DataFrame(np.hstack(windows).T, columns=[*"xyz"])
        log.assign(kind=labels.repeat(32), take=log.index // 32).to_csv(f"{name}.csv", index=False)
    trained = run("train log.csv --target kind --series take --window 32 --tilt 120 -o m.elm")
    assert "turned by up to 120°: 'x', 'y', 'z'." in trained.stdout
    assert report("evaluate m.elm test.csv")["accuracy"] > 0.85


def test_seconds_are_counted_on_the_clock():
    gesture_log().rename(columns={"ms": "time_ms"}).to_csv("log.csv", index=False)
    trained = report("train log.csv --target gesture --series subject --window 0.4s -o m.elm")
    assert (trained["window"]["length"], trained["window_reason"]) == (20, "0.4 s is 20 rows")


def test_auto_takes_the_length_of_the_takes():
    rng = np.random.default_rng(0)
    for name in ("slow", "fast"):
        takes = (take(name, 27, rng).to_csv(index=False, header=False) for _ in range(8))
        Path(f"{name}.csv").write_text("x,y\n" + "\n".join(takes))
    assert (
        "each of the 16 takes has 27 rows"
        in run("train slow.csv fast.csv --label-from file --window auto -o m.elm").stdout
    )
    assert report("train slow.csv fast.csv --task anomaly --window auto -o m.elm")["window"]["length"] == 27


def test_auto_finds_the_shortest_window_that_holds_what_tells_classes_apart():
    """A knock comes every 60 rows, upwards in one class and downwards in the other."""
    rows = np.arange(7200)
    kind = rows // 1200 % 2
    x = (rows % 60 == 0) * (2.0 * kind - 1) + np.random.default_rng(0).normal(0, 0.02, len(rows))
    pd.DataFrame({"x": x, "kind": kind, "run": rows // 1200}).to_csv("log.csv", index=False)
    trained = report("train log.csv --target kind --series run --window auto --stride 23 -o m.elm")
    assert trained["window"]["length"] == 64
    assert "100.0% at 64" in trained["window_reason"]
