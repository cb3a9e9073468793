"""One row through the exported C, beside the peers on onnxruntime: python -m benchmarks.c_host DATASETS_FOLDER

Both sides are called from Python, the C through ctypes, and both times include the call.
"""

import ctypes
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import PEERS, Split, geometric_mean, load_splits, print_table
from benchmarks.runtime import ROWS_IN_TURN, peer_files, race
from elmedge_exporters.c.check import find_compiler
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.model import Model
from elmedge_runtime.serve.session import open_session

BUILDS = {"C, -O2": ("float32", ["-O2"]), "C, -O3": ("float32", ["-O3"]), "C, int8, -O2": ("int8", ["-O2"])}


def c_calls(model: Model, rows: np.ndarray, weights: str, flags: list[str]) -> list[Callable[[], object]]:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "model.c"), Path(folder, "model.so")
        rows = rows.astype(elmedge.export(model, source, weights=weights).input_type)
        subprocess.run([*find_compiler(), *flags, "-shared", "-fPIC", source, "-lm", "-o", library], check=True)
        predict = ctypes.CDLL(str(library)).model_predict
    probabilities = (ctypes.c_float * model.schema.n_outputs)()
    calls = [partial(predict, np.ctypeslib.as_ctypes(row), probabilities) for row in rows]
    agreement = np.mean(np.array([call() for call in calls]) == model(rows).argmax(axis=1))
    assert agreement > 0.9, "the calls being timed do not answer as the model does"
    return calls


def time_one_row(split: Split) -> tuple[Model, dict[str, float]]:
    model = elmedge.ELMEnsembleClassifier().fit(split.x_train, split.y_train).model_
    ours, theirs = to_features(model.schema, split.x_test)[:ROWS_IN_TURN], split.peer_matrices()[1]
    calls = {name: c_calls(model, ours, *build) for name, build in BUILDS.items()}
    for name, file in peer_files(split).items():
        run = open_session(file).run
        calls[name] = [partial(run, None, {"features": theirs[i : i + 1]}) for i in range(ROWS_IN_TURN)]
    return model, race(calls)


def main(folder: str) -> None:
    rows, gains = [], {name: [] for name in BUILDS}
    for split in load_splits(folder, regression=False):
        model, times = time_one_row(split)
        nodes = sum(len(member.layer) for member in model.members)
        rows.append([split.name, nodes, *(f"{times[name]:.1f}" for name in (*BUILDS, *PEERS))])
        for name in BUILDS:
            gains[name].append(min(times[peer] for peer in PEERS) / times[name])
    print("Microseconds for one row.\n")
    print_table(["set", "nodes", *BUILDS, *PEERS], rows)
    print_table(
        ["build", "times as fast as each set's fastest peer, geometric mean", "worst set"],
        [[name, f"{geometric_mean(values):.1f}", f"{min(values):.1f}"] for name, values in gains.items()],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
