"""Playing a recording to a board, and comparing what it answers with what Python does."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np

from elmedge.board.link import Link, Reply
from elmedge_exporters.c.sketches import replayed_form
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import Lowered, lower_for_c
from elmedge_exporters.parity import Parity, measure_parity, total_parity
from elmedge_runtime.arrays import Array, Bools, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.events import ignored_windows
from elmedge_runtime.model.model import Model
from elmedge_runtime.serve.listening import EventFinder, Spans


@dataclass(frozen=True)
class BoardReport:
    weights_id: str
    self_test_failures: int
    parity: Parity
    events: int | None
    """Python's, if the model has events."""
    different_events: int
    """The answers at which only one of the two gave an event, or they gave different ones."""
    median_ms: float
    longest_ms: float
    """For an answer, with taking its new samples."""
    processor_share: float | None
    """None if the samples' rate is not known."""
    stack_bytes: int
    stack_overran: bool
    """Whether it went deeper than could be seen."""
    repeated_requests: int

    @property
    def passed(self) -> bool:
        return self.parity.passed and not self.self_test_failures and not self.different_events


def replay(model: Model, link: Link, batches: Iterable[tuple[Floats, Bools]]) -> BoardReport:
    """`batches` are features, and which of them begin a recording."""
    greeting = link.greet()
    lowered = _as_on_board(model, greeting)
    reference, schema, self_test = lowered.reference, model.schema, link.ask(b"T")
    player = _Player(link, lowered, greeting.room)
    finder = EventFinder(schema, lambda: range(max(2, schema.n_outputs))) if schema.has_events else None
    player.stack = self_test.stack
    link.ask(b"I")
    parities, events, different = list[Parity](), 0, 0
    for features, begins in batches:
        if not len(features):
            continue
        sent, features = _as_sent(lowered, features)
        replies, fresh = zip(*map(player.answer, sent, begins), strict=True)
        results = np.array([np.frombuffer(reply.results, lowered.head.output_type) for reply in replies], float)
        parities.append(measure_parity(reference, features, results, np.array([reply.status for reply in replies])))
        if finder:
            (outputs, novelty, _), places = reference.answers(features), np.arange(len(features))
            ignored, expected = ignored_windows(schema, features, novelty), np.full(len(features), -1)
            for event in finder.take_outputs(outputs, ignored, Spans(places, places, np.array(fresh))):
                expected[event.end], events = cast(int, event.label), events + 1
            different += int((expected != [max(reply.event, -1) for reply in replies]).sum())
    if not parities:
        raise DataError("The data has nothing to answer, so nothing was sent to the board.")
    times, window = np.array(player.microseconds) / 1e3, schema.window
    # A recording's first answer has a whole window to take, and the others only a stride.
    usual = times[np.array(player.follows)] if any(player.follows) else times
    share = float(usual.mean() / 1e3 * window.rate / window.stride) if window and window.rate else None
    return BoardReport(
        f"{greeting.weights_id:#010x}",
        self_test.status,
        total_parity(parities),
        events if finder else None,
        different,
        float(np.median(usual)),
        float(usual.max()),
        share,
        player.stack,
        player.stack >= greeting.painted,
        link.repeats,
    )


def _as_on_board(model: Model, greeting: Reply) -> Lowered:
    """With the weights, arithmetic and input type that the board says it has, if its weights are then this model's."""
    form = replayed_form(greeting.form)
    with suppress(DataError):  # A model that cannot be exported in that form is not the board's.
        lowered = lower_for_c(model, *form)
        if write_source(lowered, "model", "model.h").fields["weights_id"] == f"{greeting.weights_id:#010x}ul":
            return lowered
    raise DataError(
        f"The board holds another model, whose WEIGHTS_ID is {greeting.weights_id:#010x}. Export this one as a .zip, "
        "add that library, and upload its example Replay."
    )


def _as_sent(lowered: Lowered, features: Floats) -> tuple[Array, Floats]:
    """The samples [n, length, values] that go to the board, and the features that they stand for."""
    front = lowered.front.streamed
    received = front.as_received(features)
    samples = received.transpose(0, 2, 1) if received.ndim == 3 else received[:, None]
    return samples, np.asarray(received / front.counts_per_unit, float)


class _Player:
    """Sends only what a window has that the one before did not, so that the board's stream is tested too."""

    def __init__(self, link: Link, lowered: Lowered, room: int) -> None:
        window = lowered.reference.schema.window
        self._link, self._room, self._stride = link, room, window.stride if window else 1
        self._before: Array | None = None
        self.microseconds, self.follows, self.stack = list[int](), list[bool](), 0

    def answer(self, samples: Array, begins: bool) -> tuple[Reply, bool]:
        """The reply for a window [length, values], and whether the board had to begin afresh for it."""
        stride, before, self._before = self._stride, self._before, samples
        follows = not begins and before is not None and before[stride:].tobytes() == samples[:-stride].tobytes()
        if follows:  # Where windows leave gaps between them, no answer depends on what fills those.
            samples = np.pad(samples[-stride:], [(max(stride - len(samples), 0), 0), (0, 0)], "edge")
        else:
            self._link.ask(b"R")
        parts = np.split(samples, range(self._room, len(samples), self._room))
        replies = [self._link.ask(b"S", len(part), part.tobytes()) for part in parts]
        self.microseconds.append(sum(reply.microseconds for reply in replies))
        self.follows.append(follows)
        self.stack = max(self.stack, *(reply.stack for reply in replies))
        return replies[-1], not follows
