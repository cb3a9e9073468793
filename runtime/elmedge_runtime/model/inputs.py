"""The layer that passes a row's inputs on as they are, for a readout that needs no other nodes."""

from __future__ import annotations

from dataclasses import dataclass

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.parts import Front, Layer, Load
from elmedge_runtime.model.row import Row


@dataclass(frozen=True, eq=False)
class Inputs(Layer):
    kind = "inputs"

    count: int

    @classmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Inputs:
        fields.require(isinstance(front, Row) and nodes == front.n_inputs, "nodes", "as many as a row has inputs")
        return cls(nodes)

    def __len__(self) -> int:
        return self.count

    def __call__(self, inputs: Floats) -> Floats:
        return inputs
