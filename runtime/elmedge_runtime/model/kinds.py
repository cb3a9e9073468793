"""The kinds of each part, by the names that files give them."""

from __future__ import annotations

from elmedge_runtime.model.anomalies import Anomalies
from elmedge_runtime.model.bands import BandsLayer, BandStatistics
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.inputs import Inputs
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.loudness import Loudness
from elmedge_runtime.model.mixtures import Mixtures
from elmedge_runtime.model.ordered import OrderedParts
from elmedge_runtime.model.parts import Front, Head, Layer, Readout
from elmedge_runtime.model.receptive import Fields
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.row import Row
from elmedge_runtime.model.rules import Lookup, Rules
from elmedge_runtime.model.statistics import Statistics
from elmedge_runtime.model.summaries import IntervalsLayer, LatestLayer, SpectrumLayer
from elmedge_runtime.model.window import Window

FRONTS: dict[str, type[Front]] = {
    Row.kind: Row,
    Window.kind: Window,
}
LAYERS: dict[str, type[Layer]] = {
    Dense.kind: Dense,
    Rules.kind: Rules,
    Filters.kind: Filters,
    SpectrumLayer.kind: SpectrumLayer,
    IntervalsLayer.kind: IntervalsLayer,
    LatestLayer.kind: LatestLayer,
    Inputs.kind: Inputs,
    Statistics.kind: Statistics,
}
SOUND_LAYERS: dict[str, type[Layer]] = {
    Fields.kind: Fields,
    OrderedParts.kind: OrderedParts,
    BandsLayer.kind: BandsLayer,
    BandStatistics.kind: BandStatistics,
    Loudness.kind: Loudness,
}
READOUTS: dict[str, type[Readout]] = {
    Linear.kind: Linear,
    Lookup.kind: Lookup,
    Mixtures.kind: Mixtures,
}
HEADS: dict[str, type[Head]] = {
    Classes.kind: Classes,
    Regression.kind: Regression,
    Anomalies.kind: Anomalies,
}
UNSTATED = {"front": Row.kind, "layer": Dense.kind, "readout": Linear.kind}
"""The kinds of the parts that a file of format 1 or 2 leaves unnamed."""
