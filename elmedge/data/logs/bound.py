"""A log bound to a schema: a sample in each row, cut into recordings by its files, takes, series and clock."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from elmedge.data.bound import Answerable, Place, Streams
from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import Cells, as_codes, map_texts
from elmedge.data.infer.roles import resolve_names
from elmedge.data.infer.side_columns import read_times, read_weights
from elmedge.data.infer.targets import model_targets
from elmedge.data.logs.arranging import arrange, change_notes, log_sources, usual_rate
from elmedge.data.logs.clock_columns import step_sums
from elmedge.data.logs.request import LogRequest
from elmedge.data.signals import BoundSignal, Recorded, Steps, windows_at_once
from elmedge.dataset import Dataset
from elmedge.events.recordings import CODE_TYPE, UNLABELLED, Recordings
from elmedge.examples.short_events import Taught, as_streams, with_new_short_classes
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import RATE_TOLERANCE, Cutter
from elmedge_runtime.input.logs import shortest_take
from elmedge_runtime.input.rows import Batch, CellError
from elmedge_runtime.model.schema import category_text, find_name, listed
from elmedge_runtime.serve.listening import Spans


class _Stretch(NamedTuple):
    """Consecutive rows [n] of one file, which the cutter has just taken."""

    block: Block
    place: Place
    samples: Floats  # [n, channels]
    times: Floats | None
    takes: Ints
    """How many of the file's takes came before each row's."""
    ends: Ints
    """The rows that end a window, as the cutter gives them."""
    more: Any
    """What else was parsed."""


@dataclass
class BoundLog(BoundSignal):
    numbering = ("row",)

    def _open(self) -> None:
        self.table = arrange(self.table, LogRequest.for_model(self.schema, self.table.options.missing))
        super()._open()
        self.cutter, self._takes_note, self._pads = Cutter(self.window), "", bool(self.schema.events.short)
        self.clock_steps = list[pd.DataFrame]()

    @property
    def rate(self) -> float:
        return usual_rate(self.table) or self.window.rate

    def _answerable(self, most_rows: int) -> Iterator[Answerable]:
        """Each window's last row, with its number in a first column `row`."""
        self.cutter = cutter = Cutter(self.window, shortest_take(self.schema))
        numbers, previous = np.empty(0, np.int64), list[_Stretch]()

        def answerable(stretch: _Stretch, ends: Ints, windows: Floats, places: Ints) -> Answerable:
            """`numbers` end with those of this stretch."""
            block, last = stretch.block, len(numbers) - len(stretch.block) + ends
            cells = block.cells.take(ends).drop_columns([name for name in block.cells.column_names if name == "row"])
            cells = cells.add_column(0, "row", pa.array(stretch.place.earlier + numbers[last]))
            firsts = numbers[last + 1 - places.clip(max=self.window.length)]
            spans = Spans(firsts, numbers[last], places <= self.window.length)
            return Answerable(replace(block, cells=cells, lines=block.lines[ends]), Batch(0, windows, {}), spans)

        def ended_before(windows: Floats) -> Iterator[Answerable]:
            """The window of a short take whose end has only now been seen."""
            for stretch in previous if len(windows) else ():
                last = answerable(stretch, np.array([len(stretch.block) - 1]), windows, cutter.end_places[:1])
                yield last._replace(rows=replace(last.rows, skipped=()))

        for stretch in self._stretches(lambda block: None):
            windows, here = cutter.windows_of(stretch.samples, stretch.ends), stretch.ends >= 0
            yield from ended_before(windows[~here])
            numbers = np.append(numbers[-self.window.length :], stretch.place.numbers)
            yield answerable(stretch, stretch.ends[here], windows[here], cutter.end_places[here])
            previous = [stretch] if len(stretch.block) else previous
        yield from ended_before(cutter.close())
        if not cutter.windows:
            raise self._no_windows()

    def _stretches(self, parse_more: Callable[[Block], object]) -> Iterator[_Stretch]:
        """One pass. A line that gave no row, as after a power cut, ends a recording, and so does the end of a file."""

        def parse(block: Block) -> tuple[Any, Floats | None, object]:
            more, time = parse_more(block), _spelt(block, self.window.time)
            return self._parse(block), read_times(block, time) if time else None, more

        take, most = 0, max(self.window.length, windows_at_once(self.schema) * self.window.stride)
        for block, place, (parsed, times, more) in self._blocks(parse, most):
            samples, series = self._batch(block, parsed).features, _names_in(block, self.window.series)
            rows = np.searchsorted(block.lines, [skip.line for skip in block.skipped])
            breaks = np.bincount(rows, minlength=len(block) + 1) > 0  # The last is after all these rows.
            breaks[0] |= place.opens_file
            new_takes = np.bincount(rows, [skip.cause == "take" for skip in block.skipped], len(block) + 1)
            takes = (0 if place.opens_file else take) + np.cumsum(new_takes, dtype=np.int64)
            try:
                ends = self.cutter.ends(len(block), series, times, breaks[:-1], breaks[-1])
            except CellError as error:
                raise DataError(f"{block.place(error.row)}, {error.problem}") from None
            yield _Stretch(block, place, samples, times, takes[:-1], ends, more)
            take = int(takes[-1])
            self._takes_note = f" Blank lines part {block.origin.name} into {take + 1:,} recordings." if take else ""

    def _no_windows(self) -> DataError:
        return DataError(f"{self.table.name}: {self.cutter.why_none()}{self._takes_note}")

    def _read(self, weight: str | None) -> Recorded:
        """The samples go to a temporary file in float32, which is mapped, so that a log may be larger than memory."""
        with tempfile.TemporaryFile() as spool:
            return self._read_through(spool, weight)

    def _read_through(self, spool: IO[bytes], weight: str | None) -> Recorded:
        schema, plan, count = self.schema, model_targets(self.schema, self._markers), 0
        weight = weight and resolve_names([weight], self.table.names, "--sample-weight")[0]
        # A forecast's target must be in the same recording as its window.
        self.cutter = Cutter(replace(self.window, length=self.window.length + self.window.horizon))
        codes, starts, files, first_rows = [], [], [], []
        groups, values, weights = list[Steps](), list[Steps](), list[Steps]()

        def parse(block: Block) -> tuple[Floats | None, list[Cells], Bools]:
            return read_weights(block, weight) if weight else None, *self._parse_targets(plan, block)

        for stretch in (stretch for stretch in self._stretches(parse) if len(stretch.block)):
            block, (row_weights, cells, known) = stretch.block, stretch.more
            schema, targets = self._targets(plan, schema, block.filter(known), [part.filter(known) for part in cells])
            codes.append(np.full(len(block), UNLABELLED, CODE_TYPE))
            numbers = np.full((len(block), 0 if schema.classes else len(schema.targets)), np.nan)
            (codes[-1] if schema.classes else numbers)[known] = targets
            names = _names_in(block, self.group or self.window.series)
            names = _take_names(stretch) if names is None else names
            for steps, of_rows in ((groups, names), (values, numbers), (weights, row_weights)):
                steps += [] if of_rows is None else [Steps.of(of_rows, count)]
            if stretch.times is not None:
                self.clock_steps.append(step_sums(stretch.times, names, self.window.gap))
            opening = np.flatnonzero(self.cutter.places == 1)
            starts.append(count + opening)
            files += [block.origin.name] * len(opening)
            first_rows.append(stretch.place.numbers[opening])
            spool.write(stretch.samples.clip(-3e38, 3e38).astype(np.float32).tobytes())
            count += len(block)
        pa.default_memory_pool().release_unused()
        if not count:
            raise self._no_windows()
        spool.flush()
        samples = np.asarray(np.memmap(spool, np.float32, "r+", shape=(count, len(schema.columns))))
        recordings = Recordings.of(samples, np.concatenate(codes), np.concatenate(starts))
        recordings = replace(recordings, names=files, first_rows=np.concatenate(first_rows))
        if schema.task == "classification" and (self.in_training or schema.events.short):
            known_classes = 0 if self.in_training else len(self.schema.classes)
            is_new = np.arange(len(schema.classes)) >= known_classes
            schema, recordings = self._split(schema, recordings, is_new | schema.marked(schema.events.short))
            schema = with_new_short_classes(schema, recordings, known_classes)
        self._pads = bool(schema.events.short)
        return Recorded(schema, recordings, _joined(groups), _joined(values), _joined(weights) if weight else None)

    def _window_ends(self, recorded: Recorded) -> Ints:
        recordings = recorded.recordings
        ends = recordings.window_ends(self.cutter.window, with_short=self._pads)
        ends = ends[recordings.lengths[recordings.recording_at(ends)] >= shortest_take(recorded.schema)]
        # A window twice as long as any take is a mistake, which padding would hide.
        if not len(ends) or (self.in_training and 2 * recordings.lengths.max() < self.window.length):
            raise self._no_windows()
        return ends

    def index(self, recorded: Recorded, taught: Taught) -> tuple[Dataset, list[object]]:
        if not len(taught.ends) and not self.cutter.windows:
            raise self._no_windows()
        return super().index(recorded, taught)

    def streams(self) -> Streams:
        recorded, takes = self.recorded(), 0
        recordings = recorded.recordings
        if self.schema.task != "anomaly":
            recordings, takes = as_streams(recorded.schema, recordings, np.random.default_rng(0))
        if not len(recordings.window_ends(self.window)):
            raise self._no_windows()
        self._pads |= takes > 0
        made_up = f"{takes:,} cut-out takes were each played between stretches of rest." if takes else ""
        return Streams(recorded.schema, iter([recordings]), made_up)

    def _bind_targets(self, i: int) -> list[int]:
        if self.window.horizon:
            return self._positions[i][-len(self.schema.targets) :]
        try:
            return super()._bind_targets(i) if self.schema.targets else []
        except DataError as error:
            raise DataError(f"{error} If the names of files or folders are the labels, give --label-from.") from None

    def warnings(self) -> list[str]:
        absent = [
            f"{source.origin.name} has no column {name!r}, {loss}."
            for name, loss in ((self.window.series, "so it is one recording"), (self.window.time, "so gaps go unseen"))
            for source in [s for s in self.table.sources if name and find_name(name, s.names) is None][:1]
        ]
        cutting = self.cutter.warnings(of_short_recordings=not self._pads)
        return change_notes(self.table) + super().warnings() + absent + cutting + self._other_rates()

    def _other_rates(self) -> list[str]:
        """The cutter checks the model's clock. This checks a rate that a file states, or that another clock shows."""
        rate, logs = self.window.rate, [] if self.window.time else log_sources(self.table)
        odd = [log for log in logs if rate and log.rate and abs(log.rate / rate - 1) > RATE_TOLERANCE]
        if not odd:
            return []
        return [
            f"The sampling rate differs: it is {odd[0].rate:.4g} Hz in {listed([log.origin.name for log in odd], 3)}, "
            f"and the model's is {rate:.4g} Hz. Resample those, or leave them out."
        ]


def _spelt(block: Block, name: str | None) -> str | None:
    """A column's name as this block spells it, if it has the column."""
    at = find_name(name, block.cells.column_names) if name else None
    return None if at is None else str(block.cells.column_names[at])


def _names_in(block: Block, column: str | None) -> Array | None:
    """The cells [n] of a column that names recordings or groups, if the block has it."""
    name = _spelt(block, column)
    return map_texts(as_codes(block.cells[name]), category_text, object) if name else None


def _take_names(stretch: _Stretch) -> Array:
    """What messages call the recording of each row [n]: its file, and after the file's first take, which take."""
    file, (takes, places) = stretch.block.origin.name, np.unique(stretch.takes, return_inverse=True)
    return np.array([f"{file}, take {take + 1}" if take else file for take in takes], object)[places]


def _joined(parts: list[Steps]) -> Steps:
    return Steps(*map(np.concatenate, zip(*parts, strict=True)))
