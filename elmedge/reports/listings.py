"""Results as tables of text, which the terminal and the report both show."""

from functools import singledispatch

import numpy as np

from elmedge.data.infer.gaps import counted
from elmedge.evaluation.amounts import AmountScores
from elmedge.evaluation.classes import ClassScores
from elmedge.evaluation.scores import Metric, Scores
from elmedge.reports import Listing

MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES = 20


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def score_text(value: float | None, metric: Metric) -> str:
    return number(value, ".2%" if metric.is_share else ".5g")


@singledispatch
def score_lines(scores: Scores) -> list[str | Listing]:
    """What `evaluate` prints. Each task registers its own."""
    raise NotImplementedError


@score_lines.register
def _(scores: AmountScores) -> list[str | Listing]:
    return [f"Errors on {counted(scores.rows, 'row')}:", target_listing(scores)]


@score_lines.register
def _(scores: ClassScores) -> list[str | Listing]:
    loss = number(scores.log_loss, ".4f")
    lines: list[str | Listing] = [
        f"Accuracy {scores.accuracy:.2%} and log-loss {loss}, on {counted(scores.rows, 'row')}."
    ]
    lines += ["", class_listing(scores), ""]
    if len(scores.confusion) <= MOST_CLASSES_IN_MATRIX:
        return [*lines, "Confusion matrix:", confusion_listing(scores)]
    return [*lines, "The commonest mistakes (--json gives the whole confusion matrix):", mistake_listing(scores)]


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


def target_listing(scores: AmountScores) -> Listing:
    rows = [
        (entry["target"], f"{entry['rmse']:.5g}", f"{entry['mae']:.5g}", number(entry["r2"], ".4f"))
        for entry in scores.summary()["targets"]
    ]
    return Listing(("target", "RMSE", "MAE", "R²"), rows, (1, 2, 3))
