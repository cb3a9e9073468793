"""A model's events on data whose labels are known, as a device would give them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from elmedge.data.bound import Bound
from elmedge.evaluation.lessons import Trial
from elmedge.events.bounds import upper_bound
from elmedge.events.recordings import UNLABELLED, Recordings
from elmedge.events.scoring import THRESHOLDS, Answer, EventScores, Played, play, score_events
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.model.events import background_classes, ignored_windows
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, Schema
from elmedge_runtime.serve.predictions import outputs_of


@dataclass(frozen=True, eq=False)
class EventEvaluation:
    schema: Schema
    labels: tuple[Label, ...]
    """The model's classes, and then any that only the data has."""
    scores: EventScores
    threshold: float
    curve: dict[float, EventScores]
    """At other thresholds."""
    rate: float
    """Rows a second, or 0 if that is not known."""
    samples: Floats
    """[rows, channels], the start of what was played."""
    made_up: str
    """How a stream was made of cut-out takes or clips, if one was."""

    def by_class(self) -> list[dict[str, Any]]:
        truth, found = self.scores.truth.codes, self.scores.found_by >= 0
        kinds = {"found": truth[found], "missed": truth[~found], "false": self.scores.given.codes[self.scores.false]}
        return [
            {"event": label, **{kind: int((codes == code).sum()) for kind, codes in kinds.items()}}
            for code, label in enumerate(self.labels)
            if code not in background_classes(self.schema)
        ]

    def summary(self) -> dict[str, Any]:
        facts = self.scores.facts()
        hours = facts["rows"] / self.rate / 3600 if self.rate else None
        return {
            **facts,
            "f1": self.scores.f1,
            "rate": self.rate or None,
            "false_per_hour": facts["false"] / hours if hours else None,
            "false_per_hour_bound": upper_bound(facts["false"]) / hours if hours else None,
            "threshold": self.threshold,
            "by_class": self.by_class(),
            "thresholds": [
                {"threshold": threshold, **dict(zip(("found", "missed", "false"), scores.counts, strict=True))}
                for threshold, scores in self.curve.items()
            ],
        }


def evaluate_events(
    predictor: Predictor, table: Bound, threshold: float | None, device: Model | None = None, trial: Trial | None = None
) -> EventEvaluation:
    """`device` computes in the predictor's place. For a detector, any class but the table's first is a fault.

    The examples that a `trial` taught are left out.
    """
    schema, answer = predictor.schema, partial(_answer, predictor, device)
    predictor.event_finder(threshold)  # It refuses a model that has no events.
    read, streams, made_up = table.streams()
    if schema.task == "anomaly":
        streams = (_healthy_or_not(stream, labelled=bool(read.targets)) for stream in streams)
    first = next(streams)
    played = Played.joined([_play(first, schema, answer), *(_play(stream, schema, answer) for stream in streams)])
    if not played.runs.lengths[played.runs.codes != UNLABELLED].sum():
        raise DataError(f"{table.table.name} has no labelled rows. To list its events, use `elmedge predict --events`.")
    if trial:
        played = trial.without_lessons(played, schema.shape[1])

    def scored(level: float | None) -> EventScores:
        scores = score_events(played, schema, level)
        return trial.without_examples(scores) if trial else scores

    scores, curve = scored(threshold), {level: scored(level) for level in THRESHOLDS}
    labels = predictor.description.head.labels(schema) if schema.task == "anomaly" else read.classes
    threshold = threshold or schema.events.threshold
    return EventEvaluation(schema, labels, scores, threshold, curve, table.rate, first.samples[:], made_up)


def _answer(predictor: Predictor, device: Model | None, features: Floats) -> tuple[Floats, Bools]:
    if device is None:
        answers = predictor.run_features(features)
        return outputs_of(answers), ignored_windows(predictor.schema, features, answers.novelty)
    outputs, novelty, _ = device.answers(features.astype(float))
    return outputs, ignored_windows(device.schema, features, novelty)


def _play(recordings: Recordings, schema: Schema, answer: Answer) -> Played:
    if schema.window:
        return play(recordings, schema, [answer])
    return Played(*answer(recordings.samples[:]), np.arange(len(recordings.codes)), recordings.runs)


def _healthy_or_not(stream: Recordings, labelled: bool) -> Recordings:
    codes = stream.codes.clip(max=1) if labelled else np.zeros_like(stream.codes)
    return Recordings.of(stream.samples[:], codes, stream.starts)
