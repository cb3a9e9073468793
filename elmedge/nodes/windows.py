"""Drawing the nodes of window layers, placed by standardised training windows [n, channels, length].

Every number is one that float16 holds exactly, so that files are small and exports round none of them.
"""

from dataclasses import replace

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.bands import Bands, BandsLayer
from elmedge_runtime.model.filters import LEAST_FLOOR, MIXED, TAPS, VIEWS, Filters, centred, respond, viewed
from elmedge_runtime.model.summaries import (
    FAN_IN,
    Intervals,
    IntervalsLayer,
    Latest,
    LatestLayer,
    Spectrum,
    SpectrumLayer,
    Summary,
    SummaryLayer,
)

_DILATIONS, _SPARE_MIXES, _RAMPS, _PEAKS = 16, 6, 2, 2
_QUIET_SHARE = 0.03
"""Of the windows: those so quiet that a view need not show their shape at full size."""
_PLACING_WINDOWS, _PLACING_CELLS, _PLACING_ROWS = 16, 4096, 256
# A ramp's half widths, as a share of the responses' quartile range; and its least, below which float32 would tell.
_RAMP_WIDTHS, _NARROWEST = (0.05, 0.3), 0.005
_GAINS = (0.5, 2.0)
# Floors on the spread of a statistic and of a node's sum, which keep weights small enough for float32.
_LEAST_SPREAD, _LEAST_REACH = 0.05, 0.7
# Of one summary, as far as the channels allow. A device holds them all at once.
_MOST_STATISTICS = 256
# The linear path has up to so many samples of a channel, and is linear within so many spreads of its center.
_MOST_LATEST, _LINEAR_REACH, _STEP_SPREAD = 48, 32, 0.1


