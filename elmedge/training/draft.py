"""A model solved on the rows in memory, with what is needed to solve it again on more."""

from dataclasses import dataclass
from typing import Literal

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Model

Solver = Literal["logistic", "ridge"]


@dataclass(frozen=True, eq=False)
class Draft:
    model: Model
    solvers: tuple[Solver, ...]
    ridges: tuple[float, ...]
    """1/C for each member, against the rows' own weights."""
    intercept: bool
    merits: Floats
    """Each member's held-out accuracy, or 1 / mean squared error, [l]."""


def member_facts(kind: str, solver: Solver, ridge: float) -> dict[str, str | float]:
    return {"kind": kind, "solver": solver, "ridge": float(f"{ridge:.4g}")}
