"""The frames and the layers, against answers found another way; and what a stored field may hold."""

import numpy as np
import pytest
from scipy import signal

from elmedge.nodes.receptive import FEWEST_MATCHES, _best_matches, draw_fields
from elmedge_runtime.model.bands import band_statistics
from elmedge_runtime.model.mel import BANDS, Mel
from elmedge_runtime.model.receptive import Patch
from tests.sound.models import sound_model
from tests.sound.sounds import RATE, clips


@pytest.mark.parametrize("rate", [4_000, 8_000, 11_025, 16_000, 44_100, 96_000])
def test_the_bands_are_triangles_over_scipys_spectrogram(rate):
    mel, samples = Mel(rate), np.random.default_rng(rate).normal(size=rate // 3)
    spectra = signal.spectrogram(
        samples[mel.skipped(len(samples)) :], rate, "hann", mel.size, mel.size - mel.hop, scaling="spectrum"
    )[2]
    bins = np.arange(len(spectra))
    triangles = np.array([np.interp(bins, mel.edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
    # SciPy doubles one side's power, and divides by the square of the taper's sum, which is half the size.
    expected = (triangles @ spectra).T / 8 * np.exp(np.linspace(0, 3, BANDS))
    np.testing.assert_allclose(mel.power(samples[None, None])[0], expected, rtol=1e-9)
    assert (np.diff(mel.edges) > 0).all()
    assert mel.edges[-1] == mel.size // 2


def test_a_fields_nodes_are_as_their_definition_says():
    layer, window = sound_model().members[1].layer, clips(1, 0, ["up"])[0][..., :4_000]
    logs = np.log(layer.mel.power(window)[0] + 1e-13)
    levels = logs.max(axis=1)
    shapes = np.maximum(logs - levels[:, None], -8) + 4
    cepstra = [
        [shape @ np.cos(np.pi * i * (np.arange(32) + 0.5) / 32) / 32**0.5 for i in range(15)] for shape in shapes
    ]
    responses, patch_levels = [], []
    for last in range(len(logs) - 12, len(logs)):  # 15 places would fit, and 12 fill whole tiles.
        frames = [last - 9, last - 6, last - 3, last]
        patch_levels.append(level := levels[frames].max())
        patch = np.concatenate([[*cepstra[t], 2 * max(levels[t] - level, -8)] for t in frames])
        responses.append(layer.gains * (layer.patterns @ patch) - layer.knots)
    responses, fall = np.array(responses), np.array(patch_levels) - max(patch_levels)
    peaks = (responses + 0.1 * fall[:, None]).max(axis=0)
    excess = np.average(responses.clip(0), axis=0, weights=np.exp(fall / 4))
    expected = (np.column_stack([peaks, np.sqrt(excess + 0.01)]) - layer.centers) * layer.scales
    np.testing.assert_allclose(layer(layer.mel.power(window))[0], expected.ravel(), atol=1e-9)


def test_a_steady_tone_has_its_peak_in_its_band_and_no_steps():
    mel = Mel(RATE)
    tone = np.sin(2 * np.pi * 1_000 / RATE * np.arange(4_000))
    statistics = band_statistics(mel(tone[None, None]))[0]
    _, deviations, steps, peaks, powers = statistics[: 5 * BANDS].reshape(5, BANDS)
    assert mel.edges[peaks.argmax()] < 1_000 * mel.size / RATE < mel.edges[peaks.argmax() + 2]
    np.testing.assert_allclose([deviations**2, np.exp(steps)], [[0.25] * BANDS, [0.05] * BANDS], atol=1e-6)
    np.testing.assert_allclose(powers, peaks, atol=1e-6)
    np.testing.assert_allclose(statistics[-2:], 0, atol=1e-6)


@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (30, 0), (-1, 0.2)])
def test_gain_and_offset_do_not_matter(gain, offset):
    model, windows = sound_model(), clips(3, 1)[0][..., :4_000]
    assert np.ptp(model(windows), axis=0).max() > 0.1
    np.testing.assert_allclose(model(gain * windows + offset), model(windows), atol=2e-3)


def test_a_stream_s_frames_are_computed_once_and_equal_each_window_s_own(monkeypatch):
    front, samples = sound_model().front, np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(samples, front.length)[:: front.stride, None]
    windows = np.delete(windows, 7, axis=0)  # A break, after which a whole window is new.
    alone, computed, power = np.vstack([front(window[None]) for window in windows]), [], Mel.power
    monkeypatch.setattr(Mel, "power", lambda mel, given: computed.append(power(mel, given)) or computed[-1])
    np.testing.assert_allclose(front(windows), alone, rtol=1e-12)
    frames_in_a_stride = front.stride // front.mel.hop
    assert sum(part[..., 0].size for part in computed) == 2 * alone.shape[1] + (len(windows) - 2) * frames_in_a_stride


def test_a_field_is_the_mean_of_five_distinct_patches_or_more():
    """With one patch in each window, each along an axis of its own, a mean shows which went into it."""
    patches, kernels = np.eye(8)[:, None], np.random.default_rng(0).normal(size=(20, 8))
    repeated = patches[[0, 0, 0, 0, 0, 0, *range(8)]]
    means, matched = _best_matches(repeated, np.zeros((len(repeated), 1)), kernels)
    assert len(matched) == 20
    assert means.max() <= 1 / FEWEST_MATCHES
    assert not len(_best_matches(repeated[:10], np.zeros((10, 1)), kernels)[1])


def test_copies_of_one_clip_leave_no_trace_in_the_fields():
    mel, patch, (windows, _) = Mel(RATE), Patch(6, 1), clips(1, 2, ["up"])
    frames = mel(np.repeat(windows, 12, axis=0))
    layers = [draw_fields(frames, np.zeros(12, int), mel, patch, 30, np.random.default_rng(seed)) for seed in (0, 1)]
    # Fields cut from its few loud patches would recur from one seed to the next.
    assert np.abs(np.corrcoef(layers[0].patterns, layers[1].patterns)[:30, 30:]).max() < 0.7
