"""The rules member as a function, in Python and in both exports."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest

from elmedge_exporters.c.file import export_c
from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from tests.builders import random_model, with_transforms
from tests.c.cases import STRICT
from tests.rules.builders import with_rules


def alone(**settings):
    return with_rules(random_model(mixed=True, nodes=(1,), **settings), depths=(4,))


def test_the_outputs_are_a_one_hot_h_times_beta():
    model = alone(task="regression", outputs=2)
    layer, readout = model.members[0].layer, model.members[0].readout
    rows = model.synthetic(60)
    rows[:3, 1] = 7, -1, 0.5  # No category has these codes.
    hidden = np.zeros((len(rows), len(layer)))
    for i, row in enumerate(rows):
        for table, (picks, cuts) in enumerate(zip(layer.picks, layer.cuts, strict=True)):
            bits = ""
            for pick, cut in zip(picks, cuts, strict=True):
                source = layer.sources[pick]
                x = row[source.column]
                value = dict(enumerate(source.ranks)).get(x, 0) if source.ranks else x if x == x else source.fill
                bits += "1" if value > cut else "0"
            hidden[i, 16 * table + int(bits, 2)] = 1
    np.testing.assert_allclose(model.scores(rows)[0], hidden @ readout.beta + readout.intercept, atol=1e-12)


def rows_at_cuts(model, dtype):
    """For each cut on a number, rows with the nearest value of this type, and the one on either side of it."""
    layer, rows = model.members[0].layer, []
    base = model.synthetic(1).astype(np.float32).astype(float)[0]
    for pick, cut in zip(layer.picks.ravel(), layer.cuts.ravel().astype(dtype), strict=True):
        if not layer.sources[pick].ranks:
            for value in (np.nextafter(cut, dtype(-np.inf)), cut, np.nextafter(cut, dtype(np.inf))):
                rows.append(base.copy())
                rows[-1][layer.sources[pick].column] = value
    return np.array(rows)


@pytest.mark.parametrize("outputs", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_value_at_a_cut_falls_on_one_side_everywhere(dtype, outputs, tmp_path, monkeypatch):
    model = alone(outputs=outputs)
    if dtype is np.float64:
        model = with_transforms(model, (replace(model.front.transforms[0], center=1e9), *model.front.transforms[1:]))
    rows = rows_at_cuts(model, dtype)
    answers = model(rows)
    assert np.median(np.abs(answers[0::3] - answers[2::3]).max(axis=1)) > 0.01
    monkeypatch.setenv("CC", " ".join(["gcc", *STRICT]))
    for report in (
        export_onnx(model, tmp_path / "m.onnx", features=rows),
        export_onnx(model, tmp_path / "m.onnx", features=rows, inline=True),
        export_c(model, tmp_path / "m.c", features=rows, input_type=dtype.__name__),
    ):
        assert report.parity.max_error < 1e-5
    assert ("const double *features" in (tmp_path / "m.h").read_text()) == (dtype is np.float64)


def test_rules_alone_on_numbers_alone_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", " ".join(["gcc", *STRICT]))
    assert export_c(with_rules(random_model(nodes=(1,)), depths=(3,)), tmp_path / "m.c").parity.passed


@pytest.mark.parametrize(("name", "value"), [("picks", 99), ("picks", 0.5), ("columns", -1), ("columns", 7)])
def test_an_index_that_points_nowhere_is_refused(name, value, tmp_path):
    save_model(alone(), tmp_path / "m.elm")
    arrays = dict(np.load(tmp_path / "m.elm"))
    arrays[f"member0.{name}"].flat[0] = value
    with zipfile.ZipFile(tmp_path / "m.elm", "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w") as entry:
                np.save(entry, array)
    with pytest.raises(ModelFileError, match=name):
        load_model(tmp_path / "m.elm")
