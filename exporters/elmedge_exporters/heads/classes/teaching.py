"""The C with which a classifier is taught. elmedge_runtime/model/teaching.py is its reference."""

from pathlib import Path

import numpy as np

from elmedge_exporters.heads.state import state_piece
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import LOGF, Cost, CPiece, PublicFunction
from elmedge_runtime.model import teaching
from elmedge_runtime.model.embedding import Teaching

_HERE = Path(__file__).parent
_CODE_BYTES, _FRAME_BYTES = 2800, 64
_AXIS_INSTRUCTIONS = 18
_CONSTANTS = ("TRAINED_LESSONS", "MOST_LESSONS", "MOST_TRUST", "HALF_TRUST_LESSONS", "LEAST_PROBABILITY")
_SPREAD_CONSTANTS = ("MEAN_ERROR", "PRIOR_LESSONS", "GAP_SHARE", "FREE_GAP")


def teaching_piece(start: Teaching, guarded: bool, embedding_size: int) -> CPiece:
    (classes, axes), floats = start.means.shape, teaching.state_floats(start)
    names = [*_CONSTANTS, *(_SPREAD_CONSTANTS if len(start.owners) else ()), *(["SPREAD_MARGIN"] if guarded else ())]
    constants = {key: getattr(teaching, key) for key in names}
    constants |= {"TEMPERATURE": start.temperature, "REACH": start.reach, "SHARPENING": start.sharpening}
    tables, landmarks = [Numbers("trained_means", start.means.astype(np.float32))], len(start.owners)
    if guarded:
        constants["SQUARED_RADIUS"] = start.radius**2
    if landmarks:
        constants |= {"TRAINED_SPREAD": start.spread, "LANDMARK_STEP": start.step}
        tables += [
            Numbers("landmarks", start.landmarks.astype(np.int8)),
            Numbers("landmark_owners", start.owners.astype(np.int16)),
        ]
    teaching_bytes = _FRAME_BYTES + 4 * (embedding_size + classes)
    answering = teaching_bytes + _FRAME_BYTES + 4 * (axes + start.spare)
    # Checking the state, and then the distance from each place and each new class.
    instructions = 26 * floats + 10 * teaching.NAME_BYTES * start.spare + 250 * (classes + start.spare)
    instructions += (classes + start.spare + landmarks + 1) * (_AXIS_INSTRUCTIONS * axes + 60)
    fields = {"spare": start.spare, "name_bytes": teaching.NAME_BYTES, "axes": axes, "landmarks": landmarks}
    return CPiece(
        _HERE / "teaching.c",
        {"constants": constants, **fields},
        tables,
        Cost(_CODE_BYTES, instructions),
        needs=[LOGF, state_piece(teaching.state_stamp(start), floats, teaching.NAME_BYTES * start.spare)],
        header=_HERE / "teaching.h",
        functions=[
            PublicFunction("init", 48),
            PublicFunction("teach", teaching_bytes, "predict"),
            PublicFunction("classify", answering, "predict"),
            *([PublicFunction("classify_novelty", answering, "predict")] if guarded else []),
            PublicFunction("lessons", 48),
            PublicFunction("forget_class", 48),
        ],
    )
