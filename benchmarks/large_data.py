"""Training on streams: memory and time as rows grow, two workers against one, and accuracy on sorted files.

python -m benchmarks.large_data DATASETS_FOLDER [SET ...] [--rows N] [--only scaling|workers|sorted]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import Split, load_splits, print_table
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import load_rows
from elmedge.data.streams.cluster import local_cluster
from elmedge.recipe import Recipe
from elmedge.training import fit_stream
from elmedge_runtime import Predictor

COLUMNS, GROUP_ROWS = 30, 250_000
SOLVERS = {"ridge (--updatable)": ["--updatable"], "logistic (default)": []}
# Linux counts the parent's memory into a child's ru_maxrss, so the child reads its own peak from /proc.
TRAIN = """
import sys
from elmedge.cli import main
assert not main(sys.argv[1:], standalone_mode=False)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def write_parquet(path: Path, rows: int) -> None:
    """Four classes that depend on 30 readings through a small random network, with noise."""
    rng = np.random.default_rng(0)
    inner, outer = rng.normal(size=(COLUMNS, 12)) / 4, rng.normal(size=(12, 4))
    schema = pa.schema([*((f"x{i}", pa.float64()) for i in range(COLUMNS)), ("target", pa.int64())])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, GROUP_ROWS):
            x = rng.normal(size=(min(GROUP_ROWS, rows - start), COLUMNS)).round(3)
            labels = (np.tanh(x @ inner) @ outer + rng.normal(size=(len(x), 4)) / 4).argmax(axis=1)
            writer.write_table(pa.table([*x.T, labels], schema=schema))


def train(data: Path, flags: Sequence[str]) -> tuple[dict, float, float]:
    """Run `elmedge train` in a new process: its report, its seconds and its peak memory in MB."""
    arguments = ["train", str(data), "--target", "target", "-o", str(data.with_suffix(".elm")), "--json", *flags]
    start = time.perf_counter()
    printed = subprocess.run([sys.executable, "-c", TRAIN, *arguments], stdout=subprocess.PIPE, text=True, check=True)
    report, _, peak = printed.stdout.rstrip().rpartition("\n")
    return json.loads(report), time.perf_counter() - start, int(peak) / 1024


def scaling(folder: Path, rows: int) -> None:
    results = []
    for size in (rows // 10, rows):
        write_parquet(folder / f"{size}.parquet", size)
    for solver, flags in SOLVERS.items():
        (_, short, _), (report, long, peak) = (train(folder / f"{n}.parquet", flags) for n in (rows // 10, rows))
        nodes = sum(member["nodes"] for member in report["members"])
        results.append((solver, nodes, f"{short:.1f}", f"{long:.1f}", f"{long / short:.1f}", f"{peak:.0f}"))
    print_table(("β", "nodes", f"{rows // 10:,} rows, s", f"{rows:,} rows, s", "ratio", "peak memory, MB"), results)


def workers(folder: Path, rows: int) -> None:
    """From opening the file to the model, on a cluster that is running already."""
    path, seconds = folder / "workers.parquet", {}
    write_parquet(path, rows)
    recipes = {"ridge, one ELM of 1,000 nodes": Recipe("elm", n_hidden=1_000, C=1.0), "logistic (default)": Recipe()}
    for count in (1, 2):
        with local_cluster(count) as client:
            client.run(exec, "import elmedge.data.loading, elmedge.training")
            for name, recipe in recipes.items():
                start = time.perf_counter()
                with open_table([str(path)], ReadOptions()) as table:
                    fit_stream(load_rows(table, Roles(("target",)), 0, client=client)[0], recipe)
                seconds[name, count] = time.perf_counter() - start
    results = [
        (
            name,
            *(f"{s:.1f}" for s in (seconds[name, 1], seconds[name, 2])),
            f"{seconds[name, 1] / seconds[name, 2]:.2f}",
        )
        for name in recipes
    ]
    print_table((f"{rows:,} rows", "one worker, s", "two workers, s", "speed-up"), results)


def sorted_by_class(folder: Path, splits: Sequence[Split]) -> None:
    path, results = folder / "sorted.csv", []
    for split in splits:
        split.x_train.assign(target=split.y_train).sort_values("target", kind="stable").to_csv(path, index=False)
        for solver, flags in SOLVERS.items():
            scores = []
            for chunks in ([], ["--chunk-rows", "500"]):
                train(path, flags + chunks)
                scores.append(
                    100 * np.mean(Predictor(path.with_suffix(".elm")).run(split.x_test).labels == split.y_test)
                )
            results.append(
                (split.name, solver, f"{scores[0]:.2f}", f"{scores[1]:.2f}", f"{scores[1] - scores[0]:+.2f}")
            )
    print_table(("set", "β", "in memory, %", "streamed, %", "difference"), results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="?")
    parser.add_argument("sets", nargs="*", help="default: the two classification sets with the most rows")
    parser.add_argument("--rows", type=int, default=10_000_000, help="the workers get a fifth of this")
    parser.add_argument("--only", choices=["scaling", "workers", "sorted"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.only in (None, "scaling"):
            scaling(Path(folder), args.rows)
        if args.only in (None, "workers"):
            workers(Path(folder), args.rows // 5)
        if args.only in (None, "sorted") and args.datasets:
            splits = sorted(load_splits(args.datasets, regression=False), key=lambda split: len(split.y_train))
            sorted_by_class(Path(folder), [split for split in splits if split.name in args.sets] or splits[-2:])


if __name__ == "__main__":
    main()
