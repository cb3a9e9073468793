"""The C that layers on patches of cepstra share: `remember_frame`, `cut_patch` and `match_patterns`."""

from pathlib import Path

import numpy as np

from elmedge_exporters.fronts.sound import Kept
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece
from elmedge_runtime.model.mel import BANDS, TILE
from elmedge_runtime.model.receptive import CEPSTRA, COSINES, LEVEL_GAIN

MATCH_PATTERNS = CPiece(Path(__file__).with_name("matching.c"), {"tile": TILE}, cost=Cost(300))
REMEMBER_FRAME = (
    "remember_frame",
    CPiece(
        Path(__file__).with_name("patches.c"),
        {"cepstra": CEPSTRA, "level_gain": LEVEL_GAIN},
        [Numbers("cepstral_cosines", COSINES[: BANDS // 2].astype(np.float32))],
        Cost(700, 750),
        [MATCH_PATTERNS],
    ),
)
"""For `FrameStep.shared`. Its instructions are for one frame."""


def history(frames: int) -> list[Kept]:
    """What the stream keeps, so that patches can be cut from so many of the latest frames."""
    return [Kept("history", frames * (CEPSTRA + 2)), Kept("newest_row", 1, "int32")]
