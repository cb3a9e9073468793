"""The method for signals: random filters, a spectrum and interval statistics, kept as held-out windows advise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from elmedge.dataset import Examples
from elmedge.methods.candidates import Candidate, Ensemble, Setting
from elmedge.methods.ensemble import best_within, drop_idle
from elmedge.methods.folds import Fold, describe_folds, held_rows, make_folds
from elmedge.nodes.windows import draw_filters, draw_on_summary, intervals_for, spectrum_for
from elmedge.solvers.held_out import eliminate, energy, ridge_solutions
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.filters import Filters
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.summaries import Intervals, Spectrum, SummaryLayer

_PARTS = 5
_RIDGES = 10 ** np.arange(-5, -1.4, 0.5)
"""As shares of the nodes' energy."""
_FILTERS, _UPDATABLE_FILTERS = 512, 192
# A filter takes few bytes and much work, so a size alone would let a small device be given a slow model.
_BYTES_FOR_A_FILTER = 224
_SUMMARY_NODES = (200, 800)
_RANKING_ROWS = 400
_LEVELS, _TRENDS = Intervals(1, ("deviation", "roughness")), Intervals(1, ("mean", "slope"))


def choose_for_windows(setting: Setting) -> Ensemble:
    budget, rng = setting.budget, np.random.default_rng(setting.recipe.seed)
    folds = make_folds(setting.rows, _PARTS, rng)
    held = setting.examples.take(held_rows(folds))
    search = _Search(setting, setting.examples.inputs.astype(np.float32), folds, held, rng)
    _, channels, length = search.windows.shape
    summaries: dict[str, Spectrum | Intervals] = {
        "spectrum": spectrum_for(channels, length),
        "levels": _LEVELS,
        "trends": _TRENDS,
        "intervals": intervals_for(channels, length),
    }
    setting.progress("drawing filters", 0.0)
    grown = [search.filters()]
    for i, (name, summary) in enumerate(summaries.items()):
        setting.progress(f"trying {name}", 0.5 + 0.1 * i)
        grown.append(search.on_summary(name, summary))
    grown = [sizes for sizes in grown if sizes]
    mixer = setting.objective.mixer(held)

    def loss(candidates: Sequence[Candidate]) -> float:
        return mixer([candidate.held for candidate in candidates])

    best = [min(sizes, key=lambda candidate: candidate.held.loss) for sizes in grown]
    useful = {*drop_idle(best, loss), *_tied(best, setting, held)}
    kept = [candidate for candidate in best if candidate in useful]
    if budget.precision_for([candidate.member for candidate in kept]) is None:
        kept = best_within(budget, grown, loss)
    precision = budget.precision_for([candidate.member for candidate in kept])
    assert precision is not None
    return Ensemble(tuple(kept), held_rows(folds), describe_folds(setting.rows, folds), precision)


def _tied(candidates: Sequence[Candidate], setting: Setting, held: Examples) -> list[Candidate]:
    """Those that held-out windows cannot tell from the best. On new data, any may be the one that holds."""
    outputs = np.array([candidate.held.outputs for candidate in candidates])
    errors = setting.objective.errors(outputs, held).mean(axis=1)
    return [one for one, error in zip(candidates, errors, strict=True) if error <= 1.1 * errors.min() + 0.01]


@dataclass(frozen=True, eq=False)
class _Search:
    setting: Setting
    windows: Floats
    folds: list[Fold]
    held: Examples
    rng: np.random.Generator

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
            best = int(np.argmin([self.held.squared_error(one) for one in outputs]))
            member = Member(pool.take(units), Linear.of(solve(everything, units, [ridges[best]])[0]))
            judged = self.setting.objective.judge(outputs[best], self.held, 0.15)
            candidates.append(Candidate(name, member, judged, "ridge", float(ridges[best]), solved=True))
        return candidates
