"""Exporting the head for classification, its unknown guard and its teaching. Temperatures are folded into readouts."""

from typing import cast

import numpy as np

from elmedge_exporters.emitters import Arithmetic, HeadEmitter, Port, Results
from elmedge_exporters.heads.state import state_piece
from elmedge_exporters.writing.c_tables import Numbers, Strings
from elmedge_exporters.writing.c_template import LOGF, Cost, CPiece, PublicFunction
from elmedge_exporters.writing.c_text import comment_text
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model import teaching
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.embedding import Novelty, Teaching
from elmedge_runtime.serve.session import CLASS_INDEX

_CODE_BYTES, _SOFTMAX_BYTES = 130, 250
_SOFTMAX_INSTRUCTIONS = {"float": 33, "integer": 23}
_NOVELTY_BYTES, _SHORTFALL_BYTES, _NOVELTY_FRAME_BYTES = 530, 32, 48
_TEACHING_BYTES, _TEACHING_FRAME_BYTES, _AXIS_INSTRUCTIONS = 2800, 64, 18
_TEACHING_CONSTANTS = (
    *("TRAINED_LESSONS", "MOST_LESSONS", "MOST_TRUST", "HALF_TRUST_LESSONS", "LEAST_PROBABILITY"),
    *("MEAN_ERROR", "PRIOR_LESSONS", "GAP_SHARE", "FREE_GAP", "SPREAD_MARGIN"),
)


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
        return CPiece("classes/softmax.c", cost=Cost(_SOFTMAX_BYTES, instructions))

    def c(self) -> CPiece:
        labels = [str(label) for label in self.model.schema.classes]
        return CPiece(
            "classes/classes.c",
            {"alarm": self.head.alarm},
            [Strings("class_names", labels)],
            Cost(_CODE_BYTES, (19 if self.head.alarm else 15) * len(labels)),
            functions=[PublicFunction("class_name", 8)],
        )

    def c_extras(self) -> list[CPiece]:
        guard, teaching, size = self.model.novelty, self.model.teaching, self.model.embedding_size
        return [
            *([_novelty_piece(guard, size)] if guard else []),
            *([_teaching_piece(teaching, bool(guard), size)] if teaching else []),
        ]


def novelty_nodes(b: Builder, guard: Novelty, embedding: str, shortfalls: str | None, class_index: str) -> str:
    """[N], from the embedding's first axes [N, a], and its shortfalls [N, k] if it has them."""
    means, factors = (
        b.op("Gather", b.narrow(values, f"novelty.{name}"), class_index) for name, values in guard.arrays().items()
    )
    away = b.unsqueeze(b.op("Sub", embedding, means), 2)
    terms = b.op("MatMul", factors, away)
    if shortfalls:
        named = b.op("GatherElements", shortfalls, b.unsqueeze(class_index, 1), axis=1)
        terms = b.op("Concat", terms, b.unsqueeze(b.op("Relu", named), 2), axis=1)
    return b.op("ReduceL2", terms, axes=[1, 2], keepdims=0)


def _novelty_piece(guard: Novelty, embedding_size: int) -> CPiece:
    """elmedge_runtime/model/embedding.py is its reference."""
    triangles = guard.factors[(..., *np.tril_indices(guard.axes))]
    return CPiece(
        "classes/novelty.c",
        {"axes": guard.axes, "scored": guard.scored},
        [
            Numbers("novelty_means", guard.means.astype(np.float32)),
            Numbers("novelty_triangles", triangles.astype(np.float32)),
        ],
        Cost(_NOVELTY_BYTES + _SHORTFALL_BYTES * guard.scored, 60 + 8 * triangles.shape[1] + 12 * guard.axes),
        functions=[PublicFunction("novelty", _NOVELTY_FRAME_BYTES + 4 * embedding_size, "predict")],
    )


def _teaching_piece(start: Teaching, guarded: bool, embedding_size: int) -> CPiece:
    """elmedge_runtime/model/teaching.py is its reference."""
    (classes, axes), floats = start.means.shape, teaching.state_floats(start)
    constants = {key: getattr(teaching, key) for key in _TEACHING_CONSTANTS}
    constants |= {"TEMPERATURE": start.temperature, "REACH": start.reach, "SHARPENING": start.sharpening}
    constants |= {"SQUARED_RADIUS": start.radius**2, "TRAINED_SPREAD": start.spread, "LANDMARK_STEP": start.step}
    tables, landmarks = [Numbers("trained_means", start.means.astype(np.float32))], len(start.owners)
    if landmarks:
        tables += [
            Numbers("landmarks", start.landmarks.astype(np.int8)),
            Numbers("landmark_owners", start.owners.astype(np.int16)),
        ]
    teaching_bytes = _TEACHING_FRAME_BYTES + 4 * (embedding_size + classes)
    answering = teaching_bytes + _TEACHING_FRAME_BYTES + 4 * (axes + start.spare)
    # Checking the state, and then the distance from each place and each new class.
    instructions = 26 * floats + 10 * teaching.NAME_BYTES * start.spare + 250 * (classes + start.spare)
    instructions += (classes + start.spare + landmarks + 1) * (_AXIS_INSTRUCTIONS * axes + 60)
    fields = {"spare": start.spare, "name_bytes": teaching.NAME_BYTES, "axes": axes, "landmarks": landmarks}
    return CPiece(
        "classes/teaching.c",
        {"constants": constants, **fields},
        tables,
        Cost(_TEACHING_BYTES, instructions),
        needs=[LOGF, state_piece(teaching.state_stamp(start), floats, teaching.NAME_BYTES * start.spare)],
        functions=[
            PublicFunction("init", 48),
            PublicFunction("teach", teaching_bytes, "predict"),
            PublicFunction("classify", answering, "predict"),
            *([PublicFunction("classify_novelty", answering, "predict")] if guarded else []),
            PublicFunction("lessons", 48),
            PublicFunction("forget_class", 48),
        ],
    )
