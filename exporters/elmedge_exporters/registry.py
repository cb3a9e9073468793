"""The emitters of each stage, by the kind's name in a model file."""

from typing import Any, Generic, NamedTuple, TypeVar

from elmedge_exporters.emitters import (
    Arithmetic,
    FrontEmitter,
    HeadEmitter,
    LayerEmitter,
    MemberEmitter,
    ReadoutEmitter,
)
from elmedge_exporters.fronts.row import IntegerRow, RowEmitter
from elmedge_exporters.fronts.sound import SoundEmitter
from elmedge_exporters.fronts.window import IntegerWindow, WindowEmitter
from elmedge_exporters.fused.dense import DenseEmitter
from elmedge_exporters.fused.dense.integer import IntegerDense
from elmedge_exporters.fused.rules import IntegerRules, RulesEmitter
from elmedge_exporters.heads.anomalies import AnomaliesEmitter
from elmedge_exporters.heads.classes import ClassesEmitter
from elmedge_exporters.heads.regression import RegressionEmitter
from elmedge_exporters.layers.bands import BandsEmitter, BandStatisticsEmitter, LoudnessEmitter
from elmedge_exporters.layers.fields import FieldsEmitter
from elmedge_exporters.layers.filters import FiltersEmitter
from elmedge_exporters.layers.filters.integer import IntegerFilters
from elmedge_exporters.layers.inputs import InputsEmitter
from elmedge_exporters.layers.ordered import OrderedPartsEmitter
from elmedge_exporters.layers.summaries import StatisticsEmitter, SummaryEmitter
from elmedge_exporters.layers.summaries.integer import IntegerSummary
from elmedge_exporters.readouts.linear import IntegerLinear, LinearEmitter
from elmedge_exporters.readouts.mixtures import MixturesEmitter
from elmedge_runtime.model.mel import mel_of
from elmedge_runtime.model.model import Model

EmitterT = TypeVar("EmitterT")


class Stage(NamedTuple, Generic[EmitterT]):
    in_float: type[EmitterT]
    in_integers: type[EmitterT] | None = None

    def emitter(self, arithmetic: Arithmetic) -> type[EmitterT]:
        if arithmetic == "float":
            return self.in_float
        assert self.in_integers is not None, "ask lowering.uncovered first"
        return self.in_integers


FRONTS: dict[str, Stage[FrontEmitter]] = {
    "row": Stage(RowEmitter, IntegerRow),
    "window": Stage(WindowEmitter, IntegerWindow),
}
LAYERS: dict[str, Stage[LayerEmitter[Any]]] = {
    "filters": Stage(FiltersEmitter, IntegerFilters),
    "spectrum": Stage(SummaryEmitter, IntegerSummary),
    "intervals": Stage(SummaryEmitter, IntegerSummary),
    "latest": Stage(SummaryEmitter, IntegerSummary),
    "statistics": Stage(StatisticsEmitter),
    "inputs": Stage(InputsEmitter),
    "fields": Stage(FieldsEmitter),
    "ordered-parts": Stage(OrderedPartsEmitter),
    "bands": Stage(BandsEmitter),
    "band-statistics": Stage(BandStatisticsEmitter),
    "loudness": Stage(LoudnessEmitter),
}
READOUTS: dict[str, Stage[ReadoutEmitter]] = {
    "linear": Stage(LinearEmitter, IntegerLinear),
    "mixtures": Stage(MixturesEmitter),
}
FUSED: dict[str, Stage[MemberEmitter]] = {
    "dense": Stage(DenseEmitter, IntegerDense),
    "rules": Stage(RulesEmitter, IntegerRules),
}
"""By their layer. Each has one readout, which is part of its kernel."""
HEADS: dict[str, type[HeadEmitter]] = {
    "classification": ClassesEmitter,
    "regression": RegressionEmitter,
    "anomaly": AnomaliesEmitter,
}


def front_stage(model: Model) -> Stage[FrontEmitter]:
    """Sound is on the window front, but its C keeps no window."""
    return Stage(SoundEmitter) if mel_of(model.schema) else FRONTS[model.front.kind]
