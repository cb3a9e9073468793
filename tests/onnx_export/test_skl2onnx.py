import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from elmedge import DataError, ELMClassifier, ELMEnsembleClassifier, ELMEnsembleRegressor, ELMRegressor
from elmedge_runtime.serve.session import open_session

X = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32)
VALUES = np.sin(X[:, 0]) + X[:, 1]
CODES = np.digitize(VALUES, [-0.5, 0.5])
FRAME = pd.DataFrame(
    {
        "temp (C)": np.where(np.arange(120) % 9, X[:, 0], np.nan).astype(float),
        "site": np.array(["süd", "north", "NA"])[CODES].astype(object),
        "serial": [f"pump-{i}" for i in range(120)],
        "gear": pd.Categorical(np.arange(120) % 3 + 1),
        "count": np.arange(120) * 7 % 23,
    }
)


def run(proto, *tensors):
    onnx.checker.check_model(proto, full_check=True)
    session = open_session(proto.SerializeToString())
    return session.run(None, dict(zip([port.name for port in session.get_inputs()], tensors, strict=True)))


def columns(frame):
    return [frame[[name]].to_numpy() for name in frame]


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("names", [["ok", "été", "leak"], [-1, 7, 1], [True, False, True], [2.0, 4.0, 1.0]])
@pytest.mark.parametrize("kind", [ELMClassifier, ELMEnsembleClassifier])
def test_classifiers_in_a_pipeline_give_real_labels(kind, names, zipmap):
    pipeline = make_pipeline(StandardScaler(), kind()).fit(X, np.array(names)[CODES])
    labels, probabilities = run(to_onnx(pipeline, X[:1], options={"zipmap": zipmap}), X)
    if zipmap:
        probabilities = [[row[label] for label in pipeline.classes_] for row in probabilities]
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-4)
    assert labels.tolist() == pipeline.predict(X).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("targets", [VALUES, np.c_[VALUES, X[:, 2]]], ids=["one", "two"])
@pytest.mark.parametrize("kind", [ELMRegressor, ELMEnsembleRegressor])
def test_regressors_in_a_pipeline(kind, targets, dtype):
    x = X.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), kind()).fit(x, targets)
    (outputs,) = run(to_onnx(pipeline, x[:1]), x)
    assert outputs.dtype == dtype
    np.testing.assert_allclose(outputs, pipeline.predict(x).reshape(len(x), -1), atol=1e-4)


@pytest.mark.parametrize("opset", [13, 18, None])
@pytest.mark.parametrize(
    ("fusion", "members"), [("choquet", 2), ("choquet", 5), ("choquet", 10), ("vote", 3), ("mean", 3)]
)
def test_every_fusion_at_old_and_new_opsets(fusion, members, opset):
    estimator = ELMEnsembleClassifier("fi-elm", fusion=fusion, n_members=members).fit(X, CODES)
    _, probabilities = run(to_onnx(estimator, X[:1], target_opset=opset, options={"zipmap": False}), X)
    np.testing.assert_allclose(probabilities, estimator.predict_proba(X), atol=1e-4)


def test_two_estimators_share_one_graph():
    voters = VotingRegressor([("a", ELMRegressor(8)), ("b", ELMEnsembleRegressor("fi-elm"))]).fit(X, VALUES)
    np.testing.assert_allclose(run(to_onnx(voters, X[:1]), X)[0].ravel(), voters.predict(X), atol=1e-4)


@pytest.mark.parametrize("zipmap", [True, False])
def test_a_dataframe_with_categories_gaps_and_a_column_left_out(zipmap):
    with pytest.warns(UserWarning, match="serial"):
        estimator = ELMEnsembleClassifier("fi-elm").fit(FRAME, CODES)
    rows = FRAME.astype({"gear": int})[["count", "gear", "site", "temp (C)"]]
    rows.loc[3, ["site", "gear"]] = "west", 9
    labels, probabilities = run(to_onnx(estimator, rows[:1], options={"zipmap": zipmap}), *columns(rows))
    probabilities = pd.DataFrame(probabilities).to_numpy()
    np.testing.assert_allclose(probabilities, estimator.predict_proba(rows), atol=1e-4)
    assert labels.tolist() == estimator.predict(rows).tolist()


