"""The emitters of each kind of part."""

from elmedge_exporters.emitters import FrontEmitter, HeadEmitter, MemberEmitter
from elmedge_exporters.kinds.anomalies import AnomaliesEmitter
from elmedge_exporters.kinds.classes import ClassesEmitter
from elmedge_exporters.kinds.dense import DenseEmitter
from elmedge_exporters.kinds.filters import FiltersEmitter
from elmedge_exporters.kinds.mixtures import MixturesEmitter
from elmedge_exporters.kinds.regression import RegressionEmitter
from elmedge_exporters.kinds.row import RowEmitter
from elmedge_exporters.kinds.rules import RulesEmitter
from elmedge_exporters.kinds.summaries import SummaryEmitter
from elmedge_exporters.kinds.window import WindowEmitter

FRONTS: dict[str, type[FrontEmitter]] = {
    "row": RowEmitter,
    "window": WindowEmitter,
}
MEMBERS: dict[tuple[str, str], type[MemberEmitter]] = {
    ("dense", "linear"): DenseEmitter,
    ("rules", "lookup"): RulesEmitter,
    ("filters", "linear"): FiltersEmitter,
    ("spectrum", "linear"): SummaryEmitter,
    ("intervals", "linear"): SummaryEmitter,
    ("inputs", "mixtures"): MixturesEmitter,
    ("filters", "mixtures"): MixturesEmitter,
    ("statistics", "mixtures"): MixturesEmitter,
}
"""By layer and readout, which a target computes together."""
HEADS: dict[str, type[HeadEmitter]] = {
    "classification": ClassesEmitter,
    "regression": RegressionEmitter,
    "anomaly": AnomaliesEmitter,
}
