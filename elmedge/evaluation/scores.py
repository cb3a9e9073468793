"""Scores that are added up block by block, in memory that does not grow with the rows."""

from typing import Any

import numpy as np

from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import Label, Schema

_BINS = 10
_SAMPLED_ROWS = 1_500
_LEAST_PROBABILITY = np.finfo(np.float64).eps


class ClassScores:
    """Rows of a class that the model never saw count as wrong, and are left out of the log-loss."""

    def __init__(self, schema: Schema) -> None:
        self.classes = schema.classes
        self.unseen: tuple[Label, ...] = ()
        self.confusion: Ints = np.zeros((schema.n_outputs, schema.n_outputs), np.int64)
        """[true, predicted], with a further row for each unseen class."""
        self._loss = 0.0
        self._bins = np.zeros((3, _BINS))

    def add(self, rows: Dataset, probabilities: Floats) -> None:
        """Count probabilities [n, classes]. The rows' schema may have more classes, after the model's own."""
        truth, k = rows.targets, len(self.classes)
        if len(rows.schema.classes) > len(self.confusion):
            self.unseen = rows.schema.classes[k:]
            self.confusion = np.pad(self.confusion, [(0, len(rows.schema.classes) - len(self.confusion)), (0, 0)])
        predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1).astype(float)
        np.add.at(self.confusion, (truth, predicted), 1)
        known = np.flatnonzero(truth < k)
        self._loss -= float(np.log(probabilities[known, truth[known]].astype(float).clip(_LEAST_PROBABILITY, 1)).sum())
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        self._bins += [np.bincount(bins, weights, _BINS) for weights in (None, confidence, predicted == truth)]

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.rows

    @property
    def log_loss(self) -> float | None:
        return _share(self._loss, self.confusion[: len(self.classes)].sum())

    def reliability(self) -> tuple[Floats, Floats, Floats]:
        """For each occupied tenth of confidence: its rows, their mean confidence, and the share that was right."""
        rows, confidence, right = self._bins[:, self._bins[0] > 0]
        return rows, confidence / rows, right / rows

    def summary(self) -> dict[str, Any]:
        k, true_rows, predicted_rows = len(self.classes), self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return {
            "accuracy": self.accuracy,
            "log_loss": self.log_loss,
            "classes": [
                {
                    "class": label,
                    "rows": int(true_rows[i]),
                    "precision": _share(self.confusion[i, i], predicted_rows[i]),
                    "recall": _share(self.confusion[i, i], true_rows[i]),
                }
                for i, label in enumerate(self.classes)
            ],
            "unseen_classes": [
                {"class": label, "rows": int(rows)} for label, rows in zip(self.unseen, true_rows[k:], strict=True)
            ],
            "confusion_matrix": self.confusion.tolist(),
        }


class ValueScores:
    def __init__(self, schema: Schema) -> None:
        self.targets = schema.targets
        self.rows = 0
        self.sample: Floats = np.empty((0, 2, schema.n_outputs))
        """The true and predicted values of a bounded number of rows, drawn evenly from all."""
        self._lots, self._rng = np.empty(0), np.random.default_rng(0)
        self._squared, self._absolute, self._mean, self._variation = np.zeros((4, schema.n_outputs))
        self._origin = np.zeros(schema.n_outputs)

    def add(self, rows: Dataset, predictions: Floats) -> None:
        """Count predictions [n, targets]."""
        errors, before = predictions - rows.targets, self.rows
        self.rows += len(rows)
        self._squared += (errors**2).sum(axis=0)
        self._absolute += np.abs(errors).sum(axis=0)
        # Measured from the first row and merged around the means, the variation of 1.7e9 ± 10 keeps its digits,
        # and that of a constant is exactly 0.
        if not before:
            self._origin = rows.targets[0].copy()
        truth = rows.targets - self._origin
        shift = truth.mean(axis=0) - self._mean
        self._variation += len(rows) * (truth.var(axis=0) + shift**2 * before / self.rows)
        self._mean += shift * len(rows) / self.rows
        lots = np.concatenate([self._lots, self._rng.random(len(rows))])
        kept = np.argsort(lots)[:_SAMPLED_ROWS]
        self._lots = lots[kept]
        self.sample = np.concatenate([self.sample, np.stack([rows.targets, predictions], axis=1)])[kept]

    @property
    def rmse(self) -> Floats:
        """[targets]"""
        errors: Floats = np.sqrt(self._squared / self.rows)
        return errors

    def summary(self) -> dict[str, Any]:
        return {
            "targets": [
                {
                    "target": name,
                    "rmse": float(self.rmse[i]),
                    "mae": float(self._absolute[i] / self.rows),
                    "r2": _share(self._variation[i] - self._squared[i], self._variation[i]),
                }
                for i, name in enumerate(self.targets)
            ]
        }


Scores = ClassScores | ValueScores


def new_scores(schema: Schema) -> Scores:
    return ClassScores(schema) if schema.task == "classification" else ValueScores(schema)


def headline(scores: Scores, target_spreads: Floats) -> float:
    """Accuracy, or RMSE. Several targets have no common unit, so each is measured in its spread [targets]."""
    if isinstance(scores, ClassScores):
        return scores.accuracy
    errors = scores.rmse / target_spreads if len(scores.targets) > 1 else scores.rmse
    return float(np.sqrt(np.mean(errors**2)))


def headline_name(schema: Schema) -> str:
    if schema.task == "classification":
        return "accuracy"
    return "rmse" if len(schema.targets) == 1 else "scaled_rmse"


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
