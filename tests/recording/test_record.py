"""`elmedge record`, against mock boards."""

import json
import os
import resource
import subprocess
import sys
import types
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import serial

from elmedge.recording import ports
from elmedge_runtime import Predictor
from tests.cli.running import PROGRAM, run
from tests.recording.boards import UNPLUG, Board, crc, ctrl_c, frames, lines, microphone, paced

SAMPLES = np.random.default_rng(0).normal(size=(600, 3)).round(3)
SOUND = np.random.default_rng(0).normal(0, 3000, 8192).astype(np.int16)
XYZ, UNNAMED = ["x", "y", "z"], ["column1", "column2", "column3"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*script, flags="-o a.csv", status=0):
    """The script, and then Ctrl-C."""
    with Board(*script, 0.15, ctrl_c) as board:
        return run(f"record {board.port} {flags}", status)


def rows(path="a.csv"):
    return pd.read_csv(path).drop(columns="time_ms", errors="ignore")


def take_lengths(path="a.csv"):
    return [len(take.splitlines()) for take in Path(path).read_text().split("\n", 1)[1].split("\n\n")]


def sound(path="a.wav"):
    with wave.open(path) as file:
        assert Path(path).stat().st_size == 44 + 2 * file.getnframes()
        return np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()


@pytest.mark.parametrize(
    ("start", "form", "names"),
    [
        ("Booting v1.2\r\nRate: 100\r\n\r\nx,y,z\r\n", "{},{},{}", XYZ),
        ("Edge Impulse data forwarder\r\n", "{}\t{}\t{}", UNNAMED),
        ("Sensor is ready\n", "{}, {}, {}", UNNAMED),
        ("34,0.5,0.6\r\n", "{},{},{}", UNNAMED),
        (b"\0\xff\xfe boot\r\n\x1b[0;32mI (31) main: up\x1b[0m\r\n\0# Labels: x y z\n", "{} {} {}", XYZ),
        ("Accel X;Accel Y;Accel Z\n", "{};{};{};", ["Accel X", "Accel Y", "Accel Z"]),
        ("y:2,z:3\n", "x:{},y:{},z:{}", XYZ),
        ("IMU found\n", "x = {}\r\ny = {}\r\nz = {}\r\n", XYZ),
        ('": 3}\n', '{{"x": {}, "y": {}, "z": {}}}', XYZ),
        ("x,y,z\n", "{},{},{}\r\n", XYZ),
    ],
)
def test_every_form_of_line_becomes_plain_csv(start, form, names):
    result = record(start, *lines(SAMPLES[:40], form), "0.1,0.2,0.")
    assert list(rows()) == names
    np.testing.assert_array_equal(rows(), SAMPLES[:40])
    assert take_lengths() == [40]
    assert "Warning" not in result.stderr


def test_decimal_commas_and_text_are_kept_and_no_formula_is():
    record("x;y\n", *(line.replace(".", ",") for line in lines(SAMPLES[:20, :2], "{};{}")))
    np.testing.assert_array_equal(rows(), SAMPLES[:20, :2])
    record("x,y,state\n", *lines(SAMPLES[:20, :2], "{},{},=rest"), flags="-o b.csv")
    assert set(rows("b.csv").state) == {"'=rest"}


def test_the_model_knows_the_measured_rate_and_needs_no_clock():
    result = record("x,y,z\n", *paced(lines(SAMPLES[:450]), 300), flags="-o takes/a.csv --json")
    assert json.loads(result.stdout)["rate"] == pytest.approx(300, rel=0.04)
    assert all(part in result.stderr for part in ("0:01", "Hz", "x ±", "z ±"))
    run("train takes/a.csv --task anomaly --window 8 -o m.elm")
    schema = Predictor("m.elm").schema
    assert (schema.names, schema.window.time) == (tuple(XYZ), None)
    assert schema.window.rate == pytest.approx(300, rel=0.04)


