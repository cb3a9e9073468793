"""One ELM of 1,000 sigmoid nodes beside hpelm and scikit-elm, and the accumulator beside BLAS's own syrk.

Usage: python -m benchmarks.solver DATASETS/letter
"""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import hpelm
import numpy as np
import pandas as pd
import skelm
from scipy.linalg.blas import dsyrk
from sklearn.preprocessing import MinMaxScaler

from benchmarks.common import print_table
from elmedge import ELMClassifier
from elmedge.dataset import Examples
from elmedge.solvers.sums import accumulate
from elmedge_runtime.model.dense import Dense

NODES = 1000


def fastest(contenders: dict[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each contender's least time in seconds, over rounds in which they take turns."""
    times = dict.fromkeys(contenders, np.inf)
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name] = min(times[name], time.perf_counter() - start)
    return times


def fit_hpelm(x: np.ndarray, onehot: np.ndarray, C: float) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        elm = hpelm.ELM(x.shape[1], onehot.shape[1], norm=1 / C)
        elm.add_neurons(NODES, "sigm")
        elm.train(x, onehot, "c")


def compare_fits(folder: str) -> None:
    table = pd.read_csv(Path(folder, "train.csv"))
    y = pd.factorize(table.pop("target"))[0]
    x, onehot, rows = MinMaxScaler((-1, 1)).fit_transform(table), np.eye(y.max() + 1)[y], []
    for C in (1.0, 1e4):
        theirs = skelm.ELMClassifier(alpha=1 / C, n_neurons=NODES, ufunc="sigm", random_state=0)
        ours, *peers = fastest(
            {
                "elmedge": partial(ELMClassifier(NODES, C=C).fit, x, y),
                "hpelm": partial(fit_hpelm, x, onehot, C),
                "scikit-elm": partial(theirs.fit, x, y),
            }
        ).values()
        rows.append([f"{C:g}", f"{ours:.2f} s", *(f"{peer:.2f} s ({peer / ours:.2f}×)" for peer in peers)])
    print_table(["C", "elmedge", "hpelm", "scikit-elm"], rows)


def compare_with_syrk(rows: int = 32_768, inputs: int = 30) -> None:
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(rows, inputs)), np.eye(3)[rng.integers(3, size=rows)], np.ones(rows)
    parts, hidden = (rng.normal(size=(inputs, NODES)), rng.normal(size=NODES)), rng.normal(size=(rows, NODES))
    contenders = {
        name: partial(accumulate, Dense(name, *parts), Examples(x, y, weights), x.dtype) for name in ("relu", "tanh")
    }
    times = fastest({"syrk alone": partial(dsyrk, 1.0, hidden.T), **contenders}, rounds=4)
    print_table(
        ["float64, 1,000 nodes", "rows a second", "share of syrk's rate"],
        [[name, f"{rows / seconds:,.0f}", f"{times['syrk alone'] / seconds:.0%}"] for name, seconds in times.items()],
    )


if __name__ == "__main__":
    compare_fits(sys.argv[1])
    compare_with_syrk()
