"""The .zip library, built by Arduino's builder for an emulated Uno and Mega, and by CMake."""

import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.writing.c_text import braced, number_literals
from tests.anomaly.machines import detector, readings
from tests.builders import random_model
from tests.c.cases import CASES, INTEGER_CASES
from tests.c.test_export import call
from tests.devices.avr import run_sketch
from tests.signals.logs import gestures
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


def run_example(model, folder, board="uno"):
    """Predict, on a sensor that gives the middle row."""
    values = number_literals(middle_row(model).reshape(len(model.schema.columns), -1)[:, 0].astype(np.float32))
    return run_sketch(
        folder / "pump.zip", board=board, sensor="".join(f"sample[{i}] = {v};" for i, v in enumerate(values))
    )


def assert_example_output(lines, model):
    assert lines[0] == "self-test passed"
    assert lines[1].startswith("answer ")
    results = np.array(lines[1].rpartition(":")[2].split(), float)
    np.testing.assert_allclose(results, model(middle_row(model))[0], atol=2e-4 * model.head.units.max())


def test_a_model_of_8_kb_runs_on_an_uno_with_its_weights_in_flash(tmp_path):
    model = elmedge.ELMEnsembleClassifier(max_flash="8KB", n_members=1, n_hidden=300).fit(*rings()).model_
    report = elmedge.export(model, tmp_path / "pump.zip")
    sketch = run_example(model, tmp_path)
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
    sketch = run_example(model, tmp_path)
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


@pytest.mark.parametrize("options", [{}, {"input_type": "int16", "arithmetic": "integer"}], ids=["float", "integer"])
def test_a_three_channel_gesture_model_runs_on_an_uno(options, tmp_path):
    windows, labels = gestures(60)
    windows = np.stack([windows[:, 0], windows[:, 1], windows[:, 0] - windows[:, 1]], axis=1)
    counts = np.rint(1000 * np.repeat(windows, 3, axis=2)[..., :50])
    model = elmedge.ELMWindowClassifier(max_flash="16KB").fit(counts, labels).model_
    assert model.schema.shape == (3, 50)
    report = elmedge.export(model, tmp_path / "pump.zip", **options)
    sketch, lowered = run_example(model, tmp_path), lower_for_c(model, **options)
    assert_example_output(sketch.lines, lowered.reference)
    assert sketch.ram + max(report.stack_bytes.values()) < 2048


@pytest.mark.parametrize("teachable", [None, 1])
def test_the_listening_example_hears_a_motion_on_an_uno(teachable, tmp_path):
    classifier = elmedge.ELMWindowClassifier(background="slow", teachable=teachable, max_flash="18KB")
    model = classifier.fit(*gestures(90)).model_
    # An Uno's floats keep up with no more than this. Its timer takes the samples that come during an answer.
    elmedge.export(
        replace(model, schema=replace(model.schema, window=replace(model.schema.window, rate=4.0))),
        tmp_path / "pump.zip",
    )
    sensor = (
        "static int t; t++; const float turns = t * (t < 60 ? 0.25f : 0.9f);\n"
        "sample[0] = sin(turns) + random(-17, 18) / 100.0f;"
        "sample[1] = 9.8f + cos(turns) / 2 + random(-17, 18) / 100.0f;"
    )
    passed, event = run_sketch(tmp_path / "pump.zip", example="Listen", sensor=sensor).lines
    assert passed == "self-test passed"
    assert event.startswith("event 1 fast: ")


def test_a_model_too_large_for_an_avr_does_not_build_and_one_just_small_enough_runs(tmp_path):
    for nodes, reason in (((300,) * 3, "an AVR can read 60,000"), ((420,), "at most 32,767")):
        elmedge.export(random_model(numeric=20, nodes=nodes), tmp_path / "pump.zip")
        with pytest.raises(AssertionError, match=reason):
            run_sketch(tmp_path / "pump.zip", board="mega")
    report = elmedge.export(model := random_model(numeric=20, nodes=(300, 300)), tmp_path / "pump.zip")
    assert report.flash_bytes > 58_000
    assert_example_output(run_example(model, tmp_path, "mega").lines, model)


