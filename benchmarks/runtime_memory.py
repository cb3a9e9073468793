"""The Predictor's memory beside bare onnxruntime's: python -m benchmarks.runtime_memory DATASETS_FOLDER

Each figure is the resident size of a fresh process, which is why this module imports so little at the top. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

CALLS = 1_000_000
BIG_BATCH = 5_000_000


def resident(field: str = "VmRSS") -> float:
    """In MB. VmHWM is the peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def bare(folder: Path) -> list[float]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    rows = np.load(folder / "features.npy")
    peaks = []
    for count in (1, len(rows)):
        session.run(None, {"features": rows[:count]})
        peaks.append(resident("VmHWM"))
    return peaks


def opened(folder: Path):
    from elmedge_runtime import DataWarning, Predictor

    warnings.simplefilter("ignore", DataWarning)
    return Predictor(folder / "model.onnx"), np.load(folder / "rows.npy", allow_pickle=True)


def wrapped(folder: Path) -> list[float]:
    predictor, rows = opened(folder)
    peaks = []
    for count in (1, len(rows)):
        predictor.predict_proba(rows[:count])
        peaks.append(resident("VmHWM"))
    return peaks


def many_calls(folder: Path) -> list[float]:
    """Every hundredth row has a different wild value, as from a failing sensor."""
    predictor, rows = opened(folder)
    sizes = []
    for i in range(1, CALLS + 1):
        row = rows[i % len(rows)][None].copy()
        if i % 100 == 0:
            row[0, 0] = 1e9 + 1e3 * i
            predictor.predict_one(row[0])
        predictor.predict_proba(row)
        if i in (CALLS // 100, CALLS):
            sizes.append(resident())
    return sizes


def big_batch(folder: Path) -> list[float]:
    predictor, rows = opened(folder)
    batch = np.resize(rows, (BIG_BATCH, rows.shape[1]))
    before = resident()
    result = predictor.predict_proba(batch).nbytes / 2**20
    return [batch.nbytes / 2**20, result, resident("VmHWM") - before - result]


def in_fresh_process(trial, folder: Path) -> list[float]:
    call = f"from benchmarks.runtime_memory import *; print({trial.__name__}(Path({str(folder)!r})))"
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", call], env=environment))


def main(datasets: str, scratch: Path) -> None:
    import elmedge
    from benchmarks.common import load_splits, print_table
    from elmedge_runtime.input.rows import to_features

    table, numeric = [], []
    for split in load_splits(datasets, regression=False):
        folder = scratch / split.name
        folder.mkdir()
        model = elmedge.ELMEnsembleClassifier().fit(split.x_train, split.y_train).model_
        size = elmedge.export(model, folder / "model.onnx").size
        rows = np.resize(split.x_test[list(model.schema.names)].to_numpy(), (1024, len(model.schema.names)))
        np.save(folder / "features.npy", to_features(model.schema, rows).astype(np.float32))
        if rows.dtype != object:
            rows = rows.astype(np.float32)
            numeric.append((size, folder))
        np.save(folder / "rows.npy", rows)
        pairs = zip(in_fresh_process(bare, folder), in_fresh_process(wrapped, folder), strict=True)
        table.append([split.name, *(f"{theirs:.1f} / {ours:.1f} ({ours - theirs:+.1f})" for theirs, ours in pairs)])
    print("Peak resident MB: bare onnxruntime / Predictor.\n")
    print_table(["set", "after one row", "after 1,024 rows"], table)
    largest = max(numeric)[1]
    early, late = in_fresh_process(many_calls, largest)
    given, result, working = in_fresh_process(big_batch, largest)
    print_table(
        [f"the largest model, {largest.name}", "MB"],
        [
            [f"resident after {CALLS // 100:,} calls and after {CALLS:,}", f"{early:.1f}, {late:.1f}"],
            [
                f"a batch of {BIG_BATCH:,} rows, beyond its input ({given:.0f}) and result ({result:.0f})",
                f"{working:.1f}",
            ],
        ],
    )


if __name__ == "__main__":
    import scipy.linalg  # noqa: F401  (so that its BLAS is there to be limited)
    from threadpoolctl import threadpool_limits

    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__), Path(temporary))
