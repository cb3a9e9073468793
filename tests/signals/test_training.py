"""Learning from windows: honest validation, ties, budgets, guards and the estimators."""

import numpy as np
import pytest
from sklearn.base import clone

import elmedge
from elmedge.dataset import Dataset
from elmedge.validation.folds import describe_folds, make_folds
from elmedge_runtime import Predictor
from elmedge_runtime.model.schema import Schema, Windowing
from tests.signals.logs import gestures


@pytest.fixture(scope="module")
def fitted():
    return elmedge.ELMWindowClassifier().fit(*gestures(60))


@pytest.mark.parametrize("seed", range(10))
def test_no_fold_learns_from_a_sample_that_it_holds_out(seed):
    rng, ends = np.random.default_rng(seed), np.arange(15, 1500, 4)
    recordings = np.sort(rng.integers(1 + seed, size=len(ends)))
    labels = np.where(np.arange(len(ends)) < 20, 2, ends // 60 % 2)
    schema = Schema("classification", (), ("y",), (0, 1, 2), window=Windowing(16, 4))
    data = Dataset(schema, np.empty((len(ends), 0)), labels, groups=recordings, ends=ends)
    folds = make_folds(data, 5, rng)
    assert sorted(np.concatenate([fold.held for fold in folds])) == list(range(len(ends)))
    for fold in folds:
        assert np.abs(ends[fold.train, None] - ends[fold.held]).min() >= 16
        assert set(labels[fold.train]) == {0, 1, 2}
        common = [set(recordings[rows][labels[rows] < 2]) for rows in (fold.train, fold.held)]
        assert not seed or not common[0] & common[1]
    assert ("whole recordings" in describe_folds(data, folds)) == bool(seed)


def test_every_fold_learns_a_class_whose_one_recording_has_pauses():
    ends = np.arange(15, 3000, 4)
    recordings = ends // 1000
    labels = np.where(ends // 12 % 4 == 0, recordings, 0)
    schema = Schema("classification", (), ("y",), (0, 1, 2), window=Windowing(16, 4))
    data = Dataset(schema, np.empty((len(ends), 0)), labels, groups=recordings, ends=ends)
    assert all(set(labels[fold.train]) == {0, 1, 2} for fold in make_folds(data, 5, np.random.default_rng(0)))


def test_choosing_filters_does_not_flatter_the_validation_score():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no better than guessing"):
        noise = elmedge.ELMWindowClassifier(max_size="12KB").fit(rng.normal(size=(120, 1, 16)), np.arange(120) % 2)
    assert noise.model_.training["validation"]["score"] < 0.68


def test_members_that_tie_on_recordings_keep_their_prior_share_of_the_density():
    """Ten groups are ten cases. Filters are trusted as 30 more, and each of up to four others that tie as 2."""
    fitted = elmedge.ELMWindowClassifier().fit(*gestures(60), groups=np.arange(60) // 6)
    assert fitted.model_.training["validation"]["score"] == 1
    assert len(fitted.densities_) >= 3
    assert fitted.densities_.min() >= 2 / (10 + 30 + 4 * 2) * fitted.densities_.sum()


def test_an_estimator_is_saved_loaded_and_cloned(fitted, tmp_path):
    windows, labels = gestures(30, seed=1)
    fitted.save(tmp_path / "m.elm")
    loaded = elmedge.load(tmp_path / "m.elm")
    assert (type(loaded), loaded.score(windows, labels)) == (elmedge.ELMWindowClassifier, 1)
    np.testing.assert_array_equal(
        clone(fitted).fit(*gestures(60)).predict_proba(windows), loaded.predict_proba(windows)
    )
    with pytest.raises(ValueError, match=r"2 channels .* by 24 samples"):
        loaded.predict(windows[:, :, 1:])
    with pytest.raises(ValueError, match="from 8 to 8,192"):
        clone(fitted).fit(windows[:, :, :5], labels)


def test_a_quiet_class_that_is_taught_later_draws_no_warning(tmp_path):
    model, still = elmedge.ELMWindowClassifier(updatable=True).fit(*gestures(30)), gestures(10)[0] / 50
    model.partial_fit(still, ["still"] * 10).save(tmp_path / "m.elm")
    answers = Predictor(tmp_path / "m.elm").run(still)
    assert (set(answers.labels), any(answers.warnings)) == ({"still"}, False)


@pytest.mark.parametrize("size", [4_000, 9_000])
def test_a_size_budget_holds(size, tmp_path):
    model = elmedge.ELMWindowClassifier(max_size=size).fit(*gestures(45))
    assert elmedge.export(model, tmp_path / "m.onnx").size <= size
    assert model.score(*gestures(30, seed=1)) > 0.9


def test_amounts_are_learned_from_one_channel_with_error_bars(tmp_path):
    rng = np.random.default_rng(0)
    slopes = rng.uniform(-1, 1, 300)
    windows = slopes[:, None] * np.arange(16) + rng.normal(size=(300, 16))
    model = elmedge.ELMWindowRegressor(coverage=0.9).fit(windows[:200], slopes[:200])
    assert model.score(windows[200:], slopes[200:]) > 0.98
    elmedge.export(model, tmp_path / "m.onnx")
    answers = Predictor(tmp_path / "m.onnx").run(windows[200:, None])
    assert 0.8 <= np.mean((answers.lower <= slopes[200:]) & (slopes[200:] <= answers.upper)) < 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x: np.where(np.arange(24) == 5, np.nan, x), "missing samples"),
        (lambda x: 0 * x, "may be dead"),
        (lambda x: 9.81 * x, "far outside"),
        (lambda x: x / 9.81, "varies far less"),
        (lambda x: (3 * x).clip(-1, 1), "may be clipped"),
    ],
)
def test_a_faulty_channel_is_named(spoil, words, fitted, tmp_path):
    fitted.save(tmp_path / "m.elm")
    windows, _ = gestures(30, seed=2)
    windows[1, 0] = spoil(windows[1, 0])
    first, (warning, *_), *others = Predictor(tmp_path / "m.elm").run(windows).warnings
    assert warning.startswith("'x0'")
    assert words in warning
    assert not any([first, *others])


@pytest.mark.parametrize("gain", [1, 1.1, 1.4, 1.8])
def test_no_degree_of_clipping_goes_unnoticed(gain, tmp_path):
    windows, labels = gestures(60, length=48)
    elmedge.ELMWindowClassifier(max_size="12KB").fit(gain * windows, labels).save(tmp_path / "m.elm")
    spoilt, limits = np.repeat(gain * windows[1:2], 30, axis=0), gain * np.linspace(0.02, 0.7, 30)[:, None]
    spoilt[:, 0] = spoilt[:, 0].clip(-limits, limits)
    assert all(Predictor(tmp_path / "m.elm").run(spoilt).warnings)


def test_an_estimator_may_be_trained_for_integers(tmp_path):
    model = elmedge.ELMWindowClassifier(arithmetic="integer", max_flash="8KB").fit(*gestures(30))
    report = elmedge.export(model, tmp_path / "wand.c")
    assert (report.arithmetic, report.parity.passed) == ("integer", True)
