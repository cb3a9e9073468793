"""Reviewing a classifier's takes: those that look misfiled, and those that are duplicates, silent or clipped."""

import hashlib
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge.events.recordings import Recordings
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Label, Schema, Windowing

_MOST_ROWS, _WINDOWS_AT_ONCE = 1 << 20, 64
"""Of a longer take, only the start is checked for flaws."""
_DOUBT, _DOUBT_POWER = 0.2, 0.75
"""A take is doubted if its label gets less than that share of what its class's takes usually get, divided by the
number of other classes to that power. To fit them again, run `benchmarks.doubts`."""
_SILENT = 0.02
"""A silent take swings less than this share of what is usual in its class."""
_PINNED_SHARES, _FEWEST_PINNED, _FEWEST_LEVELS = (0.01, 0.4), 4, 16
"""A channel with more of its samples at one end rests there, and one with fewer levels is a switch."""


@dataclass(eq=False)
class Take:
    """A run of one label: a clip, a cut-out take, an event that was found, or a stretch of a log."""

    file: str
    rows: slice
    """Along all the recordings."""
    start: int
    end: int
    """Its first and last row or sample in its file, from 1."""
    label: Label
    likelier: Label | None = None
    flaw: str = ""
    """Duplicate, silent or clipped."""
    same_as: "Take | None" = None

    def facts(self) -> dict[str, Any]:
        return {"file": self.file, "start": self.start, "end": self.end, "label": self.label}


@dataclass(frozen=True, eq=False)
class Review:
    schema: Schema
    recordings: Recordings
    takes: list[Take]
    doubtful: list[Take]
    """The most doubtful first."""

    @property
    def flawed(self) -> list[Take]:
        return [take for take in self.takes if take.flaw]

    def summary(self) -> dict[str, Any]:
        return {
            "doubtful": [take.facts() | {"likelier": take.likelier} for take in self.doubtful],
            "flawed": [
                take.facts() | {"flaw": take.flaw, "same_as": take.same_as and take.same_as.facts()}
                for take in self.flawed
            ],
        }


def has_takes(schema: Schema) -> bool:
    return schema.task == "classification" and schema.window is not None


def review_takes(model: Model, held: Dataset, outputs: Floats) -> Review:
    """From the windows that validation held out, and their probabilities [n, k]."""
    schema, recordings = model.schema, cast(Recordings, held.recordings)
    runs, background = recordings.runs, schema.marked(schema.events.background)
    owners = recordings.recording_at(runs.starts)
    # A pause between two events is no take. Recordings without a name were made up.
    is_pause = runs.among(background) & ~runs.alone
    chosen = np.flatnonzero((runs.codes >= 0) & ~is_pause & (owners < len(recordings.names)))
    takes = []
    for run, owner in zip(chosen.tolist(), owners[chosen].tolist(), strict=True):
        rows = slice(int(runs.starts[run]), int(runs.stops[run]))
        start = rows.start - int(recordings.starts[owner]) + int(cast(Ints, recordings.first_rows)[owner])
        end, label = start + rows.stop - rows.start - 1, schema.classes[runs.codes[run]]
        takes.append(Take(recordings.names[owner], rows, start, end, label))
    codes, probabilities = runs.codes[chosen], _probabilities(model, held, outputs, chosen)
    doubted = doubt_order(probabilities, codes)
    for take in doubted:
        takes[take].likelier = schema.classes[probabilities[take].argmax()]
    _mark_flaws(takes, recordings, codes, background[codes].tolist())
    return Review(schema, recordings, takes, [takes[take] for take in doubted])


def doubt_order(probabilities: Floats, codes: Ints) -> Ints:
    """The takes whose probabilities [t, k] speak against their classes [t], the most doubtful first."""
    own = probabilities[np.arange(len(codes)), codes]
    usual = np.zeros(probabilities.shape[1])
    for code in np.unique(codes):
        usual[code] = np.median(own[codes == code])
    # Where a whole class is hard to tell, a low probability says little against one take.
    support = own / usual[codes].clip(1e-12)
    least = _DOUBT / max(1, len(usual) - 1) ** _DOUBT_POWER
    doubted = np.flatnonzero((support < least) & (probabilities.argmax(axis=1) != codes))
    return doubted[np.argsort(support[doubted], kind="stable")]


def _probabilities(model: Model, held: Dataset, outputs: Floats, chosen: Ints) -> Floats:
    """[t, k] for the chosen runs: the mean over each one's held-out windows.

    Of much data only some is held out. The model itself answers the rest, since one take then hardly sways it.
    """
    recordings, length = cast(Recordings, held.recordings), cast(Windowing, model.schema.window).length
    runs, ends = recordings.runs, np.asarray(held.ends)
    owners = runs.at((np.maximum(ends + 1 - length, recordings.starts[recordings.recording_at(ends)]) + ends) // 2)
    sums, agrees = np.zeros((len(runs.codes), outputs.shape[1])), runs.codes[owners] == held.targets
    np.add.at(sums, owners[agrees], outputs[agrees])
    unanswered = chosen[~sums[chosen].any(axis=1)]
    for first in range(0, len(unanswered), _WINDOWS_AT_ONCE):
        batch = unanswered[first : first + _WINDOWS_AT_ONCE]
        owners, middles = recordings.recording_at(runs.starts[batch]), (runs.starts + runs.stops)[batch] // 2
        stops = np.clip(middles + length // 2, recordings.starts[owners] + length, recordings.stops[owners])
        sums[batch] = model(recordings.windows(stops - 1, length))
    return np.asarray(sums[chosen] / sums[chosen].sum(axis=1, keepdims=True))


def _mark_flaws(takes: list[Take], recordings: Recordings, codes: Ints, is_background: list[bool]) -> None:
    firsts, extremes, pinned = dict[bytes, Take](), [], []
    for take in takes:
        samples = recordings.samples[take.rows.start : min(take.rows.stop, take.rows.start + _MOST_ROWS)]
        ends = np.array([np.fmin.reduce(samples), np.fmax.reduce(samples)])
        extremes.append(np.nan_to_num(ends))
        pinned.append([_pinned(*channel) for channel in zip(samples.T, ends.T, strict=True)])
        first = firsts.setdefault(hashlib.blake2b(samples.tobytes()).digest(), take)
        if first is not take and (ends[1] > ends[0]).any():
            take.flaw, take.same_as = "duplicate", first
    lows, highs = np.array(extremes, float).transpose(1, 0, 2)
    swings, margin = highs - lows, 0.01 * (highs.max(axis=0) - lows.min(axis=0))
    at_limits = np.stack([lows <= lows.min(axis=0) + margin, highs >= highs.max(axis=0) - margin], axis=2)
    usual = {code: np.median(swings[codes == code], axis=0) for code in np.unique(codes)}
    for i, take in enumerate(takes):
        if not is_background[i] and usual[codes[i]].any() and (swings[i] <= _SILENT * usual[codes[i]]).all():
            take.flaw = take.flaw or "silent"
        elif (at_limits[i] & pinned[i]).any():
            take.flaw = take.flaw or "clipped"


def _pinned(values: Floats, ends: Floats) -> list[bool]:
    """Whether a channel's values [rows] are cut off at their lowest, and at their highest."""
    least, most = max(_FEWEST_PINNED, _PINNED_SHARES[0] * len(values)), _PINNED_SHARES[1] * len(values)
    counts = (int((values == end).sum()) for end in ends)
    return [least <= count <= most and len(np.unique(values)) >= _FEWEST_LEVELS for count in counts]
