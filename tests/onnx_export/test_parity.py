"""The graph, on real onnxruntime, against the float64 NumPy model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import elmedge
from elmedge.fusion.measure import solve_lambda
from elmedge_exporters.onnx.file import build_onnx, export_onnx
from elmedge_exporters.parity import measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.row import Transform
from elmedge_runtime.model.schema import Column
from elmedge_runtime.serve.session import open_session
from tests.builders import random_model, with_arrays, with_transforms


def assert_parity(model, rows=None, dtype=np.float32, **options):
    rows = model.synthetic(200, seed=5) if rows is None else rows
    *index, outputs = open_session(build_onnx(model, **options)).run(None, {"features": rows.astype(dtype)})
    assert outputs.shape == (len(rows), model.schema.n_outputs)
    if index:
        np.testing.assert_array_equal(index[0], outputs.argmax(axis=1))
    parity = measure_parity(round_weights(model, options.get("precision", "float32")), rows, outputs, *index)
    assert parity.passed, parity
    assert parity.exempt_rows <= len(rows) / 5
    return outputs


def table(count=150, width=4):
    x = np.random.default_rng(0).normal(size=(count, width))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] ** 2


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("method", ["elm", "mv-elm", "fi-elm", "auto"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_trained_method_and_activation(task, method, activation):
    x, y = table()
    if task == "regression":
        fusion = "mean" if method == "mv-elm" else None
        estimator = elmedge.ELMEnsembleRegressor(method, activation=activation, fusion=fusion).fit(x, y)
    else:
        estimator = elmedge.ELMEnsembleClassifier(method, activation=activation).fit(x, np.digitize(y, [0, 1]))
    assert_parity(estimator.model_, np.vstack([x, estimator.model_.synthetic(100)]))


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("members", [1, 2, 3, 5, 8, 9, 40])
@pytest.mark.parametrize(
    ("task", "fusion"),
    [("classification", f) for f in ("choquet", "vote", "mean")] + [("regression", "choquet"), ("regression", "mean")],
)
def test_every_fusion_and_number_of_members(task, fusion, members, inline):
    shape = {"nodes": [4 + i % 5 for i in range(members)], "activations": ("tanh", "relu", "sigmoid")}
    model = random_model(task=task, fusion=fusion, mixed=True, calibrated=task == "classification", **shape)
    assert_parity(model, inline=inline)


@pytest.mark.parametrize("members", [2, 5, 12])
@pytest.mark.parametrize("density_sum", [1e-4, 0.5, 1 - 1e-6, 1, 1 + 1e-6, 1.5, 1.9])
def test_lambda_below_at_beside_and_above_zero(density_sum, members):
    model = random_model(nodes=[6] * members, density_sum=density_sum)
    assert np.sign(model.fusion.lam) == np.sign(1 - density_sum)
    assert_parity(model)


@pytest.mark.parametrize("members", [2, 4, 12])
def test_densities_next_to_one(members):
    densities = np.full(members, 1 - 1e-6)
    fusion = Fusion("choquet", tuple(densities), solve_lambda(densities))
    assert_parity(replace(random_model(nodes=[6] * members), fusion=fusion))


@pytest.mark.parametrize("members", [2, 5, 12])
def test_tied_members_fuse_to_their_common_answer(members):
    model = random_model(nodes=[6] * members)
    tied = replace(model, members=model.members[:1] * members)
    alone = replace(model, members=model.members[:1], fusion=Fusion("none", (1.0,)))
    np.testing.assert_allclose(assert_parity(tied), assert_parity(alone), atol=1e-6)
    assert_parity(replace(model, members=model.members[:1] + model.members[:-1]))


@pytest.mark.parametrize("fusion", ["choquet", "vote", "mean"])
def test_tied_classes_go_to_the_first(fusion):
    model = random_model(outputs=2, fusion=fusion)
    blank = tuple(with_arrays(m, beta=0 * m.readout.beta, intercept=0 * m.readout.intercept) for m in model.members)
    session = open_session(build_onnx(replace(model, members=blank)))
    index, probabilities = session.run(None, {"features": np.zeros((3, 4), np.float32)})
    assert index.tolist() == [0, 0, 0]
    assert (probabilities[:, 0] >= probabilities[:, 1]).all()


@pytest.mark.parametrize("count", [0, 1, 1000])
@pytest.mark.parametrize("members", [1, 2, 5, 40])
@pytest.mark.parametrize("classes", [2, 26])
def test_classes_and_batch_sizes(classes, members, count):
    model = random_model(outputs=classes, nodes=[5] * members, mixed=True)
    outputs = assert_parity(model, model.synthetic(count))
    np.testing.assert_allclose(outputs.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("C", [None, "loo"])
def test_two_inputs_with_256_nodes(C):
    x, y = table(400, 2)
    assert_parity(elmedge.ELMClassifier(256, C=C).fit(x, y > 0.5).model_, x)
    assert_parity(elmedge.ELMRegressor(256, C=C).fit(x, y).model_, x)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
@pytest.mark.parametrize("far", [1e2, 1e4, 1e7])
def test_saturating_inputs(far, activation):
    model = random_model(mixed=True, activations=(activation,))
    rows = model.synthetic(60)
    for i, column in enumerate([0, 2, 5] * 20):
        rows[i, column] = far * (-1) ** i
    assert_parity(model, rows)


@pytest.mark.parametrize("precision", ["float16", "int8"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_reduced_precision_follows_the_rounded_weights(task, precision):
    assert_parity(random_model(task=task, mixed=True, calibrated=task == "classification"), precision=precision)


def test_unknown_codes_and_a_row_of_nothing():
    model = random_model(mixed=True)
    rows = model.synthetic(4)
    rows[0], rows[1, 1], rows[2, 1], rows[3, 1] = np.nan, 7, -1, 0.5
    assert_parity(model, rows)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_wide_table(mixed):
    assert_parity(random_model(numeric=70, mixed=mixed))


def test_categories_alone():
    frame = pd.DataFrame({"a": list("xyz") * 20, "b": list("pq") * 30})
    assert_parity(elmedge.ELMEnsembleClassifier("fi-elm").fit(frame, frame.a == "x").model_)


@pytest.mark.parametrize("method", ["fi-elm", "auto"])
def test_a_large_offset_that_decides_the_class_takes_float64(method, tmp_path):
    x, _ = table()
    x[:, 0] = 1.7e9 + np.random.default_rng(1).uniform(-10, 10, len(x))
    model = elmedge.ELMEnsembleClassifier(method).fit(x, x[:, 0] > 1.7e9).model_
    report = export_onnx(model, tmp_path / "m.onnx")
    assert (report.input_type, report.wide_columns) == ("float64", ("x0",))
    assert "float64" in report.notes[0]
    outputs = assert_parity(model, x, np.float64)
    assert (outputs.argmax(axis=1) == (x[:, 0] > 1.7e9)).mean() > 0.9


@pytest.mark.parametrize("unit", [1e-40, 1e-24, 1e24, 1e40])
def test_extreme_units_beside_a_squashed_column(unit, tmp_path):
    model = random_model(mixed=True)
    columns = (Column("x0", "numeric", low=-6 * unit, high=6 * unit), *model.schema.columns[1:])
    transforms = (Transform("linear", scale=0.5 / unit), *model.front.transforms[1:])
    model = with_transforms(model, transforms, columns=columns)
    assert export_onnx(model, tmp_path / "m.onnx").parity.max_error < 1e-5


def test_a_target_far_from_zero_comes_out_in_float64():
    model = replace(random_model(task="regression", outputs=1), head=Regression((1.7e9,), (10.0,)))
    rows = model.synthetic(50)
    outputs = assert_parity(model, rows)
    assert outputs.dtype == np.float64
    np.testing.assert_allclose(outputs, model(rows), rtol=0, atol=1e-3)
