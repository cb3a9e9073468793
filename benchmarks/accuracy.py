"""The default model beside boosted trees: error, accuracy, ONNX size, fit time, and what the fusion gains.

Usage: python -m benchmarks.accuracy FOLDER [--seeds 3] [--peers LightGBM CatBoost] [--variants]

Error is log-loss for classes and RMSE for amounts. Times are CPU seconds, so run it on one thread.
"""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import ttest_rel
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import PEERS, Split, geometric_mean, load_splits, make_peer, peer_onnx, print_table
from elmedge.dataset import Examples
from elmedge.recipe import Recipe
from elmedge.tasks import OBJECTIVES
from elmedge.tasks.objective import HeldOutputs, Objective
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Model

AUTO, BASE = "auto", "LightGBM"
VARIANTS: dict[str, dict[str, Any]] = {"32KB": {"max_size": "32KB"}, "updatable": {"updatable": True}}
FUSIONS = ("plain mean", "weighted mean", "best member")


@dataclass(frozen=True)
class Result:
    error: float
    accuracy: float
    seconds: float = np.nan
    kilobytes: float = np.nan
    members: str = ""


def scores(fitted: Any, x: Any, split: Split) -> tuple[float, float]:
    if split.regression:
        return root_mean_squared_error(split.y_test, fitted.predict(x)), np.nan
    probabilities = fitted.predict_proba(x)
    right = fitted.classes_[probabilities.argmax(axis=1)] == split.y_test
    return log_loss(split.y_test, probabilities, labels=fitted.classes_), 100 * right.mean()


def timed_fit(estimator: Any, x: Any, y: Any) -> float:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(x, y)
    return time.process_time() - start


def other_fusions(
    model: Model, objective: Objective, members: Sequence[HeldOutputs], held: Examples, recipe: Recipe
) -> list[Model]:
    """The same members under each of FUSIONS, fitted and calibrated on the same held-out training rows."""
    if len(members) == 1:
        return [model] * len(FUSIONS)

    def fused(which: Sequence[int], weights: Any) -> Model:
        fusion = Fusion("choquet", tuple(weights)) if len(which) > 1 else Fusion()
        head = objective.fit_head([members[i] for i in which], fusion, held, recipe)
        return replace(model, members=tuple(model.members[i] for i in which), fusion=fusion, head=head)

    outputs = np.array([member.outputs / member.temperature for member in members], float)

    def loss(point: Any) -> float:
        if not model.schema.classes:
            return float(np.log(held.squared_error(np.tensordot(softmax(point), outputs, 1))))
        own = softmax(point) @ (softmax(outputs, axis=2) * held.targets).sum(axis=2)
        return float(np.log(np.average(-np.log(own + 1e-12), weights=held.weights) + 1e-12))

    everyone, even = range(len(members)), np.zeros(len(members))
    best = min(everyone, key=lambda i: members[i].loss)
    return [fused(everyone, softmax(even)), fused(everyone, softmax(minimize(loss, even).x)), fused([best], [1.0])]


def contenders(split: Split, seed: int, peers: Sequence[str], variants: Sequence[str]) -> Iterator[tuple[str, Result]]:
    estimator = elmedge.ELMEnsembleRegressor if split.regression else elmedge.ELMEnsembleClassifier
    objective = OBJECTIVES["regression" if split.regression else "classification"]
    for name in (AUTO, *variants):
        ours = estimator(random_state=seed, **VARIANTS.get(name, {}))
        # A model does not keep its held-out outputs, so they are noted on their way to the fusion.
        with patch.object(objective, "fuse", autospec=True, side_effect=objective.fuse) as fuse:
            seconds, model = timed_fit(ours, split.x_train, split.y_train), ours.model_
        kinds = "+".join(member["kind"] for member in model.training["members"])
        yield name, Result(*scores(ours, split.x_test, split), seconds, len(build_onnx(model)) / 1024, kinds)
        if name == AUTO:
            for fusion, ours.model_ in zip(FUSIONS, other_fusions(model, *fuse.call_args.args), strict=True):
                yield fusion, Result(*scores(ours, split.x_test, split))
    x_train, x_test = split.peer_matrices()
    for name in peers:
        peer = make_peer(name, split.regression, seed)
        seconds = timed_fit(peer, x_train, split.y_train)
        # A forest takes minutes to convert, and its size hardly depends on the seed.
        converted = variants and seed == 0 and name in PEERS
        size = len(peer_onnx(name, peer, x_train.shape[1])) / 1024 if converted else np.nan
        yield name, Result(*scores(peer, x_test, split), seconds, size)


