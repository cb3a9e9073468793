"""Exporting the head for regression."""

from typing import cast

import numpy as np

from elmedge_exporters.c_text import array, kernel
from elmedge_exporters.emitters import SAFE_MAGNITUDES, CPiece, FloatType, HeadEmitter, Port
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.model.amounts import Amounts

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. A target this many spreads from 0 needs more.
_DISTANT = 300.0


class AmountsEmitter(HeadEmitter):
    @property
    def head(self) -> Amounts:
        return cast(Amounts, self.model.head)

    @property
    def output_type(self) -> FloatType:
        (least, most), pairs = SAFE_MAGNITUDES, zip(self.head.center, self.head.scale, strict=True)
        narrow = all(abs(center) < _DISTANT * scale and least < scale < most for center, scale in pairs)
        return "float32" if narrow else "float64"

    def onnx(self, b: Builder, fused: str) -> dict[str, Port]:
        head, dtype = self.head, self.output_type
        if dtype != "float32":
            fused = b.cast(fused, dtype)
        scaled = b.op("Mul", fused, b.constant(head.scale, dtype, "target.scale"))
        prediction = b.op("Add", scaled, b.constant(head.center, dtype, "target.center"))
        return {Amounts.port: Port(prediction, dtype, (len(head.scale),))}

    def c(self, name: str) -> CPiece:
        center, scale = np.array([self.head.center, self.head.scale], self.output_type)
        tables = "\n\n".join(
            [array("result_type", "target_center", center), array("result_type", "target_scale", scale)]
        )
        fields = {"results": "predictions", "RESULT_KIND": "TARGETS", "returns": "0", "head_declarations": ""}
        return CPiece(kernel("amounts.c", tables=tables), center.nbytes + scale.nbytes, fields=fields)
