"""Pieces of C, and the templates that they are written from. A model's switches are settled here, in Python.

Templates are Jinja, spelt so that it cannot be mistaken for C: `${expression}`, and statements such as `%% if integer`
on lines of their own. They have a piece's fields, its `${tables}`, and those of `_file_fields` in c/source.py.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

import jinja2
import numpy as np

from elmedge_exporters.writing.c_tables import Table
from elmedge_exporters.writing.c_text import number_literals

_JINJA = jinja2.Environment(
    *("<%", "%>", "${", "}", "<#", "#>"), trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
)
_JINJA.globals["float_literal"] = lambda value: number_literals(np.array([value], np.float32))[0]
_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"', re.S)
_DEFINED = re.compile(
    r"^(?:(?:INLINE|NOINLINE|static) [^=(\n]*?(\w+)\(|(?:#define|struct|union) (\w+)|typedef .* (\w+);)", re.M
)


class Cost(NamedTuple):
    """Upper bounds for a Cortex-M4F with GCC at -O2, which the device tests hold to within a quarter.

    The constants that go into one are fitted to what `python -m benchmarks.c_costs` prints.
    """

    flash_bytes: int = 0
    instructions: int = 0
    """For one prediction, on the row that takes the most."""
    stack_bytes: int = 0
    """With that of the functions that it calls."""


class PublicFunction(NamedTuple):
    """A function in the header."""

    name: str
    """Without the model's prefix."""
    stack_bytes: int
    calls: str | None = None
    """The public function whose stack lies on top of that. Those that push or listen also add samples."""


@dataclass(frozen=True, eq=False)
class CPiece:
    """A share of the C files. No text is made until the files are written, so budgets can ask for many."""

    template: str | None
    """Its folder and its name, such as "row/encode.c"."""
    fields: Mapping[str, object] = field(default_factory=dict)
    tables: Sequence[Table] = ()
    cost: Cost = field(default_factory=Cost)
    """Its flash is that of the code alone, since tables know their own."""
    needs: Sequence["CPiece"] = ()
    """What must come before it. Pieces that are alike are written, and their flash counted, once."""
    header: str | None = None
    """The template of its declarations, if that is not the .h beside its own."""
    functions: Sequence[PublicFunction] = ()
    structs: Mapping[str, int] = field(default_factory=dict)
    """The bytes of each struct that it asks the caller to own, by its name without the model's prefix."""

    def source_text(self, file_fields: Mapping[str, object]) -> str:
        tables = "\n\n".join(table.text() for table in self.tables)
        return render(self.template, {**file_fields, "tables": tables, **self.fields}) if self.template else ""


def library_code(function: str, flash_bytes: int) -> CPiece:
    """Stands for a function of the C library, or of helpers.c, in `needs`, so that its flash is counted once."""
    return CPiece(None, {"function": function}, cost=Cost(flash_bytes))


LOGF = library_code("logf", 800)
LOGF_INSTRUCTIONS = 90


def in_order(pieces: Iterable[CPiece]) -> list[CPiece]:
    """The pieces, each after all that it needs, and each once."""
    found: dict[object, CPiece] = {}
    for piece in pieces:
        for part in (*in_order(piece.needs), piece):
            found.setdefault((part.template, repr(part.fields), *(table.name for table in part.tables)), part)
    return list(found.values())


def flash_bytes(*pieces: CPiece) -> int:
    """Of their code and tables, with all that they need."""
    return sum(piece.cost.flash_bytes + sum(table.flash_bytes for table in piece.tables) for piece in in_order(pieces))


def render(template: str, fields: Mapping[str, object]) -> str:
    return _compiled(template).render(fields)


def without_unused(code: str) -> str:
    """Drops each paragraph whose private definitions nothing after it names, so templates need not ask who calls."""
    kept, named = list[str](), set[str]()
    for paragraph in reversed(code.split("\n\n")):
        bare = _COMMENT_OR_STRING.sub("", paragraph)
        defined = {"".join(groups) for groups in _DEFINED.findall(bare)}
        if not defined or defined & named:
            kept.append(paragraph)
            named.update(re.findall(r"\b[A-Za-z_]\w*", bare))
    return "\n\n".join(reversed(kept))


@cache
def find_template(name: str) -> Path | None:
    return next(Path(__file__).parent.parent.rglob(name), None)


@cache
def _compiled(template: str) -> jinja2.Template:
    text = cast(Path, find_template(template)).read_text("utf-8")
    # Jinja's own line statements would swallow the blank lines that follow them.
    return _JINJA.from_string(re.sub(r"^%% (.*)$", r"<% \1 %>", text, flags=re.M))
