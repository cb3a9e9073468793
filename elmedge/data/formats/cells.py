"""The schema's rules for cells, applied to whole Arrow columns at once."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.model.schema import (
    MISSING_MARKERS,
    NUMBER_PATTERN,
    category_text,
    is_absent,
    is_overload,
    marker_numbers,
)

Cells = Any
"""An Arrow array, chunked or not."""
Decimal = Literal[".", ","]

# What str.strip removes; none lies above the ideographic space.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_CODES = pa.dictionary(pa.int32(), pa.string())
_GAPS = "'’ \u00a0\u202f"
WRITTEN_NUMBER = {
    mark: rf"[+−-]?(?:[1-9][0-9]{{0,2}}(?:[{other}{_GAPS}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    rf"|(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][+−-]?[0-9]+)?)"
    for mark, other in (".,", ",.")
}
"""For each decimal mark, a number as people write it, perhaps with its thousands set apart."""
INFINITY = r"(?i:[+-]?inf(?:inity)?)|[+-]?[0-9.]+[eE]\+?[0-9]{3,}"


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats
    """[n], NaN where a cell is missing or bad."""
    marked: Bools
    """[n], the cells that say they are missing, as "n/a" and a meter's overload do."""
    bad: Bools
    """[n], the cells that hold other text, or infinity."""


def from_values(values: Sequence[object]) -> Cells:
    """Python values as a column: of text, booleans or numbers if all are the same kind, and otherwise of text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str} or kinds <= {bool} or kinds <= {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):  # Integers too long for Arrow go as text.
            return pa.array(values)
    return pa.array([None if is_absent(value) else str(value) for value in values], pa.string())


def is_number_type(cells: Cells) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type))


def as_text(cells: Cells) -> Cells:
    """Each cell as Python would print it; null where it is null or NaN."""
    kind = cells.type
    if pa.types.is_string(kind):
        return cells
    if pa.types.is_dictionary(kind):
        return as_text(cells.cast(kind.value_type))
    if pa.types.is_floating(kind):
        distinct, positions = np.unique(cells.to_numpy(zero_copy_only=False), return_inverse=True)
        return pa.array([None if np.isnan(value) else str(value) for value in distinct], pa.string()).take(positions)
    if pa.types.is_boolean(kind):
        return pc.if_else(cells, "True", "False")
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Lists, records and raw bytes have no cast.
        return cells.cast(pa.string())
    return pa.array([None if value is None else str(value) for value in cells.to_pylist()], pa.string())


def plain_values(cells: Cells) -> list[Any]:
    """The cells as Python's numbers, booleans or text."""
    plain = pa.types.is_integer(cells.type) or pa.types.is_float64(cells.type) or pa.types.is_boolean(cells.type)
    values: list[Any] = (cells if plain else as_text(cells)).to_pylist()
    return values


def trimmed(cells: Cells) -> Cells:
    """The cells as text with no surrounding spaces, and "" where there is nothing."""
    return pc.utf8_trim(as_text(cells), _SPACES).fill_null("")


def are_blank(texts: Cells) -> Bools:
    return _mask(pc.or_(pc.utf8_is_space(texts), pc.equal(texts, "")).fill_null(True))


def matches(texts: Cells, pattern: str) -> Bools:
    return _mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def respell(cells: Cells, decimal: Decimal | None) -> Cells:
    """The same cells, with numbers like 1.234,5 spelt like 1234.5."""
    if decimal is None or is_number_type(cells) or _plain_numbers(as_text(cells), None) is not None:
        return cells
    texts = trimmed(cells)
    written = matches(texts, WRITTEN_NUMBER[decimal])
    return pc.if_else(written, _spelt_plainly(texts, decimal), as_text(cells)) if written.any() else cells


def without_unit(cells: Cells, unit: str) -> Cells:
    """The same cells, with those like "21 C" spelt like "21" if C is the unit."""
    if not unit or is_number_type(cells):
        return cells
    return pc.replace_substring_regex(trimmed(cells), rf"([0-9.])[{_SPACES}]*\Q{unit}\E$", r"\1")


