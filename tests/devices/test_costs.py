"""The estimates of flash, instructions and RAM, against the real compiler and an emulated Cortex-M4F."""

import numpy as np
import pytest

import elmedge
from tests.c.test_export import call
from tests.devices.cortex_m import AS_ARDUINO, CORES, exported_subject
from tests.devices.costed import estimated_and_measured, every_case, stated_and_measured_memory, unseen_case, write_c
from tests.signals.models import window_model
from tests.training.test_device_budget import rings

pytestmark = pytest.mark.devices
CASES = every_case()
NO_FPU_BYTES = 160
"""What the header says to allow for a core with no FPU."""


def assert_tight_bounds(estimated, measured):
    for estimate, figure in zip(estimated, measured, strict=True):
        assert figure <= estimate <= 1.25 * figure, (estimated, measured)


@pytest.mark.parametrize("case", CASES)
def test_estimates_are_upper_bounds_within_a_quarter(case, tmp_path):
    make, options = CASES[case]
    estimated, measured = estimated_and_measured(model := make(), tmp_path, *options)
    if model.teaching:
        # Its instructions are those of `classify`, and `predict`, which is measured here, is a part of that.
        assert measured[1] <= estimated[1]
        estimated, measured = estimated[:1], measured[:1]
    assert_tight_bounds(estimated, measured)


@pytest.mark.parametrize(
    "case", ["26-classes int8", "26-classes integer", "rules-6 int8", "window int8", "window integer"]
)
def test_at_os_with_no_pragma_to_unroll_it_takes_at_most_1_3_times_the_stated_instructions(case, tmp_path):
    make, options = CASES[case]
    estimated, measured = estimated_and_measured(make(), tmp_path, *options, flags=AS_ARDUINO)
    assert measured[1] <= 1.3 * estimated[1]


@pytest.mark.parametrize("case", ["window int8", "window integer", "small integer"])
def test_one_macro_leaves_out_all_assembly(case, tmp_path):
    make, options = CASES[case]
    write_c(make(), tmp_path, *options)
    for macros in ([], ["-DELMEDGE_NO_ASSEMBLY"]):
        text = call("arm-none-eabi-gcc", *CORES["M4F"][1], "-O2", *macros, "-E", "pump.c", cwd=tmp_path).decode()
        assert ("__asm__" in text.partition("typedef float feature_type")[2]) != bool(macros)
    plain = exported_subject(tmp_path / "pump.c", flags=["-O2", *macros], function="self_test")
    assert plain.run(np.zeros((1, 1), np.float32), 1).statuses == [0]


@pytest.mark.parametrize("seed", range(12))
def test_the_estimates_hold_for_random_models_that_they_were_not_fitted_to(seed, tmp_path):
    model, options = unseen_case(seed)
    assert_tight_bounds(*estimated_and_measured(model, tmp_path, *options))
    stated, measured = stated_and_measured_memory(model, tmp_path, *options)
    assert measured.total <= stated.total <= 1.25 * measured.total


@pytest.mark.parametrize("case", [case for case in CASES if not case.endswith("float16")])
def test_the_stated_ram_holds_for_every_function_and_is_within_a_quarter(case, tmp_path):
    make, options = CASES[case]
    stated, measured = stated_and_measured_memory(make(), tmp_path, *options)
    assert {name: stack for name, stack in measured.stacks.items() if stack > stated.stacks[name]} == {}
    assert measured.owned == stated.owned
    assert stated.total <= 1.25 * measured.total


@pytest.mark.parametrize(("core", "level", "allowed"), [("M4F", "-Os", 0), ("M0", "-O2", NO_FPU_BYTES)])
@pytest.mark.parametrize("case", ["mixed int8", "doubles float32", "window integer", "detector-rows"])
def test_the_stated_stacks_hold_for_other_builds(case, core, level, allowed, tmp_path):
    make, options = CASES[case]
    stated, measured = stated_and_measured_memory(make(), tmp_path, *options, core=core, flags=[level])
    assert {name: stack for name, stack in measured.stacks.items() if stack > stated.stacks[name] + allowed} == {}


@pytest.mark.parametrize("arithmetic", ["float", "integer"])
@pytest.mark.parametrize(("channels", "length"), [(3, 50), (6, 256), (1, 176), (1, 200), (1, 290), (1, 1024), (2, 512)])
def test_with_int16_a_stream_and_its_stack_take_4_bytes_a_sample_and_1_kb(channels, length, arithmetic, tmp_path):
    model = window_model(channels, length, stride=length)
    _, measured = stated_and_measured_memory(model, tmp_path, "int8", arithmetic, "int16")
    assert measured.owned["stream"] + max(measured.stacks.values()) <= 4 * channels * length + 1024
    assert max(measured.stacks.values()) < 3072


@pytest.mark.parametrize(("flash", "instructions"), [(4096, 1500), (3000, 100_000), (65_536, 4000)])
def test_a_trained_model_keeps_to_its_budget(flash, instructions, tmp_path):
    model = elmedge.ELMEnsembleClassifier(max_flash=flash, max_instructions=instructions).fit(*rings()).model_
    _, measured = estimated_and_measured(model, tmp_path)
    assert measured[0] <= flash
    assert measured[1] <= instructions
