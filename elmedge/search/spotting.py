"""The method for words in hours of background: ordered parts, aligned again and solved on what last woke them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from elmedge.examples.background import Background
from elmedge.examples.sound_copies import altered
from elmedge.examples.words import WRONG_KINDS, Takes, with_talk_around, wrong_examples
from elmedge.nodes.ordered import draw_units, in_int8
from elmedge.solvers.parts import solve_parts
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.mel import TILE, Mel
from elmedge_runtime.model.ordered import CEPSTRA, TAPS, OrderedParts, patches_at, path_scores, place_values

# These were set on held-out training speakers, against other talk than the test's. See docs/method.md.
_AXES, _USUAL_WEIGHTS = 48, 21_600
"""The second is of all units together, for one word. It takes about 3 million instructions a second, frames and all."""
_FRAMES_FOR_A_PART, _PARTS = 2.8, (4, 20)
_MARGIN = 0.1
"""As a share of the word: how far the parts reach past each end of it."""
_GAP_RANGE = (0.7, 1.35)
_MOST_REALIGNMENT = 0.25
"""As a share of the word."""
_COPIES, _MOST_COPIES_OF_A_TAKE = 3_200, 100
_RANDOM_PATHS, _MINED_PATHS, _MINED_WRONG = 1_500, 750, 400
"""Of a word. The last two are for each round, and the middle one for the background as recorded and again altered."""
_ROUNDS = 3
_WORST_WEIGHT, _WORST_PATHS = 20, 3
"""The path that woke a word most counts for so many others. That fades over so many places in the ranking."""
_SAME_EVENT = 25
"""Places."""
_DOUBT = 1.0
"""Taken off every logit, so that a part's score goes on rising a little after it is likelier than not."""


class Word(NamedTuple):
    code: int
    length: float
    """Its median, in frames."""

    @property
    def parts(self) -> Floats:
        """Where each lies, as a share of the word."""
        count = int(np.clip(round(self.length / _FRAMES_FOR_A_PART), *_PARTS))
        return np.asarray(-_MARGIN + (1 + 2 * _MARGIN) * (np.arange(count) + 0.5) / count)

    @property
    def gaps(self) -> Ints:
        usual = (self.parts[1] - self.parts[0]) * self.length / 2
        gap = [max(1, round(_GAP_RANGE[0] * usual)), int(np.ceil(_GAP_RANGE[1] * usual))]
        return np.array([[0, 0], *[gap] * (len(self.parts) - 1)])


def usual_units(words: Sequence[Word]) -> int:
    parts = max(len(word.parts) for word in words)
    return _USUAL_WEIGHTS // (_AXES + max(3 * TILE, parts + -parts % TILE))


def blank_layer(words: Sequence[Word], units: int, mel: Mel) -> OrderedParts:
    """A layer of about so many units, for asking whether it would fit. A small one has fewer axes."""
    units, gaps = max(TILE, units - units % TILE), np.vstack([word.gaps for word in words])
    axes, parts = min(_AXES, TILE * round(np.sqrt(units) * 3 / TILE)), len(gaps)
    projection, patterns, beta = (
        np.full(shape, -127) for shape in ((TAPS * CEPSTRA, axes), (axes, units), (units, parts))
    )
    knots, gains = np.full(units, np.pi), np.full(parts, np.pi)  # Numbers that no shorter type holds.
    return OrderedParts(mel, projection, patterns, beta, knots, gains, gains, gaps)


@dataclass(frozen=True, eq=False)
class Lessons:
    """Altered copies [n] of the takes, and a wrong example from each, as values [n, places, CEPSTRA + 1]."""

    right: Floats
    wrong: Floats
    progress: Floats  # [n, places], through the word, at the middle of the patch that begins at each place
    takes: Ints
    classes: Ints

    @classmethod
    def of(cls, takes: Takes, words: Sequence[Word], noise: Floats, mel: Mel, rng: np.random.Generator) -> Self:
        frames, chosen = 2 * (round(1.1 * max(word.length for word in words)) + TAPS), []
        for word in words:
            own = rng.permutation(np.flatnonzero(takes.classes == word.code))
            count = min(round(_COPIES / len(words) ** 0.5), _MOST_COPIES_OF_A_TAKE * len(own))
            chosen.append(rng.permutation(np.resize(own, count - count % WRONG_KINDS)))
        copies = takes.copies(np.concatenate(chosen), frames, rng)
        right, wrong = (
            place_values(altered(change(copies, noise, mel, rng), noise, mel, rng))
            for change in (with_talk_around, wrong_examples)
        )
        progress = np.pad(copies.progress[:, TAPS:-TAPS:2], [(0, 0), (0, TAPS)], constant_values=np.inf)
        return cls(right, wrong, progress, copies.takes, takes.classes[copies.takes])


