"""python -m elmedge_runtime"""

import csv
import io
import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from elmedge_runtime.__main__ import main
from elmedge_runtime.model.classes import Classes
from tests.builders import random_model
from tests.cli.running import ASCII_LOCALE
from tests.runtime.files import FEATURES, ROWS, pump_model, write

CLEAN = "temperature,pressure,site\n61.2,1320.5,north\n68,1105,NA\n,1490,süd\n"
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
EXPECTED = pump_model()(FEATURES)
COMMAND = [sys.executable, "-m", "elmedge_runtime"]


@pytest.fixture
def predict(tmp_path, capsys):
    def run(content, *options, model=None):
        data = tmp_path / "data.txt"
        data.write_bytes(content.encode() if isinstance(content, str) else content)
        path = write(model or pump_model(), tmp_path / "m.elm")
        return main(["predict", str(path), *map(str, options), str(data)]), *capsys.readouterr()

    return run


def table(text):
    return list(csv.reader(io.StringIO(text)))


def assert_right(text):
    header, *rows = table(text)
    assert header == ["prediction", "p_leak", "p_ok", "p_worn, 軸受", "warnings"]
    assert [(row[0], row[4]) for row in rows] == [(header[1 + i][2:], "") for i in EXPECTED.argmax(axis=1)]
    np.testing.assert_allclose(np.array([row[1:4] for row in rows], float), EXPECTED, atol=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN + ",,\n",
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", ", ")),
        CLEAN.replace("north", '"North"').replace("site", '"SITE "').replace("\n,", "\n#DIV/0!,"),
        'site,note,pressure,temperature\nnorth,"two\nlines; ""quoted""",1320.5,61.2\nNA,,1.105e3,68.0\nsüd,,1490,?\n',
    ],
)
def test_plain_forms_give_the_clean_result(predict, content):
    status, out, _ = predict(content)
    assert status == 0
    assert_right(out)


def test_options_settle_the_header_and_the_encoding(predict):
    assert_right(predict(CLEAN.partition("\n")[2], "--no-header")[1])
    assert_right(predict(CLEAN.encode("utf-16"), "--encoding", "utf-16")[1])


def test_a_title_above_the_header_is_passed_over(predict):
    assert_right(predict("Pump report\n" + CLEAN)[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file is empty"),
        (CLEAN.replace("1105", "about 1105"), "Line 3, column 'pressure': 'about 1105' is not a number"),
        (CLEAN.replace("1105", "inf"), "Line 3, column 'pressure': 'inf' is infinite"),
        (CLEAN.replace(",", ";").replace(".", ","), "no decimal comma"),
        (CLEAN.replace("1105", "1,105"), "Line 3, there are 4 cells, and 3 columns"),
        (CLEAN.replace(",NA", ""), "Line 3, there are 2 cells"),
        (CLEAN.replace("NA", '"NA'), "Line 3, the quotes do not pair up"),
        (CLEAN.replace("site", "place"), "needs the column 'site'"),
        (CLEAN.replace("site\n", "site\n°C,hPa,\n"), "row of units"),
        (CLEAN.replace("site\n", "site\n-,-,\n"), "row of units"),
        (CLEAN + "site,pressure,temperature\n", "Line 5, the header comes again"),
        (CLEAN.replace("temperature,pressure,site", "a,b,c"), "Line 1 must be the header"),
        (CLEAN.partition("\n")[2], "--no-header"),
        (CLEAN.encode("cp1252"), "Line 4, .*--encoding"),
        (CLEAN.encode("utf-16"), "Line 1, .*--encoding"),
        (json.dumps(ROWS), "each line must be one JSON object"),
        (json.dumps(ROWS, indent=1), "each line must be one whole JSON object"),
        (JSON_LINES.replace('"NA"', '["NA"]'), "Line 2, a value is a list"),
        (JSON_LINES.replace('"NA"', '"NA", "site": "north"'), "Line 2, more than one column could be 'site'"),
    ],
)
def test_other_forms_name_the_cause_and_leave_the_old_output(predict, tmp_path, content, message):
    (tmp_path / "out.csv").write_text("old")
    status, _, err = predict(content, "-o", tmp_path / "out.csv")
    assert (status, (tmp_path / "out.csv").read_text()) == (1, "old")
    assert re.search(message, err), err


