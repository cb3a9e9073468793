"""Several methods on the same splits of one table: their scores, their costs, and which differences are real."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr

from elmedge.dataset import Dataset
from elmedge.evaluation import new_scores
from elmedge.evaluation.clips import ByClip
from elmedge.evaluation.contenders import TITLES, Fitted, FittedElm, fit_contender
from elmedge.evaluation.scores import METRICS, Metric, Questions, Scores
from elmedge.recipe import Progress, Recipe, no_progress
from elmedge.tasks.classes import rare_class
from elmedge.validation.splits import describe_splits, make_splits
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, Schema, listed
from elmedge_runtime.serve.session import INPUT, open_session

_PUBLISHED_PAIRS = (("fi-elm", "mv-elm"), ("fi-elm", "elm"))
_OF_ONE_CLASS = ("recall", "precision", "average_precision")
_TIMED_ROWS, _TIMED_ROUNDS = 32, 20
LEVEL = 0.05


@dataclass(frozen=True)
class PairedTest:
    difference: float
    t: float | None
    """None where it would be infinite: every split gave the same difference, and that was not 0."""
    p: float


def corrected_t_test(differences: Floats, held_over_train: float) -> PairedTest:
    """Nadeau and Bengio's two-sided test, on differences [J] of two methods' scores over J ≥ 2 splits.

    t = mean / √((1/J + held rows / training rows)·variance), with J - 1 degrees of freedom. The second term
    allows for the splits' overlap, without which more splits would make any difference significant.
    """
    mean = float(differences.mean())
    error = math.sqrt((1 / len(differences) + held_over_train) * differences.var(ddof=1))
    if error == 0:
        return PairedTest(mean, None, 0.0) if mean else PairedTest(0.0, 0.0, 1.0)
    return PairedTest(mean, mean / error, float(2 * stdtr(len(differences) - 1, -abs(mean / error))))


@dataclass
class Entry:
    """One method's record. Size, latency and `model` are of the fit on all rows if there is a test file, and
    otherwise of the first split's."""

    held: Scores
    """Over the held-out rows of all splits."""
    scores: list[float] = field(default_factory=list)
    """Each split's, by the comparison's metric."""
    seconds: list[float] = field(default_factory=list)
    test: Scores | None = None
    test_score: float | None = None
    onnx_bytes: int | None = None
    latency_us: float | None = None
    model: Model | None = None

    def summary(self) -> dict[str, Any]:
        held = self.held.summary()
        return {
            "mean": float(np.mean(self.scores)),
            "std": float(np.std(self.scores, ddof=1)),
            "scores": self.scores,
            "log_loss": held.get("log_loss"),
            "watched": held.get("watched"),
            **{name: held[name] for name in ("average_precision", "recall", "false_alarm_rate") if "faults" in held},
            "test_score": self.test_score,
            "fit_seconds": float(np.mean(self.seconds)),
            "onnx_bytes": self.onnx_bytes,
            "latency_us": self.latency_us,
        }


@dataclass
class Comparison:
    schema: Schema
    rows: int
    how: str
    held_over_train: float
    entries: dict[str, Entry]
    metric: Metric
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each method that could not be fitted to these rows could not."""

    @property
    def leader(self) -> str:
        """The method that the others are tested against."""
        return next(method for method in ("auto", "fi-elm", *self.entries) if method in self.entries)

    def tests(self) -> dict[tuple[str, str], PairedTest]:
        """The leader against each other method, and the published experiment's pairs."""
        pairs = [(self.leader, method) for method in self.entries if method != self.leader]
        pairs += [pair for pair in _PUBLISHED_PAIRS if set(pair) <= set(self.entries)]
        return {
            (a, b): corrected_t_test(np.subtract(self.entries[a].scores, self.entries[b].scores), self.held_over_train)
            for a, b in pairs
        }

    def summary(self) -> dict[str, Any]:
        return {
            "task": self.schema.task,
            "metric": self.metric.name,
            "rows": self.rows,
            "splits": self.how,
            "held_over_train": self.held_over_train,
            "methods": [{"method": method, **entry.summary()} for method, entry in self.entries.items()],
            "tests": [{"method": a, "against": b, **asdict(test)} for (a, b), test in self.tests().items()],
            "left_out": self.left_out,
        }


