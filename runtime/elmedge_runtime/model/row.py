"""From feature rows in raw units to the inputs that members see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.model import Transform
from elmedge_runtime.model.schema import Schema


@dataclass(frozen=True, eq=False)
class Encoding:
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

    @classmethod
    def of(cls, schema: Schema, transforms: Sequence[Transform]) -> Encoding:
        numeric = [i for i, t in enumerate(transforms) if t.kind != "onehot"]
        flags = [i for i, t in enumerate(transforms) if t.flag_missing]
        hot = [(i, code) for i, column in enumerate(schema.columns) for code in range(len(column.categories))]
        numbers = [transforms[i] for i in numeric]
        owners = numbers + [Transform("linear")] * len(flags) + [transforms[i] for i, _ in hot]
        return cls(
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

    def apply(self, features: Floats) -> Floats:
        """Features [n, columns], with category codes and NaN for missing, to float64 inputs [n, d]."""
        numbers = features[:, self.numeric_columns].astype(float, copy=False)
        inputs: Floats = (np.where(np.isnan(numbers), self.fill, numbers) - self.center) * self.scale
        if self.squashed.any():
            inputs /= 1.0 + self.squashed * np.abs(inputs)
        if len(self.gain) > len(self.fill):
            flags = np.isnan(features[:, self.flag_columns])
            inputs = np.hstack([inputs, flags, features[:, self.hot_columns] == self.hot_codes])
        inputs *= self.gain
        inputs += self.offset
        return np.ascontiguousarray(inputs)
