"""The method for signals: random filters, a spectrum and interval statistics, kept as held-out windows advise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from elmedge.dataset import Examples
from elmedge.methods.candidates import Candidate, Ensemble, Setting
from elmedge.methods.ensemble import best_within, drop_idle
from elmedge.methods.folds import Fold, describe_folds, held_rows, make_folds
from elmedge.nodes.windows import draw_filters, draw_on_summary, intervals_for, spectrum_for
from elmedge.solvers.held_out import eliminate, energy, ridge_solutions
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.model.summaries import Intervals, Spectrum, SummaryLayer

_PARTS = 5
_RIDGES = 10 ** np.arange(-5, -1.9, 0.5)
"""As shares of the nodes' energy."""
_FILTERS, _UPDATABLE_FILTERS = 512, 192
# A filter takes few bytes and much work, so a size alone would let a small device be given a slow model.
_BYTES_FOR_A_FILTER = 256
_SUMMARY_NODES = (200, 1_200)
_TEMPERATURE = 0.15
_RANKING_ROWS = 1_000
_NEGLIGIBLE_ERROR = 0.005
# Under a budget, a member crowds out all those that it ties with only if that saves this much loss.
_LONE_LOSS = 0.05
# How many held-out cases it takes to outweigh the trust in a member. Filters are seldom beaten on cut-out events,
# so a few cases that favour another member are more likely to be luck.
_TRUST, _FILTERS_TRUST = 4, 30
_LEVELS, _TRENDS = Intervals(1, ("deviation", "roughness")), Intervals(1, ("mean", "slope"))


def choose_for_windows(setting: Setting) -> Ensemble:
    budget, rng = setting.budget, np.random.default_rng(setting.recipe.seed)
    folds = make_folds(setting.rows, _PARTS, rng)
    held = setting.examples.take(held_rows(folds))
    search = _Search(setting, setting.examples.inputs, folds, held, rng)
    _, channels, length = search.windows.shape
    summaries: dict[str, Spectrum | Intervals] = {
        "spectrum": spectrum_for(channels, length),
        "levels": _LEVELS,
        "trends": _TRENDS,
    }
    # Where windows slide along a log, an event is as likely in one part of them as in another.
    aligned = setting.rows.ends is None or cast(Windowing, setting.rows.schema.window).stride >= length
    if aligned:
        summaries["intervals"] = intervals_for(channels, length)
    setting.progress("drawing filters", 0.0)
    grown = [search.filters()]
    for i, (name, summary) in enumerate(summaries.items()):
        setting.progress(f"trying {name}", 0.5 + 0.1 * i)
        grown.append(search.on_summary(name, summary))
    grown = [[one for one in sizes if budget.precision_for([one.member])] for sizes in grown]
    largest, mixer = {sizes[0]: sizes for sizes in grown if sizes}, setting.objective.mixer(held)
    if not largest:
        raise DataError("No member for these windows fits the budget. Raise it, or leave out channels.")

    def loss(candidates: Sequence[Candidate]) -> float:
        return mixer([candidate.held for candidate in candidates])

    def wary_loss(candidates: Sequence[Candidate]) -> float:
        """With the prior for filters, and a price on trusting one member alone."""
        filters = sum(len(one.member.layer) / len(grown[0][0].member.layer) for one in candidates if one in grown[0])
        alone = len(candidates) == 1 < len(tied)
        return (
            loss(candidates)
            + (aligned * (1 - filters) * _FILTERS_TRUST / _TRUST) / search.independent
            + alone * _LONE_LOSS
        )

    tied = _tied(list(largest), setting, folds)
    useful = {*drop_idle(list(largest), loss), *tied}
    if setting.recipe.updatable:  # A class that is taught later may need what only filters see.
        useful.update(grown[0])
    kept = [candidate for candidate in largest if candidate in useful]
    if budget.precision_for([candidate.member for candidate in kept]) is None:
        kept = best_within(budget, [largest[candidate] for candidate in kept], wary_loss)
    precision = budget.precision_for([candidate.member for candidate in kept])
    assert precision is not None
    priors = tuple((_FILTERS_TRUST if aligned and one in grown[0] else _TRUST) / search.independent for one in kept)
    return Ensemble(tuple(kept), held_rows(folds), describe_folds(setting.rows, folds), precision, priors=priors)


