"""A model in words, from the document that both kinds of file carry."""

import numpy as np

from elmedge.fusion.measure import shapley_values
from elmedge.reports import Listing
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Schema, listed

TOO_FAST_TO_COUNT = 1000
"""From so many samples a second, as in sound, a time says more than a number of rows."""
_FUSIONS = {
    "choquet": "Choquet integral, λ = {lambda:.4g}",
    "vote": "majority vote",
    "mean": "plain mean",
    "none": "none, since there is one member",
}


def rounded(value: float, digits: int) -> str:
    """To so many significant digits, as 131,200 and not 1.312e+05."""
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def size_text(size: int) -> str:
    if size < 1024:
        return f"{size} bytes"
    return f"{size / 1024:,.1f} KB" if size < 1024**2 else f"{size / 1024**2:,.1f} MB"


def describe_target(schema: Schema, most: int | None = 10) -> str:
    if schema.task == "anomaly":
        return "Anomaly detection"
    most = most or schema.n_outputs
    classes = f" into {listed(schema.classes, most)}" if schema.classes else ""
    return f"{schema.task.capitalize()} of {listed(schema.targets, most)}{classes}"


def describe_window(schema: Schema) -> str:
    """How a log is cut. Nothing for a model of rows."""
    if (window := schema.window) is None:
        return ""
    within = f", within one {window.series!r}" if window.series else ""
    clock = f"; sampled at {rounded(window.rate, 4)} Hz" if window.rate else ""
    if window.time and window.period:
        clock = f"; {window.time!r} steps by {window.period:.4g}"
    ahead = f" Each forecasts row {window.horizon:,} after its last." if window.horizon else ""
    length = f"{window.length:,} rows"
    if window.rate >= TOO_FAST_TO_COUNT:
        length = f"{window.length / window.rate:.3g} s, which is {window.length:,} samples"
    return f"Windows of {length}, one every {window.stride:,}{within}{clock}.{ahead}"


def describe_fusion(document: Document) -> str:
    return f"Fusion: {_FUSIONS[document['fusion']['kind']].format_map(document['fusion'])}."


def member_listing(document: Document) -> Listing:
    members = document["members"]
    # Loading checks nothing in `training`, since no prediction depends on it.
    facts = document.get("training", {}).get("members")
    if not (isinstance(facts, list) and len(facts) == len(members) and all(isinstance(fact, dict) for fact in facts)):
        facts = [{}] * len(members)
    densities = (f"{density:.4f}" for density in document["fusion"]["densities"])
    shapley = (f"{value:.4f}" for value in member_shapley(document))
    rows = [
        (str(i), str(fact.get("kind", "")), str(member.get("activation", "")), f"{member['nodes']:,}", *shares)
        for i, (member, fact, *shares) in enumerate(zip(members, facts, densities, shapley, strict=True), 1)
    ]
    return Listing(("member", "kind", "activation", "nodes", "density", "Shapley value"), rows, (0, 3, 4, 5))


def member_shapley(document: Document) -> list[float]:
    """Each member's share in the fusion. Only the Choquet integral tells members apart."""
    fusion, count = document["fusion"], len(document["members"])
    if fusion["kind"] != "choquet":
        return [1 / count] * count
    return list(map(float, shapley_values(np.array(fusion["densities"]), fusion["lambda"])))


def describe_score(metric: object, score: float) -> tuple[str, str]:
    """The metric's title and the score, as training records them."""
    return ("RMSE", f"{score:.5g}") if metric == "rmse" else (str(metric).replace("_", " "), f"{score:.1%}")


def describe_head(document: Document) -> list[str]:
    """Its alarm level, clip and error bars, with what validation found of them."""
    lines, training = [], document.get("training", {})
    if alarm := document.get("alarm"):
        label = document["classes"][alarm["positive"]]
        lines.append(f"Alarm level: {label!r} is the answer from a probability of {alarm['threshold']:.3g}.")
    if clip := document.get("clip"):
        lines.append(f"Predictions are clipped to between {clip[0]:g} and {clip[1]:g}.")
    if interval := document.get("interval"):
        lines.append(f"Error bars are set to hold {100 * interval['coverage']:g}% of true values.")
    if rate := document.get("false_alarms"):
        lines.append(f"A score above {document['threshold']:g} is an anomaly, set for {100 * rate:g}% false alarms.")
    match training.get("validation"):
        case {"scored": int(count), "how": str(how)}:
            lines.append(f"That was set on {count:,} held-out scores ({how}).")
        case {"watched": {"recall_before": float(recall), "precision_before": float(before), "precision": float(now)}}:
            lines.append(f"That takes precision from {before:.1%} to {now:.1%}; without it, recall was {recall:.1%}.")
        case {"width": float(width)}:
            lines.append(f"They were {rounded(width, 4)} wide on average.")
    if training.get("stale"):
        lines.append("This is stale: the model has been updated since. Check it with `elmedge evaluate`.")
    return lines
