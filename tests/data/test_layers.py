"""Within elmedge.data, imports point one way."""

import pytest

from tests.test_imports import ROOT, imported

LAYERS = ["formats", "infer", "streams"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_those_before_it(layer):
    used = {name.split(".")[2] for name in imported(ROOT / "elmedge/data" / layer) if name.startswith("elmedge.data.")}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
