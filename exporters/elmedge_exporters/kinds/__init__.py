"""The emitters of each kind of part."""

from elmedge_exporters.emitters import FrontEmitter, HeadEmitter, MemberEmitter
from elmedge_exporters.kinds.amounts import AmountsEmitter
from elmedge_exporters.kinds.classes import ClassesEmitter
from elmedge_exporters.kinds.dense import DenseEmitter
from elmedge_exporters.kinds.row import RowEmitter
from elmedge_exporters.kinds.rules import RulesEmitter

FRONTS: dict[str, type[FrontEmitter]] = {
    "row": RowEmitter,
}
MEMBERS: dict[tuple[str, str], type[MemberEmitter]] = {
    ("dense", "linear"): DenseEmitter,
    ("rules", "lookup"): RulesEmitter,
}
"""By layer and readout, which a target computes together."""
HEADS: dict[str, type[HeadEmitter]] = {
    "classification": ClassesEmitter,
    "regression": AmountsEmitter,
}
