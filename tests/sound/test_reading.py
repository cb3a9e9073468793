"""Sound files as people have them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import resample_poly

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles, Seconds
from elmedge.data.loading import load_dataset
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.input.sound import likely_form
from tests.cli import running
from tests.cli.running import predictions, run
from tests.sound.models import sound_model
from tests.sound.sounds import RATE, clip, room, write

SAMPLES = np.rint(np.concatenate([clip(name, np.random.default_rng(0)) for name in ("up", "down")]) * 32768) / 32768
COUNTS = (SAMPLES * 32768).astype("<i2")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(sound_model(), "m.elm")


def windows_of(*files, **roles):
    with open_table(files, ReadOptions()) as table:
        return load_dataset(table, Roles((), "anomaly", **roles))[0]


def probabilities(frame):
    return frame.iloc[:, -4:-1].astype(float).to_numpy()


def on_device(*arguments, stdin=b""):
    return running.on_device("predict", "m.elm", *arguments, stdin=stdin)


@pytest.mark.parametrize(
    ("name", "settings", "error"),
    [
        ("a.wav", {"subtype": "PCM_U8"}, 2**-7),
        ("a.WAV", {"subtype": "PCM_24", "format": "WAVEX"}, 0),
        ("a.wav", {"subtype": "DOUBLE"}, 0),
        ("a.flac", {}, 2**-15),
        ("a.ogg", {}, 0.1),
        ("no-suffix", {"format": "WAV", "subtype": "PCM_32"}, 0),
    ],
)
def test_any_format_and_depth_gives_fractions_of_full_scale(name, settings, error):
    write(name, SAMPLES, **settings)
    np.testing.assert_allclose(windows_of(name).features[0, 0], SAMPLES, atol=error + 1e-7)


def test_channels_are_mixed_with_a_note():
    write("a.wav", np.column_stack([SAMPLES, np.zeros(len(SAMPLES))]), subtype="FLOAT")
    np.testing.assert_allclose(windows_of("a.wav").features[0, 0], SAMPLES / 2)
    assert "mixed to one" in run("predict m.elm a.wav").stderr


@pytest.mark.parametrize(("rate", "up", "down"), [(44_100, 80, 441), (16_000, 1, 2)])
def test_a_long_file_is_resampled_in_parts_as_it_would_be_whole(rate, up, down, monkeypatch):
    monkeypatch.setattr("elmedge.events.recordings._ROWS_AT_ONCE", 5_000)
    write("a.wav", samples := room(3 * rate + 17, np.random.default_rng(0)) * 50, rate, subtype="FLOAT")
    rows, resampled = (
        windows_of("a.wav", rate=RATE, window=Seconds(0.5), stride=1_700),
        resample_poly(samples, up, down),
    )
    assert (rows.schema.window.length, rows.schema.window.stride) == (4_000, 1_600)
    expected = [resampled[start : start + 4_000] for start in range(0, len(resampled) - 3_999, 1_600)]
    np.testing.assert_allclose(rows.features[:, 0], expected, atol=1e-6)


def test_the_window_comes_from_the_clips_and_short_ones_are_padded():
    for i, length in enumerate([2_000, 3_000, 3_001, 100_000]):
        write(f"{i}.wav", np.resize(SAMPLES, length), subtype="FLOAT")
    rows = windows_of("*.wav")
    assert rows.schema.window.length == 3_001
    np.testing.assert_array_equal(rows.features[0, 0], np.pad(SAMPLES[:2_000], (500, 501), "edge"))
    assert np.bincount(rows.groups).tolist() == [1, 1, 1, (100_000 - 3_001) // rows.schema.window.stride + 1]
    assert windows_of("3.wav").schema.window.length == RATE


def damage(path, kind):
    content = path.read_bytes()
    path.write_bytes(
        {"empty": b"", "header": content[:44], "half": content[: len(content) // 2], "text": b"a,b\n1,2\n"}[kind]
    )


@pytest.mark.parametrize("kind", ["empty", "header", "half", "text"])
@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg"])
def test_a_damaged_file_is_named_and_can_be_skipped(suffix, kind, tmp_path):
    for name in ("bad", "good"):
        write(f"clips/{name}.{suffix}", np.tile(SAMPLES, 8))
    damage(tmp_path / f"clips/bad.{suffix}", kind)
    assert f"clips/bad.{suffix}" in run("predict m.elm clips", status=1).stderr
    assert set(predictions("m.elm clips --bad-rows skip")["file"]) == {f"clips/good.{suffix}"}


@pytest.mark.parametrize("declared", [0, 4_000, 2 * len(SAMPLES) + 44, 0xFFFFFFFF])
def test_a_wrong_length_in_the_header_loses_nothing(declared, tmp_path):
    write("a.wav", SAMPLES)
    expected, content = predictions("m.elm a.wav"), (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(content[:40] + declared.to_bytes(4, "little") + content[44:])
    assert "wrong length" in run("predict m.elm a.wav").stderr
    assert predictions("m.elm a.wav").equals(expected)
    answers = pd.read_csv(io.BytesIO(on_device("a.wav").stdout))
    np.testing.assert_allclose(probabilities(answers), probabilities(expected), atol=1e-5)


def test_a_chunk_after_the_samples_is_not_sound(tmp_path):
    write("a.wav", SAMPLES)
    with open(tmp_path / "a.wav", "ab") as file:
        file.write(b"LIST\x10\0\0\0" + bytes(range(16)))
    assert len(windows_of("a.wav").recordings.samples) == len(SAMPLES)


def test_an_offset_does_not_move_a_padded_clips_answer():
    write("a.wav", SAMPLES[:3_000], subtype="FLOAT")
    write("b.wav", SAMPLES[:3_000] + 0.2, subtype="FLOAT")
    np.testing.assert_allclose(*probabilities(predictions("m.elm a.wav b.wav")), atol=1e-3)


@pytest.mark.parametrize(
    ("content", "form"),
    [
        (COUNTS.tobytes(), None),
        (bytes(4_000), None),
        ((COUNTS ^ np.int16(-32768)).tobytes(), "unsigned"),
        (COUNTS.tobytes()[1:], "one byte out of step, or big-endian"),
        ((COUNTS.astype("<i4") << 16).tobytes(), "32 bits wide"),
        (SAMPLES.astype("<f4").tobytes(), "32-bit floats"),
        (COUNTS.repeat(2).tobytes(), "two channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_raw_samples_of_another_form_are_recognised(content, form):
    assert likely_form(content) == form


def test_a_window_too_short_for_frames_is_learned_as_any_signal():
    rng = np.random.default_rng(0)
    write("wav/idle.1.wav", room(1_000, rng))
    write("wav/knock.1.wav", 0.5 * np.sin(np.arange(1_000)))
    result = json.loads(run("train wav --label-from file --window 64 -o w.elm --json").stdout)
    assert (result["windows"]["recordings"], result["training"]["rows"]) == (2, 2 * 59)
    assert set(predictions("w.elm wav/knock.1.wav")["prediction"]) == {"knock"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rate 16000", "only lowers"),
        ("--window 100s", "524,288"),
        ("--arithmetic integer --label-from file", "FPU"),
    ],
)
def test_what_cannot_be_is_refused_with_the_cause(flags, cause):
    for name in "ab":
        write(f"{name}.wav", np.tile(SAMPLES, 8))
    task = "" if "label" in flags else "--task anomaly"
    assert cause in run(f"train a.wav b.wav {task} {flags} -o x.elm", status=1).stderr


@pytest.mark.parametrize("flag", ["--time t", "--members 3", "--tilt 20"])
def test_an_option_that_is_not_for_sound_says_so(flag):
    write("a.wav", SAMPLES)
    message = run(f"train a.wav --label-from file {flag} -o x.elm", status=2).stderr
    assert "cannot go with sound" in message
    assert "--window" not in message


@pytest.mark.parametrize("length", [len(SAMPLES), 3_000])
def test_the_runtime_reads_wav_and_raw_samples_as_the_trainer_does(length):
    write("a.wav", SAMPLES[:length], subtype="PCM_24")
    expected, piped = predictions("m.elm a.wav"), io.BytesIO()
    soundfile.write(piped, np.column_stack([SAMPLES[:length]] * 2), RATE, "PCM_32", format="WAV")
    raw = (SAMPLES[:length] * 32768).astype("<i2").tobytes()
    for done in (on_device("a.wav"), on_device(stdin=raw), on_device(stdin=piped.getvalue())):
        answers = pd.read_csv(io.BytesIO(done.stdout), dtype=str, keep_default_na=False)
        assert answers["row"].tolist() == expected["row"].tolist()
        np.testing.assert_allclose(probabilities(answers), probabilities(expected), atol=1e-5)


def test_the_runtime_refuses_another_rate_and_a_cut_file(tmp_path):
    write("fast.wav", SAMPLES, 16_000)
    write("cut.wav", SAMPLES)
    damage(tmp_path / "cut.wav", "half")
    for name, cause in (("fast.wav", b"16,000 samples a second"), ("cut.wav", b"cut short")):
        done = on_device(name)
        assert (done.returncode, cause in done.stderr) == (1, True)
