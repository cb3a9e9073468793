"""The self-test's checksum of every number and name in the C source's tables.

Probe rows reach only some of the weights. The tables are found in the source's own text, so a kind needs to do
nothing to be covered. Values are summed and not memory, since byte order, padding and sizes differ between chips.
"""

import codecs
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from elmedge_exporters.c_text import kernel

_TABLE = re.compile(r"^static const ([^\n=(]*?)(\w+)((?:\[[^\]\n]+\])+)[^\n=]* = \{\n(.*?)\n\};$", re.M | re.S)
_STRING, _COMMENT = r'"(?:[^"\\\n]|\\.)*"', r"/\*.*?\*/"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[{{}}]|[^\s,{{}}]+", re.S)
_INTEGER = re.compile(r"-?[0-9]+[ul]*")
_NUMBER = re.compile(r"-?(?:[0-9.].*|NAN|INFINITY)")


class _Run(NamedTuple):
    """Values of one type, which the C reads in one loop."""

    kind: str
    loop: str
    data: bytes


def checksum_source(source: str) -> str:
    """C that defines `tables_are_sound()` for the tables that `source` defines."""
    tables = _TABLE.findall(source)
    names, runs, lines = {name for _, name, _, _ in tables}, list[_Run](), list[str]()
    for element, name, dimensions, body in tables:
        if own := list(_runs(element, _parse(body), source, names)):
            # Through a volatile pointer, or the compiler would work the sum out and never look at the flash.
            pointer = f"const {element}(*volatile table){dimensions} = &{name};"
            lines += ["{", *(f"    {line}" for line in [pointer, *(run.loop for run in own)]), "}"]
            runs += own
    kinds = {f"has_{kind}s": int(any(run.kind == kind for run in runs)) for kind in ("float", "double")}
    expected = zlib.crc32(b"".join(run.data for run in runs)) ^ 0xFFFFFFFF
    return kernel("checksum.c", statements="\n    ".join(lines), expected=f"{expected:#010x}ul", **kinds)


def _runs(element: str, rows: list[Any], source: str, tables: set[str]) -> Iterator[_Run]:
    if struct := re.search(r"struct (\w+)", element):
        # A pointer is known by the table that it names. Its value differs from one program to the next.
        columns = [column for column in zip(*rows, strict=True) if not any(_is_pointer(c, tables) for c in column)]
        for field, column in zip(_plain_fields(struct[1], source), columns, strict=True):
            yield from _numbers(f".{field}", list(column))
    elif str(rows[0]).startswith('"'):
        letters = "j = 0; do sum = add_bits(sum, (uint8_t)(*table)[i][j], 8); while ((*table)[i][j++]);"
        data = b"".join(codecs.escape_decode(text[1:-1].encode())[0] + b"\0" for text in rows)
        yield _Run("text", f"for (i = 0; i < {len(rows)}; i++) {{ {letters} }}", data)
    else:
        yield from _numbers("", rows)


def _numbers(field: str, rows: list[Any]) -> Iterator[_Run]:
    """The run for literals [n] or [n, m]. Named constants, which only choose a branch, are left to the probes."""
    nested = isinstance(rows[0], list)
    literals = [literal for row in rows for literal in row] if nested else rows
    if not all(map(_NUMBER.fullmatch, literals)):
        return
    if all(map(_INTEGER.fullmatch, literals)):
        kind, cast = "integer", "uint32_t"
        numbers = [int(literal.rstrip("ul")) for literal in literals]
        values = np.array([number % 2**32 for number in numbers], "<u4")
        if max(map(abs, numbers)) >= 2**32:
            kind, cast, values = "long", "uint64_t", np.array(numbers, "<i8")
    else:
        narrow = all(literal[-1] in "fNY" or _INTEGER.fullmatch(literal) for literal in literals)
        kind = cast = "float" if narrow else "double"
        values = np.array([float(literal.rstrip("f")) for literal in literals], "<f4" if narrow else "<f8")
        values[np.isnan(values)] = 0
    loops, value = f"for (i = 0; i < {len(rows)}; i++) ", f"({cast})(*table)[i]{field}"
    if nested:
        loops, value = f"{loops}for (j = 0; j < {len(rows[0])}; j++) ", f"{value}[j]"
    yield _Run(kind, f"{loops}sum = add_{kind}(sum, {value});", values.tobytes())


def _parse(body: str) -> list[Any]:
    """An initializer's literals, in lists as its braces nest them."""
    open_lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(body):
        if token == "{":
            open_lists.append([])
        elif token == "}":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif not token.startswith("/*"):
            open_lists[-1].append(token)
    return open_lists[0]


def _plain_fields(struct: str, source: str) -> list[str]:
    """The names of a struct's fields that are not pointers, in order."""
    (body,) = re.findall(rf"^struct {struct} \{{(.*?)^\}};", source, re.M | re.S)
    declarators = re.split("[;,]", re.sub(rf"{_COMMENT}|#[^\n]*|\[[^\]]*\]", "", body, flags=re.S))
    return [text.split()[-1] for text in declarators if text.strip() and "*" not in text]


def _is_pointer(cell: Any, tables: set[str]) -> bool:
    return isinstance(cell, str) and (cell in tables or cell == "NULL")
