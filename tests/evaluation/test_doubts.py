"""`train` names the takes that it doubts, and draws them."""

import base64
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from elmedge.evaluation.doubts import Review, Take, doubt_order
from elmedge.events.recordings import Recordings
from elmedge.reports.takes_page import takes_page
from elmedge_runtime.model.mel import sound_windowing
from elmedge_runtime.model.schema import Column, Schema
from tests.cli.running import run

ROWS, RATE, HOSTILE = 40, 8000, "<img src=x onerror=a>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def gesture(turns, rng):
    phase = np.linspace(0, 2 * np.pi * turns, ROWS)[:, None] + [0, 1]
    return np.hanning(ROWS)[:, None] * np.sin(phase) * rng.uniform(0.8, 1.2) + rng.normal(0, 0.02, (ROWS, 2))


def test_misfiled_and_flawed_takes_are_named_and_drawn_first():
    rng = np.random.default_rng(0)
    takes = {name: [gesture(turns, rng) for _ in range(16)] for name, turns in (("a", 1), ("b", 3), (HOSTILE, 6))}
    takes["a"][5], takes["b"][9], takes["b"][12] = gesture(3, rng), takes["b"][2], takes["b"][12] / 100
    takes[HOSTILE][1] = (3 * takes[HOSTILE][1]).clip(-1.3, 1.3)
    for name, parts in takes.items():
        texts = (pd.DataFrame(part).to_csv(index=False, header=False) for part in parts)
        Path(f"{name}.csv").write_text("x,y\n" + "\n".join(texts))
    line = f"train *.csv --label-from file --window {ROWS} --stride {ROWS} --max-flash 12KB -o m.elm"
    trained = json.loads(run(f"{line} --json --report r.html").stdout)

    def take(name, place):
        return {"file": f"{name}.csv", "start": place * ROWS + 1, "end": (place + 1) * ROWS, "label": name}

    assert take("a", 5) | {"likelier": "b"} in trained["doubtful"][:2]
    assert len(trained["doubtful"]) <= 2  # The silent one may be doubted too.
    assert trained["flawed"] == [
        take(HOSTILE, 1) | {"flaw": "clipped", "same_as": None},
        take("b", 9) | {"flaw": "duplicate", "same_as": take("b", 2)},
        take("b", 12) | {"flaw": "silent", "same_as": None},
    ]
    assert b"a.csv" not in Path("m.elm").read_bytes()
    assert re.search(r"a\.csv +rows 201 to 240 +a +more like 'b'", run(line).stdout)

    page = Page(Path("r.html").read_text("utf-8"))
    assert [figure.get("class") for figure in page.all("figure")[16:32]] == ["doubted"] + [None] * 15
    assert (len(page.all("figure")), page.all("img"), page.all("script")) == (48, [], [])
    assert HOSTILE in page.text


def test_sound_is_playable_and_its_cuts_are_marked():
    rng, times, sounds = np.random.default_rng(0), np.arange(RATE // 4) / RATE, {}
    for name, pitch in (("low", 400), ("high", 1500)):
        beeps = [
            0.3 * np.hanning(len(times)) * np.sin(2 * np.pi * pitch * rng.uniform(0.9, 1.1) * times) for _ in "12345678"
        ]
        sound = np.concatenate([np.pad(beep, RATE // 2) for beep in beeps])
        soundfile.write(f"{name}.wav", sound + rng.normal(0, 0.001, len(sound)), RATE)
        sounds[name] = soundfile.read(f"{name}.wav")[0]
    soundfile.write("idle.wav", rng.normal(0, 0.001, 4 * RATE), RATE)
    run("train *.wav --label-from file --background idle --max-flash 24KB --report r.html -o m.elm")
    page = Page(Path("r.html").read_text("utf-8"))
    assert len(page.all("audio")) == 17
    played, rate = soundfile.read(io.BytesIO(base64.b64decode(page.all("audio")[0]["src"].partition(",")[2])))
    assert not [figure for figure in page.all("figure") if figure.get("class") == "doubted"]
    start = np.abs(sliding_window_view(sounds["high"], 20) - played[:20]).sum(axis=1).argmin()
    np.testing.assert_allclose(played, sounds["high"][start : start + len(played)], atol=1e-4)
    assert (rate, np.abs(played).max() > 0.25) == (RATE, True)
    middles = [float(cut["x"]) + float(cut["width"]) / 2 for cut in page.all("rect")]
    np.testing.assert_allclose(middles, np.tile((np.arange(8) + 0.5) * 125, 2), atol=6)


def test_the_page_stays_under_20_mb():
    length, classes = 6 * 48_000, tuple(f"class {i}" for i in range(40))
    schema = Schema("classification", (Column("sound", "numeric"),), ("label",), classes)
    noise = np.random.default_rng(0).uniform(-1, 1, (length, 1)).astype(np.float32)
    takes = [Take("x" * 5000, slice(0, length), 1, length, label) for label in classes for _ in range(50)]
    recordings = Recordings.of(noise, np.zeros(length, int), np.zeros(1, int))
    review = Review(replace(schema, window=sound_windowing(48_000, length)), recordings, takes, [])
    assert 10e6 < len(takes_page("noise", review)) < 20e6


def test_a_class_that_is_hard_to_tell_is_not_doubted_take_by_take():
    probabilities = np.array([[0.98, 0.01, 0.01]] * 9 + [[0.01, 0.98, 0.01]] + [[0.97, 0.02, 0.01]] * 10)
    assert doubt_order(probabilities, np.repeat([0, 2], 10)).tolist() == [9]


@pytest.mark.parametrize(("page", "advice"), [("r.html", "classifier of signals or sound"), ("m.elm", "another name")])
def test_a_report_that_cannot_be_is_refused_before_training(page, advice):
    pd.DataFrame({"x": np.arange(40) % 7, "y": ["a", "b"] * 20}).to_csv("t.csv", index=False)
    assert advice in run(f"train t.csv --target y --report {page} -o m.elm", 2).stderr
    assert not Path("m.elm").exists()
