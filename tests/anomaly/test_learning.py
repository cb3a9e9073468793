"""Learning after training: in Python, and in the C that a device runs."""

import re
import subprocess
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from elmedge.training import update_model
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.learning import add_row
from tests.anomaly.device import Device, write_c
from tests.anomaly.machines import dataset, detector, faulty, mixed_detector, readings, vibrations, window_detector
from tests.c.cases import STRICT

pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.errors.DataWarning")
NULL, INFINITE, OVERFLOW, STATE, MISSING, RANGE = -1, -2, -4, -16, -17, -18
MODEL = detector(readings(1500, 0), updatable=True)
HEALTHY, FAULTS = readings(2000, 1), faulty(500, 2)[0]


def elsewhere(rows):
    """As another machine's sensors would read them."""
    return rows * [1.5, 0.6, 1.0, 30.0, 0.1, 1.2] + [5, -3, 8, 0, 1, -9]


def taught(model, rows, forget=1.0):
    return update_model(model, [dataset(rows)], forget).model


def quality(score, healthy=HEALTHY, faults=FAULTS):
    """The ROC area and the false alarms."""
    scores = np.ravel(score(np.vstack([healthy, faults])))
    return roc_auc_score(np.arange(len(scores)) >= len(healthy), scores), (scores[: len(healthy)] > 1).mean()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Device(MODEL, tmp_path_factory.mktemp("pump"))


@pytest.fixture
def device(built):
    assert built.init() == 0
    return built


def test_the_rank_one_update_gives_the_factor_of_the_new_covariance():
    rng = np.random.default_rng(0)
    covariance, away = np.cov(rng.normal(size=(7, 30))), 3 * rng.normal(size=7)
    factor = np.linalg.inv(np.linalg.cholesky(covariance))
    expected = np.linalg.inv(np.linalg.cholesky(0.9 * (covariance + 0.1 * np.outer(away, away))))
    np.testing.assert_allclose(add_row(factor, factor @ away, 0.1), expected, atol=1e-12)


def test_a_new_state_scores_as_the_model_does(device):
    scores, statuses = device.answer(FAULTS)
    np.testing.assert_allclose(scores, MODEL(FAULTS)[:, 0], atol=1e-4)
    np.testing.assert_array_equal(statuses, scores > 1)


def test_the_c_learns_another_machine_and_keeps_the_first(device):
    there = elsewhere(HEALTHY), elsewhere(FAULTS)
    assert quality(device.score, *there)[1] > 0.9
    assert device.learn(elsewhere(readings(1000, 3))) == 0
    area, alarms = quality(device.score, *there)
    assert area > quality(detector(elsewhere(readings(1000, 3))), *there)[0] - 0.02
    assert 0.002 < alarms < 0.03
    assert quality(device.score)[1] < 0.02


def test_the_c_agrees_with_python_through_updates_forgetting_and_a_file(device, tmp_path):
    model, rows = MODEL, elsewhere(readings(900, 3))
    probes = np.vstack([elsewhere(HEALTHY[:200]), elsewhere(FAULTS[:200]), HEALTHY[:200]])
    for part, forget in zip(np.split(rows, [1, 20, 100, 400]), [1, 1, 0.5, 1, 0.003], strict=True):
        save_model(taught(model, part, forget), tmp_path / "m.elm")
        model = load_model(tmp_path / "m.elm")
        assert (device.forget(forget), device.learn(part)) == (0, 0)
        np.testing.assert_allclose(device.score(probes), model(probes)[:, 0], atol=1e-3)

    # An updated model's export goes on from where Python stopped.
    later, more = Device(model, tmp_path), elsewhere(readings(100, 4))
    assert (device.learn(more), later.learn(more)) == (0, 0)
    np.testing.assert_allclose(later.score(probes), device.score(probes), atol=1e-3)


@pytest.mark.parametrize("kind", ["categories and gaps", "windows", "a mean"])
def test_every_kind_of_detector_learns_alike_in_c(kind, tmp_path):
    if kind == "windows":
        model, rows = window_detector(), 1.5 * vibrations(170, 5)
    elif kind == "a mean":
        model, rows = detector(readings(300, 0), updatable=True, fusion="mean"), readings(170, 5) + 1
    else:
        model, rows = mixed_detector(), np.column_stack([readings(170, 5, 4) + 1, np.arange(170) % 3])
    device, block = Device(model, tmp_path), dataset(rows[:150])
    assert device.learn(rows[:150]) == 0
    expected = update_model(model, [block]).model(rows[150:])[:, 0]
    assert np.abs(expected - model(rows[150:])[:, 0]).max() > 0.3
    np.testing.assert_allclose(device.score(rows[150:]), expected, atol=2e-3)


