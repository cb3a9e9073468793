"""A few gestures among hours of idle, some of which is nearly a gesture."""

import numpy as np
import pandas as pd

from elmedge_runtime.files.opening import load_model
from tests.cli.running import predictions, run
from tests.events.wand import WINDOW, frame, gesture, rest


def day(minutes, flicks, seed):
    """At 25 Hz. Once a minute the wand is jolted, as in the first half of a flick and then back."""
    rng = np.random.default_rng(seed)
    samples, labels = rest(1_500 * minutes, rng), np.full(1_500 * minutes, "idle", object)
    for minute in range(minutes):
        start, motion = 1_500 * minute + rng.integers(100, 600), gesture("flick", rng)
        motion[:, 0] = np.abs(motion[:, 0])
        samples[start : start + len(motion)] = motion
    starts = 1_500 * np.sort(rng.permutation(minutes)[:flicks]) + rng.integers(800, 1_300, flicks)
    for start in starts:
        motion = gesture("flick", rng)
        samples[start : start + len(motion)], labels[start : start + len(motion)] = motion, "flick"
    return frame(samples, labels), starts


def test_they_are_found_at_the_rate_of_false_events_that_is_printed(tmp_path):
    day(64, 20, 0)[0].to_csv(tmp_path / "day.csv", index=False)
    options = f"--target gesture --background idle --window {WINDOW} --rate 25 --max-flash 8KB"
    printed = run(f"train {tmp_path}/day.csv {options} -o {tmp_path}/m.elm").stdout
    assert "set for 1 false an hour" in printed
    held_out = load_model(tmp_path / "m.elm").training["validation"]["events"]
    assert held_out["rows"] == 64 * 1_500
    assert held_out["false"] <= 1

    later, starts = day(60, 20, 1)
    later.to_csv(tmp_path / "later.csv", index=False)
    ends = pd.to_numeric(predictions(f"{tmp_path}/m.elm {tmp_path}/later.csv --events")["end"]).to_numpy()
    is_flick = ((ends[:, None] >= starts) & (ends[:, None] < starts + 2 * WINDOW)).any(axis=1)
    assert is_flick.sum() >= 19
    assert (~is_flick).sum() <= 2
