"""The model: the one frozen value that all training ends in and every back end starts from.

Calling it is the float64 forward pass, which every export is held to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.device import Device
from elmedge_runtime.model.embedding import Answers, Novelty, Teaching
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.parts import Front, Head, Layer, Precision, Readout, Weighted
from elmedge_runtime.model.schema import Schema

_BLOCK_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Member:
    """One extreme learning machine."""

    layer: Layer
    readout: Readout

    def __call__(self, inputs: Floats) -> Floats:
        return self.readout(self.layer(inputs))

    def arrays(self) -> dict[str, Array]:
        return {**self.layer.arrays(), **self.readout.arrays()}

    def changed(self, change: Callable[[Weighted], Mapping[str, Array]]) -> Member:
        """The member with some of each part's arrays replaced."""
        layer: Any = self.layer
        readout: Any = self.readout
        return Member(replace(layer, **change(layer)), replace(readout, **change(readout)))


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    front: Front
    members: tuple[Member, ...]
    fusion: Fusion
    head: Head
    precision: Precision = "float32"
    """How exports store the weights, unless told otherwise."""
    training: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON facts about the fit. No prediction depends on them."""
    state: Mapping[str, Floats] = field(default_factory=dict)
    """What an updatable model needs to go on learning. Only a detector's is exported, and only to C."""
    novelty: Novelty | None = None
    teaching: Teaching | None = None
    device: Device | None = None
    """What it was trained to fit, if it was given a budget or an arithmetic."""

    @property
    def embedding_size(self) -> int:
        """How many more outputs each member has than the model."""
        placing = self.teaching or self.novelty
        return (placing.axes if placing else 0) + (self.novelty.shortfalls if self.novelty else 0)

    @property
    def needs_inputs(self) -> bool:
        """False if every member reads the raw features, so that the front has only to check them."""
        return not (self.members and all(member.layer.reads_features for member in self.members))

    def synthetic(self, count: int, seed: int = 0) -> Floats:
        return self.front.synthetic(self.schema, count, seed)

    def scores(self, features: Floats) -> Floats:
        """The decision matrices [l, n, k]: each member's posteriors, or its standardised predictions."""
        return np.concatenate([self._scores(block) for block in self._blocks(features)], axis=1)

    def __call__(self, features: Floats) -> Floats:
        """Outputs [n, k], for features in raw units, with category codes and NaN for missing."""
        return np.concatenate([self.head(self.fusion(self._scores(block))) for block in self._blocks(features)])

    def answers(self, features: Floats) -> Answers:
        """The outputs, with the novelty and the embedding if the model has them."""
        if not self.embedding_size:
            return Answers(self(features))
        outputs, embedding = map(np.concatenate, zip(*map(self._with_embedding, self._blocks(features))))
        named = self.head.classify(outputs)
        assert named is not None
        novelty = self.novelty(embedding, named) if self.novelty else None
        return Answers(outputs, novelty, embedding if self.teaching else None)

    def _with_embedding(self, features: Floats) -> tuple[Floats, Floats]:
        outputs, k = self._member_outputs(features), self.schema.n_outputs
        fused = self.fusion(self.head.scores(outputs[..., :k]))
        return self.head(fused), self.head.calibrated(outputs[..., k:]).sum(axis=0)

    def _scores(self, features: Floats) -> Floats:
        return self.head.scores(self._member_outputs(features)[..., : self.schema.n_outputs])

    def _member_outputs(self, features: Floats) -> Floats:
        """[l, n, k + e]."""
        inputs = self.front(features) if self.needs_inputs else features
        return np.array([member(features if member.layer.reads_features else inputs) for member in self.members])

    def _blocks(self, features: Floats) -> Iterator[Floats]:
        widths = (member.layer.width for member in self.members)
        step = max(32, _BLOCK_CELLS // max(self.front.n_inputs, len(self.members) * self.schema.n_outputs, *widths))
        return (features[start : start + step] for start in range(0, len(features) or 1, step))
