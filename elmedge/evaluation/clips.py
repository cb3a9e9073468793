"""Sound in an evaluation: scoring it clip by clip, what other methods read of it, and what a report draws."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from elmedge.dataset import Dataset
from elmedge.evaluation.scores import Scores
from elmedge.events.recordings import Recordings
from elmedge.nodes.windows import intervals_for, spectrum_for
from elmedge_runtime import Predictor
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.model.bands import band_statistics
from elmedge_runtime.model.mel import DEPTH, SILENCE, Frames, mel_of
from elmedge_runtime.model.receptive import COSINES
from elmedge_runtime.model.schema import Schema, Windowing

_DRAWN_SECONDS, _MOST_DRAWN_CLIPS = 40, 24
_CEPSTRA = 16
"""The parts of a window that each give their mean cepstrum."""


class ByClip:
    """Adds outputs to scores. Windows of sound whose groups name their clips count as one row, with their mean."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self._waiting = scores, list[tuple[Dataset, Floats]]()

    def add(self, rows: Dataset, outputs: Floats) -> None:
        if rows.groups is not None and mel_of(rows.schema):
            self._waiting.append((replace(rows, features=np.empty((len(rows), 0))), outputs))
        else:
            self._scores.add(rows, outputs)

    def finish(self) -> Scores:
        if self._waiting:
            parts, outputs = zip(*self._waiting, strict=True)
            clips, targets = (np.concatenate([getattr(part, name) for part in parts]) for name in ("groups", "targets"))
            _, firsts, counts = np.unique(clips, return_index=True, return_counts=True)
            means = np.add.reduceat(np.concatenate(outputs), firsts) / counts[:, None]
            self._scores.add(Dataset(parts[-1].schema, np.empty((len(firsts), 0)), targets[firsts]), means)
            self._scores.noun = "clip"
        return self._scores


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """The starts of some sounds, side by side. Answers are class indices, a first target, or a detector's scores."""

    logs: Floats  # [frames, bands], against each sound's loudest
    band_hertz: Floats  # [bands], their middles
    frames_a_second: float
    starts: Ints  # [sounds], in frames
    places: Floats  # [n], the frame in the middle of each window
    truth: Floats  # [n], NaN for a detector
    predicted: Floats  # [n]


def plain_answers(predictor: Predictor, windows: Floats) -> Floats:
    """[n]: class indices, a first target, or a detector's scores."""
    outputs = predictor.unguarded(windows)
    return np.asarray(predictor.description.head.classify(outputs) if predictor.classes else outputs[:, 0], float)


def draw_sounds(predictor: Predictor, sounds: Recordings, truth: pd.Series) -> Spectrogram | None:
    """Of files spread evenly over the input, so that every class is likely to have some. `truth` is by last sample."""
    if not (mel := mel_of(predictor.schema)):
        return None
    window, budget = cast(Windowing, predictor.schema.window), _DRAWN_SECONDS * mel.rate
    count = int(np.clip(budget // max(window.length, np.median(sounds.lengths)), 1, _MOST_DRAWN_CLIPS))
    files = np.unique((np.arange(count) + 0.5) * len(sounds.starts) // count).astype(np.int64)
    logs, starts, answers = [], [0], []
    for first, length in zip(sounds.starts[files], sounds.lengths[files], strict=True):
        sound = sounds.part(first, first + min(length, max(window.length, budget // len(files))))
        bands = np.log(mel.power(padded(sound.samples[:], window.length).T[None])[0] + SILENCE)
        logs.append(np.maximum(bands - bands.max(), -2 * DEPTH))
        ends = sound.window_ends(window, with_short=True)
        middles = starts[-1] + (window.length / 2 + window.stride * np.arange(len(ends))) / mel.hop
        predicted = plain_answers(predictor, sound.windows(ends, window.length))
        answers.append((middles, truth.reindex(first + ends).to_numpy(), predicted))
        starts.append(starts[-1] + len(bands))
    places, truths, predicted = map(np.concatenate, zip(*answers, strict=True))
    hertz = mel.edges[1:-1] * mel.rate / mel.size
    return Spectrogram(np.vstack(logs), hertz, mel.rate / mel.hop, np.array(starts[:-1]), places, truths, predicted)


def summarised(schema: Schema, inputs: Floats) -> Floats:
    """For other methods, [n, d] from our members' inputs: spectra and intervals, or bands' statistics and cepstra."""
    if not mel_of(schema):
        return np.hstack([of(*schema.shape)(inputs) for of in (spectrum_for, intervals_for)])
    frames = Frames.of(inputs)
    logs = np.maximum(frames.shapes + frames.levels[..., None], -2 * DEPTH)
    parts = np.array_split(logs @ COSINES, min(_CEPSTRA, logs.shape[1]), axis=1)
    return np.hstack([band_statistics(frames), *(part.mean(axis=1) for part in parts)])
