"""Playing held-out words and background to layers of ordered parts, and fitting what follows those layers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import numpy as np
from scipy.ndimage import maximum_filter1d
from sklearn.linear_model import LogisticRegression

from elmedge.dataset import Examples
from elmedge.events.recordings import CODE_TYPE, REST, Runs
from elmedge.events.scoring import Played
from elmedge.examples.background import Background
from elmedge.examples.sound_copies import mixed, stretches, with_hiss
from elmedge.examples.words import Takes
from elmedge.recipe import Recipe
from elmedge.tasks.classes import ClassObjective
from elmedge.tasks.objective import HeldOutputs
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.classes import Classes, softmax
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.mel import Mel
from elmedge_runtime.model.ordered import TAPS, OrderedParts, place_values
from elmedge_runtime.model.schema import Schema, Windowing

_WORST_WINDOWS, _WINDOWS_APART = 300, 11
"""The background's peaks that each word is calibrated against, and how far one must stand from a higher one."""
_CALIBRATION_C = 10.0


class Heard(NamedTuple):
    nodes: Floats  # [members, windows, words]
    ends: Ints  # [windows]
    runs: Runs
    takes: Ints | None = None
    """[windows], the take in the middle of each, if the stream is of takes."""


@dataclass(frozen=True, eq=False)
class Hearing:
    """One fold's members, which learned none of what they are played."""

    layers: Sequence[OrderedParts]
    schema: Schema
    mel: Mel

    @property
    def _places(self) -> int:
        return self.mel.count(self.schema.shape[1]) // 2

    def background(self, background: Background, start: int, stop: int) -> Iterator[Heard]:
        code = np.flatnonzero(self.schema.marked(self.schema.events.background))[:1]
        return (self._stream(values, np.zeros(1, np.int64), code) for values, _ in background.pieces(start, stop))

    def words(self, takes: Takes, chosen: Ints, noise: Floats, decibels: float, rng: np.random.Generator) -> Heard:
        """One after another, each in the middle of two windows' time, with the noise so far under it."""
        n, frames = len(chosen), 4 * self._places
        power, progress, _ = takes.copies(chosen, frames, rng, at_other_speeds=False)
        power = mixed(power, stretches(noise, n, frames, rng), np.full(n, decibels), self.mel)
        spans = np.column_stack([(progress < share).sum(axis=1).clip(1, frames - 1) for share in (0, 1)])
        starts = np.append(0, spans + frames * np.arange(n)[:, None]) * self.mel.hop
        codes = np.append(REST, np.column_stack([takes.classes[chosen], np.full(n, REST)]))
        heard = self._stream(place_values(with_hiss(power, self.mel, rng).reshape(n * frames, -1)), starts, codes)
        return heard._replace(takes=chosen[(heard.ends // self.mel.hop - self._places) // frames])

    def _stream(self, values: Floats, run_starts: Ints, codes: Ints) -> Heard:
        place, patches = 2 * self.mel.hop, np.arange(len(values) - TAPS + 1)
        firsts = np.arange(0, len(values) - self._places + 1, cast(Windowing, self.schema.window).stride // place)
        windows = firsts[:, None] + np.arange(self._places - TAPS + 1)
        nodes = [layer.word_scores(layer.part_scores(values, patches)[:, windows]) for layer in self.layers]
        stops = np.append(run_starts[1:], len(values) * place)
        runs = Runs(run_starts, stops, codes.astype(CODE_TYPE), run_starts == 0)
        return Heard(np.max(nodes, axis=3).transpose(0, 2, 1), (firsts + self._places) * place - 1, runs)


def best_windows(streams: Sequence[Heard]) -> tuple[Ints, Floats]:
    """The takes [n] in some streams, and each word's highest node [members, n, words] while they pass."""
    takes = np.concatenate([np.asarray(heard.takes) for heard in streams])
    firsts = np.flatnonzero(np.diff(takes, prepend=-1))
    return takes[firsts], np.maximum.reduceat(np.hstack([heard.nodes for heard in streams]), firsts, axis=1)


class Readouts(NamedTuple):
    """Each member's, and their fusion."""

    members: Sequence[Linear]
    fusion: Fusion

    @classmethod
    def fitted(cls, words: Floats, classes: Ints, other: Sequence[Heard], background: Bools, recipe: Recipe) -> Self:
        """To tell the nodes of words [members, n, words] by their classes [n], and from the worst of the `other`.

        The `background` classes [k] are not told apart, and share one probability.
        """
        rest = np.hstack([heard.nodes for heard in other])
        scores = rest.mean(axis=0)
        peaks = np.where(scores == maximum_filter1d(scores, _WINDOWS_APART, axis=0), scores, -np.inf)
        worst = np.unique(np.argsort(-peaks, axis=0)[: min(_WORST_WINDOWS, len(peaks) // _WINDOWS_APART)])
        nodes, classes = np.hstack([words, rest[:, worst]]), np.append(classes, [background.argmax()] * len(worst))
        members, objective = [], ClassObjective(len(background), None)
        for of_member in nodes:
            fit = LogisticRegression(C=_CALIBRATION_C, class_weight="balanced", max_iter=500).fit(of_member, classes)
            solution = np.zeros((nodes.shape[2] + 1, len(background)))
            solution[:, fit.classes_[-len(fit.coef_) :]] = np.vstack([fit.coef_.T, fit.intercept_])
            solution[:, background] = solution[:, [background.argmax()]]
            solution[-1, background] -= np.log(background.sum())
            members.append(Linear.of(solution))
        held = Examples(nodes[0], objective.encode(classes), 1 / np.bincount(classes)[classes])
        judged = [HeldOutputs(member(of_member), 0.0) for member, of_member in zip(members, nodes, strict=True)]
        return cls(members, objective.fuse(judged, held, recipe))

    def lowered(self, logits: Floats) -> Self:
        """With so much [k] off each class's logit, and as float32 holds them."""
        solutions = (np.vstack([member.beta, member.intercept - logits]) for member in self.members)
        return self._replace(members=[Linear.of(solution.astype(np.float32).astype(float)) for solution in solutions])

    def outputs(self, nodes: Floats) -> Floats:
        logits = np.array(
            [member(of_member) for member, of_member in zip(self.members, nodes.astype(float), strict=True)]
        )
        return Classes()(self.fusion(softmax(logits)))

    def played(self, streams: Sequence[Heard]) -> Played:
        return Played.joined(
            [Played(self.outputs(nodes), np.zeros(len(ends), bool), ends, runs) for nodes, ends, runs, _ in streams]
        )
