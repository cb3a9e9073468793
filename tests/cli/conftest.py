import pytest

from tests.cli.running import QUICK, run
from tests.data.samples import fans


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trained(_in_a_scratch_folder):
    """fans.csv and fans.elm in the working folder. Gives the table."""
    frame = fans(120)
    frame.to_csv("fans.csv", index=False)
    run(f"train fans.csv --target fault -o fans.elm {QUICK}")
    return frame