def fit_layer(
    blank: OrderedParts,
    words: Sequence[Word],
    lessons: Lessons,
    learned: Bools,
    background: Background,
    spans: Sequence[tuple[int, int]],
    rng: np.random.Generator,
) -> OrderedParts:
    """From the `learned` lessons [n], and those spans of the background's places."""

    def pieces() -> Iterator[tuple[Floats, Floats]]:
        return (piece for span in spans for piece in background.pieces(*span))

    places = sum(stop - start for start, stop in spans)
    learners = [_Learner(word, lessons, learned, 1 / len(words) ** 0.5) for word in words]
    for piece in pieces():
        for learner in learners:
            learner.add_random(piece, len(piece[0]) / places, rng)
    layer = _solved(blank, learners, rng)
    for _ in range(_ROUNDS):
        for learner, parts in zip(learners, layer.words, strict=True):
            learner.align(_of_word(layer, parts))
        for learner, mined in zip(learners, _mine(layer, pieces(), learners[0].count(_MINED_PATHS)), strict=True):
            learner.add_mined(mined)
        layer = _solved(layer, learners, rng)
    return layer


class _Paths(NamedTuple):
    scores: Floats  # [n], falling
    patches: Floats  # [parts, n, width]

    def merged(self, other: "_Paths", count: int) -> "_Paths":
        best = np.argsort(-(scores := np.append(self.scores, other.scores)), kind="stable")[:count]
        return _Paths(scores[best], np.concatenate([self.patches, other.patches], axis=1)[:, best])


