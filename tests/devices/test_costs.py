"""The estimates behind --max-flash and --max-instructions, against the real compiler and an emulated Cortex-M4F."""

import pytest

import elmedge
from tests.devices.costed import COSTED, DETECTORS, estimated_and_measured
from tests.training.test_device_budget import rings

pytestmark = pytest.mark.devices
FORMS = [("float32", "float"), ("float16", "float"), ("int8", "float"), ("int8", "integer")]


def assert_tight_bounds(estimated, measured):
    for estimate, figure in zip(estimated, measured, strict=True):
        assert figure <= estimate <= 1.25 * figure, (estimated, measured)


@pytest.mark.parametrize(("precision", "arithmetic"), FORMS)
@pytest.mark.parametrize("case", COSTED)
def test_estimates_are_upper_bounds_within_a_quarter(case, precision, arithmetic, tmp_path):
    assert_tight_bounds(*estimated_and_measured(COSTED[case](), tmp_path, precision, arithmetic))


@pytest.mark.parametrize("case", DETECTORS)
def test_so_are_those_of_detectors(case, tmp_path):
    assert_tight_bounds(*estimated_and_measured(DETECTORS[case](), tmp_path))


@pytest.mark.parametrize(("flash", "instructions"), [(4096, 1500), (3000, 100_000), (65_536, 4000)])
def test_a_trained_model_keeps_to_its_budget(flash, instructions, tmp_path):
    model = elmedge.ELMEnsembleClassifier(max_flash=flash, max_instructions=instructions).fit(*rings()).model_
    _, measured = estimated_and_measured(model, tmp_path)
    assert measured[0] <= flash
    assert measured[1] <= instructions
