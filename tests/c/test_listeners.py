"""A listener reports a failed sensor once, and begins afresh after lost samples, in C and in Python alike."""

import ctypes
import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

from elmedge_runtime import Predictor
from elmedge_runtime.files.elm import save_model
from tests.anomaly.machines import detector, readings
from tests.events.device import NO_EVENT, Device
from tests.signals.models import window_model
from tests.sound.models import sound_model

ERROR_SENSOR = -6


def with_events(model, **settings):
    return replace(model, schema=replace(model.schema, events=replace(model.schema.events, **settings)))


def reports(model, samples, folder):
    """The samples at which both report a fault, Python's messages, and its events."""
    save_model(model, folder / "m.elm")
    listener = Predictor(folder / "m.elm").listener()
    with warnings.catch_warnings(record=True, action="always") as caught:
        events = [event for block in np.array_split(samples, 7) for event in listener.push_block(block)]
    told = [re.fullmatch(r"At sample ([\d,]+), (.*)\.", str(warning.message)) for warning in caught]
    rows = [int(match[1].replace(",", "")) for match in told if match]
    assert [row for code, row, _ in Device(model, folder).events(samples) if code == ERROR_SENSOR] == rows
    return rows, [match[2] for match in told if match], events


def test_a_row_detector_reports_a_stuck_sensor_and_one_that_gives_nothing(tmp_path):
    model, rows = detector(readings(300, 0, 3), max_size=4000), readings(3000, 1, 3)
    columns = tuple(replace(column, longest_run=1) for column in model.schema.columns)
    rows[500:520, 0], rows[1000:1500, 1], rows[2000:] = rows[499, 0], rows[1000, 1], np.nan
    found, messages, events = reports(replace(model, schema=replace(model.schema, columns=columns)), rows, tmp_path)
    assert found == [1031, 2031]
    assert messages[0] == "the sensor of 's1' is stuck at one value"
    assert messages[1].endswith("gives no values")
    assert [event.end for event in events if event.label == "sensor fault"] == found


def test_a_window_model_reports_a_channel_that_never_stood_still_in_training(tmp_path):
    model = with_events(window_model(length=40, stride=10), threshold=1.0)
    channels = [channel._replace(least_swing=0.1 * (i != 1)) for i, channel in enumerate(model.front.channels)]
    model = replace(model, front=replace(model.front, channels=tuple(channels)))
    samples = np.random.default_rng(0).normal(size=(1000, 3)) + model.front.centers.T
    samples[:, 1], samples[300:600, 2], samples[700:, 0] = 500, 1000, np.nan
    found, messages, _ = reports(model, samples, tmp_path)
    assert (found, messages) == (
        [390, 790],
        ["the sensor of 'x2' is stuck at one value", "the sensor of 'x0' gives no values"],
    )


def test_a_dead_or_clipped_microphone_is_reported_and_a_loud_or_pausing_one_is_not(tmp_path):
    rate, model = 4000, with_events(sound_model(4000, 2000), threshold=1.0)
    noise = np.random.default_rng(0).normal(0, 0.01, 8 * rate)
    tone = np.sin(2 * np.pi * 250 / rate * np.arange(8 * rate))
    parts = [0.9 * tone, np.zeros(2 * rate), noise, np.full(8 * rate, 0.02), noise, (3 * tone + noise).clip(-1, 1)]
    found, messages, _ = reports(model, np.concatenate(parts)[:, None].astype(np.float32), tmp_path)
    assert messages == ["the microphone is dead", "the microphone is clipped: lower its gain"]
    assert np.array(found) / rate == pytest.approx([18 + 5, 34 + 5], abs=0.2)


def test_after_lost_samples_the_trigger_begins_afresh_and_keeps_a_tuned_threshold(tmp_path):
    model = with_events(window_model(channels=1, length=40, stride=10), threshold=1.0)
    samples = np.resize(np.random.default_rng(0).normal(0, 0.2, (10, 1)), (200, 1)).astype(np.float32)
    save_model(model, tmp_path / "m.elm")
    listener, device = Predictor(tmp_path / "m.elm").listener(min_confidence=0.25), Device(model, tmp_path)
    stream_bytes = 4 * 40 + 16
    threshold = device.listener[stream_bytes:][:4].view(np.float32)
    assert threshold == 1
    threshold[0] = 0.25
    (first,) = listener.push_block(samples)
    listener.reset()
    assert [event.end for event in listener.push_block(samples)] == [200 + first.end]

    queue, buffer = np.zeros(64, np.uint8), np.zeros(4, np.float32)
    device.call("queue_init", queue, buffer, ctypes.c_uint(4))
    for _ in range(2):
        ends = []
        for row, sample in enumerate(samples, 1):
            device.call("store", queue, sample)
            if (
                device.call("drain", queue, device.listener)
                and device.call("listen_window", device.listener, None) != NO_EVENT
            ):
                ends.append(row)
        assert ends == [first.end]
        assert [device.call("store", queue, samples[0]) for _ in range(4)][-1] < 0
        assert device.call("drain", queue, device.listener) == 0
    for _ in range(2):
        device.call("listener_restart", device.listener)
        assert [row for _, row, _ in device.events(samples)] == [first.end]
