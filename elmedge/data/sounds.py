"""Sound files as recordings. Samples are decoded only as they are asked for, so memory does not grow with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from elmedge.data.bound import Answerable, Streams
from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.sound import FILE, Sound
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import ColumnTally
from elmedge.data.infer.gaps import counted
from elmedge.data.infer.plan import Typing
from elmedge.data.infer.roles import Roles, Seconds
from elmedge.data.infer.targets import model_targets, plan_targets
from elmedge.data.signals import BoundSignal, Recorded, Steps, windows_at_once
from elmedge.dataset import Dataset
from elmedge.events.recordings import CODE_TYPE, SHORT_RUN, UNLABELLED, Recordings, Runs
from elmedge.examples.takes import joined_clips
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_window_limit
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.input.rows import Batch
from elmedge_runtime.model.mel import HIGHEST_RATE, LOWEST_RATE, Mel, sound_windowing
from elmedge_runtime.model.schema import Column, Schema, Windowing, listed
from elmedge_runtime.serve.listening import Spans

_SHORTEST_SECONDS, _LONGEST_SECONDS, _RECORDING_SECONDS = 0.25, 6, 1
"""The bounds of a window that comes from the clips, and the window for sounds that are longer than clips."""
_LONGEST_SCORED_CLIP_SECONDS, _CLIPS_IN_A_STREAM = 60, 100


@dataclass(frozen=True, eq=False)
class Track:
    """Sounds laid end to end at one rate, as `Recordings.samples`. A slice is decoded each time it is asked for."""

    sounds: tuple[Sound, ...]
    rate: int

    @cached_property
    def edges(self) -> Ints:
        """[sounds + 1], where each begins, and where the last ends."""
        return np.cumsum([0, *(sound.length(self.rate) for sound in self.sounds)])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, rows: slice) -> Floats:
        (start, stop, _), parts = rows.indices(len(self)), [np.empty(0, np.float32)]
        while start < stop:
            file = np.searchsorted(self.edges, start, "right") - 1
            first, last = self.edges[file : file + 2].tolist()
            parts.append(self.sounds[file].read(self.rate, start - first, min(stop, last) - first))
            start = last
        return np.concatenate(parts)[:, None]


@dataclass
class BoundSounds(BoundSignal):
    numbering = (FILE, "row")

    def _open(self) -> None:
        name = self.table.sounds[0].origin.name
        if self.schema.window is None or len(self.schema.columns) > 1:
            raise DataError(f"{name} is a sound, and the model reads the columns {listed(self.schema.names)}.")
        if not self.window.rate:
            raise DataError(f"{name} is a sound, and the model does not know its rate. Train it on sound files.")
        self._rows, track = _file_rows(self.table), Track(self.table.sounds, round(self.window.rate))
        count, names = len(track.sounds), [sound.origin.name for sound in track.sounds]
        runs = Runs(track.edges[:-1], track.edges[1:], np.full(count, UNLABELLED, CODE_TYPE), np.ones(count, bool))
        self._unlabelled = Recordings(track, runs, names, first_rows=np.ones(count, np.int64))

    @property
    def rate(self) -> float:
        return self.window.rate

    def _answerable(self, most_rows: int) -> Iterator[Answerable]:
        """Each window's file, with its last sample as `row`."""
        recordings, step = self._unlabelled, min(most_rows, windows_at_once(self.schema))
        ends = recordings.window_ends(self.window, with_short=True)
        files = recordings.recording_at(ends)
        firsts = np.union1d(np.flatnonzero(np.diff(files)) + 1, np.arange(step, len(ends), step))
        for part in np.split(np.arange(len(ends)), firsts):
            self.progress("Reading", part[0] / len(ends))
            numbers = ends[part] - recordings.starts[files[part]] + 1
            cells = self._rows.cells.take(files[part]).append_column("row", pa.array(numbers))
            yield Answerable(
                Block(cells, numbers, self.table.sounds[files[part[0]]].origin),
                Batch(0, recordings.windows(ends[part], self.window.length), {}),
                Spans.of_windows(numbers, numbers, self.window),
            )

    def _read(self, weight: str | None) -> Recorded:
        if weight:
            raise DataError("A sound has no columns, so it has none for --sample-weight. Leave that out.")
        if not set(self.schema.targets) <= set(self.table.names):
            raise DataError("Sounds take their labels from their names. Give --label-from folder, or file.")
        plan, rows, recordings = model_targets(self.schema, ()), self._rows, self._unlabelled
        labels, labelled = plan.parse(rows, rows.columns(self.schema.targets))
        if not labelled.all():
            raise DataError(f"{recordings.names[int(labelled.argmin())]} has no label. Give it one, or leave it out.")
        schema, targets = self._targets(plan, self.schema, rows, labels)
        if schema.classes:
            recordings = replace(recordings, runs=recordings.runs._replace(codes=targets.astype(CODE_TYPE)))
        groups = Steps(recordings.starts, rows.cells[self.group or FILE].to_numpy())
        return Recorded(schema, recordings, groups, Steps(recordings.starts, targets))

    def _window_ends(self, recorded: Recorded) -> Ints:
        return recorded.recordings.window_ends(self.window, with_short=True)

    def _scored_together(self, recorded: Recorded, ends: Ints) -> Ints | None:
        """Long recordings are few, so their windows count one by one."""
        recordings = recorded.recordings
        are_clips = recordings.lengths.max() <= _LONGEST_SCORED_CLIP_SECONDS * self.rate
        return recordings.recording_at(ends) if are_clips else None

    def streams(self) -> Streams:
        """Clips are joined, and a longer sound is a stream by itself."""
        recorded, length = self.recorded(), self.window.length
        schema, recordings, runs = recorded.schema, recorded.recordings, recorded.recordings.runs
        is_clip = runs.alone & (runs.lengths < SHORT_RUN * length) & (schema.task != "anomaly")
        order = np.random.default_rng(0).permutation(np.flatnonzero(is_clip))

        def each() -> Iterator[Recordings]:
            for start in range(0, len(order), _CLIPS_IN_A_STREAM):
                self.progress("Listening", start / len(order))
                chosen = order[start : start + _CLIPS_IN_A_STREAM]
                clips = [padded(recordings.samples[runs.starts[run] : runs.stops[run]], length) for run in chosen]
                yield joined_clips(clips, runs.codes[chosen], schema.marked(schema.events.background), length)
            for file in np.flatnonzero(~is_clip[runs.opens]):
                yield recordings.part(recordings.starts[file], recordings.stops[file])

        made_up = f"{len(order):,} clips were joined into a stream, in a random order." if len(order) else ""
        return Streams(schema, each(), made_up)

    def warnings(self) -> list[str]:
        """Only a rate below the model's is a worry, since the highest bands are then empty."""
        slower = [sound for sound in self.table.sounds if sound.rate < self.rate]
        if not slower:
            return []
        lowest = min(sound.rate for sound in slower)
        return [
            f"Sounds with a rate as low as {lowest:,} Hz were resampled to the model's {self.rate:,.0f}, and lack its "
            f"highest bands: {listed([sound.origin.name for sound in slower], 2)}. Train with --rate {lowest} to suit."
        ]


