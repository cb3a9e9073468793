"""Exporting the head for anomalies, and learning on the device, whose reference is the runtime's learning.py."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from elmedge_exporters.emitters import HeadEmitter, Port, Results
from elmedge_exporters.heads.state import state_piece
from elmedge_exporters.readouts.mixtures import c_numbers
from elmedge_exporters.writing.c_tables import Numbers, Structs, Table
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model import learning, mixtures
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.learning import Learner
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.serve.session import CLASS_INDEX

_CODE_BYTES, _RECORD_BYTES = 3280, 24
_PROGRESS = 8
"""The floats that come before the members' in a state, as its enum names them."""
_SHARED_CONSTANTS = (
    *("CLUSTERS_FROM", "THRESHOLD_FROM", "SCALING_UNTIL", "MOST_WEIGHT", "LEAST_WEIGHT", "FORGOTTEN_WEIGHT"),
    *("MOST_DEVIATIONS", "THRESHOLD_GAIN", "MOST_FADING"),
    *("CENTER_FROM", "SPLIT_SHARE", "FAR_FENCE", "MOST_STRANGE", "MOST_SEEN"),
)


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
        return CPiece("anomalies/anomalies.c", fields)

    def c_extras(self) -> list[CPiece]:
        return [learning_piece(self.model)] if self.model.state else []


def learning_piece(model: Model) -> CPiece:
    learner = Learner(model)
    learner.drop_first_rows()
    kept, spreads = list[Table](), list[Table]()
    places = [_PROGRESS]
    for index, (member, state) in enumerate(zip(model.members, learner.members, strict=True)):
        numbers = np.concatenate([state.weights, state.moments.ravel()]).astype(np.float32)
        kept.append(Numbers(f"kept_{index}", numbers))
        spreads.append(Numbers(f"spreads_{index}", state.spreads.astype(np.float32)))
        places.append(places[-1] + len(c_numbers(member, -1)))
        places.append(places[-1] + len(numbers))
    records = {
        "damping": np.array([state.damping for state in learner.members], np.float32),
        "reach": np.array([learning.reach(len(state.spreads)) for state in learner.members], np.float32),
        "mixture": np.array(places[:-1:2], np.int32),
        "kept": np.array(places[1::2], np.int32),
    }
    members = Structs("learning_members", "learner", {"first_kept": kept, "spreads": spreads, **records})
    tables = [*kept, *spreads, members]
    constants = {
        "FIRST_ROWS": learner.rows,
        "FIRST_COUNTED": learner.counted,
        "FIRST_SEEN": learner.seen,
        "FIRST_STRANGE": learner.strange,
        "FIRST_FENCE": learner.fence,
        "FIRST_ROOM": learner.room,
        "FALSE_ALARMS": learner.false_alarms,
        "TAIL_SCALE": learning.tail_scale(learner.false_alarms),
        "RARITY": mixtures.RARITY,
        **{key: getattr(learning, key) for key in _SHARED_CONSTANTS},
    }
    arrays = [values.astype("<f4").tobytes() for member in model.members for values in member.arrays().values()]
    described = repr((constants, model.front.describe(), model.fusion)).encode()
    stamp = zlib.crc32(b"".join([*arrays, *(table.checked_bytes() for table in tables), described]))
    outline = learning_outline(model, model.members)
    fields = {
        "constants": constants,
        "steepest": learning.LEAST_VARIANCE**-0.5,
        "most_input": learning.MOST_INPUT,
        "ranked": model.fusion.lam != 0,
        "any_ellipsoids": any(cast(mixtures.Mixtures, member.readout).triangles.size for member in model.members),
    }
    code = outline.cost.flash_bytes - sum(table.flash_bytes for table in tables)
    return replace(
        outline,
        fields=fields,
        tables=tables,
        cost=Cost(code),
        needs=[state_piece(stamp, places[-1], scratch=_scratch(model, model.members))],
    )


def _scratch(model: Model, members: Sequence[Member]) -> int:
    """The floats in the state that hold a window's nodes, which would be too many for the stack."""
    return 2 * max(len(member.layer) for member in members) if model.schema.window else 0


def learning_outline(model: Model, members: Sequence[Member]) -> CPiece:
    """What learning costs, for budgets, which must know that before there is a state."""
    shapes = [cast(mixtures.Mixtures, member.readout).means.shape for member in members]
    tables = sum(_RECORD_BYTES + 4 * (clusters + 3 * nodes) for _, clusters, nodes in shapes)
    numbers = sum(len(c_numbers(member, -1)) for member in members)
    numbers += _PROGRESS + sum(clusters + 2 * nodes for _, clusters, nodes in shapes)
    # Only learning holds all of a window's nodes, and has the code that scores them so.
    code, stack = (_CODE_BYTES + 500, 64) if model.schema.window else (_CODE_BYTES, 48)
    return CPiece(
        "anomalies/learning.c",
        cost=Cost(code + tables),
        needs=[state_piece(0, numbers, scratch=_scratch(model, members))],
        functions=[
            PublicFunction("init", 64),
            PublicFunction("learn", stack, "predict"),
            PublicFunction("learn_healthy", stack, "predict"),
            PublicFunction("set_aside", 32),
            PublicFunction("score", 32, "predict"),
            PublicFunction("forget", 112),
        ],
    )
