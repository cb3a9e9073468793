"""Learning from raw signals, beside aeon's MiniRocket: python -m benchmarks.signals WINDOWS_FOLDER LOGS_FOLDER

WINDOWS_FOLDER has .npz files with X_train, y_train, X_test and y_test. LOGS_FOLDER has the files named in LOGS.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import geometric_mean, print_table
from elmedge.data.for_training import load_dataset
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.logs.for_model import bind_table
from elmedge.methods import windows as method
from elmedge.recipe import Recipe
from elmedge.training import fit, fit_model
from elmedge_exporters.c.check import find_compiler
from elmedge_exporters.onnx.file import build_onnx
from tests.devices.cortex_m import exported_subject

SMALL = "16KB"
FUSIONS = ["Choquet", "plain mean", "weighted mean", "best member"]
LOGS = {
    "bearings": Roles(("fault",), window=1024, stride=512, series="recording"),
    "emg": Roles(("gesture",), window=32, stride=8, series="subject"),
    "turbofan": Roles(("left",), window=30, stride=1, series="column1"),
}
MOST_CYCLES_LEFT = 125
TIMED_WINDOWS = 50


def timed(call, *arguments):
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def minirocket(seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    return MiniRocketClassifier(random_state=seed, n_jobs=1)


def compile_minirocket():
    for channels in (1, 2):
        windows = np.random.default_rng(0).normal(size=(10, channels, 30)).astype(np.float32)
        minirocket(0).fit(windows, np.arange(10) % 2).predict(windows)


def with_held_out(train):
    """The model that `train` gives and its seconds; and its members' held-out outputs and their targets."""
    seen, usual = [], fit._WINDOWS

    def choose(setting):
        ensemble = method.choose_for_windows(setting)
        seen.append(
            (np.array([one.held.outputs for one in ensemble.candidates]), setting.examples.targets[ensemble.held_rows])
        )
        return ensemble

    fit._WINDOWS = usual._replace(choose=choose)
    try:
        return (*timed(train), *seen[0])
    finally:
        fit._WINDOWS = usual


def fusions(model, held, truth, features, score):
    """The test score under each of FUSIONS. The weights and the best member are chosen on held-out windows."""
    held, members = model.head.scores(held), model.scores(features)

    def loss(weights):
        mixed = np.tensordot(weights / weights.sum(), held, 1)
        return (-np.log((mixed * truth).sum(axis=1) + 1e-6) if model.schema.classes else (mixed - truth) ** 2).mean()

    weights = np.exp(minimize(lambda logs: loss(np.exp(logs)), np.zeros(len(held)), bounds=[(-9, 9)] * len(held)).x)
    best = np.argmin([loss(one) for one in np.eye(len(held))])
    fused = model.fusion(members), members.mean(axis=0), np.average(members, 0, weights), members[best]
    return [score(model.head(one)) for one in fused]


def accuracy_of(classes, labels):
    return lambda outputs: 100 * np.mean(np.array(classes)[outputs.argmax(axis=1)] == labels)


def fastest(call):
    return min(timed(call)[1] for _ in range(5))


def on_devices(model, windows):
    """Seconds for a window in C on this machine; and instructions and bytes of RAM on a Cortex-M4F."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "model.c"), Path(folder, "model.so")
        elmedge.export(model, source)
        subprocess.run([*find_compiler(), "-O2", "-shared", "-fPIC", source, "-lm", "-o", library], check=True)
        predict, results = ctypes.CDLL(str(library)).model_predict, (ctypes.c_float * model.schema.n_outputs)()
        flat = np.ascontiguousarray(windows, np.float32).reshape(len(windows), -1)
        rows = [np.ctypeslib.as_ctypes(row) for row in flat]
        assert [predict(row, results) for row in rows] == model(windows).argmax(axis=1).tolist()
        board = exported_subject(source).run(flat[:3], model.schema.n_outputs)
        # The caller's window, or a stream's ring, counts as RAM beside the stack.
        ram = board.stack + flat[0].nbytes
        return fastest(lambda: [predict(row, results) for row in rows]) / len(rows), board.instructions.max(), ram


def one_set(path, seed):
    x_train, y_train, x_test, y_test = (np.load(path)[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    peer, peer_seconds = timed(minirocket(seed).fit, x_train, y_train)
    model, seconds, *held = with_held_out(
        lambda: elmedge.ELMWindowClassifier(random_state=seed).fit(x_train, y_train).model_
    )
    small, small_seconds = timed(elmedge.ELMWindowClassifier(max_size=SMALL, random_state=seed).fit, x_train, y_train)
    some = x_test[:TIMED_WINDOWS]
    c_seconds, instructions, ram = on_devices(small.model_, some)
    scores = fusions(model, *held, x_test, accuracy_of(model.schema.classes, y_test))
    return dict(zip(FUSIONS, scores, strict=True)) | {
        SMALL: 100 * small.score(x_test, y_test),
        "MiniRocket": 100 * peer.score(x_test, y_test),
        "ONNX KB": len(build_onnx(model)) / 1024,
        "fit s": seconds,
        f"{SMALL} fit s": small_seconds,
        "MiniRocket fit s": peer_seconds,
        "C speed-up": fastest(lambda: peer.predict(some)) / len(some) / c_seconds,
        "M4F k instr.": instructions / 1000,
        "RAM − 2 windows, B": ram - 2 * 4 * some[0].size,
    }


def windows_table(folder, seeds):
    runs = {path.stem: pd.DataFrame([one_set(path, seed) for seed in seeds]) for path in sorted(folder.glob("*.npz"))}
    table = pd.DataFrame({name: run.mean() for name, run in runs.items()}).T
    rows = [*table.iterrows(), ("mean", table.mean())]
    print_table(["set", *table], [[name, *(f"{value:.2f}" for value in row)] for name, row in rows])
    ratios = table["fit s"] / table["MiniRocket fit s"]
    print(f"Median ONNX file: {table['ONNX KB'].median():.1f} KB.")
    print(
        f"Training time over MiniRocket's: {geometric_mean(ratios):.2f} (geometric mean), {ratios.max():.2f} at worst."
    )
    print(f"At {SMALL}, C against MiniRocket in batches: {geometric_mean(table['C speed-up']):.1f} times as fast.\n")


def read_log(path, roles):
    with open_table([str(path)], ReadOptions()) as table:
        return load_dataset(table, roles)[0]


def turbofan(folder, scratch):
    """Training windows, with the cycles left as their target; and each test engine's last window."""
    train, test = (
        pd.read_csv(folder / f"turbofan-{part}.txt.gz", sep=r"\s+", header=None) for part in ("train", "test")
    )
    left = (train.groupby(0)[1].transform("max") - train[1]).clip(upper=MOST_CYCLES_LEFT)
    train, test = (frame.rename(columns=lambda i: f"column{i + 1}") for frame in (train, test))
    train.assign(left=left).to_csv(scratch / "turbofan.csv", index=False)
    windows = read_log(scratch / "turbofan.csv", LOGS["turbofan"])
    last = [engine[list(windows.schema.names)].to_numpy()[-30:].T for _, engine in test.groupby("column1")]
    return windows, np.array(last), np.loadtxt(folder / "turbofan-rul.txt.gz").clip(max=MOST_CYCLES_LEFT)


