"""Reading a log for a model of windows. It offers what a table does, with a window wherever that has a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
from elmedge.data.sounds.for_model import ClipTable
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema, Windowing, category_text, find_name, listed
from elmedge_runtime.serve.cutting import RATE_TOLERANCE, Cutter, run_lengths
from elmedge_runtime.serve.inputs import Batch, CellError, Unseen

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


@dataclass
class LogTable(ModelTable):
    def __post_init__(self) -> None:
        self.table = arrange(self.table, LogRequest.for_model(self.schema, self.table.options.missing))
        super().__post_init__()
        self.window = cast(Windowing, self.schema.window)
        self.cutter, self.mixed, self.unlabelled = Cutter(self.window), 0, 0

    @property
    def rows_without_target(self) -> int:
        return self.unlabelled + self.mixed

    @property
    def numbering(self) -> tuple[str, ...]:
        return ("row",)

    def batches(self, most_rows: int = _ALL) -> Iterator[tuple[Block, Batch]]:
        """Each window's last row, with its number in a first column `row`; and the windows."""
        file, read_before, earlier, latest = 0, 0, 0, 0  # The last two count the rows that `row` numbers.
        for block, _, before, ends, windows, *_ in self.cuts():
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
                yield Cut(block, samples[rows], before, ends, windows[..., : self.window.length], clock, takes[rows])
                start, before = rows.stop, before + len(block) + sum(bool(skip.reason) for skip in skipped)
                if skipped or new_takes[-1]:
                    cutter.restart()
            take = int(takes[-1])
        if not cutter.windows:
            takes_note = f" Blank lines part {part.origin.name} into {take + 1:,} recordings." if take else ""
            raise DataError(f"{self.table.name}: {cutter.why_none()}{takes_note}")

    def labelled_cuts(self, weight: str | None = None) -> Iterator[tuple[Cut, Dataset]]:
        """With the windows that have a target: a class that all its rows have, or the values of its last row."""
        weight = weight and resolve_names([weight], self.table.names, "--sample-weight")[0]
        schema, plan, run, last = self.schema, self._plan, 0, -1
        self.mixed = self.unlabelled = 0
        for cut in self.cuts(weight, targets=True):
            if not len(cut.block):
                continue
            cells, known = self._targets(cut.block)
            cells, ends = [column.filter(known) for column in cells], cut.ends[known[cut.ends]]
            schema = plan.widen(schema, cells)
            targets, places = plan.encode(cells, int(known.sum()), schema), np.cumsum(known) - 1
            self.unlabelled += len(cut.ends) - len(ends)
            if plan.stratum:
                codes = np.full(len(known), -1)
                codes[known] = targets
                runs = run_lengths(np.diff(codes, prepend=last) != 0, run)
                run, last, pure = int(runs[-1]), int(codes[-1]), runs[ends] >= self.window.length
                self.mixed, ends = self.mixed + int((~pure).sum()), ends[pure]
            elif known.any():
                for name, column in zip(schema.targets, cells, strict=True):
                    self._note_extremes(name, ColumnTally.of(column, cut.block.filter(known).place).extremes)
            weights = read_weights(cut.block, weight)[ends] if weight else None
            windows = cut.windows[np.searchsorted(cut.ends, ends)]
            yield cut, Dataset(schema, windows, targets[places[ends]], weights, ends=cut.before + ends)
        if self.rows_without_target == self.cutter.windows:
            needed = f"one class of {listed(schema.targets)} in all its {self.window.length:,} rows"
            needed = needed if plan.stratum else f"a value of {listed(schema.targets)} in its last row"
            raise DataError(f"{self.table.name} has no window with {needed}. Label more rows, or shorten the window.")

    def _labelled(self, weight: str | None = None, most_rows: int = _ALL) -> Iterator[tuple[Dataset, Unseen]]:
        return ((windows, {}) for _, windows in self.labelled_cuts(weight) if len(windows))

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
        return change_notes(self.table) + super().warnings() + absent + self.cutter.warnings() + self._other_rates()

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
