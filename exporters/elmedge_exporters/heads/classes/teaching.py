"""The C with which a classifier is taught. elmedge_runtime/model/teaching.py is its reference."""

from pathlib import Path

import numpy as np

from elmedge_exporters.heads.state import state_piece
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import LOGF, Cost, CPiece, PublicFunction
from elmedge_runtime.model import teaching
from elmedge_runtime.model.embedding import Teaching

_HERE = Path(__file__).parent
_CODE_BYTES, _FRAME_BYTES = 2300, 64
_SHARED_CONSTANTS = (
    *("TRAINED_LESSONS", "MOST_LESSONS", "MOST_TRUST", "HALF_TRUST_LESSONS", "LEAST_PROBABILITY", "SPREAD_MARGIN"),
)


def teaching_piece(start: Teaching, guarded: bool) -> CPiece:
    (classes, axes), floats = start.means.shape, teaching.state_floats(start)
    constants = {key: getattr(teaching, key) for key in _SHARED_CONSTANTS}
    constants |= {"TEMPERATURE": start.temperature, "SQUARED_RADIUS": start.radius**2, "REACH": start.reach}
    answering, teaching_bytes = _FRAME_BYTES + 4 * (axes + classes + start.spare), _FRAME_BYTES + 4 * (axes + classes)
    return CPiece(
        _HERE / "teaching.c",
        {"constants": constants, "spare": start.spare, "guarded": guarded, "name_bytes": teaching.NAME_BYTES},
        [Numbers("trained_means", start.means.astype(np.float32))],
        # Checking the state, and then the distance from each class.
        Cost(
            _CODE_BYTES,
            26 * floats + 10 * teaching.NAME_BYTES * start.spare + (classes + start.spare) * (14 * axes + 250),
        ),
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
