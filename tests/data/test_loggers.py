"""Files as loggers and instruments write them, each against the clean table."""

import datetime
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elmedge_runtime import DataError
from tests.data.samples import assert_holds, fans, load, load_frame, write
from tests.data.test_text_files import CLEAN, FANS, HEADER, ROWS, lines

WORDS = FANS.replace(" ", "_", regex=True)
ALIGNED = WORDS.to_string(index=False) + "\n"
STATION = [
    '"TOA5","Roof","CR1000","77","Std.32","CPU:roof.CR1","512"',
    '"TIMESTAMP","RECORD","heat","flow","rpm","hall","fault"',
    '"TS","RN","Deg C","m3/h","1/min","",""',
    '"","","Avg","Avg","Max","Smp","Smp"',
]
STATION_ROWS = [f'"2024-05-01 10:{i:02}:00",{900 + i},{row}' for i, row in enumerate(ROWS)]
ARFF = [
    "% fans",
    "@RELATION 'roof fans'",
    "@attribute heat real",
    "@attribute 'flow' numeric",
    "@ATTRIBUTE rpm INTEGER",
]
ARFF += ["@attribute hall string", "% the class", "@attribute fault{'hot motor',blocked,'none found'}", "@data"]
LABVIEW = ["LabVIEW Measurement,", "***End_of_Header***,", ",", "Samples,60,60,60,60,60,", "X0,0,0,0,0,0,"]
LABVIEW += ["***End_of_Header***,,,,,,", f"X_Value,{HEADER},Comment"]
JSON_ROWS = FANS.to_json(orient="records", lines=True).splitlines()


def told(*paths, **settings):
    dataset, typing, notes = load(*paths, **settings)
    return dataset, "\n".join([*notes, *typing.warnings])


LAYOUTS = {
    "aligned by spaces": (ALIGNED, WORDS),
    "spaces after each line": (ALIGNED.replace("\n", "  \r\n"), WORDS),
    "spaces and tabs": (re.sub("(?<=[0-9]) +(?=[a-z])", "\t", ALIGNED), WORDS),
    "a header behind #": ("# " + ALIGNED, WORDS),
    "spaces and quotes": (FANS.to_csv(index=False, sep=" "), FANS),
    "spaces and a decimal comma": (ALIGNED.replace(".", ","), WORDS),
    "a semicolon ends each line": (CLEAN.replace("\n", ";\n"), FANS),
    "a mark ends the rows only": (lines(HEADER, *(row + ",; " for row in ROWS)), FANS),
    "a mark after spaces": (ALIGNED.replace("\n", " *\n"), WORDS),
    "a mark that is part of each label": (
        CLEAN.replace("\n", "!\n").replace("!", "", 1),
        FANS.assign(fault=FANS.fault + "!"),
    ),
    "a delimiter outside ASCII": ("sep=§\n" + CLEAN.replace(",", "§"), FANS),
    "row names": (lines(HEADER, *(f'"{3 * i + 1}",{row}' for i, row in enumerate(ROWS))), FANS),
    "a last name that rows leave out": (lines(HEADER + ",Comment", *ROWS), FANS),
    "four header lines": (lines(*STATION, *STATION_ROWS), FANS),
    "settings as wide as the table": (lines(*LABVIEW, *("," + row for row in ROWS)), FANS),
    "ARFF": (lines(*ARFF, *(re.sub(r"(\w+ \w+)", r"'\1'", row) for row in ROWS), "% the end, at last"), FANS),
    "a typographic minus": (
        FANS.assign(heat=-FANS.heat).to_csv(index=False).replace("-", "−"),
        FANS.assign(heat=-FANS.heat),
    ),
    "units in cells": (
        FANS.assign(heat=FANS.heat.map("{} °C".format), rpm=FANS.rpm.map("{}rpm".format)).to_csv(index=False),
        FANS,
    ),
    "a counter": (lines("scan," + HEADER, *(f"{7_000 + i},{row}" for i, row in enumerate(ROWS))), FANS),
}


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_table(tmp_path, layout, chunk_rows):
    content, expected = LAYOUTS[layout]
    assert_holds(load(write(tmp_path / "log", content), chunk_rows=chunk_rows)[0], expected)


@pytest.mark.parametrize("layout", ["four header lines", "row names", "aligned by spaces"])
def test_a_header_is_found_with_no_name_to_go_by(tmp_path, layout):
    with pytest.raises(DataError, match=r"no column 'unheard'.*'heat', 'flow', 'rpm', 'hall', 'fault'"):
        load(write(tmp_path / "log", LAYOUTS[layout][0]), target="unheard")


