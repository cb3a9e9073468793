"""How each column of a training table is read, and what all its rows add up to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import trimmed
from elmedge.data.formats.source import Declared
from elmedge.data.infer.columns import ColumnTally, FeaturePlan, encode, require_few_inputs
from elmedge.data.infer.extremes import far_value_warnings
from elmedge.data.infer.gaps import Gaps
from elmedge.data.infer.leaks import find_leaks
from elmedge.data.infer.meanings import CLOCKS
from elmedge.data.infer.roles import Roles
from elmedge.data.infer.sampling import RowSample
from elmedge.data.infer.side_columns import read_times, read_weights
from elmedge.data.infer.targets import TargetPlan, plan_targets
from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema, Task, listed

# The names of the columns that a survey adds to the parsed cells. No file can have a NUL in a name.
_CLOCK, _FILE = "\0clock", "\0file"


@dataclass(frozen=True)
class TableTally:
    """What some rows held. Rows with no target count only among the `gaps`."""

    columns: Mapping[str, ColumnTally]
    rows: int
    gaps: Gaps

    def __add__(self, other: Self) -> Self:
        columns = {name: tally + other.columns[name] for name, tally in self.columns.items()}
        return type(self)(columns, self.rows + other.rows, self.gaps + other.gaps)


@dataclass(frozen=True)
class Typing:
    """How a table was understood."""

    schema: Schema
    rows: int
    task_reason: str
    left_out: Mapping[str, str]
    warnings: tuple[str, ...]
    target_ranges: Mapping[str, tuple[float, float]]
    """The least and the greatest value of each regression target."""
    windows: Mapping[str, int] = field(default_factory=dict)
    """Of a log: how many were learned from, mixed or unlabelled, and in how many recordings."""
    window_reason: str = ""
    """Why a window has its length, unless that was given in rows."""
    notes: tuple[str, ...] = ()
    """What was done to the recordings, for the user."""
    events_found: Mapping[str, int] = field(default_factory=dict)
    """In each file that was split."""
    has_columns: bool = True
    """Whether there were columns to choose among, and rows; or else only samples."""

    def reviewed(self, rows: Dataset) -> Self:
        """With the warnings that only the typed rows, or a sample of them, can give."""
        return replace(self, warnings=(*self.warnings, *find_leaks(rows)))


@dataclass(frozen=True)
class TableSpec:
    """What is known of a training table before any row is read."""

    source: str
    names: tuple[str, ...]
    """The columns to read."""
    roles: Roles
    markers: tuple[str, ...]
    named: bool
    declared: Mapping[str, Declared] = field(default_factory=dict)
    labelled_by_file: bool = False
    day_first: bool | None = None

    @classmethod
    def of(cls, source: str, offered: Sequence[str], roles: Roles, markers: tuple[str, ...], named: bool) -> Self:
        roles = roles.resolved(offered)
        names = tuple(name for name in offered if name not in roles.ignore)
        require_few_inputs({name: 1 for name in names if name not in roles.reserved})
        return cls(source, names, roles, markers, named)

    @classmethod
    def of_frame(cls, frame: Any, names: Sequence[str], named: bool, task: Task, targets: tuple[str, ...] = ()) -> Self:
        """Of a DataFrame or an array. Without names, columns bind by position, so none is left out."""
        dtypes = zip(names, getattr(frame, "dtypes", ()), strict=False)
        declared: dict[str, Declared] = {name: "category" for name, dtype in dtypes if dtype.name == "category"}
        roles = Roles(targets, task, include=() if named else tuple(names))
        return replace(cls.of("The data", (*names, *targets), roles, (), named), declared=declared)


@dataclass(frozen=True)
class TablePlan:
    spec: TableSpec
    features: FeaturePlan
    targets: TargetPlan

    @classmethod
    def of(cls, sample: RowSample | None, spec: TableSpec) -> Self:
        if sample is None or not len(sample.cells):
            raise DataError(f"{spec.source} has no rows that can be read, so there is nothing to learn from.")
        roles = spec.roles
        names = [name for name in spec.names if name not in roles.reserved]
        nominal, index = (
            [name for name in spec.declared if spec.declared[name] == what] for what in ("category", "index")
        )
        features = FeaturePlan.of(sample, names, {*roles.categorical, *nominal}, roles.kept, spec.markers, index)
        return cls(spec, features, plan_targets(sample.cells, roles.targets, roles.task, spec.markers, nominal))

    @property
    def roles(self) -> Roles:
        return self.spec.roles

    def parse(self, block: Block, with_order: bool = False) -> tuple[Block, Gaps]:
        """The sound rows that have a target, with each column as float64 or text; and what was left out.

        `with_order` adds what may show the rows to be a log: each one's file, and the time on any unused clock.
        """
        block, (parsed, marked) = block.sound(partial(self._parse, with_order=with_order))
        return parsed, Gaps.of(block) + Gaps(unlabelled=len(block) - len(parsed), marked=Counter(marked))

    def _parse(self, block: Block, with_order: bool) -> tuple[Block, dict[str, int]]:
        targets, labelled = self.targets.parse(block, block.columns(self.roles.targets))
        if not labelled.all():
            block = block.filter(labelled)
            targets = [cells.filter(labelled) for cells in targets]
        parsed, marked = self.features.parse(block)
        parsed |= dict(zip(self.roles.targets, targets, strict=True))
        if self.roles.weight:
            parsed[self.roles.weight] = pa.array(read_weights(block, self.roles.weight))
        if self.roles.group:
            parsed[self.roles.group] = trimmed(block.columns([self.roles.group])[0])
        if self.roles.time:
            parsed[self.roles.time] = pa.array(read_times(block, self.roles.time, self.spec.day_first))
        if with_order and self.spec.labelled_by_file:
            parsed[_FILE] = pa.array(np.full(len(block), block.origin.position))
        if with_order and (clocks := [name for name, reason in self.features.left_out.items() if reason in CLOCKS]):
            parsed[_CLOCK] = pa.array(_unused_clock(block, clocks[0]))
        return replace(block, cells=pa.table(parsed)), marked

    def survey(self, block: Block) -> tuple[Block, TableTally]:
        """The parsed block, and its tally."""
        parsed, gaps = self.parse(block, with_order=not (self.roles.window or self.roles.time or self.roles.group))
        names = [*self.features.kinds, *self.roles.targets]
        tallies = {
            name: ColumnTally.of(cells, parsed.place if name in self.roles.targets else None)
            for name, cells in zip(names, parsed.columns(names), strict=True)
        }
        return parsed, self.checked(TableTally(tallies, len(parsed), gaps))

    def checked(self, tally: TableTally) -> TableTally:
        """Refuse a tally as soon as it passes a limit, so that it cannot grow with the input."""
        self.targets.check(tally.columns)
        require_few_inputs({name: len(tally.columns[name].spellings) or 1 for name in self.features.kinds})
        return tally

    def settle(self, tally: TableTally) -> Typing:
        roles, source, named = self.roles, self.spec.source, self.spec.named
        if not tally.rows:
            why = "".join(f" {warning}" for warning in tally.gaps.warnings())
            raise DataError(f"{source} has no rows with a value in {listed(roles.targets)} to learn from.{why}")
        columns, left_out, warnings = self.features.settle(tally.columns, tally.rows, roles.kept, roles.match_case)
        if not columns and not roles.horizon:  # A forecast has its target's past.
            reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:10])
            raise DataError(f"No column is left to learn from{f' ({reasons})' if reasons else ''}. Add measurements.")
        schema = Schema(self.targets.task, columns, roles.targets, missing_markers=self.features.markers, named=named)
        schema, more = self.targets.settle(schema, tally.columns, roles.match_case)
        gaps = tally.gaps + Gaps(marked=Counter({name: tally.columns[name].unknown for name in schema.names}))
        extremes = {name: tally.columns[name].extremes for name in schema.names + schema.targets}
        units = describe_units({**self.features.units, **self.targets.units})
        warnings = [*gaps.warnings(), *units, *warnings, *more, *far_value_warnings(extremes)]
        ends = {name: extremes[name].values.tolist() for name in schema.targets if extremes[name].rows}
        ranges = {name: (values[0], values[-1]) for name, values in ends.items()}
        return Typing(schema, tally.rows, self.targets.reason, left_out, tuple(warnings), ranges)

    def dataset(self, parsed: pa.Table, schema: Schema) -> Dataset:
        """Parsed rows as the arrays that training takes."""
        cells, roles = dict(zip(parsed.column_names, parsed.columns, strict=True)), self.roles
        clock = np.array(cells[_CLOCK]) if _CLOCK in cells else None
        return Dataset(
            schema,
            encode([cells[name] for name in schema.names], schema.columns, schema.missing_markers),
            self.targets.encode([cells[name] for name in schema.targets], len(parsed), schema),
            weights=np.array(cells[roles.weight]) if roles.weight else None,
            groups=np.unique(np.array(cells[roles.group]), return_inverse=True)[1] if roles.group else None,
            times=np.array(cells[roles.time]) if roles.time else None,
            clock=None if clock is None or np.isnan(clock).any() else clock,
            files=np.array(cells[_FILE]) if _FILE in cells else None,
        )


def _unused_clock(block: Block, name: str) -> Floats:
    """NaN if it cannot be read, which is no error in a column that nobody asked for."""
    try:
        return read_times(block, name)
    except DataError:
        return np.full(len(block), np.nan)


def describe_units(units: Mapping[str, str]) -> list[str]:
    phrases = [f"{unit!r} in {name!r}" for name, unit in units.items()]
    more = " and more" if len(phrases) > 10 else ""
    return [f"Cells are read as numbers with a unit: {', '.join(phrases[:10])}{more}."] if units else []
