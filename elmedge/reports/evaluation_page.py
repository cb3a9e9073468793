"""What the page of `evaluate --report` holds, and the cards that it shares with that of `compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elmedge.evaluation.anomalies import AnomalyScores
from elmedge.evaluation.classes import ClassScores
from elmedge.evaluation.clips import Spectrogram
from elmedge.evaluation.evaluation import Evaluation
from elmedge.evaluation.importance import Importance
from elmedge.evaluation.regression import RegressionScores
from elmedge.evaluation.scores import METRICS, Metric, Scores
from elmedge.evaluation.signals import Contributions, Trace
from elmedge.reports import Listing, charts, listings
from elmedge.reports.charts import Point
from elmedge.reports.listings import number, score_text
from elmedge.reports.page import Html, card, figures, heat_table, notices, page, table
from elmedge.reports.wording import describe_fusion, describe_target, member_listing, size_text
from elmedge_runtime import Predictor
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Schema

_MOST_SCATTERS = 12


def evaluation_page(
    title: str,
    predictor: Predictor,
    result: Evaluation,
    sizes: Mapping[str, int],
    warnings: Sequence[str],
    trace: Trace | Spectrogram | None = None,
) -> bytes:
    """`sizes` has the bytes of the ONNX file for each variant, or else for the evaluated file's precision."""
    scores, schema, document = result.scores, predictor.schema, predictor.document
    metric, spreads = scores.metric, predictor.description.head.units
    known = scores.figures(spreads)
    leading = [name for name in ("recall", "precision", "average_precision") if name in known]
    top = {METRICS[name].title: score_text(known[name], METRICS[name]) for name in (*leading, metric.name)}
    if "false_alarm_rate" in known:
        top["false alarms"] = number(known["false_alarm_rate"], ".2%")
    if "log_loss" in known:
        top["log-loss"] = number(known["log_loss"], ".4f")
    top[f"{scores.noun}s scored"] = f"{scores.rows:,}"
    top["with no target"] = f"{result.rows_without_target:,}"
    top["with warnings"] = f"{result.rows_with_warnings:,}"
    points = [
        Point(f"{precision} weights", size, result.variants.get(precision, scores).figures(spreads)[metric.name] or 0.0)
        for precision, size in sizes.items()
    ]
    caption = " ".join(f"With {p.title}, {score_text(p.score, metric)} in {size_text(p.size)}." for p in points)
    if not result.variants:
        caption += " Evaluate the .elm file to see what other precisions would give."
    cards = score_cards(scores, "") + ([_importance_card(result.importance)] if result.importance else [])
    cards += [size_card(points, metric, caption)] if known[metric.name] is not None else []
    cards += _ladder_cards(predictor.description.training)
    cards.append(member_card(document, ""))
    cards += [_contribution_card(result.contributions, document, metric)] if result.contributions else []
    if trace:
        cards.insert(0, _trace_card(trace, schema))
    return page(title, f"{describe_target(schema)}.", [figures(top), notices(warnings), *cards])


def score_cards(scores: Scores, whose: str) -> list[Html]:
    """`whose` ends each caption, where the page has to say which model and rows these are."""
    if isinstance(scores, AnomalyScores):
        caption = " ".join(listings.describe_alarms(scores)) + whose
        chart = charts.score_chart(*scores.along_rows(), scores.noun)
        return [card(f"The score along the {scores.noun}s", caption, chart, wide=True)]
    if isinstance(scores, RegressionScores):
        return _regression_cards(scores, whose)
    assert isinstance(scores, ClassScores)
    return _class_cards(scores, whose)


def _importance_card(importance: Importance) -> Html:
    listing, values = listings.importance_listing(importance), [max(value, 0.0) for _, value in importance.columns]
    bars = [value / (values[0] or 1) for value in values[: len(listing.rows)]]
    return card("Which columns matter", listings.describe_importance(importance), table(listing, bars))


def _ladder_cards(training: Mapping[str, Any]) -> list[Html]:
    """Loading checks nothing in `training`, so a ladder of another form is passed over."""
    rungs = []
    match training:
        case {"ladder": list(ladder), "validation": {"metric": "accuracy" | "rmse" as name}}:
            metric = METRICS[name]
            for rung in ladder:
                match rung:
                    case [int(instructions), int(score) | float(score)] if (
                        0 < instructions < 1e15 and abs(score) < 1e300
                    ):
                        rungs.append((instructions, score))
    if not rungs:
        return []
    caption = "Models that training tried, scored on held-out windows. For another, train with --max-instructions."
    title = f"{metric.title[0].upper()}{metric.title[1:]} against instructions"
    return [card(title, caption, charts.ladder_chart(np.array(rungs, float), metric))]


