"""A detector's threshold, its robustness to faults among the healthy rows, and its size."""

import re
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from elmedge.recipe import Recipe
from elmedge.solvers.clusters import solve_clusters
from elmedge.training import fit_model
from elmedge.training.detector import alarm_level
from elmedge_exporters.onnx.file import build_onnx, export_onnx
from elmedge_runtime.errors import DataError, DataWarning
from elmedge_runtime.model.learning import LEAST_VARIANCE
from elmedge_runtime.model.mixtures import RARITY
from tests.anomaly.machines import dataset, detector, faulty, readings, vibrations
from tests.training.logs import wandering

pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.errors.DataWarning")


def alarms(model, rows):
    return float((model(rows) > 1).mean())


def test_an_ellipsoids_distance_is_the_gaussians_own():
    points, owners = readings(300, 0), np.arange(300) < 100
    clusters, weights = solve_clusters(points, owners.astype(int), shaped=True)
    scatters = [np.cov(points[owners == own].T, bias=True) * count for own, count in zip((0, 1), weights, strict=True)]
    peaks = []
    for mean, scatter, count, distances in zip(clusters.means, scatters, weights, clusters(points).T, strict=True):
        covariance = (scatter + 1.5 * sum(scatters) / 300) / (count + 1.5) + LEAST_VARIANCE * np.eye(6)
        gaussian = multivariate_normal(mean, covariance)
        squares = 2 * (gaussian.logpdf(mean) - gaussian.logpdf(points))
        assert np.ptp(distances - squares) < 1e-6
        peaks.append(gaussian.logpdf(mean) + np.log(count))
    np.testing.assert_allclose(clusters.offsets, 1 + RARITY * (max(peaks) - np.array(peaks)), atol=1e-6)


@pytest.mark.parametrize(("count", "rate"), [(300, 0.05), (20, 0.01)])
def test_the_alarm_level_is_passed_as_often_as_asked(count, rate):
    rng = np.random.default_rng(0)
    levels = np.array([alarm_level(rng.exponential(size=count), rate) for _ in range(1000)])
    assert 0.8 * rate < np.exp(-levels).mean() < 1.4 * rate


@pytest.mark.parametrize("rate", [0.005, 0.01, 0.1])
def test_false_alarms_are_as_asked_on_new_rows(rate):
    model = detector(readings(round(40 / rate), 0), false_alarms=rate)
    assert 0.5 * rate < alarms(model, readings(40_000, 1)) < 1.6 * rate
    assert alarms(model, faulty(500, 2)[0]) > 0.8
    assert model.fusion.lam < 0


