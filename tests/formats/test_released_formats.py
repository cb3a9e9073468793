"""Files of every released format still open, whole. Add a folder for a new version; never replace a file."""

import json
from pathlib import Path

import numpy as np
import pytest

import elmedge
from elmedge_runtime import Predictor
from elmedge_runtime.__main__ import main
from elmedge_runtime.files.document import FORMAT_VERSION
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.serve.predictions import outputs_of

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("v*/*.elm"), *HERE.glob("v*/*.onnx")])


def expectations(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    of_model = expected["models"][path.stem]
    if rows := of_model.get("rows") or expected.get("rows"):
        return rows if isinstance(rows[0], dict) else np.array(rows), of_model
    return np.load(path.with_name("rows.npz"))[path.stem], of_model


def assert_predicts(path, rows, expected):
    predictor = Predictor(path)
    answers = predictor.run(rows)
    pairs = [(outputs_of(answers).squeeze(), np.squeeze(expected["outputs"]))]
    pairs += zip((answers.lower, answers.upper), expected.get("bounds", ()), strict=False)
    for given, wanted in pairs:
        errors = np.abs(given - wanted) / predictor.document.get("target_scale", 1)
        assert errors.max() < (1e-9 if path.suffix == ".elm" else 1e-4)
    if "novelty" in expected:
        np.testing.assert_allclose(answers.novelty, expected["novelty"], rtol=1e-9 if path.suffix == ".elm" else 1e-2)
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


@pytest.mark.parametrize("name", ["v2/windows.elm", "v2/detector.elm", "v3/windows.elm", "v3/detector.elm"])
def test_a_released_model_goes_on_learning(name, tmp_path):
    rows, expected = expectations(HERE / name)
    elmedge.load(HERE / name).partial_fit(rows, expected["update_labels"]).save(tmp_path / "m.elm")
    outputs = outputs_of(Predictor(tmp_path / "m.elm").run(rows))
    np.testing.assert_allclose(outputs, expected["outputs_after_update"], atol=1e-6)


@pytest.mark.parametrize("name", ["v3/wand.elm", "v3/wand.onnx", "v4/wand.elm", "v4/wand.onnx"])
def test_a_released_model_gives_its_events_and_takes_its_saved_lessons(name):
    rows, expected = expectations(HERE / name)
    predictor = Predictor(HERE / name)
    events = map(predictor.listener().push, np.load((HERE / name).with_name("rows.npz"))["wand-log"])
    assert [[row, event.label] for row, event in enumerate(events) if event] == expected["events"]
    predictor.load_state((HERE / name).with_name("wand.state").read_bytes())
    assert list(predictor.classes) == expected["classes_taught"]
    np.testing.assert_allclose(predictor.run(rows).probabilities, expected["outputs_taught"], atol=1e-4)


def test_a_model_of_version_1_goes_on_learning():
    """β is the ridge solution of the stored sums and the new rows, and a density moves as its member's accuracy."""
    path = HERE / "v1" / "updatable.elm"
    rows, expected = expectations(path)
    fitted, labels = elmedge.load(path), np.array(expected["update_labels"])
    before, right = fitted.model_, fitted.classes_[fitted.decision_matrix(rows).argmax(axis=2)] == labels[:, None]
    after, state = fitted.partial_fit(rows, labels).model_, before.state
    onehot, inputs = labels[:, None] == np.array(before.schema.classes), before.front(to_features(before.schema, rows))
    weights = onehot @ state["class_weights"]
    for i, (old, new) in enumerate(zip(before.members, after.members, strict=True)):
        hidden = np.column_stack([old.layer(inputs), np.ones(len(rows))])
        gram, cross = state[f"gram{i}"] + hidden.T * weights @ hidden, state[f"cross{i}"] + hidden.T * weights @ onehot
        size = len(old.layer) + int(state["intercept"][0])
        penalty = np.diag(state["ridges"][i] * (np.arange(size) < len(old.layer)))
        solution = np.linalg.solve(gram[:size, :size] + penalty, cross[:size])
        np.testing.assert_allclose(new(inputs), hidden[:, :size] @ solution, atol=1e-6)
    share = weights.sum() / (state["gram0"][-1, -1] + weights.sum())
    moved = np.array(before.fusion.densities) * (1 - share + share * np.average(right, 0, weights) / state["merits"])
    np.testing.assert_allclose(after.fusion.densities, moved * sum(before.fusion.densities) / moved.sum())
