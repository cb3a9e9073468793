"""Lessons as a listener meets them: at every place in the window, and while they are taught or forgotten."""

import json

import numpy as np
import pytest

from elmedge_runtime import Predictor
from tests.cli.running import run
from tests.events.wand import WINDOW, gesture, log, rest
from tests.teaching.device import Device


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wand")
    log(40, 0, ("flick", "twist"))[0].to_csv(folder / "log.csv", index=False)
    options = "--window 48 --stride 6 --background idle --teachable 2 --max-flash 32KB"
    run(f"train {folder}/log.csv --target gesture {options} -o {folder}/m.elm")
    return folder, Device(Predictor(folder / "m.elm").model, folder)


@pytest.fixture
def both(built):
    built[1].init()
    return Predictor(built[0] / "m.elm"), built[1]


def teach(both, index, label, motion):
    """Five takes, each once and in the middle of its window."""
    rng = np.random.default_rng(1)
    for _ in range(5):
        take = motion(rng)
        window = np.vstack([rest((WINDOW - len(take)) // 2, rng), take, rest(WINDOW, rng)])[:WINDOW].T
        both[0].teach(window, label)
        assert both[1].teach(window[None], index) == 0


def shake(rng):
    return gesture("shake", rng)


def hum(rng, rows=WINDOW):
    return rest(rows, rng) + np.sin(np.arange(rows) * np.pi / 3)[:, None] * [1, 1, 0]


def test_a_taught_gesture_gives_one_event_each_and_takes_none_from_the_others(both):
    teach(both, 3, "shake", shake)
    stream, truth = log(30, 2)
    samples = stream[[*"xyz"]].to_numpy(np.float32)
    events, (codes, rows) = both[0].listener().push_block(samples), both[1].events(samples)
    assert [event.label for event in events] == [name for name, _, _ in truth]
    assert [(event.label, event.end) for event in events] == [
        (both[0].classes[code], row + 1) for code, row in zip(codes, rows, strict=True)
    ]


def test_forgetting_one_class_does_not_fire_another_again(both):
    teach(both, 3, "shake", shake)
    teach(both, 4, "hum", hum)
    (predictor, device), listener = both, both[0].listener()
    samples = hum(np.random.default_rng(2), 240).astype(np.float32)
    assert [event.label for event in listener.push_block(samples)] == ["hum"]
    assert device.events(samples)[0].tolist() == [4]
    predictor.forget("shake")
    device.library.wand_forget_class(device.state.ctypes, 3)
    assert listener.push_block(samples) == device.events(samples, fresh=False)[0].tolist() == []


def test_a_class_that_is_forgotten_as_it_comes_does_not_fire(both):
    rng = np.random.default_rng(2)
    samples = np.vstack([rest(96, rng), shake(rng), rest(96, rng)]).astype(np.float32)
    teach(both, 3, "shake", shake)
    teach(both, 4, "hum", hum)
    (predictor, device), listener = both, both[0].listener()
    (due,) = device.events(samples)[1]
    assert listener.push_block(samples[:due]) == device.events(samples[:due])[0].tolist() == []
    predictor.forget("shake")
    device.library.wand_forget_class(device.state.ctypes, 3)
    assert listener.push_block(samples[due:]) == device.events(samples[due:], fresh=False)[0].tolist() == []


def test_evaluate_teaches_whole_events_and_scores_the_others(built):
    log(24, 3)[0].to_csv(built[0] / "new.csv", index=False)
    line = f"evaluate {built[0]}/m.elm {built[0]}/new.csv"
    result = json.loads(run(f"{line} --events --teach 5 --json").stdout)
    assert [result["before"][key] for key in ("found", "missed")] == [6, 3]
    assert [result[key] for key in ("found", "missed", "false")] == [9, 0, 0]
    assert "After teaching 20 examples of 4 classes" in run(f"{line} --events --teach 5").stdout
    assert "nothing to score" in run(f"{line} --events --teach 8", 1).stderr
    windows = json.loads(run(f"{line} --teach 5 --json").stdout)
    assert windows["accuracy"] > max(0.95, windows["before"]["accuracy"])
