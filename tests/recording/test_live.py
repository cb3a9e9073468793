"""From `record` to `predict MODEL PORT`, against mock boards."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elmedge import ELMWindowClassifier
from elmedge_runtime import Predictor
from tests.cli.running import run
from tests.events.wand import assert_one_event_each, log, rest
from tests.recording.boards import UNPLUG, Board, ctrl_c, frames, lines, microphone


def timed(samples):
    return ["millis,x,y,z\n", *lines(np.column_stack([20 * np.arange(len(samples)), np.round(samples, 3)]))]


@pytest.fixture(scope="module")
def wand(tmp_path_factory):
    folder, counts = tmp_path_factory.mktemp("wand"), {}
    captures = {name: log(15, 0, [name])[0][[*"xyz"]] for name in ("flick", "twist")}
    for name, samples in {**captures, "idle": rest(900, np.random.default_rng(0))}.items():
        with Board(*timed(samples), 0.3, ctrl_c) as board:
            counts[name] = json.loads(run(f"record {board.port} -o {folder}/takes/{name}.csv --json").stdout)["events"]
    options = "--label-from file --background idle --window 48 --max-flash 32KB"
    run(f"train {folder}/takes {options} -o {folder}/wand.elm")
    return folder / "wand.elm", counts


def events(text):
    return [(event["event"], event["end"]) for event in map(json.loads, text.splitlines())]


def test_record_counts_the_events(wand):
    assert wand[1] == {"flick": 15, "twist": 15, "idle": 0}


def test_a_board_that_is_joined_within_a_line_gives_its_events(wand):
    stream, truth = log(6, 1, ("flick", "twist"))
    with Board("9,0.0,1.0\n", *lines(stream[[*"xyz"]]), 0.3, ctrl_c) as board:
        assert_one_event_each(events(run(f"predict {wand[0]} {board.port} --events --json").stdout), truth)


def test_no_window_spans_a_pause_and_a_pulled_cable_keeps_the_answers(wand, tmp_path):
    take = lines(rest(48, np.random.default_rng(0)).round(3))
    with Board("x,y,z\n", *take, *take[:5], 0.7, *take, UNPLUG) as board:
        assert "unplugged" in run(f"predict {wand[0]} {board.port} -o {tmp_path}/a.csv", 1).stderr
    assert pd.read_csv(tmp_path / "a.csv").row.tolist() == [48, 101]


def test_what_does_not_suit_the_model_is_refused(wand):
    assert "takes a board's rows" in run(f"predict {wand[0]} microphone", 1).stderr
    with Board(0.3, *lines(np.ones((9, 2))), 0.2, ctrl_c) as board:
        assert "'x', 'y', 'z'" in run(f"predict {wand[0]} {board.port}", 1).stderr


def test_sound_from_a_board_or_the_microphone_gets_the_answers_of_its_samples(tmp_path, monkeypatch):
    rng, time = np.random.default_rng(0), np.arange(2048)
    pitches = np.repeat([0.3, 1.2], 12)
    tones = (8000 * np.sin(pitches[:, None] * time) + rng.normal(0, 300, (24, 2048))).astype(np.int16)
    monkeypatch.chdir(tmp_path)
    ELMWindowClassifier(rate=8000, max_flash="12KB").fit(tones[:, None], pitches > 1).save("m.elm")
    sound = tones[10:14].ravel()
    expected = Predictor("m.elm").run(sound).probabilities
    with Board(*frames(sound, 8000), 0.3, ctrl_c) as board:
        run(f"predict m.elm {board.port} -o board.csv")
    monkeypatch.setitem(sys.modules, "sounddevice", microphone(sound, unplugged=True))
    assert "microphone went away" in run("predict m.elm microphone -o microphone.csv", 1).stderr
    for path in Path().glob("*.csv"):
        np.testing.assert_allclose(pd.read_csv(path).filter(like="p_"), expected, atol=1e-5)
    assert len(list(Path().glob("*.csv"))) == 2
    with Board(*frames(sound, 16_000)) as board:
        assert "the model takes 8,000" in run(f"predict m.elm {board.port}", 1).stderr
