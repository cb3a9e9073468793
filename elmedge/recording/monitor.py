"""What a person needs to know while samples come: how many, their levels and events, and each fault as it shows."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from elmedge.data.infer.gaps import counted
from elmedge.data.logs.channels import clipping
from elmedge.examples.splitting import find_events
from elmedge.recording.ports import KEPT_BYTES, PATIENCE_SECONDS, Source
from elmedge.recording.rows import has_rows
from elmedge.recording.sound import MAGIC
from elmedge_runtime.arrays import Floats
from elmedge_runtime.input.cutting import RATE_TOLERANCE
from elmedge_runtime.model.schema import quoted

_SECONDS_TO_JUDGE_BY, _FEWEST_TO_JUDGE_BY = 2, 30
_MOST_KEPT_VALUES, _MOST_SHOWN = 10_000_000, 9
"""Events are counted in the latest so many values, which is ten minutes of sound."""
_BITS_IN_A_BYTE = 10  # With a start bit and a stop bit.


class Monitor:
    """`stated_rate` is what the board says, or what a model takes."""

    def __init__(self, source: Source, warn: Callable[[str], None], stated_rate: float = 0.0) -> None:
        self.source, self._warn, self.stated_rate = source, warn, stated_rate
        self.channels: Sequence[str] = ()
        self.count, self.events, self.warnings = 0, 0, dict[str, str]()
        self._blocks, self._levels, self._due = list[Floats](), "", 0.0

    @property
    def rate(self) -> float:
        return self.stated_rate or self.source.rate

    def add(self, samples: Floats) -> None:
        """[n, channels]"""
        self._blocks.append(samples)
        self.count += len(samples)

    def check(self, at_end: bool = False) -> None:
        """Warns of each new fault. Looking at the samples gets a tenth of the time at most."""
        faults = list(self._source_faults())
        if self._blocks and (at_end or time.monotonic() >= self._due):
            began = time.monotonic()
            faults += self._look_at_samples()
            self._due = began + 10 * (time.monotonic() - began)
        for message in faults:
            if (kind := message.partition(":")[0]) not in self.warnings:
                self.warnings[kind] = message
                self._warn(message)

    def summary(self) -> str:
        parts = [counted(self.count, "sample") + (f" at {self.rate:,.5g} Hz" if self.rate else "")]
        counts = {"event": self.events, "gap": self.source.losses}
        return ", ".join(parts + [counted(count, noun) for noun, count in counts.items() if count])

    def status(self) -> str:
        self.check()
        minutes, seconds = divmod(int(time.monotonic() - self.source.opened), 60)
        return f"{minutes}:{seconds:02}  {self.summary()}  {self._levels}"

    def _look_at_samples(self) -> Iterator[str]:
        """A level is a channel's standard deviation over the last quarter of a second."""
        samples = np.vstack(self._blocks)[-_MOST_KEPT_VALUES // max(1, len(self.channels)) :]
        self._blocks, self.events = [samples], len(find_events(samples, self.rate)) if self.channels else 0
        length = max(round(_SECONDS_TO_JUDGE_BY * self.rate), _FEWEST_TO_JUDGE_BY)
        levels = np.nan_to_num(samples[-length // 8 :, :_MOST_SHOWN]).std(axis=0, dtype=float)
        self._levels = "  ".join(f"{name} ±{level:<7.3g}" for name, level in zip(self.channels, levels, strict=False))
        for name, values in zip(self.channels, samples[-5 * length :].T, strict=True):
            if len(values) >= length and len(np.unique(values[-length:])) == 1:
                yield f"{name} is dead: it stays at {values[-1]:g}. Check the sensor, and that it is allowed and begun."
            elif clipping(values):
                yield f"{name} is clipped. Give the sensor a wider range or a lower gain, if it has one."

    def _source_faults(self) -> Iterator[str]:
        source = self.source
        is_overdue = source.count > KEPT_BYTES or time.monotonic() - source.opened > PATIENCE_SECONDS
        if not source.samples and is_overdue and not has_rows(source.latest[-400:].decode(errors="replace")):
            yield f"No samples yet: {why_nothing(source)}"
        if source.losses:
            yield "Samples are being lost: the board skipped some, or they came damaged."
        if source.timed_seconds < _SECONDS_TO_JUDGE_BY:
            return
        # A board with USB of its own ignores the baud rate, and may well send more than that.
        if 0.9 * source.baud < _BITS_IN_A_BYTE * source.count / source.timed_seconds < 1.05 * source.baud:
            yield (
                f"The port is too slow for the rate: {source.baud} baud carries no more than is coming. Raise it in "
                "the sketch and with --baud, or lower the rate."
            )
        elif abs(source.rate / self.rate - 1) > RATE_TOLERANCE:
            yield f"The rate is off: {source.rate:,.0f} samples come a second, and should be {self.rate:,.5g}."


def why_nothing(source: Source) -> str:
    """Why the bytes so far have given no samples."""
    text = source.latest[-400:].decode(errors="replace")
    if not source.count:
        return f"Nothing has come from {source.name}. Check that the sketch is running, and that it prints."
    if MAGIC in source.latest:
        return f"{source.name} sends sound, which takes a .wav file or a model of sound."
    if sum(not (letter.isascii() and (letter.isprintable() or letter.isspace())) for letter in text) > len(text) / 5:
        return f"The baud rate looks wrong: what comes at {source.baud} is noise. Give --baud as in Serial.begin."
    return (
        f"{source.name} sends lines such as {quoted(text.strip().splitlines()[-2:][0] if text.strip() else '')}. A "
        ".csv file takes lines of numbers, and a .wav file the frames of the sketch that --sketch writes."
    )
