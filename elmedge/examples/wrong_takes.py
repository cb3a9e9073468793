"""Made-up takes of a motion: as someone else might do it, and done wrong. All are scaled [n, channels, length]."""

import numpy as np

from elmedge_runtime.arrays import Floats, Ints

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

    None is merely a take at another place in the window, since a stream shows those.
    """
    count, channels, length = takes.shape
    kinds = ["backwards", "mirrored", "spliced", "blended", "faster", "slower"] + ["turned", "crossed"] * (channels > 1)
    chosen = rng.permutation(count * len(kinds))[:most]
    sources, wrong = chosen % count, np.empty((len(chosen), channels, length))
    for place, (source, kind) in enumerate(zip(sources, chosen // count, strict=True)):
        others = np.flatnonzero(classes != classes[source])
        wrong[place] = _made_wrong(
            kinds[kind], takes[source], takes[rng.choice(others) if len(others) else source], rng
        )
    return wrong, sources


def _made_wrong(kind: str, take: Floats, other: Floats, rng: np.random.Generator) -> Floats:
    """`other` is a take of another class."""
    (channels, length), times = take.shape, np.arange(take.shape[1])
    half_of_channels = 2 * rng.permutation(channels)[:, None] < channels
    match kind:
        case "backwards":
            return take[:, ::-1]
        case "mirrored":
            return np.where(half_of_channels, 2 * take.mean(axis=1, keepdims=True) - take, take)
        case "spliced":
            return np.where(times < length // 2, take, other)
        case "blended":
            return (take + other) / 2
        case "faster":
            return take[:, 2 * times % length]
        case "slower":
            return take[:, length // 4 + times // 2]
        case "turned":
            return np.roll(take, rng.integers(1, channels), axis=0)
        case _:
            return np.where(half_of_channels, take, other)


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
