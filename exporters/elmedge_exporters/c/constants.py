"""The header's names for features, category codes, classes and targets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from elmedge_runtime.model.schema import Schema

_LONGEST_WORD = 40


def column_constants(schema: Schema, prefix: str) -> list[str]:
    return _names(f"{prefix}_{'CHANNEL' if schema.window else 'FEATURE'}", schema.names)


def defines(schema: Schema, prefix: str) -> str:
    """Groups of #define lines. No two names are alike, whatever the user's text."""
    columns = column_constants(schema, prefix)
    codes = [
        list(enumerate(_names(name.replace(f"{prefix}_FEATURE", f"{prefix}_CODE", 1), column.categories)))
        for name, column in zip(columns, schema.columns, strict=True)
    ]
    kind, results = ("CLASS", schema.classes) if schema.task == "classification" else ("TARGET", schema.targets)
    groups = {
        f"Where each {'channel' if schema.window else 'feature'} goes": list(enumerate(columns)),
        "The categories' codes": [pair for column_codes in codes for pair in column_codes],
        f"Each {kind.lower()}'s index": list(enumerate(_names(f"{prefix}_{kind}", list(map(str, results))))),
    }
    text = ""
    for title, pairs in groups.items():
        if pairs:
            names = _distinct([name for _, name in pairs])
            lines = (f"#define {name} {value}\n" for name, (value, _) in zip(names, pairs, strict=True))
            text += f"\n/* {title}. */\n{''.join(lines)}"
    return text


def _names(prefix: str, texts: Sequence[str]) -> list[str]:
    return _distinct([f"{prefix}_{_word(text) or index}" for index, text in enumerate(texts)])


def _word(text: str) -> str:
    """In capitals, without accents. Signs that tell one label from another are spelt out."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.upper()) if not unicodedata.combining(c))
    for sign, word in (("^-(?=[0-9.])", "MINUS"), ("<=", "UP_TO"), (">=", "FROM"), ("<", "UNDER"), (">", "OVER")):
        plain = re.sub(sign, f" {word} ", plain)
    return "_".join(re.findall("[A-Z0-9]+", plain))[:_LONGEST_WORD].rstrip("_")


def _distinct(names: list[str]) -> list[str]:
    """Names that clash all get their positions, so that none of them can be taken for another."""
    while len(counts := Counter(names)) < len(names):
        names = [f"{name}_{index}" if counts[name] > 1 else name for index, name in enumerate(names)]
    return names
