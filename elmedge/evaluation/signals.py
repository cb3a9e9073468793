"""What the report shows of a model of windows: a stretch of the log with its answers, and what each member adds."""

from dataclasses import dataclass, replace

import numpy as np

from elmedge.data.logs.for_model import LogTable
from elmedge.dataset import Dataset
from elmedge.evaluation import new_scores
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


def trace_log(predictor: Predictor, log: LogTable) -> Trace:
    parts, rows, count, is_whole = [], 0, 0, True
    for cut, known in log.labelled_cuts():
        if not (is_whole := count < _MOST_WINDOWS and rows < _MOST_ROWS):
            break
        truth, predicted = np.full((2, len(cut.ends)), np.nan)
        if len(cut.ends):
            outputs = predictor.unguarded(cut.windows)
            labels = predictor.description.head.classify(outputs)
            predicted = outputs[:, 0] if labels is None else labels
        if len(known):
            truth[np.searchsorted(cut.before + cut.ends, np.asarray(known.ends))] = known.targets.reshape(
                len(known), -1
            )[:, 0]
        parts.append((cut.samples, rows + cut.ends, truth, predicted))
        rows, count = rows + len(cut.samples), count + len(cut.ends)
    samples, ends, truth, predicted = map(np.concatenate, zip(*parts, strict=True))
    return Trace(samples, ends, truth, predicted, is_whole)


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
