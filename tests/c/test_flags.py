"""GCC's fastest flags change no answer. tests/devices/test_toolchains.py has more flags, and Clang."""

import pytest

from tests.c.loose_flags import assert_right_under


@pytest.mark.parametrize("export", ["dense", "window"])
def test_fast_math_changes_no_answer_and_hides_no_error(export):
    assert_right_under(["gcc", "-ffast-math"], export)