def draw_filters(
    windows: Floats, count: int, rng: np.random.Generator, floor: float | None = None, step: int = 1
) -> Filters:
    """Gaussian taps that sum to zero, at dilations on a log scale, with a ramp in each half of their responses."""
    n, channels, length = *windows.shape[:2], windows.shape[2] // step
    taps = np.rint(24 * rng.standard_normal((count, TAPS))).astype(np.int64).clip(-63, 63)
    taps -= (taps.sum(axis=1, keepdims=True) + np.arange(TAPS)) // TAPS
    # Few dilations, since each is a node of the ONNX graph.
    spacings = np.geomspace(1, max(1, (length - 1) // (TAPS - 1)) + 0.4, _DILATIONS).round().astype(np.int64)
    dilations, gains = spacings[np.arange(count) * _DILATIONS // count], 1 / np.linalg.norm(taps, axis=1).clip(1)
    mixes, floor = _draw_mixes(channels, rng), floor or floor_for(windows)
    knots = np.empty((count, _RAMPS + _PEAKS))
    layer = Filters(taps, gains, dilations, mixes[rng.permutation(count) % len(mixes)], knots, _PEAKS, floor, step)

    kernels = layer.kernels(len(VIEWS) * channels).astype(np.float32)
    for run in layer.runs:
        placing = viewed(windows[rng.permutation(n)[:_PLACING_WINDOWS]].astype(np.float32), len(VIEWS), floor, step)
        responses = respond(placing, kernels[run], int(dilations[run.start]))
        values = responses.reshape(-1, responses.shape[2])
        ranked = np.sort(np.ascontiguousarray(values[rng.permutation(len(values))[:_PLACING_CELLS]].T))
        size = ranked.shape[1]
        spreads = ranked[:, 3 * size // 4] - ranked[:, size // 4] + 0.05 * ranked.std(axis=1)
        widths = np.maximum(_log_uniform(_RAMP_WIDTHS, len(spreads), rng) * spreads, _NARROWEST)
        widths[spreads == 0] = 1  # Flat windows give no reason for a steep ramp, which only magnifies rounding.
        places = ((np.arange(_RAMPS) + rng.random((len(ranked), 1))) / _RAMPS * size).astype(np.int64)
        peaks = [
            np.maximum(np.abs(peak).mean(axis=0), widths) for peak in (responses.max(axis=0), responses.min(axis=0))
        ]
        gains[run] /= widths
        knots[run] = np.column_stack([np.take_along_axis(ranked, places, axis=1), *peaks]) / widths[:, None]
    return replace(layer, gains=as_float16(gains), knots=as_float16(knots))


def floor_for(windows: Floats) -> float:
    """A power of 2 well under the deviation of all but the quietest windows, leaving aside those that are flat."""
    deviations = centred(windows[:: -(-len(windows) // _PLACING_ROWS)])[1]
    lively = deviations[deviations > LEAST_FLOOR]
    quiet = np.quantile(lively, _QUIET_SHARE) if len(lively) else 1.0
    return max(float(2 ** np.floor(np.log2(quiet / 3))), LEAST_FLOOR)


def _draw_mixes(channels: int, rng: np.random.Generator) -> Ints:
    """Signed sums of channels [mixes, MIXED]. They are few, since a device forms each once for all its filters."""
    count = _SPARE_MIXES + 2 * channels
    mixes = np.zeros((count, MIXED), np.int64)
    # Each channel is in a mix of plain channels, and in one of another view.
    places = np.arange(count)
    order = rng.random((count, channels)) - np.eye(channels)[places // 2 % channels]
    mixes[:, :channels] = 1 + order.argsort(axis=1)[:, :MIXED]
    mixes[:, 1:] *= (MIXED + 1) ** rng.random((count, 1)) >= 2 + np.arange(MIXED - 1)
    views = np.array([0, 1, 0, 2])[places % 4, None]
    mixes = -np.sort(-mixes - channels * views * (mixes > 0))
    mixes[:, 1:] *= rng.choice([-1, 1], (count, MIXED - 1))
    return mixes


def spectrum_for(channels: int, length: int) -> Spectrum:
    """With frames of about a quarter of the window, so that several are averaged."""
    return Spectrum(2 ** int(np.log2(np.clip(min(length / 8, _MOST_STATISTICS / channels), 2, 64))))


def intervals_for(channels: int, length: int) -> Intervals:
    statistics = ("mean", "deviation", "roughness", "least", "greatest")
    return Intervals(int(np.clip(min(length // 6, _MOST_STATISTICS // (len(statistics) * channels)), 2, 8)), statistics)


def draw_on_summary(summary: Summary, statistics: Floats, count: int, rng: np.random.Generator) -> SummaryLayer:
    """Nodes on a summary's statistics [n, d]. Up to half pass one statistic on, and the rest bend at a training row."""
    n, d = statistics.shape
    spreads = np.maximum(statistics.std(axis=0), _LEAST_SPREAD)
    sources: Ints = rng.integers(d, size=(count, FAN_IN))
    weights: Floats = rng.standard_normal((count, FAN_IN))
    if summary.logarithmic:  # Weights that sum to zero make a ratio, which a change of gain leaves as it is.
        weights[::2] -= weights[::2].mean(axis=1, keepdims=True)
    else:
        weights[:, FAN_IN // 2 :] = 0  # Unlike quantities are better mixed a few at a time.
    weights /= spreads[sources]
    sampled = statistics[rng.permutation(n)[:_PLACING_ROWS]]
    reach = np.maximum(np.einsum("nmk,mk->nm", sampled[:, sources], weights).std(axis=0), _LEAST_REACH)
    weights *= (_log_uniform(_GAINS, count, rng) / reach)[:, None]
    plain = min(d, count // 2)
    sources[:plain] = rng.permutation(d)[:plain, None]
    weights[:plain] = np.eye(FAN_IN)[0] / (3 * spreads[sources[:plain]])
    weights = as_float16(weights)
    bias = -1 - (weights * statistics[rng.integers(n, size=(count, 1)), sources]).sum(axis=1)
    bias[:plain] = -weights[:plain, 0] * statistics.mean(axis=0)[sources[:plain, 0]]
    return _LAYERS[type(summary)](summary, sources, weights, as_float16(bias))


def draw_on_latest(windows: Floats) -> SummaryLayer:
    """A direct linear path: nodes for each channel's last sample, and for each of its latest steps.

    They are scaled to stay far from where a node clips. Steps are scaled down further, so that a ridge holds them
    back more than it does a level, and a forecast falls back on "no change".
    """
    _, channels, length = windows.shape
    latest = Latest(int(np.clip(_MOST_STATISTICS // channels, 2, min(length, _MOST_LATEST))))
    places = np.arange(channels * latest.samples).reshape(channels, -1)
    steps = np.diff(windows[..., -latest.samples :]).std(axis=(0, 2), keepdims=True)[0]
    sources, weights = np.zeros((*places.shape, FAN_IN), np.int64), np.zeros((*places.shape, FAN_IN))
    sources[...] = places[..., None]
    sources[:, :-1, 0] += 1
    weights[:, :-1, 0] = _STEP_SPREAD / np.maximum(steps, _STEP_SPREAD) / _LINEAR_REACH
    weights[:, :-1, 1] = -weights[:, :-1, 0]
    weights[:, -1, 0] = 1 / _LINEAR_REACH
    return LatestLayer(
        latest, sources.reshape(-1, FAN_IN), as_float16(weights.reshape(-1, FAN_IN)), np.zeros(places.size)
    )


_LAYERS = {Spectrum: SpectrumLayer, Intervals: IntervalsLayer, Bands: BandsLayer}


def _log_uniform(ends: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), count))


def as_float16(values: Floats) -> Floats:
    return values.clip(-6e4, 6e4).astype(np.float16).astype(np.float64)
