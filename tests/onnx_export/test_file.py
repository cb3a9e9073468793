"""What the ONNX file promises to someone who has never heard of elmedge."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from elmedge.fusion.measure import solve_lambda
from elmedge_exporters import ParityError
from elmedge_exporters.onnx.choquet import choquet_function
from elmedge_exporters.onnx.file import build_onnx, export_onnx
from elmedge_runtime.serve.session import open_session
from tests.builders import random_model, with_arrays


def by_definition(scores, densities, lam):
    """Σ hᵢ·(g(Aᵢ) - g(Aᵢ₋₁)) over axis 0, with g from Sugeno's rule for a union."""

    def integral(h):
        total = measure = 0.0
        for i in np.argsort(-h):
            grown = measure + densities[i] + lam * measure * densities[i]
            total, measure = total + h[i] * (grown - measure), grown
        return total

    return np.apply_along_axis(integral, 0, scores.astype(float))


def ports(values):
    types = [value.type.tensor_type for value in values]
    shapes = [[dim.dim_param or dim.dim_value for dim in kind.shape.dim] for kind in types]
    kinds = [helper.tensor_dtype_to_np_dtype(kind.elem_type).name for kind in types]
    return list(zip([value.name for value in values], kinds, shapes, strict=True))


def with_initializers(content, **changes):
    proto = onnx.load_from_string(content)
    for name, values in changes.items():
        (tensor,) = (tensor for tensor in proto.graph.initializer if tensor.name == name)
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(values, np.float32), name))
    return proto.SerializeToString()


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("members", [2, 3, 12])
def test_it_is_standard_onnx(members, inline):
    model = random_model(mixed=True, nodes=[5] * members)
    proto = onnx.load_from_string(build_onnx(model, "int8", inline))
    onnx.checker.check_model(proto, full_check=True)
    assert proto.ir_version == 8
    assert {(o.domain, o.version) for o in proto.opset_import} == {("", 13)} | (
        set() if inline else {("ai.elmedge", 1)}
    )
    assert ports(proto.graph.input) == [("features", "float32", ["N", 7])]
    assert ports(proto.graph.output) == [("class_index", "int64", ["N"]), ("probabilities", "float32", ["N", 3])]
    signatures = [(f.domain, f.name, list(f.input)) for f in proto.functions]
    assert signatures == ([] if inline else [("ai.elmedge", "ChoquetIntegral", ["scores", "densities", "lambda"])])
    used = {name for node in proto.graph.node for name in node.input}
    assert {tensor.name for tensor in proto.graph.initializer} <= used


@pytest.mark.parametrize("members", [2, 3])
def test_the_reference_evaluator_agrees(members):
    model = random_model(task="regression", mixed=True, nodes=[5] * members)
    proto = onnx.load_from_string(build_onnx(model))
    assert ports(proto.graph.output) == [("prediction", "float32", ["N", 3])]
    rows = model.synthetic(20)
    (outputs,) = ReferenceEvaluator(proto).run(None, {"features": rows.astype(np.float32)})
    np.testing.assert_allclose(outputs, model(rows), atol=1e-3)


def test_one_member_has_no_fusion():
    proto = onnx.load_from_string(build_onnx(random_model(nodes=[5])))
    assert not proto.functions
    assert not any(tensor.name.startswith("fuzzy") for tensor in proto.graph.initializer)


