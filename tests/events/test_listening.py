"""Events from a trained model: the same ones from every place that gives them."""

import ctypes
import gc
import io
import json
import subprocess
import sys
import tracemalloc
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import DataError, Predictor
from tests.cli.running import run
from tests.events.device import NO_EVENT, Device
from tests.events.wand import GESTURES, WINDOW, assert_one_event_each, frame, gesture, log, rest, write_takes
from tests.sound.sounds import GLIDES, RATE, clip, write, write_clips

STREAM, TRUTH = log(15, seed=9)
SAMPLES = STREAM[[*"xyz"]].to_numpy()


def events(line):
    return pd.read_csv(io.StringIO(run(f"predict {line} --events").stdout))


def named(table):
    return list(zip(table.event, table.end, strict=True))


def piped(arguments, content):
    command = [sys.executable, "-m", "elmedge_runtime", "predict", *arguments.split(), "--events"]
    return pd.read_csv(io.BytesIO(subprocess.run(command, input=content, capture_output=True, check=True).stdout))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("wand")):
        pd.concat(log(12, seed)[0].assign(hand=seed) for seed in range(4)).to_csv("train.csv", index=False)
        STREAM.to_csv("stream.csv", index=False)
        options = f"--target gesture --series hand --window {WINDOW} --background idle --teachable 1"
        printed = run(f"train train.csv {options} -o wand.elm").stdout
        run("export wand.elm -o wand.onnx")
    return folder, printed


@pytest.fixture(autouse=True)
def in_its_folder(trained, monkeypatch):
    monkeypatch.chdir(trained[0])


def test_each_gesture_shorter_than_the_window_gives_one_event(trained):
    found = events("wand.onnx stream.csv")
    assert list(found.columns) == ["file", "start", "end", "event", "confidence"]
    assert_one_event_each(named(found), TRUTH)
    assert all(first - WINDOW < start <= last for start, (_, first, last) in zip(found.start, TRUTH, strict=True))
    assert "48 found, 0 missed, and 0 false" in trained[1]


def test_each_file_is_numbered_and_heard_afresh():
    STREAM.to_csv("again.csv", index=False)
    first, second = (rows.drop(columns="file") for _, rows in events("wand.elm stream.csv again.csv").groupby("file"))
    assert first.to_numpy().tolist() == second.to_numpy().tolist()


def test_the_listener_the_pipe_and_the_c_agree(tmp_path):
    expected, predictor = events("wand.elm stream.csv").drop(columns="file"), Predictor("wand.onnx")
    listener = predictor.listener()
    pushed = [event for sample in SAMPLES if (event := listener.push(sample))]
    listener = predictor.listener()
    in_blocks = [event for block in np.array_split(SAMPLES, 37) for event in listener.push_block(block)]
    for given in (pushed, in_blocks):
        assert [[event.start, event.end, event.label] for event in given] == expected.to_numpy()[:, :3].tolist()
    through_pipe = piped("wand.onnx", STREAM.to_csv(index=False).encode()).drop(columns="file")
    pd.testing.assert_frame_equal(through_pipe, expected, atol=2e-4)
    heard = Device(Predictor("wand.elm").model, tmp_path).events(SAMPLES)
    assert [(predictor.classes[code], row) for code, row, _ in heard] == named(expected)
    assert [confidence for *_, confidence in heard] == pytest.approx(expected.confidence.tolist(), abs=2e-4)


def test_integer_c_on_int16_samples_hears_them_too(tmp_path):
    model = Predictor("wand.elm").model
    device = Device(model, tmp_path, arithmetic="integer", input_type="int16")
    counts = (tmp_path / "m.h").read_text().partition("M_COUNTS_PER_UNIT {")[2].partition("}")[0]
    heard = device.events(np.rint(SAMPLES * [float(n.strip(" f")) for n in counts.split(",")]), dtype=np.int16)
    assert_one_event_each([(model.schema.classes[code], row) for code, row, _ in heard], TRUTH)