def test_a_model_without_names_does_not_take_a_row_for_the_header(predict):
    model = pump_model(named=False)
    assert_right(predict(CLEAN.replace("temperature,pressure,site", "a,b,c"), model=model)[1])
    assert "--no-header" in predict(",1490,north\n61,1300,north\n", model=model)[2]


def test_a_header_alone_gives_a_header_alone(predict):
    assert predict("temperature,pressure,site\n") == (0, 'prediction,p_leak,p_ok,"p_worn, 軸受",warnings\n', "")


def test_doubts_reach_the_records_and_are_counted(predict):
    status, out, err = predict(CLEAN.replace("1105", "11").replace("\n,", "\nn/a,"))
    assert status == 0
    assert [row[-1][:15] for row in table(out)[1:]] == ["", "'pressure' = 11", ""]
    assert "read as missing: 1." in err
    assert "Rows with a warning: 1." in err


def test_keep_and_abstaining(predict):
    rows = table(predict(CLEAN, "--keep", "site", "--min-confidence", "1")[1])
    assert [row[:2] for row in rows] == [["site", "prediction"], ["north", ""], ["NA", ""], ["süd", ""]]
    assert "no column 'id' to keep" in predict(CLEAN, "--keep", "id")[2]
    assert "two columns named 'warnings'" in predict(CLEAN, "--keep", "warnings")[2]
    assert "not calibrated" in predict(CLEAN, "--min-confidence", ".5", model=replace(pump_model(), head=Classes()))[2]


def test_json_lines_are_answered_in_kind_unless_the_output_is_csv(predict, tmp_path):
    out = predict(JSON_LINES, "--keep", "site")[1]
    assert out == predict(CLEAN, "--json", "--keep", "site")[1]
    records = [json.loads(line) for line in out.splitlines()]
    assert list(records[0]) == ["site", "prediction", "probabilities", "warnings"]
    np.testing.assert_allclose([list(record["probabilities"].values()) for record in records], EXPECTED)
    predict(JSON_LINES, "-o", tmp_path / "out.csv")
    assert_right((tmp_path / "out.csv").read_text("utf-8"))


@pytest.mark.parametrize(("targets", "names"), [(1, ["prediction"]), (2, ["prediction_y0", "prediction_y1"])])
def test_regression_records(predict, targets, names):
    model = random_model(task="regression", numeric=1, outputs=targets)
    header, row = table(predict("x0\n1.5\n", model=model)[1])
    assert header == [*names, "warnings"]
    np.testing.assert_allclose(np.array(row[:-1], float), model(np.array([[1.5]]))[0])
    assert list(json.loads(predict('{"x0": 1.5}', model=model)[1])) == header


@pytest.mark.parametrize(
    ("name", "written"),
    [(name, "'" + name) for name in ("=1+1", "+ve", "-", "@home", "-1-1", " =A1")]
    + [(n, n) for n in ("-1", "+2.5", "a=b")],
)
def test_names_stay_text_in_a_spreadsheet_but_not_in_a_pipe_or_json(predict, tmp_path, name, written):
    classes = ["p", "q", "r"]
    classes[EXPECTED[0].argmax()] = name
    model, data = pump_model(classes=tuple(classes)), f'temperature,pressure,site,id\n61.2,1320.5,north,"{name}"\n'
    predict(data, "--keep", "id", "-o", tmp_path / "out", model=model)
    assert table((tmp_path / "out").read_text())[1][:2] == [written, written]
    assert table(predict(data, model=model)[1])[1][0] == name
    predict(data, "--json", "-o", tmp_path / "out", model=model)
    assert json.loads((tmp_path / "out").read_text())["prediction"] == name


