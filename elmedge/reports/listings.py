"""Results as tables of text, which the terminal and the report both show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from elmedge.data.infer.gaps import counted
from elmedge.evaluation.anomalies import AnomalyScores
from elmedge.evaluation.classes import ClassScores
from elmedge.evaluation.importance import Importance
from elmedge.evaluation.regression import RegressionScores
from elmedge.evaluation.scores import METRICS, Metric, Scores
from elmedge.events.bounds import CONFIDENCE
from elmedge.reports import Listing
from elmedge.reports.wording import rounded

MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES = 20
_MOST_IMPORTANT = 30


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def score_text(value: float | None, metric: Metric) -> str:
    return number(value, ".2%" if metric.is_share else ".5g")


def score_lines(scores: Scores) -> list[str | Listing]:
    """What `evaluate` prints."""
    if isinstance(scores, AnomalyScores):
        return [*describe_alarms(scores)]
    if isinstance(scores, RegressionScores):
        return [f"Errors on {counted(scores.rows, scores.noun)}:", target_listing(scores)]
    assert isinstance(scores, ClassScores)
    summary, loss = scores.summary(), number(scores.log_loss, ".4f")
    lines: list[str | Listing] = [*describe_watched(summary["watched"])] if "watched" in summary else []
    lines.append(f"Accuracy {scores.accuracy:.2%} and log-loss {loss}, on {counted(scores.rows, scores.noun)}.")
    if sure := summary.get("confident"):
        lines.append(
            f"At a confidence of {sure['min_confidence']:g} or more it answers {sure['answered']:.2%} of them, "
            f"with accuracy {number(sure['accuracy'], '.2%')}."
        )
    lines += ["", class_listing(scores), ""]
    if len(scores.confusion) <= MOST_CLASSES_IN_MATRIX:
        return [*lines, "Confusion matrix:", confusion_listing(scores)]
    return [*lines, "The commonest mistakes (--json gives the whole confusion matrix):", mistake_listing(scores)]


def describe_alarms(scores: AnomalyScores) -> list[str]:
    facts, asked = scores.summary(), f"; {100 * scores.asked:g}% were asked for" if scores.asked else ""
    lines = []
    if facts["roc_auc"] is not None:
        lines.append(f"ROC area {facts['roc_auc']:.2%} and average precision {facts['average_precision']:.2%}.")
    if facts["faults"]:
        lines.append(f"Faults caught: {facts['faults_caught']:,} of {facts['faults']:,} ({facts['recall']:.1%}).")
    if facts["normal"]:
        normal = counted(facts["normal"], f"normal {scores.noun}")
        bound = f"under {facts['false_alarm_rate_bound']:.2%} with {CONFIDENCE:.0%} confidence"
        rate = f"{facts['false_alarm_rate']:.2%}, and {bound}"
        lines.append(f"False alarms: {facts['false_alarms']:,} in {normal} ({rate}{asked}).")
    return lines


def describe_watched(figures: Mapping[str, Any]) -> list[str]:
    """How well the class that is looked for is found, as validation and evaluation both record it."""
    shares = {
        name: number(figures.get(name), ".1%") for name in ("recall", "precision", "average_precision", "guessing")
    }
    return [
        f"Class {figures['class']!r}: "
        + "recall {recall}, precision {precision}, average precision {average_precision}.".format_map(shares),
        f"Always guessing the commonest class would score an accuracy of {shares['guessing']}.",
    ]


def describe_importance(importance: Importance) -> str:
    return (
        f"How much the {METRICS[importance.metric].title} worsens when one column is shuffled among "
        f"{counted(importance.rows, 'row')}. Columns that are alike can cover for each other, so drop one at a time."
    )


def importance_listing(importance: Importance) -> Listing:
    rows = [(name, rounded(value, 3)) for name, value in importance.columns]
    if len(rows) > _MOST_IMPORTANT:
        rows[_MOST_IMPORTANT - 1 :] = [
            (f"{len(rows) - _MOST_IMPORTANT + 1:,} more, at most", rows[_MOST_IMPORTANT - 1][1])
        ]
    return Listing(("column", "importance"), rows, (1,))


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


def target_listing(scores: RegressionScores) -> Listing:
    rows = [
        (entry["target"], f"{entry['rmse']:.5g}", f"{entry['mae']:.5g}", number(entry["r2"], ".4f"))
        + ((f"{entry['coverage']:.1%}", rounded(entry["width"], 4)) if scores.interval else ())
        + ((f"{entry['last_value_rmse']:.5g}",) if scores.forecasts else ())
        for entry in scores.summary()["targets"]
    ]
    bars = (f"coverage ({scores.interval.coverage:.1%} asked)", "mean width") if scores.interval else ()
    baseline = ("RMSE of the last value",) if scores.forecasts else ()
    return Listing(("target", "RMSE", "MAE", "R²", *bars, *baseline), rows, range(1, len(rows[0])))
