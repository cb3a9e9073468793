"""Budgeted models on an emulated Cortex-M4F, beside emlearn: python -m benchmarks.c_emlearn DATASETS [--chart FILE]

It needs tests/devices/setup_cortex_m.sh to have run. Everything is compiled with -O2, and flash counts the C
library's share. emlearn's models are the largest of their kind whose flash fits the same budget. Among forests of
several numbers of trees, a fifth of the training rows chooses. Accuracy is that of the C on the emulator.
Ours are given 3,000 instructions, and half of the MLP's mean. Instructions are means over the test rows.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import emlearn
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import Split, load_splits, print_table
from elmedge_exporters.writing.c_text import braced, number_literals
from elmedge_runtime.input.rows import to_features
from tests.devices.cortex_m import Subject, exported_subject

SETS = ("letter", "satimage", "spambase")
FLASH, FEW_INSTRUCTIONS = 16 * 1024, 3000
TREE_COUNTS = (1, 3, 10, 30)
# emlearn leaves scaling to its user. Its forests take int16 unless told otherwise, which makes them smallest.
EMLEARN_SUBJECT = """
#include "peer.h"
static const float center[] = {center}, scale[] = {scale};
int subject(const float *features, float *unused)
{{
    {kind} inputs[{count}];
    for (int i = 0; i < {count}; i++) inputs[i] = {convert}((features[i] - center[i]) * scale[i]);
    return peer_predict(inputs, {count});
}}
"""
INT16_STEPS = 256


def emlearn_subject(peer: MLPClassifier | RandomForestClassifier, scaler: StandardScaler, folder: Path) -> Subject:
    forest = isinstance(peer, RandomForestClassifier)
    with chdir(folder):  # emlearn builds in the working folder.
        emlearn.convert(peer).save(name="peer", file="peer.h")
    scale = (INT16_STEPS if forest else 1) / scaler.scale_
    text = EMLEARN_SUBJECT.format(
        center=braced(number_literals(scaler.mean_.astype(np.float32))),
        scale=braced(number_literals(scale.astype(np.float32))),
        count=len(scale),
        kind="int16_t" if forest else "float",
        convert="(int16_t)" if forest else "",
    )
    (folder / "subject.c").write_text(text)
    return Subject(folder / "subject.c", flags=["-O2", f"-I{emlearn.includedir}"])


def largest_fitting(build: Callable[[int], Subject], size: int, budget: int) -> int:
    """The size of model, from a first guess, at which flash is just within the budget."""
    for attempt in range(20):
        flash = build(size).size(libraries=True).flash
        if flash <= budget and (attempt >= 2 or flash > 0.95 * budget):
            return size
        size = max(2, int(0.98 * size * budget / flash))
    raise RuntimeError(f"Nothing fits in {budget} bytes.")


def mlp(x: np.ndarray, y: np.ndarray, budget: int, folder: Path) -> tuple[str, Subject]:
    scaler = StandardScaler().fit(x)

    def build(width: int, epochs: int = 1) -> Subject:
        peer = MLPClassifier((width,), max_iter=epochs, random_state=0).fit(scaler.transform(x), y)
        return emlearn_subject(peer, scaler, folder)

    width = largest_fitting(build, budget // (4 * (x.shape[1] + len(set(y)) + 1)), budget)
    return f"emlearn MLP, {width} nodes", build(width, epochs=200)


def forest(x: np.ndarray, y: np.ndarray, budget: int, folder: Path) -> tuple[str, Subject]:
    scaler = StandardScaler().fit(x)
    x = np.trunc(INT16_STEPS * scaler.transform(x))
    x_fit, x_held, y_fit, y_held = train_test_split(x, y, test_size=0.2, random_state=0)

    def make(trees: int, leaves: int) -> RandomForestClassifier:
        return RandomForestClassifier(trees, max_leaf_nodes=max(2, leaves // trees), random_state=0)

    def build(trees: int, leaves: int) -> Subject:
        return emlearn_subject(make(trees, leaves).fit(x, y), scaler, folder)

    guess = budget // 12
    trees = max(TREE_COUNTS, key=lambda count: make(count, guess).fit(x_fit, y_fit).score(x_held, y_held))
    leaves = largest_fitting(partial(build, trees), guess, budget)
    return f"emlearn forest, {trees} trees", build(trees, leaves)


class Result(NamedTuple):
    data: str
    family: str
    model: str
    accuracy: float
    flash: int
    ram: int
    instructions: float


def measured(subject: Subject, rows: np.ndarray, truth: np.ndarray, n_outputs: int) -> tuple[float, int, int, float]:
    run, size = subject.run(rows, n_outputs), subject.size(libraries=True)
    return (
        100 * np.mean(run.statuses == truth),
        size.flash,
        size.data + size.zeroed + run.stack,
        run.instructions.mean(),
    )


def contest(split: Split, seeds: int, folder: Path) -> list[Result]:
    classes, y = np.unique(split.y_train, return_inverse=True)
    truth, (x_train, x_test), results = np.searchsorted(classes, split.y_test), split.peer_matrices(), []
    for peer in (mlp, forest):
        name, subject = peer(x_train, y, FLASH, folder)
        results.append(Result(split.name, *name.split(", "), *measured(subject, x_test, truth, 1)))
    for limit in (FEW_INSTRUCTIONS, int(results[0].instructions / 2)):
        for seed in range(seeds):
            estimator = elmedge.ELMEnsembleClassifier(max_flash=FLASH, max_instructions=limit, random_state=seed)
            model = estimator.fit(split.x_train, split.y_train).model_
            report = elmedge.export(model, folder / "pump.c")
            rows = to_features(model.schema, split.x_test).astype(report.input_type)
            members = " and ".join(f"{member.layer.kind} {len(member.layer)}" for member in model.members)
            figures = measured(exported_subject(folder / "pump.c"), rows, truth, len(classes))
            results.append(
                Result(split.name, "elmedge", f"at most {limit:,}: {members}, {report.arithmetic}", *figures)
            )
    return results


def draw(results: list[Result], path: str) -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    styles = {"elmedge": "o-", "emlearn MLP": "s", "emlearn forest": "^"}
    for axes, data in zip(figure.subplots(1, len(SETS), sharex=True), SETS, strict=True):
        for family, style in styles.items():
            own = sorted((one.instructions, one.accuracy) for one in results if one[:2] == (data, family))
            axes.plot(*zip(*own, strict=True), style, label=family)
        axes.set(title=data, xscale="log", xlim=(400, 40_000))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="upper left")
    figure.axes[0].set_ylabel("test accuracy, %")
    figure.supxlabel("instructions for one prediction on a Cortex-M4F, in 16 KB of flash", fontsize="medium")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "elmedge"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets")
    parser.add_argument("--seeds", type=int, default=1, help="of our models")
    parser.add_argument("--chart", metavar="FILE.svg")
    options, results = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as scratch,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for split in load_splits(options.datasets, regression=False):
            if split.name in SETS:
                results += contest(split, options.seeds, Path(scratch))
    print_table(
        ["set", "model", "", "accuracy, %", "flash, KB", "RAM, B", "instructions"],
        [
            [*r[:3], f"{r.accuracy:.2f}", f"{r.flash / 1024:.1f}", f"{r.ram:,}", f"{r.instructions:,.0f}"]
            for r in results
        ],
    )
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    # Importing emlearn makes NumPy raise on every underflow.
    with threadpool_limits(1), np.errstate(all="warn", under="ignore"):
        main()
