"""Weka's ARFF: a header of declarations over rows that are nearly CSV.

SciPy's reader takes no string attribute and no text outside ASCII, and holds the whole file.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from elmedge.data.formats.block import require_distinct
from elmedge.data.formats.dialect import Dialect
from elmedge.data.formats.header import Header
from elmedge.data.formats.source import Declared
from elmedge_runtime.errors import DataError

_QUOTED = r"""'(?:[^'\\\r\n]|\\.)*'|"(?:[^"\\\r\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S)", re.IGNORECASE)
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,])(?:({_QUOTED})|%[^\r\n]*)")


@dataclass(frozen=True)
class ArffDialect(Dialect):
    counts_blanks = False  # Most of them were comments.

    def plain(self, text: str) -> str:
        if any(mark in text for mark in "'\\%"):
            text = _QUOTED_OR_COMMENT.sub(lambda found: _as_csv(found[1]) if found[1] else "", text)
        return super().plain(text)

    def open_quote(self, text: str) -> None:
        """A cell never spans lines."""


def _unquoted(text: str) -> str:
    return re.sub(r"""\\(['"\\%])""", r"\1", text[1:-1]) if text[0] in "'\"" else text


def _as_csv(quoted: str) -> str:
    return '"' + _unquoted(quoted).replace('"', '""') + '"'


def is_arff(lines: Iterable[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and line[0] != "%"), "")
    return bool(re.match(r"@relation\s", first, re.IGNORECASE))


def read_arff_header(lines: Iterable[str], source: str) -> tuple[Header, dict[str, Declared]]:
    """The attributes' names, and which of them are nominal."""
    names: list[str] = []
    declared: dict[str, Declared] = {}
    for number, line in enumerate(lines, 1):
        if found := _ATTRIBUTE.match(line):
            names.append(_unquoted(found[1]))
            declared |= {names[-1]: "category"} if found[2] == "{" else {}
        elif line.strip().lower().startswith("@end"):
            raise DataError(f"{source}, line {number}: a relational attribute is not a column. Save it as flat rows.")
        elif names and line.strip().lower().startswith("@data"):
            require_distinct(names, source)
            return Header(tuple(names), len(names), number + 1), declared
    raise DataError(f"{source} begins as ARFF, but has no @attribute lines with a @data line after them.")
