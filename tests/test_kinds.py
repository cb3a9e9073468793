"""Every kind of part through save, load, ONNX, C, parity and the size bound. A new kind adds a line to MODELS."""

from dataclasses import replace

import numpy as np
import pytest

from elmedge_exporters import registry
from elmedge_exporters.c.file import export_c
from elmedge_exporters.onnx.file import OnnxSize, export_onnx
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import Predictor
from elmedge_runtime.files.document import FORMAT_VERSION
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model import kinds
from elmedge_runtime.model.classes import Alarm, Classes
from elmedge_runtime.model.interval import Interval
from elmedge_runtime.serve.selftest import self_test
from tests.anomaly.machines import mixed_detector, window_detector
from tests.builders import random_model
from tests.c.cases import STRICT
from tests.rules.builders import with_rules
from tests.signals.models import forecaster, window_model
from tests.sound.models import sound_detector, sound_model, spotter_model

CLASSES, AMOUNTS = random_model(mixed=True), random_model(task="regression", outputs=2, mixed=True)
# On a prediction, a category, and a column with gaps.
INTERVAL = Interval(0.9, (1, 3, 7), (-0.5, 0.0, 20.0), (1.0, 1.0, 50.0), (0.5, -0.2, 0.3, 0.1, -0.6, 0.4, -1.0, -0.5))
MODELS = {
    "alarm": replace(CLASSES, head=Classes(alarm=Alarm(1, 0.25))),
    "clip-and-interval": replace(AMOUNTS, head=replace(AMOUNTS.head, clip=(98.0, 205.0), interval=INTERVAL)),
    "dense-classes": random_model(mixed=True, calibrated=True, activations=("tanh", "sigmoid", "relu")),
    "dense-amounts": random_model(task="regression", outputs=2),
    "window-classes": window_model(),
    "window-amounts": window_model(channels=1, length=64, task="regression"),
    "rules-classes": with_rules(random_model(mixed=True, calibrated=True), depths=(3, 5)),
    "rules-amounts": with_rules(random_model(task="regression", outputs=1), depths=(8,)),
    "mixtures-rows": mixed_detector(),
    "mixtures-windows": window_detector(),
    "forecast": forecaster(),
    "sound-classes": sound_model(),
    "ordered-parts": spotter_model(),
    "mixtures-sound": sound_detector(),
}


def test_every_kind_has_an_emitter_and_a_model_here():
    models = MODELS.values()
    pairs = {(member.layer.kind, member.readout.kind) for model in models for member in model.members}
    assert {model.front.kind for model in models} == set(kinds.FRONTS) == set(registry.FRONTS)
    assert {model.head.kind for model in models} == set(kinds.HEADS) == set(registry.HEADS)
    assert {*kinds.LAYERS, *kinds.SOUND_LAYERS} == {*registry.LAYERS, *registry.FUSED}
    assert tuple(map(set, zip(*pairs, strict=True))) == ({*kinds.LAYERS, *kinds.SOUND_LAYERS}, set(kinds.READOUTS))


def precisions(model):
    return ["float32", "float16", "int8"] if model.members[0].readout.roundable else ["float32"]


@pytest.mark.parametrize(("name", "precision"), [(name, p) for name in MODELS for p in precisions(MODELS[name])])
def test_a_kind_is_saved_loaded_and_exported(name, precision, tmp_path, monkeypatch):
    model = round_weights(MODELS[name], precision)
    rows = model.synthetic(50, seed=3)
    save_model(model, tmp_path / "m.elm")
    loaded = load_model(tmp_path / "m.elm")
    np.testing.assert_array_equal(loaded(rows), model(rows))

    monkeypatch.setenv("CC", " ".join(["gcc", "-O2" if precision == "float32" else "-O0", *STRICT]))
    onnx, c = export_onnx(loaded, tmp_path / "m.onnx", features=rows), export_c(loaded, tmp_path / "m.c", features=rows)
    assert (onnx.parity.passed, c.parity.passed) == (True, True)
    for file in ("m.elm", "m.onnx"):
        predictor = Predictor(tmp_path / file)
        assert self_test(predictor).passed
        assert predictor.document["format_version"] == FORMAT_VERSION

    size = OnnxSize(replace(model, members=()))
    assert 0 <= size.frame + sum(map(size.member, model.members)) - onnx.size < 600
