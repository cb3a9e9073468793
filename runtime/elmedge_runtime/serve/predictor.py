"""The one object that a device needs: a model file, ready to answer rows and to doubt them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError, DataWarning, ModelFileError
from elmedge_runtime.files.document import Description, stale_warning
from elmedge_runtime.files.elm import read_elm
from elmedge_runtime.files.limits import MAX_MODEL_BYTES
from elmedge_runtime.files.onnx import read_metadata
from elmedge_runtime.files.opening import open_model_file
from elmedge_runtime.files.probes import read_typical
from elmedge_runtime.input.logs import WindowReader
from elmedge_runtime.input.rows import Batch, CellError, RowReader
from elmedge_runtime.model.embedding import UNKNOWN_ABOVE, Answers
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, is_absent, listed
from elmedge_runtime.model.teaching import Lessons
from elmedge_runtime.model.window import Window
from elmedge_runtime.serve.explaining import explain
from elmedge_runtime.serve.guards import Guards, WindowGuards
from elmedge_runtime.serve.listening import EventFinder, Listener
from elmedge_runtime.serve.predictions import Prediction, Predictions
from elmedge_runtime.serve.session import Session
from elmedge_runtime.serve.stream import SampleStream

_KINDS = {"regression": "a regression model", "anomaly": "an anomaly detector"}
UNKNOWN_WINDOW = "unknown: it is unlike the class that was named, and may be of none that the model knows"
_ABSTAINED = "abstained, as no class has a probability of {:g}"


class Predictor:
    """Runs a .onnx file on onnxruntime, or a .elm file on NumPy alone. Threads may share one.

    Rows are a 2-D array in the order of `columns`, a DataFrame, or a list of dicts. A model of windows takes
    those as a log, and also windows [n, channels, length]. A classifier abstains
    where its largest probability is below `min_confidence`. `threads` is for onnxruntime. With `explain`,
    `run` and `predict_one` give reasons, at the cost of a few more predictions for each column.
    `ignore_checksum` opens an ONNX file that another tool has rewritten, which would be refused as damaged.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        min_confidence: float | None = None,
        threads: int = 1,
        explain: bool = False,
        ignore_checksum: bool = False,
    ) -> None:
        if threads < 1:
            raise DataError(f"threads must be 1 or more, not {threads!r}.")
        self.description, self._engine = _open(path, threads, ignore_checksum)
        if stale := stale_warning(self.description.training):
            warnings.warn(stale, DataWarning, stacklevel=2)
        self.document, self.schema = self.description.document, self.description.schema
        self.min_confidence = self._checked_confidence(min_confidence)
        self._reader = WindowReader(self.schema) if self.schema.window else RowReader(self.schema)
        self._guards = (
            WindowGuards(self.schema, Window.read(self.document, self.schema))
            if self.schema.window
            else Guards(self.schema)
        )
        self._labels = _label_array(self.description.head.labels(self.schema))
        teaching = self.description.teaching
        self._lessons = Lessons.blank(teaching) if teaching else None
        # The shape of a call that may take the short way, which has neither the unknown guard nor lessons.
        self._one_row = None if self.description.embedding_size else (1, *self.schema.shape)
        self._typical = read_typical(self.document, self.schema) if explain else None
        nothing = np.empty((0, *self.schema.shape)), np.empty((0, self.schema.n_outputs))
        self.extras = (*self.description.head.bounds(*nothing), *["because"] * explain)
        """The fields of a Prediction that this one fills in besides the answer and its warnings."""

    @property
    def model(self) -> Model | None:
        """The whole model, which only a .elm file holds."""
        return self._engine if isinstance(self._engine, Model) else None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.schema.classes

    def predict(self, rows: Any, *, min_confidence: float | None = None) -> Array:
        """Labels [n], or values [n] or [n, targets]. Doubtful rows raise a DataWarning; `run` says which."""
        floor = self._checked_confidence(min_confidence, self.min_confidence)
        outputs = self._outputs(rows)
        return self._choose(outputs, floor) if len(self._labels) else _squeezed(outputs)

    def predict_proba(self, rows: Any) -> Floats:
        """Probabilities [n, classes]. Doubtful rows raise a DataWarning; `run` says which."""
        if not self.schema.classes:
            raise DataError(f"This is {_KINDS[self.schema.task]}, so it has no probabilities. Use predict.")
        return self._outputs(rows)

    def predict_one(self, row: Any, *, min_confidence: float | None = None) -> Prediction:
        """The answer for one dict, or one sequence in the order of `columns`."""
        floor = self._checked_confidence(min_confidence, self.min_confidence)
        block = self._read_one(row)
        answers, flagged = self._run_block(block)
        outputs, doubts = answers.outputs, self._doubts(block, answers, 0) if flagged else ()
        extras = {name: _first(values) for name, values in self._extras(block, outputs).items()} if self.extras else {}
        if not self.schema.classes:
            label = self._choose(outputs, None).item() if len(self._labels) else None
            extras = {"value": None, self.description.head.answer: _first(outputs), **extras}
            return Prediction(label, probabilities=None, warnings=doubts, **extras)
        numbers = outputs.tolist()[0]
        if answers.novelty is not None:
            extras["novelty"] = float(answers.novelty[0])
        probabilities = dict(zip(self.schema.classes, numbers))
        if floor and max(numbers) < floor:
            return Prediction(None, None, probabilities, (*doubts, _ABSTAINED.format(floor)), **extras)
        return Prediction(self._choose(outputs, None).item(), None, probabilities, doubts, **extras)

    def run(self, rows: Any, *, min_confidence: float | None = None) -> Predictions:
        """The answers for a batch, with each row's own warnings."""
        floor = self._checked_confidence(min_confidence, self.min_confidence)
        return self._answer(*self._reader.read(rows), floor)

    def stream(self) -> SampleStream:
        """For a model of windows: something to `push` one sample at a time to."""
        return SampleStream(self.schema, self.predict_one, self.teach)

    def listener(self, *, min_confidence: float | None = None) -> Listener:
        """For a classifier of windows, or a detector: something to `push` samples to, which gives each event once.

        `min_confidence` replaces the model's threshold. A lower one misses fewer events, and gives more false ones.
        """
        return Listener(self.schema, self.event_finder(min_confidence), self.run)

    def event_finder(self, threshold: float | None = None) -> EventFinder:
        """What a listener gives its answers to. It names classes that are taught later too."""
        front = Window.read(self.document, self.schema) if self.schema.window else None
        return EventFinder(self.schema, lambda: self._labels.tolist(), threshold, front)

    def teach(self, features: Any, label: Label) -> None:
        """Learn one example, given as to `predict_one`. A new label takes a spare class, and joins `classes`."""
        lessons, block = self._teachable(), self._read_one(features)
        if np.isnan(block.features).all():
            raise DataError("Every value of this lesson is missing, so it would teach nothing. Check the sensor.")
        embedding = self._engine.answers(self._guards.tamed(block.features)).embedding
        assert embedding is not None
        if (index := self._class_index(lessons, label)) is None:
            lessons, index = lessons.with_new_class(label.item() if isinstance(label, np.generic) else label)
        self._adopt(lessons.taught(embedding[0], index))

    def forget(self, label: Label) -> None:
        """Forget a class's lessons: a new class is gone, and a trained one is as it was trained."""
        if (index := self._class_index(lessons := self._teachable(), label)) is None:
            raise DataError(f"{label!r} is not one of the classes, which are {listed(self.classes)}.")
        self._adopt(lessons.forgotten(index))

    def reset(self) -> None:
        """Forget every lesson."""
        self._adopt(Lessons.blank(self._teachable().teaching))

    def save_state(self) -> bytes:
        """What has been taught, as the bytes of the C export's state."""
        return self._teachable().to_bytes()

    def load_state(self, saved: bytes) -> None:
        """Take the lessons that `save_state` or a device saved. A damaged state, or another model's, is refused."""
        self._adopt(Lessons.from_bytes(self._teachable().teaching, bytes(saved)))

    def _teachable(self) -> Lessons:
        if self._lessons is None:
            raise DataError("This model cannot be taught. Train it with --teachable N (in Python, teachable=N).")
        return self._lessons

    def _class_index(self, lessons: Lessons, label: Label) -> int | None:
        if is_absent(label):
            raise DataError(f"A lesson needs a class, and its label is {label!r}.")
        code = self.schema.class_vocabulary.code(label)
        return None if code is None else int(lessons.in_use[code])

    def _adopt(self, lessons: Lessons) -> None:
        trained = self.description.schema
        self._lessons, self.schema = lessons, replace(trained, classes=trained.classes + lessons.new_labels)
        self._labels = _label_array(self.schema.classes)

    def window_ends(self, log: Any) -> Ints:
        """For a model of windows: the row of the log, counted from 0, at which each of its answers ends."""
        if not isinstance(self._reader, WindowReader):
            raise DataError("This model answers each row, and has no windows.")
        return self._reader.ends(log)[0]

    def run_features(self, features: Floats) -> Predictions:
        """As `run`, for rows [n, columns] as the ONNX graph takes them: category codes, and NaN for missing."""
        features = np.asarray(features, dtype=np.float64)
        if features.shape[1:] != self.schema.shape or np.isinf(features).any():
            raise DataError(
                f"Features must have shape [n, {', '.join(map(str, self.schema.shape))}] and hold no infinity."
            )
        return self._answer(len(features), [Batch(0, features, {})] if len(features) else [], self.min_confidence)

    def unguarded(self, features: Floats) -> Floats:
        """The bare outputs [n, k] for one or more rows as `run_features` takes them, with no warnings."""
        return self._taught(self._guards.tamed(features)).outputs

    def _read_one(self, row: Any) -> Batch:
        try:
            return self._reader.from_rows([row])
        except CellError as error:
            raise DataError(f"In {error.problem}") from None

    def _taught(self, features: Floats) -> Answers:
        answers = self._engine.answers(features)
        return self._lessons(answers) if self._lessons else answers

    def _outputs(self, rows: Any) -> Floats:
        if type(rows) is np.ndarray and rows.shape == self._one_row:
            # The usual call on a device, in the fewest steps. Any doubt sends the row the long way, below.
            if self._reader.takes_numbers_as_given and rows.dtype.kind in "fi":
                if self._guards.all_quiet(rows):
                    return self._engine(rows)
            elif rows.dtype.kind == "O":
                _, features, unseen = self._reader.from_rows(rows.tolist())
                if not unseen and self._guards.all_quiet(features):
                    return self._engine(features)
        doubts: list[str] = []

        def note_first(block: Batch, answers: Answers, flagged: list[int]) -> None:
            # Python remembers every distinct warning for ever, so this one holds no value or row number.
            if flagged and not doubts:
                doubts.extend(self._doubts(block, answers, flagged[0], with_values=False)[:1])

        outputs = self._compute(*self._reader.read(rows), note_first)
        if doubts:
            message = f"A prediction is doubtful: {doubts[0]}. Predictor.run gives the warnings of each row."
            warnings.warn(message, DataWarning, stacklevel=3)
        return outputs

    def _answer(self, count: int, blocks: Iterable[Batch], floor: float | None) -> Predictions:
        doubts: list[tuple[str, ...]] = [()] * count
        extras: dict[str, Any] = {name: [] for name in self.extras}
        novelty = np.empty(count) if self.description.novelty_axes else None

        def note_each(block: Batch, answers: Answers, flagged: list[int]) -> None:
            for row in flagged:
                doubts[block.start + row] = self._doubts(block, answers, row)
            if answers.novelty is not None and novelty is not None:
                novelty[block.start : block.start + len(block.features)] = answers.novelty
            for name, values in self._extras(block, answers.outputs).items():
                extras[name] += values if name == "because" else [values]

        outputs = self._compute(count, blocks, note_each)
        extras.update({name: _squeezed(np.vstack([outputs[:0], *extras[name]])) for name in set(extras) - {"because"}})
        if not self.classes:
            labels = self._choose(outputs, None) if len(self._labels) else None
            extras = {"values": None, f"{self.description.head.answer}s": _squeezed(outputs), **extras}
            return Predictions(labels, probabilities=None, warnings=doubts, **extras)
        if floor:
            abstained = (_ABSTAINED.format(floor),)
            for row in np.flatnonzero(_unsure(outputs, floor)):
                doubts[row] += abstained
        return Predictions(self._choose(outputs, floor), None, outputs, doubts, **extras, novelty=novelty)

    def _compute(
        self, count: int, blocks: Iterable[Batch], note: Callable[[Batch, Answers, list[int]], None]
    ) -> Floats:
        """Outputs [count, k]. `note` hears of each block, with its outputs and its doubtful rows."""
        outputs: Floats = np.empty((0, self.schema.n_outputs))
        for block in blocks:
            answers, flagged = self._run_block(block)
            note(block, answers, flagged)
            part = answers.outputs
            if len(part) == count:
                return part
            if not block.start:
                outputs = np.empty((count, part.shape[1]), part.dtype)
            outputs[block.start : block.start + len(part)] = part
        return outputs

    def _run_block(self, block: Batch) -> tuple[Answers, list[int]]:
        """A block's answers, and which of its rows are doubtful."""
        quiet = not block.unseen and self._guards.all_quiet(block.features)
        answers = self._taught(block.features if quiet else self._guards.tamed(block.features))
        flagged = [] if quiet else self._guards.flagged(block)
        if answers.novelty is not None:
            flagged = sorted({*flagged, *np.flatnonzero(answers.novelty > UNKNOWN_ABOVE).tolist()})
        return answers, flagged

    def _doubts(self, block: Batch, answers: Answers, row: int, with_values: bool = True) -> tuple[str, ...]:
        doubts = self._guards.warnings(block, row, with_values)
        return (
            (*doubts, UNKNOWN_WINDOW)
            if answers.novelty is not None and answers.novelty[row] > UNKNOWN_ABOVE
            else doubts
        )

    def _extras(self, block: Batch, outputs: Floats) -> dict[str, Any]:
        if not self.extras:
            return {}
        features = self._guards.tamed(block.features)
        extras: dict[str, Any] = self.description.head.bounds(features, outputs)
        if self._typical is not None:
            extras["because"] = list(
                explain(
                    self.unguarded if self._lessons else self._engine,
                    self.description,
                    self._typical,
                    features,
                    outputs,
                )
            )
        return extras

    def _choose(self, probabilities: Floats, floor: float | None) -> Array:
        labels: Array = self._labels[self.description.head.classify(probabilities)]
        if floor:
            labels = labels.astype(object, copy=False)
            labels[_unsure(probabilities, floor)] = None
        return labels

    def _checked_confidence(self, given: float | None, default: float | None = None) -> float | None:
        if given is None:
            return default
        if not self.schema.classes:
            raise DataError(f"A minimum confidence needs a classifier, and this is {_KINDS[self.schema.task]}.")
        if not 0 <= given <= 1:
            raise DataError(f"The minimum confidence must be a probability from 0 to 1, not {given!r}.")
        if "calibration" not in self.document:
            message = (
                "This model is not calibrated, so its probabilities are no measure of confidence and it may "
                "abstain on every row. Train with the default method to use a minimum confidence."
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        return given


def _open(path: str | os.PathLike[str], threads: int, ignore_checksum: bool) -> tuple[Description, Model | Session]:
    with open_model_file(path) as (kind, file):
        if kind == "elm":
            return read_elm(file)
        if os.fstat(file.fileno()).st_size > MAX_MODEL_BYTES:
            raise ModelFileError("it is larger than 1 GiB, the limit for a model")
        content = file.read()
        description = read_metadata(content)
        if description.checksum == "differs" and not ignore_checksum:
            raise ModelFileError(
                "it has changed since it was exported, for its checksum differs. It is damaged, so copy it again; "
                "or, if you had another tool rewrite it, give --ignore-checksum (in Python, ignore_checksum=True)"
            )
        return description, Session(content, description, threads)


def _label_array(classes: tuple[Label, ...]) -> Array:
    labels = np.array(classes)
    # Fixed-width text would take the longest name's bytes for every row, and huge integers would become floats.
    exact = labels.dtype.kind != "U" and [(type(c), c) for c in labels.tolist()] == [(type(c), c) for c in classes]
    return labels if exact else np.array(classes, dtype=object)


def _unsure(probabilities: Floats, floor: float) -> Bools:
    unsure: Bools = probabilities.max(axis=1).astype(np.float64) < floor
    return unsure


def _first(values: Any) -> Any:
    """The first row's reasons, or its one number or tuple of numbers."""
    if isinstance(values, list):
        return values[0]
    numbers = values.tolist()[0]
    return numbers[0] if len(numbers) == 1 else tuple(numbers)


def _squeezed(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values
