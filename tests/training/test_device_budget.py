"""max_flash, max_instructions and max_ram. tests/devices holds their estimates to the real compiler."""

import re
from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge.nodes.selection import backward_order
from elmedge.search import dense
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime import DataError
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.device import Device
from tests.anomaly.machines import readings, vibrations
from tests.builders import random_model


def rings(rows=1500, seed=0):
    """Three classes in shells around a point, in 8 columns that mix 4 causes."""
    causes = np.random.default_rng(seed).normal(size=(rows, 4))
    x = causes @ np.random.default_rng(9).normal(size=(4, 8))
    return x, np.digitize(np.linalg.norm(causes, axis=1), [1.5, 2.1])


def cost(estimator, **options):
    return CCost(lower_for_c(estimator.model_, **options))(estimator.model_.members)


def waves():
    return np.vstack([vibrations(30, 0), vibrations(30, 1)[:, ::-1]]), np.arange(60) // 30


LIMITS = ["max_flash", "max_instructions", "max_ram"]
FITS = {
    "auto": lambda **limits: elmedge.ELMEnsembleClassifier(**limits).fit(*rings(150)),
    "members": lambda **limits: elmedge.ELMEnsembleClassifier(n_members=2, **limits).fit(*rings(150)),
    "published": lambda **limits: elmedge.ELMEnsembleClassifier("fi-elm", **limits).fit(*rings(150)),
    "amounts": lambda **limits: elmedge.ELMEnsembleRegressor(coverage=0.9, **limits).fit(*rings(150)),
    "windows": lambda **limits: elmedge.ELMWindowClassifier(**limits).fit(*waves()),
    "detector": lambda **limits: elmedge.ELMAnomalyDetector(updatable=True, **limits).fit(readings(400, 0)),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("kind", FITS)
def test_a_budget_that_cannot_be_met_gives_the_least_that_can(kind, limit):
    with pytest.raises(DataError, match="--" + limit.replace("_", "-")) as refusal:
        FITS[kind](**{limit: 100})
    least = int(re.search(r"possible (?:is|are) (\d+)", str(refusal.value))[1])
    assert cost(FITS[kind](**{limit: least}))[LIMITS.index(limit)] <= least
    with pytest.raises(DataError, match=f"{least}"):
        FITS[kind](**{limit: least - 1})


def test_all_three_budgets_hold_at_once_and_flash_for_either_arithmetic():
    fitted = FITS["auto"](max_size="9KB", max_flash="3KB", max_instructions=5000)
    assert len(build_onnx(fitted.model_)) <= 9 * 1024
    assert max(cost(fitted).flash_bytes, cost(fitted, arithmetic="integer").flash_bytes) <= 3 * 1024
    assert cost(fitted).instructions <= 5000


def test_few_instructions_choose_integers_and_export_follows(tmp_path):
    fitted = elmedge.ELMEnsembleClassifier(max_instructions=1500).fit(*rings())
    fitted.save(tmp_path / "m.elm")
    report = elmedge.export(elmedge.load(tmp_path / "m.elm"), tmp_path / "pump.c")
    assert (report.arithmetic, report.warnings) == ("integer", ())
    assert 1300 < report.instructions <= 1500
    assert fitted.score(*rings(seed=1)) > 0.85
    with pytest.warns(UserWarning, match="trained to fit in 1,500"):
        elmedge.export(fitted, tmp_path / "pump.c", arithmetic="float")
    pinned = elmedge.ELMEnsembleClassifier(max_instructions=1500, arithmetic="float").fit(*rings(400))
    assert cost(pinned, arithmetic="float").instructions <= 1500


def test_exchanging_nodes_beats_growing_them_once(monkeypatch):
    def loss():
        fitted = elmedge.ELMEnsembleClassifier(max_instructions=900, activation="relu").fit(*rings())
        x, y = rings(4000, seed=1)
        return -np.log(fitted.predict_proba(x)[np.arange(len(y)), y].clip(1e-6)).mean()

    exchanged = loss()
    monkeypatch.setattr(dense, "_MOST_EXCHANGES", 0)
    assert exchanged < 0.9 * loss()


def test_nodes_are_dropped_as_refitting_without_each_would_have_it():
    rng = np.random.default_rng(0)
    design = np.column_stack([rng.normal(size=(60, 7)) @ rng.normal(size=(7, 7)), np.ones(60)])
    targets, prices, kept, expected = rng.normal(size=(60, 2)), rng.uniform(1, 3, 7), list(range(8)), []

    def error(columns):
        return np.linalg.lstsq(design[:, columns], targets)[1].sum()

    for _ in range(4):
        expected.append(min(kept[:-1], key=lambda j: (error([i for i in kept if i != j]) - error(kept)) / prices[j]))
        kept.remove(expected[-1])
    beta = np.linalg.lstsq(design, targets)[0].T
    assert backward_order(np.array([design.T @ design] * 2), beta, prices, 4).tolist() == expected


def test_integer_arithmetic_needs_weights_that_may_be_rounded():
    with pytest.raises(ValueError, match="cannot be integer"):
        FITS["auto"](arithmetic="integer", updatable=True)


def test_ram_that_cannot_hold_floats_counts_on_int16_and_export_follows(tmp_path):
    windows, labels = waves()
    counts = np.rint(1000 * np.tile(windows, 5))
    roomy = elmedge.ELMWindowClassifier(max_ram="8KB", max_flash="12KB").fit(counts, labels)
    assert roomy.model_.device.input_type is None
    limit = counts[0].size * 4 + 500
    elmedge.ELMWindowClassifier(max_ram=limit, max_flash="12KB").fit(counts, labels).save(tmp_path / "pump.elm")
    report = elmedge.export(elmedge.load(tmp_path / "pump.elm"), tmp_path / "pump.c")
    assert (report.input_type, report.warnings) == ("int16", ())
    assert report.ram_bytes == max(report.stack_bytes.values()) + sum(report.caller_bytes.values()) <= limit
    with pytest.warns(UserWarning, match="bytes of RAM"):
        elmedge.export(elmedge.load(tmp_path / "pump.elm"), tmp_path / "pump.c", input_type="float")


def test_the_device_of_an_earlier_file_is_read_from_its_facts_of_training(tmp_path):
    facts = {"rows": 9, "device": {"max_flash": 4096, "arithmetic": "integer"}}
    save_model(replace(random_model(), training=facts), tmp_path / "old.elm")
    model = load_model(tmp_path / "old.elm")
    assert (model.device, model.training) == (Device("integer", max_flash=4096), {"rows": 9})
    assert lower_for_c(model).arithmetic == "integer"


def test_facts_of_any_length_give_way_to_a_size_budget():
    model = elmedge.ELMEnsembleClassifier(max_size="6KB", n_members=1).fit(*rings(400)).model_
    wordy = replace(model, training={**model.training, "validation": {"how": "x" * 7000}, "stale": True})
    assert len(build_onnx(wordy)) <= 6 * 1024
    assert b'"stale":true' in build_onnx(wordy)
    assert b'"solver"' in build_onnx(model)
