"""The method for sound: two shapes of receptive field and nodes on band statistics, solved on altered copies too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from elmedge.dataset import Dataset
from elmedge.examples.sound_copies import shifted, with_noise
from elmedge.nodes.receptive import draw_fields, patches_for
from elmedge.nodes.windows import draw_on_summary
from elmedge.search.candidates import Candidate, Ensemble, Setting
from elmedge.search.frugal import choose_frugally
from elmedge.search.pools import Pool, Search
from elmedge.solvers.forward import forward_order, sums_for, sums_of
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.solvers.sums import Sums
from elmedge.validation.folds import Fold, held_rows, make_folds
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.bands import Bands, band_statistics
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.mel import Frames, Mel
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Layer
from elmedge_runtime.model.receptive import NODES, Fields, Patch

_PARTS = 5
_ENOUGH_HELD, _ENOUGH_GROUPS = 1_400, 20
_DRAWN_FIELDS, _MOST_FIELDS, _FEWEST_FIELDS = 400, 300, 12
_BAND_NODES, _FEWEST_BAND_NODES = 400, 32
_COPIED_FRAMES, _MOST_COPIES = 200_000, 3
"""Each kind of copy is made as often as fits in so many frames, and at least once."""
_NOISY_WEIGHT = 0.6
"""Of a window's noisy copies together, against its own. Its shifted copies together weigh as it does."""
_RIDGES = 10 ** np.arange(-2.0, 1.1, 0.5)
_RANKING_RIDGE = 0.1
"""These are multiples of one node's sum of squares."""


class _Draw(NamedTuple):
    """A pool's units as one fold drew them, with their sums over that fold's training windows."""

    take: Callable[[Ints], Layer]
    recorded: Sums
    noisy: Sums
    shifted: Sums
    held: Floats  # [held windows, nodes]


def choose_for_sound(setting: Setting, mel: Mel) -> Ensemble:
    rng, setting = np.random.default_rng(setting.recipe.seed), _with_work_limited(setting, mel)
    search = _SoundSearch(setting, _enough_folds(setting.rows, rng), rng)
    setting.progress("making altered copies", 0.0)
    sounds = _Sounds.of(search, mel)
    pools = []
    for i, patch in enumerate(patches_for(sounds.frames.levels.shape[1])):
        setting.progress("drawing fields", 0.05 + 0.1 * i)
        pools.append(search.add("fields", list(sounds.fields(patch)), NODES, _FEWEST_FIELDS, _MOST_FIELDS))
    pools.append(search.add("bands", list(sounds.bands()), 1, _FEWEST_BAND_NODES, _BAND_NODES))
    return choose_frugally(search, pools)


def _enough_folds(rows: Dataset, rng: np.random.Generator) -> list[Fold]:
    """Fields are drawn afresh for each fold, which is slow, so the last folds are left out if the first hold enough."""
    folds = make_folds(rows, _PARTS, rng)
    for count in range(2, len(folds)):
        held = held_rows(folds[:count])
        if len(held) >= _ENOUGH_HELD and (rows.groups is None or len(np.unique(rows.groups[held])) >= _ENOUGH_GROUPS):
            return folds[:count]
    return folds


def _with_work_limited(setting: Setting, mel: Mel) -> Setting:
    """A field takes few bytes and much work, so flash alone would let a small device be given a slow model.

    Beyond the least model's, each frame may then take one instruction for each byte of flash.
    """
    recipe, schema = setting.recipe, setting.rows.schema
    if not recipe.max_flash or recipe.max_instructions or schema.window is None:
        return setting
    patch, ones = patches_for(mel.count(schema.window.length))[0], np.ones((1, NODES))
    layer = Fields(mel, patch, np.ones((1, patch.width), np.int64), ones[:, 0], ones[:, 0], ones, ones)
    least = setting.budget.instructions([Member(layer, Linear.of(np.zeros((NODES + 1, schema.n_outputs))))])
    most = least + recipe.max_flash * schema.window.stride // mel.hop
    return replace(setting, budget=setting.budget.also_within(most))