@pytest.mark.parametrize("victim", ["data.txt", "m.elm", "link"])
def test_an_output_that_is_an_input_is_refused(predict, tmp_path, victim):
    (tmp_path / "link").symlink_to(tmp_path / "data.txt")
    status, _, err = predict(CLEAN, "-o", tmp_path / victim)
    assert (status, (tmp_path / "data.txt").read_text("utf-8")) == (1, CLEAN)
    assert "also an input" in err


def test_redirected_input_is_an_input_too(pump, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text(CLEAN, "utf-8")
    with data.open() as file:
        done = subprocess.run([*COMMAND, "predict", pump, "-o", data], stdin=file, capture_output=True)
    assert (done.returncode, data.read_text("utf-8")) == (1, CLEAN)


def test_keep_finds_its_column_in_an_ascii_locale(pump):
    data = "番号,temperature,pressure,site\né7,61.2,1320.5,north\n".encode()
    command = [*COMMAND, "predict", pump, "--keep", "番号"]
    done = subprocess.run(command, input=data, env=os.environ | ASCII_LOCALE, capture_output=True, check=True)
    assert [row[0] for row in table(done.stdout.decode())] == ["番号", "é7"]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_stream_answers_each_line_as_it_arrives_and_outlives_bad_ones(pump, form):
    good = (CLEAN.splitlines()[3] if form == "csv" else json.dumps(ROWS[2], ensure_ascii=False)).encode()
    bad = [good[3:], good.replace(b"1490", b"1e999"), good.replace("ü".encode(), b"\xff"), b'"' + good, b"junk"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", pump], env=os.environ | ASCII_LOCALE, **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()

        def ask(line):
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return process.stdout.readline().decode()

        try:
            if form == "csv":
                assert "軸受" in ask(b"temperature,pressure,site\n" + good)
                process.stdout.readline()
            answers = [(ask(line), ask(good)) for line in bad]
            _, err = process.communicate()
        finally:
            watchdog.cancel()
    assert (process.returncode, err.decode()) == (1, "Warning: Lines with an error and no prediction: 5.\n")
    for i, (refusal, answer) in enumerate(answers):
        if form == "csv":
            assert table(refusal)[0][-1].startswith(f"error: line {2 * i + 3}, ")
            probabilities = table(answer)[0][1:4]
        else:
            assert (list(json.loads(refusal)), json.loads(refusal)["line"]) == (["line", "error"], 2 * i + 1)
            probabilities = list(json.loads(answer)["probabilities"].values())
        np.testing.assert_allclose(np.array(probabilities, float), EXPECTED[2], atol=1e-5)


def test_verify_and_bench(pump, capsys):
    assert main(["verify", str(pump)]) == 0
    assert "passed" in capsys.readouterr().out
    assert main(["bench", str(pump), "--json", "--seconds", "0.02"]) == 0
    timing = json.loads(capsys.readouterr().out)
    assert 0 < timing["p50_us"] <= timing["p99_us"]
    assert min(timing["load_ms"], timing["rows_per_second"], timing["peak_memory_mb"]) > 0


def test_verify_fails_on_changed_weights(tmp_path, capsys):
    model, path = pump_model(), write(pump_model(), tmp_path / "m.onnx")
    bias = model.members[0].layer.bias.astype(np.float32)
    path.write_bytes(path.read_bytes().replace(bias.tobytes(), (-bias).tobytes()))
    assert main(["verify", str(path), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["passed"] is False


def test_mistakes_show_no_traceback(pump, tmp_path, capsys):
    for arguments in (
        ["verify", tmp_path / "absent.onnx"],
        ["bench", tmp_path],
        ["predict", pump, tmp_path / "absent"],
    ):
        assert main(list(map(str, arguments))) == 1
        assert capsys.readouterr().err.startswith(f"Error: {tmp_path}")
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(pump), "--encoding", "klingon"])
