"""Words among other talk: the layer of ordered parts, the threshold for a rate, and training on loose clips."""

import json
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.signal import fftconvolve

from elmedge.events.rates import threshold_for_rate
from elmedge.events.recordings import Runs
from elmedge.events.scoring import Played, score_events
from elmedge.solvers.parts import solve_parts
from elmedge_runtime import Predictor
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.ordered import TAPS, place_values
from elmedge_runtime.model.schema import Events, Schema, Windowing
from tests.cli.running import run
from tests.sound.models import COLUMNS, spotter_model
from tests.sound.sounds import MISTAKEN, RATE, WAKE, clip, said_again, talk, write

TRAIN = "--label-from folder --background other"


def events_in(samples, model):
    return Predictor(model).listener().push_block(samples.ravel().astype(np.float32))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("spotting"), np.random.default_rng(0)
    for i, slot in enumerate(said_again(WAKE, 9, rng)):
        write(folder / f"clips/wake/speaker{i % 3}_{i}.wav", np.roll(slot, rng.integers(-RATE // 2, RATE // 2)))
    write(folder / "clips/other/radio.wav", talk(115, rng))
    return folder, train(folder, "wake.elm")


def train(folder, name):
    options = "--group-from '^[^_]+' --false-per-hour 60 --max-flash 24KB"
    return run(f"train {folder}/clips {TRAIN} {options} -o {folder / name}").stdout


def test_a_word_s_node_is_the_best_of_every_path_through_its_parts():
    model = spotter_model(parts=(3, 2))
    layer, inputs = model.members[0].layer, model.front(clip("up", np.random.default_rng(0), seconds=0.625)[None, None])
    values = place_values(inputs)[0]
    scores = layer.part_scores(values, np.arange(len(values) - TAPS + 1))
    for node, parts in zip(layer(inputs)[0], layer.words, strict=True):
        gaps, of_word = layer.gaps[parts][1:], scores[parts]
        paths = np.array(list(product(range(scores.shape[1]), repeat=len(of_word))))
        allowed = ((np.diff(paths) >= gaps[:, 0]) & (np.diff(paths) <= gaps[:, 1])).all(axis=1)
        assert node == pytest.approx(of_word[np.arange(len(of_word)), paths[allowed]].mean(axis=1).max())


def test_each_part_s_readout_finds_the_unit_that_marks_it():
    rng, is_word = np.random.default_rng(0), np.arange(600) < 300
    hidden = rng.normal(size=(3, 600, 8)).astype(np.float32)
    hidden[np.arange(3), :300, np.arange(3)] += 3
    solution = solve_parts(hidden.copy(), is_word, np.full(600, 1 / 600))
    assert np.abs(solution[:-1]).argmax(axis=0).tolist() == [0, 1, 2]
    assert np.mean((np.einsum("knm,mk->n", hidden, solution[:-1]) + solution[-1].sum() > 0) == is_word) > 0.98


@pytest.mark.parametrize("per_hour", [1, 10])
def test_a_threshold_for_a_rate_holds_on_new_background(per_hour):
    rule = Events(("other",), smoothing=1.0, threshold=0.01)
    schema = Schema("classification", COLUMNS, ("y",), ("other", "wake"), window=Windowing(8, 2, rate=2.0), events=rule)

    def background(hours, seed):
        wake = 1 / (1 + np.exp(12 - np.random.default_rng(seed).exponential(size=3600 * hours)))
        runs = Runs(np.array([0]), np.array([2 * len(wake) + 8]), np.array([0]), np.array([True]))
        return Played(np.column_stack([1 - wake, wake]), np.zeros(len(wake), bool), 2 * np.arange(len(wake)) + 7, runs)

    # Logits pass x once in eˣ answers, and there are 3,600 answers in an hour.
    thresholds = np.array(
        [
            threshold_for_rate(background(6, seed), replace(schema, events=replace(rule, threshold=1e-4)), per_hour)
            for seed in range(30)
        ]
    )
    true_rates = 3600 * np.exp(-12) * (1 - thresholds) / thresholds / per_hour
    assert 0.7 < true_rates.mean() < 1.1
    assert true_rates.max() < 2
    assert score_events(background(6, 0), schema, thresholds[0]).counts[2] <= 6 * per_hour


def test_it_finds_the_word_in_quiet_in_noise_and_in_a_room_and_not_other_talk(trained):
    model, rng = trained[0] / "wake.elm", np.random.default_rng(1)
    quiet, other = said_again(WAKE, 20, rng).ravel(), talk(60, rng)
    echo = rng.normal(size=RATE // 3) * np.exp(-20 * np.arange(RATE // 3) / RATE)
    in_a_room = quiet + fftconvolve(quiet, echo / np.linalg.norm(echo))[: len(quiet)]
    for samples, least in ((quiet, 19), (quiet + 0.2 * np.resize(other, len(quiet)), 16), (in_a_room, 16)):
        slots = [(event.end - RATE) // (3 * RATE) for event in events_in(samples, model)]
        assert len(slots) == len(set(slots)) >= least
    assert len(events_in(other, model)) <= 2


def test_a_false_event_is_mended_by_training_with_its_recording(trained, tmp_path):
    slots = said_again(MISTAKEN, 30, np.random.default_rng(5))
    mistaken = next(slot for slot in slots if events_in(slot, trained[0] / "wake.elm"))
    shutil.copytree(trained[0] / "clips", tmp_path / "clips")
    write(tmp_path / "clips/other/field.wav", mistaken)
    train(tmp_path, "mended.elm")
    assert not events_in(mistaken, tmp_path / "mended.elm")
    assert len(events_in(said_again(WAKE, 20, np.random.default_rng(1)), tmp_path / "mended.elm")) >= 19


def test_train_prints_the_rate_and_the_words_missed_and_keeps_to_the_budget(trained, tmp_path):
    folder, printed = trained
    printed = " ".join(printed.split())
    for words in ("set for 60 false an hour", "with 95% confidence", "in quiet", "other speakers, if the 3 groups"):
        assert words in printed
    assert "accuracy" not in printed
    assert load_model(folder / "wake.elm").schema.window.length < 2 * RATE
    report = json.loads(run(f"export {folder}/wake.elm -o {tmp_path}/wake.c --json").stdout)
    assert 22 * 1024 < report["flash_bytes"] <= 24 * 1024


def test_a_rate_that_the_background_cannot_show_is_refused_with_how_much_more_it_takes(trained, tmp_path):
    done = run(f"train {trained[0]}/clips {TRAIN} --false-per-hour 2 -o {tmp_path}/wake.elm", status=1)
    assert "takes 30 minutes of background or more, and there are 2. Bring 28 more" in " ".join(done.stderr.split())
