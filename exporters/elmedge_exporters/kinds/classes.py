"""Exporting the head for classification. Each temperature is folded into its member's readout."""

from typing import cast

import numpy as np

from elmedge_exporters.c_text import definition, kernel, number_literals, string_literal
from elmedge_exporters.emitters import Arithmetic, CPiece, HeadEmitter, Port
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.serve.session import CLASS_INDEX

_CODE_BYTES = 380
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
            ranked = b.op("Add", probabilities, b.op("Where", raised, b.constant(lift), b.constant(-lift)))
        index = b.op("ArgMax", ranked, axis=1, keepdims=0)
        shape = (self.model.schema.n_outputs,)
        return {CLASS_INDEX: Port(index, "int64", ()), Classes.port: Port(probabilities, "float32", shape)}

    def c(self, name: str) -> CPiece:
        labels = [str(label) for label in self.model.schema.classes]
        names = definition("char *const class_names[OUTPUTS]", [f"{string_literal(label)}," for label in labels], "")
        positive, threshold = self.head.alarm or (-1, 0.0)
        alarm = {"positive": positive, "threshold": number_literals(np.array([threshold], np.float32))[0]}
        raised = f"{positive} if that class's probability is {threshold:.4g} or more, and otherwise\n * " * (
            positive >= 0
        )
        fields = {
            "results": "probabilities",
            "RESULT_KIND": "CLASSES",
            "returns": f"{raised}the index of the likeliest{' other' * bool(raised)} class",
            "head_declarations": kernel("classes.h", name=name),
        }
        # A name also takes its pointer, its NUL, and padding.
        flash = _CODE_BYTES + sum((len(label.encode(errors="replace")) + 8) // 4 * 4 for label in labels)
        source = kernel("classes.c", name=name, tables=names, softmax=kernel("softmax.c"), **alarm)
        return CPiece(source, flash, fields=fields, instructions=(15 + 4 * (positive >= 0)) * len(labels))

    def scoring_instructions(self, members: int, arithmetic: Arithmetic) -> int:
        return 25 + (_SOFTMAX_INSTRUCTIONS[arithmetic] + 9 * (members > 1)) * self.model.schema.n_outputs