def one_log(folder, name, seed):
    peer_score = peer_seconds = np.nan
    if name == "turbofan":
        with tempfile.TemporaryDirectory() as scratch:
            train, features, truth = turbofan(folder, Path(scratch))

        def score(outputs):
            return np.sqrt(np.mean((outputs[:, 0] - truth) ** 2))
    else:
        train = read_log(folder / f"{name}-train.csv.gz", LOGS[name])
        with open_table([str(folder / f"{name}-test.csv.gz")], ReadOptions()) as table:
            blocks = list(bind_table(table, train.schema).datasets())
        features, truth = (np.concatenate([getattr(block, key) for block in blocks]) for key in ("features", "targets"))
        score = accuracy_of(range(train.schema.n_outputs), truth)
        peer, peer_seconds = timed(minirocket(seed).fit, train.features, train.targets)
        peer_score = 100 * peer.score(features.astype(np.float32), truth)
    model, seconds, *held = with_held_out(lambda: fit_model(train, Recipe(seed=seed)))
    validation = model.training["validation"]["score"] * (100 if model.schema.classes else 1)
    return [*fusions(model, *held, features, score), validation, peer_score, seconds, peer_seconds]


def logs_table(folder, seeds):
    rows = [[name, *np.mean([one_log(folder, name, seed) for seed in seeds], axis=0).round(2)] for name in LOGS]
    print("Accuracy in percent, or for turbofan the RMSE.\n")
    print_table(["log", *FUSIONS, "validation", "MiniRocket", "fit s", "MiniRocket fit s"], rows)


def long_log(rows, folder):
    """Seconds and peak megabytes of `elmedge train` on a simulated log of 6 channels."""
    import pyarrow as pa
    from pyarrow import csv

    rng, path = np.random.default_rng(0), folder / "long.csv"
    state = np.arange(rows) // 5_000 % 4
    wave = np.sin(np.arange(rows) * 0.1 * (1 + 0.1 * state))
    channels = {f"x{i}": (wave * (1 + 0.1 * i * state) + 3 * rng.standard_normal(rows)).round(3) for i in range(6)}
    csv.write_csv(pa.table({**channels, "run": np.arange(rows) // 50_000, "state": state}), path)
    arguments = [
        "train",
        str(path),
        "--target",
        "state",
        "--window",
        "128",
        "--series",
        "run",
        "-o",
        str(folder / "m.elm"),
    ]
    # The child reads its own peak from /proc, since getrusage would count the memory of this process at the fork.
    peak = r"re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1]"
    report = f"atexit.register(lambda: print(time.process_time(), {peak}))"
    program = f"import atexit, re, time; {report}; from elmedge.cli import main; main()"
    printed = subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True, text=True)
    seconds, kilobytes = printed.stdout.splitlines()[-1].split()
    return float(seconds), int(kilobytes) / 1024


def long_table():
    with tempfile.TemporaryDirectory() as folder:
        runs = {rows: long_log(rows, Path(folder)) for rows in (500_000, 5_000_000)}
    print_table(
        ["rows", "seconds", "peak MB"], [[f"{rows:,}", f"{s:.1f}", f"{mb:.0f}"] for rows, (s, mb) in runs.items()]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windows", type=Path)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--parts", nargs="+", choices=["windows", "logs", "long"], default=["windows", "logs"])
    arguments = parser.parse_args()
    if {"windows", "logs"} & set(arguments.parts):
        compile_minirocket()
    if "windows" in arguments.parts:
        windows_table(arguments.windows, range(arguments.seeds))
    if "logs" in arguments.parts:
        logs_table(arguments.logs, range(arguments.seeds))
    if "long" in arguments.parts:
        long_table()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
