"""Constant tables in C, as typed values. Each gives its text, its bytes in flash and its part of the checksum."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elmedge_exporters.writing.c_text import C_TYPES, braced, number_literals, string_literal, utf8
from elmedge_runtime.arrays import Array

# The narrow types are those of c/templates/helpers.c, which widens them where flash can only be read in words.
_NARROW_TYPES = {"float16": "table_int16", **{name: f"table_{name}" for name in ("int8", "uint8", "int16", "uint16")}}
_LINE_LENGTH = 116
_POINTER_BYTES = 4


def c_type(dtype: np.dtype[Any]) -> str:
    """The type in which a table holds such values."""
    return _NARROW_TYPES.get(dtype.name) or C_TYPES[dtype.name]


@dataclass(frozen=True, eq=False)
class Table(ABC):
    name: str

    @abstractmethod
    def text(self) -> str:
        """Its definition."""

    @property
    @abstractmethod
    def flash_bytes(self) -> int:
        """On a 32-bit processor, with padding."""

    @abstractmethod
    def checked_bytes(self) -> bytes:
        """Its values, little-endian. Pointers and padding differ between processors, so are left out."""

    @abstractmethod
    def checksum_lines(self) -> list[str]:
        """Statements that add those same bytes to `sum`, with the functions of c/templates/checksum.c."""


@dataclass(frozen=True, eq=False)
class Numbers(Table):
    """An array of any shape, flattened. Its dtype gives its C type."""

    values: Array
    word_aligned: bool = False

    def text(self) -> str:
        aligned = "ALIGNED " if self.word_aligned else ""
        start = f"TABLE {aligned}{c_type(self.values.dtype)} {self.name}[{self.values.size}]"
        literals = ", ".join(number_literals(self.values.ravel()))
        return _definition(start, textwrap.wrap(literals, _LINE_LENGTH, break_on_hyphens=False))

    @property
    def flash_bytes(self) -> int:
        return _padded(self.values.nbytes)

    def checked_bytes(self) -> bytes:
        return self.values.astype(self.values.dtype.newbyteorder("<")).tobytes()

    def checksum_lines(self) -> list[str]:
        return [_add_to_sum(self.values, self.name, self.values.size)]


@dataclass(frozen=True, eq=False)
class Structs(Table):
    """Rows of a struct that a template declares, with its fields in this order and of these types.

    A field is an array [n] or [n, size], or a list of n tables to point at.
    """

    struct: str
    fields: Mapping[str, Array | Sequence[Table]]
    comments: Sequence[str] = ()
    """One for each row, already safe in a comment."""

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))

    @property
    def _numbers(self) -> dict[str, Array]:
        return {name: values for name, values in self.fields.items() if isinstance(values, np.ndarray)}

    def text(self) -> str:
        rows = [braced(cells) + "," for cells in zip(*map(_cells, self.fields.values()), strict=True)]
        if self.comments:
            rows = [f"{row} /* {comment} */" for row, comment in zip(rows, self.comments, strict=True)]
        return _definition(f"TABLE struct {self.struct} {self.name}[{len(self)}]", rows)

    @property
    def flash_bytes(self) -> int:
        layout = [
            (name, values.dtype, values.shape[1:]) if isinstance(values, np.ndarray) else (name, f"u{_POINTER_BYTES}")
            for name, values in self.fields.items()
        ]
        return _padded(len(self) * np.dtype(layout, align=True).itemsize)

    def checked_bytes(self) -> bytes:
        numbers = self._numbers
        layout = [(name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in numbers.items()]
        rows = np.zeros(len(self), layout)
        for name, values in numbers.items():
            rows[name] = values
        return rows.tobytes()

    def checksum_lines(self) -> list[str]:
        # An AVR's GCC loses the address space of a struct's array that is given by its name alone.
        statements = [
            _add_to_sum(values, f"&{self.name}[row].{name}{'[0]' if values.ndim > 1 else ''}", values[0].size)
            for name, values in self._numbers.items()
        ]
        return _for_each_row(len(self), statements)


@dataclass(frozen=True, eq=False)
class Strings(Table):
    """Text that callers are given, and which is therefore in the address space of ordinary pointers."""

    texts: Sequence[str]

    def text(self) -> str:
        lines = [f"{string_literal(text)}," for text in self.texts]
        return _definition(f"static const char *const {self.name}[{len(self.texts)}]", lines)

    @property
    def flash_bytes(self) -> int:
        return sum(_POINTER_BYTES + _padded(len(utf8(text)) + 1) for text in self.texts)

    def checked_bytes(self) -> bytes:
        return b"".join(utf8(text).partition(b"\0")[0] + b"\0" for text in self.texts)

    def checksum_lines(self) -> list[str]:
        return _for_each_row(len(self.texts), [f"sum = add_text(sum, {self.name}[row]);"])


def records(name: str, struct: str, rows: Sequence[Mapping[str, Any]]) -> list[Table]:
    """The tables that some structs point at, and then those structs.

    A row's field is a NumPy scalar, or else what it points at: a table, which is named here, or an array.
    """

    def pointed_at(field: str, index: int) -> Table:
        value = rows[index][field]
        return replace(value if isinstance(value, Table) else Numbers("", value), name=f"{name}_{field}_{index}")

    numbers = {field: np.array([row[field] for row in rows]) for field in rows[0] if np.isscalar(rows[0][field])}
    pointers = {field: [pointed_at(field, i) for i in range(len(rows))] for field in rows[0] if field not in numbers}
    tables = [table for of_row in zip(*pointers.values(), strict=True) for table in of_row]
    return [*tables, Structs(name, struct, {**pointers, **numbers})]


def _cells(field: Array | Sequence[Table]) -> list[str]:
    if not isinstance(field, np.ndarray):
        return [table.name for table in field]
    if field.ndim == 1:
        return number_literals(field)
    return [braced(number_literals(row)) for row in field]


def _add_to_sum(values: Array, pointer: str, count: int) -> str:
    kind = "int16" if values.dtype == np.float16 else values.dtype.name
    return f"sum = add_{kind}(sum, {pointer}, {count});"


def _for_each_row(count: int, statements: Sequence[str]) -> list[str]:
    if not statements:
        return []
    return [f"for (int32_t row = 0; row < {count}; row++) {{", *(f"    {line}" for line in statements), "}"]


def _definition(start: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{start} = {{", *(f"    {line}" for line in lines), "};"])


def _padded(size: int) -> int:
    return size + -size % 4
