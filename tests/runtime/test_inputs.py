import pickle

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import DataError
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.schema import Column, Schema
from tests.runtime.files import FEATURES, ROWS, pump_model

SCHEMA = pump_model().schema
FRAME = pd.DataFrame(ROWS)


def schema_of(*columns, **settings):
    return Schema("regression", columns, ("y",), **settings)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [{"extra": 1, **dict(reversed(row.items()))} for row in ROWS],
        [{f" {name.upper()}": value for name, value in row.items()} for row in ROWS],
        [list(row.values()) for row in ROWS],
        [(" 61.2", "1.3205e3", " North "), ("68", "1105", "NA"), ("n/a", "1490", "su\u0308d")],
        [row for _, row in FRAME.iterrows()],
        FRAME,
        FRAME[["site", "pressure", "temperature"]].assign(extra=0).set_axis([7, 7, 2]),
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype({"site": "category", "pressure": str}),
        FRAME.to_numpy(),
        FRAME.to_records(),
    ],
)
def test_every_form_of_the_same_rows_gives_the_same_features(rows):
    np.testing.assert_array_equal(to_features(SCHEMA, rows), FEATURES)


@pytest.mark.parametrize("wrap", [list, np.array, lambda rows: pd.DataFrame(rows, columns=["gear"])])
@pytest.mark.parametrize("values", [[3, 1, 2], [3.0, 1.0, 2.0], ["3", "1.0", " 2"]])
def test_numeric_categories_match_as_numbers_or_text_and_are_never_codes(values, wrap):
    schema = schema_of(Column("gear", "category", ("1", "2", "3")))
    assert to_features(schema, wrap([[value] for value in values])).ravel().tolist() == [2, 0, 1]


@pytest.mark.parametrize("wrap", [list, np.array, lambda rows: pd.DataFrame(rows, columns=["a", "b"])])
@pytest.mark.parametrize("marker", [-999, -999.0, "-999", "-999.00"])
def test_the_users_markers_hold_in_every_column_and_zero_is_not_missing(marker, wrap):
    schema = schema_of(Column("a", "numeric"), Column("b", "category", ("0",)), missing_markers=("-999", "dead"))
    np.testing.assert_array_equal(to_features(schema, wrap([[marker, marker], [0, 0]])), [[np.nan] * 2, [0, 0]])
    assert np.isnan(to_features(schema, wrap([["dead", "dead"]]))).all()


def test_a_masked_cell_is_missing():
    rows = np.ma.masked_equal([[1.0, 5.0]], 5)
    schema = schema_of(Column("a", "numeric"), Column("b", "numeric"))
    np.testing.assert_array_equal(to_features(schema, rows), [[1, np.nan]])


def test_a_model_trained_without_names_binds_by_position():
    schema = schema_of(Column("x0", "numeric"), Column("x1", "numeric"), named=False)
    assert to_features(schema, pd.DataFrame({"b": [1], "a": [2]})).tolist() == [[1, 2]]
    assert to_features(schema, [{"x1": 2, "x0": 1}]).tolist() == [[1, 2]]
    with pytest.raises(DataError, match="'x0', 'x1'"):
        to_features(schema, [{"b": 1, "a": 2}])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.drop(columns="pressure"), "needs the column 'pressure'"),
        ([{"temperature": 60, "site": "north"}], "needs the column 'pressure'"),
        (pd.concat([FRAME, FRAME.site], axis=1), "More than one column could be 'site'"),
        (np.zeros((2, 4)), "4 columns, and the model needs 3"),
        ([[1, 2]], "2 columns, and the model needs 3"),
        (np.zeros(3), r"shape \(3,\)"),
        (ROWS[0], "not a dict"),
        ([61.2, 1300, "north"], "not a float"),
        (FRAME.assign(pressure=[1, "high", 2]), "Row 1 .*'pressure': 'high' is not a number"),
        (FRAME.assign(pressure=[1, 2, np.inf]), "Row 2 .*'pressure': inf is infinite"),
        (FRAME.assign(pressure=pd.Timestamp(0, unit="ns")), "'pressure': Timestamp.* is not a number"),
        (np.array([[1, -np.inf, 0]]), "'pressure': -inf is infinite"),
        (np.array([[1j, 1, 0]]), "'temperature': .* is not a number"),
        ([[10**400, 1, "north"]], "'temperature': .* is infinite"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(DataError, match=message) as caught:
        to_features(SCHEMA, rows)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_rows_are_counted_across_blocks():
    schema, rows = schema_of(Column("a", "numeric")), np.arange(200_000.0)[:, None]
    np.testing.assert_array_equal(to_features(schema, rows), rows)
    rows[150_001] = np.inf
    with pytest.raises(DataError, match="Row 150001 "):
        to_features(schema, rows)