@pytest.mark.parametrize("side", ["groups", "times"])
def test_the_threshold_holds_for_new_recordings_of_a_log(side):
    def log(runs, seed):
        return np.repeat(readings(runs, seed), 30, axis=0) + 0.02 * np.random.default_rng(seed).normal(
            size=(30 * runs, 6)
        )

    sides = {side: np.arange(3000) // 30}
    honest = fit_model(dataset(log(100, 0), **sides), Recipe(false_alarms=0.05))
    assert alarms(honest, log(500, 1)) < 0.1
    assert alarms(detector(log(100, 0), false_alarms=0.05), log(500, 1)) < 0.1
    assert alarms(detector(log(100, 0), false_alarms=0.05, shuffled=True), log(500, 1)) > 0.3


@pytest.mark.parametrize("fault", ["one cluster", "near cluster", "scattered", "wild"])
def test_two_percent_of_hidden_faults_do_not_blind_it(fault):
    def faults(count, seed):
        rows = faulty(count, seed, size=6.0)[0] if fault == "scattered" else readings(count, seed)
        if fault.endswith("cluster"):
            away = np.array([1, -1, 0, 0, 1, 0]) * (5 if fault == "one cluster" else 1.2)
            rows = readings(1, 9) + away + 0.2 * np.random.default_rng(seed).normal(size=(count, 6))
        return rows + np.eye(6)[0] * 1e6 * (fault == "wild")

    rows = np.vstack([readings(1960, 0), faults(40, 1)])
    with pytest.warns(DataWarning, match="taken for faults"):
        model = detector(rows)
    assert alarms(model, faults(300, 2)) > 0.95
    assert alarms(model, faulty(500, 3)[0]) > 0.8
    assert alarms(model, readings(5000, 4)) < 0.02
    if fault == "one cluster":
        assert alarms(detector(rows, all_healthy=True), faults(300, 2)) < 0.1


def test_a_rare_category_is_not_taken_for_a_fault():
    rows = np.column_stack([readings(2000, 0), np.arange(2000) % 50 == 0])
    model = fit_model(dataset(rows, ("usual", "rare")), Recipe())
    assert model.training["set_aside"] < 0.005
    assert alarms(model, np.column_stack([readings(500, 1), np.ones(500)])) < 0.5


def test_too_few_rows_are_said_to_be_too_few(recwarn):
    detector(readings(1000, 0))
    assert not recwarn
    with pytest.warns(DataWarning, match="Only 80 rows were held out, too few to promise 1% false alarms"):
        detector(readings(80, 0))


@pytest.mark.parametrize(
    "rows",
    [
        np.ones((50, 3)),
        readings(5, 0),
        readings(200, 0)[:, :1],
        np.tile(readings(200, 0), 2),
        readings(300, 0).round(-1),
        1.7e9 + readings(200, 0),
        np.column_stack([readings(200, 0), np.zeros(200)]),
        readings(20, 0, columns=250),
        np.zeros((5, 2, 16)),
    ],
    ids=["constant", "five rows", "one column", "twins", "discrete", "distant", "dead column", "wide", "flat windows"],
)
def test_awkward_rows_give_a_model_that_exports(rows, tmp_path):
    model = detector(rows, updatable=True)
    assert export_onnx(model, tmp_path / "m.onnx", features=rows).parity.passed
    assert alarms(model, rows) < 0.1
    assert alarms(model, rows + 1000) == 1


@pytest.mark.parametrize("rows", [readings(600, 0, columns=20), vibrations(30, 0)], ids=["rows", "windows"])
def test_a_size_budget_is_met_or_refused_with_the_least_possible(rows):
    with pytest.raises(DataError, match="smallest size possible") as refusal:
        detector(rows, max_size=1000)
    least = int(re.search(r"is (\d+) bytes", str(refusal.value))[1])
    for limit in (least, 12 * 1024, 20 * 1024):
        assert 0.6 * limit < len(build_onnx(detector(rows, max_size=limit))) <= limit


@pytest.mark.parametrize("setting", [{"n_hidden": 5}, {"method": "elm"}, {"fusion": "vote"}, {"coverage": 0.9}])
def test_settings_of_other_tasks_are_refused(setting):
    with pytest.raises(DataError, match="Leave"):
        detector(readings(50, 0), **setting)


def test_false_alarms_hold_on_a_log_that_wanders_and_its_drifting_columns_are_named():
    rates = []
    for seed in range(6):
        rng, log = np.random.default_rng(seed), wandering(2500, 2, seed)[["s0", "s1"]].to_numpy()
        log = np.column_stack([log, rng.normal(size=(2500, 2))])
        with pytest.warns(DataWarning, match=r"drift while the machine is healthy: ('s[01]'(, )?)+\."):
            model = detector(log[:1500])
        rates.append(alarms(model, log[1500:]))
        assert alarms(model, log[1500:] + np.array([0, 0, 0, 8])) > 0.9
    assert np.mean(rates) < 0.03


def test_a_machine_that_returns_to_its_regimes_is_not_taken_to_drift(recwarn):
    rng = np.random.default_rng(0)
    log = 10 * (np.arange(6000) // 700 % 2)[:, None] + rng.normal(size=(6000, 3))
    assert alarms(detector(log), 5 + rng.normal(size=(200, 3))) > 0.95
    assert not [warning for warning in recwarn if "drift" in str(warning.message)]


@pytest.mark.parametrize("all_healthy", [False, True])
def test_no_cluster_is_the_mean_of_fewer_than_five_rows(all_healthy):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(18, 70, 200), rng.lognormal(10.5, 0.8, 200), rng.standard_t(2, 200)])
    rows[:6] = [90, 1e6, 0]  # Repeats of one row would give it away too.
    model = detector(rows, all_healthy=all_healthy)
    for member in model.members:
        mixture = member.readout.mixture(0)
        points = mixture.points(member.layer(model.front(rows)))
        for mean in mixture.clusters.means:
            nearest = points[np.argsort(np.linalg.norm(points - mean, axis=1))[:14]]
            means = [np.mean(few, axis=0) for count in range(1, 5) for few in combinations(nearest, count)]
            assert np.abs(means - mean).max(axis=1).min() > 1e-6
    with pytest.raises(DataError, match="at least 5 rows"):
        detector(rows[10:14])
