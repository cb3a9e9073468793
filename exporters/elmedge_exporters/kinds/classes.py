"""Exporting the head for classification. Each temperature is folded into its member's readout."""

from typing import cast

from elmedge_exporters.c_text import definition, kernel, string_literal
from elmedge_exporters.emitters import CPiece, HeadEmitter, Port
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.serve.session import CLASS_INDEX


class ClassesEmitter(HeadEmitter):
    @property
    def head(self) -> Classes:
        return cast(Classes, self.model.head)

    def sharpness(self, member: int) -> float:
        return 1.0 if self.head.temperatures is None else 1 / self.head.temperatures[member]

    def onnx_scores(self, b: Builder, outputs: str) -> str:
        return b.op("Softmax", outputs)

    def onnx(self, b: Builder, fused: str) -> dict[str, Port]:
        probabilities = b.op("LpNormalization", fused, p=1) if self.model.fusion.kind == "choquet" else fused
        # From the final probabilities, so that the label is the largest of them even in a tie.
        index = b.op("ArgMax", probabilities, axis=1, keepdims=0)
        shape = (self.model.schema.n_outputs,)
        return {CLASS_INDEX: Port(index, "int64", ()), Classes.port: Port(probabilities, "float32", shape)}

    def c(self, name: str) -> CPiece:
        labels = [str(label) for label in self.model.schema.classes]
        names = definition("char *const class_names[OUTPUTS]", [f"{string_literal(label)}," for label in labels])
        fields = {
            "results": "probabilities",
            "RESULT_KIND": "CLASSES",
            "returns": "the index of the likeliest class",
            "head_declarations": kernel("classes.h", name=name),
        }
        # A name also takes its pointer, its NUL, and padding.
        flash = sum(len(label.encode(errors="replace")) + 8 for label in labels)
        return CPiece(kernel("classes.c", name=name, tables=names), flash, fields=fields)
