"""Loggers' files through each command, and the desktop's reader against the device's."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime.__main__ import main
from tests.cli.running import QUICK, predictions, run
from tests.data.samples import fans, write
from tests.data.test_text_files import lines

FANS = fans(40).assign(heat=lambda f: (f.heat - 41).round(2), on=lambda f: f.rpm > 1300, shut=lambda f: f.rpm % 2)
FANS = FANS[["fault", "heat", "flow", "on", "shut", "hall"]].replace(" ", "_", regex=True)
WITH_UNITS = FANS.assign(flow=FANS.flow.map("{} l/h".format))
GAPS = FANS.assign(heat=FANS.heat.mask(FANS.index == 3), hall=FANS.hall.mask(FANS.index % 9 == 0))


def csv(frame, **settings):
    return frame.to_csv(index=False, lineterminator="\n", **settings)


def json_lines(frame):
    records = json.loads(frame.to_json(orient="records"))
    return lines(*(json.dumps({key: cell for key, cell in row.items() if cell is not None}) for row in records))


HEADER, *ROWS = csv(FANS).splitlines()
DAMAGED = lines(HEADER, *ROWS[:5], "blocked,1.", HEADER, *ROWS[5:9], ROWS[0].replace(".", "x"), "\0\0,1", *ROWS[9:])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fans")
    run(f"train {write(folder / 't.csv', csv(WITH_UNITS))} --target fault --updatable {QUICK} -o {folder / 'm.elm'}")
    return folder / "m.elm"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def both(model, content, capsys, flags=""):
    """The records of the desktop and of the device."""
    write(Path("log"), content)
    assert main(["predict", str(model), "log", "--json", *flags.split()]) == 0
    outputs = capsys.readouterr().out, run(f"predict {model} log --json {flags}").stdout
    return [[json.loads(line) for line in output.splitlines()] for output in outputs]


def shares(records):
    return [list(record["probabilities"].values()) for record in records if "error" not in record]


FORMS = {
    "units": (csv(WITH_UNITS), FANS),
    "0 and 1 for False and True": (csv(FANS.astype({"on": int})), FANS),
    "False and True for 0 and 1": (csv(FANS.astype({"shut": bool})), FANS),
    "flags in JSON": (json_lines(FANS.astype({"on": float, "shut": bool})), FANS),
    "a typographic minus": (csv(FANS).replace("-", "−"), FANS),
    "absent keys": (json_lines(GAPS), GAPS),
    "question marks": (csv(GAPS, na_rep="?"), GAPS),
    "overloads": (csv(GAPS.fillna({"heat": -9.9e37})), GAPS),
    "overloads in JSON": (json_lines(GAPS.fillna({"heat": 9.91e37})), GAPS),
    "spaces": (FANS.to_string(index=False) + " \n", FANS),
    "bars": (csv(FANS, sep="|"), FANS),
    "semicolons and a space": (csv(FANS).replace(",", "; "), FANS),
    "an end mark": (csv(FANS).replace("\n", ";\r\n"), FANS),
    "an end mark on the rows": (lines(HEADER, *(row + ";" for row in ROWS)), FANS),
    "a restart": (lines(HEADER, *ROWS[:7], "\0" * 50, "\ufeff" + HEADER, *ROWS[7:]) + "\0" * 500, FANS),
    "a long cell": (csv(FANS.assign(note=["x" * 140_000] + [""] * 39)), FANS),
}


@pytest.mark.parametrize("form", FORMS)
def test_both_readers_give_the_plain_tables_answers(model, capsys, form):
    content, plain = FORMS[form]
    expected = both(model, csv(plain), capsys)[1]
    for records in both(model, content, capsys):
        np.testing.assert_allclose(shares(records), shares(expected), atol=1e-12)
        assert [record["warnings"] for record in records] == [record["warnings"] for record in expected]


@pytest.mark.parametrize(
    ("content", "flags", "errors"),
    [
        (DAMAGED, "--bad-rows skip", {5: 7, 10: 13, 11: 14}),
        (csv(FANS) + "blocked,1.", "", {40: 42}),
        (json_lines(FANS) + '{"heat": 1', "", {40: 41}),
        (json_lines(FANS).replace("\n", '\n{"heat\n', 1), "--bad-rows skip", {1: 2}),
    ],
    ids=range(4),
)
def test_both_readers_give_a_record_in_the_place_of_each_skipped_row(model, capsys, content, flags, errors):
    expected = both(model, csv(FANS), capsys)[1]
    for records in both(model, content, capsys, flags):
        np.testing.assert_allclose(shares(records), shares(expected), atol=1e-12)
        assert {i: record["line"] for i, record in enumerate(records) if record.get("error")} == errors


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DAMAGED, "--bad-rows skip"),
        (csv(WITH_UNITS).replace("l/h", "gpm"), "gpm"),
        (json_lines(FANS).replace("heat", "temp"), "'heat'"),
    ],
    ids=range(3),
)
def test_both_readers_refuse_alike(model, capsys, content, cause):
    write(Path("log"), content)
    assert main(["predict", str(model), "log"]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert cause in run(f"predict {model} log", status=1).stderr


def test_skipped_rows_keep_their_place_however_the_input_is_cut(model):
    whole = predictions(f"{model} - --bad-rows skip --keep heat", stdin=DAMAGED)
    cut = predictions(f"{model} - --bad-rows skip --keep heat --chunk-rows 1", stdin=DAMAGED)
    pd.testing.assert_frame_equal(cut[["heat", "prediction", "warnings"]], whole[["heat", "prediction", "warnings"]])
    assert whole.warnings[10].startswith("error: line 13, column 'heat'")


def test_evaluate_and_update_skip_and_count(model):
    results = []
    for content in (csv(FANS), DAMAGED):
        write(Path("log"), content)
        scored = run(f"evaluate {model} log --bad-rows skip --json")
        updated = run(f"update {model} log --bad-rows skip -o new.elm")
        results.append((json.loads(scored.stdout)["accuracy"], Path("new.elm").read_bytes()))
    assert results[0] == results[1]
    assert all("Skipped 3 bad rows: log, line 7, line 13, line 14." in done.stderr for done in (scored, updated))


@pytest.mark.parametrize("command", ["predict {} log", "evaluate {} log", "update {} log -o new.elm"])
def test_a_code_for_no_reading_is_noticed_in_a_few_later_rows(model, command):
    write(Path("log"), csv(FANS[:3].assign(heat=[-200, 1, -200])))
    assert "(2 in 'heat'). If it stands for no reading, give --missing -200" in run(command.format(model)).stderr
    assert "no reading" not in run(command.format(model) + " --missing -200").stderr


def test_a_model_of_plain_numbers_takes_a_column_with_one_unit(model):
    plain = run(f"predict {model} -", stdin=csv(FANS))
    with_unit = run(f"predict {model} -", stdin=csv(FANS.assign(heat=FANS.heat.map("{} K".format))))
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(done.stdout)) for done in (plain, with_unit)))
    assert "'K' in 'heat'" in with_unit.stderr
