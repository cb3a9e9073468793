"""From a source to a file, with the rate measured and each fault told as it shows."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin
from elmedge.data.infer.gaps import counted
from elmedge.data.logs.clock_columns import as_numbers, find_clocks
from elmedge.recording.files import CLOCK, CaptureFile
from elmedge.recording.meter import Meter
from elmedge.recording.ports import PATIENCE_SECONDS, Source
from elmedge.recording.rows import Row, Rows, has_rows
from elmedge.recording.sound import MAGIC, sound_blocks
from elmedge_runtime.input.cutting import RATE_TOLERANCE
from elmedge_runtime.model.schema import parse_number, quoted

MICROPHONE_RATE = 16_000
_FIRST_SECONDS, _FIRST_ROWS, _LEAST_SECONDS = 1.0, 10, 0.2
"""Rows are held back for the first two, to measure their rate. Less time than the third measures none."""
_BITS_IN_A_BYTE = 10  # With a start bit and a stop bit.


class Pace:
    """Samples a second by this computer's clock, within takes. What arrives with a take's first sample is not timed."""

    def __init__(self) -> None:
        self.samples, self.seconds, self.began, self._latest = 0, 0.0, 0.0, 0.0

    def add(self, count: int, arrived: float, fresh: bool) -> None:
        if fresh:
            self.began = arrived
        elif arrived > self.began:
            self.samples, self.seconds = self.samples + count, self.seconds + arrived - self._latest
        self._latest = arrived

    @property
    def rate(self) -> float:
        return self.samples / self.seconds if self.seconds >= _LEAST_SECONDS else 0.0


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


class Recorder:
    """`seconds` count from the first sample."""

    def __init__(self, source: Source, file: CaptureFile, seconds: float, warn: Callable[[str], None]) -> None:
        self._source, self._file, self._seconds, self._warn = source, file, seconds, warn
        self._pace, self._told, self._stated_rate = Pace(), dict[str, str](), 0.0
        self.meter = Meter(())
        source.deadline = source.opened + seconds + PATIENCE_SECONDS

    @property
    def rate(self) -> float:
        return self._stated_rate or self._pace.rate

    def record_sound(self) -> None:
        for block in sound_blocks(self._source, MICROPHONE_RATE):
            if not self.meter.count:
                self.meter, self._stated_rate = Meter(["sound"]), block.rate
                self._source.deadline = self._source.arrived + self._seconds + PATIENCE_SECONDS
            samples = block.samples[: round(min(self._seconds * block.rate - self.meter.count, len(block.samples)))]
            self._file.add_sound(samples.astype("<i2").tobytes(), block.rate)
            self._pace.add(len(samples), self._source.arrived, not self.meter.count)
            self.meter.add(samples[:, None] / np.float32(32768))
            if len(samples) < len(block.samples) or self.meter.count >= self._seconds * block.rate:
                return

    def record_rows(self, usual_names: Sequence[str]) -> None:
        """Unless the board has a clock that gives the rate, the rows get one that ticks at the measured rate."""
        reader = Rows(self._source, usual_names)
        rows, first = self._timed(reader), list[Row]()
        for row in rows:
            first.append(row)
            waited = row.arrived - first[0].arrived > PATIENCE_SECONDS
            if len(first) >= _FIRST_ROWS and (self._pace.seconds >= _FIRST_SECONDS or waited):
                break
        if not first:
            return
        names, columns = reader.names, zip(*(row.cells for row in first), strict=True)
        head = Block(pa.table(dict(zip(names, columns, strict=True))), np.arange(len(first)), Origin(self._source.name))
        clocks = find_clocks(head, names, None, ())
        numbers = {name: column for name in names if (column := as_numbers(head, name, ())) is not None}
        channels = [name for name in numbers if name not in [clock.name for clock in clocks]]
        self.meter, self._stated_rate = Meter(channels), max((clock.rate for clock in clocks), default=0.0)
        clocked = bool(self._pace.rate) and not self._stated_rate and CLOCK not in names
        counter = next((clock.name for clock in clocks if clock.name in numbers), None)
        longest_step = 1.5 * float(np.nanquantile(np.diff(numbers[counter]), 0.9)) if counter else 0.0
        self._file.add_rows([[CLOCK, *names] if clocked else names])
        now, before, tick = 0.0, first[0], np.nan
        for row in itertools.chain(first, rows):
            values = dict(zip(names, map(_number, row.cells), strict=True))
            if counter and longest_step > 0:
                self._source.losses += not row.fresh and values[counter] - tick > longest_step
                tick = values[counter]
            if clocked and row is not first[0]:
                now += 1000 * max(1 / self._pace.rate, row.arrived - before.arrived if row.fresh else 0)
            cells = [f"{now:.3f}", *row.cells] if clocked else row.cells
            self._file.add_rows([[], cells] if row.fresh and row is not first[0] else [cells])
            self.meter.add(np.array([[values[name] for name in channels]], np.float32))
            before = row

    def _timed(self, reader: Rows) -> Iterator[Row]:
        for count, row in enumerate(reader):
            if not count:
                self._source.deadline = row.arrived + self._seconds
            self._pace.add(1, row.arrived, row.fresh)
            yield row

    def status(self) -> str:
        """The time, the rate, the events and the levels. It first warns of any new fault."""
        self._check()
        if not self.meter.count:
            return ""
        self.meter.count_events(self.rate, when_due=True)
        minutes, seconds = divmod(int(time.monotonic() - self._source.opened), 60)
        return f"{minutes}:{seconds:02}  {self.summary()}  {self.meter.levels(self.rate)}"

    def summary(self) -> str:
        parts = [counted(self.meter.count, "sample") + (f" at {self.rate:,.5g} Hz" if self.rate else "")]
        parts += [counted(self.meter.events, "event")] if self.meter.events else []
        return ", ".join(
            parts + ([f"{counted(self._source.losses, 'place')} with samples lost"] if self._source.losses else [])
        )

    def finish(self) -> dict[str, object]:
        """The facts of the whole capture."""
        self._check()
        self.meter.count_events(self.rate)
        return {
            "channels": self.meter.names,
            "samples": self.meter.count,
            "rate": round(self.rate, 3) or None,
            "events": self.meter.events,
            "losses": self._source.losses,
            "warnings": list(self._told.values()),
        }

    def _check(self) -> None:
        for message in self._faults():
            if (kind := message.partition(":")[0]) not in self._told:
                self._told[kind] = message
                self._warn(message)

    def _faults(self) -> Iterator[str]:
        source, pace = self._source, self._pace
        if not (pace.samples or self.meter.count):
            if source.is_overdue and not has_rows(source.latest[-400:].decode(errors="replace")):
                yield f"No samples yet: {why_nothing(source)}"
            return
        yield from self.meter.faults(self.rate)
        if source.losses:
            yield "Samples are being lost: the board skipped some, or they came damaged."
        if pace.seconds < 2 * _FIRST_SECONDS:
            return
        # A board with USB of its own ignores the baud rate, and may well send more than that.
        if 0.9 * source.baud < _BITS_IN_A_BYTE * source.count / pace.seconds < 1.05 * source.baud:
            yield (
                f"The port is too slow for the rate: {source.baud} baud carries no more than is coming. Raise it in "
                "the sketch and with --baud, or lower the rate."
            )
        elif abs(pace.rate / self.rate - 1) > RATE_TOLERANCE:
            yield f"The rate is not what the board says: {pace.rate:,.0f} samples come a second, not {self.rate:,.0f}."


def _number(cell: str) -> float:
    try:
        return parse_number(cell)
    except ValueError:
        return np.nan