def _file_rows(table: Table) -> Block:
    """A row for each sound: its name, and any label and group."""
    cells = pa.concat_tables(block.cells for source in table.sources for block in source.blocks()).combine_chunks()
    return Block(cells, np.arange(1, len(cells) + 1), Origin(table.name, "file"))


def index_sounds(table: Table, roles: Roles) -> tuple[Dataset, Typing]:
    """Infer a schema, bind the sounds to it, and find the windows to learn from."""
    if FILE in roles.named:
        raise DataError(f"A sound has no columns to name, not even {FILE!r}. Use --label-from and --group-from.")
    rows, rate = _file_rows(table), _choose_rate(table.sounds, roles)
    plan = plan_targets(rows.cells, roles.targets, roles.task, (), roles.targets)
    labels, labelled = plan.parse(rows, rows.columns(roles.targets))
    tallies = {name: ColumnTally.of(cells.filter(labelled)) for name, cells in zip(roles.targets, labels, strict=True)}
    plan.check(tallies)
    window = _windowing(rate, _length([sound.length(rate) for sound in table.sounds], rate, roles), roles.stride)
    schema = Schema(plan.task, (Column("sound", "numeric", low=-1.0, high=1.0),), roles.targets, window=window)
    schema, warnings = plan.settle(schema, tallies, roles.match_case)

    sounds = BoundSounds(table, schema.with_background(roles.background), group=roles.group, in_training=True)
    recorded = sounds.recorded()
    (index, _), lengths = sounds.index(recorded, sounds.as_recorded(recorded)), recorded.recordings.lengths
    changes = {
        "Resampled from another rate": sum(sound.rate != rate for sound in table.sounds),
        "Padded to a window": int((lengths < window.length).sum()),
    }
    reason = "the labels are names" if roles.task is None or roles.background else plan.reason
    typing = Typing(index.schema, int(lengths.sum()), reason, {}, (*warnings, *sounds.warnings()), {})
    notes = tuple(f"{change}: {counted(count, 'recording')}." for change, count in changes.items() if count)
    counts = {"learned": len(index), "mixed": sounds.mixed, "unlabelled": sounds.unlabelled, "recordings": len(lengths)}
    counts |= dict(zip(("resampled", "padded"), changes.values(), strict=True))
    return index, replace(typing, windows=counts, notes=notes, has_columns=False)


def _choose_rate(sounds: Sequence[Sound], roles: Roles) -> int:
    """The commonest, unless a lower one is asked for."""
    rates = Counter(sound.rate for sound in sounds)
    rate = round(roles.rate or min(rates, key=lambda rate: (-rates[rate], rate)))
    if rate > max(rates):
        raise DataError(f"--rate only lowers the rate, and the sounds have {listed(sorted(rates))} Hz. Leave it out.")
    if roles.window in (None, "auto") and not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise DataError(
            f"Sound is learned at {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, and this has {rate:,}. Give --rate to "
            "lower it, or --window to learn it as any other signal."
        )
    return rate


def _length(lengths: Sequence[int], rate: int, roles: Roles) -> int:
    """As given, or else the clips'. If they differ, nearly every one fits with a stride to spare, as in a stream."""
    if isinstance(roles.window, Seconds):
        return round(roles.window.count * rate)
    if isinstance(roles.window, int):
        return roles.window
    clips = [length for length in lengths if length <= _LONGEST_SECONDS * rate]
    if 2 * len(clips) < len(lengths):
        return _RECORDING_SECONDS * rate
    hop = Mel(rate).hop
    roomy = -(-int(np.quantile(clips, 0.9) * 4 / 3) // hop) * hop
    return max(min(max(clips), roomy), int(_SHORTEST_SECONDS * rate))


def _windowing(rate: int, length: int, stride: int | None) -> Windowing:
    is_sound = Mel(rate).suits(length)
    window = Windowing(length, stride or max(1, length // 4), rate=float(rate))
    window = sound_windowing(rate, length, stride) if is_sound else window
    if excess := exceeded_window_limit(1, window.length, window.stride, is_sound):
        raise DataError(f"The model would have {excess}. Give a shorter --window, or a lower --rate.")
    return window
