"""Which members an anomaly detector has: their layers, their clusters, and how they shrink to meet a budget."""

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from elmedge.nodes.receptive import draw_fields, patches_for
from elmedge.nodes.windows import draw_filters, intervals_for, spectrum_for
from elmedge.search.budget import Budget
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.bands import Bands, BandStatistics
from elmedge_runtime.model.inputs import Inputs
from elmedge_runtime.model.loudness import Loudness
from elmedge_runtime.model.mel import Frames
from elmedge_runtime.model.mixtures import Clusters, Mixture, Mixtures
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Front, Layer
from elmedge_runtime.model.sound import Sound
from elmedge_runtime.model.statistics import Statistics
from elmedge_runtime.model.window import Window

# A row has 18 ellipsoids, or up to twice that if they take few weights, or fewer if they would take very many.
_ELLIPSOIDS, _FEW_WEIGHTS, _MOST_WEIGHTS = 18, 2450, 25_000
# An updatable detector holds its clusters in a device's RAM, and runs each twice, so it has this share of them.
_UPDATABLE_SHARE = 2 / 3
_ROWS_FOR_AN_ELLIPSOID, _CELLS_FOR_AN_ELLIPSOID, _ROWS_FOR_A_SPHERE = 25, 120, 4
_ROW_SPHERES, _WINDOW_SPHERES = 42, 32
_FILTERS, _WINDOWS_FOR_A_SPHERE = 128, 5
_FIELDS, _SOUND_SPHERES, _LOUDNESS_SPHERES = 64, 16, 8


class Plan(NamedTuple):
    """A member whose clusters are still to be found."""

    name: str
    layer: Layer
    clusters: int
    merit: float
    """What its density is proportional to."""
    shaped: bool = False
    """Whether its clusters are ellipsoids, and not spheres."""
    standardise: bool = False
    """Whether its nodes have units of their own, which a row's inputs do not."""

    def blank(self, mixtures: int) -> Member:
        """A member of its size, for asking whether it would fit."""
        c, m = self.clusters, len(self.layer)
        clusters = Clusters(np.zeros((c, m)), np.zeros((c, m * self.shaped, m * self.shaped)), np.ones(c))
        return Member(self.layer, Mixtures.of([Mixture(np.zeros(m), np.ones(m), clusters, 1.0, 0.0)] * mixtures))


@singledispatch
def plans_for(front: Front, inputs: Floats, updatable: bool, rng: np.random.Generator) -> Iterator[list[Plan]]:
    """Ever smaller ensembles for a row's inputs [n, d]: two sets of ellipsoids, whose errors differ, and spheres."""
    n, d = inputs.shape
    layer, triangle = Inputs(d), d * (d + 1) // 2
    share = _UPDATABLE_SHARE if updatable else 1
    most = round(share * min(max(_FEW_WEIGHTS // triangle, _ELLIPSOIDS), 2 * _ELLIPSOIDS, _MOST_WEIGHTS // triangle))
    spheres = int(np.clip(n // _ROWS_FOR_A_SPHERE, 1, round(share * _ROW_SPHERES)))

    def ellipsoids(count: int) -> Plan:
        # In very few dimensions, small ellipsoids would wrap each stray row.
        rows = max(_ROWS_FOR_AN_ELLIPSOID, _CELLS_FOR_AN_ELLIPSOID // d)
        return Plan("ellipsoids", layer, min(count, max(1, n // rows)), 0.5, shaped=True)

    for count in range(most, most // 2, -1):
        sets = [ellipsoids(size) for size in (count - count * 5 // 12, count * 5 // 12) if size]
        yield [*sets, Plan("spheres", layer, spheres, 0.3)]
    # Each member adds to the ONNX graph, so a very small file is better spent on one.
    yield from ([ellipsoids(count)] for count in range(most, 0, -1))
    yield from ([Plan("spheres", layer, count, 1.0)] for count in range(spheres, 0, -1))


@plans_for.register(Window)
def _for_windows(front: Window, windows: Floats, updatable: bool, rng: np.random.Generator) -> Iterator[list[Plan]]:
    """The same for windows [n, channels, length]. They are few beside their nodes, so every cluster is a sphere."""
    n, channels, length = windows.shape
    pool, share = draw_filters(windows, _FILTERS, rng), _UPDATABLE_SHARE if updatable else 1
    spectrum, intervals = (Statistics(of(channels, length), channels) for of in (spectrum_for, intervals_for))
    # Each member adds to the ONNX graph, so the smallest ensembles have filters alone.
    for members, steps in ((3, 12), (1, 40)):
        for shrunk in 0.9 ** np.arange(steps):
            count = max(1, min(n // _WINDOWS_FOR_A_SPHERE, round(share * _WINDOW_SPHERES * shrunk)))
            filters = pool.take(np.linspace(0, _FILTERS - 1, round(_FILTERS * shrunk)).astype(np.int64))
            layers = [("filters", filters, 0.75), ("spectrum", spectrum, 0.25), ("intervals", intervals, 0.25)]
            yield [Plan(name, layer, count, merit, standardise=True) for name, layer, merit in layers[:members]]


@plans_for.register(Sound)
def _for_sound(front: Sound, power: Floats, updatable: bool, rng: np.random.Generator) -> Iterator[list[Plan]]:
    """The same for mel power: a sound's loudness, its bands' statistics for texture, and fields for knocks."""
    mel, frames, share = front.mel, Frames.of(power.astype(np.float32)), _UPDATABLE_SHARE if updatable else 1
    patch, strata = patches_for(frames.levels.shape[1])[-1], np.zeros(len(power), np.int64)
    pool, bands = draw_fields(frames, strata, mel, patch, _FIELDS, rng), BandStatistics(Bands(mel.rate), 1)
    for shrunk in 0.9 ** np.arange(30):
        count = min(len(power), max(1, round(share * _SOUND_SPHERES * shrunk)))
        plans = [
            Plan("loudness", Loudness(mel), min(count, _LOUDNESS_SPHERES), 0.6, standardise=True),
            Plan("bands", bands, count, 0.6, standardise=True),
            Plan("fields", pool.take(np.arange(round(_FIELDS * shrunk))), count, 0.4, standardise=True),
        ]
        yield plans if shrunk > 0.2 else plans[:2]


def first_that_fits(options: Iterator[list[Plan]], budget: Budget, mixtures: int) -> Sequence[Plan]:
    """Raises DataError, with the least size possible, if none does."""
    for plans in options:
        blanks = [plan.blank(mixtures) for plan in plans]
        if budget.precision_for(blanks):
            return plans
    raise budget.refusal(blanks)
