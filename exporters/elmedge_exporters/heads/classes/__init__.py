"""Exporting the head for classification. Each temperature is folded into its member's readout."""

from pathlib import Path
from typing import cast

import numpy as np

from elmedge_exporters.emitters import Arithmetic, HeadEmitter, Port, Results
from elmedge_exporters.heads.classes.novelty import novelty_piece
from elmedge_exporters.heads.classes.teaching import teaching_piece
from elmedge_exporters.writing.c_tables import Strings
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.c_text import comment_text
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.serve.session import CLASS_INDEX

_HERE = Path(__file__).parent
_CODE_BYTES, _SOFTMAX_BYTES = 130, 250
_SOFTMAX_INSTRUCTIONS = {"float": 33, "integer": 23}


class ClassesEmitter(HeadEmitter):
    @property
    def head(self) -> Classes:
        return cast(Classes, self.model.head)

    def sharpness(self, member: int) -> float:
        return 1.0 if self.head.temperatures is None else 1 / self.head.temperatures[member]

    def onnx_scores(self, b: Builder, outputs: str) -> str:
        return b.op("Softmax", outputs)

    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        probabilities = b.op("LpNormalization", fused, p=1) if self.model.fusion.kind == "choquet" else fused
        # From the final probabilities, so that the label is the largest of them even in a tie.
        ranked, alarm = probabilities, self.head.alarm
        if alarm:
            lift = 2.0 * (np.arange(self.model.schema.n_outputs) == alarm.positive)
            raised = b.op("GreaterOrEqual", probabilities, b.constant(alarm.threshold, name="alarm.threshold"))
            ranked = b.op("Add", probabilities, b.op("Where", raised, lift, -lift))
        index = b.op("ArgMax", ranked, axis=1, keepdims=0)
        shape = (self.model.schema.n_outputs,)
        return {CLASS_INDEX: Port(index, "int64", ()), Classes.port: Port(probabilities, "float32", shape)}

    @property
    def results(self) -> Results:
        returned = "the index of the likeliest class"
        if alarm := self.head.alarm:
            returned = (
                f"{alarm.positive} if that class's probability is {alarm.threshold:.4g} or more, and otherwise\n"
                " * the index of the likeliest other class"
            )
        entries = [comment_text(str(label)) for label in self.model.schema.classes]
        return Results("probabilities", "CLASSES", entries, returned)

    def c_scores(self, members: int, arithmetic: Arithmetic) -> CPiece:
        instructions = 25 + (_SOFTMAX_INSTRUCTIONS[arithmetic] + 9 * (members > 1)) * self.model.schema.n_outputs
        return CPiece(_HERE / "softmax.c", cost=Cost(_SOFTMAX_BYTES, instructions))

    def c(self) -> CPiece:
        labels = [str(label) for label in self.model.schema.classes]
        return CPiece(
            _HERE / "classes.c",
            {"alarm": self.head.alarm},
            [Strings("class_names", labels)],
            Cost(_CODE_BYTES, (19 if self.head.alarm else 15) * len(labels)),
            functions=[PublicFunction("class_name", 8)],
        )

    def c_extras(self) -> list[CPiece]:
        guard, teaching, size = self.model.novelty, self.model.teaching, self.model.embedding_size
        return [
            *([novelty_piece(guard, size)] if guard else []),
            *([teaching_piece(teaching, bool(guard), size)] if teaching else []),
        ]
