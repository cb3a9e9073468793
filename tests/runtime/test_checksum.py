"""`verify` never calls a damaged file sound, of whatever kind its model is."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime import ModelFileError, Predictor
from elmedge_runtime.__main__ import main
from elmedge_runtime.files.onnx import read_metadata
from tests.builders import random_model
from tests.cli.running import run
from tests.test_kinds import MODELS


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


def assert_noticed(content, bits):
    assert read_metadata(content).checksum == "matches"
    for bit in bits:
        with suppress(ModelFileError):
            assert read_metadata(flipped(content, bit)).checksum == "differs", bit


def test_a_flip_in_any_byte_is_noticed():
    content = build_onnx(random_model(numeric=1, nodes=(1,), outputs=2))
    own = content.index(b'"checksum"')
    assert_noticed(content, [*range(0, 8 * len(content), 7), *range(8 * own, 8 * (own + 28))])


@pytest.mark.parametrize("name", MODELS)
def test_flips_are_noticed_in_every_kind(name):
    content = build_onnx(MODELS[name])
    assert_noticed(content, np.random.default_rng(0).integers(8 * len(content), size=20).tolist())


def test_a_changed_category_fails_on_the_device_and_the_desktop(tmp_path, capsys):
    path = tmp_path / "m.onnx"
    path.write_bytes(build_onnx(random_model(mixed=True)).replace(b'"north"', b'"nosth"'))
    assert main(["verify", str(path)]) == 1
    assert "FAILED" in capsys.readouterr().out
    result = json.loads(run(f"verify {path} --json", status=1).stdout)
    assert (result["passed"], result["checksum"]) == (False, "differs")


def test_a_file_that_another_tool_rewrote_runs_only_when_asked_by_name(tmp_path, capsys):
    model, path = random_model(), tmp_path / "m.onnx"
    proto, rows = onnx.load_from_string(build_onnx(model)), model.synthetic(5)
    proto.producer_name = "another tool"
    onnx.save(proto, path)
    with pytest.raises(ModelFileError, match="ignore_checksum=True"):
        Predictor(path)
    data = tmp_path / "rows.csv"
    pd.DataFrame(rows, columns=model.schema.names).to_csv(data, index=False)
    for line in (f"predict {path} {data}", f"bench {path} --seconds 0", f"verify {path}"):
        run(line, status=1)
        run(f"{line} --ignore-checksum")
        assert (main(line.split()), main([*line.split(), "--ignore-checksum"])) == (1, 0)
    np.testing.assert_allclose(
        Predictor(path, ignore_checksum=True).run_features(rows).probabilities, model(rows), atol=1e-4
    )
    assert main(["verify", str(path)]) == 1
    assert "changed since it was exported" in capsys.readouterr().out


def test_a_file_from_before_checksums_passes_with_a_note(capsys):
    path = min(Path(__file__).parent.parent.glob("formats/v1/*.onnx"))
    assert main(["verify", str(path)]) == 0
    assert "has no checksum" in capsys.readouterr().out
