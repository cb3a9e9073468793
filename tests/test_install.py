"""The distributions, installed afresh and used from another folder."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.training.data import pumps

pytestmark = pytest.mark.install
ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def new_environment(folder, python=sys.executable):
    run(python, "-m", "venv", "env", cwd=folder)
    return folder / "env" / "bin"


def run_the_main_job(tools, folder):
    frame, state = pumps()
    frame.assign(state=state).to_csv(folder / "pumps.csv", index=False)
    run(tools / "elmedge", "train", "pumps.csv", "--target", "state", "-o", "m.elm", cwd=folder)
    for output in ("m.onnx", "m.c"):
        run(tools / "elmedge", "export", "m.elm", "-o", output, cwd=folder)
    predictions = run(tools / "elmedge", "predict", "m.onnx", "pumps.csv", cwd=folder)
    assert (state == [line.partition(",")[0] for line in predictions.splitlines()[1:]]).mean() > 0.95
    return predictions


def test_the_wheel_the_git_url_and_the_runtime_alone(tmp_path):
    trainer, device = tmp_path / "trainer", tmp_path / "device"
    trainer.mkdir()
    device.mkdir()
    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT, cwd=trainer)  # The wheel is built from the sdist.
    tools = new_environment(trainer)
    run(tools / "pip", "install", "--no-compile", *(trainer / "dist").glob("*.whl"), cwd=trainer)
    run_the_main_job(tools, trainer)

    # Neither distribution may own a file of the other's.
    run(tools / "pip", "install", ROOT / "runtime", cwd=trainer)
    run(tools / "pip", "uninstall", "--yes", "elmedge", cwd=trainer)
    run(tools / "python", "-m", "elmedge_runtime", "verify", "m.onnx", cwd=trainer)
    run(tools / "pip", "install", f"git+{ROOT.as_uri()}", cwd=trainer)
    run(tools / "pip", "uninstall", "--yes", "elmedge-runtime", cwd=trainer)
    predictions = run_the_main_job(tools, trainer)

    tools = new_environment(device)
    run(tools / "pip", "install", ROOT / "runtime", cwd=device)
    installed = {package["name"] for package in json.loads(run(tools / "pip", "list", "--format=json", cwd=device))}
    assert {"elmedge-runtime", "numpy", "onnxruntime"} <= installed
    assert not installed & {"elmedge", "onnx", "pandas", "scipy", "scikit-learn", "click"}
    command = (tools / "python", "-m", "elmedge_runtime", "predict", trainer / "m.onnx", trainer / "pumps.csv")
    labels = [
        [line.partition(",")[0] for line in text.splitlines()] for text in (run(*command, cwd=device), predictions)
    ]
    assert labels[0] == labels[1]


def newest_minor_with_onnxruntime(folder):
    """onnxruntime has no source distribution, so nothing can be installed on a Python that it has no wheel for."""
    ask = sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "onnxruntime", "--python-version"
    minor = sys.version_info.minor
    while minor < 30 and not subprocess.run([*ask, f"3.{minor + 1}"], cwd=folder, capture_output=True).returncode:
        minor += 1
    return minor


@pytest.mark.skipif(
    not shutil.which("micromamba"), reason="micromamba, which fetches the newest Python, is not on PATH"
)
def test_the_newest_python_with_the_newest_dependencies(tmp_path):
    python = f"python<3.{newest_minor_with_onnxruntime(tmp_path) + 1}.0a0"
    channel = "--override-channels", "--channel", "conda-forge"
    run("micromamba", "create", "--yes", "--prefix", tmp_path / "python", *channel, python, cwd=tmp_path)
    tools = new_environment(tmp_path, tmp_path / "python" / "bin" / "python")
    run(tools / "pip", "install", "--no-compile", ROOT, "pytest", "hypothesis", "openpyxl", cwd=tmp_path)
    run_the_main_job(tools, tmp_path)
    run(tools / "elmedge", "compare", "pumps.csv", "--target", "state", "--splits", "2", cwd=tmp_path)
    tests = "tests/anomaly/test_estimator.py", "tests/sound/test_reading.py", "tests/signals/test_commands.py"
    run(tools / "python", "-m", "pytest", "-q", *tests, cwd=ROOT)


def test_the_declared_lower_bounds(tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tools, lowest = new_environment(tmp_path), [need.replace(">=", "==") for need in needs]
    run(tools / "pip", "install", "--no-compile", ROOT, *lowest, "pytest", "hypothesis", "openpyxl", cwd=tmp_path)
    run_the_main_job(tools, tmp_path)
    # The oldest Arrow cannot write the file that the test of string views reads.
    tests = "tests/cli", "tests/data", "tests/signals/test_commands.py", "tests/onnx_export/test_skl2onnx.py"
    run(tools / "python", "-m", "pytest", "-q", *tests, "-k", "not string_views", cwd=ROOT)
