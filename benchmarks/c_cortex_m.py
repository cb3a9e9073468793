"""Default models on an emulated Cortex-M4F, beside emx-onnx-cgen: python -m benchmarks.c_cortex_m DATASETS_FOLDER

It needs tests/devices/setup_cortex_m.sh to have run. Everything is compiled with -O2. emx-onnx-cgen folds no
constants, so for float32 it gets the graph after onnxruntime has folded them, which is the quickest form that
it can have. Folding would widen int8 weights, so there it gets the file as exported.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import geometric_mean, load_splits, print_table
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.model import Model
from tests.devices.cortex_m import C_TYPES, Run, Subject, exported_subject

ROWS = 8
EMX_OPTIONS = "--model-name model --input-dim N=1 --large-temp-threshold 0 --large-weight-threshold 0"
EMX_SUBJECT = """
#include "emx.c"
int subject(const {feature} *features, float *probabilities)
{{
    int64_t index;
    model((const void *)features, &index, (void *)probabilities);
    return (int)index;
}}
"""


def fold_constants(path: Path) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


def run_emx(model: Model, weights: str, rows: np.ndarray, folder: Path) -> Run:
    graph, source = folder / "model.onnx", folder / "subject.c"
    graph.write_bytes(build_onnx(model, weights, inline=True))
    if weights == "float32":
        fold_constants(graph)
    command = [Path(sys.executable).with_name("emx-onnx-cgen"), "compile", graph, folder / "emx.c"]
    subprocess.run([*command, *EMX_OPTIONS.split()], check=True, stdout=subprocess.DEVNULL)
    source.write_text(EMX_SUBJECT.format(feature=C_TYPES[rows.dtype.name]))
    return Subject(source).run(rows, model.schema.n_outputs)


def measure(model: Model, weights: str, rows: np.ndarray) -> tuple[float, float, int, int]:
    """Our instructions for a row, emx-onnx-cgen's, and our bytes of code and of stack."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "pump.c")
        rows = rows.astype(elmedge.export(model, source, weights=weights).input_type)
        subject = exported_subject(source)
        ours, theirs = subject.run(rows, model.schema.n_outputs), run_emx(model, weights, rows, Path(folder))
        np.testing.assert_allclose(ours.results, theirs.results, atol=2e-4)
        return ours.instructions.mean(), theirs.instructions.mean(), subject.size(libraries=False).code, ours.stack


def main(folder: str) -> None:
    tables, ratios = {"float32": [], "int8": []}, {"float32": [], "int8": []}
    for split in load_splits(folder, regression=False):
        model = elmedge.ELMEnsembleClassifier().fit(split.x_train, split.y_train).model_
        rows = to_features(model.schema, split.x_test)[:ROWS]
        shape = [
            split.name,
            model.front.n_inputs,
            sum(len(member.layer) for member in model.members),
            model.schema.n_outputs,
        ]
        for weights, table in tables.items():
            ours, theirs, code, stack = measure(model, weights, rows)
            ratios[weights].append(ours / theirs)
            table.append([*shape, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}", f"{code:,}", f"{stack:,}"])
    header = ["set", "inputs", "nodes", "classes", "instructions", "emx-onnx-cgen's", "ratio", "code, B", "stack, B"]
    for weights, table in tables.items():
        print(f"{weights} weights: the ratios' geometric mean is {geometric_mean(ratios[weights]):.2f}.\n")
        print_table(header, table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
