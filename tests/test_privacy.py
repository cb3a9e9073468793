"""An export keeps no value of a column that no member uses, and says when its promise is stale."""

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx

import elmedge
from elmedge_runtime import Predictor
from elmedge_runtime.serve.session import open_session
from tests.cli.running import run
from tests.training.data import rings, waves


def test_an_unused_column_keeps_none_of_its_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"heat": rng.integers(20, size=600), "owner": rng.choice(["Ada", "Grace", "Edsger"], 600)})
    frame["salary"] = rng.choice([31_417, 58_213, 92_653], 600)
    frame.assign(hot=frame.heat > 9).to_csv("a.csv", index=False)
    run("train a.csv --target hot --max-instructions 400 -o m.elm")
    for name in ("m.onnx", "m.c"):
        run(f"export m.elm -o {name}")
    exported = b"".join((tmp_path / name).read_bytes() for name in ("m.onnx", "m.c", "m.h")).lower()
    assert not [value for value in (b"grace", b"edsger", b"31417", b"58213", b"92653") if value in exported]
    answers = Predictor("m.onnx").run(frame)
    assert (answers.labels == (frame.heat > 9).astype(str)).all()
    assert not any(answers.warnings)
    assert "warning" not in run("predict m.onnx a.csv").stderr.lower()
    run("verify m.onnx a.csv --against m.elm")


@pytest.mark.filterwarnings("ignore:The alarm level")
def test_a_stale_promise_is_told_at_export_and_in_the_header(tmp_path):
    x, y = waves()
    fitted = elmedge.ELMEnsembleRegressor(coverage=0.9, updatable=True).fit(x[10:], y[10:]).partial_fit(x[:10], y[:10])
    with pytest.warns(UserWarning, match="stale"):
        elmedge.export(fitted, tmp_path / "m.c")
    assert "are stale" in (tmp_path / "m.h").read_text()


def test_skl2onnx_gives_an_appended_class_in_its_sorted_place():
    x, y = rings()
    fitted = elmedge.ELMClassifier(30, updatable=True).fit(x[y > 0], y[y > 0]).partial_fit(x[y == 0], y[y == 0])
    graph = to_onnx(fitted, x[:1].astype("f4"), target_opset=13, options={"zipmap": False})
    labels, probabilities = open_session(graph.SerializeToString()).run(None, {"X": x.astype("f4")})
    np.testing.assert_allclose(probabilities, fitted.predict_proba(x), atol=1e-4)
    assert (labels == fitted.predict(x)).mean() > 0.99
