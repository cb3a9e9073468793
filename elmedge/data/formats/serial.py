"""Serial captures: a board's noise, and values that carry their names as the Arduino plotter takes them, x:1.0."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin, Skip
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import File, Held
from elmedge.data.formats.text import open_text
from elmedge_runtime.input.lines import CUT_SHORT
from elmedge_runtime.input.serial import (
    BOARD_LOG,
    TERMINAL_STAMP,
    UNPRINTABLE,
    begins_with_noise,
    board_lines,
    labelled_values,
)
from elmedge_runtime.model.schema import listed, quoted

_NOISE_AT_MOST, _NOISE_LOOKED_FOR = 4_096, 1 << 20


def without_board_noise(file: File, scratch: Callable[[], Path]) -> File:
    """A copy of a capture without boot noise, colours and log lines, if it has any near its start; or else the file."""
    with open(file.path, "rb") as stream:
        start = stream.read(_NOISE_LOOKED_FOR).decode(errors="surrogateescape")
    head = start[:_NOISE_AT_MOST]
    is_text = not UNPRINTABLE.search(start[len(head) // 2 : len(head)])
    if not is_text or not (begins_with_noise(head) or "\x1b[" in start or any(map(BOARD_LOG.match, head.splitlines()))):
        return file
    as_it_is: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    with open(file.path, **as_it_is) as text, open(copy := scratch() / "capture", "w", **as_it_is) as clean:
        clean.writelines(line for _, line in board_lines(text))
    return replace(file, path=copy)


def is_labelled(start: str) -> bool:
    """Whether most of the later lines in this start of a file are values with names, and the names come again."""
    lines = [TERMINAL_STAMP.sub("", line) for line in start.splitlines()[-40:] if line.strip()]
    rows = [values for values in map(labelled_values, lines) if values]
    names = [name for values in rows for name in values]
    return 2 * len(rows) > len(lines) and len(names) >= 2 * len(set(names))


def open_labelled(file: File, options: ReadOptions) -> Held:
    """A row is a line, or as many lines as it takes for a name to come again."""
    origin = Origin(file.name, "line", None, file.position, skip_bad_rows=options.skip_bad_rows)
    with open_text(file, options) as (stream, _):
        lines = islice(enumerate(stream, 1), options.skip_rows, None)
        texts = {number: TERMINAL_STAMP.sub("", text) for number, text in lines}
    parsed = {number: labelled_values(text) or {} for number, text in texts.items()}
    forms = Counter(tuple(values) for values in parsed.values() if values)
    usual = _usual_forms(forms)
    names = list(dict.fromkeys(name for form in sorted(usual, key=len, reverse=True) for name in form))
    first = next(number for number, values in parsed.items() if tuple(values) in usual)
    banner = {text.strip() for number, text in texts.items() if number < first and text.strip()}

    rows: dict[int, dict[str, str]] = {}
    row: dict[str, str] = {}
    skipped, blank = [], []
    for number, values in parsed.items():
        text = texts[number]
        if number < first:
            continue
        if not text.strip(" \t\r\n,;|"):
            blank.append(number)
        elif not text.endswith(("\n", "\r")) and tuple(values) not in usual:
            skipped.append(Skip(number, "cut", CUT_SHORT))
        elif text.strip() in banner:
            skipped.append(Skip(number, "header"))
        elif values and values.keys() <= set(names):
            if not row or row.keys() & values.keys():
                row = rows[number] = {}
            row.update(values)
        else:
            fault = f"{quoted(text.strip())} is not values named {listed(names)}, as the other lines are."
            skipped.append(origin.skip(number, fault))
    cells = pa.table({name: pa.array([row.get(name) or None for row in rows.values()], pa.string()) for name in names})
    block = Block(cells, np.array(list(rows)), origin, tuple(blank), os.path.getsize(file.path), tuple(skipped))
    note = f"{file.name}: the values start on line {first}, and what is above it is passed over."
    return Held.of(block, options, (note,) if banner else ())


def _usual_forms(forms: Counter[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
    """The runs of names that the board prints again and again, unlike a banner's "Rate: 100" or a line cut short."""
    most = max(forms.values())
    return [form for form, count in forms.items() if count == most or count > max(2, most / 50)]
