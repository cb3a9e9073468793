"""Reading and typing a CSV file of a million rows, beside pandas.read_csv; and reading many short recordings.

python -m benchmarks.reading [--rows N]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import print_table
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import LABEL, with_labels
from elmedge.data.loading import load_dataset


def make_tables(rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    state = {"state": rng.choice(["ok", "leak", "worn bearing"], rows)}
    sensors = {f"x{i}": rng.normal(100, 20, rows).round(2) for i in range(10)}
    counts = {f"x{i}": rng.integers(16, size=rows) for i in range(10)}
    times = pd.date_range("2024-01-01", periods=rows, freq="s")
    log = {"time": times, "site": rng.choice(["east", "north", "south"], rows)}
    log |= {name: np.where(rng.random(rows) < 0.02, np.nan, sensors[name]) for name in list(sensors)[:8]}
    return {
        "10 decimals and a class": pd.DataFrame(sensors | state),
        "10 small integers and a class": pd.DataFrame(counts | state),
        "a time, a category, 8 decimals with gaps, and a class": pd.DataFrame(log | state),
    }


def as_logged(text: str) -> dict[str, tuple[str, str]]:
    """The same rows as loggers write them, each with the separator that pandas needs."""
    header, *rows = text.replace("worn bearing", "worn").splitlines(keepends=True)
    restarts = "".join(header + "".join(rows[start : start + 50_000]) for start in range(0, len(rows), 50_000))
    plain = header + "".join(rows)
    return {
        "runs of spaces": (plain.replace(",", "   "), r"\s+"),
        "a semicolon after each line": (plain.replace("\n", ";\n"), ","),
        "the header again every 50,000 rows": (restarts, ","),
    }


def read_and_type(path: Path) -> object:
    with open_table([str(path)], ReadOptions(), ["state"]) as table:
        return load_dataset(table, Roles(("state",)))


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def read_recordings(folder: Path) -> object:
    with open_table([f"{folder}/*.csv"], ReadOptions(label_from="file")) as table:
        return load_dataset(with_labels(table, LABEL), Roles((LABEL,), window=64))


def many_files(counts: tuple[int, ...] = (300, 3_000)) -> list[tuple[str, ...]]:
    """How the time to read recordings of 200 rows, each with a clock, grows with their number."""
    rng, times = np.random.default_rng(0), []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            for i in range(count):
                take = pd.DataFrame(rng.normal(size=(200, 3)).round(3), columns=[*"xyz"])
                take.assign(timestamp=10 * take.index).to_csv(Path(folder, f"class{i % 4}.{i}.csv"), index=False)
            times.append(seconds(read_recordings, Path(folder)))
    return [(f"{n:,}", f"{taken:.2f}", f"{taken / times[0]:.1f}") for n, taken in zip(counts, times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="?", help="not used: the tables are made up")
    parser.add_argument("--rows", type=int, default=1_000_000)
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    pa.set_cpu_count(1)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        files = {
            name: (frame.to_csv(index=False), ",") for name, frame in make_tables(parser.parse_args().rows).items()
        }
        files |= {f"the first, with {name}": file for name, file in as_logged(next(iter(files.values()))[0]).items()}
        for name, (text, separator) in files.items():
            path.write_text(text)
            readers = partial(pd.read_csv, sep=separator), read_and_type
            peer, ours = np.min([[seconds(read, path) for read in readers] for _ in range(5)], axis=0)
            size = f"{path.stat().st_size / 2**20:.0f}"
            results.append((name, size, f"{peer:.2f}", f"{ours:.2f}", f"{ours / peer:.2f}"))
    print_table(("columns", "MB", "pandas.read_csv, s", "read and typed, s", "ratio"), results)
    print_table(("files", "read and cut, s", "ratio"), many_files())


if __name__ == "__main__":
    main()
