"""Made-up takes of a motion: as someone else might do it, and done wrong. All are scaled [n, channels, length]."""

from collections.abc import Callable

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints

_VARIATION, _SPEED_VARIATION = 0.2, 0.08
"""The deviation of a varied take's gains and offsets, and of its speed. Fit them with `benchmarks.teaching streams`."""


def varied_takes(takes: Floats, rng: np.random.Generator) -> Floats:
    """Each with its channels scaled, mixed and moved a little, and at another speed."""
    count, channels, length = takes.shape
    usual, deviations = takes.mean(axis=(0, 2), keepdims=True), takes.std(axis=(0, 2), keepdims=True) + 1e-9
    spreads = _VARIATION * np.where(np.eye(channels), 1, 0.5 / np.sqrt(max(1, channels / 5)))
    mixed = (np.eye(channels) + spreads * rng.standard_normal((count, channels, channels))) @ (
        (takes - usual) / deviations
    )
    mixed += _VARIATION * rng.standard_normal((count, channels, 1))
    speeds = np.exp(_SPEED_VARIATION * rng.standard_normal((count, 1, 1)))
    return np.asarray(usual + deviations * _at_times(mixed, length / 2 + speeds * (np.arange(length) - length / 2)))


def wrong_takes(takes: Floats, classes: Ints, most: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Up to so many takes that are of no class, and the take that each was made from.

    In turn a take is backwards; has half its channels upside down; ends as another class does; is blended with one;
    is twice or half as fast; has its channels exchanged; or has half of them from another class. None is merely at
    another place in the window, since a stream shows those.
    """
    (count, channels, length), times = takes.shape, np.arange(takes.shape[2])
    kinds: list[Callable[[Floats, Floats, Bools], Floats]] = [
        lambda take, other, half: take[:, ::-1],
        lambda take, other, half: np.where(half, 2 * take.mean(axis=1, keepdims=True) - take, take),
        lambda take, other, half: np.where(times < length // 2, take, other),
        lambda take, other, half: (take + other) / 2,
        lambda take, other, half: take[:, 2 * times % length],
        lambda take, other, half: take[:, length // 4 + times // 2],
        lambda take, other, half: np.roll(take, rng.integers(1, channels), axis=0),
        lambda take, other, half: np.where(half, take, other),
    ]
    chosen, wrong = rng.permutation(count * (len(kinds) if channels > 1 else len(kinds) - 2))[:most], []
    for kind, source in zip(*np.divmod(chosen, count), strict=True):
        others = np.flatnonzero(classes != classes[source])
        other = takes[rng.choice(others) if len(others) else source]
        wrong.append(kinds[kind](takes[source], other, 2 * rng.permutation(channels)[:, None] < channels))
    return np.array(wrong), chosen % count


def moved_windows(windows: Floats, rng: np.random.Generator) -> Floats:
    """Each as a stream shows it on its way in or out, with its first or last sample held."""
    length = windows.shape[2]
    shifts = rng.integers(-length * 7 // 8, length * 7 // 8 + 1, len(windows))
    padded = (np.pad(window, ((0, 0), (length, length)), "edge") for window in windows)
    return np.array([window[:, length + shift :][:, :length] for window, shift in zip(padded, shifts, strict=True)])


def _at_times(takes: Floats, times: Floats) -> Floats:
    """Interpolated at times [n, 1, length], in samples."""
    before, share = np.divmod(times.clip(0, takes.shape[2] - 1.001), 1)
    first, second = (np.take_along_axis(takes, before.astype(int) + step, axis=2) for step in (0, 1))
    return np.asarray(first + share * (second - first))