def test_a_boards_own_clock_gives_the_rate_and_shows_lost_samples():
    timed = np.delete(np.column_stack([10 * np.arange(100), SAMPLES[:100]]), [70, 71], axis=0)
    facts = json.loads(record("millis,x,y,z\n", *lines(timed), flags="-o a.csv --json").stdout)
    assert (facts["rate"], facts["losses"], facts["channels"]) == (100, 1, XYZ)
    np.testing.assert_array_equal(pd.read_csv("a.csv"), timed)


def test_pauses_blank_lines_and_resets_part_takes_and_do_not_lower_the_rate():
    first, second, third, fourth = (paced(lines(take), 200) for take in np.split(SAMPLES[:200], 4))
    start = "Wand 1.0\nx,y,z\n"
    script = [start, *first, 0.8, *second, "\r\n", *third, "0.5,0.", start, *fourth]
    facts = json.loads(record(*script, flags="-o a.csv --json").stdout)
    assert take_lengths() == [50] * 4
    np.testing.assert_array_equal(rows(), SAMPLES[:200])
    assert facts["rate"] == pytest.approx(200, rel=0.1)
    assert pd.read_csv("a.csv").time_ms.diff()[50] > 600


def test_damaged_lines_are_lost_samples_and_messages_are_not():
    good = lines(SAMPLES[:30])
    script = ["x,y,z\n", *good[:10], "1.0,2.0\n", b"1.0,2.\xff,3\n", "Battery is low\n", "1.0,2.0.1,3\n", "# lost 7\n"]
    result = record(*script, *good[10:], flags="-o a.csv --json")
    np.testing.assert_array_equal(rows(), SAMPLES[:30])
    assert json.loads(result.stdout)["losses"] == 4
    assert result.stderr.count("Samples are being lost") == 1


def test_a_header_that_was_missed_is_taken_from_the_capture_before():
    record("x,y,z\n", *lines(SAMPLES[:20]))
    record(0.3, *lines(SAMPLES[:20]), flags="-o b.csv")
    pd.testing.assert_frame_equal(rows("b.csv"), rows())


def test_dead_and_clipped_channels_are_named():
    swing = np.sin(np.arange(100) / 5)
    samples = np.column_stack([np.ones(100), (5 * swing + SAMPLES[:100, 0] / 9).clip(-4, 4), swing]).round(3)
    warnings = json.loads(record("x,y,z\n", *lines(samples), flags="-o a.csv --json").stdout)["warnings"]
    assert [warning[:9] for warning in warnings] == ["x is dead", "y is clip"]


def test_coarse_or_repeated_samples_are_not_clipped():
    samples = np.column_stack([(12 * np.sin(np.arange(300) / 20)).round(), np.repeat(SAMPLES[:100, 0], 3)])
    assert "Warning" not in record("x,y\n", *lines(samples)).stderr
    assert "sound is clipped" in record(*frames(SOUND.clip(-2000, 2000)), flags="-o a.wav").stderr


def test_a_port_that_is_full_is_too_slow():
    text = lines(np.abs(SAMPLES[:120]), "{:.3f},{:.3f},{:.3f}")
    assert "too slow" in record(*paced(text, 960 / len(text[0]) * 0.98), flags="-o a.csv --baud 9600").stderr


@pytest.mark.parametrize(
    ("script", "name", "cause"),
    [
        ([], "a.csv", "Nothing has come"),
        ([np.random.default_rng(0).bytes(3000)], "a.csv", "baud rate looks wrong"),
        ([np.random.default_rng(0).bytes(3000)], "a.wav", "baud rate looks wrong"),
        (["Failed to start the IMU!\n"], "a.csv", "Failed to start the IMU"),
        (frames(SOUND[:2048]), "a.csv", "sends sound"),
        (lines(SAMPLES[:20]), "a.wav", "a .wav file the frames"),
    ],
)
def test_with_no_samples_it_says_why_and_leaves_no_file(script, name, cause):
    assert cause in record(*script, flags=f"-o {name}", status=1).stderr
    assert not os.listdir()


def test_sound_is_kept_sample_for_sample_as_the_counter_wraps():
    assert crc(b"123456789") == 0x29B1
    content = b"".join(frames(SOUND, 8000, first=65_530))
    result = record("ELMS capture\n", content[300:], flags="-o a.wav")
    np.testing.assert_array_equal(sound()[0], SOUND[256:])
    assert sound()[1] == 8000
    assert "Warning" not in result.stderr


