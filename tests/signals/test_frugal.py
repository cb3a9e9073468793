"""What a window model spends, and what it can see for that."""

from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.c.file import export_c
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime import DataError
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from tests.signals.models import window_model


def instructions(estimator):
    return CCost(lower_for_c(estimator.model_))(estimator.model_.members).instructions


def motifs(count, seed, length=64, width=1, noise=0.8):
    """Each of six classes is its own pattern, somewhere in noise."""
    patterns = np.random.default_rng(0).choice([-1.0, 1.0], (6, 10)).repeat(width, axis=1)
    rng, labels = np.random.default_rng(seed + 1), np.arange(count) % 6
    windows = rng.normal(0, noise, (count, length))
    for window, label, start in zip(windows, labels, rng.integers(length - 10 * width, size=count), strict=True):
        window[start : start + 10 * width] += 2 * patterns[label]
    return windows, labels


def test_the_default_spends_far_less_than_a_large_budget_buys_and_scores_as_well():
    hard, lavish = (elmedge.ELMWindowClassifier(max_instructions=most).fit(*motifs(180, 0)) for most in (None, 10**7))
    assert 2 * instructions(hard) < instructions(lavish)
    assert hard.score(*motifs(600, 1)) > lavish.score(*motifs(600, 1)) - 0.02
    assert hard.model_.precision == "int8"
    (kept, score), *others = hard.model_.training["ladder"]
    assert kept == pytest.approx(instructions(hard), rel=0.02)
    assert score == pytest.approx(hard.model_.training["validation"]["score"], abs=0.02)
    assert min(others)[0] < kept < max(others)[0]
    assert min(others)[1] < score


def test_a_tight_budget_runs_filters_on_means_unless_the_detail_matters():
    slow = elmedge.ELMWindowClassifier(max_instructions=100_000).fit(*motifs(120, 0, 480, 12))
    assert slow.model_.members[0].layer.step > 1
    assert slow.score(*motifs(120, 1, 480, 12)) > 0.9
    assert instructions(slow) <= 100_000
    quick = elmedge.ELMWindowClassifier(max_instructions=200_000).fit(*motifs(120, 0, 200, noise=0.3))
    assert quick.model_.members[0].layer.step == 1


def ramps(count, seed):
    """Sawteeth that rise or fall, which have one spectrum, at two sizes that are 10,000 times apart."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 4
    teeth = (np.arange(48) + rng.uniform(0, 12, (count, 1))) % 12 / 6 - 1 + rng.normal(0, 0.1, (count, 48))
    return teeth * np.array([1, -1, 1e-4, -1e-4])[labels, None] * rng.uniform(0.5, 2, (count, 1)), labels


def test_quiet_classes_are_told_apart_beside_loud_ones_and_never_left_to_integers(tmp_path):
    model = elmedge.ELMWindowClassifier(max_instructions=60_000).fit(*ramps(120, 0))
    assert model.score(*ramps(120, 1)) == 1
    windows = ramps(40, 2)[0][:, None]
    assert export_onnx(model.model_, tmp_path / "m.onnx", features=windows).parity.passed
    assert export_c(model.model_, tmp_path / "m.c", features=windows).arithmetic == "float"
    with pytest.raises(DataError, match="differ so much in size"):
        elmedge.export(model, tmp_path / "m.c", arithmetic="integer")
    elmedge.export(elmedge.ELMWindowClassifier(arithmetic="integer").fit(*ramps(120, 0)), tmp_path / "m.c")


def test_a_forecast_follows_a_walk_beyond_the_range_that_it_learned():
    def walks(count, seed, offset):
        rng = np.random.default_rng(seed)
        steps = rng.normal(0, 0.1, (count, 18))
        steps[:, 1:] += 0.8 * steps[:, :-1]
        levels = rng.normal(offset, 3, (count, 1)) + steps.cumsum(axis=1)
        return levels[:, :-1], levels[:, -1]

    model, (windows, truth) = elmedge.ELMWindowRegressor().fit(*walks(600, 0, 0)), walks(600, 1, 12)
    assert np.std(model.predict(windows) - truth) < 0.9 * np.std(windows[:, -1] - truth)
    assert abs(np.mean(model.predict(windows) - truth)) < 0.05


@pytest.mark.parametrize("arithmetic", ["float", "integer"])
def test_filters_of_format_2_still_export(arithmetic, tmp_path):
    model, rng = window_model(length=50), np.random.default_rng(0)
    drawn = model.members[0].layer
    knots = np.column_stack([rng.normal(size=(20, 4)), drawn.knots[:, 2]])
    old = Filters(drawn.taps, drawn.gains, drawn.dilations, np.sign(drawn.channels) * [1, 2, 3], knots, peaks=1)
    model = replace(model, members=(Member(old, Linear.of(rng.normal(size=(101, 3)) / 5)), *model.members[1:]))
    assert export_c(model, tmp_path / "m.c", arithmetic=arithmetic).parity.passed
    assert export_onnx(model, tmp_path / "m.onnx").parity.passed
