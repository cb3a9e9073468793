"""Delimited text, as people save it."""

import csv
import gzip
import re

import numpy as np
import pytest

from elmedge_runtime import DataError
from tests.data.samples import assert_holds, fans, load, write

FANS = fans()
CLEAN = FANS.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def grouped(mark, gap, delimiter):
    def spell(number):
        return f"{number:,}".translate({ord(","): gap, ord("."): mark})

    return FANS.assign(**{name: FANS[name].map(spell) for name in ("heat", "flow", "rpm")}).to_csv(
        index=False, sep=delimiter
    )


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 20),
    "no last line end": CLEAN.rstrip(),
    "empty lines": lines("", HEADER, "", *ROWS[:9], "   ", *ROWS[9:], "", ""),
    "rows of separators": lines(HEADER, *ROWS[:9], ",,,,", *ROWS[9:], ", , ,,"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "space after the separator": CLEAN.replace(",", ", "),
    "spaces around everything": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "all quoted": FANS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "quoted after a space": FANS.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends the header": lines(HEADER + ",", *ROWS),
    "separator ends the rows": lines(HEADER, *(row + "," for row in ROWS)),
    "exponents": FANS.to_csv(index=False, float_format="%.6E"),
    "whole numbers with a point": FANS.astype({"rpm": float}).to_csv(index=False),
    "capital names": lines(HEADER.upper(), *ROWS),
    "title": lines("Fan survey,,,,", ",,,,", HEADER, *ROWS),
    "comments": lines("# logger 4, hall B", "# fault: see below", HEADER, *ROWS),
    "settings that name the target": lines("fault,any", "rate,10", HEADER, *ROWS),
    "group names": lines("Sensors,,,Place,Label", HEADER, *ROWS),
    "units": lines(HEADER, "°C,m³/h,1/min,,", *ROWS),
    "dashes for units": lines(HEADER, "-,-,-,,", *ROWS),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal comma": FANS.to_csv(index=False, sep=";", decimal=","),
    "thousands commas": grouped(".", ",", ","),
    "thousands points": grouped(",", ".", ";"),
    "thousands spaces": grouped(",", "\u202f", "\t"),
    "thousands apostrophes": grouped(".", "'", ";"),
    "one label in capitals": CLEAN.replace("blocked", "BLOCKED", 1),
}


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_values(tmp_path, spelling, chunk_rows):
    dataset, _, _ = load(write(tmp_path / "fans.csv", SPELLINGS[spelling]), chunk_rows=chunk_rows)
    assert_holds(dataset, FANS)


@pytest.mark.parametrize(
    ("spelling", "note"),
    [("title", "line 3.*--skip-rows"), ("units", "line 2.*--header-rows"), ("decimal comma", "--decimal")],
)
def test_what_the_reader_decides_it_says(tmp_path, spelling, note):
    assert re.search(note, load(write(tmp_path / "fans.csv", SPELLINGS[spelling]))[2][0])


WHOLE = FANS[["rpm", "hall", "fault"]]
SETTLED = {
    "cp1252": (lines("Lüfter", HEADER, *ROWS).encode("cp1252"), "--encoding", {"encoding": "cp1252"}, FANS),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, FANS),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, FANS),
    "quoted decimal comma": (FANS.to_csv(index=False, decimal=","), "--decimal ','", {"decimal": ","}, FANS),
    "thousands or decimals, comma": (
        WHOLE.assign(rpm=WHOLE.rpm.map("{:,}".format)).to_csv(index=False),
        "--decimal '.' or --decimal ','",
        {"decimal": "."},
        WHOLE,
    ),
    "thousands or decimals, point": (
        WHOLE.assign(rpm=WHOLE.rpm.map("{:,}".format)).to_csv(index=False, sep=";").replace(",", "."),
        "--decimal",
        {"decimal": ","},
        WHOLE,
    ),
    "units that are numbers": (lines(HEADER, "K,1,1,,x", *ROWS), "--header-rows 2", {"header_rows": 2}, FANS),
    "another delimiter": (CLEAN.replace(",", ":"), "no column 'fault'", {"delimiter": ":"}, FANS),
}


