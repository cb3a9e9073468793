"""Updated detectors on other ONNX runtimes, and learning on an emulated Cortex-M."""

import json

import numpy as np
import pytest

from elmedge.training import update_model
from elmedge_exporters.onnx.file import export_onnx
from elmedge_exporters.parity import measure_parity
from tests.anomaly.device import write_c
from tests.anomaly.machines import dataset, detector, mixed_detector, readings, vibrations, window_detector
from tests.devices.cortex_m import Subject
from tests.devices.trained import DEVICES, HERE, run_guest

pytestmark = pytest.mark.devices
SCORE_THEN_LEARN = """
#include "pump.c"
static pump_state state;
int subject(const float *features, float *score)
{
    if (!state.stamp) pump_init(&state);
    return pump_score(&state, features, score) < 0 || pump_learn(&state, features);
}
"""


@pytest.mark.parametrize(
    ("release", "engine", "inline"),
    [("oldest", "onnxruntime", False), ("newest", "onnxruntime", False), ("openvino", "openvino", True)],
)
def test_other_runtimes_give_the_same_scores(release, engine, inline, tmp_path):
    rows = np.column_stack([readings(150, 5, 4) + 1, np.arange(150) % 3])
    cases = {}
    for name, model, new in (("rows", mixed_detector(), rows), ("windows", window_detector(), vibrations(40, 5))):
        model = update_model(model, [dataset(new)]).model
        features = np.vstack([new[:10], model.synthetic(20)]).astype(np.float32).astype(float)
        export_onnx(model, tmp_path / f"{name}.onnx", inline=inline)
        (tmp_path / f"{name}.json").write_text(json.dumps({"type": "float32", "features": features.tolist()}))
        cases[name] = model, features
    answers = run_guest(DEVICES / release / "bin/python", HERE / "guests/bare.py", engine, tmp_path, "onnx", *cases)
    for name, (model, features) in cases.items():
        scores, labels = map(np.array, answers[name].values())  # By position: OpenVINO gives `score` a second name.
        assert measure_parity(model, features, scores, labels).passed


@pytest.mark.parametrize("core", ["M4F", "M3"])
def test_a_cortex_m_learns_as_python_does(core, tmp_path):
    model, rows = detector(readings(600, 0), updatable=True), (1.3 * readings(301, 1) - 4).astype(np.float32)
    write_c(model, tmp_path)
    (tmp_path / "subject.c").write_text(SCORE_THEN_LEARN)
    run = Subject(tmp_path / "subject.c", core).run(rows, 1)
    assert not run.statuses.any()
    for learned in (20, 150, 300):
        expected = update_model(model, [dataset(rows[:learned].astype(float))]).model(rows[learned:][:1])
        assert run.results[learned, 0] == pytest.approx(expected[0, 0], abs=1e-3)
