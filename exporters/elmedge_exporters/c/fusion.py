"""Fusing the members' scores in C."""

import numpy as np

from elmedge_exporters.fixed_point import shares
from elmedge_exporters.lowering import Lowered, fusion_weights
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece

# The Choquet integral's scores on the stack: this many, or ten members' worth if that is more.
_HELD_SCORES, _HELD_MEMBERS = 260, 10
_MOST_UNROLLED = 3


def fusion_piece(lowered: Lowered, members: int) -> tuple[CPiece, int]:
    """The piece that defines `fuse_members` for so many members, and how many times it runs each."""
    if members == 1:
        return CPiece("templates/weighted.c"), 1
    rule, outputs = lowered.reference.fusion, lowered.reference.schema.n_outputs
    embedding = lowered.reference.embedding_size
    integer = lowered.arithmetic == "integer"
    densities, growths = (
        Numbers(name, shares(values).astype(np.int32) if integer else values.astype(np.float32))
        for name, values in zip(("densities", "growths"), fusion_weights(rule, members), strict=True)
    )
    if rule.kind != "choquet" or rule.lam == 0:
        votes = rule.kind == "vote"
        cost = Cost(
            160,
            members * (20 + (11 + 3 * integer + 7 * votes) * outputs + 8 * embedding),
            4 * (outputs + embedding) + 24,
        )
        return CPiece("templates/weighted.c", {"votes": votes}, [densities], cost), 1
    held = min(outputs, max(_HELD_SCORES, _HELD_MEMBERS * outputs) // members)
    passes, unrolled = -(-outputs // held), members <= _MOST_UNROLLED
    pairs = 5 * (members - 1) if unrolled else 13 * members
    cost = Cost(
        200 + (24 * members**2 if unrolled else 120),
        passes * members * (30 + 8 * embedding) + outputs * (5 + members * (10 + 4 * integer + pairs)),
        4 * (outputs + embedding + members * held) + 32,
    )
    fields = {"classes_per_pass": held, "unrolled": unrolled}
    return CPiece("templates/choquet.c", fields, [densities, growths], cost), passes
