"""Exporting the head for anomalies and, in C, what an updatable detector needs to go on learning."""

import zlib
from collections.abc import Sequence
from typing import cast

import numpy as np

from elmedge_exporters.c_text import C_TYPES, array, braced, definition, kernel, number_literals, numbered
from elmedge_exporters.emitters import CPiece, HeadEmitter, Port
from elmedge_exporters.kinds.mixtures import c_numbers
from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.model import learning, mixtures
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.learning import Learner
from elmedge_runtime.model.model import Member
from elmedge_runtime.serve.session import CLASS_INDEX

_LEARNING_CODE_BYTES, _LEARNING_FRAME_BYTES, _RECORD_BYTES = 6100, 256, 28
_PROGRESS = 4
"""The floats that come before the members' in a state: rows, counted, raised and faded."""


class AnomaliesEmitter(HeadEmitter):
    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        score = b.op("Reshape", fused, b.ints(-1))
        alarm = b.cast(b.op("Greater", score, b.constant(THRESHOLD, name="threshold")), np.int64)
        return {Anomalies.port: Port(score, "float32", ()), CLASS_INDEX: Port(alarm, "int64", ())}

    def c(self, name: str) -> CPiece:
        names = {"name": name, "NAME": name.upper()}
        declarations = kernel("anomalies.h", **names, threshold=THRESHOLD, rate=f"{100 * self._rate:g}")
        more = self._learning(names) if self.model.state else CPiece("", 0, fields={"declarations": ""})
        fields = {
            "results": "score",
            "result_list": numbered(["the score, which is higher for a stranger row"]),
            "RESULT_KIND": "SCORES",
            "returns": "1 for an anomaly and 0 for a normal row",
            "head_declarations": f"{declarations}{more.fields['declarations']}",
            "head_functions": more.source,
        }
        return CPiece(kernel("anomalies.c", **names), more.flash_bytes, more.stack_bytes, fields=fields)

    @property
    def _rate(self) -> float:
        return cast(Anomalies, self.model.head).false_alarms

    def _learning(self, names: dict[str, str]) -> CPiece:
        learner, tables, records, place = Learner(self.model), [], [], _PROGRESS
        for i, (member, own) in enumerate(zip(self.model.members, learner.members, strict=True)):
            kept = np.concatenate([own.weights, own.moments.ravel()]).astype(np.float32)
            tables += [array("float", f"kept_{i}", kept)]
            tables += [array("float", f"spreads_{i}", own.spreads.astype(np.float32))]
            size = len(c_numbers(member, -1))
            numbers = number_literals(np.array([own.damping, learning.reach(len(own.spreads))], np.float32))
            records.append(braced([f"kept_{i}", f"spreads_{i}", *numbers, str(place), str(place + size)]) + ",")
            place += size + len(kept)
        tables.append(definition("struct learner learning_members[MEMBERS]", records))
        constants = {
            "first_rows": learner.rows,
            "first_counted": learner.counted,
            "false_alarms": self._rate,
            "tail_scale": learning.tail_scale(self._rate),
            "steepest": learning.LEAST_VARIANCE**-0.5,
            "rarity": mixtures.RARITY,
            **{key.lower(): getattr(learning, key) for key in _SHARED},
        }
        literals = number_literals(np.array(list(constants.values()), np.float32))
        defines = "\n".join(f"#define {key.upper()} {text}" for key, text in zip(constants, literals, strict=True))
        arrays = [own for member in self.model.members for own in member.arrays().values()]
        described = repr((tables, defines, self.model.front.describe(), self.model.fusion)).encode()
        stamp = zlib.crc32(b"".join(own.astype("<f4").tobytes() for own in arrays) + described)
        source = kernel(
            "learning.c",
            **names,
            defines=defines,
            tables="\n\n".join(tables),
            stamp=f"{stamp:#010x}u",
            ranked=int(self.model.fusion.lam != 0),
        )
        nodes = max(len(member.layer) for member in self.model.members)
        declarations = kernel(
            "learning.h",
            **names,
            numbers=place,
            state_bytes=f"{4 * place + 8:,}",
            feature_type=C_TYPES[self.front.input_type],
        )
        return CPiece(
            source,
            learning_bytes(self.model.members),
            _LEARNING_FRAME_BYTES + 8 * nodes,
            fields={"declarations": declarations},
        )


def learning_bytes(members: Sequence[Member]) -> int:
    """The flash that learning on the device adds."""
    shapes = (cast(mixtures.Mixtures, member.readout).means.shape for member in members)
    return _LEARNING_CODE_BYTES + sum(_RECORD_BYTES + 4 * (clusters + 3 * nodes) for _, clusters, nodes in shapes)


_SHARED = (
    *("CLUSTERS_FROM", "THRESHOLD_FROM", "SCALING_UNTIL", "MOST_WEIGHT", "LEAST_WEIGHT", "FORGOTTEN_WEIGHT"),
    *("MOST_DEVIATIONS", "MOST_INPUT", "THRESHOLD_GAIN", "MOST_FADING"),
)
