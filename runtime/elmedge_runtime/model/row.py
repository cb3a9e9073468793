"""The front for a table's row: impute, scale and one-hot each column."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front
from elmedge_runtime.model.schema import Schema

TransformKind = Literal["linear", "softsign", "onehot"]


@dataclass(frozen=True)
class Transform:
    """How one column becomes inputs. With z = (x - center)·scale, and x = fill where it is missing:

    linear: gain·z + offset.  softsign: gain·z / (1 + |z|) + offset.  onehot: gain·[x = code] + offset.
    """

    kind: TransformKind
    center: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    """The median. For a category it is the commonest code, which only explanations use."""
    gain: float = 1.0
    offset: float = 0.0
    flag_missing: bool = False
    """Whether the column also gives an input that is 1 where it is missing, and 0 elsewhere."""


class Encoding(NamedTuple):
    """The columns' transforms as arrays. The d inputs are a numbers, then b missing flags, then c one-hots."""

    numeric_columns: Ints  # [a]
    fill: Floats  # [a]
    center: Floats  # [a]
    scale: Floats  # [a]
    squashed: Bools  # [a]
    flag_columns: Ints  # [b]
    hot_columns: Ints  # [c]
    hot_codes: Ints  # [c]
    gain: Floats  # [d]
    offset: Floats  # [d]


@dataclass(frozen=True)
class Row(Front):
    kind = "row"

    transforms: tuple[Transform, ...]
    categories: tuple[int, ...]
    """How many each column has."""

    @classmethod
    def of(cls, schema: Schema, transforms: Iterable[Transform]) -> Row:
        return cls(tuple(transforms), tuple(len(column.categories) for column in schema.columns))

    @classmethod
    def read(cls, document: Document, schema: Schema) -> Row:
        entries = fields.get(document, "transforms", list)
        fields.require(len(entries) == len(schema.columns), "transforms", "one for each column")
        transforms = []
        for entry, column in zip(entries, schema.columns):
            kind = fields.choice(entry, "kind", get_args(TransformKind))
            fields.require((kind == "onehot") == (column.kind == "category"), "transforms", "of their columns' kinds")
            numbers = {key: fields.number(entry, key) for key in ("center", "scale", "fill", "gain", "offset")}
            transforms.append(Transform(kind, **numbers, flag_missing=fields.get(entry, "flag_missing", bool)))
        return cls.of(schema, transforms)

    def describe(self) -> Document:
        return {"transforms": [asdict(transform) for transform in self.transforms]}

    @cached_property
    def encoding(self) -> Encoding:
        numeric = [i for i, t in enumerate(self.transforms) if t.kind != "onehot"]
        flags = [i for i, t in enumerate(self.transforms) if t.flag_missing]
        hot = [(i, code) for i, count in enumerate(self.categories) for code in range(count)]
        numbers = [self.transforms[i] for i in numeric]
        owners = numbers + [Transform("linear")] * len(flags) + [self.transforms[i] for i, _ in hot]
        return Encoding(
            numeric_columns=np.array(numeric, dtype=np.int64),
            fill=np.array([t.fill for t in numbers], dtype=float),
            center=np.array([t.center for t in numbers], dtype=float),
            scale=np.array([t.scale for t in numbers], dtype=float),
            squashed=np.array([t.kind == "softsign" for t in numbers], dtype=bool),
            flag_columns=np.array(flags, dtype=np.int64),
            hot_columns=np.array([i for i, _ in hot], dtype=np.int64),
            hot_codes=np.array([code for _, code in hot], dtype=np.int64),
            gain=np.array([t.gain for t in owners], dtype=float),
            offset=np.array([t.offset for t in owners], dtype=float),
        )

    @property
    def n_inputs(self) -> int:
        return len(self.encoding.gain)

    def __call__(self, features: Floats) -> Floats:
        encoding = self.encoding
        numbers = features[:, encoding.numeric_columns].astype(float, copy=False)
        inputs: Floats = (np.where(np.isnan(numbers), encoding.fill, numbers) - encoding.center) * encoding.scale
        if encoding.squashed.any():
            inputs /= 1.0 + encoding.squashed * np.abs(inputs)
        if len(encoding.gain) > len(encoding.fill):
            flags = np.isnan(features[:, encoding.flag_columns])
            inputs = np.hstack([inputs, flags, features[:, encoding.hot_columns] == encoding.hot_codes])
        inputs *= encoding.gain
        inputs += encoding.offset
        return np.ascontiguousarray(inputs)

    def synthetic(self, schema: Schema, count: int, seed: int = 0) -> Floats:
        """Rows within the training ranges, with gaps in every fourth.

        Most lie near the typical values, where a classifier is undecided and rounding shows.
        """
        rng = np.random.default_rng(seed)
        rows = np.empty((count, len(schema.columns)))
        reach = rng.choice([0.3, 0.6, 1.0], size=count)
        anywhere = np.arange(count) % 8 == 7
        for i, (column, transform) in enumerate(zip(schema.columns, self.transforms)):
            if column.kind == "category":
                rows[:, i] = rng.integers(len(column.categories), size=count) if column.categories else np.nan
                continue
            slope = abs(transform.scale * transform.gain)
            spread = min(1 / slope if slope else np.inf, (column.high - column.low) / 4)
            near = (transform.fill + spread * reach * rng.standard_normal(count)).clip(column.low, column.high)
            rows[:, i] = np.where(anywhere, rng.uniform(column.low, column.high, count), near)
        for row in rows[1::4]:
            row[rng.integers(len(row), size=1 + len(row) // 10)] = np.nan
        return rows

    def typical(self, schema: Schema) -> Floats:
        return np.array([transform.fill for transform in self.transforms])

    def spreads(self, schema: Schema) -> Floats:
        ranges = [column.high - column.low if column.kind == "numeric" else 1.0 for column in schema.columns]
        return np.minimum(ranges, [1 / abs(t.scale) if t.scale else np.inf for t in self.transforms])
