"""Storing weights in fewer bits. Arithmetic on them stays float32."""

from dataclasses import dataclass, replace

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision, Weighted


@dataclass(frozen=True, eq=False)
class Stored:
    """A matrix as it is stored: `values` [rows, columns], times a float32 `scale` [columns] if there is one."""

    values: Array
    scale: Floats | None = None

    def scales(self) -> Floats:
        return np.ones(self.values.shape[1], np.float32) if self.scale is None else self.scale

    def widened(self) -> Floats:
        """The float64 matrix that this stands for."""
        wide = self.values.astype(np.float64)
        return wide if self.scale is None else wide * self.scale


def store(matrix: Floats, precision: Precision) -> Stored:
    """Round a matrix [rows, columns]. Storing the widened result again changes nothing."""
    if precision == "int8":
        scale = (np.abs(matrix).max(axis=0, initial=0.0) / 127).astype(np.float32)
        scale[scale == 0] = 1
        return Stored(np.rint(matrix / scale).clip(-127, 127).astype(np.int8), scale)
    largest = float(np.abs(matrix).max(initial=0.0))
    if largest > float(np.finfo(precision).max):
        raise DataError(
            f"A weight of {largest:.3g} does not fit in {precision}. Train with a smaller C, or store float32."
        )
    return Stored(matrix.astype(precision))


def store_scaled(matrix: Floats, factor: float, precision: Precision) -> Stored:
    """A matrix times a factor, which leaves weights that were rounded as they are."""
    if precision == "float32" or factor == 1:
        return store(matrix * factor, precision)
    stored = store(matrix, precision)
    return Stored(stored.values, (stored.scales().astype(np.float64) * factor).astype(np.float32))


def round_weights(model: Model, precision: Precision) -> Model:
    """The model that an export at this precision is held to. float32 is held to the original."""
    if precision == "float32":
        return replace(model, precision=precision)
    if not all(member.readout.roundable for member in model.members):
        raise DataError(
            f"Rounding this model's weights to {precision} would change how often it alarms, so they stay float32. "
            "For a smaller file, train with --max-size."
        )
    members = tuple(member.changed(lambda part: rounded_matrices(part, precision)) for member in model.members)
    return replace(model, members=members, precision=precision)


def rounded_matrices(part: Weighted, precision: Precision) -> dict[str, Floats]:
    return {name: store(getattr(part, name), precision).widened() for name in part.matrices}
