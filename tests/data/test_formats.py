"""Workbooks, Parquet, JSON Lines, and several files as one table."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import DataError
from tests.data.samples import assert_holds, fans, load, write

FANS = fans()
WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=25),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
}


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_format_is_known_by_its_contents(tmp_path, suffix, chunk_rows):
    WRITERS[suffix](FANS, tmp_path / f"fans.{suffix}")
    assert_holds(load((tmp_path / f"fans.{suffix}").rename(tmp_path / "data"), chunk_rows=chunk_rows)[0], FANS)


@pytest.mark.parametrize("suffix", sorted(WRITERS.keys() - {"jsonl"}))
def test_a_cut_off_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"fans.{suffix}"
    WRITERS[suffix](FANS, path)
    with pytest.raises(DataError, match=path.name):
        load(write(path, path.read_bytes()[:-40]))


@pytest.mark.parametrize(("suffix", "place"), [("xlsx", "row 32"), ("parquet", "row 31"), ("jsonl", "line 31")])
def test_a_bad_cell_is_named_by_its_place(tmp_path, suffix, place):
    frame = FANS.astype({"heat": str})
    frame.loc[30, "heat"] = "warm"
    WRITERS[suffix](frame, tmp_path / f"fans.{suffix}")
    with pytest.raises(DataError, match=f"{place}, column 'heat': 'warm'"):
        load(tmp_path / f"fans.{suffix}", chunk_rows=8)


def test_the_sheet_with_the_target_is_read_unless_another_is_asked_for(tmp_path):
    path, later = tmp_path / "fans.xlsx", fans(seed=1)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Fans of hall B"]}).to_excel(book, sheet_name="Cover", index=False)
        FANS.to_excel(book, sheet_name="March", index=False, startrow=3, startcol=2)
        later.to_excel(book, sheet_name="April", index=False)
    dataset, _, notes = load(path)
    assert_holds(dataset, FANS)
    assert "--sheet" in notes[0]
    for sheet in ("april", "3"):
        assert_holds(load(path, sheet=sheet)[0], later)
    with pytest.raises(DataError, match=r"no sheet 'May'.*'April'"):
        load(path, sheet="May")


def test_a_decimal_comma_for_a_sheets_text_leaves_its_true_numbers_alone(tmp_path):
    FANS.assign(flow=FANS.flow.astype(str).str.replace(".", ",")).to_excel(tmp_path / "fans.xlsx", index=False)
    assert_holds(load(tmp_path / "fans.xlsx", decimal=",")[0], FANS)


def test_parquet_types(tmp_path):
    frame = FANS.assign(
        on=FANS.rpm > 1000,
        at=pd.date_range("2024-01-01", periods=60),
        hall=FANS.hall.astype("category"),
        rpm=FANS.rpm.astype("Int32").mask(FANS.index == 3),
        nothing=None,
    )
    frame.sample(frac=1, random_state=0).to_parquet(tmp_path / "fans.parquet")
    dataset, typing, _ = load(tmp_path / "fans.parquet")
    assert set(typing.left_out) == {"at", "nothing", "__index_level_0__"}
    assert [column.categories for column in dataset.schema.columns[3:]] == [
        ("attic", "cellar", "yard"),
        ("False", "True"),
    ]
    assert np.isnan(dataset.features).sum() == 1


def test_json_keys_may_come_late_be_absent_and_change_type(tmp_path):
    records = [{"a": i % 7, "fault": i % 2} for i in range(50)] + [{"fault": "1", "late": 2.5, "a": "3.5"}]
    path = write(tmp_path / "log.jsonl", "\n\n".join(map(json.dumps, records)))
    dataset, _, _ = load(path, chunk_rows=10)
    np.testing.assert_array_equal(dataset.features[-2:], [[0, np.nan], [3.5, 2.5]])
    assert dataset.schema.classes == (0, 1)


@pytest.mark.parametrize("line", ["[1, 2]", '{"a": 1,}', '{"a": 1, "a": 2}', '{"a": "\\ud800"}'])
def test_a_line_that_is_no_json_object_is_named(tmp_path, line):
    with pytest.raises(DataError, match="line 2: it is not a JSON object"):
        load(write(tmp_path / "log.jsonl", '{"a": 1, "fault": 0}\n' + line))


def test_files_of_different_forms_make_one_table(tmp_path):
    FANS[:20].to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    FANS[20:40].iloc[:, ::-1].rename(columns=str.upper).assign(spare=1).to_parquet(tmp_path / "b.parquet", index=False)
    write(tmp_path / "c.gz", gzip.compress(FANS[40:].to_csv(index=False).encode()))
    dataset, typing, _ = load(tmp_path / "*", tmp_path / "a.csv")
    assert_holds(dataset, FANS)
    assert "'spare'" in typing.warnings[-1]


def test_a_later_file_that_lacks_a_column_is_named(tmp_path):
    FANS.to_csv(tmp_path / "a.csv", index=False)
    FANS.drop(columns="rpm").to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(DataError, match=r"b.csv has no column 'rpm'"):
        load(tmp_path / "*.csv")
    assert len(load(tmp_path / "*.csv", roles={"ignore": ("rpm",)})[0]) == 120


def test_a_name_with_brackets_is_a_file_and_not_a_pattern(tmp_path):
    FANS.to_csv(tmp_path / "fans [1].csv", index=False)
    assert_holds(load(tmp_path / "fans [1].csv")[0], FANS)
