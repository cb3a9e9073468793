import re

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, recall_score

import elmedge
from elmedge import DataError, ELMEnsembleClassifier, ELMEnsembleRegressor
from elmedge.dataset import Dataset
from elmedge.validation.folds import make_folds
from elmedge_runtime import Predictor
from elmedge_runtime.model.schema import Column, Schema
from tests.training.data import pumps, rings, waves


def test_it_beats_the_published_method_on_curved_boundaries():
    (x, y), new = rings(), rings(3000, seed=1)
    score = ELMEnsembleClassifier().fit(x, y).score(*new)
    assert score > max(0.94, ELMEnsembleClassifier("fi-elm").fit(x, y).score(*new))


def test_regression_comes_near_the_noise_on_every_target():
    (x, y), (new, truth) = waves(), waves(2000, seed=1)
    errors = np.sqrt(((ELMEnsembleRegressor().fit(x, y).predict(new) - truth) ** 2).mean(axis=0))
    assert (errors < 1.25 * np.array([0.05, 50])).all()


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 5))
    true = 1 / (1 + np.exp(-2 * x[:, 0] - x[:, 1] * x[:, 2]))
    y = rng.random(8000) < true
    predicted = ELMEnsembleClassifier().fit(x[:3000], y[:3000]).predict_proba(x[3000:])[:, 1]
    assert log_loss(y[3000:], predicted) < log_loss(y[3000:], true[3000:]) + 0.025
    bins = np.digitize(predicted, [0.1, 0.3, 0.5, 0.7, 0.9])
    assert max(abs((predicted - true[3000:])[bins == i].mean()) for i in range(6)) < 0.06


def test_labels_that_are_noise_get_no_confidence_and_an_honest_score():
    rng = np.random.default_rng(0)
    fitted = ELMEnsembleClassifier().fit(rng.normal(size=(500, 20)), rng.integers(2, size=500))
    assert np.quantile(fitted.predict_proba(rng.normal(size=(500, 20))).max(axis=1), 0.9) < 0.65
    assert fitted.model_.training["validation"]["score"] < 0.6


def test_a_missing_value_can_decide_the_class():
    rng = np.random.default_rng(0)
    x, dead = rng.normal(size=(300, 2)), rng.random(300) < 0.3
    x[dead, 0] = np.nan
    fitted = ELMEnsembleClassifier().fit(x, dead)
    assert fitted.predict(np.array([[np.nan, 0], [np.nanmedian(x[:, 0]), 0], [0, 0]])).tolist() == [True, False, False]


def test_a_long_tailed_column_is_squashed_so_that_its_small_values_count():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(0, 3, 1400), rng.normal(size=1400)])
    y = x[:, 0] > 0.5
    fitted = ELMEnsembleClassifier().fit(x[:400], y[:400])
    assert [transform.kind for transform in fitted.model_.front.transforms] == ["softsign", "linear"]
    assert fitted.score(x[400:], y[400:]) > 0.98


def test_balanced_weights_raise_the_rare_class_recall():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.05
    x = rng.normal(size=(6000, 2)) + y[:, None]
    plain, balanced = (ELMEnsembleClassifier(class_weight=w).fit(x[:1500], y[:1500]) for w in (None, "balanced"))
    assert recall_score(y[1500:], plain.predict(x[1500:])) < 0.35
    assert recall_score(y[1500:], balanced.predict(x[1500:])) > 0.6


def test_settings_that_are_given_are_kept():
    settings = {"n_members": 4, "n_hidden": 17, "activation": "sigmoid", "C": 2.0, "density_sum": 0.7}
    fitted = ELMEnsembleClassifier(**settings).fit(*rings(200))
    assert [(m.layer.activation, len(m.layer)) for m in fitted.model_.members] == [("sigmoid", 17)] * 4
    assert [member["ridge"] for member in fitted.model_.training["members"]] == [0.5] * 4
    assert fitted.densities_.sum() == pytest.approx(0.7)


@pytest.mark.parametrize("method", ["auto", "fi-elm"])
@pytest.mark.parametrize("by", ["groups", "times"])
def test_neighbouring_rows_flatter_only_a_random_split(method, by):
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(60), 10)
    x, y = rng.normal(size=(60, 8))[run] + rng.normal(0, 0.01, (600, 8)), rng.integers(2, size=60)[run]
    flattered, told, untold = (
        ELMEnsembleClassifier(method, shuffled=shuffled).fit(x, y, **given).model_.training["validation"]["score"]
        for shuffled, given in ((True, {}), (False, {by: run}), (False, {}))
    )
    assert flattered > 0.9
    assert max(told, untold) < 0.75


