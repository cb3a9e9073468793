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
from elmedge.data.labels import with_background
from elmedge.data.signals import BoundSignal, Recorded, Steps, windows_at_once
from elmedge.dataset import Dataset
from elmedge.events.recordings import CODE_TYPE, REST, SHORT_RUN, UNLABELLED, Recordings, Runs, short_classes
from elmedge.examples.splitting import LONGEST_CLIP, room_for
from elmedge.examples.takes import joined_clips
from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_window_limit
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.input.rows import Batch
from elmedge_runtime.model.mel import HIGHEST_RATE, LOWEST_RATE, Mel, sound_windowing
from elmedge_runtime.model.schema import Column, Schema, Windowing, listed
from elmedge_runtime.serve.listening import Spans

_SHORTEST_SECONDS, _RECORDING_SECONDS = 0.25, 1
"""The least window that comes from clips, and the window for sounds that are longer than clips."""
_FAINT_ENDS_SECONDS = 0.07
"""What a word has beyond its loud part, which is what splitting finds. Fitted by `benchmarks.splitting`."""
_LONGEST_SCORED_SECONDS, _CLIPS_IN_A_STREAM = 60, 100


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
        self._track, self.without_labels = track, list[str]()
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
            raise DataError("Sounds take their labels from their names. Give --label-from folder, file or prefix.")
        plan, recordings = model_targets(self.schema, ()), self._unlabelled
        starts, rows = _spans(self.table, self._track, self.schema.targets)
        labels, labelled = plan.parse(rows, rows.columns(self.schema.targets))
        schema, targets = self._targets(
            plan, self.schema, rows.filter(labelled), [of.filter(labelled) for of in labels]
        )
        codes, values = np.full(len(rows), UNLABELLED, CODE_TYPE), np.full((len(rows), len(schema.targets)), np.nan)
        (codes if schema.classes else values)[labelled] = targets
        runs = Runs(starts, np.append(starts[1:], len(recordings.samples)), codes, np.isin(starts, recordings.starts))
        self.without_labels = np.delete(recordings.names, recordings.recording_at(starts[labelled])).tolist()
        schema, recordings = self._split(schema, replace(recordings, runs=runs), np.ones(len(schema.classes), bool))
        groups = Steps(recordings.starts, self._rows.cells[self.group or FILE].to_numpy())
        return Recorded(schema, recordings, groups, Steps(starts, values))

    def _window_ends(self, recorded: Recorded) -> Ints:
        return recorded.recordings.window_ends(self.window, with_short=True)

    def _short_classes(self, recorded: Recorded) -> Bools:
        schema, runs = recorded.schema, recorded.recordings.runs
        spans = Runs._make(field[~runs.alone] for field in runs)
        return short_classes(spans, self.window.length, len(schema.classes)) & ~schema.marked(schema.events.background)

    def _scored_together(self, recorded: Recorded, ends: Ints) -> Ints | None:
        """Long recordings are few, so their windows count one by one."""
        recordings = recorded.recordings
        are_clips = recordings.runs.alone.all() and recordings.lengths.max() <= _LONGEST_SCORED_SECONDS * self.rate
        return recordings.recording_at(ends) if are_clips else None

    def notes(self) -> list[str]:
        unused = f"Passed over {counted(len(self.without_labels), 'sound')} with no label: "
        return super().notes() + ([f"{unused}{listed(self.without_labels, 3)}."] if self.without_labels else [])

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
                sound = recordings.part(recordings.starts[file], recordings.stops[file])
                is_loose = len(sound.runs.codes) > 1 and len(sound.samples) <= LONGEST_CLIP * self.rate
                if is_loose:  # It may end with its word, and a device would go on listening.
                    samples, codes = padded(sound.samples[:], len(sound.samples) + 2 * length), sound.codes
                    sound = Recordings.of(samples, np.pad(codes, length, constant_values=REST), sound.starts)
                yield sound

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


