"""Bringing a log, however it was laid out, to one form: a sample in each row, oldest first, a recording at a time.

A file's first rows show its layout. One that must be rearranged is held in memory, and any other is read as it comes.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from elmedge.data.formats.block import Block, Origin, Skip, joined
from elmedge.data.formats.cells import trimmed
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import Declared, Held, Part, Source
from elmedge.data.formats.table import Table
from elmedge.data.infer.side_columns import day_comes_first, year_last_dates
from elmedge.data.logs.clock_columns import Clock, Evidence, clock_values, find_clocks
from elmedge.data.logs.interleaving import as_channels, by_device, find_devices, find_long_format
from elmedge.data.logs.reordering import reversed_rows
from elmedge.data.logs.request import LogRequest
from elmedge.data.logs.window_lines import as_samples, find_window_lines
from elmedge_runtime.arrays import Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.serial import LEAST_TAKE_ROWS
from elmedge_runtime.model.schema import MISSING_MARKERS, listed

_HEAD_ROWS = 5_000
_LEAST_JUMP = 2.5
"""In usual steps."""


@dataclass(frozen=True)
class LogSource:
    """A Source in the one form."""

    source: Source
    origin: Origin
    expects_takes: bool = False
    clocks: Sequence[Clock] = ()
    has_window_lines: bool = False
    has_takes: bool = False
    """Whether blank lines part takes among its first rows."""
    changes: tuple[str, ...] = ()
    """What was done to its rows, for the user."""
    declared: Mapping[str, Declared] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names

    @property
    def notes(self) -> tuple[str, ...]:
        return self.source.notes

    @property
    def rate(self) -> float:
        """Samples a second, as the file states or its clock shows. 0 if neither does."""
        return self.origin.rate or next((clock.rate for clock in self.clocks if clock.rate), 0.0)

    @cached_property
    def breaks(self) -> Ints:
        """Finding these takes a pass over the file, which one with no blank line is spared."""
        breaks = take_breaks(self.source.blocks(), self.expects_takes)
        if len(breaks) or not self.clocks:
            return breaks
        return np.concatenate([pauses(block, self.clocks[0].name) for block in self.source.blocks()])

    def blocks(self) -> Iterator[Block]:
        for block in self.source.blocks():
            if block.blank_lines and self.origin.file_lines is None:
                block = with_takes(block, self.breaks)
            yield self._without_footer(replace(block, origin=self.origin))

    def _without_footer(self, block: Block) -> Block:
        """A row of totals has a word in the place of its time. Only --time has every row's time read."""
        for clock in self.clocks[:1] if len(block) else ():
            text = trimmed(block.cells[clock.name][-1:])[0].as_py()
            if clock.evidence == Evidence.DATES and text.rstrip(":").isalpha() and text.lower() not in MISSING_MARKERS:
                line = int(block.lines[-1])
                skip = block.origin.skip(line, f"column {clock.name!r}: {text!r} is not a time. Remove the row.")
                return replace(block.filter(block.lines != line), skipped=tuple(sorted([*block.skipped, skip])))
        return block

    def split(self) -> Sequence[Part]:
        return [self]


def arrange(table: Table, request: LogRequest) -> Table:
    """The table with a LogSource for each file. One that is arranged already stays as it is."""
    if log_sources(table):
        return table
    sources = [_arrange_file(source, request, table.options) for source in table.sources]
    if any(source.has_takes for source in sources):  # Then the one blank line of another file is no stray.
        sources = [replace(source, expects_takes=True) for source in sources]
    return replace(table, sources=tuple(sources))


def log_sources(table: Table) -> list[LogSource]:
    return [source for source in table.sources if isinstance(source, LogSource)]


def usual_rate(table: Table) -> float:
    """The samples a second of an arranged table's files: the median of those that are known, or 0."""
    rates = [source.rate for source in log_sources(table) if source.rate]
    return float(np.quantile(rates, 0.5, method="lower")) if rates else 0.0


def _first_blocks(source: Source) -> Block | None:
    blocks, rows = [], 0
    for block in source.blocks():
        blocks.append(block)
        if (rows := rows + len(block)) >= _HEAD_ROWS:
            break
    return joined(blocks) if rows else None


def _arrange_file(source: Source, request: LogRequest, options: ReadOptions) -> LogSource:
    log = LogSource(source, source.origin, request.takes, declared=source.declared)
    if source.origin.rate or (first_blocks := _first_blocks(source)) is None:
        return log
    head, has_blanks = next(first_blocks.parts(_HEAD_ROWS)), bool(first_blocks.blank_lines)
    wanted_tags, request = request.channels_from, request.spelt_as(source.names)
    if wanted_tags and not request.channels_from:
        raise DataError(
            f"There is no column {wanted_tags!r}, which --channels-from names. {source.origin.name} has "
            f"{listed(source.names, 30)}."
        )
    day_first = options.day_first
    if day_first is None and request.time and year_last_dates(head.cells[request.time]):
        day_first = day_comes_first(source.blocks(), request.time, is_recording=True)
    log = replace(log, origin=replace(log.origin, day_first=day_first))
    head = replace(head, origin=log.origin)

    if lines := find_window_lines(head, request):
        change = f"each line is read as one window, of {listed(lines.channels)}."
        log = _holding(log, as_samples(joined(list(source.blocks())), lines), [change], options)
        return replace(log, has_window_lines=True)
    return _in_order(replace(log, has_takes=has_blanks and len(log.breaks) > 0), head, request, options)