def test_an_unknown_motion_starts_no_event_until_it_is_taught(tmp_path):
    rng, predictor = np.random.default_rng(0), Predictor("wand.elm")

    def slam():
        return gesture("twist", rng)[:, [2, 0, 1]] * [-3, 3, -3] + [3, 0, 1]

    samples = np.vstack([part for _ in range(4) for part in (rest(100, rng), slam())] + [rest(100, rng)])
    assert set(predictor.run(samples).labels) - {"idle"}
    device = Device(predictor.model, tmp_path)
    assert predictor.listener().push_block(samples) == device.events(samples) == []
    listener = predictor.listener()
    for lead in [0, 3, 6, 9, 12, 15] * 2:
        predictor.teach(np.vstack([rest(lead, rng), slam(), rest(WINDOW, rng)])[:WINDOW].T, "slam")
    taught = listener.push_block(samples)
    assert [event.label for event in taught] == ["slam"] * 4
    state = np.frombuffer(predictor.save_state(), np.uint8)
    device.state[: len(state)] = state
    device.call("listener_init", device.listener)
    assert [event[:2] for event in device.events(samples, "listen_classify")] == [(4, event.end) for event in taught]


def test_a_listener_does_not_grow():
    listener = Predictor("wand.onnx").listener()
    listener.push_block(SAMPLES)
    tracemalloc.start()
    sizes = []
    for _ in range(12):
        listener.push_block(SAMPLES)
        gc.collect()
        sys._clear_type_cache()  # It keeps a few thousand names that NumPy looks up.
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[3] < 5_000


def test_evaluate_scores_events_against_labels_that_are_wrong_in_known_ways():
    altered = STREAM.copy()
    other = next(name for name in GESTURES if name != TRUTH[0][0])
    for (_, first, last), label in zip(TRUTH, (other, "idle"), strict=False):
        altered.loc[first - 1 : last - 1, "gesture"] = label
    altered.loc[TRUTH[2][1] - 40 : TRUTH[2][2] + 60, "gesture"] = None
    altered.assign(time_ms=20 * altered.index).to_csv("altered.csv", index=False)
    result = json.loads(run("evaluate wand.onnx altered.csv --events --json").stdout)
    assert [result[key] for key in ("found", "missed", "false", "unlabelled")] == [12, 1, 2, 1]
    assert result["false_per_hour"] == pytest.approx(2 * 50 * 3600 / altered.gesture.notna().sum())
    delays = events("wand.onnx stream.csv").end - [last for *_, last in TRUTH]
    assert result["delay_from_end"] == int(delays[3:].median())


def test_a_higher_threshold_misses_more():
    result = json.loads(run("evaluate wand.elm stream.csv --events --min-confidence 1 --json").stdout)
    assert result["missed"] > result["thresholds"][4]["missed"] == 0
    assert len(events("wand.elm stream.csv --min-confidence 1")) == result["found"]


def test_evaluate_scores_short_events_and_tells_of_runs_that_it_cannot():
    result = run("evaluate wand.elm stream.csv --json")
    assert min(map(sum, json.loads(result.stdout)["confusion_matrix"])) >= 5
    assert "not in this score" not in result.stderr
    rng = np.random.default_rng(0)
    pd.concat([STREAM, frame(gesture("flick", rng), "flick"), frame(rest(9, rng), "idle")]).to_csv("t.csv", index=False)
    assert "1 of 'idle'" in run("evaluate wand.elm t.csv").stderr


@pytest.mark.parametrize("idle", [False, True])
def test_cut_out_takes_of_unequal_length_give_a_usable_stream(idle, tmp_path):
    write_takes(tmp_path / "takes", 12, seed=1)
    write_takes(tmp_path / "new", 5, seed=2)
    if idle:
        frame(rest(900, np.random.default_rng(0)), "").drop(columns="gesture").to_csv(
            tmp_path / "takes/idle.csv", index=False
        )
    model = tmp_path / "takes.elm"
    options = f"--label-from file --window {WINDOW} {'--background idle' if idle else ''}"
    assert ("Idle data would help" in run(f"train {tmp_path}/takes {options} -o {model}").stdout) != idle
    found = named(events(f"{model} stream.csv"))
    assert_one_event_each(found, TRUTH)
    held = Predictor(model).model
    assert [(held.schema.classes[code], row) for code, row, _ in Device(held, tmp_path).events(SAMPLES)] == found
    scored = json.loads(run(f"evaluate {model} {tmp_path}/new --label-from file --json").stdout)
    assert (scored["rows"], scored["accuracy"]) == (15, 1)
    scored = json.loads(run(f"evaluate {model} {tmp_path}/new --label-from file --events --json").stdout)
    assert (scored["found"], scored["false"]) == (15, 0)
    for options in ("", "--chunk-rows 17"):
        answers = pd.read_csv(io.StringIO(run(f"predict {model} {tmp_path}/new/twist.csv {options}").stdout))
        assert answers.prediction.tolist() == ["twist"] * 5


