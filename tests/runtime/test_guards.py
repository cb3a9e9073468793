"""Bad sensor data is never silent, and ordinary data is."""

import warnings

import numpy as np
import pytest

import elmedge
from elmedge_runtime import DataError, DataWarning, Predictor
from elmedge_runtime.model.schema import Column, Schema
from elmedge_runtime.serve.guards import most_missing, quiet_range
from tests.builders import random_model
from tests.runtime.files import ROWS, write

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"pressure": 13}, ["'pressure' = 13 is far outside its training range of 1100 to 1500"]),
        ({"pressure": 130_000}, ["'pressure' = 130000 is far outside"]),
        ({"temperature": -1e300}, ["'temperature' = -1e+300 is far outside"]),
        ({"temperature": 1320, "pressure": 61}, ["'temperature' = 1320", "'pressure' = 61"]),
        ({"site": "west"}, ["'site' = 'west' is a category not seen in training"]),
        ({"pressure": None, "site": ""}, ["2 of 3 values are missing"]),
        ({"pressure": None}, ["'pressure' is missing, and it never was in training"]),
        ({"site": None}, ["'site' is missing, and it never was in training"]),
        (dict.fromkeys(ROWS[0]), ["3 of 3 values are missing"]),
    ],
)
def test_a_doubtful_row_gets_a_prediction_and_a_warning_everywhere(pump, change, expected):
    model, row = Predictor(pump), ROWS[0] | change
    one, batch = model.predict_one(row), model.run([ROWS[1], row, ROWS[2]])
    assert [message[: len(start)] for message, start in zip(one.warnings, expected, strict=True)] == expected
    assert batch.warnings == [(), one.warnings, ()]
    assert one.label == batch.labels[1]
    assert sum(one.probabilities.values()) == pytest.approx(1, abs=1e-5)
    for method in (model.predict, model.predict_proba):
        for rows in ([ROWS[1], row], np.array([list(row.values())], dtype=object)):
            with pytest.warns(DataWarning, match="doubtful") as caught:
                method(rows)
            assert caught[0].filename == __file__


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_quick_path_for_one_array_row_has_the_guards_on(dtype, tmp_path):
    model = Predictor(write(random_model(), tmp_path / "m.onnx"))
    model.predict_proba(np.array([[0, 10, 20, np.nan]], dtype))
    for row in ([30, 10, 20, 0], [0, 10, np.nan, 300], [0, 10, np.nan, -300], [np.nan, np.nan, np.nan, 30]):
        with pytest.warns(DataWarning):
            model.predict_proba(np.array([row], dtype))
    with pytest.raises(DataError, match="'x2': inf is infinite"):
        model.predict_proba(np.array([[0, 10, np.inf, 30]], dtype))
    with pytest.raises(DataError, match="5 columns"):
        model.predict_proba(np.zeros((1, 5), dtype))


def test_warnings_keep_their_rows_in_a_long_batch(pump):
    rows = [ROWS[0]] * 30_000
    rows[25_000] = ROWS[0] | {"site": "west"}
    assert [i for i, doubts in enumerate(Predictor(pump).run(rows).warnings) if doubts] == [25_000]


def test_a_broken_sensor_does_not_fill_pythons_memory_of_warnings(pump):
    model = Predictor(pump)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for i in range(20):
            model.predict([ROWS[0] | {"pressure": i}])
            model.predict([ROWS[0] | {"site": f"junk {i}"}])
    assert len({str(warning.message) for warning in caught}) == 2


def test_many_faults_in_a_row_are_counted_and_not_listed(tmp_path):
    model = Predictor(write(random_model(numeric=30), tmp_path / "m.elm"))
    assert model.predict_one([1e6] * 30).warnings[3:] == ("27 more columns have such values",)


@pytest.mark.parametrize(
    ("low", "high", "quiet", "far"),
    [
        (200, 1500, [100, 1900], [1.3, 13_000]),
        (-1500, -200, [-100], [-1.3]),
        (0.001, 1, [0, -0.1], [100]),
        (5, 5, [5.01], [0, 50]),
        (0, 0, [1], [100]),
    ],
)
def test_what_counts_as_far(low, high, quiet, far):
    lower, upper = quiet_range(Column("x", "numeric", low=low, high=high))
    assert [value for value in quiet + far if lower <= value <= upper] == quiet


@pytest.mark.parametrize(("shares", "most"), [([0], 0), ([0] * 4, 2), ([0] * 5, 2), ([0.99] * 4, 3)])
def test_what_counts_as_mostly_missing(shares, most):
    columns = tuple(Column(f"x{i}", "numeric", missing=share) for i, share in enumerate(shares))
    assert most_missing(Schema("regression", columns, ("y",))) == most


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "nearly constant", "sparse"])
def test_under_one_percent_of_ordinary_rows_are_flagged(kind, tmp_path):
    rng, shape = np.random.default_rng(0), (8000, 30)
    x = {
        "normal": rng.normal(size=shape),
        "heavy tails": rng.pareto(1.5, shape),
        "nearly constant": rng.poisson(2e-4, shape).astype(float),
        "sparse": np.where(rng.random(shape) < 0.7, np.nan, rng.normal(size=shape)),
    }[kind]
    with pytest.warns(UserWarning, match="no better than guessing"):
        elmedge.ELMRegressor(3).fit(x[:4000], rng.normal(size=4000)).save(tmp_path / "m.elm")
    model = Predictor(tmp_path / "m.elm")
    assert sum(map(bool, model.run(x[4000:]).warnings)) < 40
    assert model.predict_one([None] * 30).warnings