def test_folds_keep_groups_whole_and_never_learn_from_the_future():
    rng = np.random.default_rng(0)
    marks = rng.integers(30, size=200)
    rows = Schema("regression", (Column("x", "numeric"),), ("y",)), np.zeros((200, 1)), np.zeros((200, 1))
    by_group, by_time = (
        make_folds(Dataset(*rows, groups=marks), 5, rng),
        make_folds(Dataset(*rows, times=marks), 5, rng),
    )
    assert sorted(np.concatenate([fold.held for fold in by_group])) == list(range(200))
    assert not any(set(marks[fold.train]) & set(marks[fold.held]) for fold in by_group)
    assert [marks[fold.train].max() < marks[fold.held].min() for fold in by_time] == [True, True]


def test_groups_with_times_are_held_out_whole_and_the_latest_first():
    rng, times = np.random.default_rng(0), np.arange(200.0)
    rows = Schema("regression", (Column("x", "numeric"),), ("y",)), np.zeros((200, 1)), np.zeros((200, 1))
    folds = make_folds(Dataset(*rows, groups=np.arange(200) // 50, times=times), 5, rng)
    assert [fold.held.tolist() for fold in folds] == [list(range(start, start + 50)) for start in (150, 100, 50, 0)]
    alone = make_folds(Dataset(*rows, groups=np.zeros(200, int), times=times), 5, rng)
    assert [fold.train.max() < fold.held.min() for fold in alone] == [True, True]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(24))
def test_no_weights_duplicates_or_collinear_columns_break_a_solve(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.choice([30, 400]), 3))
    x = np.column_stack([x, x[:, 0], x[:, 0] - 2 * x[:, 1], x[:, 2] > 0, np.ones(len(x))])
    x = x[rng.integers(len(x), size=len(x))]
    y = (x[:, 0] > np.quantile(x[:, 0], rng.choice([0.5, 0.9]))) + 0
    y[: rng.integers(1, 4)] = 2
    weights = [10 ** rng.uniform(-6, 6, len(x)), np.full(len(x), 10.0 ** rng.choice([-6, 6]))][rng.integers(2)]
    settings = {"method": rng.choice(["auto", "auto", "fi-elm"]), "updatable": bool(rng.integers(2))}
    settings["C"] = [None, None, 1e8][rng.integers(3)]
    class_weight = [None, "balanced", {0: 1e-6, 2: 1e6}][rng.integers(3)]
    for estimator in (ELMEnsembleClassifier(class_weight=class_weight, **settings), ELMEnsembleRegressor(**settings)):
        estimator.fit(x, y, weights)
        if estimator.updatable:
            estimator.partial_fit(x[:9], y[:9], sample_weight=weights[-9:])
        assert np.isfinite(estimator.model_(x)).all()


@pytest.mark.parametrize(("kilobytes", "least"), [(9, 0.85), (24, 0.95)])
def test_the_export_fits_the_budget_and_is_the_model_that_was_trained(tmp_path, kilobytes, least):
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    train, test = order[:1300], order[1300:]
    fitted = ELMEnsembleClassifier(max_size=f"{kilobytes}KB").fit(x[train], y[train])
    elmedge.export(fitted, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size <= kilobytes * 1024
    np.testing.assert_allclose(Predictor(tmp_path / "m.onnx").predict_proba(x), fitted.predict_proba(x), atol=1e-4)
    assert fitted.score(x[test], y[test]) > least


@pytest.mark.parametrize(
    "settings", [{}, {"n_members": 3}, {"n_hidden": 40}, {"updatable": True}, {"method": "fi-elm"}]
)
@pytest.mark.parametrize("estimator", [ELMEnsembleClassifier, ELMEnsembleRegressor])
def test_an_impossible_budget_names_one_that_works(tmp_path, estimator, settings):
    frame, state = pumps(150)
    y = state if estimator is ELMEnsembleClassifier else frame.temperature * 2
    with pytest.raises(DataError, match="smallest size possible") as refusal:
        estimator(max_size=500, **settings).fit(frame, y)
    smallest = int(re.search(r"is (\d+) bytes", str(refusal.value))[1])
    elmedge.export(estimator(max_size=smallest, **settings).fit(frame, y), tmp_path / "m.onnx")
    assert smallest - 1000 < (tmp_path / "m.onnx").stat().st_size <= smallest


def test_a_generous_budget_changes_nothing():
    x, y = rings(200)
    free, roomy = (ELMEnsembleClassifier(max_size=size).fit(x, y).predict_proba(x) for size in (None, "10MB"))
    np.testing.assert_array_equal(free, roomy)


def test_two_inputs_that_matter_are_found_among_hundreds():
    x = np.random.default_rng(0).normal(size=(1500, 500))
    y = (x[:, 17] > 0) | (x[:, 400] > 1)
    assert ELMEnsembleClassifier().fit(x[:500], y[:500]).score(x[500:], y[500:]) > 0.93


@pytest.mark.parametrize("seed", range(3))
def test_a_noiseless_step_keeps_parity_though_it_invites_huge_weights(tmp_path, seed):
    x = np.random.default_rng(seed).normal(size=(3000, 1))
    fitted = ELMEnsembleRegressor().fit(x, np.sign(x[:, 0] - 0.5))
    assert elmedge.export(fitted, tmp_path / "m.onnx").parity.max_error < 5e-5
