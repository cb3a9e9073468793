"""Reading values from a file's JSON document, each checked before it is used."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import ModelFileError

Document = dict[str, Any]


def require(holds: bool, key: str, needed: str) -> None:
    if not holds:
        raise ModelFileError(f"its {key!r} must be {needed}")


def get(entry: object, key: str, kind: type, default: Any = None) -> Any:
    """The value, which must be of this type. Without a default it must be there."""
    if not isinstance(entry, dict) or (key not in entry and default is None):
        raise ModelFileError(f"its description has no {key!r}")
    require(key not in entry or type(entry[key]) is kind, key, f"of type {kind.__name__}")
    return entry.get(key, default)


def choice(entry: object, key: str, known: Collection[str], default: str | None = None) -> Any:
    name = get(entry, key, str, default)
    if name not in known:
        raise ModelFileError(
            f"its {key} {name!r} is not one that this release knows ({', '.join(known)}); upgrade elmedge"
        )
    return name


def number(entry: Document, key: str, default: float | None = None) -> float:
    value: Any = entry.get(key, default)
    require(_is_number(value), key, "a finite number")
    return float(value)


def numbers(entry: object, key: str, count: int | None = None) -> tuple[float, ...]:
    values = get(entry, key, list)
    require(all(map(_is_number, values)), key, "finite numbers")
    require(count is None or len(values) == count, key, f"{count} numbers")
    return tuple(map(float, values))


def texts(entry: object, key: str, default: list[str] | None = None) -> tuple[str, ...]:
    values = get(entry, key, list, default)
    require(all(type(value) is str for value in values), key, "a list of strings")
    return tuple(values)


def whole(values: Floats, key: str, least: int, most: int) -> Ints:
    holds = (values == np.floor(values)) & (least <= values) & (values <= most)
    require(bool(holds.all()), key, f"whole numbers from {least} to {most}")
    return values.astype(np.int64)


def _is_number(value: Any) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 1e308)