@pytest.mark.parametrize("case", SETTLED)
def test_a_doubt_is_an_error_that_an_option_settles(tmp_path, case):
    content, message, options, expected = SETTLED[case]
    path = write(tmp_path / "fans.csv", content)
    with pytest.raises(DataError, match=message):
        load(path)
    assert_holds(load(path, **options)[0], expected)


def test_a_missing_header_is_noticed(tmp_path):
    path = write(tmp_path / "fans.csv", lines(",,1000,yard,blocked", *ROWS))
    for target in ("fault", "blocked"):
        with pytest.raises(DataError, match=r"seems to have no header.*--no-header"):
            load(path, target=target)
    dataset, _, _ = load(path, target="column5", no_header=True)
    np.testing.assert_array_equal(dataset.features[:, 2], [1000, *FANS.rpm])


@pytest.mark.parametrize("header", ["400,402.5,405,hall,fault", "0,1,2,3,fault"])
def test_names_may_be_numbers(tmp_path, header):
    dataset, _, _ = load(write(tmp_path / "fans.csv", lines(header, *ROWS)))
    assert (len(dataset), dataset.schema.names) == (60, tuple(header.split(",")[:-1]))


def test_skip_rows_fixes_the_header(tmp_path):
    path = write(tmp_path / "fans.csv", lines("a,b,c,d,fault", HEADER, *ROWS))
    assert_holds(load(path, skip_rows=1)[0], FANS)


def test_a_first_row_of_markers_is_data_and_not_units(tmp_path):
    dataset, _, _ = load(write(tmp_path / "fans.csv", lines(HEADER, "NA,NA,NA,,unknown", *ROWS)))
    assert len(dataset) == 61


@pytest.mark.parametrize("chunk_rows", [None, 3])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("ca. 41,2400,900,yard,blocked", "line 46, column 'heat': 'ca. 41' is not a number"),
        ("41,-inf,900,yard,blocked", "line 46, column 'flow': '-inf' is infinite"),
        ("41,1e999,900,yard,blocked", "line 46, column 'flow': '1e999' is infinite"),
        ("41,2400,900", "line 46: it has 3 cells"),
        ("41,5,2400,900,yard,blocked", "line 46: it has 6 cells"),
        ('41,2400,900,yard,"blocked', "line 46: a quote"),
        ('41,2400,900,yard,"blocked\n41,2400,900,yard,"blocked', "line 46: a quote"),
        ("flow,heat,rpm,hall,fault", "line 46: the header comes again"),
    ],
)
def test_a_fault_is_named_by_its_line_in_the_file(tmp_path, row, message, chunk_rows):
    two_lines = '40,2400,900,"back\r\nyard",blocked'
    path = write(tmp_path / "fans.csv", lines("Title", HEADER, "", two_lines, *ROWS[:40], row, *ROWS[40:]))
    with pytest.raises(DataError, match=message):
        load(path, chunk_rows=chunk_rows)


@pytest.mark.parametrize("chunk_rows", [None, 2])
def test_a_quote_inside_a_cell_is_text(tmp_path, chunk_rows):
    dataset, _, _ = load(write(tmp_path / "fans.csv", CLEAN.replace("yard", '5" duct')), chunk_rows=chunk_rows)
    assert_holds(dataset, FANS.replace("yard", '5" duct'))


@pytest.mark.parametrize("marker", ["NA", "n/a", "?", "#DIV/0!", "NaN"])
def test_a_marker_among_numbers_is_missing_and_counted(tmp_path, marker):
    dataset, typing, _ = load(write(tmp_path / "fans.csv", lines(HEADER, f"{marker},2400,900,yard,blocked", *ROWS)))
    np.testing.assert_array_equal(dataset.features[:, 0], [np.nan, *FANS.heat])
    assert "1 in 'heat'" in typing.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (lines(HEADER), "has no rows"),
        (lines("heat,heat ,rpm,hall,fault", *ROWS), "two columns named 'heat'"),
        (gzip.compress(CLEAN.encode())[:-30], "cut off"),
        (b"BZh91AY&SY", "not with gzip"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        load(write(tmp_path / "fans.csv", content))
