import shutil
from contextlib import chdir

import pytest

from tests.cli.running import QUICK, run
from tests.data.samples import fans


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def _trained_once(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("fans")):
        fans(120).to_csv("fans.csv", index=False)
        run(f"train fans.csv --target fault -o fans.elm {QUICK}")
    return folder


@pytest.fixture
def trained(_trained_once, _in_a_scratch_folder):
    """fans.csv and fans.elm in the working folder. Gives the table."""
    shutil.copytree(_trained_once, ".", dirs_exist_ok=True)
    return fans(120)
