"""Reading a log for a model of windows. It offers what a table does, with a window wherever that has a row."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from elmedge.data.for_model import ModelTable
from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import Cells, Numbers, as_codes, map_texts
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import ColumnTally
from elmedge.data.infer.roles import resolve_names
from elmedge.data.infer.side_columns import read_times, read_weights
from elmedge.data.infer.targets import TargetPlan, model_targets
from elmedge.data.logs.arranging import arrange, change_notes, log_sources
from elmedge.data.logs.request import LogRequest
from elmedge.data.logs.short_events import (
    Gathered,
    Taught,
    count_left_out,
    windows_as_recorded,
    windows_to_learn,
    with_new_short_classes,
)
from elmedge.data.sounds.for_model import ClipTable
from elmedge.dataset import Dataset
from elmedge.events.recordings import CODE_TYPE, UNLABELLED, Recordings
from elmedge.examples.takes import LEAST_TAKE
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import RATE_TOLERANCE, Cutter, padded, run_lengths
from elmedge_runtime.input.rows import Batch, CellError, Unseen
from elmedge_runtime.model.schema import Label, Schema, Windowing, category_text, find_name, listed
from elmedge_runtime.serve.listening import Spans

_ALL = 1 << 62
_CELLS_AT_ONCE = 1 << 21


class Cut(NamedTuple):
    """Consecutive rows of a log, and the windows that end in them."""

    block: Block
    samples: Floats  # [rows, channels]
    before: int
    """How many data rows came before these."""
    ends: Ints  # [n], within the block
    windows: Floats  # [n, channels, length]
    times: Floats | None  # [rows]
    takes: Ints
    """[rows], how many of the file's takes came before each row's."""
    places: Ints
    """[rows], each row's place in its recording or since a gap, from 1."""
    codes: Ints | None = None
    """[rows], each row's class or UNLABELLED, once the labels are read."""


class Labelled(NamedTuple):
    """A whole log with its classes."""

    schema: Schema
    recordings: Recordings
    weights: Floats | None  # [rows]


