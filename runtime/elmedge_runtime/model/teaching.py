"""Teaching a classifier a few examples at a time. The C export does the same in float32, on the same saved state.

In the whitened embedding the closed-form readout is linear discriminant analysis: a class's logit falls with the
squared distance from its mean. So a lesson only moves a mean, which needs no matrix and cannot lose precision.
"""

from __future__ import annotations

import json
import struct
import zlib
from dataclasses import dataclass, replace

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.classes import softmax
from elmedge_runtime.model.embedding import Answers, Teaching
from elmedge_runtime.model.schema import Label

TRAINED_LESSONS = 3.0
"""How many lessons a trained class's mean counts as, however many rows it was trained on."""
MOST_LESSONS = 256.0
"""Beyond this many of one class, the oldest fade."""
MOST_TRUST, HALF_TRUST_LESSONS = 0.9, 5.0
"""Among the trained classes the distances get up to this share of the say, and half of it after so many lessons."""
LEAST_PROBABILITY = 1e-3
"""Added before a logarithm. The trained model may be surer than this of a new person, and wrong."""
SPREAD_MARGIN = 3.0
"""A taught class is known out to this many times the mean squared distance of its lessons."""
MEAN_ERROR, PRIOR_LESSONS = 1.15, 2.0
"""The mean of n lessons is off by their spread / n, in squared distance, and a new class is forgiven this
multiple of that. The trained classes' spread counts as so many lessons in it."""
GAP_SHARE, FREE_GAP = 0.7, 1.3
"""Lessons far from a trained place are far in part because a new person gave them, whose other motions lie between
the two. So the new class yields this share of the squared gap, beyond so many spreads.

`benchmarks.teaching streams words` measures what each of these constants trades."""
NAME_BYTES = 32
_HEADER = struct.Struct("<II")
_COUNT, _SCATTER, _MEAN = 0, 1, 2


def state_stamp(teaching: Teaching) -> int:
    """The same for every export of one trained model, and for no other."""
    return zlib.crc32(json.dumps(teaching.describe()).encode())


def state_floats(teaching: Teaching) -> int:
    classes, axes = teaching.means.shape
    return int((classes + teaching.spare) * (_MEAN + axes))


