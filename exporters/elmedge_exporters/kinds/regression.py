"""Exporting the head for regression."""

from typing import cast

import numpy as np

from elmedge_exporters.c_text import C_TYPES, array, kernel, number_literals
from elmedge_exporters.emitters import DOUBLE_BYTES, SAFE_MAGNITUDES, CPiece, FloatType, HeadEmitter, Port
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.interval import Interval
from elmedge_runtime.model.regression import Regression

# float32 resolves 6e-8 of a value, and parity allows 1e-4 of a spread. A target this many spreads from 0 needs more.
_DISTANT = 300.0
_CLIP_BYTES, _INTERVAL_BYTES = 96, 1200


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

    def c(self, name: str) -> CPiece:
        scaling = dict(
            zip(("center", "scale"), np.array([self.head.center, self.head.scale], self.output_type), strict=True)
        )
        tables = "\n\n".join(array("result_type", f"target_{key}", values) for key, values in scaling.items())
        clipped = (
            "value < {0} ? {0} : value > {1} ? {1} : value".format(*number_literals(self._ends))
            if self.head.clip
            else "value"
        )
        source, declarations = kernel("regression.c", tables=tables, clipped=clipped), ""
        flash = sum(values.nbytes for values in scaling.values()) + _CLIP_BYTES * bool(self.head.clip)
        if interval := self.head.interval:
            ramps = {key: np.array(getattr(interval, key), np.float32) for key in ("starts", "widths", "weights")}
            arrays = [array("float", f"ramp_{key}", values) for key, values in ramps.items()]
            arrays.append(array("int16_t", "ramp_sources", np.array(interval.sources)))
            source += kernel("interval.c", name=name, ramps=len(interval.sources), tables="\n\n".join(arrays))
            unread = max(interval.sources) < len(self.head.scale)
            declarations = kernel(
                "interval.h",
                name=name,
                NAME=name.upper(),
                coverage=interval.coverage,
                features_note="This model's do not depend on the features, which may be NULL."
                if unread
                else "No pointer may be NULL.",
                feature_type=C_TYPES[self.front.input_type],
                result_type=C_TYPES[self.output_type],
            )
            flash += _INTERVAL_BYTES + sum(values.nbytes for values in ramps.values()) + 2 * len(interval.sources)
        fields = {"results": "predictions", "RESULT_KIND": "TARGETS", "returns": "0", "head_declarations": declarations}
        wide = self.output_type == "float64"
        each = (170 + 90 * bool(self.head.clip)) if wide else 7 + 10 * bool(self.head.clip)
        return CPiece(
            source,
            flash + 40 + DOUBLE_BYTES * (wide and self.front.input_type == "float32"),
            fields=fields,
            instructions=each * len(self.head.scale),
        )

    @property
    def _ends(self) -> Floats:
        largest = float(np.finfo(self.output_type).max)
        return np.clip(self.head.clip or (), -largest, largest).astype(self.output_type)


def _reach(b: Builder, interval: Interval, standardised: str, features: str, outputs: int) -> str:
    values = standardised
    if max(interval.sources) >= outputs:
        values = b.op("Concat", standardised, b.cast(features), axis=1)
    values = b.op("Gather", values, b.constant(interval.sources, np.int32), axis=1)
    heights = b.op("Div", b.op("Sub", values, b.constant(interval.starts)), b.constant(interval.widths))
    zero = b.constant(0)
    ramps = b.op("Min", b.op("Where", b.op("Greater", heights, zero), heights, zero), b.constant(1))
    weights = b.constant(interval.solution[:-1], name="interval.weights")
    return b.op("Exp", b.op("Gemm", ramps, weights, b.constant(interval.solution[-1], name="interval.intercept")))
