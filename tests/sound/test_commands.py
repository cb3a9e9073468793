"""Sound through every command and the estimators."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import elmedge
from elmedge.search import sound as method
from tests.cli.running import predictions, run
from tests.sound.sounds import RATE, clip, clips, machine, write, write_clips

TRAIN = "--label-from folder --group-from '^[^_]+'"
pytestmark = pytest.mark.filterwarnings("ignore::elmedge_runtime.DataWarning")


@pytest.fixture(scope="module", autouse=True)
def _trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("sound"))
        for name, count in (("_DRAWN_FIELDS", 48), ("_BAND_NODES", 64), ("_MOST_COPIES", 1)):
            patch.setattr(method, name, count)
        write_clips("train", 16, 0)
        write_clips("test", 6, 1)
        run(f"train train {TRAIN} -o words.elm")
        yield


def scored(line):
    return json.loads(run(f"evaluate {line} --label-from folder --json").stdout)


def test_clips_become_onnx_and_c_that_take_raw_samples():
    run("export words.elm -o words.onnx")
    run("export words.elm -o words.c --input-type int16")
    run("verify words.onnx test --against words.elm")
    assert "8,000 Hz" in run("inspect words.onnx").stdout
    assert scored("words.onnx test")["accuracy"] >= 0.95


def test_a_folder_is_scored_clip_by_clip_at_any_rate_and_length():
    rng = np.random.default_rng(2)
    write("other/up/long.flac", np.concatenate([clip("up", rng, 22_050) for _ in range(3)]), 22_050)
    write("other/down/faint.wav", clip("down", rng, seconds=0.4) / 20)
    assert len(predictions("words.elm other")) > 5
    result = scored("words.elm other --report page.html")
    assert (result["rows"], result["accuracy"]) == (2, 1.0)
    page = Path("page.html").read_text("utf-8")
    assert "data:image/png" in page
    assert "img-src data:" in page  # Or a browser would leave the spectrogram out.


def test_noise_that_no_training_clip_had_is_withstood():
    windows, labels = clips(8, 3, ("up", "down", "flat"))
    noisy = windows + np.random.default_rng(0).normal(size=windows.shape) * windows.std(axis=2, keepdims=True) / 10**0.5
    assert elmedge.load("words.elm").score(noisy, labels) >= 0.9


def test_many_clips_are_streamed(monkeypatch):
    for module in ("loading", "signals"):
        monkeypatch.setattr(f"elmedge.data.{module}.windows_to_search", lambda schema: 40)
    result = json.loads(run(f"train train {TRAIN} -o streamed.elm --json").stdout)
    assert (result["streamed"], result["training"]["rows"]) == (True, 64)
    assert scored("streamed.elm test")["accuracy"] >= 0.9


def test_budgets_hold():
    result = json.loads(run(f"train train {TRAIN} -o small.elm --max-flash 12KB --max-size 14KB --json").stdout)
    run("export small.elm -o small.onnx")
    assert result["flash_bytes"] <= 12 * 1024
    assert os.path.getsize("small.onnx") <= 14 * 1024


def test_an_update_learns_a_new_word():
    run(f"train train/up train/down train/quiet {TRAIN} --updatable -o few.elm")
    run("update few.elm train/flat --label-from folder -o more.elm")
    assert scored("more.elm test")["accuracy"] >= 0.9


def test_compare_has_peers():
    line = f"compare train {TRAIN} --test test --splits 2 --method auto --method random-forest --json"
    methods = json.loads(run(line).stdout)["methods"]
    assert [entry["test_score"] > 0.6 for entry in methods] == [True, True]


def test_a_detector_hears_a_machine_that_squeals_or_gets_louder():
    rng = np.random.default_rng(0)
    for i in range(8):
        write(f"healthy/{i}.wav", machine(7, rng))
        write(f"later/normal/{i}.wav", machine(2, rng))
        write(f"later/loud/{i}.wav", machine(2, rng) * 2)
        write(f"later/worn/{i}.wav", machine(2, rng, squeal=0.2))
    run("train healthy --task anomaly -o fan.elm")
    run("export fan.elm -o fan.onnx")
    result = scored("fan.onnx later --normal normal --report fan.html")
    assert (result["faults_caught"], result["false_alarms"], result["normal"]) == (16, 0, 8)


def test_the_estimators_take_a_rate():
    (windows, labels), (later, truth) = clips(12, 0), clips(5, 1)
    classifier = elmedge.ELMWindowClassifier(rate=RATE).fit(windows[:, 0], labels)
    assert classifier.model_.schema.window.sound
    assert classifier.score(later / 10, truth) >= 0.9
    with pytest.raises(elmedge.DataError, match="32768"):
        classifier.fit(windows * 32768, labels)

    rng = np.random.default_rng(0)
    squeals = rng.uniform(0.1, 1, 80)
    fans = np.array([machine(0.3, rng, squeal) for squeal in squeals])
    assert elmedge.ELMWindowRegressor(rate=RATE).fit(fans[:60], squeals[:60]).score(fans[60:], squeals[60:]) > 0.8
    detector = elmedge.ELMAnomalyDetector(rate=RATE).fit([machine(0.3, rng) for _ in range(60)])
    assert (detector.predict(fans[squeals > 0.3]) == -1).all()
