"""Rows as members see them, and how members' held-out scores are judged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from elmedge.dataset import Dataset
from elmedge.solvers.sums import Nodes
from elmedge.training.rows import TargetCoding, apply_class_weights, weights_of
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.model import Member, Model, Transform
from elmedge_runtime.model.row import Encoding


@dataclass(frozen=True, eq=False)
class Problem:
    inputs: Floats  # [n, d]
    targets: Floats  # [n, k], one-hot or standardised
    weights: Floats  # [n]
    classes: bool

    @classmethod
    def of(cls, data: Dataset, transforms: tuple[Transform, ...], coding: TargetCoding) -> Self:
        inputs = Encoding.of(data.schema, transforms).apply(data.features)
        return cls(inputs, coding(data.targets), weights_of(data), data.schema.task == "classification")

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows], self.weights[rows], self.classes)

    def squared_error(self, outputs: Floats) -> float:
        return float(np.average(((outputs - self.targets) ** 2).mean(axis=1), weights=self.weights))

    def merit(self, outputs: Floats) -> float:
        """What a density is proportional to: accuracy, or for regression 1 / mean squared error."""
        if self.classes:
            return float(np.average(outputs.argmax(axis=1) == self.targets.argmax(axis=1), weights=self.weights))
        return 1 / max(self.squared_error(outputs), 1e-12)

    def score(self, outputs: Floats, coding: TargetCoding) -> dict[str, Any]:
        """The figure that users are shown for outputs [n, k]: accuracy, or RMSE in the targets' units."""
        if self.classes:
            return {"metric": "accuracy", "score": round(self.merit(outputs), 4)}
        squares = np.average(((outputs - self.targets) * coding.scale) ** 2, axis=0, weights=self.weights)
        return {"metric": "rmse", "score": float(f"{np.sqrt(squares.mean()):.5g}")}


def coding_of(model: Model) -> TargetCoding:
    return TargetCoding(model.schema.n_outputs, model.target_center, model.target_scale)


def make_member(nodes: Nodes, solution: Floats) -> Member:
    parts = (nodes.weights, nodes.bias, solution[:-1], solution[-1])
    return Member(nodes.activation, *(np.array(part, dtype=np.float64, order="C") for part in parts))


def nodes_of(member: Member) -> Nodes:
    return Nodes(member.activation, member.weights, member.bias)


def solution_of(member: Member) -> Floats:
    """β and then the intercept, [m + 1, k]."""
    return np.vstack([member.beta, member.intercept])


@dataclass(frozen=True, eq=False)
class Posing:
    """Turns any block of rows into a Problem as one model sees it. Small enough to send to a worker."""

    transforms: tuple[Transform, ...]
    coding: TargetCoding
    class_weights: Floats | None

    def __call__(self, data: Dataset) -> Problem:
        return Problem.of(apply_class_weights(data, self.class_weights), self.transforms, self.coding)