def test_background_clips_make_a_wake_word(tmp_path):
    write_clips(tmp_path / "words", 60, seed=0)
    word, *others = GLIDES
    background = " ".join(f"--background {name}" for name in (*others, "quiet"))
    run(f"train {tmp_path}/words --label-from folder {background} -o {tmp_path}/word.elm")
    rng, order = np.random.default_rng(5), ["quiet", word, others[0], "quiet", word, "quiet", others[1], "quiet"]
    clips = [clip(name, rng) for name in order]
    samples = np.rint(np.concatenate(clips) * 32767).astype(np.int16)
    write(tmp_path / "said.wav", samples / 32768)
    found = events(f"{tmp_path}/word.elm {tmp_path}/said.wav")
    assert found.event.tolist() == [word, word]
    assert all(0 < end / len(clips[0]) - place <= 2 for end, place in zip(found.end, (1, 4), strict=True))
    assert named(piped(f"{tmp_path}/word.elm", samples.tobytes())) == named(found)
    device, block = Device(Predictor(tmp_path / "word.elm").model, tmp_path), RATE // 100
    codes = [
        device.call("listen_block", device.listener, part, ctypes.c_size_t(block), None)
        for part in samples.reshape(-1, block)
    ]
    assert [i for i, code in enumerate(codes) if code != NO_EVENT] == ((found.end - 1) // block).tolist()
    scored = json.loads(
        run(f"evaluate {tmp_path}/word.elm {tmp_path}/words --label-from folder --events --json").stdout
    )
    assert scored["f1"] > 0.9


@pytest.mark.parametrize("window", ["", "--window 16"])
def test_a_detector_alarms_once_for_a_fault_and_not_for_stray_rows(window, tmp_path):
    rng = np.random.default_rng(0)
    healthy, later = (pd.DataFrame(rng.normal(size=(3_000, 3)), columns=[*"abc"]).round(3) for _ in range(2))
    later.loc[2_000:2_399] *= 6
    later.assign(state=np.where(later.index // 400 == 5, "fault", "ok")).to_csv(tmp_path / "later.csv", index=False)
    healthy.to_csv(tmp_path / "healthy.csv", index=False)
    model = tmp_path / "pump.elm"
    run(f"train {tmp_path}/healthy.csv --task anomaly --updatable --false-alarms 0.03 {window} -o {model}")
    predictor, found = Predictor(model), events(f"{model} {tmp_path}/later.csv")
    assert (predictor.run(later[:2_000]).labels == "anomaly").sum() > 5
    assert found.event.tolist() == ["anomaly"]
    assert 2_000 < found.end[0] < 2_060
    listener = predictor.listener()
    assert [event.end for row in later.to_numpy()[:2_100] if (event := listener.push(row))] == [found.end[0]]
    device = Device(predictor.model, tmp_path)
    device.call("init", device.state)
    for function in ("listen", "listen_score"):
        device.call("listener_init", device.listener)
        assert [event[:2] for event in device.events(later, function)] == [(1, found.end[0])]
    scored = json.loads(run(f"evaluate {model} {tmp_path}/later.csv --target state --normal ok --events --json").stdout)
    assert [scored[key] for key in ("found", "false", "delay_from_start")] == [1, 0, found.end[0] - 2_001]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train train.csv --target gesture --window 48 --background idel -o x.elm", 1, "'idel' is not one of"),
        ("train train.csv --target gesture --background idle -o x.elm", 2, "--background needs --window"),
        ("train train.csv --task anomaly --window 48 --background idle -o x.elm", 2, "is for classification"),
        ("predict wand.elm stream.csv --events --keep x", 2, "cannot go with --events"),
        ("predict wand.elm stream.csv --events --min-confidence 0", 1, "must be above 0"),
        ("evaluate wand.elm stream.csv --events --positive flick", 2, "cannot go with --events"),
    ],
)
def test_what_cannot_be_done_says_why(line, status, message):
    assert message in " ".join(run(line, status).stderr.split())


def test_a_table_classifier_has_no_events():
    run("train train.csv --target gesture --method elm --hidden 5 -o table.elm")
    with pytest.raises(DataError, match="classifies single rows"):
        Predictor("table.elm").listener()
