"""Results as tables of text, which the terminal and the report both show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from elmedge.evaluation.scores import ClassScores, ValueScores

MOST_CLASSES_IN_MATRIX = 30
METRIC_TITLES = {"accuracy": "accuracy", "rmse": "RMSE", "scaled_rmse": "RMSE ÷ spread"}
_MOST_MISTAKES = 20


@dataclass(frozen=True)
class Listing:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Collection[int]
    """The columns that hold numbers."""


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def score_text(value: float | None, metric: str) -> str:
    return number(value, ".2%" if metric == "accuracy" else ".5g")


def true_labels(scores: ClassScores) -> list[str]:
    """A name for each row of the confusion matrix."""
    return [*map(str, scores.classes), *(f"{label} (unseen)" for label in scores.unseen)]


def class_listing(scores: ClassScores) -> Listing:
    summary = scores.summary()
    entries = summary["classes"] + [entry | {"precision": None, "recall": 0} for entry in summary["unseen_classes"]]
    rows = [
        (label, f"{entry['rows']:,}", number(entry["precision"], ".1%"), number(entry["recall"], ".1%"))
        for label, entry in zip(true_labels(scores), entries, strict=True)
    ]
    return Listing(("class", "rows", "precision", "recall"), rows, (1, 2, 3))


def confusion_listing(scores: ClassScores) -> Listing:
    rows = [(label, *map(str, row)) for label, row in zip(true_labels(scores), scores.confusion.tolist(), strict=True)]
    return Listing(("true \\ predicted", *map(str, scores.classes)), rows, range(1, len(scores.classes) + 1))


def mistake_listing(scores: ClassScores) -> Listing:
    """The largest cells off the diagonal, for when there are too many classes to show them all."""
    wrong, labels = scores.confusion.copy(), true_labels(scores)
    np.fill_diagonal(wrong, 0)
    worst = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES], wrong.shape)
    rows = [(labels[i], labels[j], f"{wrong[i, j]:,}") for i, j in zip(*worst, strict=True) if wrong[i, j]]
    return Listing(("true", "predicted", "rows"), rows, (2,))


def target_listing(scores: ValueScores) -> Listing:
    rows = [
        (entry["target"], f"{entry['rmse']:.5g}", f"{entry['mae']:.5g}", number(entry["r2"], ".4f"))
        for entry in scores.summary()["targets"]
    ]
    return Listing(("target", "RMSE", "MAE", "R²"), rows, (1, 2, 3))
