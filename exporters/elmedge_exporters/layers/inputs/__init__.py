"""The layer whose nodes are a row's inputs."""

import numpy as np

from elmedge_exporters.emitters import GraphInputs, LayerEmitter
from elmedge_exporters.fronts.row import RowEmitter
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.inputs import Inputs


class InputsEmitter(LayerEmitter[Inputs]):
    front: RowEmitter

    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        gained = b.op("Mul", inputs.inputs, b.op("Transpose", inputs.gain)) if inputs.gain else inputs.inputs
        return b.op("Add", gained, self.front.offset) if self.front.offset.any() else gained

    def c(self, name: str) -> CPiece:
        order = self.front.c_order
        tables = [
            Numbers(f"{name}_places", order.astype(np.int16)),
            Numbers(f"{name}_offsets", self.front.offset[order].astype(np.float32)),
        ]
        return CPiece("inputs/inputs.c", {"layer": name}, tables, Cost(64, 4 * len(order)))
