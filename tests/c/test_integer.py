"""Integer arithmetic: its C against its NumPy reference, and both against the float model."""

from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge_exporters.c.check import run_source
from elmedge_exporters.c.source import write_source
from elmedge_exporters.fused.dense.integer import IntegerDense
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.parity import ParityError, measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import DataError
from elmedge_runtime.model.row import Transform
from tests.builders import dense_member, random_model, with_arrays, with_transforms
from tests.c.cases import INTEGER_CASES
from tests.c.test_arithmetic import SANITIZED
from tests.test_kinds import MODELS


def assert_exact(model, rows):
    """The sanitizers stop at any sum that overflows, and the reference's 64 bits would not wrap with it."""
    lowered = lower_for_c(model, arithmetic="integer")
    run = run_source(write_source(lowered, "pump", "pump.h"), SANITIZED, rows.astype(lowered.front.input_type))
    np.testing.assert_array_equal(run.fixed, lowered.reference.fused(rows))
    assert measure_parity(lowered.reference, rows, run.results, run.statuses).passed
    assert run.self_test_failures == 0
    return run


@pytest.mark.parametrize("case", INTEGER_CASES)
def test_c_matches_the_reference_bit_for_bit_and_stays_near_the_float_model(case):
    model = INTEGER_CASES[case]
    near = model.synthetic(200, seed=1)
    near[0] = np.nan
    numeric = np.array([column.kind == "numeric" for column in model.schema.columns])
    far = np.moveaxis(np.where(numeric, np.moveaxis(near, 1, -1) * -1e4, np.moveaxis(near, 1, -1)), -1, 1)
    run = assert_exact(model, np.vstack([near, far]))
    moved = np.abs(run.results[: len(near)] - round_weights(model, "int8")(near)) / model.head.units
    assert np.quantile(moved, 0.95) < 0.005


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(("inputs", "nodes"), [(700, 4), (4, 1100)])
def test_no_sum_overflows_with_every_weight_and_input_at_its_largest(activation, inputs, nodes):
    signs = np.array([1.0, -1.0])
    member = dense_member(activation, np.ones((inputs, nodes)), np.full(nodes, 5.0), np.ones((nodes, 1)) * signs, signs)
    model = replace(random_model(numeric=inputs, outputs=2, nodes=(1,)), members=(member,))
    run = assert_exact(model, np.array([[1e20], [-1e20]]) * np.ones(inputs))
    assert run.statuses.tolist() == [0, int(activation == "tanh")]


def test_a_node_with_no_weights_keeps_its_bias():
    member = dense_member("relu", np.zeros((4, 1)), np.array([3.0]), np.array([[0.5]]), np.zeros(1))
    model = replace(random_model(task="regression", outputs=1, nodes=(1,)), members=(member,))
    np.testing.assert_allclose(assert_exact(model, model.synthetic(4)).results, 100 + 7 * 1.5, atol=0.01)


def test_a_feature_that_overflows_float_is_an_error():
    model = with_transforms(random_model(), (Transform("linear", scale=4.0), *[Transform("linear")] * 3))
    code = write_source(lower_for_c(model, arithmetic="integer"), "pump", "pump.h")
    rows = np.array([[3e38, 0, 0, 0], [0, np.inf, 0, 0]], np.float32)
    assert run_source(code, SANITIZED, rows).statuses.tolist() == [-4, -2]


def test_export_reports_the_move_and_writes_nothing_if_one_bit_differs(tmp_path, monkeypatch):
    report = elmedge.export(random_model(), tmp_path / "pump.c", arithmetic="integer")
    assert (report.arithmetic, report.precision, report.parity.passed) == ("integer", "int8", True)
    assert report.parity.max_error < 1e-6 < report.rounding.max_error < 0.05
    exact = IntegerDense.__call__
    monkeypatch.setattr(IntegerDense, "__call__", lambda *arguments: exact(*arguments) + np.eye(3, dtype=int)[0])
    with pytest.raises(ParityError, match="integers differ"):
        elmedge.export(random_model(), tmp_path / "other.c", arithmetic="integer")
    assert not (tmp_path / "other.c").exists()


def test_what_it_does_not_cover_is_refused(tmp_path):
    model = random_model(nodes=(5,))
    huge = replace(model, members=(with_arrays(model.members[0], beta=model.members[0].readout.beta * 1e6),))
    for refused, options, message in [
        (MODELS["mixtures-rows"], {}, "does not cover anomaly"),
        (model, {"weights": "float16"}, "has int8 weights"),
        (huge, {}, "too large for integer"),
    ]:
        with pytest.raises(DataError, match=message):
            elmedge.export(refused, tmp_path / "pump.c", arithmetic="integer", **options)
    with pytest.raises(ValueError, match="C only"):
        elmedge.export(model, tmp_path / "pump.onnx", arithmetic="integer")
    assert not list(tmp_path.iterdir())
