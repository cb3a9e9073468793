"""The reader against the csv module's writer, and the column-wise rules against the schema's own."""

import csv
import io
import math
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from elmedge.data.formats.cells import are_blank, as_codes, read_numbers
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.columns import encode
from elmedge_runtime import DataError
from elmedge_runtime.input.lines import end_mark
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.schema import (
    MISSING_MARKERS,
    Column,
    Schema,
    Vocabulary,
    category_text,
    is_absent,
    parse_number,
)
from tests.data.samples import fans, load, write
from tests.data.test_formats import WRITERS

FINITE = st.floats(allow_nan=False, allow_infinity=False)
SPACES = st.text(" \t\u00a0\u2003\x1c\x85\u200b", max_size=2)
NEAR_NUMBERS = st.one_of(
    FINITE.map(repr),
    st.integers().map(str),
    st.text("0123456789+-.eE_x,", max_size=6),
    st.sampled_from(
        [*sorted(MISSING_MARKERS), "NA", "NaN", "+nan", "nan(1)", "inf", "-Infinity", "1e999", "٣", "-999.0"]
    ),
    st.text(max_size=3),
)
CELLS = st.one_of(st.none(), NEAR_NUMBERS, st.tuples(SPACES, NEAR_NUMBERS, SPACES).map("".join))
MARKERS = st.sampled_from([(), ("-999",), ("x", "1")])


def schema_of(column, markers):
    return Schema("regression", (column,), ("y",), missing_markers=markers)


@settings(max_examples=400)
@given(st.lists(CELLS, max_size=4), MARKERS)
def test_a_column_of_numbers_is_read_as_the_runtime_reads_each_cell(cells, markers):
    numbers = read_numbers(pa.array(cells, pa.string()), markers)
    for cell, value, bad, marked in zip(cells, numbers.values, numbers.bad, numbers.marked, strict=True):
        try:
            expected = to_features(schema_of(Column("x", "numeric"), markers), [[cell]])[0, 0]
        except DataError:
            assert bad
        else:
            np.testing.assert_equal(
                (value, bad, marked), (expected, False, math.isnan(expected) and not is_absent(cell))
            )


@given(st.lists(CELLS, min_size=1, max_size=8), st.lists(CELLS, min_size=1, max_size=4), MARKERS)
def test_a_column_of_categories_is_read_as_the_runtime_reads_each_cell(known, others, markers):
    column = Column("x", "category", tuple(sorted({category_text(cell) for cell in known} - {None})))
    cells = known + others + [cell.swapcase() for cell in known if cell]
    array = pa.array(cells, pa.string())
    expected = to_features(schema_of(column, markers), [[cell] for cell in cells])
    np.testing.assert_array_equal(encode([as_codes(array)], [column], markers), expected)
    assert are_blank(array).tolist() == list(map(is_absent, cells))


@pytest.mark.parametrize("odd", ["0", "0042", "12345", "-7", "1.5", " 8", "", None, "x"])
def test_a_long_column_of_counts_is_read_as_python_reads_it(odd):
    rng = np.random.default_rng(0)
    cells = [*(rng.integers(10**4, size=5_000) // 10 ** rng.integers(4, size=5_000)).astype(str).tolist(), odd]
    expected = [math.nan if cell in ("", None, "x") else float(cell) for cell in cells]
    for column in (pa.array(["no", *cells])[1:], pa.chunked_array([cells[:99], cells[99:]])):
        np.testing.assert_array_equal(read_numbers(column).values, expected)


@given(CELLS)
def test_a_category_has_one_spelling(cell):
    text = category_text(cell)
    assert category_text(text) == text
    assert text is None or Vocabulary(["other", text]).code(cell) == 1


@given(st.integers(-(10**15), 10**15))
def test_a_whole_number_is_one_category_however_it_arrives(number):
    assert {category_text(form) for form in (number, float(number), f" {number}", f"{number}.00")} == {str(number)}


@given(FINITE, st.sampled_from(".,"), st.sampled_from(["", "'", "\u00a0", None]))
def test_a_written_number_reads_back(number, mark, gap):
    gap = {".": ",", ",": "."}[mark] if gap is None else gap
    written = f"{number:,}".translate({ord(","): gap, ord("."): mark})
    assert read_numbers(pa.array([written]), decimal=mark).values[0] == number == parse_number(repr(number))


@contextmanager
def stored(content):
    with tempfile.TemporaryDirectory() as folder:
        yield write(Path(folder, "table"), content)


AWKWARD = st.text("ab é年,;\t|\"\n\r#\\'", max_size=5)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(FINITE.map(repr), AWKWARD, AWKWARD), min_size=1, max_size=20),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([None, 1, 4]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_written_rows_read_back_whole_and_in_parts(rows, delimiter, quoting, chunk_rows, encoding):
    assume(sum(bool(end_mark(f" {row[-1]}")) for row in rows) < 2)  # A mark that ends every line is passed over.
    text, starts = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    for row in [("x", "first", "second"), *rows]:
        starts.append(1 + len(text.getvalue().encode().splitlines()))
        writer.writerow(row)
    options = ReadOptions(encoding=encoding, chunk_rows=chunk_rows, decimal=".")
    with stored(text.getvalue().encode(encoding)) as path, open_table([str(path)], options, ["x", "second"]) as table:
        for parts in (table.sources, table.sources[0].split()):
            blocks = [block for part in parts for block in part.blocks()]
            found = [[(cell or "").strip() for cell in row.values()] for b in blocks for row in b.cells.to_pylist()]
            assert found == [[cell.strip() for cell in row] for row in rows]
            assert [line for block in blocks for line in block.lines] == starts[1:]


@pytest.mark.parametrize("suffix", ["csv", *WRITERS])
def test_damage_gives_rows_or_a_data_error_and_nothing_else(tmp_path, suffix):
    path, rng, refused = tmp_path / f"fans.{suffix}", np.random.default_rng(0), 0
    WRITERS.get(suffix, lambda frame, path: frame.to_csv(path, index=False))(fans(15), path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(60):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=2)] = rng.choice(list(b'\0\xff",\n\r{ 1e'), 2)
        refused += 1
        with suppress(DataError):
            assert len(load(write(path, damaged.tobytes()))[0]) <= 16
            refused -= 1
    assert refused > 0
