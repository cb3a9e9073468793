"""Files of every released format still open, whole. Add a folder for a new version; never replace a file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import elmedge
from elmedge.fusion.measure import make_fusion
from elmedge_runtime import Predictor
from elmedge_runtime.__main__ import main
from elmedge_runtime.files.document import FORMAT_VERSION
from elmedge_runtime.serve.predictor import outputs_of

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("v*/*.elm"), *HERE.glob("v*/*.onnx")])


def expectations(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    own = expected["models"][path.stem]
    rows = own.get("rows") or expected["rows"]
    return rows if isinstance(rows[0], dict) else np.array(rows), own


def assert_predicts(path, rows, expected):
    predictor = Predictor(path)
    answers = predictor.run(rows)
    pairs = [(outputs_of(answers).squeeze(), np.squeeze(expected["outputs"]))]
    pairs += zip((answers.lower, answers.upper), expected.get("bounds", ()), strict=False)
    for given, wanted in pairs:
        errors = np.abs(given - wanted) / predictor.document.get("target_scale", 1)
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


@pytest.mark.parametrize("name", ["v2/windows.elm", "v2/detector.elm"])
def test_a_released_model_goes_on_learning(name, tmp_path):
    rows, expected = expectations(HERE / name)
    elmedge.load(HERE / name).partial_fit(rows, expected["update_labels"]).save(tmp_path / "m.elm")
    outputs = outputs_of(Predictor(tmp_path / "m.elm").run(rows))
    np.testing.assert_allclose(outputs, expected["outputs_after_update"], atol=1e-6)


def test_a_model_of_version_1_goes_on_learning():
    path = HERE / "v1" / "updatable.elm"
    rows, expected = expectations(path)
    fitted, labels = elmedge.load(path), np.array(expected["update_labels"])
    before, right = fitted.model_, fitted.classes_[fitted.decision_matrix(rows).argmax(axis=2)] == labels[:, None]
    fitted.partial_fit(rows, labels)
    # That release replaced the fitted densities by these, and its outputs were recorded with them.
    merits = right.sum(axis=0) + 20 * before.state["merits"]
    fitted.model_ = replace(fitted.model_, fusion=make_fusion("choquet", merits, sum(before.fusion.densities)))
    np.testing.assert_allclose(fitted.predict_proba(rows), expected["outputs_after_update"], atol=1e-6)
