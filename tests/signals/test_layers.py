"""The window front and its layers, against answers found another way."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from elmedge.nodes.windows import draw_on_latest
from elmedge.solvers.held_out import Sharing, eliminate, ridge_solutions, strongest_units
from elmedge_exporters.c.file import export_c
from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime import ModelFileError, Predictor
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.model.summaries import QUIET, QUIET_POWER, QUIET_SHARE, STATISTICS, Intervals, Spectrum
from tests.signals.models import forecaster, window_model

WINDOWS = np.random.default_rng(0).normal(size=(4, 3, 37))


def test_a_missing_sample_repeats_the_one_before_it():
    model = window_model()
    windows = model.synthetic(8)
    windows[1, 0, :3] = windows[2, 1] = np.nan
    inputs = model.front(windows)
    for channel, (center, exponent, *_) in enumerate(model.front.channels):
        filled = pd.DataFrame(windows[:, channel]).ffill(axis=1).fillna(center)
        np.testing.assert_allclose(inputs[:, channel], (filled - center) / 2**exponent, atol=1e-6)


def views_of(window, layer):
    """Worked out a channel at a time."""
    plain = [pd.Series(x).rolling(layer.step).mean().to_numpy()[layer.step - 1 :: layer.step] for x in window]
    scaled = [(x - x.mean()) / (np.abs(x - x.mean()).mean() + layer.floor) for x in plain]
    return [*plain, *scaled, *(u / (1 + np.abs(u)) for u in scaled)]


@pytest.mark.parametrize("step", [1, 2])
def test_filters_are_dilated_convolutions_pooled_over_time(step):
    layer = window_model(step=step).members[0].layer
    hidden = layer(WINDOWS).reshape(4, -1, 4)
    assert len(set(layer.dilations)) > 1
    assert layer.views(3) == 3
    for i, (taps, gain, dilation, channels, knots) in enumerate(zip(*layer.arrays().values(), strict=True)):
        kernel = np.zeros(6 * dilation + 1)
        kernel[::dilation] = taps * gain
        for window, nodes in zip(WINDOWS, hidden[:, i], strict=True):
            views = views_of(window, layer)
            response = signal.correlate(sum(np.sign(c) * views[abs(c) - 1] for c in channels), kernel, "same")
            ramps = [np.clip(response - knot, -1, 1).mean() for knot in knots[:2]]
            peaks = np.array([response.max(), -response.min()])
            np.testing.assert_allclose(nodes, [*ramps, *(peaks - knots[2:]) / (abs(peaks) + knots[2:])], atol=1e-9)


def test_the_direct_path_spans_every_linear_function_of_the_latest_samples():
    hidden = draw_on_latest(WINDOWS)(windows := np.random.default_rng(1).normal(size=(200, 3, 37)) + 20)
    targets = windows.reshape(200, -1) @ np.random.default_rng(2).normal(size=3 * 37)
    np.testing.assert_allclose(hidden @ np.linalg.lstsq(hidden, targets, rcond=None)[0], targets, atol=1e-6)


def test_the_spectrum_is_welchs():
    frames = signal.spectrogram(
        np.diff(WINDOWS), window="hann", nperseg=8, noverlap=4, detrend=False, mode="complex", scaling="spectrum"
    )[2]
    power = (np.abs(frames[:, :, 1:]) ** 2).mean(axis=3) / 2
    expected = np.log(power / (power.mean(axis=2, keepdims=True) + QUIET_POWER / 4) + QUIET_SHARE)
    np.testing.assert_allclose(Spectrum(4)(WINDOWS), expected.reshape(4, -1), atol=1e-9)


def test_interval_statistics_are_of_equal_parts():
    found = Intervals(3, tuple(STATISTICS))(WINDOWS).reshape(4, 3, 3, -1)
    for i, start in enumerate((0, 12, 24)):
        part = WINDOWS[2, 1, start : start + 13]
        half_rise = np.polyfit(np.arange(13), part, 1)[0] * (13**2 - 1) / 13 / 2
        sizes = np.log(np.array([np.abs(part - part.mean()).mean(), np.abs(np.diff(part)).mean()]) + QUIET)
        np.testing.assert_allclose(found[2, 1, i], [part.mean(), half_rise, *sizes, part.min(), part.max()])


@pytest.mark.parametrize("rows", [12, 60])
def test_ridge_solutions_are_least_squares(rows):
    rng = np.random.default_rng(rows)
    hidden, targets, weights = rng.normal(size=(rows, 20)), rng.normal(size=(rows, 2)), rng.uniform(0.5, 2, rows)
    root = np.sqrt(weights)[:, None]
    stacked = np.vstack([np.hstack([hidden * root, root]), np.sqrt(0.3) * np.eye(21)[:20]])
    expected = np.linalg.lstsq(stacked, np.vstack([targets * root, np.zeros((20, 2))]), rcond=None)[0]
    np.testing.assert_allclose(ridge_solutions(hidden, targets, weights, [5.0, 0.3])[1], expected, atol=1e-10)


def test_elimination_keeps_the_units_that_matter():
    hidden = np.random.default_rng(0).normal(size=(200, 40, 2))
    targets = hidden[:, 7, :1] - hidden[:, 31, 1:]
    assert list(eliminate(hidden, targets, np.ones(200), [9, 2]))[1].tolist() == [7, 31]


def test_of_units_that_matter_alike_those_that_share_their_work_are_kept():
    beta, groups = np.array([[1.05], [1.04], [1.03], [1.0], [1.0], [0.1]]), np.array([0, 1, 1, 1, 2, 1])
    assert strongest_units(beta, 6, 3).tolist() == [0, 1, 2]
    assert strongest_units(beta, 6, 3, Sharing(groups, 2.0)).tolist() == [1, 2, 3]


AWKWARD = {
    "short": lambda: window_model(1, 8),
    "many-channels": lambda: window_model(9, 16),
    "in-pieces": lambda: window_model(2, 1025),
    "means": lambda: window_model(3, 100, step=7),
    "means-in-pieces": lambda: window_model(1, 701, step=3),
    "latest": forecaster,
}


@pytest.mark.parametrize("case", AWKWARD)
def test_exports_agree_on_awkward_windows(case, tmp_path):
    model = AWKWARD[case]()
    windows = model.synthetic(8)[:8]
    windows[7] = windows[7, :, :1] + (windows[7] - windows[7, :, :1]) / 1000
    windows[0], windows[1, 0], windows[2, :, ::2], windows[3, :, :-1] = np.nan, np.nan, np.nan, np.nan
    windows[4], windows[5, 0, 3], windows[6] = windows[4, :, :1], 1e30, 0
    assert export_onnx(model, tmp_path / "m.onnx", features=windows).parity.passed
    assert export_c(model, tmp_path / "m.c", features=windows).parity.passed
    assert export_c(model, tmp_path / "m.c", features=windows, arithmetic="integer").parity.passed


@pytest.mark.parametrize(
    ("member", "name", "value"),
    [
        (0, "channels", 10),
        (0, "dilations", 0),
        (0, "dilations", 10**9),
        (0, "taps", 0.5),
        (0, "knots", 0),
        (1, "sources", 99),
    ],
)
def test_arrays_that_would_reach_outside_a_window_are_refused(member, name, value, tmp_path):
    save_model(window_model(), tmp_path / "m.elm")
    arrays = dict(np.load(tmp_path / "m.elm"))
    arrays[f"member{member}.{name}"][...] = value
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(ModelFileError, match=name):
        Predictor(tmp_path / "bad.npz")


@pytest.mark.parametrize("change", [{"window": {"length": 10**9, "stride": 1}}, {"front": "row"}, {"channels": {}}])
def test_a_damaged_description_is_refused(change, tmp_path):
    save_model(window_model(), tmp_path / "m.elm")
    arrays = dict(np.load(tmp_path / "m.elm"))
    document = json.loads(arrays["document"].tobytes()) | change
    np.savez(tmp_path / "bad.npz", **arrays | {"document": np.frombuffer(json.dumps(document).encode(), np.uint8)})
    with pytest.raises(ModelFileError, match=r"window|center"):
        Predictor(tmp_path / "bad.npz")
