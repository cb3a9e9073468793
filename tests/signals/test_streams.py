"""Every way of cutting a log gives the same windows and the same answers."""

import ctypes
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from elmedge_exporters.c.file import export_c
from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.__main__ import main
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.model.schema import Windowing
from tests.cli.running import run
from tests.signals.models import window_model

MODEL = window_model(2, 12, 5, series="run", time="t", period=1.0, gap=1.5)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(MODEL, "m.elm")


def made_up_log():
    """Three recordings, of which one is too short and one has a gap in its clock; and some missing samples."""
    samples = np.hstack(list(MODEL.synthetic(8))).T[:90]
    times = np.r_[0:40, 0:7, 0:20, 50:73]
    return pd.DataFrame(samples, columns=["x0", "x1"]).assign(run=np.repeat(["a", "b", "c"], [40, 7, 43]), t=times)


ENDS = [11, 16, 21, 26, 31, 36, 58, 63, 78, 83, 88]


@pytest.mark.parametrize("seed", range(20))
def test_the_cutter_agrees_with_counting_rows_one_by_one(seed):
    rng = np.random.default_rng(seed)
    length, stride = int(rng.integers(8, 14)), int(rng.integers(1, 20))
    series, times = np.cumsum(rng.random(300) < 0.02), np.cumsum(rng.choice([1.0, 5.0], 300, p=[0.98, 0.02]))
    expected, count = [], 0
    for row in range(300):
        count = count + 1 if row and series[row] == series[row - 1] and times[row] - times[row - 1] < 2 else 1
        expected += [list(range(row + 1 - length, row + 1))] * (count >= length and (count - length) % stride == 0)
    cutter, found = Cutter(Windowing(length, stride, gap=2.0)), []
    for rows in np.split(np.arange(300), np.sort(rng.integers(300, size=25))):
        due = cutter.awaited
        ends, windows = cutter.cut(rows[:, None].astype(float), series[rows], times[rows])
        assert (ends >= due - 1).all()
        found += windows[:, 0].tolist()
    assert found == expected


@pytest.mark.parametrize("file", ["m.elm", "m.onnx"])
def test_a_stream_and_both_command_lines_answer_as_predict_does(file, capfd):
    export_onnx(MODEL, "m.onnx")
    log, predictor = made_up_log(), Predictor(file)
    expected = predictor.run(np.array([log[["x0", "x1"]].to_numpy()[end - 11 : end + 1].T for end in ENDS]))
    with pytest.warns(UserWarning, match="Gaps in 't'|too short for a window of 12 rows: 1 of 3"):
        np.testing.assert_array_equal(predictor.run(log).probabilities, expected.probabilities)
    assert predictor.window_ends(log).tolist() == ENDS

    stream = predictor.stream()
    pushed = {row: answer for row, sample in enumerate(log.to_dict("records")) if (answer := stream.push(sample))}
    assert list(pushed) == ENDS
    assert [answer.warnings for answer in pushed.values()] == expected.warnings
    np.testing.assert_allclose(
        [list(a.probabilities.values()) for a in pushed.values()], expected.probabilities, atol=1e-6
    )

    log.to_csv("log.csv", index=False)
    desktop = run(f"predict {file} log.csv --keep run --chunk-rows 7")
    assert main(["predict", file, "log.csv", "--keep", "run"]) == 0
    device = capfd.readouterr()
    for printed, warned in ((desktop.stdout, desktop.stderr), device):
        table = pd.read_csv(io.StringIO(printed))
        assert table.columns[:3].tolist() == ["row", "run", "prediction"]
        assert (table["row"] - 1).tolist() == ENDS
        np.testing.assert_allclose(table.filter(like="p_"), expected.probabilities, atol=1e-6)
        assert "too short for a window of 12 rows: 1 of 3" in warned


def test_a_restart_or_a_bad_line_ends_a_recording_for_both_readers(capfd):
    lines = made_up_log()[:40].to_csv(index=False).splitlines(keepends=True)
    lines[14], lines[28] = "oops,1,a,13\n", lines[0] + lines[28]
    with open("log.csv", "w") as file:
        file.writelines(lines)
    assert main(["predict", "m.elm", "log.csv", "--bad-rows", "skip"]) == 0
    for printed in (capfd.readouterr().out, run("predict m.elm log.csv --bad-rows skip").stdout):
        assert pd.read_csv(io.StringIO(printed))["row"].fillna(0).tolist() == [12, 0, 26, 39]


def test_time_running_backwards_is_an_error_with_its_line(capfd):
    log = made_up_log()
    log.loc[30, "t"] = 3
    log.to_csv("log.csv", index=False)
    assert "line 32, column 't': time runs backwards" in run("predict m.elm log.csv", status=1).stderr
    assert main(["predict", "m.elm", "log.csv"]) == 1
    assert "Line 32, column 't': time runs backwards" in capfd.readouterr().err


def test_a_pipe_is_answered_before_it_ends():
    command = [sys.executable, "-m", "elmedge_runtime", "predict", "m.elm", "--no-header"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write("0.1,500\n" * 12)
        assert [process.stdout.readline().partition(",")[0] for _ in range(2)] == ["row", "12"]
        process.stdin.write("0.1,500\n" * 5)
        assert process.stdout.readline().startswith("17,")
        process.stdin.close()
    assert process.returncode == 0


@pytest.mark.parametrize("stride", [1, 5, 12, 29])
def test_push_in_c_gives_exactly_what_predict_gives(stride, tmp_path):
    export_c(replace(MODEL, schema=replace(MODEL.schema, window=Windowing(12, stride))), "m.c")
    subprocess.run(["gcc", "-O1", "-shared", "-fPIC", "m.c", "-lm", "-o", "m.so"], check=True)
    c, samples = ctypes.CDLL(str(tmp_path / "m.so")), np.ascontiguousarray(made_up_log()[["x0", "x1"]], np.float32)
    state, (pushed, whole), answered = (ctypes.c_double * 40)(), np.zeros((2, 3), np.float32), []
    c.m_stream_init(state)
    for row, sample in enumerate(samples):
        if (status := c.m_push(state, sample.ctypes, pushed.ctypes)) != -100:
            window = samples[row - 11 : row + 1].T.copy()
            assert status == c.m_predict(window.ctypes, whole.ctypes)
            assert pushed.tolist() == whole.tolist()
            answered.append(row)
    assert answered == list(range(11, 90, stride))
    assert c.m_push(None, samples.ctypes, pushed.ctypes) == -1


def test_a_stream_says_when_the_rate_is_another_and_can_begin_again():
    stream = Predictor("m.elm").stream()
    answers = [stream.push({"x0": 0.1 * (i % 3), "x1": 500, "t": i / 2}) for i in range(252)]
    assert "steps by 0.5, where it stepped by 1" in answers[-1].warnings[-1]
    stream.reset()
    assert [stream.push([0, 500]) is None for _ in range(12)] == [True] * 11 + [False]
    with pytest.raises(DataError, match="needs 2"):
        stream.push([1, 2, 3])
    with pytest.raises(DataError, match="Swap the last two axes"):
        Predictor("m.elm").predict(np.zeros((1, 12, 2)))