def test_one_tensor_for_a_dataframe_of_numbers_and_numeric_categories():
    frame = FRAME[["temp (C)", "gear", "count"]]
    estimator, x = ELMRegressor(10).fit(frame, VALUES), frame.to_numpy(np.float32)
    np.testing.assert_allclose(run(to_onnx(estimator, x[:1]), x)[0].ravel(), estimator.predict(frame), atol=1e-4)


def test_after_a_column_transformer():
    frame = FRAME[["site", "count"]].astype({"count": np.float32})
    steps = [("hot", OneHotEncoder(sparse_output=False), ["site"]), ("scale", StandardScaler(), ["count"])]
    pipeline = make_pipeline(ColumnTransformer(steps), ELMRegressor(10)).fit(frame, VALUES)
    (outputs,) = run(to_onnx(pipeline, frame[:1]), *columns(frame))
    np.testing.assert_allclose(outputs.ravel(), pipeline.predict(frame), atol=1e-4)


def test_what_cannot_be_converted_says_why():
    estimator = ELMRegressor(5).fit(FRAME[["site", "count"]], VALUES)
    with pytest.raises(DataError, match="'site' has the categories"):
        to_onnx(estimator, X[:1, :2])
    with pytest.raises(DataError, match="4 columns, and the model was fitted on 2"):
        to_onnx(estimator, X[:1])
    with pytest.raises(DataError, match="opset 13"):
        to_onnx(ELMRegressor(5).fit(X, VALUES), X[:1], target_opset=12)
    with pytest.raises(DataError, match="not fitted"):
        to_onnx(ELMRegressor(), X[:1])
    with pytest.raises(DataError, match="float64"):
        to_onnx(ELMRegressor(5).fit(X.astype(float) + 1.7e9, VALUES), X[:1])


@pytest.mark.parametrize("order", [1, -1])
def test_the_converter_is_registered_whichever_is_imported_first(order):
    script = (
        "\n".join(["from elmedge import ELMRegressor", "import numpy, skl2onnx"][::order])
        + """
x = numpy.arange(20.0).reshape(10, 2)
print(skl2onnx.to_onnx(ELMRegressor(3).fit(x, x[:, 0]), x).graph.output[0].name)
"""
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "variable\n"


def test_nothing_else_needs_skl2onnx_to_import():
    script = """
import sys, numpy
sys.modules["skl2onnx"] = None
from elmedge import ELMRegressor
from elmedge.evaluation.contenders import peer_onnx
x = numpy.arange(20.0).reshape(10, 2)
print(ELMRegressor(3).fit(x, x[:, 0]).predict(x).shape, peer_onnx(None))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "(10,) None\n"


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize("first", [20240101, -20240104])
def test_large_category_codes_stay_apart_or_are_refused(first, dtype):
    days = (first + np.arange(120) % 4).astype(dtype)
    frame = pd.DataFrame({"lot": pd.Categorical(days), "x": X[:, 0].astype(float)})
    estimator = ELMRegressor(20).fit(frame, np.arange(120) % 4 + X[:, 0])
    rows = frame.assign(lot=np.r_[first + 4, days[1:]].astype(dtype))
    (outputs,) = run(to_onnx(estimator, rows[:1]), *columns(rows))
    np.testing.assert_allclose(outputs.ravel(), estimator.predict(rows), atol=1e-3)
    with pytest.raises(DataError, match="float32 cannot tell apart the categories of column 'lot'"):
        to_onnx(estimator, rows[:1].to_numpy(np.float32))
