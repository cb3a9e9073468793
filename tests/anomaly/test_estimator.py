"""ELMAnomalyDetector, as scikit-learn's users meet it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import elmedge
from elmedge import DataError, ELMAnomalyDetector
from elmedge_runtime import Predictor
from tests.anomaly.machines import faulty, readings, vibrations

pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.errors.DataWarning")


# Both need some of the training rows to be called outliers. The threshold is set for rows that were not learned.
NOT_APPLYING = dict.fromkeys(["check_outliers_train", "check_outliers_fit_predict"], "training rows are all healthy")


@parametrize_with_checks([ELMAnomalyDetector()], expected_failed_checks=lambda _: NOT_APPLYING)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_with_categories_and_gaps_reaches_the_device(tmp_path):
    frame = pd.DataFrame(readings(900, 0), columns=list("abcdef")).assign(pump=["on", "off", "on"] * 300)
    frame["power"] = np.where(frame["pump"] == "on", 50, 0) + np.random.default_rng(0).normal(size=900)
    frame.loc[::9, "b"] = np.nan
    ELMAnomalyDetector(0.02).fit(frame[:700]).save(tmp_path / "m.elm")
    loaded, new = elmedge.load(tmp_path / "m.elm"), frame[700:]
    assert loaded.false_alarms == 0.02
    assert (loaded.predict(new) == -1).mean() < 0.06
    # Each value is usual, but not beside the other.
    assert (loaded.predict(new.assign(power=50 - new["power"])) == -1).mean() > 0.9

    elmedge.export(loaded, tmp_path / "m.onnx")
    device = Predictor(tmp_path / "m.onnx")
    answers, one = device.run(new), device.predict_one(new.iloc[1].to_dict() | {"a": 1e30})
    np.testing.assert_allclose(answers.scores, -loaded.score_samples(new), atol=1e-4)
    assert (
        answers.labels.tolist()
        == device.predict(new).tolist()
        == ["anomaly" if s > 1 else "normal" for s in answers.scores]
    )
    assert (one.label, one.score > 1, one.value, one.probabilities) == ("anomaly", True, None, None)
    with pytest.raises(DataError, match="anomaly detector"):
        device.predict_proba(new)


def test_windows_are_told_from_those_with_another_tone():
    fitted, healthy = ELMAnomalyDetector(0.05).fit(vibrations(60, 0)), vibrations(40, 1)
    rattling = vibrations(40, 2) + 0.3 * np.sin(2.0 * np.arange(48))
    assert roc_auc_score([1] * 40 + [0] * 40, fitted.score_samples(np.vstack([healthy, rattling]))) > 0.98
    assert (fitted.predict(healthy) == -1).mean() < 0.2
    with pytest.raises(DataError, match=r"2 channels .* by 48 samples"):
        fitted.predict(healthy[:, :, :40])


def test_the_reasons_name_the_broken_column_or_channel(tmp_path):
    rows, broken = faulty(60, 1, size=3.0)
    windows, channels = vibrations(12, 1, channels=3), np.arange(12) % 3
    windows[np.arange(12), channels] *= np.array([0.0, 3.0])[np.arange(12) % 2, None]
    for healthy, new, truth in ((readings(1000, 0), rows, broken), (vibrations(30, 0, channels=3), windows, channels)):
        ELMAnomalyDetector().fit(healthy).save(tmp_path / "m.elm")
        reasons = Predictor(tmp_path / "m.elm", explain=True).run_features(new).because
        assert np.mean([row[0].column == f"x{i}" for row, i in zip(reasons, truth, strict=True)]) >= 0.9
