"""The sketches, unedited, on mocks of a Nano 33 BLE Sense and a XIAO ESP32S3 Sense."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from elmedge.recording.sound import sound_blocks
from elmedge_exporters.c.sketches import imu_axes
from elmedge_runtime.model.window import Channel
from tests.c.boards import build, example, play, unpack
from tests.cli.running import run
from tests.signals.models import window_model
from tests.sound.models import sound_model
from tests.sound.test_streams import expected, recording
from tests.teaching.motions import classifier, motions

SOUND = np.resize(recording(16_000), 64_000)
_SECONDS = np.arange(10_000)[:, None] / 1000
MOTION = (
    (np.sin(2 * np.pi * _SECONDS * [1, 0.7, 0.4, 1.5, 0.3, 0.2]) * [1, 1, 1, 200, 200, 200]).round(4).astype(np.float32)
)


def answers(printed):
    return np.array([line.split() for line in re.findall(r"answer .*: (.*)\r", printed.decode())], float)


def imu_model(names=("gY", "accX", "az"), exponents=(7, -1, -1), rate=None):
    model = window_model(3, 40, 10, rate=rate)
    columns = tuple(
        replace(column, name=name, low=-4 * 2.0**power, high=4 * 2.0**power)
        for column, name, power in zip(model.schema.columns, names, exponents, strict=True)
    )
    front = replace(model.front, channels=tuple(Channel(0.1, power, 0.01) for power in exponents))
    return replace(model, schema=replace(model.schema, columns=columns), front=front)


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return (model := sound_model(16_000, 8_000)), unpack(model, tmp_path_factory.mktemp("words"))


@pytest.mark.parametrize("board", ["nano", "xiao"])
def test_sound_is_answered_whole_though_an_answer_outlasts_the_drivers_buffers(board, words):
    model, library = words
    program, wanted = example(library, "Predict", board), expected(model, SOUND / 32768)
    printed = play(program, SOUND, seconds=4, answer_ms=70)
    assert printed.startswith(b"self-test passed")
    assert b"lost" not in printed
    given = answers(printed)
    assert len(given) > 30
    np.testing.assert_allclose(given, wanted[: len(given)], atol=2e-4)

    late = play(program, SOUND, seconds=3, opens=2)
    assert late.count(b"self-test passed") == 1
    assert 0 < len(answers(late)) < 15
    slow = play(program, SOUND, seconds=8, answer_ms=200)
    assert re.search(rb"lost \d+ samples.*answer.*lost", slow, re.S)


def test_a_dead_microphone_is_told_of_once(words):
    printed = play(example(words[1], "Listen", "nano"), 0 * SOUND, seconds=12)
    assert printed.count(b"the microphone is dead") == 1


def test_a_model_of_8_khz_gets_the_microphone_filtered_and_other_rates_do_not_build(tmp_path):
    model, times = sound_model(), np.arange(48_000) / 16_000
    low = 4000 * np.sin(2 * np.pi * (300 + 300 * times) * times) + 3000 * np.sin(2 * np.pi * 1900 * times)
    whistle = 4000 * np.sin(2 * np.pi * 7400 * times)
    printed = play(example(unpack(model, tmp_path), "Predict", "nano"), (low + whistle).astype(np.int16), seconds=2)
    delayed = np.append(np.zeros(5), low)[::2] / 32768
    np.testing.assert_allclose(given := answers(printed), expected(model, delayed)[: len(given)], atol=0.03)
    with pytest.raises(AssertionError, match="Train with --rate 16000"):
        example(unpack(sound_model(11_025), tmp_path), "Predict", "nano")


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sketches")
    run(f"record --sketch {folder}/motion")
    run(f"record microphone --sketch {folder}/sound")
    return folder


@pytest.mark.parametrize(("sketch", "board"), [("sound", "nano"), ("motion", "xiao")])
def test_captured_sound_is_what_record_reads_and_a_loss_is_marked(sketch, board, capture):
    class Port(list):
        baud, losses, arrived, time_samples = 115_200, 0, 0.0, lambda *_: None

    program = build(capture / sketch / f"{sketch}.ino", board)
    port = Port([play(program, SOUND, seconds=2)])
    samples = np.concatenate([block for block, _, _ in sound_blocks(port, 0)])
    assert (port.losses, len(samples) > 31_000) == (0, True)
    np.testing.assert_array_equal(samples, SOUND[: len(samples)])
    if board == "xiao":
        port = Port([play(program, SOUND, seconds=2, stall_at=1, stall_ms=200)])
        assert {rate for _, rate, _ in sound_blocks(port, 0)} == {16_000}
        assert port.losses == 1


def test_both_revisions_of_the_imu_are_captured_and_the_model_gets_the_same_samples(capture, tmp_path):
    model = imu_model()
    capturing, answering = (
        build(capture / "motion/motion.ino", "nano"),
        example(unpack(model, tmp_path), "Predict", "nano"),
    )
    assert (capture / "motion/elmedge_sensor.h").read_text() == answering.with_name("elmedge_sensor.h").read_text()
    for revision, rate in ((1, 119), (2, 100)):
        rows = pd.read_csv(io.BytesIO(play(capturing, MOTION, seconds=3, revision=revision)))
        assert list(rows) == ["aX", "aY", "aZ", "gX", "gY", "gZ"]
        np.testing.assert_allclose(
            rows, MOTION[np.rint(np.arange(1, len(rows) + 1) * 1000 / rate + 1e-6).astype(int)], atol=1e-4
        )
        assert len(rows) >= 3 * rate - 2
        # Each answer takes five samples' time. The self-test takes half a second, in which the IMU is not yet read.
        given = answers(play(answering, MOTION, seconds=3, revision=revision, answer_ms=50))
        samples = rows[["gY", "aX", "aZ"]].to_numpy()[rate // 2 - 1 :]
        windows = np.array([samples[start : start + 40].T for start in range(0, 10 * len(given), 10)])
        np.testing.assert_allclose(given, model(windows), atol=2e-3)
        assert len(given) > 18
    stalled = play(capturing, MOTION, seconds=2.005, revision=2, stall_at=1.002, stall_ms=200)
    lost = int(re.search(rb"# lost (\d+)\r\n\r\n", stalled)[1])
    assert (lost, lost + stalled.count(b",") // 5 - 1) == (pytest.approx(20, abs=1), pytest.approx(200, abs=1))
    assert play(answering, MOTION, seconds=5, revision=0).count(b"the sensor gives nothing") == 1


def test_a_model_of_another_rate_and_unit_gets_interpolated_int16_samples(tmp_path):
    model = imu_model(exponents=(7, 2, 2), rate=40.0)
    given = answers(
        play(example(unpack(model, tmp_path, None, None, "int16"), "Predict", "nano"), MOTION, seconds=4, revision=2)
    )
    samples = MOTION[10::25, [4, 0, 2]] * [1, 9.80665, 9.80665]
    windows = np.array([samples[start : start + 40].T for start in range(0, 10 * len(given), 10)])
    np.testing.assert_allclose(given, model(windows), atol=0.05)
    assert len(given) == 13


@pytest.mark.parametrize(
    ("names", "exponents"),
    [(("x", "y", "heat"), (0, 0, 0)), (("x", "y", "z"), (10, 10, 10)), (("gx", "x", "y"), (0, 0, 0))],
    ids=["another sensor", "counts", "radians"],
)
def test_channels_that_are_not_the_imus_go_to_the_marked_function(names, exponents):
    assert imu_axes(imu_model(names, exponents))[0] == []


@pytest.mark.parametrize("board", ["xiao", "other"])
def test_another_sensor_is_read_on_time_or_its_samples_are_lost(board, tmp_path):
    """The mock's analogRead gives the time, so a sample that was read late would show."""
    model = window_model(1, 40, 10, rate=50.0)
    model = replace(model, front=replace(model.front, channels=(Channel(500.0, 8),)))
    printed = play(example(unpack(model, tmp_path), "Predict", board), SOUND, seconds=4, answer_ms=70)
    if board == "other":  # It has no background.
        assert printed.count(b"lost 3 samples") == len(answers(printed)) == 3
        return
    times = (700 + 20 * np.arange(1, 200)) % 1024
    windows = np.array([times[start : start + 40] for start in range(0, 120, 10)], float)[:, None]
    np.testing.assert_allclose(answers(printed)[:12], model(windows), atol=0.05)


