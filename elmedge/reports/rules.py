"""A model's strongest rules, in words."""

from typing import Any

from elmedge.reports import Listing
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Schema, listed


def rule_listing(document: Document, schema: Schema) -> Listing | None:
    """Loading checks nothing in `training`, so whatever is not a rule is passed over."""
    rules, rows = document.get("training", {}).get("rules"), []
    for rule in rules if isinstance(rules, list) else ():
        match rule:
            case {"when": list(when), "of": of, "share": float(share), "mean": float(mean), "overall": float(overall)}:
                form = ".1%" if schema.classes else ",.6g"
                conditions = " and ".join(_condition(entry, schema) for entry in when)
                rows.append((f"{share:.1%}", str(of), format(mean, form), format(overall, form), conditions))
    figure = ("class", "share") if schema.classes else ("target", "mean")
    return Listing(("rows", *figure, "overall", "when"), rows, (0, 2, 3)) if rows else None


def _condition(entry: Any, schema: Schema) -> str:
    match entry:
        case {"column": name, "in": []}:
            return f"{name} is missing"
        case {"column": name, "in": list(chosen)}:
            every = next((column.categories for column in schema.columns if column.name == name), ())
            others = [category for category in every if category not in chosen]
            negated = 0 < len(others) < len(chosen)
            shown = others if negated else chosen
            verb = ("is not", "is none of") if negated else ("is", "is one of")
            text = f"{name} {verb[len(shown) > 1]} {listed(shown, 6)}"
        case {"column": name, "above": float(low), "at_most": float(high)}:
            text = f"{low:.15g} < {name} <= {high:.15g}"
        case {"column": name, "above": float(low)}:
            text = f"{name} > {low:.15g}"
        case {"column": name, "at_most": float(high)}:
            text = f"{name} <= {high:.15g}"
        case {"column": name}:
            return f"{name} is {'anything' if entry.get('missing', True) else 'not missing'}"
        case _:
            return "?"
    return f"({text}, or is missing)" if entry.get("missing") else text