class Results:
    def __init__(self, splits: list[Split], seeds: int, peers: Sequence[str], variants: Sequence[str]) -> None:
        self.splits = splits
        self.runs: dict[tuple[str, str], list[Result]] = defaultdict(list)
        for split in splits:
            for seed in range(seeds):
                for contender, result in contenders(split, seed, peers, variants):
                    self.runs[contender, split.name].append(result)

    def __call__(self, contender: str, field: str) -> np.ndarray:
        """One figure for each set: the mean over seeds."""
        figures = ([getattr(run, field) for run in self.runs[contender, split.name]] for split in self.splits)
        return np.array([np.nanmean(values) if np.isfinite(values).any() else np.nan for values in figures])

    def print(
        self, title: str, columns: dict[str, np.ndarray], form: str, summary: str, summarise: Callable[..., Any]
    ) -> None:
        """Sets that have no such figure are left out."""
        table = np.column_stack(list(columns.values()))
        known = ~np.isnan(table[:, 0])
        if known.any():
            rows = [(split.name, row) for split, row, kept in zip(self.splits, table, known, strict=True) if kept]
            rows.append((f"**{summary}**", [summarise(column) for column in table[known].T]))
            print(f"{title}\n")
            print_table(["set", *columns], [[name, *(format(value, form) for value in row)] for name, row in rows])


def report(results: Results, peers: Sequence[str], variants: Sequence[str]) -> None:
    trained, everyone = (AUTO, *peers, *variants), (AUTO, *peers, *variants, *FUSIONS)
    classes = np.array([not split.regression for split in results.splits])
    errors = {name: results(name, "error") for name in everyone}
    results.print("Accuracy, %", {name: results(name, "accuracy") for name in everyone}, ".2f", "mean", np.mean)
    results.print(
        "Log-loss", {name: np.where(classes, e, np.nan) for name, e in errors.items()}, ".4f", "mean", np.mean
    )
    amounts = {name: np.where(classes, np.nan, e) for name, e in errors.items()}
    results.print("RMSE", amounts, ".5g", "geometric mean", geometric_mean)
    ratios = {name: e / errors[BASE] for name, e in errors.items() if name != BASE}
    results.print(f"Error ÷ {BASE}'s", ratios, ".3f", "geometric mean", geometric_mean)
    sized = [name for name in trained if np.isfinite(results(name, "kilobytes")).all()]
    results.print("ONNX size, KB", {name: results(name, "kilobytes") for name in sized}, ".0f", "median", np.median)
    results.print("Fit time, s", {name: results(name, "seconds") for name in trained}, ".2f", "total", np.sum)
    print_table(
        ["set", "members"], [[s.name, ", ".join(r.members for r in results.runs[AUTO, s.name])] for s in results.splits]
    )
    for name in peers:
        print(f"Fit time ÷ {name}'s: {results(AUTO, 'seconds').sum() / results(name, 'seconds').sum():.2f}")
    for name in (*peers, *FUSIONS):
        p = ttest_rel(np.log(errors[AUTO]), np.log(errors[name])).pvalue
        print(f"Error ÷ that of {name}: {geometric_mean(errors[AUTO] / errors[name]):.3f} (paired t-test, p = {p:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=(*PEERS, "CatBoost"), default=["CatBoost"], help=f"beside {BASE}")
    parser.add_argument("--variants", action="store_true", help="also --max-size 32KB, --updatable, and peers' sizes")
    given = parser.parse_args()
    peers, variants = list(dict.fromkeys([BASE, *given.peers])), list(VARIANTS) * given.variants
    with threadpool_limits(1):
        results = Results(load_splits(given.folder), given.seeds, peers, variants)
    report(results, peers, variants)


if __name__ == "__main__":
    main()