def run_function(scores, densities, lam):
    feed = {"scores": scores, "densities": densities, "lambda": lam}
    inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, np.shape(v)) for name, v in feed.items()]
    node = helper.make_node("ChoquetIntegral", list(feed), ["fused"], domain="ai.elmedge")
    graph = helper.make_graph(
        [node], "g", inputs, [helper.make_tensor_value_info("fused", onnx.TensorProto.FLOAT, None)]
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.elmedge", 1)]
    function = choquet_function(len(scores), scores.shape[2])
    proto = helper.make_model(graph, ir_version=8, opset_imports=opsets, functions=[function])
    return open_session(proto.SerializeToString()).run(None, {n: np.array(v, np.float32) for n, v in feed.items()})[0]


@pytest.mark.parametrize("lam", [-0.9, -1e-6, 0, 1e-6, 2])
@pytest.mark.parametrize("members", [2, 3, 8, 9])
def test_the_function_is_the_choquet_integral_for_any_sign_and_with_ties(members, lam):
    rng = np.random.default_rng(members)
    scores, densities = rng.normal(size=(members, 30, 4)).round(1), rng.uniform(0.2, 1, members) / members
    np.testing.assert_allclose(run_function(scores, densities, lam), by_definition(scores, densities, lam), atol=3e-6)


def test_the_function_gives_a_known_value():
    densities = np.array([0.4, 0.25, 0.37, 0.2])
    lam = solve_lambda(densities)
    assert run_function(densities[:, None, None], densities, lam).item() == pytest.approx(0.3404428048, abs=1e-7)


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("members", [2, 5, 12])
def test_changing_the_measure_in_the_file_changes_its_output_as_the_formula_says(members, inline):
    model = random_model(nodes=[6] * members)
    rows, densities, lam = model.synthetic(40), np.linspace(0.9, 0.05, members), -0.7
    content = with_initializers(build_onnx(model, inline=inline), **{"fuzzy.densities": densities, "fuzzy.lambda": lam})
    outputs = open_session(content).run(["probabilities"], {"features": rows.astype(np.float32)})[0]
    fused = by_definition(model.scores(rows), densities, lam)
    np.testing.assert_allclose(outputs, fused / fused.sum(axis=1, keepdims=True), atol=1e-5)
    assert np.abs(outputs - model(rows)).max() > 0.02


@pytest.mark.parametrize("part", ["weights", "bias", "beta", "intercept"])
def test_the_graph_computes_from_the_named_weights(part):
    model, rows = random_model(), random_model().synthetic(40)
    changed = with_arrays(model.members[1], **{part: -model.members[1].arrays()[part]})
    content = with_initializers(build_onnx(model), **{f"member1.{part}": changed.arrays()[part]})
    outputs = open_session(content).run(["probabilities"], {"features": rows.astype(np.float32)})[0]
    expected = replace(model, members=(model.members[0], changed, model.members[2]))(rows)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


def test_the_metadata_is_enough_for_a_self_test_on_plain_onnxruntime():
    session = open_session(build_onnx(random_model(mixed=True)))
    document = json.loads(session.get_modelmeta().custom_metadata_map["elmedge"])
    assert document["columns"][1] == {"name": "site", "kind": "category", "categories": ["east", "north", "NA"]}
    features = np.array(document["probes"]["features"], np.float32)
    assert np.isnan(features).any()
    np.testing.assert_allclose(session.run(None, {"features": features})[1], document["probes"]["outputs"], atol=1e-5)


def test_the_bytes_are_repeatable_and_their_number_follows_the_shapes():
    assert build_onnx(random_model()) == build_onnx(random_model())
    sizes = [len(build_onnx(random_model(mixed=True, seed=seed))) for seed in range(6)]
    assert max(sizes) - min(sizes) < 40


def test_smaller_weights_give_smaller_files_and_say_what_they_cost(tmp_path):
    model = random_model(numeric=30, nodes=[100, 100])
    full, half, eighth = (export_onnx(model, tmp_path / p, precision=p) for p in ("float32", "float16", "int8"))
    assert full.size == (tmp_path / "float32").stat().st_size
    assert eighth.size < 0.45 * full.size < half.size < 0.65 * full.size
    assert full.rounding is None
    assert 1e-6 < half.rounding.max_error < eighth.rounding.max_error < 0.05
    assert export_onnx(replace(model, precision="int8"), tmp_path / "own").precision == "int8"


def test_a_failed_parity_check_leaves_the_old_file(tmp_path):
    model = random_model(nodes=[2])
    member = model.members[0]
    # Two nearly equal nodes whose huge output weights cancel, as the pseudo-inverse gives.
    twins = with_arrays(member, weights=member.layer.weights[:, [0, 0]], bias=np.array([0, 1e-7]))
    fragile = replace(model, members=(with_arrays(twins, beta=np.array([[1e7, 0, 0], [-1e7, 0, 0]])),))
    path = tmp_path / "m.onnx"
    path.write_bytes(b"old")
    with pytest.raises(ParityError, match="smaller --C"):
        export_onnx(fragile, path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_the_callers_rows_join_the_check(tmp_path):
    model = random_model()
    assert export_onnx(model, tmp_path / "m.onnx", features=model.synthetic(7)).parity.rows == 1024 + 7