def _tied(candidates: Sequence[Candidate], setting: Setting, folds: list[Fold]) -> list[Candidate]:
    """Those within two standard errors of the best, fold by fold. On new data, any may be the one that holds."""
    outputs = np.array([candidate.held.outputs for candidate in candidates])
    parts = np.split(outputs, np.cumsum([len(fold.held) for fold in folds[:-1]], dtype=int), axis=1)
    helds = (setting.examples.take(fold.held) for fold in folds)
    errors = np.array([setting.objective.errors(*pair).mean(axis=1) for pair in zip(parts, helds, strict=True)])
    behind = errors - errors[:, [errors.mean(axis=0).argmin()]]
    margins = 2 * behind.std(axis=0) / np.sqrt(max(1, len(folds) - 1)) + _NEGLIGIBLE_ERROR
    return [one for one, tied in zip(candidates, behind.mean(axis=0) <= margins, strict=True) if tied]


@dataclass(frozen=True, eq=False)
class _Search:
    setting: Setting
    windows: Floats
    folds: list[Fold]
    held: Examples
    rng: np.random.Generator

    @property
    def independent(self) -> int:
        """How many unlike cases were held out. One recording's windows are much alike, so it counts once."""
        groups = self.setting.rows.groups
        return len(self.held) if groups is None else max(len(np.unique(groups)), len(self.folds))

    def filters(self) -> list[Candidate]:
        recipe = self.setting.recipe
        pool = draw_filters(self.windows, _FILTERS, self.rng)
        most = _UPDATABLE_FILTERS if recipe.updatable else _FILTERS
        if recipe.max_size:
            most = min(most, max(1, recipe.max_size // _BYTES_FOR_A_FILTER))
        # Spread over the pool, so as to have every dilation, each of which takes bytes.
        most = self._most(lambda count: pool.take(np.linspace(0, _FILTERS - 1, count).astype(np.int64)), most)
        sizes = sorted({most, -(-most * 2 // 3), -(-most // 3)} if self.setting.budget.limited else {most})
        return self._sized("filters", pool, pool(self.windows).reshape(len(self.windows), _FILTERS, -1), sizes[::-1])

    def on_summary(self, name: str, summary: Spectrum | Intervals) -> list[Candidate]:
        statistics = summary(self.windows)
        most = int(np.clip(len(self.windows) // 3, *_SUMMARY_NODES))
        pool = draw_on_summary(summary, statistics, most, self.rng)
        sizes = [most, *((96, 40) if self.setting.budget.limited else ())]
        sizes = [size for size in sizes if self.setting.budget.precision_for([self._blank(pool.take(np.arange(size)))])]
        return self._sized(name, pool, pool.nodes(statistics)[..., None], sizes)

    def _most(self, layer: Callable[[int], Filters], most: int) -> int:
        return self.setting.budget.most_nodes(lambda count: [self._blank(layer(count))], 1, most)

    def _blank(self, layer: Filters | SummaryLayer) -> Member:
        return Member(layer, Linear.of(np.zeros((len(layer) + 1, self.setting.objective.n_outputs))))

    def _sized(self, name: str, pool: Filters | SummaryLayer, hidden: Floats, sizes: list[int]) -> list[Candidate]:
        """The best so many of a pool's units, for each size, from H [n, units, nodes in a unit].

        Each fold picks its own, since windows that had a say in the choice would flatter it.
        """
        examples, given = self.setting.examples, self.setting.recipe.given_ridge

        def picks(rows: Ints) -> list[Ints]:
            rows = self.rng.permutation(rows)[:_RANKING_ROWS]
            return list(eliminate(hidden[rows], examples.targets[rows], examples.weights[rows], sizes))

        def nodes(rows: Ints, units: Ints) -> Floats:
            return np.reshape(hidden[np.ix_(rows, units)], (len(rows), -1))

        def solve(rows: Ints, units: Ints, ridges: Sequence[float]) -> Floats:
            return ridge_solutions(nodes(rows, units), examples.targets[rows], examples.weights[rows], ridges)

        everything, candidates = np.arange(len(hidden)), []
        for units, *own in zip(picks(everything), *(picks(fold.train) for fold in self.folds), strict=True):
            ridges = [given] if given else list(_RIDGES * energy(nodes(everything, units), examples.weights))
            parts = []
            for fold, chosen in zip(self.folds, own, strict=True):
                solutions = solve(fold.train, chosen, ridges)
                parts.append(nodes(fold.held, chosen) @ solutions[:, :-1] + solutions[:, -1:])
            outputs = np.concatenate(parts, axis=1)
            judged = [self.setting.objective.judge(one, self.held, _TEMPERATURE) for one in outputs]
            losses = np.array([one.loss for one in judged])
            # With few recordings the least loss is often owed to an odd one, so the middle of the good range is safer.
            good = np.flatnonzero(losses <= losses.min() + abs(losses.min()) / self.independent)
            best = int(good[(len(good) - 1) // 2])
            member = Member(pool.take(units), Linear.of(solve(everything, units, [ridges[best]])[0]))
            candidates.append(Candidate(name, member, judged[best], "ridge", float(ridges[best]), solved=True))
        return candidates