def both(device, rows):
    """The detector once it has been offered the rows: in Python, and in C."""
    assert device.learn(rows) == 0
    return taught(MODEL, rows), device.score


def caught(score, faults):
    return (np.ravel(score(faults)) > 1).mean()


def test_faults_among_the_new_rows_are_set_aside_and_counted(device):
    def leaks(count, seed):
        return readings(1, 9) + np.array([3, -3, 0, 0, 3, 0]) + np.random.default_rng(seed).normal(0, 0.2, (count, 6))

    rows = np.random.default_rng(0).permutation(np.vstack([readings(1000, 3), leaks(30, 0)]))
    for score in both(device, rows):
        assert caught(score, leaks(200, 1)) == 1
        assert quality(score)[1] < 0.02
    update = update_model(MODEL, [dataset(rows)])
    assert 30 <= update.set_aside == device.library.pump_set_aside(device.state.ctypes) < 50
    assert "--all-healthy" in update.warnings[0]

    device.init()
    for row in rows.astype(np.float32):
        assert device.library.pump_learn_healthy(device.state.ctypes, row.ctypes) == 0
    for score in (update_model(MODEL, [dataset(rows)], all_healthy=True).model, device.score):
        assert caught(score, leaks(200, 1)) < 0.5


def test_faults_near_the_threshold_cost_under_a_tenth_of_those_caught(device):
    slight = faulty(3000, 7, size=0.9)[0]
    before, kept = caught(MODEL, slight), []
    for seed in range(3):
        device.init()
        rows = np.vstack([readings(1000, 3 + seed), faulty(30, 20 + seed, size=0.9)[0]])
        assert device.learn(np.random.default_rng(seed).permutation(rows)) == 0
        kept.append(caught(device.score, slight) / before)
    assert 0.2 < before < 0.8
    assert np.mean(kept) > 0.9


@pytest.mark.parametrize("place", [0, 500])
def test_update_sees_that_a_long_run_of_faults_passes(place):
    leaks = readings(1, 9) + 4 + np.random.default_rng(0).normal(0, 0.2, (400, 6))
    assert caught(taught(MODEL, np.insert(readings(1200, 3), place, leaks[:80], axis=0)), leaks[200:]) == 1


@cache
def taught_cleanly(machine):
    return taught(MODEL, machine(readings(400, 3)))


@pytest.mark.parametrize("machine", [lambda rows: rows, elsewhere], ids=["the same machine", "another"])
@pytest.mark.parametrize("place", range(5))
def test_a_glitch_among_the_first_rows_leaves_no_mark(device, machine, place):
    rows, faults, clean = machine(readings(400, 3)), machine(FAULTS), taught_cleanly(machine)
    rows[place, 0] = 1023
    updated, in_c = both(device, rows)
    assert min(caught(updated, faults), caught(in_c, faults)) > caught(clean, faults) - 0.05
    assert updated.schema.columns[0].high < 100


def test_an_export_holds_none_of_the_first_rows_learned(tmp_path):
    rows = readings(2, 3)
    model = update_model(MODEL, [dataset(rows)], all_healthy=True).model
    write_c(model, tmp_path)
    stored = np.array(re.findall(r"(-?[0-9.]+(?:e[+-]?[0-9]+)?)f\b", (tmp_path / "pump.c").read_text()), "f4")
    assert len(stored) > 1000
    assert np.isin(model.front(rows).astype("f4"), model.state["moments0"].astype("f4")).all()
    assert not np.isin(model.front(rows).astype("f4"), stored).any()


def test_what_is_forgotten_becomes_an_anomaly_again(device):
    first, second = elsewhere(HEALTHY), elsewhere(HEALTHY) + np.array([6, 0, 0, 100, 0, -5])
    alarms = []
    for keep in (1.0, 0.99):
        device.init()
        device.learn(elsewhere(readings(1000, 3)))
        device.learn(elsewhere(readings(4000, 4)) + np.array([6, 0, 0, 100, 0, -5]), keep)
        alarms.append([(device.score(rows) > 1).mean() for rows in (HEALTHY, first, second)])
    assert max(alarms[0]) < 0.05
    assert min(alarms[1][:2]) > 0.9
    assert alarms[1][2] < 0.05


