"""A window classifier says when a window is of no class that it was trained on."""

import copy
import ctypes
import subprocess

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

import elmedge
from elmedge.heads.novelty import class_moments, gaussians
from elmedge_runtime import DataWarning, Predictor
from elmedge_runtime.serve.session import open_session
from tests.teaching.motions import TRAINED, classifier, labelled, motions

KNOWN, UNKNOWN = labelled(motions, TRAINED, 60, 1)[0], labelled(motions, ("tap", "twist"), 30, 1)[0]
BOTH = np.concatenate([KNOWN, UNKNOWN])


def test_the_novelty_is_a_mahalanobis_distance():
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(90, 3)) @ rng.normal(size=(3, 3)), np.arange(90) % 2
    guard, new = gaussians(class_moments(points, classes, 2), np.array([2.0, 3.0])), 3 * rng.normal(size=3)
    first, second = (np.cov(points[classes == index].T, bias=True) for index in (0, 1))
    covariance = (45 * second + 3 * (first + second) / 2) / 48 + 0.1 * np.eye(3)
    expected = mahalanobis(new, points[classes == 1].mean(axis=0), np.linalg.inv(covariance)) / 3
    assert guard(new[None], np.array([1]))[0] == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("suffix", ["elm", "onnx"])
def test_a_motion_that_was_never_trained_draws_a_warning(suffix, tmp_path):
    fitted, path = classifier(motions), tmp_path / f"m.{suffix}"
    fitted.save(path) if suffix == "elm" else elmedge.export(fitted, path)
    predictor = Predictor(path)
    known, unknown = predictor.run(KNOWN), predictor.run(UNKNOWN)
    assert (known.novelty > 1).mean() < 0.05
    assert (unknown.novelty > 1).mean() > 0.9
    assert [any("unknown" in text for text in texts) for texts in unknown.warnings] == (unknown.novelty > 1).tolist()
    strangest = UNKNOWN[unknown.novelty.argmax()]
    assert predictor.predict_one(strangest).novelty == pytest.approx(unknown.novelty.max(), rel=1e-3)
    with pytest.warns(DataWarning):
        predictor.predict(strangest[None])


def test_the_graph_gives_the_novelty_after_its_other_outputs(tmp_path):
    elmedge.export(fitted := classifier(motions), tmp_path / "m.onnx")
    session = open_session((tmp_path / "m.onnx").read_bytes())
    assert [port.name for port in session.get_outputs()] == ["class_index", "probabilities", "novelty"]
    novelty = session.run(None, {"features": BOTH.astype(np.float32)})[2]
    np.testing.assert_allclose(novelty, fitted.model_.answers(BOTH).novelty, rtol=1e-3)


@pytest.mark.parametrize("arithmetic", ["float", "integer"])
def test_the_c_warns_of_the_same_windows(arithmetic, tmp_path):
    elmedge.export(fitted := classifier(motions), tmp_path / "wand.c", arithmetic=arithmetic)
    subprocess.run(["gcc", "-shared", "-fPIC", "wand.c", "-lm", "-o", "wand.so"], cwd=tmp_path, check=True)
    library, novelty = ctypes.CDLL(str(tmp_path / "wand.so")), fitted.model_.answers(BOTH).novelty
    flagged = np.array([library.wand_check(window.ctypes, None) & 64 > 0 for window in BOTH.astype(np.float32)])
    clear = np.abs(novelty - 1) > 0.1
    np.testing.assert_array_equal(flagged[clear], novelty[clear] > 1)


def test_a_class_that_an_update_adds_is_no_longer_unknown():
    fitted, taps = copy.deepcopy(classifier(motions, updatable=True)), motions("tap", 60, 2)
    assert (fitted.model_.answers(taps).novelty > 1).mean() > 0.9
    fitted.partial_fit(motions("tap", 60, 3), ["tap"] * 60)
    assert (fitted.model_.answers(np.concatenate([taps, KNOWN])).novelty > 1).mean() < 0.05
    assert (fitted.model_.answers(motions("twist", 30, 2)).novelty > 1).mean() > 0.8


def test_the_guard_gives_way_only_to_a_budget_with_no_room_for_it():
    training = labelled(motions, TRAINED, 60, 0)
    with pytest.warns(DataWarning, match="no room for the guard"):
        assert elmedge.ELMWindowClassifier(max_flash=3400).fit(*training).model_.novelty is None
    assert elmedge.ELMWindowClassifier(max_flash=8000).fit(*training).model_.novelty is not None
