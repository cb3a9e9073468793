"""Imports point one way: elmedge, then elmedge_exporters, then elmedge_runtime."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported(folder):
    nodes = [node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    assert nodes
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("runtime/elmedge_runtime", {"elmedge_runtime", "numpy", "onnxruntime"}),
        ("exporters/elmedge_exporters", {"elmedge_exporters", "elmedge_runtime", "numpy", "onnx", "skl2onnx"}),
    ],
)
def test_a_package_imports_only_what_lies_below_it(folder, allowed):
    assert {name.partition(".")[0] for name in imported(folder)} - sys.stdlib_module_names <= allowed
