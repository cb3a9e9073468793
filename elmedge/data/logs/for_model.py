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
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema, Windowing, category_text, find_name, listed
from elmedge_runtime.serve.cutting import Cutter, run_lengths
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


@dataclass
class LogTable(ModelTable):
    def __post_init__(self) -> None:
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
        for block, _, before, ends, windows, _ in self.cuts():
            cells = block.cells.take(ends)
            cells = cells.drop_columns([name for name in cells.column_names if name == "row"])
            last = Block(cells.add_column(0, "row", pa.array(before + ends + 1)), block.lines[ends], block.origin)
            yield replace(last, skipped=tuple(skip for skip in block.skipped if skip.reason)), Batch(0, windows, {})

    def cuts(self, weight: str | None = None, targets: bool = False) -> Iterator[Cut]:
        """One pass. A line that gave no row, as after a power cut, ends a recording, and so does the end of a file."""
        window, before, file = self.window, 0, 0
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
        for whole, (parsed, times) in self._blocks(parse, most):
            samples, series, start = self._batch(whole, parsed).features, self.names_in(whole, window.series), 0
            if whole.origin.position != file:
                cutter.restart()
            file = whole.origin.position
            for skipped in [*((skip,) for skip in whole.skipped), ()]:
                rows = slice(start, int(np.searchsorted(whole.lines, skipped[0].line)) if skipped else len(whole))
                block = Block(
                    whole.cells.slice(start, rows.stop - start), whole.lines[rows], whole.origin, skipped=skipped
                )
                names, clock = (None if side is None else side[rows] for side in (series, times))
                try:
                    cut = cutter.cut(samples[rows], names, clock)
                except CellError as error:
                    raise DataError(f"{block.place(error.row)}, {error.problem}") from None
                yield Cut(block, samples[rows], before, *cut, clock)
                start, before = rows.stop, before + len(block) + sum(bool(skip.reason) for skip in skipped)
                if skipped:
                    cutter.restart()
        if not cutter.windows:
            raise DataError(f"{self.table.name}: {cutter.why_none()}")

    def labelled_cuts(self, weight: str | None = None) -> Iterator[tuple[Cut, Dataset]]:
        """With the windows that have a target: a class that all its rows have, or the amounts of its last row."""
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
        return super().warnings() + absent + self.cutter.warnings()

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
        amounts = () if self._plan.stratum else zip(self.schema.targets, columns, strict=True)
        return replace(self._plan, units={name: self._unit(name, cells) for name, cells in amounts}).parse(
            block, columns
        )


def bind_table(table: Table, schema: Schema, progress: Progress = no_progress) -> ModelTable:
    """A table as a model reads it: row by row, or as a log."""
    return (LogTable if schema.window else ModelTable)(table, schema, progress)