def test_lost_and_damaged_frames_are_counted_and_left_out():
    sent = frames(SOUND)
    sent[3], sent[9], sent[20] = b"", sent[9][:100], sent[20][:50] + b"??" + sent[20][52:]
    assert json.loads(record(*sent, flags="-o a.wav --json").stdout)["losses"] == 3
    np.testing.assert_array_equal(sound()[0], np.delete(SOUND.reshape(-1, 256), [3, 9, 20], axis=0).ravel())


def test_seconds_end_it():
    with Board(*frames(SOUND)) as board:
        run(f"record {board.port} -o a.wav --seconds 0.25")
    np.testing.assert_array_equal(sound()[0], SOUND[:4000])
    with Board(0.3, *paced(lines(SAMPLES), 100)) as board:
        run(f"record {board.port} -o a.csv --seconds 0.5")
    assert 35 < len(rows()) < 65


@pytest.mark.parametrize("ending", [[UNPLUG], frames(SOUND[:256], 8000, first=32)], ids=["unplugged", "new rate"])
def test_sound_that_ends_early_is_kept(ending):
    with Board(*frames(SOUND), *ending) as board:
        assert "is kept in a.wav" in run(f"record {board.port} -o a.wav", 1).stderr
    np.testing.assert_array_equal(sound()[0], SOUND)


def test_a_pulled_cable_keeps_the_rows():
    with Board("x,y,z\n", *lines(SAMPLES[:4]), "0.1,0.2,3", UNPLUG) as board:
        assert "unplugged" in run(f"record {board.port} -o a.csv", 1).stderr
    np.testing.assert_array_equal(rows(), SAMPLES[:4])


def test_a_full_disk_keeps_whole_rows():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    with Board("x,y,z\n", *paced(lines(SAMPLES), 400)) as board:
        command = [*PROGRAM, "record", board.port, "-o", "a.csv"]
        result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "is kept in a.csv" in result.stderr
    assert Path("a.csv").stat().st_size > 1950
    np.testing.assert_array_equal(rows(), SAMPLES[: len(rows())])


def test_a_capture_is_never_replaced():
    Path("a.csv").write_text("mine")
    with Board() as board:
        assert "never replaced" in run(f"record {board.port} -o a.csv", 1).stderr
    assert Path("a.csv").read_text() == "mine"


def test_a_port_that_does_not_open_gets_its_remedy(monkeypatch):
    assert "Plug the board in" in run("record absent -o a.csv", 1).stderr
    with Board() as board, serial.Serial(board.port, exclusive=True):
        assert "Close the serial monitor" in run(f"record {board.port} -o a.csv", 1).stderr

    def deny(*_, **__):
        raise serial.SerialException(13, "could not open port")

    monkeypatch.setattr(serial, "Serial", deny)
    assert "dialout" in run("record mine -o a.csv", 1).stderr
    assert not os.listdir()


def test_with_no_port_it_takes_the_only_one_or_lists_them(monkeypatch):
    def plugged(*devices):
        found = [types.SimpleNamespace(device=name, vid=vid, description="A board") for name, vid in devices]
        monkeypatch.setattr(ports, "comports", lambda: found)

    plugged()
    assert "no serial port" in run("record -o a.csv", 1).stderr
    plugged(("first", 1), ("second", 1))
    assert "first (A board); second (A board)" in run("record -o a.csv", 1).stderr
    with Board(*frames(SOUND)) as board:
        plugged(("built-in", None), (board.port, 1))
        run("record -o a.wav --seconds 0.1")


def test_the_microphone(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "elmedge[microphone]" in run("record microphone -o a.wav", 1).stderr
    run("record microphone -o a.csv", 2)
    monkeypatch.setitem(sys.modules, "sounddevice", microphone(SOUND, overflow_at=512))
    assert "being lost" in run("record microphone -o a.wav --seconds 0.5").stderr
    np.testing.assert_array_equal(sound()[0], SOUND[:8000])
    assert sound()[1] == 16_000
