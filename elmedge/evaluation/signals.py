"""What the report shows of a model of windows: a stretch of the log with its answers, and what each member adds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from elmedge.data.bound import Bound
from elmedge.data.signals import BoundSignal, windows_at_once
from elmedge.dataset import Dataset
from elmedge.evaluation import new_scores
from elmedge.evaluation.clips import Spectrogram, draw_sounds, plain_answers
from elmedge.evaluation.scores import Questions
from elmedge.fusion.measure import MAX_DENSITY, solve_lambda
from elmedge_runtime import Predictor
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.model import Model

_MOST_WINDOWS, _MOST_ROWS = 4_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Trace:
    """The start of a log. Answers are class indices, or the first target's amounts."""

    samples: Floats  # [rows, channels]
    ends: Ints  # [n]
    truth: Floats  # [n], NaN where a window has none
    predicted: Floats  # [n]
    is_whole: bool


def trace_signal(predictor: Predictor, signal: Bound) -> Trace | Spectrogram | None:
    """What a report draws of a model of windows."""
    if not isinstance(signal, BoundSignal):
        return None
    recorded, window = signal.recorded(), signal.window
    recordings, known = recorded.recordings, signal.as_recorded(recorded)
    firsts = known.targets.reshape(len(known.ends), -1)[:, 0] if signal.schema.task != "anomaly" else np.nan
    truth = pd.Series(firsts, known.ends - window.horizon, float)
    if (spectrogram := draw_sounds(predictor, recordings, truth)) or signal.schema.task == "anomaly":
        return spectrogram
    rows = min(len(recordings.samples), _MOST_ROWS, window.length + _MOST_WINDOWS * window.stride)
    ends = recordings.window_ends(window, with_short=bool(signal.schema.events.short))
    ends = ends[ends < rows]
    parts = np.array_split(ends, 1 + len(ends) // windows_at_once(signal.schema))
    answers = np.concatenate([plain_answers(predictor, recordings.windows(part, window.length)) for part in parts])
    is_whole = rows == len(recordings.samples)
    return Trace(recordings.samples[:rows], ends, truth.reindex(ends).to_numpy(), answers, is_whole)


@dataclass(frozen=True)
class Contributions:
    """Scores by the task's metric, all on the same sample of so many windows."""

    windows: int
    fused: float | None
    plain_mean: float | None
    alone: list[float | None]
    without: list[float | None]


def contributions(model: Model, rows: Dataset, questions: Questions) -> Contributions:
    members, fusion = model.scores(rows.features), model.fusion

    def figure(fused: Floats) -> float | None:
        scores = new_scores(model.schema, questions)
        scores.add(rows, model.head(fused))
        return scores.figures(model.head.units)[scores.metric.name]

    others = [
        figure(_without(fusion, i)(np.delete(members, i, 0))) if len(members) > 1 else None for i in range(len(members))
    ]
    return Contributions(
        len(rows), figure(fusion(members)), figure(members.mean(axis=0)), list(map(figure, members)), others
    )


def _without(fusion: Fusion, member: int) -> Fusion:
    """The same rule over the other members, who share out the densities' sum."""
    rest = np.delete(fusion.densities, member)
    if len(rest) == 1:
        return Fusion()
    rest = (rest * sum(fusion.densities) / rest.sum()).clip(max=MAX_DENSITY)
    return replace(fusion, densities=tuple(rest.tolist()), lam=solve_lambda(rest) if fusion.lam else 0.0)