@pytest.mark.parametrize("content", [ALIGNED.replace("\n", "  \n"), CLEAN.replace("\n", ";\n")])
def test_separators_are_found_without_a_header(tmp_path, content):
    dataset = load(write(tmp_path / "log", content.partition("\n")[2]), target="column5", no_header=True)[0]
    np.testing.assert_array_equal(dataset.features[:, :3], FANS[["heat", "flow", "rpm"]])
    assert "blocked" in dataset.schema.classes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ALIGNED.replace("heat", "heat C"), "line 2: it has 5 cells"),
        (lines("time," + HEADER, *(f"{5 * i},{row},7" for i, row in enumerate(ROWS))), "line 2: it has 7 cells"),
        (lines(*ARFF, "{0 41.5, 4 blocked}"), "sparse ARFF"),
        (lines(*ARFF[:-1]), "@data"),
    ],
)
def test_a_layout_that_could_shift_the_names_is_refused(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        load(write(tmp_path / "log", content))


def test_arff_says_which_numbers_are_categories(tmp_path):
    head = [
        "@relation r",
        "@attribute x real",
        "@attribute gear {1,2}",
        "@attribute by string",
        "@attribute fault {1.5,2.5,4}",
    ]
    rows = [
        f"{i * i % 7},{1 + i % 2},{name},{(1.5, 2.5, 4)[i % 3]}"
        for i, name in enumerate([r"'O\'Hara, 5%'", '"Ü"', "?"] * 4)
    ]
    schema = load(write(tmp_path / "log", lines(*head, "@data", *rows)))[0].schema
    assert [column.categories for column in schema.columns] == [(), ("1", "2"), ("O'Hara, 5%", "Ü")]
    assert len(schema.classes) == 3


MENDED = {
    "restarts": (
        lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:30], "\ufeff" + HEADER, *ROWS[30:]),
        "2 repeated headers.*line 11, line 33",
    ),
    "a restart with all its header lines": (
        lines(*STATION, *STATION_ROWS[:9], *STATION, *STATION_ROWS[9:]),
        "1 repeated header",
    ),
    "a restart after NULs": (lines(HEADER, *ROWS[:9], "\0" * 90 + HEADER, *ROWS[9:]), "1 repeated header"),
    "NULs at the end": (CLEAN + "\0" * 5_000, "NUL.*line 62"),
    "a cut last line": (CLEAN + "41.2,24", "cut short.*line 62"),
    "a last cell cut before NULs": (CLEAN + "41,2400,900,yard,blo\0\0\0", "cut short.*line 62"),
    "a last line cut within quotes": (CLEAN + '41,2400,900,yard,"hot m', "cut short.*line 62"),
    "a last line with no end mark": (CLEAN.replace("\n", ";\n") + "41,2400,900,yard,blo", "cut short.*line 62"),
    "cut JSON": (lines(*JSON_ROWS) + '{"heat": 4', "cut short.*line 61"),
    "NULs after JSON": (lines(*JSON_ROWS) + "\0" * 99, "NUL.*line 61"),
}


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize("damage", MENDED)
def test_certain_damage_is_mended_and_counted(tmp_path, damage, chunk_rows):
    content, message = MENDED[damage]
    dataset, said = told(write(tmp_path / "log", content), chunk_rows=chunk_rows)
    assert_holds(dataset, FANS)
    assert re.search(message, said)


def test_a_complete_last_row_with_no_line_end_is_read_as_it_stands(tmp_path):
    text = FANS[["fault", "heat", "rpm"]].to_csv(index=False) + "blocked,41,800"
    dataset, said = told(write(tmp_path / "log", text))
    assert (dataset.features[-1].tolist(), said) == ([41, 800], "")


def test_a_lone_label_that_starts_a_common_one_is_doubted(tmp_path):
    said = told(write(tmp_path / "log", lines(HEADER, *ROWS[:20], "41,2400,900,yard,bl", *ROWS[20:])))[1]
    assert "'bl', which may be 'blocked' cut short" in said


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize(
    "row",
    [
        b"41.2,24",
        b"41.2,24" + ROWS[0].encode(),
        b"4\0\0,2400,900,yard,blocked",
        b"41,2400,900,ya" + b"\0" * 900 + b",blocked",
        b"\0" * 900 + ROWS[0].encode(),
        b"\1\2" * 400 + b",2400,900,yard,blocked",
        b"41,2400,900,\xff\xff,blocked",
        b'41,2400,900,"ya',
        b"41,24e,900,yard,blocked",
        b"41.2,24" + HEADER.encode(),
        b"41.2," + HEADER.encode(),
        b"41." + HEADER.encode(),
    ],
    ids=range(12),
)
def test_other_damage_needs_the_users_word(tmp_path, row, chunk_rows):
    path = write(tmp_path / "log", lines(HEADER, *ROWS[:20]).encode() + row + lines("", *ROWS[20:]).encode())
    with pytest.raises(DataError, match="--bad-rows skip") as caught:
        load(path, chunk_rows=chunk_rows)
    assert str(caught.value).count("\\x") <= 3
    dataset, said = told(path, chunk_rows=chunk_rows, skip_bad_rows=True)
    assert_holds(dataset, FANS)
    assert re.search("Skipped 1 bad row: .*line 22", said)


