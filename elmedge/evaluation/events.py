"""A model's events on data whose labels are known, as a device would give them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from elmedge.data.for_model import ModelTable
from elmedge.data.logs.arranging import usual_rate
from elmedge.data.logs.clock_columns import find_clocks
from elmedge.data.logs.for_model import LogTable
from elmedge.data.logs.short_events import as_streams
from elmedge.data.sounds.for_model import ClipTable
from elmedge.events.recordings import CODE_TYPE, SHORT_RUN, Recordings
from elmedge.events.scoring import THRESHOLDS, Answer, EventScores, Played, play, score_events
from elmedge.examples.takes import joined_clips
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.events import background_classes, ignored_windows
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, Schema
from elmedge_runtime.serve.predictions import outputs_of

_CLIPS_AT_ONCE, _ROWS_TO_FIND_A_CLOCK = 100, 5_000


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
            "threshold": self.threshold,
            "by_class": self.by_class(),
            "thresholds": [
                {"threshold": threshold, **dict(zip(("found", "missed", "false"), scores.counts, strict=True))}
                for threshold, scores in self.curve.items()
            ],
        }


def evaluate_events(
    predictor: Predictor, table: ModelTable, threshold: float | None, device: Model | None = None
) -> EventEvaluation:
    """`device` computes in the predictor's place. For a detector, any class but the table's first is a fault."""
    schema, answer = predictor.schema, partial(_answer, predictor, device)
    labels, made_up = predictor.description.head.labels(schema), ""
    predictor.event_finder(threshold)  # It refuses a model that has no events.
    if isinstance(table, ClipTable):
        read, targets = table.targets()
        codes, rate = _codes(schema, targets), float(table.clips.rate)
        is_clip = (table.clips.lengths < SHORT_RUN * table.clips.window.length) & (schema.task != "anomaly")
        streams = _sound_streams(table, read, codes, is_clip)
        if is_clip.any():
            made_up = f"{is_clip.sum():,} clips were joined into a stream, in a random order."
    elif isinstance(table, LogTable):
        (read, recordings, _), rate = table.in_memory(), usual_rate(table.table) or table.window.rate
        if schema.task == "anomaly":
            codes = recordings.codes.clip(max=1) if read.targets else np.zeros_like(recordings.codes)
            recordings = Recordings.of(recordings.samples[:], codes, recordings.starts)
        else:
            recordings, takes = as_streams(read, recordings, np.random.default_rng(0))
            if takes:
                made_up = f"{takes:,} cut-out takes were each played between stretches of rest."
                table.pads_takes = True
        if not len(recordings.window_ends(table.window)):
            table.require_windows()
        streams = iter([recordings])
    else:
        read, streams, rate = schema, _row_streams(table), _rate_of_rows(table)
    first = next(streams)
    played = Played.joined([_play(first, schema, answer), *(_play(stream, schema, answer) for stream in streams)])
    if not (scores := score_events(played, schema, threshold)).rows:
        raise DataError(f"{table.table.name} has no labelled rows. To list its events, use `elmedge predict --events`.")
    curve = {level: score_events(played, schema, level) for level in THRESHOLDS}
    labels = labels if schema.task == "anomaly" else read.classes
    threshold = threshold or schema.events.threshold
    return EventEvaluation(schema, labels, scores, threshold, curve, rate, first.samples[:], made_up)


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


def _codes(schema: Schema, targets: Ints) -> Ints:
    faulty = targets.reshape(len(targets), -1).sum(axis=1) > 0
    return (faulty if schema.task == "anomaly" else targets).astype(CODE_TYPE)


def _sound_streams(table: ClipTable, schema: Schema, codes: Ints, is_clip: Bools) -> Iterator[Recordings]:
    """Clips are joined, and a longer sound is a stream by itself."""
    clips, order = table.clips, np.random.default_rng(0).permutation(np.flatnonzero(is_clip))

    def samples(file: int) -> Floats:
        return clips.start_of(file, int(clips.lengths[file]))[:, None]

    for start in range(0, len(order), _CLIPS_AT_ONCE):
        table.progress("Listening", start / len(codes))
        files, background = order[start : start + _CLIPS_AT_ONCE], schema.marked(schema.events.background)
        yield joined_clips(list(map(samples, files)), codes[files], background, clips.window.length)
    for file in np.flatnonzero(~is_clip):
        sound = samples(int(file))
        yield Recordings.of(sound, np.full(len(sound), codes[file]), np.zeros(1, np.int64))


def _row_streams(table: ModelTable) -> Iterator[Recordings]:
    """A detector's rows, with each file as a recording."""
    parts = [(rows.features, _codes(table.schema, rows.targets), rows.files) for rows, _ in table.pieces()]
    features, codes, files = map(np.concatenate, zip(*parts, strict=True))
    yield Recordings.of(features, codes, np.flatnonzero(np.diff(files, prepend=-1)))


def _rate_of_rows(table: ModelTable) -> float:
    head = next((part for block in table.table.blocks() for part in block.parts(_ROWS_TO_FIND_A_CLOCK)), None)
    if head is None:
        return 0.0
    others = [name for name in head.cells.column_names if name not in table.schema.names + table.schema.targets]
    return next((clock.rate for clock in find_clocks(head, others, None, ()) if clock.rate), 0.0)
