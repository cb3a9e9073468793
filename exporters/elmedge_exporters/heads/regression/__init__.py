"""Exporting the head for regression."""

from typing import cast

import numpy as np

from elmedge_exporters.emitters import DOUBLE_BYTES, SAFE_MAGNITUDES, FloatType, HeadEmitter, Port, Results
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.c_text import comment_text, number_literals
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.interval import Interval
from elmedge_runtime.model.regression import Regression

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. A target this many spreads from 0 needs more.
_DISTANT = 300.0
_CLIP_BYTES, _INTERVAL_BYTES = 96, 1200
_DOUBLE_PRODUCT_BYTES = 1550
"""What libgcc adds where doubles are only multiplied and added."""


class RegressionEmitter(HeadEmitter):
    @property
    def head(self) -> Regression:
        return cast(Regression, self.model.head)

    @property
    def output_type(self) -> FloatType:
        (least, most), pairs = SAFE_MAGNITUDES, zip(self.head.center, self.head.scale, strict=True)
        narrow = all(abs(center) < _DISTANT * scale and least < scale < most for center, scale in pairs)
        return "float32" if narrow else "float64"

    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        head, dtype = self.head, self.output_type
        scale, center = b.constant(head.scale, dtype, "target.scale"), b.constant(head.center, dtype, "target.center")
        ends = [
            b.constant(end, dtype, f"target.{name}") for name, end in zip(("low", "high"), self._ends, strict=False)
        ]

        def widened(value: str) -> str:
            return b.op("Mul", value if dtype == "float32" else b.cast(value, dtype), scale)

        def clipped(value: str) -> str:
            return b.op("Clip", value, *ends) if ends else value

        prediction = clipped(b.op("Add", widened(fused), center))
        ports = {Regression.port: prediction}
        if head.interval:
            standardised = b.cast(b.op("Div", b.op("Sub", prediction, center), scale))
            reach = widened(_reach(b, head.interval, standardised, features, len(head.scale)))
            ports |= {name: clipped(b.op(op, prediction, reach)) for name, op in (("lower", "Sub"), ("upper", "Add"))}
        return {name: Port(value, dtype, (len(head.scale),)) for name, value in ports.items()}

    @property
    def results(self) -> Results:
        return Results("predictions", "TARGETS", [comment_text(name) for name in self.model.schema.targets], "0")

    def c(self) -> CPiece:
        head, dtype = self.head, self.output_type
        tables = [Numbers(f"target_{key}", np.array(getattr(head, key), dtype)) for key in ("center", "scale")]
        code, each = 40, 115 if dtype == "float64" else 7
        if head.clip:
            code += _CLIP_BYTES
            each += 90 if dtype == "float64" else 10
        if dtype == "float64" and self.front.input_type != "float64":
            code += DOUBLE_BYTES if head.clip or head.interval else _DOUBLE_PRODUCT_BYTES
        fields = {"ends": number_literals(self._ends)}
        return CPiece("regression/regression.c", fields, tables, Cost(code, each * len(head.scale)))

    def c_extras(self) -> list[CPiece]:
        if not (interval := self.head.interval):
            return []
        keys = ("starts", "widths", "weights")
        tables = [Numbers(f"ramp_{key}", np.array(getattr(interval, key), np.float32)) for key in keys]
        fields = {
            "ramps": len(interval.sources),
            "coverage": interval.coverage,
            "reads_features": max(interval.sources) >= len(self.head.scale),
            "clipped": self.head.clip is not None,
        }
        piece = CPiece(
            "regression/interval.c",
            fields,
            [*tables, Numbers("ramp_sources", np.array(interval.sources).astype(np.int16))],
            Cost(_INTERVAL_BYTES),
            functions=[PublicFunction("interval", 160 + 4 * len(interval.sources))],
        )
        return [piece]

    @property
    def _ends(self) -> Floats:
        largest = float(np.finfo(self.output_type).max)
        return np.clip(self.head.clip or (), -largest, largest).astype(self.output_type)


def _reach(b: Builder, interval: Interval, standardised: str, features: str, outputs: int) -> str:
    values = standardised
    if max(interval.sources) >= outputs:
        values = b.op("Concat", standardised, b.cast(features), axis=1)
    values = b.op("Gather", values, b.constant(interval.sources, np.int32), axis=1)
    heights = b.op("Div", b.op("Sub", values, interval.starts), interval.widths)
    zero = b.constant(0)
    ramps = b.op("Min", b.op("Where", b.op("Greater", heights, zero), heights, zero), 1)
    weights = b.constant(interval.solution[:-1], name="interval.weights")
    return b.op("Exp", b.op("Gemm", ramps, weights, b.constant(interval.solution[-1], name="interval.intercept")))
