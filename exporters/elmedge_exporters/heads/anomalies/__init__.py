"""Exporting the head for anomalies."""

from pathlib import Path
from typing import cast

import numpy as np

from elmedge_exporters.emitters import HeadEmitter, Port, Results
from elmedge_exporters.heads.anomalies.learning import learning_piece
from elmedge_exporters.writing.c_template import CPiece
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.serve.session import CLASS_INDEX

_HERE = Path(__file__).parent


class AnomaliesEmitter(HeadEmitter):
    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        score = b.op("Reshape", fused, b.ints(-1))
        alarm = b.cast(b.op("Greater", score, b.constant(THRESHOLD, name="threshold")), np.int64)
        return {Anomalies.port: Port(score, "float32", ()), CLASS_INDEX: Port(alarm, "int64", ())}

    @property
    def results(self) -> Results:
        entries = ["the score, which is higher for a stranger row"]
        return Results("score", "SCORES", entries, "1 for an anomaly and 0 for a normal row")

    def c(self) -> CPiece:
        fields = {"threshold": THRESHOLD, "percent": f"{100 * cast(Anomalies, self.model.head).false_alarms:g}"}
        return CPiece(_HERE / "anomalies.c", fields, header=_HERE / "anomalies.h")

    def c_extras(self) -> list[CPiece]:
        return [learning_piece(self.model)] if self.model.state else []
