"""Imports point one way: between the packages, and between the folders of each."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each of a package's folders and top modules may import only those before it.
ORDERS = {
    "runtime/elmedge_runtime": "version arrays errors model files input serve __init__ __main__",
    "exporters/elmedge_exporters": (
        "rounding parity fixed_point writing emitters fronts layers readouts fused heads registry "
        "lowering report onnx c __init__"
    ),
    "elmedge": (
        "applicability events dataset recipe ranges validation examples solvers fusion heads nodes tasks search "
        "training data recording board evaluation reports privacy exporting estimators cli __init__"
    ),
}


def imported(path):
    files = [path] if path.is_file() else list(path.rglob("*.py"))
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    assert nodes
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("runtime/elmedge_runtime", {"elmedge_runtime", "numpy", "onnxruntime"}),
        (
            "exporters/elmedge_exporters",
            {"elmedge_exporters", "elmedge_runtime", "jinja2", "numpy", "onnx", "skl2onnx"},
        ),
        *(
            (f"elmedge/{name}", {"elmedge", "elmedge_runtime", "numpy", "scipy"})
            for name in ("solvers", "fusion", "heads", "nodes")
        ),
    ],
)
def test_a_package_imports_only_what_lies_below_it(folder, allowed):
    assert {name.partition(".")[0] for name in imported(ROOT / folder)} - sys.stdlib_module_names <= allowed


@pytest.mark.parametrize("package", ORDERS)
def test_folders_import_one_way(package):
    order, root = ORDERS[package].split(), ROOT / package
    for path in [*root.glob("*.py"), *(init.parent for init in root.glob("*/__init__.py"))]:
        own = {name.split(".")[1] for name in imported(path) if name.startswith(f"{root.name}.")}
        assert not own & set(order[order.index(path.stem) + 1 :]), path
