"""Opening files that are not what they should be, and the self-test."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime import DataError, ModelFileError, Predictor
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.serve.selftest import self_test
from tests.builders import random_model
from tests.runtime.files import ROWS, pump_model, write

CONTENT = build_onnx(pump_model())


def opened(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    return Predictor(tmp_path / "m.onnx", ignore_checksum=True)  # So that the checks behind it are reached.


def with_document(**changes):
    proto = onnx.load_from_string(CONTENT)
    helper.set_model_props(proto, {"elmedge": json.dumps(json.loads(proto.metadata_props[0].value) | changes)})
    return proto


def test_a_file_cut_anywhere_is_refused(tmp_path):
    proto = onnx.load_from_string(CONTENT)
    del proto.functions[:]
    for size in [*range(0, len(CONTENT), 37), proto.ByteSize(), len(CONTENT) - 1]:
        with pytest.raises(ModelFileError, match=r"Cannot use .*m\.onnx: .*cut off"):
            opened(tmp_path, CONTENT[:size])


@given(st.integers(0, len(CONTENT) - 1), st.integers(0, 255))
def test_a_changed_byte_runs_or_is_refused_clearly(tmp_path_factory, at, byte):
    content = CONTENT[:at] + bytes([byte]) + CONTENT[at + 1 :]
    try:
        answers = opened(tmp_path_factory.getbasetemp(), content).run(ROWS)
    except (ModelFileError, DataError):
        return
    assert answers.probabilities.shape == (3, 3)
    assert np.isfinite(answers.probabilities).all()


def test_foreign_and_newer_files(tmp_path):
    foreign = onnx.load_from_string(CONTENT)
    del foreign.metadata_props[:]
    for content, message in [
        (b"temperature,pressure\n61,1300\n", "not an ONNX file"),
        (b"PK\x03\x04 a spreadsheet", r"not a \.elm file"),
        (foreign, "not written by `elmedge export`"),
        (with_document(format_version=99), "format version 99.*upgrade"),
        (with_document(classes=["a", "b"]), "no 'probabilities' of 2 columns"),
    ]:
        with pytest.raises(ModelFileError, match=message):
            opened(tmp_path, content)
    assert opened(tmp_path, with_document(added_later=1)).classes == pump_model().schema.classes


@pytest.mark.parametrize("place", ["initializer", "function"])
def test_external_data_is_refused(place, tmp_path, monkeypatch):
    proto = onnx.load_from_string(CONTENT)
    tensor = proto.graph.initializer[0] if place == "initializer" else proto.functions[0].node[0].attribute[0].t
    (tmp_path / "weights.bin").write_bytes(tensor.raw_data)
    set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelFileError, match="external data"):
        opened(tmp_path, proto)


def test_without_onnxruntime_the_error_points_to_the_elm_file(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelFileError, match=r"needs onnxruntime.*\.elm file"):
        opened(tmp_path, CONTENT)


@pytest.mark.parametrize("name", ["m.onnx", "m.elm"])
@pytest.mark.parametrize(
    "model",
    [
        random_model(mixed=True),
        random_model(numeric=1, fusion="vote"),
        random_model(numeric=90, outputs=26),
        replace(random_model(task="regression", outputs=2), head=Regression((0.0, 1.7e9), (1e-7, 10.0))),
    ],
)
def test_the_self_test_passes_on_a_sound_file(model, name, tmp_path):
    result = self_test(Predictor(write(model, tmp_path / name)))
    assert result.passed
    assert 2 <= result.rows <= 4


def scaled(content, name, factor):
    proto = onnx.load_from_string(content)
    (tensor,) = (tensor for tensor in proto.graph.initializer if tensor.name == name)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(factor), name))
    return proto


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("name", ["member0.weights", "member2.beta", "input.fill", "fuzzy.densities"])
def test_the_self_test_notices_a_small_change(name, task, tmp_path):
    result = self_test(opened(tmp_path, scaled(build_onnx(random_model(task=task)), name, 1.05)), ignore_checksum=True)
    assert not result.passed
    assert "FAILED" in str(result)


def test_weights_that_are_not_numbers_are_refused(tmp_path):
    with pytest.raises(ModelFileError, match="damaged"):
        opened(tmp_path, scaled(CONTENT, "member1.beta", np.nan))


@pytest.mark.parametrize("probes", [None, {}, {"features": [], "outputs": []}, {"features": [["a"]], "outputs": [[1]]}])
def test_the_self_test_needs_its_probes(probes, tmp_path):
    with pytest.raises(ModelFileError, match="probe rows"):
        self_test(opened(tmp_path, with_document(probes=probes)))
