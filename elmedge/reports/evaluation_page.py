"""What the page of `evaluate --report` holds, and the cards that it shares with that of `compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elmedge.cli.summary import describe_target, size_text
from elmedge.evaluation.evaluation import Evaluation
from elmedge.evaluation.scores import ClassScores, Scores, ValueScores, headline, headline_name
from elmedge.reports import listings
from elmedge.reports.charts import Point, reliability_chart, scatter_chart, size_chart
from elmedge.reports.listings import METRIC_TITLES, Listing, number, score_text
from elmedge.reports.page import Html, card, figures, heat_table, notices, page, table
from elmedge_runtime import Predictor

_MOST_SCATTERS = 12
_FUSIONS = {
    "choquet": "Fused by the Choquet integral over these densities, with λ = {lambda:.4g}.",
    "vote": "Fused by majority vote, which does not use the densities.",
    "mean": "Fused by a plain mean, which does not use the densities.",
    "none": "One member needs no fusion.",
}


def evaluation_page(
    title: str, predictor: Predictor, result: Evaluation, sizes: Mapping[str, int], warnings: Sequence[str]
) -> bytes:
    """`sizes` has the bytes of the ONNX file for each variant, or else for the evaluated file's precision."""
    scores, schema, document = result.scores, predictor.schema, predictor.document
    metric, spreads = headline_name(schema), np.array(document.get("target_scale", ()))
    top = {METRIC_TITLES[metric]: score_text(headline(scores, spreads), metric)}
    if isinstance(scores, ClassScores):
        top["log-loss"] = number(scores.log_loss, ".4f")
    top["rows scored"] = f"{scores.rows:,}"
    top["with no target"] = f"{result.rows_without_target:,}"
    top["with warnings"] = f"{result.rows_with_warnings:,}"
    points = [
        Point(f"{precision} weights", size, headline(result.variants.get(precision, scores), spreads))
        for precision, size in sizes.items()
    ]
    caption = " ".join(f"With {p.title}, {score_text(p.score, metric)} in {size_text(p.size)}." for p in points)
    if not result.variants:
        caption += " Evaluate the .elm file to see what other precisions would give."
    cards = [*score_cards(scores, ""), size_card(points, metric, caption), member_card(document, "")]
    return page(title, f"{describe_target(schema)}.", [figures(top), notices(warnings), *cards])


def score_cards(scores: Scores, whose: str) -> list[Html]:
    """`whose` ends each caption, where the page has to say which model and rows these are."""
    return _class_cards(scores, whose) if isinstance(scores, ClassScores) else _value_cards(scores, whose)


def size_card(points: Sequence[Point], metric: str, caption: str) -> Html:
    name = METRIC_TITLES[metric]
    return card(f"{name[0].upper()}{name[1:]} against size", caption, Html(size_chart(points, metric)))


def member_card(document: Mapping[str, Any], whose: str) -> Html:
    fusion = document["fusion"]
    rows = [
        (str(i), member["activation"], f"{member['nodes']:,}", f"{density:.4f}")
        for i, (member, density) in enumerate(zip(document["members"], fusion["densities"], strict=True), 1)
    ]
    bars = [density / max(fusion["densities"]) for density in fusion["densities"]]
    listing = Listing(("member", "activation", "nodes", "density"), rows, (2, 3))
    return card(
        "Members and their densities", _FUSIONS[fusion["kind"]].format_map(fusion) + whose, table(listing, bars)
    )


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
    return [
        confusion,
        card("Classes", meaning + whose, table(listings.class_listing(scores))),
        card("Reliability", reading + whose, Html(reliability_chart(*scores.reliability()))),
    ]


def _value_cards(scores: ValueScores, whose: str) -> list[Html]:
    meaning = "RMSE and MAE are in each target's own unit."
    if len(scores.targets) > _MOST_SCATTERS:
        meaning += f" The first {_MOST_SCATTERS} targets are drawn below."
    reading = "On the dashed line, a prediction is exact."
    if len(scores.sample) < scores.rows:
        reading += f" A random {len(scores.sample):,} of {scores.rows:,} predictions are drawn."
    scatters = [
        card(f"Predicted against true: {name}", reading + whose, Html(scatter_chart(*scores.sample[:, :, i].T)))
        for i, name in enumerate(scores.targets[:_MOST_SCATTERS])
    ]
    return [card("Errors", meaning + whose, table(listings.target_listing(scores)), wide=True), *scatters]
