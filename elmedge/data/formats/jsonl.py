"""JSON Lines: one object a line, whose keys are the columns."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin, Skip
from elmedge.data.formats.cells import from_values
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import Declared, File
from elmedge.data.formats.text import Piece, Span
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.lines import CUT_SHORT, NOT_TEXT, is_cut_json


@dataclass(frozen=True)
class JsonLines:
    span: Span
    names: tuple[str, ...]
    origin: Origin
    notes: tuple[str, ...] = ()
    declared: Mapping[str, Declared] = field(default_factory=dict)

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        # Loggers leave out the key of a silent sensor, so only the whole file tells which columns there are.
        span = Span(file, options, 1 + (options.skip_rows or 0), 1 << 20)
        origin = Origin(file.name, "line", options.decimal, file.position, skip_bad_rows=options.skip_bad_rows)
        names: dict[str, Any] = {}
        length = rows = 1
        for piece in span.pieces():
            length, rows = length + len(piece.text), rows + piece.n_lines
            for record in _records(piece, origin)[0].values():
                names.update(record)
        if not names:
            raise DataError(f"{file.name} is empty: it has no rows.")
        span = replace(span, piece_length=min(length // rows * options.block_rows(len(names)), 1 << 22) + 1)
        return cls(span, tuple(names), origin)

    def blocks(self) -> Iterator[Block]:
        for piece in self.span.pieces():
            records, skipped = _records(piece, self.origin)
            columns = [from_values([record.get(name) for record in records.values()]) for name in self.names]
            lines = np.array(list(records), dtype=np.int64)
            yield Block(
                pa.table(columns, names=list(self.names)), lines, self.origin, size=piece.size, skipped=tuple(skipped)
            )

    def split(self) -> list[Self]:
        return [replace(self, span=span) for span in self.span.split()]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {max(keys, key=keys.count)!r} comes twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _records(piece: Piece, origin: Origin) -> tuple[dict[int, dict[str, Any]], list[Skip]]:
    """The piece's objects, by line, and the lines that hold none."""
    records, skipped = {}, []
    for line, text in enumerate(io.StringIO(piece.text, newline=""), piece.line):
        if text.isspace():
            continue
        try:
            record = _DECODER.decode(text)
            if not isinstance(record, dict):
                raise ValueError(f"it is a {type(record).__name__}")
            if "\\u" in text:
                json.dumps(record, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            if not text.replace("\0", "").strip():
                skipped.append(Skip(line, "nul"))
            elif is_cut_json(text):
                skipped.append(Skip(line, "cut", CUT_SHORT))
            else:
                reason = (
                    f"it is not a JSON object ({getattr(error, 'msg', error)}). JSON Lines has one whole object on "
                    'each line, like {"temperature": 61.2, "site": "north"}.'
                )
                skipped.append(origin.skip(line, NOT_TEXT if "\0" in text else reason))
        else:
            if origin.skip_bad_rows and "\ufffd" in text:
                skipped.append(origin.skip(line, NOT_TEXT))
            else:
                records[line] = record
    return records, skipped
