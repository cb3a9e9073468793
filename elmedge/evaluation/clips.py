"""Sound in an evaluation: scoring it clip by clip, and the stretch of it that a report draws."""

from dataclasses import dataclass, replace

import numpy as np

from elmedge.data.sounds.for_model import ClipTable
from elmedge.dataset import Dataset
from elmedge.evaluation.scores import Scores
from elmedge_runtime import Predictor
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mel import DEPTH, SILENCE, Mel

_DRAWN_SECONDS, _MOST_DRAWN_CLIPS = 40, 24


class ByClip:
    """Adds outputs to scores. Windows of sound whose groups name their clips count as one row, with their mean."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self._waiting = scores, list[tuple[Dataset, Floats]]()

    def add(self, rows: Dataset, outputs: Floats) -> None:
        if rows.groups is not None and rows.schema.window and rows.schema.window.sound:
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


def draw_sounds(predictor: Predictor, table: ClipTable) -> Spectrogram:
    """Of files spread evenly over the input, so that every class is likely to have some."""
    clips, mel, length = table.clips, Mel(table.clips.rate), table.clips.window.length
    count = int(np.clip(_DRAWN_SECONDS * clips.rate // max(length, np.median(clips.lengths)), 1, _MOST_DRAWN_CLIPS))
    files = np.unique((np.arange(count) + 0.5) * len(clips.sounds) // count).astype(np.int64)
    most_samples, (_, targets) = max(length, _DRAWN_SECONDS * clips.rate // len(files)), table.targets()
    logs, starts, answers = [], [0], []
    for file in files:
        samples = clips.start_of(file, most_samples)
        bands = np.log(mel.power(samples[None, None])[0] + SILENCE)
        logs.append(np.maximum(bands - bands.max(), -2 * DEPTH))
        outputs = predictor.unguarded(
            np.lib.stride_tricks.sliding_window_view(samples, length)[:: clips.window.stride, None]
        )
        labels = predictor.description.head.classify(outputs) if predictor.classes else None
        middles = starts[-1] + (length / 2 + clips.window.stride * np.arange(len(outputs))) / mel.hop
        truth = np.nan if predictor.schema.task == "anomaly" else np.ravel(targets[file])[0]
        answers.append((middles, np.full(len(outputs), truth, float), outputs[:, 0] if labels is None else labels))
        starts.append(starts[-1] + len(bands))
    places, truths, predicted = map(np.concatenate, zip(*answers, strict=True))
    hertz = mel.edges[1:-1] * mel.rate / mel.size
    return Spectrogram(np.vstack(logs), hertz, mel.rate / mel.hop, np.array(starts[:-1]), places, truths, predicted)
