"""Files of every released format still open, whole. Add a folder for a new version; never replace a file."""

import json
from pathlib import Path

import numpy as np
import pytest

import elmedge
from elmedge_runtime import Predictor
from elmedge_runtime.__main__ import main
from elmedge_runtime.files.document import FORMAT_VERSION

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("v*/*.elm"), *HERE.glob("v*/*.onnx")])


def expectations(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    return expected["rows"], expected["models"][path.stem]


def assert_predicts(path, rows, expected):
    predictor = Predictor(path)
    answers = predictor.run(rows)
    outputs = answers.values if answers.probabilities is None else answers.probabilities
    errors = np.abs(outputs - expected["outputs"]) / predictor.document.get("target_scale", 1)
    assert errors.max() < (1e-9 if path.suffix == ".elm" else 1e-4)
    assert expected.get("labels") == (None if answers.labels is None else answers.labels.tolist())


def test_every_version_has_files_of_both_kinds():
    wanted = {(f"v{version}", suffix) for version in range(1, FORMAT_VERSION + 1) for suffix in (".elm", ".onnx")}
    assert {(path.parent.name, path.suffix) for path in FILES} == wanted


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_file_predicts_as_it_did(path, tmp_path):
    rows, expected = expectations(path)
    assert_predicts(path, rows, expected)
    assert main(["verify", str(path)]) == 0
    if path.suffix == ".elm":
        elmedge.export(elmedge.load(path), tmp_path / "again.onnx")
        assert_predicts(tmp_path / "again.onnx", rows, expected)


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/updatable.elm")), ids=lambda path: path.parent.name)
def test_a_released_model_goes_on_learning(path):
    rows, expected = expectations(path)
    updated = elmedge.load(path).partial_fit(rows, expected["update_labels"])
    np.testing.assert_allclose(updated.predict_proba(rows), expected["outputs_after_update"], atol=1e-6)