class _Learner:
    """One word's paths: those through its copies, and those that are not the word."""

    def __init__(self, word: Word, lessons: Lessons, learned: Bools, share: float) -> None:
        own, self._share = learned & (lessons.classes == word.code), share
        self._copies, self._wrong = lessons.right[own], lessons.wrong[own]
        self._kinds, self._rivals = np.flatnonzero(own) % WRONG_KINDS, lessons.right[learned & ~own]
        self._offsets = np.abs(lessons.progress[own] - word.parts[:, None, None])  # [parts, copies, places]
        first_places = self._copies.shape[1] * np.arange(len(self._copies))
        self.right = patches_at(_joined(self._copies), first_places + self._offsets.argmin(axis=2))
        self.wrong, self.weights = list[Floats](), list[Floats]()

    def count(self, paths: float) -> int:
        return round(paths * self._share)

    def add_random(self, versions: Iterable[Floats], share: float, rng: np.random.Generator) -> None:
        for values in versions:
            starts = rng.integers(
                len(values) - TAPS, size=(len(self.right), 1 + self.count(_RANDOM_PATHS // 2 * share))
            )
            self._add(patches_at(values, starts))

    def add_mined(self, mined: Iterable[_Paths]) -> None:
        for paths in mined:
            self._add(paths.patches, _WORST_WEIGHT)

    def align(self, layer: OrderedParts) -> None:
        """Find its parts in its copies again, and mine its wrong examples and the other words."""
        scores = _scores(layer, self._copies) - np.float32(20) * (self._offsets > _MOST_REALIGNMENT + _MARGIN)
        right = _best_in_each(layer, self._copies, scores)
        wrong = _best_in_each(layer, self._wrong, _scores(layer, self._wrong))
        # A beep is the same backwards, and "mama" with its halves exchanged.
        usual = np.quantile(right.scores, 0.25)
        alike = [kind for kind in np.unique(self._kinds) if np.median(wrong.scores[self._kinds == kind]) > usual]
        self.right, kept = right.patches, np.argsort(-wrong.scores)
        self._add(wrong.patches[:, kept[~np.isin(self._kinds[kept], alike)][: self.count(_MINED_WRONG)]])
        if len(self._rivals):
            rivals = _best_in_each(layer, self._rivals, _scores(layer, self._rivals))
            self._add(rivals.patches[:, np.argsort(-rivals.scores)[: self.count(_MINED_PATHS)]])

    def _add(self, patches: Floats, worst_weight: float = 0) -> None:
        self.wrong.append(patches)
        self.weights.append(1 + worst_weight / (1 + np.arange(patches.shape[1]) / _WORST_PATHS))


def _solved(layer: OrderedParts, learners: Sequence[_Learner], rng: np.random.Generator) -> OrderedParts:
    """With its units drawn afresh, and its parts' readouts solved."""
    sides = [(learner.right, np.concatenate(learner.wrong, axis=1)) for learner in learners]
    kinds = [patches for pair in sides for side in pair for patches in side]
    projection, patterns, knots = draw_units(kinds, len(layer.patterns), len(layer.knots), rng)
    layer, solutions = replace(layer, projection=projection, patterns=patterns, knots=knots), []
    for learner, (right, wrong) in zip(learners, sides, strict=True):
        weights, count = np.concatenate(learner.weights), right.shape[1]
        weights = np.append(np.full(count, 1 / count), weights / weights.sum()) / 2
        hidden = layer.units(np.concatenate([right, wrong], axis=1))
        solutions.append(solve_parts(hidden, np.arange(len(weights)) < count, weights))
    solution = np.hstack(solutions)
    beta, gains = in_int8(solution[:-1])
    return replace(layer, part_beta=beta, gains=gains, offsets=(solution[-1] - _DOUBT).astype(np.float32).astype(float))


def _mine(layer: OrderedParts, pieces: Iterable[Sequence[Floats]], count: int) -> list[list[_Paths]]:
    """For each word, and each version of the background, the paths that scored highest."""
    kept: list[list[_Paths]] = [[] for _ in layer.words]
    for versions in pieces:
        for version, values in enumerate(versions):
            scores = layer.part_scores(values, np.arange(len(values) - TAPS + 1))
            for best, parts in zip(kept, layer.words, strict=True):
                totals = path_scores(scores[parts], layer.gaps[parts])
                ends = np.flatnonzero(totals[-1] == maximum_filter1d(totals[-1], _SAME_EVENT))
                ends = ends[np.diff(ends, prepend=-_SAME_EVENT) > 1]  # Digital silence ties with itself.
                ends = ends[np.argsort(-totals[-1, ends])[:count]]
                if version < len(best) and len(best[version].scores) == count:
                    ends = ends[totals[-1, ends] > best[version].scores[-1]]
                paths = _Paths(totals[-1, ends], patches_at(values, _trace(totals, ends, layer.gaps[parts])))
                best[version : version + 1] = [best[version].merged(paths, count) if version < len(best) else paths]
    return kept


def _of_word(layer: OrderedParts, parts: slice) -> OrderedParts:
    columns = {key: getattr(layer, key)[parts] for key in ("gains", "offsets", "gaps")}
    return replace(layer, part_beta=layer.part_beta[:, parts], **columns)


def _joined(copies: Floats) -> Floats:
    return copies.reshape(-1, copies.shape[2])


def _scores(layer: OrderedParts, copies: Floats) -> Floats:
    """[parts, copies, places]. The last few patches of a copy run into the next."""
    starts = np.arange(copies[..., 0].size).clip(max=copies[..., 0].size - TAPS)
    return layer.part_scores(_joined(copies), starts).reshape(-1, *copies.shape[:2])


def _best_in_each(layer: OrderedParts, copies: Floats, scores: Floats) -> _Paths:
    totals = path_scores(scores, layer.gaps)
    ends = copies.shape[1] * np.arange(len(copies)) + totals[-1, :, : 1 - TAPS].argmax(axis=1)
    totals = totals.reshape(len(totals), -1)
    return _Paths(totals[-1, ends], patches_at(_joined(copies), _trace(totals, ends, layer.gaps)))


def _trace(totals: Floats, ends: Ints, gaps: Ints) -> Ints:
    """The places [parts, n] of the best paths that have these ends [n], from their s [parts, places]."""
    path = [ends]
    for earlier, (least, most) in zip(totals[-2::-1], gaps[:0:-1], strict=True):
        options = (path[-1][:, None] - np.arange(least, most + 1)).clip(0)
        path.append(options[np.arange(len(ends)), earlier[options].argmax(axis=1)])
    return np.array(path[::-1])
