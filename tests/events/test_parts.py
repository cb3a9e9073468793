"""The trigger, the labels of windows and the stored settings, each against an answer found another way."""

import json
from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge.events.fitting import fit_stillness, fit_trigger
from elmedge.events.recordings import Runs, runs_taught
from elmedge.events.scoring import Played, score_events
from elmedge_runtime import ModelFileError
from elmedge_runtime.files.document import describe, read_description
from elmedge_runtime.model.events import Trigger
from elmedge_runtime.model.schema import Events
from tests.events.device import NO_EVENT, Device
from tests.signals.logs import gestures
from tests.signals.models import window_model

MODEL = window_model(1, 16, 4)


def schema_with(**settings):
    return replace(MODEL.schema, events=Events(MODEL.schema.classes[:1], **settings))


def fired(answers, **settings):
    """Each answer is a digit for a sure class, of which 0 is the background, or ? for an unknown window of class 1."""
    trigger = Trigger(schema_with(**settings))
    steps = (trigger.step(np.eye(4)[int(answer.replace("?", "1"))], answer == "?") for answer in answers)
    return "".join(str(step[0]) if step else "." for step in steps)


@pytest.mark.parametrize(
    ("answers", "events"),
    [
        ("0011100000", ".....1...."),  # It is named as it fades.
        ("0211120000", "....1....."),  # Its first and last windows are wrong.
        ("0010002000", ".........."),
        ("0111111111111000", "....1..........."),  # A lasting state, as it begins.
        ("1111110111112222220", "...1.........2....."),
        ("11100000111000", "...1.......1.."),
        ("0??????00", "........."),
        ("1111?1111", "...1....."),
        ("03330", "....3"),  # A class that was taught.
    ],
)
def test_answers_become_events(answers, events):
    assert fired(answers, smoothing=2, threshold=0.7, hold_off=2) == events


@pytest.mark.parametrize("settings", [(1, 0.3, 1), (2.5, 0.55, 3), (6, 0.4, 7)])
def test_the_c_trigger_takes_the_same_steps(settings, tmp_path):
    schema, rng = (
        schema_with(**dict(zip(("smoothing", "threshold", "hold_off"), settings, strict=True))),
        np.random.default_rng(0),
    )
    device, trigger, count = Device(replace(MODEL, schema=schema), tmp_path), Trigger(schema), 0
    device.call("trigger_init", device.state)
    for index in np.repeat(rng.integers(3, size=400), rng.integers(1, 12, 400)):
        shares, ignored = rng.dirichlet(0.4 + 3 * np.eye(3)[index]).astype(np.float32), rng.random() < 0.1
        code = device.call("trigger_step", device.state, shares, 3, int(ignored), device.confidence)
        expected = trigger.step(shares.tolist(), ignored)
        assert (None if code == NO_EVENT else (code, pytest.approx(device.confidence[0], abs=1e-5))) == expected
        count += expected is not None
    assert count > 40


def test_windows_are_labelled_as_counting_their_rows_would():
    rng, length = np.random.default_rng(0), 20
    kinds = rng.integers(-1, 4, 300)
    codes = np.repeat(kinds, np.where(kinds < 2, rng.integers(5, 60, 300), rng.integers(3, 30, 300)))
    runs, ends = Runs.of(codes, np.zeros(1, int)), np.arange(length - 1, len(codes))
    owners = np.repeat(np.arange(len(runs.codes)), runs.lengths)
    taught = runs_taught(runs, ends, length, np.array([False, False, True, True]))
    for end, run in zip(ends, taught, strict=True):
        rows = np.bincount(owners[end - length + 1 : end + 1], minlength=len(runs.codes))
        shares = rows / np.minimum(runs.lengths, length) * (runs.codes >= 2)
        best = shares.argmax()
        if shares[best] >= 0.7 and shares[runs.codes != runs.codes[best]].max() <= 0.5:
            assert run == best
        elif shares[best] <= 0.2 and rows.max() >= (0.7 * length if shares[best] else length):
            assert run == rows.argmax()
        else:
            assert run == -1


def test_the_settings_that_are_fitted_on_flickering_answers_hold_on_others():
    def played(seed):
        rng = np.random.default_rng(seed)
        codes = np.repeat(np.resize([0, 1, 0, 2], 60), 400)
        ends = np.arange(15, len(codes), 4)
        named = np.where(rng.random(len(ends)) < 0.25, rng.integers(3, size=len(ends)), codes[ends])
        return Played(np.eye(3)[named], np.zeros(len(ends), bool), ends, Runs.of(codes, np.zeros(1, int)))

    assert score_events(played(1), schema_with()).f1 < 0.7
    assert score_events(played(1), replace(MODEL.schema, events=fit_trigger(played(0), schema_with()))).f1 > 0.95


def test_stillness_parts_rest_from_motion_unless_a_class_is_a_pose():
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    rest = rng.normal(0, 0.01, (60, 2, 50))
    windows = rest + np.outer([1, 0], np.sin(np.arange(50) / 5))  # The second channel holds only noise.
    assert (np.ptp(rest, axis=2) < fit_stillness(windows, classes)).all()
    assert (np.ptp(windows[:, 0], axis=1) > fit_stillness(windows, classes)[0]).all()
    assert fit_stillness(np.where(classes[:, None, None], windows, rest), classes) == ()


@pytest.mark.parametrize(
    "damage",
    [{"smoothing": 0}, {"threshold": 2}, {"hold_off": 0}, {"background": [3]}, {"short": ["a"]}, {"still": [1, 2]}],
)
def test_damaged_settings_are_refused(damage):
    document = describe(replace(MODEL, schema=schema_with(smoothing=3.5, still=(0.5,))))
    assert read_description(json.dumps(document)).schema.events == schema_with(smoothing=3.5, still=(0.5,)).events
    with pytest.raises(ModelFileError):
        read_description(json.dumps(document | {"events": document["events"] | damage}))


def test_an_estimators_background_changes_no_answer_and_outlasts_a_new_class():
    windows, labels = gestures(60)
    old = labels != "buzz"
    plain, fitted = (
        elmedge.ELMWindowClassifier(updatable=True, background=background).fit(windows[old], labels[old])
        for background in (None, "slow")
    )
    np.testing.assert_array_equal(plain.predict_proba(windows), fitted.predict_proba(windows))
    assert fitted.model_.training["validation"]["events"]["found"] >= 18
    assert fitted.partial_fit(windows[~old], labels[~old]).model_.schema.events.background == ("slow",)
