"""Replacing a file keeps all but its contents."""

import os
import sys

import pytest

from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.elm import save_model
from tests.builders import random_model

as_root = pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture
def services_file(tmp_path):
    path = tmp_path / "m.elm"
    path.write_bytes(b"old")
    os.chown(path, 4321, 8765)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    return path


@as_root
def test_the_owner_group_and_mode_stay(services_file):
    with atomic_write(services_file) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o640
        file.write(b"new")
    found = services_file.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777, found.st_mtime > 0) == (4321, 8765, 0o640, True)


@as_root
def test_an_owner_that_cannot_be_kept_draws_a_warning(services_file, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    with pytest.warns(UserWarning, match="cannot keep its group and owner"), atomic_write(services_file) as file:
        file.write(b"new")
    assert services_file.read_bytes() == b"new"


@pytest.mark.parametrize("name", ["軸" * 83 + ".elm", "x" + "𝛌" * 62 + ".elm"])
def test_the_longest_name_can_be_written(tmp_path, name):
    with atomic_write(tmp_path / name) as file:
        file.write(b"new")
    assert os.listdir(tmp_path) == [name]


def test_windows_writes_the_same_bytes(tmp_path, monkeypatch):
    save_model(random_model(), tmp_path / "here")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        save_model(random_model(), tmp_path / "there")
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
