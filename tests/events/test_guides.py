"""The guides' commands and firmware, run as they are written, on made-up captures."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import run
from tests.events.wand import GESTURES, WINDOW, frame, log, rest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(guide, model, samples):
    """What the commands printed, and the rows from 1 at which the firmware's `on_sample` returned 1."""
    text = (DOCS / guide).read_text("utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    printed = "".join(run(line.removeprefix("elmedge ")).stdout for line in lines)
    Path("firmware.c").write_text(re.search(r"```c\n(.*?)```", text, re.S)[1])
    command = ["gcc", "-Wall", "-Werror", "-shared", "-fPIC", "firmware.c", f"{model}.c", "-lm", "-o", "firmware.so"]
    subprocess.run(command, check=True)
    firmware = ctypes.CDLL(str(Path("firmware.so").resolve()))
    firmware.begin()
    return printed, [row for row, sample in enumerate(samples, 1) if firmware.on_sample(*map(ctypes.c_float, sample))]


def test_the_gesture_wand():
    for seed, (folder, count) in enumerate([("takes", 12), ("later", 4)]):
        Path(folder).mkdir()
        for name in GESTURES:
            log(count, seed, [name])[0][[*"xyz"]].to_csv(f"{folder}/{name}.csv", index=False)
        frame(rest(900, np.random.default_rng(seed)), "")[[*"xyz"]].to_csv(f"{folder}/idle.csv", index=False)
    stream, truth = log(9, seed=3)
    printed, rows = follow("guide-wand.md", "wand", stream[[*"xyz"]].to_numpy())
    assert "Events: 12 found, 0 missed, and 0 false" in printed
    flicks = [(first, last) for name, first, last in truth if name == "flick"]
    assert all(first < row <= last + WINDOW for row, (first, last) in zip(rows, flicks, strict=True))
    assert all(f">{name}</text>" in Path("wand.html").read_text("utf-8") for name in ("x", "z", "flick", "twist"))


def test_the_machine_monitor():
    rng, rows = np.random.default_rng(0), np.arange(8_000)

    def machine(rattle):
        turns = 0.5 * rows[:, None] + rng.uniform(0, 6) + [0, 1.5, 3]
        samples = np.sin(turns) + rattle[:, None] * np.sin(4.1 * turns) + rng.normal(0, 0.1, turns.shape)
        return pd.DataFrame(samples, columns=[*"xyz"]).round(3).assign(time_ms=10 * rows)

    for name in ("healthy", "later"):
        machine(0 * rows).to_csv(f"{name}.csv", index=False)
    loose = (rows >= 5_000) & (rows < 6_000)
    (faults := machine(0.5 * loose)).assign(state=np.where(loose, "loose", "ok")).to_csv("faults.csv", index=False)
    printed, (alarm,) = follow("guide-monitor.md", "pump", faults[[*"xyz"]].to_numpy())
    assert "Alarms: 0 false in 80 s" in printed
    assert "Alarms: 1 found, 0 missed, and 0 false" in printed
    assert 5_000 < alarm < 5_300