@dataclass(frozen=True, eq=False)
class Lessons:
    """What has been taught. It never changes, so threads may answer with one while another is made."""

    teaching: Teaching
    records: Floats
    """[k + spare, 2 + e] in float32: each class's number of lessons, their scatter, and their mean."""
    names: tuple[bytes, ...]
    """Of each spare class, as JSON. The C keeps them for Python, and gives none itself."""

    @classmethod
    def blank(cls, teaching: Teaching) -> Lessons:
        records = np.zeros(state_floats(teaching), np.float32).reshape(len(teaching.means) + teaching.spare, -1)
        return cls(teaching, records, (b"",) * teaching.spare)

    @classmethod
    def from_bytes(cls, teaching: Teaching, saved: bytes) -> Lessons:
        blank = cls.blank(teaching)
        if len(saved) != len(blank.to_bytes()) or saved[: _HEADER.size] != _header(teaching, saved[_HEADER.size :]):
            raise DataError("This state is damaged, or was saved by another model. Teach this one again.")
        records = np.frombuffer(saved, "<f4", blank.records.size, _HEADER.size)
        starts = range(_HEADER.size + records.nbytes, len(saved), NAME_BYTES)
        names = tuple(saved[start : start + NAME_BYTES].rstrip(b"\0") for start in starts)
        return cls(teaching, records.reshape(blank.records.shape).astype(np.float32), names)

    def to_bytes(self) -> bytes:
        """The C's struct, as a little-endian processor holds it."""
        body = self.records.astype("<f4").tobytes() + b"".join(name.ljust(NAME_BYTES, b"\0") for name in self.names)
        return _header(self.teaching, body) + body

    @property
    def in_use(self) -> Ints:
        """The indices of the trained classes, and then of the spare ones that have a lesson."""
        return np.flatnonzero((self.records[:, _COUNT] > 0) | (np.arange(len(self.records)) < self._trained))

    @property
    def new_labels(self) -> tuple[Label, ...]:
        """Of the spare classes in use. One that a device began is called new1, new2 and so on."""
        slots = self.in_use[self._trained :] - self._trained
        return tuple(json.loads(self.names[slot]) if self.names[slot] else f"new{slot + 1}" for slot in slots)

    @property
    def _trained(self) -> int:
        return len(self.teaching.means)

    def with_new_class(self, label: Label) -> tuple[Lessons, int]:
        """With the first empty class given this label, and that class's index."""
        empty, name = np.flatnonzero(self.records[self._trained :, _COUNT] == 0), json.dumps(label, ensure_ascii=False)
        if not len(empty):
            raise DataError(
                f"{label!r} is a new class, and the model has room for {self.teaching.spare}, with none left. "
                "Forget one, or train with a larger --teachable."
            )
        if len(name.encode()) > NAME_BYTES:
            raise DataError(f"A new class's name may take {NAME_BYTES - 2} bytes, and {label!r} takes more.")
        return self._named(int(empty[0]), name.encode()), self._trained + int(empty[0])

    def taught(self, embedding: Floats, index: int) -> Lessons:
        """With one more example [e] of a class, by Welford's update."""
        records = self.records.astype(np.float64)
        record = records[index]
        record[_COUNT] = min(record[_COUNT] + 1, MOST_LESSONS)
        share, away = 1 / record[_COUNT], self.teaching.drawn_in(embedding[None])[0] - record[_MEAN:]
        record[_MEAN:] += share * away
        record[_SCATTER] = (1 - share) * (record[_SCATTER] + share * (away @ away))
        return replace(self, records=records.astype(np.float32))

    def forgotten(self, index: int) -> Lessons:
        records = self.records.copy()
        records[index] = 0
        lessons = replace(self, records=records)
        return lessons if index < self._trained else lessons._named(index - self._trained, b"")

    def __call__(self, trained: Answers) -> Answers:
        """The trained model's answers, changed by the lessons, for the classes in use."""
        if trained.embedding is None or not self.records[:, _COUNT].any():
            return trained
        k, points = self._trained, self.teaching.drawn_in(trained.embedding)
        records = self.records[self.in_use].astype(float)
        counts, scatters, means = records[:, _COUNT], records[:, _SCATTER], records[:, _MEAN:]
        logits = -self._distances(points, counts, scatters, means) / self.teaching.temperature
        probabilities, among_trained = softmax(self.teaching.sharpening * logits), trained.outputs
        if most := counts[:k].max():
            trust = MOST_TRUST * most / (most + HALF_TRUST_LESSONS)
            among_trained = softmax((1 - trust) * np.log(among_trained + LEAST_PROBABILITY) + trust * logits[:, :k])
        # The distances say whether a row is of a new class. If it is not, the trained model still has its say.
        probabilities[:, :k] = probabilities[:, :k].sum(axis=1, keepdims=True) * among_trained
        if trained.novelty is None:
            return Answers(probabilities, None, trained.embedding)
        named = probabilities.argmax(axis=1)
        lessons = counts[named].clip(1)
        spread = SPREAD_MARGIN * scatters[named] * lessons / (lessons - 1).clip(1)
        allowed = np.maximum(self.teaching.radius**2, spread) * (1 + 1 / lessons)
        from_lessons = np.sqrt(((points - means[named]) ** 2).sum(axis=1) / allowed)
        # The trained guard speaks for the class that the trained model named.
        agrees = named == trained.outputs.argmax(axis=1)
        from_lessons = np.where(counts[named] > 0, from_lessons, trained.novelty)
        return Answers(
            probabilities, np.where(agrees, np.minimum(from_lessons, trained.novelty), from_lessons), trained.embedding
        )

    def _distances(self, points: Floats, counts: Floats, scatters: Floats, means: Floats) -> Floats:
        """Squared, from points [n, e] to each class in use [n, c]. A trained class is as near as its nearest place."""
        start, k = self.teaching, self._trained
        blended = means[:k] + (TRAINED_LESSONS / (TRAINED_LESSONS + counts[:k]))[:, None] * (start.means - means[:k])
        places = np.vstack([blended, start.step * start.landmarks.reshape(-1, start.axes)])
        to_places, owners = _squared_distances(points, places), np.append(np.arange(k), start.owners)
        to_trained = np.stack([to_places[:, owners == index].min(axis=1) for index in range(k)], axis=1)
        to_new = _squared_distances(points, means[k:])
        if len(start.owners):
            spreads = (counts * scatters + PRIOR_LESSONS * start.spread) / (counts - 1 + PRIOR_LESSONS)
            gaps = _squared_distances(places, means[k:])[to_places.argmin(axis=1)]
            to_new += GAP_SHARE * (gaps - FREE_GAP * start.spread).clip(0)
            to_new -= MEAN_ERROR * spreads[k:] / counts[k:]
        return np.hstack([to_trained, to_new])

    def _named(self, slot: int, name: bytes) -> Lessons:
        return replace(self, names=(*self.names[:slot], name, *self.names[slot + 1 :]))


def _squared_distances(points: Floats, others: Floats) -> Floats:
    """[n, m]"""
    return np.asarray((points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1))


def _header(teaching: Teaching, body: bytes) -> bytes:
    """The stamp, and a CRC-32 that begins from it. zlib inverts the sum before and after, and the C does not."""
    stamp = state_stamp(teaching)
    return _HEADER.pack(stamp, zlib.crc32(body, stamp ^ 0xFFFFFFFF) ^ 0xFFFFFFFF)