def _in_order(log: LogSource, head: Block, request: LogRequest, options: ReadOptions) -> LogSource:
    """Undo whichever of these the file has: newest first, devices that take turns, long format."""
    undecided = request.undecided(log.names)
    clocks = find_clocks(head, undecided, request.time, request.markers)
    clock = clocks[0].name if clocks else None
    free = [name for name in undecided if name not in {clock.name for clock in clocks}]
    long_format = find_long_format(head, request, [name for name in free if name not in request.ignored])
    if not long_format and not request.finds_channels(log.names):  # They go by position, so any column may be one.
        return log
    newest_first = bool(clocks) and clocks[0].falls
    # A countdown falls as evenly as a clock does, but a logger writes its clock first.
    if newest_first and clocks[0].evidence == Evidence.VALUES and clock != log.names[0]:
        doubt = f"{clock!r} falls evenly, as the clock of a log does if the newest row is first"
        if not request.channels and clock not in request.ignored:
            raise DataError(
                f"{log.origin.name}: {doubt}. If it is that, give --time {clock!r}. If not, give it to --ignore or "
                "--include."
            )
        newest_first = False
        if request.channels:
            log = replace(log, changes=(f"{doubt}. The rows are read as they stand; if it is that, reverse them.",))
    keys = [name for name in free if not long_format or name != long_format.tags]
    devices = find_devices(reversed_rows(head) if newest_first else head, request, keys, clock)
    log = replace(log, clocks=clocks)
    if not (newest_first or devices or long_format):
        return log

    rows, changes = joined(list(log.blocks())), list(log.changes)
    if newest_first:
        rows = reversed_rows(rows)
        changes.append(f"{clock!r} falls, so the rows are newest first. They are read, and counted, from the last up.")
    if devices:
        rows = by_device(rows, devices)
        if not request.series:
            changes.append(f"the rows take turns among the values of {devices!r}, and each is read as a recording.")
    if long_format:
        rows = as_channels(rows, long_format, request, clock)
        changes.append(f"it is in long format, and each value of {long_format.tags!r} is read as a channel.")
    head = next(rows.parts(_HEAD_ROWS))
    clocks = find_clocks(head, request.undecided(head.cells.column_names), request.time, request.markers)
    return replace(_holding(log, rows, changes, options), clocks=clocks)


def _holding(log: LogSource, rows: Block, changes: Sequence[str], options: ReadOptions) -> LogSource:
    return replace(log, source=Held.of(rows, options, log.notes), origin=rows.origin, changes=tuple(changes))


def change_notes(table: Table) -> list[str]:
    """What was done to the files of an arranged table, with each thing said once."""
    files: dict[str, list[str]] = {}
    for source in log_sources(table):
        for change in source.changes:
            files.setdefault(change, []).append(source.origin.name)
    return [
        f"{names[0]}{f' and {len(names) - 1:,} more' if len(names) > 1 else ''}: {change}"
        for change, names in files.items()
    ]


def take_breaks(blocks: Iterable[Block], expected: bool) -> Ints:
    """The lines of a file that part its takes.

    One blank line among the rows is taken for a stray, unless takes are `expected`, or it halves the rows and another
    follows them, as where a board prints one after each take.
    """
    parts = [(block.lines, np.array(block.blank_lines, np.int64)) for block in blocks]
    rows, blanks = (np.concatenate(lines) for lines in zip(*parts, strict=True))
    after_row = np.bincount(np.searchsorted(rows, blanks), minlength=len(rows) + 1)[1:]
    if len(rows) < 2:
        return blanks[:0]
    spacing = np.median(after_row)  # 1 where every row is followed by a blank line.
    ends = np.flatnonzero(after_row[:-1] > spacing)
    lengths = np.diff(ends, prepend=-1, append=len(rows) - 1)
    halves = len(ends) == 1 and lengths[0] == lengths[1] and after_row[-1] > spacing
    if np.median(lengths) < LEAST_TAKE_ROWS or not (len(ends) > 1 or halves or expected):
        return blanks[:0]
    # Where nearly all takes have one length, a blank line between two pieces that add up to it is a stray.
    usual = np.median(lengths)
    if np.mean(lengths == usual) > 0.6:
        ends = ends[lengths[:-1] + lengths[1:] != usual]
    return np.asarray(blanks[np.searchsorted(blanks, rows[ends])])


def pauses(block: Block, clock: str) -> Ints:
    """The blank lines at which the clock jumps, which are no strays however few they are."""
    blanks = np.array(block.blank_lines, np.int64)
    if not len(blanks) or len(block) < LEAST_TAKE_ROWS:
        return blanks[:0]
    steps = np.abs(np.diff(clock_values(block, clock)[0]))
    jumps = np.pad(steps > _LEAST_JUMP * np.quantile(np.nan_to_num(steps), 0.9), 1)
    return np.asarray(blanks[jumps[np.searchsorted(block.lines, blanks)]])


def with_takes(block: Block, breaks: Ints) -> Block:
    """The block with a Skip for each of the file's `breaks` that lies in it. Its blank lines are then no fault."""
    if not len(breaks):
        return block
    here = np.intersect1d(breaks, block.blank_lines).tolist()
    return replace(block, blank_lines=(), skipped=tuple(sorted([*block.skipped, *(Skip(at, "take") for at in here)])))