def _trace_card(trace: Trace | Spectrogram, schema: Schema) -> Html:
    if isinstance(trace, Spectrogram):
        caption = f"The start of {len(trace.starts):,} of the sounds. Each answer stands in the middle of its window."
        return card("The sound and its answers", caption, charts.spectrogram_chart(trace, schema), wide=True)
    place = "the row that it forecasts" if schema.window and schema.window.horizon else "its window's last row"
    caption = "" if trace.is_whole else f"The first {len(trace.samples):,} rows. "
    caption += f"Each answer stands at {place}."
    if schema.task == "regression":
        caption += f" The value is {schema.targets[0]}."
    return card("The signal and its answers", caption, charts.trace_chart(trace, schema), wide=True)


def _contribution_card(parts: Contributions, document: Document, metric: Metric) -> Html:
    members = zip(member_listing(document).rows, parts.alone, parts.without, strict=True)
    rows = [(*row[:2], score_text(alone, metric), score_text(rest, metric)) for row, alone, rest in members]
    caption = (
        f"The {metric.title} on {parts.windows:,} of the windows. Fused, it is {score_text(parts.fused, metric)}, and "
        f"by a plain mean {score_text(parts.plain_mean, metric)}."
    )
    listing = Listing(("member", "kind", "alone", "the rest without it"), rows, (0, 2, 3))
    return card("What each member contributes", caption, table(listing))


def size_card(points: Sequence[Point], metric: Metric, caption: str) -> Html:
    name = metric.title
    return card(f"{name[0].upper()}{name[1:]} against size", caption, charts.size_chart(points, metric))


def member_card(document: Document, whose: str) -> Html:
    densities = document["fusion"]["densities"]
    listing = table(member_listing(document), [density / max(densities) for density in densities])
    return card("Members and their densities", describe_fusion(document) + whose, listing)


def _class_cards(scores: ClassScores, whose: str) -> list[Html]:
    if len(scores.confusion) <= listings.MOST_CLASSES_IN_MATRIX:
        matrix = heat_table(scores.confusion, listings.true_labels(scores), [str(label) for label in scores.classes])
        caption = "A row for each true class, and a column for each predicted one."
        confusion = card("Confusion matrix", caption + whose, matrix, wide=len(scores.classes) > 8)
    else:
        caption = "The commonest mistakes, since there are too many classes to show every cell."
        confusion = card("Confusion matrix", caption + whose, table(listings.mistake_listing(scores)))
    meaning = "Precision is the share of a class's predictions that were right; recall, of its rows that were found."
    reading = "On the dashed line, probabilities mean what they say. A larger dot stands for more rows."
    curves = []
    if (watched := scores.summary().get("watched")) and watched["average_precision"] is not None:
        chart = charts.precision_chart(*scores.curve(), (watched["recall"], watched["precision"]))
        key = "The dot is the model's own alarm level, and the dashed line is chance."
        caption = " ".join([*listings.describe_watched(watched), key])
        curves.append(card("Precision against recall", caption + whose, chart))
    return [
        *curves,
        confusion,
        card("Classes", meaning + whose, table(listings.class_listing(scores))),
        card("Reliability", reading + whose, charts.reliability_chart(*scores.reliability())),
    ]


def _regression_cards(scores: RegressionScores, whose: str) -> list[Html]:
    meaning = "RMSE and MAE are in each target's own unit."
    if len(scores.targets) > _MOST_SCATTERS:
        meaning += f" The first {_MOST_SCATTERS} targets are drawn below."
    reading = "On the dashed line, a prediction is exact."
    if len(scores.sample) < scores.rows:
        reading += f" A random {len(scores.sample):,} of {scores.rows:,} predictions are drawn."
    bars = " The grey marks are the error bars." if scores.interval else ""
    scatters = []
    for name, sample in zip(scores.targets[:_MOST_SCATTERS], scores.sample.T, strict=False):
        scatters.append(card(f"Predicted against true: {name}", reading + whose, charts.scatter_chart(*sample[:2])))
        scatters.append(card(f"Residuals: {name}", reading + bars + whose, charts.residual_chart(*sample)))
    return [card("Errors", meaning + whose, table(listings.target_listing(scores)), wide=True), *scatters]