def compare(
    data: Dataset,
    methods: Sequence[str],
    recipe: Recipe,
    n_splits: int,
    test: Sequence[Dataset] = (),
    progress: Progress = no_progress,
    metric: str | None = None,
    positive: Label | None = None,
    faults: Sequence[Dataset] = (),
) -> Comparison:
    """Fit every method on every split, and then on all the rows if there are blocks of `test` rows.

    Detectors learn from healthy rows alone, so all of their `faults` join each split's held-out rows.
    """
    if data.schema.classes and len(np.unique(data.targets)) < 2:
        raise DataError(f"Every row of {data.schema.targets[0]!r} has the same class, so there is nothing to compare.")
    splits = make_splits(data, n_splits, recipe.seed)
    ratio = sum(len(split.held) for split in splits) / sum(len(split.train) for split in splits)
    spreads, rounds = data.targets.std(axis=0) + (np.ptp(data.targets, axis=0) == 0), len(splits) + bool(test)
    if positive is None and data.schema.classes:
        counts = np.bincount(data.targets)
        # A metric of one class is of the less common, where none is named.
        index = int(counts.argmin()) if metric in _OF_ONE_CLASS else rare_class(counts)
        positive = None if index is None else data.schema.classes[index]
    blank = partial(new_scores, data.schema, Questions(positive=positive))
    entries = {method: Entry(blank()) for method in TITLES if method in methods}
    usual = blank().metric
    chosen = usual if metric in (None, "rmse") and not data.schema.classes else METRICS[metric or usual.name]
    result = Comparison(data.schema, len(data), describe_splits(data, splits), ratio, entries, chosen)

    def figure(scores: Scores, where: str) -> float:
        figures = {name: value for name, value in scores.figures(spreads).items() if value is not None}
        if chosen.name not in figures:
            raise DataError(
                f"The {chosen.title} cannot be measured on {where}. Give --metric one of {listed(list(figures))}."
            )
        return figures[chosen.name]

    def fit_each(rows: Dataset, index: int, step: str, seed: int) -> Iterator[tuple[str, Fitted]]:
        fits: dict[str, Fitted] = {}
        for position, method in enumerate(list(entries)):
            progress(f"{step}: {TITLES[method]}", (index + position / len(methods)) / rounds)
            try:
                fits[method] = fit_contender(method, rows, replace(recipe, seed=seed), fits)
            except DataError as error:
                del entries[method]
                result.left_out[method] = f"On {step}: {error}"
                if not entries:
                    raise DataError(f"No method could be fitted. {result.left_out[method]}") from None
            else:
                yield method, fits[method]

    measured: dict[str, Fitted] = {}
    for i, split in enumerate(splits):
        held = [data.take(split.held), *faults]
        for method, fitted in fit_each(data.take(split.train), i, f"split {i + 1} of {len(splits)}", recipe.seed + i):
            scores, entry = blank(), entries[method]
            for block in held:
                scores.add(block, outputs := fitted(block.features))
                entry.held.add(block, outputs)
            entry.scores.append(figure(scores, f"the rows that split {i + 1} holds out"))
            entry.seconds.append(fitted.seconds)
            measured.setdefault(method, fitted)
    if test:
        for method, fitted in fit_each(data, len(splits), "all rows", recipe.seed):
            gathered = ByClip(blank())
            for block in test:
                gathered.add(block, fitted(block.features))
            scores = gathered.finish()
            entries[method].test, entries[method].test_score = scores, figure(scores, "the test file")
            measured[method] = fitted
    progress("exporting and timing", 1.0)
    _measure_exports(entries, measured, data.features[splits[0].held[:_TIMED_ROWS]])
    return result


def _measure_exports(entries: dict[str, Entry], fits: dict[str, Fitted], features: Floats) -> None:
    """The files take turns and each keeps its best, so that a busy moment does not fall on one alone."""
    runners = []
    for method, entry in entries.items():
        fitted = fits[method]
        entry.model = fitted.model if isinstance(fitted, FittedElm) else None
        if content := fitted.onnx():
            entry.onnx_bytes = len(content)
            runners.append((entry, open_session(content), [{INPUT: row[None]} for row in fitted.onnx_input(features)]))
    for _ in range(_TIMED_ROUNDS):
        for entry, session, feeds in runners:
            start = time.perf_counter()
            for feed in feeds:
                session.run(None, feed)
            entry.latency_us = min(entry.latency_us or math.inf, 1e6 * (time.perf_counter() - start) / len(feeds))
