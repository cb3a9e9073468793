"""A model in words, from the document that both kinds of file carry."""

from collections.abc import Mapping
from typing import Any

from elmedge.cli.console import print_table, say
from elmedge_runtime.model.schema import Column, Schema, listed


def size_text(size: int) -> str:
    if size < 1024:
        return f"{size} bytes"
    return f"{size / 1024:,.1f} KB" if size < 1024**2 else f"{size / 1024**2:,.1f} MB"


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


def describe_target(schema: Schema, most: int | None = 10) -> str:
    most = most or schema.n_outputs
    if schema.task == "regression":
        return f"Regression of {listed(schema.targets, most)}"
    return f"Classification of {schema.targets[0]!r} into {listed(schema.classes, most)}"


def print_members(document: Mapping[str, Any]) -> None:
    """Each member's size and density, then the fusion and the validation score."""
    members, fusion, training = document["members"], document["fusion"], document.get("training", {})
    # Loading checks nothing in `training`, since no prediction depends on it.
    facts = training.get("members")
    if not (isinstance(facts, list) and len(facts) == len(members) and all(isinstance(fact, dict) for fact in facts)):
        facts = [{}] * len(members)
    rows = [
        (i, fact.get("kind", ""), member["activation"], f"{member['nodes']:,}", f"{density:.4f}")
        for i, (member, fact, density) in enumerate(zip(members, facts, fusion["densities"], strict=True), 1)
    ]
    print_table(("member", "kind", "activation", "nodes", "density"), rows, right=[0, 3, 4])
    rules = {
        "choquet": f"Choquet integral, λ = {fusion['lambda']:.4g}",
        "vote": "majority vote",
        "mean": "plain mean",
        "none": "none, since there is one member",
    }
    say(f"Fusion: {rules[fusion['kind']]}.")
    match training.get("validation"):
        case {"metric": "accuracy", "score": float(score), "how": how}:
            say(f"Validation accuracy: {score:.1%} ({how}).")
        case {"metric": "rmse", "score": float(score), "how": how}:
            say(f"Validation RMSE: {score:.5g} ({how}).")
