"""A table bound to a schema. Logs and sounds derive from it, so every command reads them all in one way."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Result
from elmedge.data.formats.cells import Cells, Numbers, as_codes, category_of, is_number_type, map_texts
from elmedge.data.formats.source import Source
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import ColumnTally, encode
from elmedge.data.infer.extremes import Extremes, far_value_warnings
from elmedge.data.infer.gaps import Gaps, count_by_column
from elmedge.data.infer.meanings import find_unit
from elmedge.data.infer.plan import describe_units
from elmedge.data.infer.roles import resolve_names
from elmedge.data.infer.side_columns import read_weights
from elmedge.data.infer.targets import TargetPlan, model_targets
from elmedge.data.logs.clock_columns import find_clocks
from elmedge.dataset import Dataset
from elmedge.events.recordings import CODE_TYPE, Recordings
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.arrays import Array, Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.rows import Batch, Unseen, bind
from elmedge_runtime.model.schema import UNKNOWN, Column, Schema, category_text, find_name, listed
from elmedge_runtime.serve.listening import Spans

_MOST_UNSEEN, _ROWS_TO_FIND_A_CLOCK = 1_000, 5_000
_MOST_OUTPUTS_AT_ONCE = 1 << 20
ALL = 1 << 62


class Answerable(NamedTuple):
    """Consecutive rows or windows of one file."""

    rows: Block
    """As they were read; of a window, its last."""
    batch: Batch
    """As a Predictor takes them."""
    spans: Spans


class Place(NamedTuple):
    """Where a block lies in the input."""

    numbers: Ints
    """[n], each row's number among the data rows of its file, from 1."""
    earlier: int
    """The data rows of earlier files."""
    opens_file: bool


class Streams(NamedTuple):
    """The data as a device would meet it."""

    schema: Schema
    """With any classes that the model lacks."""
    parts: Iterator[Recordings]
    made_up: str = ""
    """How a stream was made of cut-out takes or clips, if one was."""