@pytest.mark.parametrize(("value", "error"), [(np.nan, MISSING), (np.inf, INFINITE), (1e20, OVERFLOW)])
def test_an_unusable_row_leaves_the_state_untouched(device, value, error):
    device.learn(HEALTHY[:200])
    before, row = device.state.copy(), HEALTHY[:1].copy()
    row[0, 3] = value
    assert device.learn(row) == error
    assert [device.forget(keep) for keep in (0.0, 1.5, np.nan)] == [RANGE] * 3
    assert device.library.pump_learn(device.state.ctypes, None) == device.library.pump_init(None) == NULL
    np.testing.assert_array_equal(device.state, before)
    if np.isinf(value):
        return  # Python's readers refuse it.
    update = update_model(MODEL, [dataset(np.vstack([HEALTHY[:50], row, HEALTHY[50:99]]))])
    assert "1 of the 100 rows" in update.warnings[0]
    np.testing.assert_array_equal(update.model(FAULTS), taught(MODEL, HEALTHY[:99])(FAULTS))
    assert update.model.schema == taught(MODEL, HEALTHY[:99]).schema


def test_a_damaged_blank_or_stale_state_is_refused(device, tmp_path):
    device.learn(HEALTHY[:200])
    saved, row = device.state.copy(), HEALTHY[:1]
    for byte in range(len(saved)):
        device.state[byte] ^= 1 << byte % 8
        assert device.learn(row) == STATE
        device.state[byte] = saved[byte]
    stale = Device(detector(readings(1500, 0), updatable=True, seed=1), tmp_path).state
    for other in (0, 255, np.resize(stale, len(saved))):
        device.state[:] = other
        scores, statuses = device.answer(row)
        assert (statuses[0], device.forget(0.5), np.isnan(scores[0])) == (STATE, STATE, True)
    device.state[:] = saved
    assert device.learn(row) == 0


@pytest.mark.parametrize(("keep", "mended"), [(1.0, 120_000), (0.999, 20_000)])
def test_a_million_updates_with_a_stuck_sensor_leave_it_sound(keep, mended, tmp_path):
    """Unless they are forgotten, the stuck rows still count once the sensors are mended, so recovery takes longer."""
    model = detector(readings(400, 0, 4), updatable=True, max_flash=10_000)  # Fewer rows could not place the threshold.
    device, stuck = Device(model, tmp_path, checks_state=False), readings(900_000, 3, 4) + 2
    stuck[:, 2], stuck[600_000:] = stuck[0, 2], stuck[0]
    assert device.learn(np.vstack([readings(80_000, 4, 4) + 2, stuck, readings(mended, 5, 4) + 2]), keep) == 0
    assert np.isfinite(device.state[8:].view(np.float32)).all()
    there = readings(2000, 1, 4) + 2, faulty(500, 2, 4)[0] + 2
    area, alarms = quality(device.score, *there)
    assert area > quality(model, there[0] - 2, there[1] - 2)[0] - 0.05
    assert alarms < 0.03


def test_learning_is_clean_under_sanitizers_and_as_cpp(tmp_path):
    write_c(mixed_detector(), tmp_path)
    (tmp_path / "main.c").write_text(
        """#include "pump.h"
        int main(void) {
            static pump_state state;
            float row[PUMP_N_FEATURES] = {20, 21, 19, 20, 1}, score;
            int i, failed = pump_init(&state);
            for (i = 0; i < 300; i++) {
                row[i % 4] = (float)(15 + i % 11);
                failed |= pump_forget(&state, 0.9f) || pump_learn(&state, row) || pump_score(&state, row, &score) < 0;
            }
            return failed;
        }"""
    )
    flags = [*STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", "-std=c99", *flags, "main.c", "pump.c", "-lm", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run(["./main"], cwd=tmp_path, check=True)
    subprocess.run(["g++", "-x", "c++", *STRICT, "-fsyntax-only", "pump.c"], cwd=tmp_path, check=True)


def test_only_an_updatable_detector_learns(tmp_path):
    model = detector(readings(200, 0))
    assert "pump_learn" not in write_c(model, tmp_path).header
    with pytest.raises(DataError, match="--updatable"):
        taught(model, HEALTHY)
    assert "already learned" in update_model(MODEL, [dataset(readings(1500, 0))]).warnings[0]