def _spans(table: Table, track: Track, targets: Sequence[str]) -> tuple[Ints, Block]:
    """Where each stretch of one label begins along the track, and a row with that label. A later span covers others."""
    starts, labels = [], list[str | None]()
    for file, sound, first, stop in zip(table.files, track.sounds, track.edges, track.edges[1:], strict=False):
        spans = file.labels or ()
        ends = np.array([span[1:] for span in spans], np.int64).reshape(-1, 2).clip(0, sound.samples)
        ends = -(-ends * track.rate // sound.rate)
        cuts = np.setdiff1d(np.append(0, ends), stop - first)
        of_cuts = np.full(len(cuts), None)
        for span, (start, end) in zip(spans, np.searchsorted(cuts, ends), strict=True):
            of_cuts[start:end] = span.label
        starts.append(first + cuts)
        labels += of_cuts.tolist()
    cells = pa.table({name: pa.array(labels, pa.string()) for name in targets or [FILE]})
    return np.concatenate(starts), Block(cells, np.arange(len(labels)) + 1, Origin(table.name, "label"))


def index_sounds(table: Table, roles: Roles) -> tuple[Dataset, Typing]:
    """Infer a schema, bind the sounds to it, and find the windows to learn from."""
    if FILE in roles.named:
        raise DataError(f"A sound has no columns to name, not even {FILE!r}. Use --label-from and --group-from.")
    rate = _choose_rate(table.sounds, roles)
    _, rows = _spans(table, Track(table.sounds, rate), roles.targets)
    plan = plan_targets(rows.cells, roles.targets, roles.task, (), roles.targets)
    labels, labelled = plan.parse(rows, rows.columns(roles.targets))
    if not labelled.any():
        raise DataError(f"{table.name} has no sound with a label, so there is nothing to learn from.")
    tallies = {name: ColumnTally.of(cells.filter(labelled)) for name, cells in zip(roles.targets, labels, strict=True)}
    plan.check(tallies)
    given = round(roles.window.count * rate) if isinstance(roles.window, Seconds) else roles.window
    window = _windowing(rate, given if isinstance(given, int) else int(_SHORTEST_SECONDS * rate), roles.stride)
    schema = Schema(plan.task, (Column("sound", "numeric", low=-1.0, high=1.0),), roles.targets, window=window)
    schema, warnings = plan.settle(schema, tallies, roles.match_case)

    sounds = BoundSounds(table, with_background(schema, table, roles.background), group=roles.group, in_training=True)
    recorded = sounds.recorded()
    if not isinstance(given, int):
        window = _windowing(rate, _length(recorded, rate, bool(sounds.events_found)), roles.stride)
        sounds.schema = replace(recorded.schema, window=window)
        recorded = recorded._replace(schema=sounds.schema)
    (index, _), lengths = sounds.index(recorded, sounds.as_recorded(recorded)), recorded.recordings.lengths
    changes = {
        "Resampled from another rate": sum(sound.rate != rate for sound in table.sounds),
        "Padded to a window": int((lengths < window.length).sum()),
    }
    reason = "the labels are names" if roles.task is None or roles.background else plan.reason
    typing = Typing(index.schema, int(lengths.sum()), reason, {}, (*warnings, *sounds.warnings()), {})
    notes = [f"{change}: {counted(count, 'recording')}." for change, count in changes.items() if count] + sounds.notes()
    counts = {"learned": len(index), "mixed": sounds.mixed, "unlabelled": sounds.unlabelled}
    counts |= {"recordings": len(lengths) - len(sounds.without_labels)}
    counts |= dict(zip(("resampled", "padded"), changes.values(), strict=True))
    typing = replace(typing, windows=counts, notes=tuple(notes), events_found=sounds.events_found, has_columns=False)
    return index, typing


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


def _length(recorded: Recorded, rate: int, were_found: bool) -> int:
    """That of the events' clips or spans, with room if they differ or `were_found`. Background has no say."""
    schema, runs, hop = recorded.schema, recorded.recordings.runs, Mel(rate).hop
    events = runs.among(~schema.marked(schema.events.background)) if schema.classes else np.ones(len(runs.codes), bool)
    clips = events & (runs.lengths <= LONGEST_CLIP * rate)
    if 2 * clips.sum() < events.sum():
        return _RECORDING_SECONDS * rate
    found = were_found & ~runs.alone
    lengths = runs.lengths + found * round(_FAINT_ENDS_SECONDS * rate)
    roomy, longest = -(-room_for(lengths[clips]) // hop) * hop, np.where(found, lengths * 4 // 3, lengths)[clips].max()
    return max(min(int(longest), roomy), int(_SHORTEST_SECONDS * rate))


def _windowing(rate: int, length: int, stride: int | None) -> Windowing:
    is_sound = Mel(rate).suits(length)
    window = Windowing(length, stride or max(1, length // 4), rate=float(rate))
    window = sound_windowing(rate, length, stride) if is_sound else window
    if excess := exceeded_window_limit(1, window.length, window.stride, is_sound):
        raise DataError(f"The model would have {excess}. Give a shorter --window, or a lower --rate.")
    return window
