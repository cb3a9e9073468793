"""The .zip library, built by Arduino's builder for an emulated ATmega328P, and by CMake."""

import subprocess
import zipfile

import numpy as np
import pytest

import elmedge
from elmedge_exporters.c_text import braced, number_literals
from elmedge_exporters.lowering import lower_for_c
from tests.anomaly.machines import detector, readings
from tests.c.cases import CASES, INTEGER_CASES
from tests.devices.avr import run_sketch
from tests.signals.models import window_model
from tests.test_kinds import MODELS
from tests.training.test_device_budget import rings

pytestmark = pytest.mark.devices
SMALL_WINDOW = window_model(channels=1, length=24)
FIXED = """
#include <pump.h>
const float rows[][PUMP_N_FEATURES] PROGMEM = ROWS;
void setup() { Serial.begin(115200); }
void loop()
{
    for (unsigned row = 0; row < sizeof rows / sizeof *rows; row++) {
        float features[PUMP_N_FEATURES];
        int32_t scores[PUMP_N_CLASSES];
        memcpy_P(features, rows[row], sizeof features);
        pump_predict_fixed(features, scores);
        for (int32_t score : scores) Serial.println(score);
    }
    delay(1);
}
"""


def middle_row(model):
    middles = [(c.low + c.high) / 2 if c.kind == "numeric" else 0 for c in model.schema.columns]
    return np.broadcast_to(middles, model.schema.shape[::-1]).T[None]


def assert_example_output(lines, model):
    assert lines[0] == "self-test passed"
    assert lines[1].startswith("answer ")
    results = np.array(lines[1].rpartition(":")[2].split(), float)
    np.testing.assert_allclose(results, model(middle_row(model))[0], atol=2e-4 * model.head.units.max())


def test_a_model_of_8_kb_runs_on_an_uno_with_its_weights_in_flash(tmp_path):
    model = elmedge.ELMEnsembleClassifier(max_flash="8KB", n_members=1, n_hidden=300).fit(*rings()).model_
    report = elmedge.export(model, tmp_path / "pump.zip")
    sketch = run_sketch(tmp_path / "pump.zip")
    assert_example_output(sketch.lines, model)
    assert 6 * 1024 < report.flash_bytes <= 8 * 1024
    assert sketch.ram < 400


@pytest.mark.parametrize(
    "make",
    [
        lambda: CASES["choquet-float16"],
        lambda: MODELS["rules-classes"],
        lambda: MODELS["clip-and-interval"],
        lambda: SMALL_WINDOW,
        lambda: detector(readings(200, 0, 3), updatable=True, max_flash=12_000),
    ],
    ids=["float16", "rules", "amounts", "window", "detector"],
)
def test_every_kind_runs_on_an_uno(make, tmp_path):
    elmedge.export(model := make(), tmp_path / "pump.zip")
    sketch = run_sketch(tmp_path / "pump.zip")
    assert_example_output(sketch.lines, lower_for_c(model).reference)
    assert sketch.ram < 500


@pytest.mark.parametrize(
    "model", [INTEGER_CASES["sparse"], INTEGER_CASES["rules"], SMALL_WINDOW], ids=["dense", "rules", "window"]
)
def test_integers_are_the_same_with_an_int_of_16_bits(model, tmp_path):
    elmedge.export(model, tmp_path / "pump.zip", arithmetic="integer")
    rows = model.synthetic(12, seed=1)[:12].astype(np.float32)
    table = braced(braced(number_literals(row.ravel())) for row in rows)
    sketch = run_sketch(tmp_path / "pump.zip", FIXED.replace("ROWS", table))
    expected = lower_for_c(model, arithmetic="integer").reference.fused(rows)
    assert list(map(int, sketch.lines)) == expected.ravel().tolist()


def test_doubles_do_not_compile_where_they_are_floats(tmp_path):
    elmedge.export(CASES["double-in"], tmp_path / "pump.zip")
    with pytest.raises(AssertionError, match="double_must_have_64_bits"):
        run_sketch(tmp_path / "pump.zip")


def test_cmake_builds_it_alone_and_as_a_subdirectory(tmp_path):
    elmedge.export(CASES["choquet"], tmp_path / "pump.zip")
    with zipfile.ZipFile(tmp_path / "pump.zip") as archive:
        archive.extractall(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(firmware C)\nadd_subdirectory(pump)\n"
        "add_executable(firmware pump/extras/predict.c)\ntarget_link_libraries(firmware PRIVATE pump)\n"
    )
    for source, program in ((tmp_path / "pump", "pump_example"), (tmp_path, "firmware")):
        build = tmp_path / f"build-{program}"
        subprocess.run(["cmake", "-S", source, "-B", build], check=True, capture_output=True)
        subprocess.run(["cmake", "--build", build], check=True, capture_output=True)
        printed = subprocess.run([build / program], check=True, capture_output=True, text=True).stdout
        assert_example_output(printed.splitlines(), CASES["choquet"])