def test_after_retraining_the_builder_takes_the_new_model(tmp_path):
    for seed in (0, 1):
        elmedge.export(model := random_model(seed=seed), tmp_path / "pump.zip")
        assert_example_output(run_example(model, tmp_path).lines, model)


def test_doubles_do_not_compile_where_they_are_floats(tmp_path):
    elmedge.export(CASES["double-in"], tmp_path / "pump.zip")
    with pytest.raises(AssertionError, match="double_must_have_64_bits"):
        run_sketch(tmp_path / "pump.zip")


@pytest.mark.parametrize("name", ["dense-classes", "window-classes", "mixtures-windows"])
def test_cmake_builds_it_alone_and_as_a_subdirectory(name, tmp_path):
    elmedge.export(MODELS[name], tmp_path / "pump.zip")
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
        assert_example_output(printed.splitlines(), MODELS[name])


# Neither SDK is in Debian. These stand in for the commands that their manuals give a module or a component.
CROSS = """
cmake_minimum_required(VERSION 3.13)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(firmware C)
add_library(app STATIC pump/extras/predict.c)
set(CPU -mcpu=cortex-m4 -mthumb)
"""
ZEPHYR = """
add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE ${CPU})
target_link_libraries(app PRIVATE zephyr_interface)
macro(zephyr_library_named name)
    set(ZEPHYR_CURRENT_LIBRARY ${name})
    add_library(${name} STATIC "")
    target_link_libraries(${name} PUBLIC zephyr_interface)
endmacro()
function(zephyr_library_sources)
    target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()
function(zephyr_include_directories folder)
    target_include_directories(zephyr_interface INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
endfunction()
"""
SDKS = {
    "zephyr-module": ZEPHYR + "set(CONFIG_ELMEDGE_PUMP y)\nadd_subdirectory(pump/zephyr)\n",
    "zephyr-subdirectory": ZEPHYR + "add_subdirectory(pump)\ntarget_link_libraries(app PRIVATE pump)\n",
    "esp-idf": """
set(ESP_PLATFORM 1)
function(idf_component_register)
    cmake_parse_arguments(_ "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
    add_library(__idf_pump STATIC ${__SRCS})
    target_include_directories(__idf_pump PUBLIC ${__INCLUDE_DIRS})
    target_compile_options(__idf_pump PUBLIC ${CPU})
endfunction()
add_subdirectory(pump)
target_link_libraries(app PRIVATE __idf_pump)
""",
}


@pytest.mark.parametrize("sdk", SDKS)
def test_under_a_mock_of_an_sdk_it_is_built_for_that_sdks_processor(sdk, tmp_path):
    elmedge.export(CASES["choquet"], tmp_path / "pump.zip")
    call("unzip", "pump.zip", cwd=tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(CROSS + SDKS[sdk])
    call("cmake", "-S", ".", "-B", "build", cwd=tmp_path)
    call("cmake", "--build", "build", cwd=tmp_path)
    (compiled,) = tmp_path.glob("build/**/pump.c.obj")
    assert b"Tag_CPU_arch: v7E-M" in call("arm-none-eabi-readelf", "-A", compiled, cwd=tmp_path)


def test_esp_idf_can_read_the_component_as_a_script(tmp_path):
    """It does so first, to learn what a component requires, and there `project` would be an error."""
    elmedge.export(CASES["choquet"], tmp_path / "pump.zip")
    call("unzip", "pump.zip", cwd=tmp_path)
    script = "set(ESP_PLATFORM 1)\nmacro(idf_component_register)\nmessage(STATUS registered)\nendmacro()\n"
    (tmp_path / "expand.cmake").write_text(script + "include(pump/CMakeLists.txt)\n")
    assert b"registered" in call("cmake", "-P", "expand.cmake", cwd=tmp_path)