@dataclass(frozen=True, eq=False)
class _Sounds:
    """The training windows' frames, and those of their copies. A copy stays in its original's fold."""

    search: Search
    mel: Mel
    frames: Frames
    noisy: list[Frames]
    shifted: list[Frames]

    @classmethod
    def of(cls, search: Search, mel: Mel) -> "_Sounds":
        power, rng = search.setting.examples.inputs, search.rng
        copies = range(int(np.clip(_COPIED_FRAMES // power[..., 0].size, 1, _MOST_COPIES)))
        noisy = [Frames.of(with_noise(power, mel, rng)) for _ in copies]
        return cls(search, mel, Frames.of(power), noisy, [Frames.of(shifted(power, mel, rng)) for _ in copies])

    @property
    def folds(self) -> list[Fold]:
        """The search's, and last one that learns from every window."""
        everything = np.arange(len(self.frames.levels))
        return [*self.search.folds, Fold(everything, everything[:0])]

    def fields(self, patch: Patch) -> Iterator[_Draw]:
        """Each fold draws its own, since a field is fitted to its class, and would flatter the windows it came from."""
        strata = self.search.setting.rows.strata
        for fold in self.folds:
            frames = self.frames.take(fold.train)
            layer = draw_fields(frames, strata[fold.train], self.mel, patch, _DRAWN_FIELDS, self.search.rng)
            yield self._summed(layer.take, fold, partial(_field_nodes, layer))

    def bands(self) -> Iterator[_Draw]:
        layer = draw_on_summary(Bands(self.mel.rate), band_statistics(self.frames), _BAND_NODES, self.search.rng)
        versions = (self.frames, *self.noisy, *self.shifted)
        hidden = {id(version): layer.nodes(band_statistics(version)) for version in versions}
        return (self._summed(layer.take, fold, lambda version, rows: hidden[id(version)][rows]) for fold in self.folds)

    def _summed(self, take: Callable[[Ints], Layer], fold: Fold, nodes: Callable[[Frames, Ints], Floats]) -> _Draw:
        """`nodes` gives H for some rows of a version of the windows."""
        examples = self.search.setting.examples

        def sums(versions: list[Frames], weight: float) -> Sums:
            rows = np.tile(fold.train, len(versions))
            hidden = np.vstack([nodes(version, fold.train) for version in versions])
            return sums_of(hidden, examples.targets[rows], examples.weights[rows] * weight / len(versions))

        copies = sums(self.noisy, _NOISY_WEIGHT), sums(self.shifted, 1)
        return _Draw(take, sums([self.frames], 1), *copies, nodes(self.frames, fold.held))


@dataclass(frozen=True, eq=False)
class _SoundSearch(Search):
    price: ClassVar[float] = 0.02  # Sounds are often mistaken, so even a small share of the loss costs accuracy.

    draws: dict[Pool, list[_Draw]] = field(default_factory=dict)
    """For each pool: every fold's, and last the one from every window."""

    def add(self, name: str, draws: list[_Draw], unit_size: int, fewest: int, most: int) -> Pool:
        shape = np.empty((0, draws[-1].held.shape[1] // unit_size, unit_size))
        pool = Pool(name, shape, draws[-1].take, fewest, most=most)
        self.draws[pool] = draws
        return pool

    def candidates(self, pool: Pool) -> list[Candidate]:
        if not (sizes := self._sizes(pool)):
            return []
        draws, unit_size, given = self.draws[pool], pool.hidden.shape[2], self.setting.recipe.given_ridge
        copies = self._copies(draws)
        totals = [draw.recorded + copied for draw, copied in zip(draws, copies, strict=True)]
        scale = _node_energy(totals[-1])
        orders = [forward_order(sums, unit_size, _RANKING_RIDGE * scale, sizes[0]) for sums in totals]
        candidates, ridges = [], np.array([given] if given else _RIDGES * scale)
        for size in sizes:
            units = [np.sort(order[:size]) for order in orders]
            nodes = [(chosen[:, None] * unit_size + np.arange(unit_size)).ravel() for chosen in units]
            sums = list(map(sums_for, totals, nodes))
            held = [draw.held[:, chosen] for draw, chosen in zip(draws, nodes, strict=True)]
            best, judged = self._best(np.array([_held_outputs(sums, held, ridge) for ridge in ridges]))
            ridge = float(ridges[best])
            if not given:  # The best ridge moves little from one size to the next, so only its neighbours are tried.
                ridges = scale * _RIDGES[np.abs(np.log10(scale * _RIDGES / ridge)) < 0.6]
            *in_folds, member = (
                Member(draw.take(chosen), _readout(fold_sums, ridge))
                for draw, chosen, fold_sums in zip(draws, units, sums, strict=True)
            )
            candidate = Candidate(pool.name, member, judged, "ridge", ridge, solved=True, fold_members=in_folds.copy)
            candidates.append(replace(candidate, copies=sums_for(copies[-1], nodes[-1])))
        return [candidate for candidate in candidates if self.setting.budget.precision_for([candidate.member])]

    def _copies(self, draws: list[_Draw]) -> list[Sums]:
        """The sums of each draw's copies. Shifted ones count only if they help, as pitch may be what is asked for."""

        def loss(copies: list[Sums]) -> float:
            totals = [draw.recorded + copied for draw, copied in zip(draws, copies, strict=True)]
            outputs = _held_outputs(totals, [draw.held for draw in draws], _RANKING_RIDGE * _node_energy(totals[-1]))
            return self._best(outputs[None])[1].loss

        return min([draw.noisy for draw in draws], [draw.noisy + draw.shifted for draw in draws], key=loss)


def _field_nodes(layer: Fields, frames: Frames, rows: Ints) -> Floats:
    return layer.nodes(frames.take(rows))


def _node_energy(sums: Sums) -> float:
    """A node's weighted sum of squares about its mean, on average."""
    squares = sums.gram.diagonal()[:-1] - sums.gram[-1, :-1] ** 2 / sums.weight
    return max(float(squares.mean()), 1e-3 * sums.weight)


def _readout(sums: Sums, ridge: float) -> Linear:
    return Linear.of(CholeskyRidge(sums, ridge, intercept=True).solution)


def _held_outputs(sums: list[Sums], held: list[Floats], ridge: float) -> Floats:
    """[held windows, k], each fold's from its own sums."""
    parts = [_readout(fold_sums, ridge)(hidden) for fold_sums, hidden in zip(sums, held, strict=True) if len(hidden)]
    return np.concatenate(parts).astype(float)
