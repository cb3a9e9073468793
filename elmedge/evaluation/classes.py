"""A classifier's scores."""

from typing import Any

import numpy as np

from elmedge.dataset import Dataset
from elmedge.evaluation.scores import Metric, Scores, share
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.schema import Label, Schema

_BINS = 10
_LEAST_PROBABILITY = np.finfo(np.float64).eps


class ClassScores(Scores):
    """Rows of a class that the model never saw count as wrong, and are left out of the log-loss."""

    metric = Metric("accuracy", "accuracy", True)

    def __init__(self, schema: Schema) -> None:
        self.classes = schema.classes
        self.unseen: tuple[Label, ...] = ()
        self.confusion: Ints = np.zeros((schema.n_outputs, schema.n_outputs), np.int64)
        """[true, predicted], with a further row for each unseen class."""
        self.rows, self._loss = 0, 0.0
        self._bins = np.zeros((3, _BINS))

    def add(self, rows: Dataset, probabilities: Floats) -> None:
        """Count probabilities [n, classes]. The rows' schema may have more classes, after the model's own."""
        truth, k = rows.targets, len(self.classes)
        if len(rows.schema.classes) > len(self.confusion):
            self.unseen = rows.schema.classes[k:]
            self.confusion = np.pad(self.confusion, [(0, len(rows.schema.classes) - len(self.confusion)), (0, 0)])
        predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1).astype(float)
        self.rows += len(rows)
        np.add.at(self.confusion, (truth, predicted), 1)
        known = np.flatnonzero(truth < k)
        self._loss -= float(np.log(probabilities[known, truth[known]].astype(float).clip(_LEAST_PROBABILITY, 1)).sum())
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        self._bins += [np.bincount(bins, weights, _BINS) for weights in (None, confidence, predicted == truth)]

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.rows

    @property
    def log_loss(self) -> float | None:
        return share(self._loss, self.confusion[: len(self.classes)].sum())

    def headline(self, units: Floats) -> float:
        return self.accuracy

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
                    "precision": share(self.confusion[i, i], predicted_rows[i]),
                    "recall": share(self.confusion[i, i], true_rows[i]),
                }
                for i, label in enumerate(self.classes)
            ],
            "unseen_classes": [
                {"class": label, "rows": int(rows)} for label, rows in zip(self.unseen, true_rows[k:], strict=True)
            ],
            "confusion_matrix": self.confusion.tolist(),
        }
