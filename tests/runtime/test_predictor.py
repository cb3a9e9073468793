import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from elmedge_runtime import DataError, DataWarning, Predictor
from tests.builders import random_model, with_arrays
from tests.runtime.files import FEATURES, ROWS, pump_model, write

pytestmark = pytest.mark.filterwarnings("error")
both_files = pytest.mark.parametrize("name", ["m.onnx", "m.elm"])
EXPECTED = pump_model()(FEATURES)


def test_every_method_gives_the_models_answer(pump):
    model = Predictor(pump)
    labels = [model.classes[i] for i in EXPECTED.argmax(axis=1)]
    batch = model.run(pd.DataFrame(ROWS))
    assert (batch.values, batch.warnings, len(batch)) == (None, [(), (), ()], 3)
    assert model.predict(ROWS).tolist() == batch.labels.tolist() == labels
    for probabilities in (batch.probabilities, model.predict_proba(ROWS), model.run_features(FEATURES).probabilities):
        np.testing.assert_allclose(probabilities, EXPECTED, atol=1e-5)
    for row, label, expected in zip(ROWS, labels, EXPECTED, strict=True):
        one = model.predict_one(row)
        assert (one.label, one.value, one.warnings) == (label, None, ())
        assert one.probabilities == pytest.approx(dict(zip(model.classes, expected, strict=True)), abs=1e-5)
        array = np.array([list(row.values())], dtype=object)
        np.testing.assert_allclose(model.predict_proba(array), [expected], atol=1e-5)


@both_files
@pytest.mark.parametrize("targets", [1, 2])
def test_regression(targets, name, tmp_path):
    model = random_model(task="regression", outputs=targets)
    predictor, rows = Predictor(write(model, tmp_path / name)), model.synthetic(5)
    expected = model(rows).squeeze()
    assert predictor.predict(rows).shape == expected.shape
    np.testing.assert_allclose(predictor.run(rows).values, expected, atol=1e-3)
    np.testing.assert_allclose(predictor.predict_one(rows[0]).value, expected[0], atol=1e-3)
    with pytest.raises(DataError, match="regression"):
        predictor.predict_proba(rows)
    with pytest.raises(DataError, match="regression"):
        predictor.predict(rows, min_confidence=0.5)


@both_files
@pytest.mark.parametrize("classes", [("01", "1"), (-1, 1), (False, True), (0.5, 2.0), (-1, 2**63), ("NA", "None")])
def test_labels_keep_their_type_and_a_tie_goes_to_the_first(classes, name, tmp_path):
    model = random_model(outputs=2)
    blank = tuple(with_arrays(m, beta=0 * m.readout.beta, intercept=0 * m.readout.intercept) for m in model.members)
    model = replace(model, schema=replace(model.schema, classes=classes), members=blank)
    predictor, rows = Predictor(write(model, tmp_path / name)), model.synthetic(2)
    for label in (predictor.predict_one(rows[0]).label, *predictor.predict(rows).tolist()):
        assert (type(label), label) == (type(classes[0]), classes[0])


@pytest.mark.parametrize("rows", [[], np.empty((0, 3)), pd.DataFrame(ROWS)[:0]])
def test_an_empty_batch(pump, rows):
    model = Predictor(pump)
    assert (model.predict(rows).shape, model.predict_proba(rows).shape, len(model.run(rows))) == ((0,), (0, 3), 0)


@pytest.mark.parametrize("count", [1, 50])
@pytest.mark.parametrize("form", [">f4", ">f8", "i4", "f2", "fortran", "strided"])
def test_any_byte_order_type_or_layout(form, count, tmp_path):
    model = random_model()
    rows = np.nan_to_num(model.synthetic(count), nan=-1).clip([-6, 4, 14, 24]).round()
    layouts = {"fortran": np.asfortranarray(rows), "strided": rows.repeat(2, axis=1)[:, ::2]}
    given = layouts[form] if form in layouts else rows.astype(form)
    predictor = Predictor(write(model, tmp_path / "m.onnx"))
    np.testing.assert_allclose(predictor.predict_proba(given), model(rows), atol=1e-5)


def test_min_confidence_abstains(pump):
    top = EXPECTED.max(axis=1)
    floor = float(np.sort(top)[:2].mean())
    sure = (top > floor).tolist()
    for model, option in ((Predictor(pump, min_confidence=floor), {}), (Predictor(pump), {"min_confidence": floor})):
        batch = model.run(ROWS, **option)
        assert [label is not None for label in model.predict(ROWS, **option)] == sure
        assert [not doubts for doubts in batch.warnings] == sure
        ones = [model.predict_one(row, **option) for row in ROWS]
        assert [(one.label, one.warnings) for one in ones] == list(zip(batch.labels, batch.warnings, strict=True))
    with pytest.raises(DataError, match="from 0 to 1, not 90"):
        Predictor(pump, min_confidence=90)


@both_files
def test_min_confidence_warns_of_an_uncalibrated_model(name, tmp_path):
    with pytest.warns(DataWarning, match="not calibrated"):
        Predictor(write(random_model(), tmp_path / name), min_confidence=0.9)


@both_files
def test_threads_share_one_predictor_and_results_are_never_overwritten(name, tmp_path):
    model = random_model(nodes=[300, 300])
    predictor, rows = Predictor(write(model, tmp_path / name)), model.synthetic(1500)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda i: predictor.predict_proba(rows[i : i + 1]), range(len(rows))))
    np.testing.assert_allclose(np.vstack(answers), model(rows), atol=1e-5)


@both_files
def test_a_large_batch_is_not_copied_whole(name, tmp_path):
    model = random_model(numeric=40, outputs=2, nodes=[4, 4])
    predictor = Predictor(write(model, tmp_path / name))
    few = model.synthetic(1000).astype(np.float32)
    rows = np.tile(few, (150, 1))
    tracemalloc.start()
    probabilities = predictor.predict_proba(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 3
    np.testing.assert_allclose(probabilities, np.tile(model(few), (150, 1)), atol=1e-5)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_it_is_quiet_on_one_core_and_imports_no_more_than_it_needs(pump):
    script = f"""
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from elmedge_runtime import Predictor
for threads in (1, 4):
    assert len(Predictor({str(pump)!r}, threads=threads).predict({ROWS!a} * 500)) == 1500
heavy = ["elmedge", "elmedge_exporters", "onnx", "onnxruntime", "pandas", "scipy"]
print([name for name in heavy if name in sys.modules], os.environ.get("ORT_DISABLE_TELEMETRY"))
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("['onnxruntime'] 1\n" if pump.suffix == ".onnx" else "[] None\n", "")
