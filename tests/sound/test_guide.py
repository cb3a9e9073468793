"""The wake word's guide, run as it is written on made-up sound."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from elmedge.search import spotting
from tests.c.cases import STRICT
from tests.cli.running import run
from tests.sound.sounds import WAKE, said_again, talk, write

GUIDE = (Path(__file__).parents[2] / "docs/wake-word.md").read_text("utf-8")
SAID = [WAKE[::-1], WAKE, ("flat", "up", "up"), WAKE, WAKE, ("down", "down", "flat")]
BOARD = """
#include <stdio.h>

static long heard;

size_t read_microphone(int16_t *samples, size_t most)
{
    const size_t count = fread(samples, sizeof *samples, most, stdin);
    heard += (long)count;
    return count;
}

void wake_up(float confidence)
{
    printf("%ld %f\\n", heard, (double)confidence);
}

int main(void)
{
    keep_listening();
    static wake_stream stream;
    return wake_self_test(&stream);
}
"""


def record(folder, people, seconds, rng):
    """As `record` leaves them: many words to a file."""
    for person in range(people):
        write(f"{folder}/wake/person{person}_1.wav", said_again(WAKE, 4, rng).ravel())
    write(f"{folder}/other/show_1.wav", talk(seconds, rng))


def test_python_the_pipe_and_the_firmware_hear_each_wake_word_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spotting, "_USUAL_WEIGHTS", 5_760)
    monkeypatch.setattr(spotting, "_COPIES", 600)
    rng = np.random.default_rng(0)
    record("clips", 3, 115, rng)
    record("new", 1, 10, rng)
    evening = np.rint(np.concatenate([said_again(said, 1, rng)[0] for said in SAID]) * 32768).astype("<i2")
    write("evening.wav", evening)

    lines = [line for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.S) for line in block.splitlines()]
    outputs = {line.split()[1]: run(line.removeprefix("elmedge ")).stdout for line in lines}
    assert "bring 58 more minutes of background" in " ".join(outputs["train"].split())
    assert "4 found, 0 missed" in outputs["evaluate"]
    events = pd.read_csv(io.StringIO(outputs["predict"]))
    clip_length = len(evening) // len(SAID)
    starts = clip_length * np.flatnonzero([said == WAKE for said in SAID])
    assert events["event"].tolist() == ["wake"] * len(starts)
    assert ((starts < events["end"]) & (events["end"] < starts + clip_length)).all()

    command = [sys.executable, "-m", "elmedge_runtime", "predict", "wake.onnx", "--events"]
    piped = subprocess.run(command, input=evening.tobytes(), capture_output=True, check=True)
    assert pd.read_csv(io.BytesIO(piped.stdout))["end"].tolist() == events["end"].tolist()

    Path("main.c").write_text(re.search(r"```c\n(.*?)```", GUIDE, re.S)[1] + BOARD)
    subprocess.run(["gcc", *STRICT, "main.c", "wake.c", "-lm", "-o", "firmware"], check=True)
    printed = subprocess.run(["./firmware"], input=evening.tobytes(), capture_output=True, check=True).stdout
    heard, confidences = np.loadtxt(io.BytesIO(printed)).T
    assert heard.tolist() == (-(-events["end"] // 256) * 256).tolist()
    np.testing.assert_allclose(confidences, events["confidence"], atol=1e-3)