@dataclass
class Bound:
    """Each pass over it counts what it met, for `warnings`."""

    table: Table
    schema: Schema
    progress: Progress = no_progress
    target_ranges: Sequence[tuple[float, float]] = ()
    """Where the regression targets of earlier rows lay, if that is known."""
    numbering: ClassVar[tuple[str, ...]] = ()
    """The columns that `batches` adds, to say what each answer is for."""

    def __post_init__(self) -> None:
        self._markers = tuple(dict.fromkeys(self.schema.missing_markers + self.table.options.missing))
        self._open()
        self._reset()

    def _open(self) -> None:
        self._positions = [self._bind(source) for source in self.table.sources]

    def _reset(self) -> None:
        self.gaps, self._extremes = Gaps(), dict[str, Extremes]()
        self._empty = Counter[str]()  # In the columns that training never saw empty.
        self._unseen: dict[str, dict[str, None]] = {}
        self._units = {column.name: column.unit for column in self.schema.columns if column.unit}

    @property
    def rows_without_target(self) -> int:
        return self.gaps.unlabelled

    @property
    def rate(self) -> float:
        """Rows a second, or 0 if that is not known."""
        head = next((part for block in self.table.blocks() for part in block.parts(_ROWS_TO_FIND_A_CLOCK)), None)
        if head is None:
            return 0.0
        others = [name for name in head.cells.column_names if name not in self.schema.names + self.schema.targets]
        return next((clock.rate for clock in find_clocks(head, others, None, ()) if clock.rate), 0.0)

    def features(self) -> Iterator[Floats]:
        """Every row's features [n, columns], a block at a time."""
        return (part.batch.features for part in self._answerable(ALL))

    def batches(self, most_rows: int = ALL) -> Iterator[Answerable]:
        """All that a model can answer. A part ends at each bad line, which its rows have as `skipped`."""
        for block, batch, spans in self._answerable(most_rows):
            start = 0
            for skipped in [*((skip,) for skip in block.skipped if skip.reason), ()]:
                stop = int(np.searchsorted(block.lines, skipped[0].line)) if skipped else len(block)
                unseen = {row - start: batch.unseen[row] for row in batch.unseen.keys() & range(start, stop)}
                part, start = slice(start, stop), stop
                rows = Block(block.cells[part], block.lines[part], block.origin, skipped=skipped)
                yield Answerable(
                    rows, Batch(0, batch.features[part], unseen), Spans._make(ends[part] for ends in spans)
                )

    def _answerable(self, most_rows: int) -> Iterator[Answerable]:
        for block, (numbers, *_), parsed in self._blocks(self._parse, most_rows):
            yield Answerable(block, self._batch(block, parsed), Spans(numbers, numbers, numbers == 1))

    def streams(self) -> Streams:
        """For a detector of rows, each file is a recording."""
        parts = [(rows.features, rows.strata.astype(CODE_TYPE), rows.files) for rows, _ in self.pieces()]
        features, codes, files = map(np.concatenate, zip(*parts, strict=True))
        return Streams(self.schema, iter([Recordings.of(features, codes, np.flatnonzero(np.diff(files, prepend=-1)))]))

    def datasets(self, weight: str | None = None) -> Iterator[Dataset]:
        """The rows that have a target, a block at a time, with the weights in the column `weight`.

        A new class is in the schema of the block where it first appears, and of every later one.
        """
        return (rows for rows, _ in self._labelled(weight))

    def pieces(self) -> Iterator[tuple[Dataset, Bools]]:
        """The rows that have a target, and which of them have an unseen category. Raises if there are none."""
        most, empty = max(1, _MOST_OUTPUTS_AT_ONCE // self.schema.n_outputs), True
        for rows, unseen in self._labelled(most_rows=most):
            empty = False
            yield rows, np.isin(np.arange(len(rows)), list(unseen))
        if empty:
            raise DataError(
                f"{self.table.name} has no rows with a value in {listed(self.schema.targets)}, so there is nothing "
                "to score. For rows whose answers are not known, use `elmedge predict`."
            )

    def _labelled(self, weight: str | None = None, most_rows: int = ALL) -> Iterator[tuple[Dataset, Unseen]]:
        schema, plan = self.schema, model_targets(self.schema, self._markers)
        positions = [self._bind_targets(i) for i in range(len(self.table.sources))]
        if weight:
            names = self.table.sources[0].names
            (weight,) = resolve_names([weight], names, "--sample-weight")
            if names.index(weight) in self._positions[0] + positions[0]:
                raise DataError(f"{weight!r} is an input or a target of the model, so it cannot be the weight too.")

        def parse(block: Block) -> tuple[Block, list[Cells], list[Cells | Numbers], Floats | None]:
            cells, labelled = self._parse_targets(plan, block)
            rows = block.filter(labelled)
            weights = read_weights(rows, weight) if weight else None
            return rows, [column.filter(labelled) for column in cells], self._parse(rows), weights

        for block, _, (rows, cells, parsed, weights) in self._blocks(parse, most_rows):
            self.gaps += Gaps(unlabelled=len(block) - len(rows))
            if len(rows):
                batch, files = self._batch(rows, parsed), np.full(len(rows), block.origin.position)
                schema, targets = self._targets(plan, schema, rows, cells)
                yield Dataset(schema, batch.features, targets, weights, files=files), batch.unseen

    def _parse_targets(self, plan: TargetPlan, block: Block) -> tuple[list[Cells], Bools]:
        columns = [block.cells.column(i) for i in self._bind_targets(block.origin.position)]
        numeric = () if plan.stratum else zip(self.schema.targets, columns, strict=True)
        return replace(plan, units={name: self._unit(name, cells) for name, cells in numeric}).parse(block, columns)

    def _targets(self, plan: TargetPlan, schema: Schema, rows: Block, cells: Sequence[Cells]) -> tuple[Schema, Array]:
        """The schema with any new classes, and the targets of rows that all have one."""
        for name, column in zip(schema.targets, cells, strict=True):
            self._note_extremes(name, ColumnTally.of(column, rows.place).extremes)
        schema = plan.widen(schema, cells)
        return schema, plan.encode(cells, len(rows), schema)

    def notes(self) -> list[str]:
        """What was found in the data, which is no fault."""
        return []

    def left_out_warnings(self) -> list[str]:
        """About labelled data that `pieces` had no window for."""
        return []

    def warnings(self) -> list[str]:
        known = {column.name: column.unit for column in self.schema.columns}
        warnings = self.gaps.warnings() + describe_units(
            {n: u for n, u in self._units.items() if u and not known.get(n)}
        )
        if counts := count_by_column(self._empty):
            warnings.append(f"Cells are empty in columns that were complete in training: {counts}.")
        ranges = {column.name: (column.low, column.high) for column in self.schema.columns}
        ranges |= dict(zip(self.schema.targets, self.target_ranges, strict=False))
        extremes = {
            name: found.beside(*ranges[name]) if name in ranges else found for name, found in self._extremes.items()
        }
        unseen = [
            f"{name!r} has categories that training never saw, which count as missing: {listed(list(values))}."
            for name, values in self._unseen.items()
        ]
        return warnings + unseen + far_value_warnings(extremes)

    def _blocks(self, parse: Callable[[Block], Result], most_rows: int) -> Iterator[tuple[Block, Place, Result]]:
        """One pass: the rows that `parse` can read, at most so many at a time, and its result."""
        self._reset()
        file, earlier, count = -1, 0, 0
        for read in self.table.blocks(progress=self.progress):
            for part in read.parts(most_rows):
                block, parsed = part.sound(parse)
                self.gaps += Gaps.of(block)
                if opens_file := block.origin.position != file:
                    file, earlier, count = block.origin.position, earlier + count, 0
                if (file_rows := block.origin.file_rows) is None:
                    bad = [skip.line for skip in block.skipped if skip.reason]
                    numbers: Ints = count + 1 + np.arange(len(block)) + np.searchsorted(bad, block.lines)
                    count += len(block) + len(bad)
                else:
                    numbers, count = file_rows[block.lines], int(file_rows.max())
                yield block, Place(numbers, earlier, opens_file), parsed

    def _bind(self, source: Source) -> list[int]:
        schema, width = self.schema, len(source.names)
        if self.table.options.no_header and schema.named:
            if width not in (len(schema.columns), len(schema.columns) + len(schema.targets)):
                raise DataError(
                    f"{source.origin.name} has {width} columns. With --no-header it needs the model's "
                    f"{len(schema.columns)} in this order, and then at most the target: {listed(schema.names, 30)}."
                )
            return list(range(len(schema.columns)))
        others = [i for i, name in enumerate(source.names) if name not in schema.targets]
        by_order = not schema.named and not set(schema.names) <= set(source.names)
        try:
            if by_order and len(others) == len(schema.columns) < width:
                return others
            return bind(schema, source.names)
        except DataError as error:
            raise DataError(f"{source.origin.name}: {error}") from None

    def _bind_targets(self, i: int) -> list[int]:
        schema, source = self.schema, self.table.sources[i]
        found = [find_name(name, source.names, schema.names) for name in schema.targets]
        named = [position for position in found if position is not None and position not in self._positions[i]]
        if len(named) == len(schema.targets):
            return named
        rest = [position for position in range(len(source.names)) if position not in self._positions[i]]
        if (self.table.options.no_header or not schema.named) and len(rest) == len(schema.targets):
            return rest
        raise DataError(
            f"{source.origin.name} needs the true values in a column {listed(schema.targets)}, but it has "
            f"{listed(source.names)}. Add or rename it."
        )

    def _unit(self, name: str, cells: Cells) -> str:
        """The column's unit: the model's, or else the one that its first filled cells all have."""
        if name not in self._units and cells.null_count < len(cells):
            self._units[name] = find_unit(cells.drop_null()[:1_000], self._markers, least=1)
        return self._units.get(name, "")

    def _parse(self, block: Block) -> list[Cells | Numbers]:
        parsed: list[Cells | Numbers] = []
        for column, position in zip(self.schema.columns, self._positions[block.origin.position], strict=True):
            name, cells = block.cells.column_names[position], block.cells.column(position)
            if column.kind == "numeric":
                unit = self._unit(column.name, cells)
                parsed.append(block.numbers(name, _flags_as_digits(cells, column), self._markers, unit=unit))
            else:
                parsed.append(as_codes(cells))
        return parsed

    def _batch(self, block: Block, parsed: Sequence[Cells | Numbers]) -> Batch:
        columns, marked = self.schema.columns, Counter[str]()
        cells = [column.values if isinstance(column, Numbers) else column for column in parsed]
        batch = Batch(0, encode(cells, columns, self._markers), {})
        for j, (column, read) in enumerate(zip(columns, parsed, strict=True)):
            rows = np.flatnonzero(np.isnan(batch.features[:, j]))
            if isinstance(read, Numbers):
                marked[column.name] = int(np.count_nonzero(read.marked))
                self._note_extremes(column.name, Extremes.of(read.values))
                empty = len(rows) - marked[column.name]
            else:
                texts, empty = map_texts(read.take(rows), category_text, object).tolist(), 0
                for row, text in zip(rows.tolist(), texts, strict=True):
                    if text is None:
                        empty += 1
                    elif category_of(text, (*self._markers, UNKNOWN)) is None:
                        marked[column.name] += 1
                    else:
                        batch.unseen.setdefault(row, {})[j] = text
                        if len(met := self._unseen.setdefault(column.name, {})) < _MOST_UNSEEN:
                            met[text] = None
            self._empty[column.name] += 0 if column.missing else empty
        self.gaps += Gaps(marked=marked)
        return batch

    def _note_extremes(self, name: str, found: Extremes) -> None:
        self._extremes[name] = self._extremes.get(name, Extremes()) + found


def _flags_as_digits(cells: Cells, column: Column) -> Cells:
    if not column.is_flag or is_number_type(cells):
        return cells
    return pa.array(map_texts(cells, lambda text: text and column.plain(text), object), pa.string())