def read_numbers(cells: Cells, markers: Sequence[str] = (), decimal: Decimal | None = None) -> Numbers:
    """Cells [n] as `parse_number` reads them. Thousands may be set apart only if the decimal mark is known."""
    marked, bad = np.zeros(len(cells), dtype=bool), np.zeros(len(cells), dtype=bool)
    typed = is_number_type(cells) or pa.types.is_boolean(cells.type)
    # The quick reading is tried first, then one that allows for markers, then one that finds the bad cells.
    values = _floats(cells) if typed else _plain_numbers(as_text(cells), decimal)
    if values is None:
        texts = trimmed(cells)
        marked = _among(pc.ascii_lower(texts), sorted(MISSING_MARKERS - {""})) | _among(texts, markers)
        filled = ~marked & _mask(pc.not_equal(texts, ""))
        texts = pc.replace_substring(texts, "−", "-")
        values = _plain_numbers(pc.if_else(filled, texts, None), decimal)
        if values is None:
            bad = filled & ~matches(texts, WRITTEN_NUMBER[decimal] if decimal else NUMBER_PATTERN)
            values = _floats(pc.if_else(filled & ~bad, _spelt_plainly(texts, decimal), None))
    if markers:
        # A float32 column holds -999.9 as nearly as it can.
        stored = cells.type.to_pandas_dtype() if pa.types.is_floating(cells.type) else float
        with np.errstate(over="ignore"):
            marked |= np.isin(values, np.array(list(marker_numbers(markers))).astype(stored)) & np.isfinite(values)
        if decimal == ",":
            marked |= _among(trimmed(cells), markers)
    if (np.abs(values) > 1e37).any():
        marked |= is_overload(values)
        bad |= np.isinf(values)
    if marked.any() or bad.any():
        values = np.where(marked | bad, np.nan, values)
    return Numbers(values, marked, bad)


def _spelt_plainly(texts: Cells, decimal: Decimal | None) -> Cells:
    if decimal is None:
        return texts
    ungrouped = pc.replace_substring_regex(
        pc.replace_substring(texts, "−", "-"), f"[{',' if decimal == '.' else '.'}{_GAPS}]", ""
    )
    return pc.replace_substring(ungrouped, ",", ".")


def _plain_numbers(texts: Cells, decimal: Decimal | None) -> Floats | None:
    """The values, if every cell is null or a finite number with no spaces and no thousands set apart."""
    if (counts := _short_counts(texts)) is not None:
        return counts
    if decimal == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        _floats(texts[:16])  # Arrow is slow to fail on a long column of words, so a few cells go first.
        values = _floats(texts)
    except pa.ArrowInvalid:
        return None
    return values if np.count_nonzero(np.isfinite(values)) + texts.null_count == len(values) else None


def _short_counts(texts: Cells) -> Floats | None:
    """The values, if every cell is one to four digits, as an ADC's are. Arrow takes up to 3 times as long."""
    if texts.null_count or len(texts) < 4_096 or not re.fullmatch("[0-9]{1,4}", texts[0].as_py()):
        return None
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    edges = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    digits, lengths = np.frombuffer(texts.buffers()[2], np.uint8)[: edges[-1]] - np.uint8(ord("0")), np.diff(edges)
    if digits[edges[0] :].max() > 9 or not 1 <= lengths.min() <= lengths.max() <= 4:
        return None
    last, values = edges[1:].astype(np.intp), np.zeros(len(texts), np.uint16)
    for place in range(lengths.max()):
        last -= 1
        values += (digits.take(last, mode="clip") * (lengths > place)).astype(np.uint16) * np.uint16(10**place)
    return values.astype(np.float64)


def as_codes(cells: Cells) -> pa.DictionaryArray:
    """The cells as indices into their distinct spellings, which makes counting and mapping them quick."""
    if cells.type != _CODES:
        cells = as_text(cells).dictionary_encode()
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _spellings(cells: Cells) -> tuple[list[str | None], Ints]:
    """The distinct spellings, with None last, and the index [n] of each cell's."""
    codes = as_codes(cells)
    return [*codes.dictionary.to_pylist(), None], codes.indices.fill_null(len(codes.dictionary)).to_numpy()


def count_texts(cells: Cells) -> Counter[str]:
    """How often each spelling occurs. Null cells are not counted."""
    texts, indices = _spellings(cells)
    counts = zip(texts, np.bincount(indices, minlength=len(texts)).tolist(), strict=True)
    return Counter({text: count for text, count in counts if count and text is not None})


def map_texts(cells: Cells, convert: Callable[[str | None], Any], dtype: type) -> Array:
    """`convert` of each cell [n], called once for each spelling that occurs."""
    texts, indices = _spellings(cells)
    results: Array = np.zeros(len(texts), dtype=dtype)
    for i in np.flatnonzero(np.bincount(indices)).tolist():
        results[i] = convert(texts[i])
    return results.take(indices)


def category_of(text: str | None, markers: Sequence[str]) -> str | None:
    """A cell's category, or None if it is empty or holds one of the user's markers."""
    category = category_text(text)
    return None if category is None or any(category == category_text(marker) for marker in markers) else category


def _floats(cells: Cells) -> Floats:
    if pa.types.is_decimal(cells.type):  # Arrow's own cast misses the nearest float, and with it a marker.
        cells = cells.cast(pa.string())
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _among(texts: Cells, values: Sequence[str]) -> Bools:
    return _mask(pc.is_in(texts, pa.array(values, pa.string())))


def _mask(flags: Cells) -> Bools:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)
