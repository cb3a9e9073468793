"""What a board prints, as training, `predict` and the runtime's pipe read it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime.errors import DataError
from elmedge_runtime.input.serial import labelled_values
from tests.cli.running import run
from tests.data.recordings import assert_reads, lines_of, piped, read, save, signal

pytestmark = pytest.mark.usefixtures("in_folder")
LOG = signal()
ROWS = lines_of(LOG)
CAPTURES = {
    "the IDE's times": ["09:59:59.990 -> x,y,z", *lines_of(LOG, "10:00:00.{i:03} -> {x},{y},{z}")],
    "a terminal's times": ["[2024-03-25 09:59:59] x y z", *lines_of(LOG, "[2024-03-25 10:00:00.{i:03}] {x} {y} {z}")],
    "labels": lines_of(LOG, "x:{x},y:{y},z:{z}"),
    "labels with units": lines_of(LOG, "x = {x} g\ty = {y} g\tz = {z} g"),
    "labels with times and a banner": [
        "Rate: 100",
        "IMU ready",
        *lines_of(LOG, "10:00:00.000 -> x: {x} y: {y} z: {z}"),
    ],
    "labels joined within a line": ["y:0.3,z:0.1", *lines_of(LOG, "x:{x},y:{y},z:{z}")],
    "a value on each line": lines_of(LOG, ">x:{x}\n>y:{y}\n>z:{z}"),
    "a banner and a header": ["Accelerometer sample rate = 119.00 Hz", "", "Acceleration in g", "x,y,z", *ROWS],
    "a header in a comment": ["# rate: 100", "# Labels:= x\ty\tz", *lines_of(LOG, "{x}\t{y}\t{z}")],
    "a header as NumPy writes it": ["# x y z", *lines_of(LOG, "{x} {y} {z}")],
    "a stray blank line": ["x,y,z", *ROWS[:50], "", *ROWS[50:]],
}
BANNERS = [["% made-up logger, session 1"], ["# a log", "# rate in Hz is 100"], ["Booting", "2,-0.07"], ["a, b, c"]]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A detector of the signal, and its answers for the clean file."""
    folder = tmp_path_factory.mktemp("serial")
    run(f"train {save(LOG, str(folder / 'clean.csv'))} --task anomaly --window 16 -o {folder}/m.elm")
    return folder / "m.elm", answers(folder / "m.elm", folder / "clean.csv")


def answers(model, path, flags=""):
    return pd.read_csv(io.StringIO(run(f"predict {model} {path} {flags}").stdout))


def assert_same(found, expected):
    assert found.row.tolist() == expected.row.tolist()
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-4)


@pytest.mark.parametrize("form", CAPTURES)
def test_a_capture_is_read_as_the_clean_file_is(form, trained):
    model, clean = trained
    path = save(CAPTURES[form])
    assert_reads(path, LOG, names="xyz")
    assert_same(answers(model, path), clean)
    found, done = piped(model, path)
    assert done.returncode == 0, done.stderr
    assert_same(found, clean)


@pytest.mark.parametrize("banner", BANNERS)
def test_a_banner_above_rows_with_no_header(banner, trained):
    assert_reads(save([*banner, *ROWS]), LOG, reading={"no_header": True})
    assert_same(piped(trained[0], "log.csv", "--no-header")[0], trained[1])


def test_comments_above_one_column():
    assert_reads(save([*BANNERS[1], "# pulse", *LOG.x]), LOG.x, reading={"no_header": True})
    assert_reads("log.csv", LOG.x, names=["pulse"])


def test_a_banner_is_not_taken_for_a_header():
    with pytest.raises(DataError, match="--no-header"):
        read(save([*BANNERS[0], *ROWS]))


@pytest.mark.parametrize(("form", "reading"), [("{x},{y},{z}", {"no_header": True}), ("x:{x} y:{y} z:{z}", {})])
def test_a_banner_that_comes_again_is_a_restart(form, reading, trained):
    path = save(["IMU ready", *lines_of(LOG[:50], form), "IMU ready", *lines_of(LOG[50:], form)])
    expected = [*range(16, 51, 4), *range(66, 121, 4)]
    assert len(read(path, reading=reading)[0]) == len(expected)
    assert piped(trained[0], path)[0].row.tolist() == expected


def test_a_pipe_opened_after_the_header_takes_the_values_in_order(trained):
    found, done = piped(trained[0], save(["2,-0.07", *ROWS]))
    assert_same(found, trained[1])
    assert "taken to be 'x', 'y', 'z'" in done.stderr
    assert "must be the header" in piped(trained[0], save(["gx,gy,gz", *ROWS]))[1].stderr


def test_the_pipe_parts_takes_as_predict_does():
    save(["x,y,z", *(line for start in range(0, 120, 30) for line in [*ROWS[start : start + 30], ""])])
    run("train log.csv --task anomaly --window 16 -o m.elm")
    expected = answers("m.elm", "log.csv")
    assert expected.row.tolist() == [start + end for start in range(0, 120, 30) for end in (16, 20, 24, 28)]
    assert_same(piped("m.elm", "log.csv")[0], expected)


def test_the_pipe_takes_a_window_on_each_line(trained):
    path = save([" ".join(map(str, LOG[start : start + 16].to_numpy().ravel())) for start in range(0, 105, 4)])
    expected = trained[1].assign(row=range(1, 28))
    assert_same(answers(trained[0], path, "--no-header"), expected)
    assert_same(piped(trained[0], path)[0], expected)


def test_a_newest_first_log_is_turned_round_by_predict_and_refused_by_the_pipe(trained):
    path = save(LOG.assign(time_ms=10 * LOG.index)[::-1])
    assert_same(answers(trained[0], path), trained[1])
    found, done = piped(trained[0], path)
    assert (len(found), done.returncode) == (0, 1)
    assert "newest first" in done.stderr


def test_a_damaged_line_among_labelled_ones_is_named():
    lines = CAPTURES["labels"]
    with pytest.raises(DataError, match=r"line 51: 'x:0\.1,y' is not values named"):
        read(save([*lines[:50], "x:0.1,y", *lines[50:]]))


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("Accel X: 1 Accel Y: -2", {"Accel X": "1", "Accel Y": "-2"}),
        ("Accel X: 0.1, Y: 0.2 m/s^2", {"Accel X": "0.1", "Accel Y": "0.2"}),
        ("Gyro: x=1 y=2", {"Gyro x": "1", "Gyro y": "2"}),
        ("1500,x:1", {"column1": "1500", "x": "1"}),
        ("x: nan y: 2", {"x": "nan", "y": "2"}),
        ("T=21.5C H=40%", {"T": "21.5", "H": "40"}),
        ("Temp: 21.5 C Hum: 40 %", {"Temp": "21.5", "Hum": "40"}),
        ("a:nan|b:1e-3|", {"a": "nan", "b": "1e-3"}),
        ("10:00:00,1.5", None),
        ("note: fine", None),
    ],
)
def test_labelled_values(line, values):
    assert labelled_values(line) == values


@pytest.mark.parametrize("start", [b"\x89PNG\r\n\x1a\n", b"%PDF-1.7\n", b"\x7fELF"])
def test_a_file_that_is_no_table_is_called_so(start):
    Path("file").write_bytes(start + np.random.default_rng(0).bytes(3000))
    with pytest.raises(DataError, match="neither a table nor a sound") as caught:
        read("file")
    assert "--encoding" not in str(caught.value)
