"""Sound files as windows for training. Their samples are never held at once, so memory does not grow with them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from elmedge.data.formats.sound import FILE, Sound
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import ColumnTally
from elmedge.data.infer.plan import TableSpec, Typing
from elmedge.data.infer.roles import Roles, Seconds
from elmedge.data.infer.targets import plan_targets
from elmedge.data.sounds.clips import Clips, file_rows, require_labels
from elmedge.data.windows import WindowStream
from elmedge.dataset import Dataset, windows_to_search
from elmedge.events.recordings import CODE_TYPE
from elmedge.training.rows import sample_of
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_window_limit
from elmedge_runtime.model.mel import HIGHEST_RATE, LOWEST_RATE, Mel, sound_windowing
from elmedge_runtime.model.schema import Column, Schema, Windowing, listed

CHANNEL = "sound"
_SHORTEST_SECONDS, _LONGEST_SECONDS, _RECORDING_SECONDS = 0.25, 6, 1
"""The bounds of a window that comes from the clips, and the window for sounds that are longer than clips."""


@dataclass(frozen=True, eq=False)
class ClipWindows(WindowStream):
    clips: Clips

    @property
    def windows_at_once(self) -> int:
        return self.clips.windows_at_once

    @cached_property
    def sample(self) -> Dataset:
        most = windows_to_search(self.index.schema)
        return self.cut(sample_of(self.index, most, np.random.default_rng(self.seed)))

    def cut(self, rows: Dataset) -> Dataset:
        rows = rows.take(np.argsort(np.asarray(rows.ends)))
        return replace(rows, features=self.clips.windows(np.asarray(rows.ends)))


def load_sounds(table: Table, spec: TableSpec, seed: int) -> tuple[ClipWindows, Typing]:
    roles, rows = spec.roles, file_rows(table)
    if FILE in roles.named:
        raise DataError(f"A sound has no columns to name, not even {FILE!r}. Use --label-from and --group-from.")
    clips = Clips(table.sounds, choose_windowing(table.sounds, roles))
    schema = Schema("anomaly", (Column(CHANNEL, "numeric", low=-1.0, high=1.0),), roles.targets, window=clips.window)

    plan = plan_targets(rows.cells, roles.targets, roles.task, (), roles.targets)
    labels, labelled = plan.parse(rows, rows.columns(roles.targets))
    require_labels(table, labelled)
    tallies = {name: ColumnTally.of(cells, rows.place) for name, cells in zip(roles.targets, labels, strict=True)}
    plan.check(tallies)
    schema, warnings = plan.settle(replace(schema, task=plan.task), tallies, roles.match_case)
    schema = schema.with_background(roles.background)

    files, targets = clips.files(clips.ends), plan.encode(labels, len(rows), schema)
    groups = pd.factorize(rows.cells[roles.group].to_numpy())[0] if roles.group else np.arange(len(rows))
    recordings = replace(clips.recordings, groups=groups)
    if schema.classes:
        recordings = replace(recordings, runs=recordings.runs._replace(codes=targets.astype(CODE_TYPE)))
    index = Dataset(schema, np.empty((len(files), 0)), targets[files], groups=groups[files], ends=clips.ends)
    index = replace(index, recordings=recordings, window_given=roles.window not in (None, "auto"))
    counts = {"learned": len(index), "mixed": 0, "unlabelled": 0, "recordings": len(table.sounds)}
    counts |= {"padded": int((clips.lengths < clips.window.length).sum())}
    counts |= {"resampled": sum(sound.rate != clips.rate for sound in table.sounds)}
    reason = "the labels are names" if roles.task is None or roles.background else plan.reason
    typing = Typing(schema, int(clips.lengths.sum()), reason, {}, (*warnings, *clips.resampling_warnings()), {}, counts)
    return ClipWindows(clips, index=index, seed=seed), typing


def choose_windowing(sounds: Sequence[Sound], roles: Roles) -> Windowing:
    """At the commonest rate, unless a lower one is asked for."""
    rates = Counter(sound.rate for sound in sounds)
    rate = roles.rate or min(rates, key=lambda rate: (-rates[rate], rate))
    if rate > max(rates):
        raise DataError(f"--rate only lowers the rate, and the sounds have {listed(sorted(rates))} Hz. Leave it out.")
    if roles.window in (None, "auto") and not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise DataError(
            f"Sound is learned at {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, and this has {rate:,}. Give --rate to "
            "lower it, or --window to learn it as any other signal."
        )
    if isinstance(roles.window, Seconds):
        length = round(roles.window.count * rate)
    elif isinstance(roles.window, int):
        length = roles.window
    else:
        length = _window_for([sound.length(rate) for sound in sounds], rate)
    if Mel(rate).suits(length):
        window = sound_windowing(rate, length, roles.stride)
    else:
        window = Windowing(length, roles.stride or max(1, length // 4), rate=float(rate))
    if excess := exceeded_window_limit(1, window.length, window.stride, window.sound):
        raise DataError(f"The model would have {excess}. Give a shorter --window, or a lower --rate.")
    return window


def _window_for(lengths: Sequence[int], rate: int) -> int:
    """The clips' length. If they differ, nearly every one fits with a stride to spare, as it must in a stream."""
    clips = [length for length in lengths if length <= _LONGEST_SECONDS * rate]
    if 2 * len(clips) < len(lengths):
        return _RECORDING_SECONDS * rate
    hop = Mel(rate).hop
    roomy = -(-int(np.quantile(clips, 0.9) * 4 / 3) // hop) * hop
    return max(min(max(clips), roomy), int(_SHORTEST_SECONDS * rate))
