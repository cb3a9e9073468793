"""Fusing the members' scores in C."""

from elmedge_exporters.c_text import array, kernel
from elmedge_exporters.emitters import CPiece
from elmedge_exporters.integer.fixed import shares
from elmedge_exporters.integer.model import fusion_weights
from elmedge_exporters.lowering import Lowered

# The Choquet integral's scores on the stack: this many, or ten members' worth if that is more.
_HELD_SCORES, _HELD_MEMBERS = 260, 10
_MOST_UNROLLED = 3


def fusion_piece(lowered: Lowered, members: int) -> tuple[CPiece, int]:
    """The piece for so many members, and how many times it runs each."""
    rule, outputs = lowered.reference.fusion, lowered.reference.schema.n_outputs
    integer = lowered.arithmetic == "integer"
    densities, growths = (
        array("score_type", name, shares(values) if integer else values.astype("float32"))
        for name, values in zip(("densities", "growths"), fusion_weights(rule, members), strict=True)
    )
    if rule.kind != "choquet" or rule.lam == 0:
        source = kernel("weighted.c", tables=densities, votes=int(rule.kind == "vote"))
        each = 11 + 3 * integer + 7 * (rule.kind == "vote")
        many = members > 1
        return CPiece(source, many * (160 + 4 * members), instructions=many * members * (20 + each * outputs)), 1
    held = min(outputs, max(_HELD_SCORES, _HELD_MEMBERS * outputs) // members)
    source = kernel(
        "choquet.c", tables=f"{densities}\n\n{growths}", classes_per_pass=held, most_unrolled=_MOST_UNROLLED
    )
    passes, unrolled = -(-outputs // held), members <= _MOST_UNROLLED
    flash = 200 + 8 * members + (24 * members**2 if unrolled else 120)
    pair = 5 if unrolled else 15
    instructions = passes * members * 30 + outputs * (5 + members * (10 + 4 * integer + pair * (members - unrolled)))
    return CPiece(source, flash, 4 * members * held, instructions=instructions), passes
