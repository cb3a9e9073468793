"""Learning from raw signals, beside aeon's MiniRocket and a forest on features made by hand.

python -m benchmarks.signals WINDOWS LOGS TAKES [--seeds N] [--parts ...]

WINDOWS has .npz files with X_train, y_train, X_test and y_test, and more in wide-range/. LOGS and TAKES have the files
named below. Instructions and flash are measured on the emulated Cortex-M4F of tests/devices/setup_cortex_m.sh.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.by_hand import forest_figures
from benchmarks.common import geometric_mean, print_table
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import LABEL, with_labels
from elmedge.data.loading import bind_table, load_dataset
from elmedge.recipe import Recipe
from elmedge.training import fit, fit_model
from elmedge_exporters.lowering import lower_for_c
from tests.devices.cortex_m import exported_subject

USUAL_PARTS = ["windows", "logs", "takes"]
FEW_INSTRUCTIONS = 100_000
FUSIONS = ["Choquet", "plain mean", "weighted mean", "best member"]
LOGS = {
    "bearings": Roles(("fault",), window=1024, stride=512, series="recording"),
    "emg": Roles(("gesture",), window=32, stride=8, series="subject"),
    "turbofan": Roles(("left",), window=30, stride=1, series="column1"),
    "postures": Roles(("activity",), window=200, stride=25, series="exp", group="subject"),
    "ETTh1": Roles(("OT",), "regression", window=24, horizon=1, time="date"),
}
MOST_CYCLES_LEFT = 125
MOST_PEER_WINDOWS = 4_000
"""Beyond these, MiniRocket's 10,000 features take gigabytes."""
TILT, TEST_TILT, TURNS = 40, 30, 10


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
    with mock.patch.object(fit, "solve_readouts", wraps=fit.solve_readouts) as solve:
        model, seconds = timed(train)
    ensemble, rows, _ = solve.call_args.args
    held = np.array([candidate.held.outputs for candidate in ensemble.candidates])
    return model, seconds, held, rows.sample.targets[ensemble.held_rows]


def fusions(model, held, truth, features, score):
    """The test score under each of FUSIONS. The weights and the best member are chosen on held-out windows."""
    held, members = model.head.scores(held), model.scores(features)

    def loss(weights):
        mixed = np.tensordot(weights / weights.sum(), held, 1)
        return (-np.log((mixed * truth).sum(axis=1) + 1e-6) if model.schema.classes else (mixed - truth) ** 2).mean()

    weights = np.exp(minimize(lambda logs: loss(np.exp(logs)), np.zeros(len(held)), bounds=[(-9, 9)] * len(held)).x)
    best = np.argmin([loss(alone) for alone in np.eye(len(held))])
    fused = model.fusion(members), members.mean(axis=0), np.average(members, 0, weights), members[best]
    return [score(model.head(outputs)) for outputs in fused]


def accuracy_of(classes, labels):
    return lambda outputs: 100 * np.mean(np.array(classes)[outputs.argmax(axis=1)] == labels)


def on_device(model, windows):
    """Thousands of instructions for the slowest of a few windows, and kilobytes of flash."""
    with tempfile.TemporaryDirectory() as folder:
        elmedge.export(model, source := Path(folder, "model.c"))
        subject, rows = exported_subject(source), windows[:5].reshape(5, -1).astype(np.float32)
        result_type = lower_for_c(model).head.output_type
        run = subject.run(rows, model.schema.n_outputs, result_type)
        return run.instructions.max() / 1000, subject.size(libraries=True).flash / 1024


def forest(x_train, y_train, x_test, y_test, seed):
    with tempfile.TemporaryDirectory() as folder:
        accuracy, instructions, flash = forest_figures(x_train, y_train, x_test, y_test, seed, Path(folder))
    return {"forest": accuracy, "forest k instr.": instructions / 1000, "forest KB": flash / 1024}


