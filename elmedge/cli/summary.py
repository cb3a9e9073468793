"""Printing a model's columns and members."""

from elmedge.cli.console import print_table, say, show
from elmedge.reports.events import describe_trigger
from elmedge.reports.listings import describe_watched
from elmedge.reports.wording import describe_fusion, describe_head, describe_score, member_listing
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Column, Schema, listed


def print_columns(schema: Schema, most: int | None = None) -> None:
    """Past `most` columns, only those with categories or gaps get a line each."""
    shown = list(schema.columns)
    if most is not None and len(shown) > most:
        shown = [column for column in shown if column.kind == "category" or column.missing][:most]
    if shown:
        print_table(("column", "kind", "missing", "values"), map(_column_row, shown), right=[2])
    rest = [column for column in schema.columns if column not in shown]
    numeric = [column.name for column in rest if column.kind == "numeric"]
    for kind, names in (("Numeric", numeric), ("Category", [c.name for c in rest if c.kind == "category"])):
        if names:
            say(f"{kind} columns{' besides' * bool(shown)}: {listed(names, 6)}.")


def _column_row(column: Column) -> tuple[str, str, str, str]:
    values = listed(column.categories, 6) if column.kind == "category" else f"{column.low:.10g} to {column.high:.10g}"
    missing = "" if not column.missing else "<0.1%" if column.missing < 0.001 else f"{column.missing:.1%}"
    return column.name, column.kind, missing, values


def print_members(document: Document) -> None:
    """Each member's size and density, then the fusion and the recorded scores."""
    show(member_listing(document), describe_fusion(document))
    validation = document.get("training", {}).get("validation")
    match validation:
        case {"watched": {"class": _} as watched} if all(type(v) is float for k, v in watched.items() if k != "class"):
            show(*describe_watched(watched))
    match validation:
        case {"metric": metric, "score": float(score), "how": how} if "words" not in validation:
            say("Validation {}: {} ({}).".format(*describe_score(metric, score), how))
    match validation:
        case {"metric": metric, "groups": [int(count), float(lowest), float(highest)]}:
            span = " to ".join(describe_score(metric, score)[1] for score in (lowest, highest))
            say(f"The {count:,} held-out groups or recordings score from {span}.")
    match validation:
        case {"score": float(score), "last_value": float(unchanged)}:
            verdict = "" if score < unchanged else ", so the model is no better than that"
            say(f"Repeating the last value gives {unchanged:.5g}{verdict}.")
    show(*describe_head(document), *describe_trigger(document))
    match document.get("training", {}).get("update"):
        case {"metric": metric, "score": float(score), "rows": int(rows)}:
            title, text = describe_score(metric, score)
            say(f"On the last update's {rows:,} rows, before learning from them, the {title} was {text}.")