def test_damage_in_a_long_file_keeps_every_other_row_and_its_line(tmp_path):
    many = fans(9_000)
    header, *rows = many.to_csv(index=False).splitlines()
    path = write(tmp_path / "log", lines(header, *rows[:5_000], header, *rows[5_000:8_000], "7,", *rows[8_000:]))
    dataset, said = told(path, skip_bad_rows=True)
    assert_holds(dataset, many)
    assert re.findall(r"line \d+", said) == ["line 5002", "line 8003"]


def test_a_damaged_line_does_not_set_the_width_of_a_file_with_no_header(tmp_path):
    path = write(tmp_path / "log", lines(*ROWS[:9], "41.2,24" + ROWS[0], *ROWS[9:]))
    with pytest.raises(DataError, match="line 10: it has 6 cells"):
        load(path, target="column5", no_header=True)


def test_a_long_cell_is_no_open_quote(tmp_path):
    path = write(tmp_path / "log", FANS.assign(remark=["a,\nb" * 40_000] + [""] * 59).to_csv(index=False))
    for chunk_rows in (None, 2):
        assert_holds(load(path, roles={"ignore": ("remark",)}, chunk_rows=chunk_rows)[0], FANS)


N = 400
MANY = fans(N)


def spoilt(column, *values):
    return np.r_[values, np.asarray(column, float)[len(values) :]]


def draw(name, *shape):
    return getattr(np.random.default_rng(2), name)(*shape, N)


@pytest.mark.parametrize("chunk_rows", [None, 50])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (spoilt(MANY.heat, -200, -200), ["-200"]),
        (spoilt(MANY.heat, *[-127] * 350), ["-127"]),
        (spoilt(draw("uniform", 600, 2_000), *[-200] * 9), ["-200"]),
        (spoilt(draw("uniform", 0, 30_000).round(), *[65_535] * 3), ["65535"]),
        (spoilt(MANY.heat, *[-999.9, 9_999] * 3), ["-999.9", "9999"]),
        (spoilt(MANY.heat, *[-999, -9_999] * 3), ["-999", "-9999"]),
        (spoilt(draw("uniform", 18, 25), *[85] * 4), ["85"]),
        (spoilt(draw("integers", 1, 6), *[-99] * 4), ["-99"]),
        (spoilt(draw("uniform", 1_200, 1_800), *[-1] * 9), ["-1"]),
        (spoilt(MANY.flow, *[0] * 300), []),
        (spoilt(draw("exponential", 5_000).round(), *[0] * 350, *[99_999] * 5), []),
        (draw("lognormal", 7, 1.5).round().clip(max=9_999), []),
        (draw("lognormal", 0, 2).round(), []),
        (np.resize([0, 1_000], N), []),
        (np.resize([300, 1_200, 9_600, 115_200], N), []),
        (spoilt(draw("integers", 0, 400), *[-1] * 200), []),
    ],
)
def test_a_code_for_no_reading_draws_a_warning_and_an_ordinary_column_none(tmp_path, values, codes, chunk_rows):
    for name in ("x", "fault"):
        settings = {"roles": {"task": "regression"}} if name == "fault" else {}
        warnings = load_frame(tmp_path, MANY.assign(**{name: values}), chunk_rows=chunk_rows, **settings)[1].warnings
        found = [re.match(rf"(\S+) is repeated.* in '{name}'.*--missing \1:", text) for text in warnings]
        assert sorted(match[1] for match in found if match) == codes