def one_set(path, seed):
    x_train, y_train, x_test, y_test = (np.load(path)[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    peer, peer_seconds = timed(minirocket(seed).fit, x_train, y_train)
    model, seconds, *held = with_held_out(
        lambda: elmedge.ELMWindowClassifier(random_state=seed).fit(x_train, y_train).model_
    )
    small = elmedge.ELMWindowClassifier(max_instructions=FEW_INSTRUCTIONS, random_state=seed)
    small_seconds = timed(small.fit, x_train, y_train)[1]
    scores = fusions(model, *held, x_test, accuracy_of(model.schema.classes, y_test))
    return {
        **dict(zip(FUSIONS, scores, strict=True)),
        **dict(zip(("k instr.", "KB"), on_device(model, x_test), strict=True)),
        "budgeted": 100 * small.score(x_test, y_test),
        "budgeted k instr.": on_device(small.model_, x_test)[0],
        "MiniRocket": 100 * peer.score(x_test, y_test),
        **forest(x_train, y_train, x_test, y_test, seed),
        "fit s": seconds,
        "budgeted fit s": small_seconds,
        "MiniRocket fit s": peer_seconds,
    }


def windows_table(folder, seeds):
    def means(paths):
        return pd.DataFrame(
            {p.stem: pd.DataFrame([one_set(p, seed) for seed in seeds]).mean() for p in sorted(paths)}
        ).T

    table, wide = means(folder.glob("*.npz")), means(folder.glob("wide-range/*.npz"))
    rows = [*table.iterrows(), ("mean", table.mean()), ("median", table.median()), *wide.iterrows()]
    print_table(["set", *table], [[name, *(f"{value:.2f}" for value in row)] for name, row in rows])
    for column in ("fit s", "budgeted fit s"):
        ratios = table[column] / table["MiniRocket fit s"]
        print(
            f"{column} over MiniRocket's: {geometric_mean(ratios):.2f} (geometric mean), {ratios.max():.2f} at worst."
        )
    print()


def read_log(path, roles, **options):
    with open_table([str(path)], ReadOptions(**options)) as table:
        return load_dataset(with_labels(table, roles.targets[0]), roles)[0]


def read_for_model(path, schema, **options):
    """Features and targets."""
    with open_table([str(path)], ReadOptions(**options)) as table:
        blocks = list(bind_table(with_labels(table, schema.targets[0]), schema).datasets())
    return [np.concatenate([getattr(block, key) for block in blocks]) for key in ("features", "targets")]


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


def split_log(folder, name, scratch):
    """Training windows, and the test's features and targets."""
    if name == "turbofan":
        train, features, truth = turbofan(folder, scratch)
        return train, features, truth[:, None]
    if name == "ETTh1":  # The first 70% train, and every later row is forecast.
        log = pd.read_csv(folder / "ETTh1.csv.gz")
        parts = log[: len(log) * 7 // 10], log[len(log) * 7 // 10 - LOGS[name].window :]
    else:
        parts = [pd.read_csv(folder / f"{name}-{part}.csv.gz") for part in ("train", "test")]
    if name == "postures":  # The six activities, without the transitions between them.
        parts = [
            log.assign(activity=log["activity"].mask(log["activity"].str.contains("_TO_", na=False))) for log in parts
        ]
    for log, file in zip(parts, ("train.csv", "test.csv"), strict=True):
        log.to_csv(scratch / file, index=False)
    train = read_log(scratch / "train.csv", LOGS[name])
    return train, *read_for_model(scratch / "test.csv", train.schema)


def one_log(train, features, truth, seed):
    def rmse(outputs):
        return np.sqrt(np.mean((outputs - truth) ** 2))

    classes = train.schema.task == "classification"
    model, seconds, *held = with_held_out(lambda: fit_model(train, Recipe(seed=seed)))
    scores = fusions(model, *held, features, accuracy_of(range(train.schema.n_outputs), truth) if classes else rmse)
    figures = dict(zip([*FUSIONS, "k instr.", "KB"], [*scores, *on_device(model, features)], strict=True))
    figures |= {"validation": model.training["validation"]["score"] * (100 if classes else 1), "fit s": seconds}
    if train.schema.window.horizon:
        figures["last value"] = rmse(features[:, -1:, -1])
    if classes:
        figures |= forest(train.features, train.targets, features, truth, seed)
    if classes and len(train) <= MOST_PEER_WINDOWS:
        peer, figures["MiniRocket fit s"] = timed(minirocket(seed).fit, train.features, train.targets)
        figures["MiniRocket"] = 100 * peer.score(features.astype(np.float32), truth)
    return figures


def print_means(title, runs):
    table = pd.DataFrame([pd.DataFrame(figures).mean().to_dict() for figures in runs.values()], index=list(runs))
    print_table([title, *table], [[name, *(f"{value:.4g}" for value in row)] for name, row in table.iterrows()])


def logs_table(folder, seeds):
    runs = {}
    for name in LOGS:
        with tempfile.TemporaryDirectory() as scratch:
            split = split_log(folder, name, Path(scratch))
        runs[name] = [one_log(*split, seed) for seed in seeds]
    print("Accuracy in percent, or for turbofan and ETTh1 the RMSE.\n")
    print_means("log", runs)


def tilted_figures(train, features, truth, seed):
    """Trained without and with --tilt, and tested as recorded and with each take turned about several random axes."""
    features, truth = np.tile(features, (TURNS, 1, 1)), np.tile(truth, TURNS)
    axes = np.random.default_rng(seed).standard_normal((len(features), 3))
    turns = Rotation.from_rotvec(TEST_TILT * axes / np.linalg.norm(axes, axis=1, keepdims=True), degrees=True)
    turned = np.concatenate([turns.as_matrix() @ triple for triple in np.split(features, 2, axis=1)], axis=1)
    plain, tilted = (fit_model(train, Recipe(seed=seed, tilt=tilt)) for tilt in (None, TILT))
    score = accuracy_of(range(train.schema.n_outputs), truth)
    return {
        "turned": score(plain(turned)),
        "--tilt": score(tilted(features)),
        "--tilt, turned": score(tilted(turned)),
    }


def takes_table(folder, seeds):
    export = folder / "xiao-export.zip"
    train = read_log(export, Roles((LABEL,), window=208))
    runs = {"xiao": [one_log(train, *read_for_model(export, train.schema, part="testing"), seed) for seed in seeds]}
    takes = read_log(folder / "nano" / "*.csv", Roles((LABEL,), window="auto"), label_from="file")
    places = pd.Series(takes.targets).groupby(takes.targets)
    early = (places.cumcount() < places.transform("size") * 7 // 10).to_numpy()
    split = takes.take(early), takes.features[~early], takes.targets[~early]
    runs["nano"] = [one_log(*split, seed) | tilted_figures(*split, seed) for seed in seeds]
    print_means("takes", runs)


def onnx_memory(seed):
    """Megabytes that plain onnxruntime takes for each 3 x 128 window of a batch of 500."""
    program = (
        "import re, sys, numpy as np, onnxruntime as ort\n"
        "peak = lambda: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) / 1024\n"
        "session, windows = ort.InferenceSession(sys.argv[1]), np.ones((500, 3, 128), np.float32)\n"
        "before = peak(); session.run(None, {'features': windows}); print((peak() - before) / 500)"
    )
    rng = np.random.default_rng(seed)
    windows, labels = rng.normal(size=(60, 3, 128)), np.arange(60) % 3
    windows += 0.3 * np.sin(np.arange(128) * (1 + labels[:, None, None]) / 4 + rng.uniform(0, 6, (60, 3, 1)))
    for name, settings in (("default", {}), ("largest", {"max_instructions": 10**8})):
        model = elmedge.ELMWindowClassifier(random_state=seed, **settings).fit(windows, labels).model_
        with tempfile.TemporaryDirectory() as folder:
            elmedge.export(model, path := Path(folder, "m.onnx"))
            printed = subprocess.run([sys.executable, "-c", program, path], check=True, capture_output=True, text=True)
        nodes = [f"{len(member.layer)} {member.layer.kind}" for member in model.members]
        print(f"The {name} model ({', '.join(nodes)} nodes): {float(printed.stdout):.3f} MB for each window.")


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
    parser.add_argument("takes", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--parts", nargs="+", choices=[*USUAL_PARTS, "memory", "long"], default=USUAL_PARTS)
    arguments = parser.parse_args()
    if set(USUAL_PARTS) & set(arguments.parts):
        compile_minirocket()
    if "windows" in arguments.parts:
        windows_table(arguments.windows, range(arguments.seeds))
    if "logs" in arguments.parts:
        logs_table(arguments.logs, range(arguments.seeds))
    if "takes" in arguments.parts:
        takes_table(arguments.takes, range(arguments.seeds))
    if "memory" in arguments.parts:
        onnx_memory(0)
    if "long" in arguments.parts:
        long_table()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
