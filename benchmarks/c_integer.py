"""What integer arithmetic saves and costs, and what 8 KB holds: python -m benchmarks.c_integer DATASETS

It needs tests/devices/setup_cortex_m.sh to have run. Both arithmetics get the same default model, with int8 weights.
Instructions are means over a few test rows. Accuracy is that of the reference, which the C matches bit for bit.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import Split, geometric_mean, load_splits, print_table
from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.model import Model
from tests.devices.cortex_m import CORES, exported_subject

ROWS = 16


def accuracy(model: Model, split: Split) -> float:
    labels = np.array(model.schema.classes)[model.head.classify(model(to_features(model.schema, split.x_test)))]
    return 100 * np.mean(labels == split.y_test)


def instructions(model: Model, split: Split, arithmetic: str) -> np.ndarray:
    """On each core."""
    with tempfile.TemporaryDirectory() as folder:
        report = elmedge.export(model, source := Path(folder, "pump.c"), weights="int8", arithmetic=arithmetic)
        rows = to_features(model.schema, split.x_test)[:ROWS].astype(report.input_type)
        runs = (exported_subject(source, core).run(rows, model.schema.n_outputs) for core in CORES)
        return np.array([run.instructions.mean() for run in runs])


def measure(split: Split, seed: int) -> list[float]:
    default, small = (
        elmedge.ELMEnsembleClassifier(max_flash=flash, random_state=seed).fit(split.x_train, split.y_train).model_
        for flash in (None, "8KB")
    )
    models = default, lower_for_c(default, arithmetic="integer").reference, small
    floats, integers = (instructions(default, split, arithmetic) for arithmetic in ("float", "integer"))
    return [*(accuracy(model, split) for model in models), *(integers / floats)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    splits = load_splits(options.datasets, regression=False)
    figures = np.array([np.mean([measure(split, seed) for seed in range(options.seeds)], axis=0) for split in splits])
    means = [*figures[:, :3].mean(axis=0), *map(geometric_mean, figures[:, 3:].T)]
    names = [*(split.name for split in splits), "mean"]
    print_table(
        ["set", "float, %", "integer, %", "in 8 KB, %", *(f"integer ÷ float, {core}" for core in CORES)],
        [[name, *(f"{x:.2f}" for x in row)] for name, row in zip(names, [*figures, means], strict=True)],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
