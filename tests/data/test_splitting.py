"""Recordings that repeat one word or gesture, whose true places are known."""

import json

import numpy as np
import pandas as pd
import pytest

from elmedge.data.logs.window_length import event_length
from elmedge.dataset import Dataset
from elmedge.events.recordings import Recordings
from elmedge.examples.splitting import find_events
from elmedge_runtime.model.schema import Schema
from tests.cli.running import run
from tests.data.recordings import save
from tests.data.test_labels import learned
from tests.events import wand
from tests.sound.sounds import RATE, machine, room, word, write

pytestmark = pytest.mark.usefixtures("in_folder")


def joined(events, pauses):
    """The samples, and each event's start and stop."""
    parts = [part for pair in zip(pauses, events, strict=False) for part in pair] + [pauses[-1]]
    return np.concatenate(parts), np.cumsum([len(part) for part in parts])[:-1].reshape(-1, 2)


def words(name, count, seed):
    rng = np.random.default_rng(seed)
    pauses = [np.zeros(rng.integers(RATE // 2, RATE)) for _ in range(count + 1)]
    samples, truth = joined([word(name, rng) for _ in range(count)], pauses)
    return samples + room(len(samples), rng), truth


def gestures(name, count, seed):
    rng = np.random.default_rng(seed)
    pauses = [wand.rest(rng.integers(90, 160), rng) for _ in range(count + 1)]
    return joined([wand.gesture(name, rng) for _ in range(count)], pauses)


def test_each_word_is_found_whatever_the_offset():
    samples, truth = words("up", 10, 0)
    np.testing.assert_allclose(find_events(samples[:, None] + 0.2, RATE), truth, atol=0.06 * RATE)


@pytest.mark.parametrize("rate", [0, 50, 100])
def test_each_gesture_is_found_past_missing_samples_and_a_dead_channel(rate):
    samples, truth = gestures("twist", 8, 0)
    samples = np.column_stack([samples, np.ones(len(samples))])
    samples[20:24] = np.nan
    np.testing.assert_allclose(find_events(samples, rate), truth, atol=25)  # Noise may bridge half a second.


def test_a_word_of_two_syllables_beside_a_click_is_one_event():
    rng = np.random.default_rng(0)
    syllables = [0.3 * part / np.abs(part).max() for part in (word("up", rng), word("down", rng))]
    samples, truth = joined([rng.normal(0, 0.4, 80), *syllables], [np.zeros(n) for n in (4_000, 6_000, 1_200, 8_000)])
    found = find_events((samples + room(len(samples), rng))[:, None], RATE)
    np.testing.assert_allclose(found, [[truth[1, 0], truth[2, 1]]], atol=0.06 * RATE)


def test_a_lasting_state_has_no_events():
    rng = np.random.default_rng(0)
    walking = np.sin(np.arange(3_000)[:, None] / 8 + [0, 1, 2]) ** 3 + wand.rest(3_000, rng)
    for samples, rate in ((machine(8, rng)[:, None], RATE), (walking, 100), (wand.rest(900, rng), 0), (walking[:3], 0)):
        assert not len(find_events(samples, rate))


def test_clips_stay_whole_and_their_events_decide_the_window():
    for i in range(3):
        write(f"clips/up/{i}.wav", words("up", 1, i)[0][-RATE * 5 // 4 :])
        write(f"clips/quiet/{i}.wav", room(5 * RATE, np.random.default_rng(i)))
    rows, typing = learned("clips", label_from="folder", background=("quiet",))
    assert (typing.events_found, rows.schema.window.length) == ({}, RATE * 5 // 4)


@pytest.mark.parametrize("background", [("quiet",), ()])
def test_loose_clips_are_trimmed_to_their_word_if_there_is_background(background):
    truths = []
    for i in range(3):
        samples, truth = words("up", 1, i)
        write(f"clips/up/{i}.wav", np.append(samples, room(RATE, np.random.default_rng(i))))
        truths.append(truth[0])
    write("clips/quiet/0.wav", room(5 * RATE, np.random.default_rng(0)))
    rows, typing = learned("clips", label_from="folder", background=background)
    runs, starts = rows.recordings.runs, rows.recordings.starts[1:, None]
    found = np.column_stack(runs[:2])[runs.codes == 1] - starts
    whole = np.column_stack([rows.recordings.starts, rows.recordings.stops])[1:] - starts
    np.testing.assert_allclose(found, truths if background else whole, atol=0.06 * RATE)
    assert ("one event in each of 3 files" in "".join(typing.notes)) == bool(background)


@pytest.mark.parametrize("rest", ["idle", "background"])
def test_the_pauses_get_a_class_if_none_is_given(rest):
    for name in wand.GESTURES[:2]:
        save(pd.DataFrame(gestures(name, 5, 0)[0], columns=[*"xyz"]), f"takes/{name}.csv")
    if rest == "idle":
        save(pd.DataFrame(wand.rest(700, np.random.default_rng(0)), columns=[*"xyz"]), "takes/idle.csv")
    rows, _ = learned("takes/*.csv", label_from="file", window=48)
    assert rows.schema.events.background == (rest,)
    assert [rows.schema.classes[code] for code in rows.recordings.runs.codes[:11]] == [rest, "flick"] * 5 + [rest]


def test_a_window_that_would_hold_several_makes_them_a_state():
    for name in wand.GESTURES[:2]:
        save(pd.DataFrame(gestures(name, 12, 0)[0], columns=[*"xyz"]), f"{name}.csv")
    assert learned("flick.csv", "twist.csv", label_from="file", window=400)[1].events_found == {}


@pytest.mark.parametrize("kind", ["sound", "motion"])
def test_the_pauses_are_not_learned_as_the_event(kind):
    names, rng = ("up", "down") if kind == "sound" else wand.GESTURES[:2], np.random.default_rng(0)
    for folder, seed in (("train", 0), ("test", 1)):
        for name in (*names, "idle"):
            if kind == "sound":
                write(f"{folder}/{name}.wav", words(name, 9, seed)[0] if name in names else room(4 * RATE, rng))
            else:
                samples = gestures(name, 9, seed)[0] if name in names else wand.rest(500, rng)
                save(pd.DataFrame(samples, columns=[*"xyz"]), f"{folder}/{name}.csv")
    options = "--label-from file --background idle --window auto --updatable --json"
    trained = json.loads(run(f"train train {options} -o m.elm").stdout)
    assert list(trained["events_found"].values()) == [9, 9]
    scored = run("evaluate m.elm test --label-from file --events --json")
    assert [json.loads(scored.stdout)[key] for key in ("found", "missed", "false")] == [18, 0, 0]
    for told in (scored.stderr, run("update m.elm test --label-from file -o m.elm").stderr):
        assert f"9 events in test/{names[0]}" in told


def test_short_pauses_shorten_the_window_so_that_repeats_stay_apart():
    def window(pause):
        codes = np.tile(np.repeat([0, 1], [pause, 90]), 10)
        schema = Schema("classification", (), ("label",), ("idle", "flick")).with_background(["idle"])
        recordings = Recordings.of(np.zeros((len(codes), 1)), codes, np.zeros(1, int))
        return event_length(Dataset(schema, codes, codes, recordings=recordings))[0]

    assert [window(pause) for pause in (400, 170, 60)] == [120, 102, 90]
