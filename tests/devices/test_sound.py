"""A stream of sound on an emulated Cortex-M4F: its answers, and the estimates that budgets rest on."""

import numpy as np
import pytest

from tests.devices.cortex_m import AS_ARDUINO
from tests.devices.costed import alone, stated_and_measured_memory, write_c
from tests.devices.hearing import hear
from tests.sound.models import sound_detector, sound_model, spotter_model
from tests.sound.test_streams import expected, recording

pytestmark = pytest.mark.devices
CASES = {
    "keywords": lambda: alone(sound_model(16_000, 16_000, fields=(130, 1)), 0),
    "few-fields": lambda: alone(sound_model(fields=(1, 5)), 1),
    "bands": lambda: alone(sound_model(16_000, 8_000), 2),
    "every-layer": lambda: sound_model(8_000, 6_880, stride=1_600, fields=(60, 90)),
    "every-frame": lambda: sound_model(stride=160),
    "44-khz": lambda: sound_model(44_100, 13_000),
    "detector": sound_detector,
    "wake-word": lambda: alone(spotter_model(16_000, 27_000, units=360, parts=(12,)), 0),
    "small-commands": lambda: alone(spotter_model(8_000, 9_000, 1_600, units=40, parts=(7, 6, 9)), 0),
}


def figures(model, folder):
    """Pairs of an estimate and its measurement, by name."""
    _, code = write_c(model, folder)
    samples = recording(round(model.schema.window.rate))
    heard = hear(folder / "pump.c", model.schema, samples)
    answers = expected(model, samples / 32768)[: len(heard.answers)]
    np.testing.assert_allclose(heard.answers, answers, rtol=1e-4, atol=1e-4)
    stated, measured = stated_and_measured_memory(model, folder)
    assert stated.stacks["push_block"] >= heard.run.stack
    assert all(stated.stacks[name] >= stack for name, stack in measured.stacks.items()), (stated, measured)
    assert max(stated.stacks.values()) <= 2560
    return {
        "flash": (code.cost.flash_bytes, heard.flash),
        "instructions": (code.cost.instructions, heard.run.instructions.max()),
        "stream": (stated.owned["stream"], heard.stream_bytes),
        "ram": (stated.total, measured.total),
    }


@pytest.mark.parametrize("case", CASES)
def test_a_stream_is_right_and_its_estimates_are_upper_bounds_within_a_quarter(case, tmp_path):
    for name, (estimate, measured) in figures(CASES[case](), tmp_path).items():
        assert measured <= estimate <= 1.25 * measured, name


def test_at_os_with_no_pragma_to_unroll_it_takes_at_most_1_3_times_the_stated_instructions(tmp_path):
    _, code = write_c(model := CASES["every-layer"](), tmp_path)
    heard = hear(tmp_path / "pump.c", model.schema, recording(8_000), AS_ARDUINO)
    assert heard.run.instructions.max() <= 1.3 * code.cost.instructions