def test_overloads_and_question_marks_are_missing_and_counted(tmp_path):
    frame = FANS.assign(heat=spoilt(FANS.heat, 9.9e37, -9.9e37, 9.91e37), hall=np.resize(["?", "NA", "None"], 60))
    dataset, typing, _ = load_frame(tmp_path, frame)
    assert np.isnan(dataset.features).sum(axis=0).tolist() == [3, 0, 0, 20]
    assert (dataset.schema.columns[0].high, dataset.schema.columns[3].categories) == (
        FANS.heat[3:].max(),
        ("NA", "None"),
    )
    assert typing.warnings[0].endswith("3 in 'heat', 20 in 'hall'.")


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        (["20 C", "21 C", "n/a", "23 C"], "C"),
        (["5%", "10%", "15%"], "%"),
        (["1.5m/s", "2m/s", "0.5m/s"], "m/s"),
        (["2 door", "4 door", "5 door"], None),
        (["3 volts", "4 volts", "5 volts"], "volts"),
        (["*", "**", "***"], None),
        (["3G", "4G", "5G"], None),
        (["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 11))], None),
        (["1 year", "2 years", "3 years", "4 years"], None),
        (["1 PM", "2 PM", "3 PM", "9 AM"], None),
    ],
)
def test_units_make_numbers_and_codes_stay_categories(tmp_path, cells, unit):
    dataset, typing, _ = load_frame(tmp_path, FANS.assign(x=np.resize(cells, 60)))
    column = dataset.schema.columns[-1]
    assert (column.kind, column.unit) == (("numeric", unit) if unit else ("category", ""))
    assert any(f"{unit!r} in 'x'" in text for text in typing.warnings) == bool(unit)


@pytest.mark.parametrize("other", ["70 F", "21000 mC"])
def test_mixed_units_are_an_error(tmp_path, other):
    with pytest.raises(DataError, match=f"line 5, column 'x': '{other}'.* is in 'C'"):
        load_frame(tmp_path, FANS.assign(x=np.resize(["20 C", "21 C", "22 C", other], 60)))


def test_a_target_with_a_unit_is_an_amount(tmp_path):
    dataset = load_frame(tmp_path, FANS.assign(fault=(FANS.rpm // 100).map("{} kW".format)))[0]
    np.testing.assert_array_equal(dataset.targets[:, 0], FANS.rpm // 100)


@pytest.mark.parametrize("kind", [pa.float32(), pa.decimal128(12, 4)])
def test_a_marker_is_found_in_a_parquet_column_of_any_type(tmp_path, kind):
    heat = pa.array(spoilt(FANS.heat, -999.9, -999.9).astype(str)).cast(kind)
    pq.write_table(pa.Table.from_pandas(FANS).set_column(0, "heat", heat), tmp_path / "log")
    assert "--missing -999.9:" in told(tmp_path / "log")[1]
    assert np.isnan(load(tmp_path / "log", missing=("-999.9",))[0].features).sum() == 2


def test_a_stored_index_is_no_feature_unless_asked_for(tmp_path):
    FANS.set_index(pd.Index(np.arange(60) % 7 / 2, name="shift")).to_parquet(tmp_path / "log")
    assert_holds(load(tmp_path / "log")[0], FANS)
    assert load(tmp_path / "log", roles={"include": ("shift",)})[0].schema.names[-1] == "shift"


def test_string_views_are_text(tmp_path):
    views = {name: pa.array([*FANS[name], None], pa.string_view()) for name in ("hall", "fault")}
    pq.write_table(pa.table({name: [*FANS[name], None] for name in FANS} | views), tmp_path / "log")
    assert_holds(load(tmp_path / "log")[0], FANS)


def workbook(path, values, number_format):
    book = openpyxl.Workbook()
    book.active.append([*FANS.columns, "x"])
    for i, row in enumerate(FANS.values.tolist()):
        book.active.append([*row, values[i % len(values)]])
        book.active.cell(i + 2, 6).number_format = number_format
    book.save(path)
    return path


def test_a_workbooks_durations_are_times_however_long(tmp_path):
    spans = [datetime.timedelta(hours=hours, seconds=0.5) for hours in (3, 36, 500, -2)]
    typing = load(workbook(tmp_path / "log", spans, "[h]:mm:ss"))[1]
    assert typing.left_out == {"x": "it holds dates or times"}


def test_a_date_out_of_range_is_its_number(tmp_path):
    assert load(workbook(tmp_path / "log", [3e6, 4e6], "yyyy-mm-dd"))[0].schema.columns[-1].high == 4e6


@pytest.mark.parametrize("value", [2e9, -1e20])
def test_a_huge_duration_is_named(tmp_path, value):
    with pytest.raises(DataError, match="formatted as a date or a duration"):
        load(workbook(tmp_path / "log", [value], "[h]:mm:ss"))


def test_a_bad_json_line_can_be_skipped(tmp_path):
    path = write(tmp_path / "log", lines(*JSON_ROWS[:5], json.dumps({"heat": 1})[:-3], *JSON_ROWS[5:]))
    assert_holds(load(path, skip_bad_rows=True)[0], FANS)