@dataclass
class LogTable(ModelTable):
    def __post_init__(self) -> None:
        self.table = arrange(self.table, LogRequest.for_model(self.schema, self.table.options.missing))
        super().__post_init__()
        self.window = cast(Windowing, self.schema.window)
        self.cutter, self.mixed, self.unlabelled = Cutter(self.window), 0, 0
        self._runs_left_out, self._takes_note, self.pads_takes = Counter[Label](), "", False

    @property
    def rows_without_target(self) -> int:
        return self.unlabelled + self.mixed

    @property
    def numbering(self) -> tuple[str, ...]:
        return ("row",)

    def batches(self, most_rows: int = _ALL) -> Iterator[tuple[Block, Batch]]:
        """Each window's last row, with its number in a first column `row`; and the windows."""
        file, read_before, earlier, latest = 0, 0, 0, 0  # The last two count the rows that `row` numbers.
        for block, _, before, ends, windows, *_ in self._answered_cuts():
            if block.origin.position != file:
                file, read_before, earlier = block.origin.position, before, latest
            if (file_rows := block.origin.file_rows) is None:
                rows = earlier + before - read_before + ends + 1
                latest = earlier + before - read_before + len(block) + sum(bool(skip.reason) for skip in block.skipped)
            else:
                rows, latest = earlier + file_rows[block.lines[ends]], max(latest, earlier + int(file_rows.max()))
            cells = block.cells.take(ends)
            cells = cells.drop_columns([name for name in cells.column_names if name == "row"])
            last = Block(cells.add_column(0, "row", pa.array(rows)), block.lines[ends], block.origin)
            bad = (skip._replace(line=block.origin.file_line(skip.line)) for skip in block.skipped if skip.reason)
            yield replace(last, skipped=tuple(bad)), Batch(0, windows, {})

    def spanned(self) -> Iterator[tuple[str, Batch, Spans]]:
        file, read_before, length, earlier = 0, 0, self.window.length, np.empty(0, np.int64)
        for cut in self.cuts():
            origin = cut.block.origin
            if origin.position != file:
                file, read_before = origin.position, cut.before
            numbers = cut.before - read_before + 1 + np.arange(len(cut.block))
            numbers = np.append(earlier, numbers if origin.file_rows is None else origin.file_rows[cut.block.lines])
            ends, earlier = len(earlier) + cut.ends, numbers[-length:]
            spans = Spans(numbers[ends - length + 1], numbers[ends], cut.places[cut.ends] == length)
            yield origin.name, Batch(0, cut.windows, {}), spans
        self.require_windows()

    def _answered_cuts(self) -> Iterator[Cut]:
        """A model of short events also answers a take that is shorter than its window, padded as in training."""
        if not self.schema.events.short:
            yield from self.cuts()
            return self.require_windows()
        length, count = self.window.length, 0
        tail: Floats = np.empty((0, len(self.schema.columns)))
        waiting = list[Cut]()  # A cut, until the next row shows whether its last recording has ended; and empty ones.
        for following in chain(self.cuts(), [None]):
            if waiting and (following is None or len(following.block)):
                cut, next_place = waiting[0], 1 if following is None else following.places[0]
                closes = np.append(cut.places[1:], next_place)[: len(cut.places)] == 1
                ends = np.flatnonzero(closes & (cut.places < length) & (cut.places >= LEAST_TAKE * length))
                joined = np.concatenate([tail, cut.samples])
                takes = (
                    joined[stop - cut.places[end] : stop] for end, stop in zip(ends, len(tail) + ends + 1, strict=True)
                )
                windows = np.concatenate([cut.windows, *(padded(take, length).T[None] for take in takes)])
                ends = np.append(cut.ends, ends)
                yield cut._replace(ends=np.sort(ends), windows=windows[np.argsort(ends)])
                yield from waiting[1:]
                tail, waiting, count = joined[-length:], [], count + len(ends)
            if following is not None:
                waiting.append(following)
        self.pads_takes = True
        if not count:
            self.require_windows()

    def require_windows(self) -> None:
        """Raises DataError if the latest pass had none."""
        if not self.cutter.windows:
            raise DataError(f"{self.table.name}: {self.cutter.why_none()}{self._takes_note}")

    def cuts(self, weight: str | None = None, targets: bool = False) -> Iterator[Cut]:
        """One pass. A line that gave no row, as after a power cut, ends a recording, and so does the end of a file.

        With `targets`, a forecast's window counts as ending at its target's row, which must be in the same recording.
        """
        window, before, file, take = self.window, 0, 0, 0
        if targets:
            window = replace(window, length=window.length + window.horizon)
        self.cutter = cutter = Cutter(window)

        def parse(block: Block) -> tuple[list[Cells | Numbers], Floats | None]:
            # Bad cells in any column that will be read must be found before the rows are cut.
            if weight:
                read_weights(block, weight)
            if targets:
                self._targets(block)
            time = self._side(block, window.time)
            return self._parse(block), read_times(block, time) if time else None

        most = max(window.length, _CELLS_AT_ONCE * window.stride // (len(self.schema.columns) * window.length))
        for part, (parsed, times) in self._blocks(parse, most):
            samples, series, start = self._batch(part, parsed).features, self.names_in(part, window.series), 0
            if part.origin.position != file:
                cutter.restart()
                file, take = part.origin.position, 0
            # Takes are many, so the cutter gets them all at once. The last count is of those that end with the part.
            breaks = np.searchsorted(part.lines, [skip.line for skip in part.skipped if skip.cause == "take"])
            new_takes = np.bincount(breaks, minlength=len(part) + 1)
            takes = take + np.cumsum(new_takes)
            for skipped in [*((skip,) for skip in part.skipped if skip.cause != "take"), ()]:
                rows = slice(start, int(np.searchsorted(part.lines, skipped[0].line)) if skipped else len(part))
                block = Block(
                    part.cells.slice(start, rows.stop - start), part.lines[rows], part.origin, skipped=skipped
                )
                names, clock = (None if side is None else side[rows] for side in (series, times))
                try:
                    ends, windows = cutter.cut(samples[rows], names, clock, new_takes[rows] > 0)
                except CellError as error:
                    raise DataError(f"{block.place(error.row)}, {error.problem}") from None
                windows = windows[..., : self.window.length]
                yield Cut(block, samples[rows], before, ends, windows, clock, takes[rows], cutter.places)
                start, before = rows.stop, before + len(block) + sum(bool(skip.reason) for skip in skipped)
                if skipped or new_takes[-1]:
                    cutter.restart()
            take = int(takes[-1])
            self._takes_note = f" Blank lines part {part.origin.name} into {take + 1:,} recordings." if take else ""

    def labelled_cuts(self, weight: str | None = None) -> Iterator[tuple[Cut, Dataset]]:
        """With the windows that have a target: a class that all its rows have, or the values of its last row."""
        weight = weight and resolve_names([weight], self.table.names, "--sample-weight")[0]
        schema, plan, run, last = self.schema, self._plan, 0, UNLABELLED
        self.mixed = self.unlabelled = 0
        left_out, scored_until = Counter[int](), -1
        for cut in self.cuts(weight, targets=True):
            if not len(cut.block):
                continue
            cells, known = self._targets(cut.block)
            cells, ends = [column.filter(known) for column in cells], cut.ends[known[cut.ends]]
            schema = plan.widen(schema, cells)
            targets, places = plan.encode(cells, int(known.sum()), schema), np.cumsum(known) - 1
            self.unlabelled += len(cut.ends) - len(ends)
            if plan.stratum:
                codes = np.full(len(known), UNLABELLED, CODE_TYPE)
                codes[known] = targets
                runs = run_lengths((np.diff(codes, prepend=last) != 0) | (cut.places == 1), run)
                run, last, pure = int(runs[-1]), int(codes[-1]), runs[ends] >= self.window.length
                self.mixed, ends, cut = self.mixed + int((~pure).sum()), ends[pure], cut._replace(codes=codes)
                run_starts = cut.before + ends - runs[ends]
                left_out.update(codes[(runs == 1) & known].tolist())
                left_out.subtract(codes[ends[np.diff(run_starts, prepend=scored_until - 1) != 0]].tolist())
                scored_until = int(run_starts[-1]) + 1 if len(ends) else scored_until
            elif known.any():
                for name, column in zip(schema.targets, cells, strict=True):
                    self._note_extremes(name, ColumnTally.of(column, cut.block.filter(known).place).extremes)
            weights = read_weights(cut.block, weight)[ends] if weight else None
            windows = cut.windows[np.searchsorted(cut.ends, ends)]
            yield cut, Dataset(schema, windows, targets[places[ends]], weights, ends=cut.before + ends)
        self._runs_left_out = Counter({schema.classes[code]: count for code, count in (+left_out).items()})

    def require_labelled_windows(self) -> None:
        """Raises DataError if the latest `labelled_cuts` had none."""
        self.require_windows()
        schema, plan = self.schema, self._plan
        if self.rows_without_target == self.cutter.windows:
            needed = f"one class of {listed(schema.targets)} in all its {self.window.length:,} rows"
            needed = needed if plan.stratum else f"a value of {listed(schema.targets)} in its last row"
            raise DataError(f"{self.table.name} has no window with {needed}. Label more rows, or shorten the window.")

    def _labelled(self, weight: str | None = None, most_rows: int = _ALL) -> Iterator[tuple[Dataset, Unseen]]:
        if not self.schema.events.short:
            yield from ((windows, {}) for _, windows in self.labelled_cuts(weight) if len(windows))
            return self.require_labelled_windows()
        yield from self._event_windows(windows_as_recorded, weight)

    def datasets(self, weight: str | None = None) -> Iterator[Dataset]:
        """To learn from, so short events come at many places in the window, as in training."""
        if not self.schema.events.short:
            return super().datasets(weight)
        more = partial(windows_to_learn, rng=np.random.default_rng(0))
        return (windows for windows, _ in self._event_windows(more, weight))

    def _event_windows(
        self, choose: Callable[[Schema, Recordings], Taught], weight: str | None
    ) -> Iterator[tuple[Dataset, Unseen]]:
        schema, recordings, weights = self.in_memory(weight)
        schema = with_new_short_classes(schema, recordings, len(self.schema.classes))
        staged, ends, targets, _ = choose(schema, recordings)
        if not len(ends):
            self.require_labelled_windows()
        self.note_short_events(schema, recordings)
        step = max(1, _CELLS_AT_ONCE // math.prod(schema.shape))
        for block in (slice(start, start + step) for start in range(0, len(ends), step)):
            windows = staged.recordings.windows(ends[block], self.window.length).astype(float)
            shares = None if weights is None else weights[staged.source_rows(ends[block])]
            yield Dataset(schema, windows, targets[block], shares, ends=ends[block]), {}

    def note_short_events(self, schema: Schema, recordings: Recordings) -> None:
        """Count again what has no label, now that short events and short takes have windows."""
        left_out, self.mixed, self.unlabelled = count_left_out(schema, recordings)
        self._runs_left_out, self.pads_takes = left_out, True

    def in_memory(self, weight: str | None = None) -> Labelled:
        gathered, schema = Gathered(), self.schema
        weight = weight and resolve_names([weight], self.table.names, "--sample-weight")[0]
        weights = []
        for cut, windows in self.labelled_cuts(weight):
            gathered.add(cut.samples, cut.codes, cut.places)
            schema = windows.schema
            if weight:
                weights.append(read_weights(cut.block, weight))
        if not gathered.rows:
            self.require_windows()
        return Labelled(schema, gathered.recordings(), np.concatenate(weights) if weight else None)

    def left_out_warnings(self) -> list[str]:
        """About the labelled runs that the latest pass had no window for."""
        if not self._runs_left_out:
            return []
        counts = ", ".join(f"{count:,} of {label!r}" for label, count in self._runs_left_out.most_common(10))
        return [
            f"Labelled runs that no window of {self.window.length:,} rows stands for are not in this score: {counts}. "
            "`elmedge evaluate --events` counts every run."
        ]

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
        cutting = self.cutter.warnings(of_short_recordings=not self.pads_takes)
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

    def names_in(self, block: Block, column: str | None) -> Array | None:
        """The cells [n] of a column that names recordings or groups, if the block has it."""
        name = self._side(block, column)
        return map_texts(as_codes(block.cells[name]), category_text, object) if name else None

    def _side(self, block: Block, name: str | None) -> str | None:
        at = find_name(name, block.cells.column_names) if name else None
        return None if at is None else str(block.cells.column_names[at])

    @property
    def _plan(self) -> TargetPlan:
        return model_targets(self.schema, self._markers)

    def _targets(self, block: Block) -> tuple[list[Cells], Bools]:
        columns = [block.cells.column(i) for i in self._bind_targets(block.origin.position)]
        return self._parse_targets(self._plan, block, columns)


def bind_table(table: Table, schema: Schema, progress: Progress = no_progress) -> ModelTable:
    """A table as a model reads it: row by row, as a log, or as sound."""
    if table.sounds:
        return ClipTable(table, schema, progress)
    return (LogTable if schema.window else ModelTable)(table, schema, progress)
