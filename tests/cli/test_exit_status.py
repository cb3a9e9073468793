"""The exit status says whether the file was written, whatever becomes of the command's own output."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import PROGRAM, QUICK, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and /dev/full")
DEVICE = [sys.executable, "-m", "elmedge_runtime"]


def status(command, fate):
    """Run with both streams on a pipe that nobody reads, on a full disk, or closed."""
    if fate == "closed":
        return subprocess.run(command, preexec_fn=lambda: (os.close(1), os.close(2))).returncode
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe, open("/dev/full", "wb") as full:
        stream = pipe if fate == "unread" else full
        return subprocess.run(command, stdout=stream, stderr=stream).returncode


@pytest.mark.parametrize(
    ("line", "fate"),
    [
        (f"train fans.csv --target fault {QUICK} -o out.elm", "unread"),
        ("update old.elm fans.csv -o out.elm", "full"),
        ("update old.elm fans.csv -o out.elm", "closed"),
        ("export old.elm --json -o out.onnx", "unread"),
    ],
)
def test_a_file_is_written_and_the_status_is_0(trained, line, fate):
    run(f"train fans.csv --target fault {QUICK} --updatable -o old.elm")
    output = Path(line.split()[-1])
    assert status([*PROGRAM, *line.split()], fate) == 0
    written = output.read_bytes()
    run(line)
    assert written == output.read_bytes()


@pytest.mark.parametrize("fate", ["unread", "full", "closed"])
def test_the_same_holds_on_a_device(trained, fate):
    trained.assign(heat="n/a").to_csv("gaps.csv", index=False)
    assert status([*DEVICE, "predict", "fans.elm", "gaps.csv", "-o", "out.csv"], fate) == 0
    assert len(Path("out.csv").read_text().splitlines()) == 1 + len(trained)
    assert status([*DEVICE, "verify", "fans.elm"], fate) == (fate == "full")


def test_a_result_that_could_not_be_stored_is_a_failure(trained):
    assert status([*PROGRAM, "inspect", "fans.elm"], "full") == 1
