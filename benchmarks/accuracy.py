"""The default model beside LightGBM, a random forest and an MLP: accuracy, log-loss, fit time and ONNX size.

Usage: python -m benchmarks.accuracy DATASETS [SEEDS]
"""

import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import ttest_rel
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, root_mean_squared_error

import elmedge
from benchmarks.common import PEERS, Split, geometric_mean, load_splits, make_peer, peer_onnx, print_table

AUTO, PLAIN_MEAN, SMALL, UPDATABLE = "auto", "plain mean", "32KB", "updatable"
OURS = {AUTO: {}, SMALL: {"max_size": "32KB"}, UPDATABLE: {"updatable": True}}


@dataclass(frozen=True)
class Result:
    score: float
    log_loss: float
    seconds: float
    kilobytes: float
    members: int = 0
    nodes: int = 0


def scores(fitted: Any, x: Any, split: Split) -> tuple[float, float]:
    if split.regression:
        return root_mean_squared_error(split.y_test, fitted.predict(x)), np.nan
    loss = log_loss(split.y_test, fitted.predict_proba(x), labels=fitted.classes_)
    return 100 * fitted.score(x, split.y_test), loss


def timed_fit(estimator: Any, x: Any, y: Any) -> float:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(x, y)
    return time.perf_counter() - start


def contenders(split: Split, seed: int, scratch: Path) -> Iterator[tuple[str, Result]]:
    for name, settings in OURS.items():
        kind = elmedge.ELMEnsembleRegressor if split.regression else elmedge.ELMEnsembleClassifier
        ours = kind(random_state=seed, **settings)
        seconds, model = timed_fit(ours, split.x_train, split.y_train), ours.model_
        shape = len(model.members), sum(len(member.layer) for member in model.members)
        result = Result(*scores(ours, split.x_test, split), seconds, elmedge.export(ours, scratch).size / 1024, *shape)
        yield name, result
        if name == AUTO:
            ours.model_ = replace(model, fusion=replace(model.fusion, kind="mean"))
            yield PLAIN_MEAN, Result(*scores(ours, split.x_test, split), seconds, result.kilobytes)
    x_train, x_test = split.peer_matrices()
    for name in PEERS:
        peer = make_peer(name, split.regression, seed)
        seconds = timed_fit(peer, x_train, split.y_train)
        # A forest takes minutes to convert, and its size hardly depends on the seed.
        size = len(peer_onnx(name, peer, x_train.shape[1])) / 1024 if seed == 0 else np.nan
        yield name, Result(*scores(peer, x_test, split), seconds, size)


class Results:
    def __init__(self, splits: list[Split], seeds: int) -> None:
        self.names = [split.name for split in splits]
        self._runs: dict[tuple[str, str], list[Result]] = defaultdict(list)
        with tempfile.TemporaryDirectory() as folder:
            for split in splits:
                for seed in range(seeds):
                    for contender, result in contenders(split, seed, Path(folder, "model.onnx")):
                        self._runs[contender, split.name].append(result)

    def __call__(self, contender: str, field: str) -> np.ndarray:
        """One figure for each set: the mean over seeds."""
        return np.array([np.nanmean([getattr(r, field) for r in self._runs[contender, name]]) for name in self.names])

    def print(self, columns: list[tuple[str, str, str]], summary: str, summarise: Any) -> None:
        values = [self(contender, field) for contender, field, _ in columns]
        rows = [*zip(self.names, *values, strict=True), (f"**{summary}**", *map(summarise, values))]
        header = [contender if field == columns[0][1] else f"{contender}: {field}" for contender, field, _ in columns]
        formats = [form for *_, form in columns]
        print_table(["set", *header], [[name, *map(format, row, formats)] for name, *row in rows])


def main(folder: str, seeds: str = "3") -> None:
    everyone, everything = (AUTO, *PEERS), (AUTO, *PEERS, PLAIN_MEAN, SMALL, UPDATABLE)
    results = Results(load_splits(folder, regression=False), int(seeds))
    print("Accuracy, %\n")
    results.print([(name, "score", ".2f") for name in everything], "mean", np.mean)
    print("Log-loss\n")
    results.print([(name, "log_loss", ".3f") for name in everything], "mean", np.mean)
    print("ONNX size, KB\n")
    shape = [(AUTO, "members", ".1f"), (AUTO, "nodes", ",.0f")]
    results.print([(name, "kilobytes", ",.0f") for name in (*everyone, SMALL)] + shape, "median", np.median)
    print("Fit time, s\n")
    results.print([(name, "seconds", ".2f") for name in everyone], "total", np.sum)
    gaps = results(AUTO, "score") - results("LightGBM", "score")
    print(f"Worst set against LightGBM: {results.names[gaps.argmin()]}, {gaps.min():+.2f} points")
    print(f"Fit time ÷ LightGBM's: {results(AUTO, 'seconds').sum() / results('LightGBM', 'seconds').sum():.2f}")
    for other in ("LightGBM", "random forest", PLAIN_MEAN):
        p = [ttest_rel(results(AUTO, field), results(other, field)).pvalue for field in ("score", "log_loss")]
        print(f"Paired t-test over the sets against {other}: accuracy p = {p[0]:.2f}, log-loss p = {p[1]:.2f}")

    results = Results(load_splits(folder, regression=True), int(seeds))
    print("\nRMSE\n")
    results.print([(name, "score", ".2f") for name in everything], "geometric mean", geometric_mean)
    print(f"RMSE ÷ LightGBM's: {geometric_mean(results(AUTO, 'score') / results('LightGBM', 'score')):.3f}\n")
    results.print([(name, "seconds", ".2f") for name in everyone], "total", np.sum)


if __name__ == "__main__":
    main(*sys.argv[1:])