@pytest.fixture(scope="module")
def teachable(tmp_path_factory):
    return unpack(classifier(motions, teachable=2).model_, tmp_path_factory.mktemp("teachable"))


@pytest.mark.parametrize("board", ["nano", "xiao"])
def test_lessons_outlast_a_reset_and_a_power_cut_loses_only_the_last(board, teachable):
    program = example(teachable, "Listen", board)
    program.with_name("flash.bin").unlink(missing_ok=True)

    def lessons(presses, **scene):
        printed = play(program, MOTION, seconds=2 * presses + 1.4, presses=presses, revision=2, **scene)
        return [int(count) for count in re.findall(rb"^lesson (\d+)", printed, re.M)]

    assert lessons(3) == [1, 2, 3]
    assert lessons(1) == [4]
    size = int(re.search(r"in ([\d,]+) bytes with", (teachable / "m/src/m.h").read_text())[1].replace(",", ""))
    for written in (0, 9, size - 1, size + 2, size + 4):
        assert lessons(1, written=written) == []
    assert lessons(2) == [5, 6]


def test_the_capture_sketch_replaces_no_file(capture):
    assert "would be lost" in run(f"record --sketch {capture}/motion", 1).stderr
    assert "only writes a sketch" in run(f"record --sketch {capture}/new -o x.csv", 2).stderr
