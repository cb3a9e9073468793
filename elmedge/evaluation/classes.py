"""A classifier's scores."""

from typing import Any, cast

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve

from elmedge.dataset import Dataset
from elmedge.evaluation.scores import METRICS, Questions, Reservoir, Scores, share
from elmedge.tasks.classes import positive_class, rare_class
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.schema import Label, Schema

_BINS = 10
# Average precision is exact up to this many probabilities, and comes from an even sample beyond.
_RANKED_CELLS = 2_000_000
_LEAST_PROBABILITY = np.finfo(np.float64).eps


class ClassScores(Scores):
    """Rows of a class that the model never saw count as wrong, and are left out of the log-loss."""

    metric = METRICS["accuracy"]
    finest = METRICS["log_loss"]

    def __init__(self, schema: Schema, questions: Questions) -> None:
        self._head, self.min_confidence = cast(Classes, questions.head or Classes()), questions.min_confidence
        self._positive = None if questions.positive is None else positive_class(schema, questions.positive)
        self._ranked, self._answered = Reservoir(_RANKED_CELLS // schema.n_outputs), np.zeros(2, np.int64)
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
        predicted, confidence = self._head.classify(probabilities), probabilities.max(axis=1).astype(float)
        self._ranked.add(probabilities, truth)
        sure = confidence >= (self.min_confidence or 0)
        self._answered += sure.sum(), (sure & (predicted == truth)).sum()
        self.rows += len(rows)
        np.add.at(self.confusion, (truth, predicted), 1)
        known = np.flatnonzero(truth < k)
        self._loss -= float(np.log(probabilities[known, truth[known]].astype(float).clip(_LEAST_PROBABILITY, 1)).sum())
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        self._bins += [
            np.bincount(bins, weights, _BINS) for weights in (None, confidence, probabilities.argmax(axis=1) == truth)
        ]

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.rows

    @property
    def log_loss(self) -> float | None:
        return share(self._loss, self.confusion[: len(self.classes)].sum())

    @property
    def watched(self) -> int | None:
        """The class that is looked for, if any row is of it."""
        counts = self.confusion[: len(self.classes)].sum(axis=1)
        index = rare_class(counts) if self._positive is None and counts.any() else self._positive
        return index if index is not None and counts[index] else None

    def curve(self) -> tuple[Floats, Floats]:
        """The watched class's precision and recall, at each threshold from the highest down."""
        scores, positive = self._ranking()
        precision, recall, _ = precision_recall_curve(positive, scores)
        return precision[-2::-1], recall[-2::-1]

    def _ranking(self) -> tuple[Floats, Bools]:
        probabilities, truth = self._ranked.arrays()
        return probabilities[:, self.watched], truth == self.watched

    def figures(self, units: Floats) -> dict[str, float | None]:
        k, counts = len(self.classes), self.confusion.sum(axis=1)
        recalls = np.pad(self.confusion.diagonal(), (0, len(counts) - k))[counts > 0] / counts[counts > 0]
        figures = {"accuracy": self.accuracy, "balanced_accuracy": float(recalls.mean()), "log_loss": self.log_loss}
        return figures | self._watched_figures()

    def _watched_figures(self) -> dict[str, float | None]:
        if (i := self.watched) is None:
            return {}
        scores, positive = self._ranking()
        return {
            "recall": share(self.confusion[i, i], self.confusion[i].sum()),
            "precision": share(self.confusion[i, i], self.confusion[:, i].sum()) or 0.0,
            "average_precision": float(average_precision_score(positive, scores)) if positive.any() else None,
        }

    def reliability(self) -> tuple[Floats, Floats, Floats]:
        """For each occupied tenth of confidence: its rows, their mean confidence, and the share that was right."""
        rows, confidence, right = self._bins[:, self._bins[0] > 0]
        return rows, confidence / rows, right / rows

    def summary(self) -> dict[str, Any]:
        k, true_rows, predicted_rows = len(self.classes), self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        asked: dict[str, Any] = {}
        if (i := self.watched) is not None:
            guessing = share(true_rows.max(), self.rows)
            asked["watched"] = {"class": self.classes[i], **self._watched_figures(), "guessing": guessing}
        if self.min_confidence is not None:
            answered, right = self._answered.tolist()
            figures = {"answered": answered / self.rows, "accuracy": share(right, answered)}
            asked["confident"] = {"min_confidence": self.min_confidence, **figures}
        return asked | {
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
