"""Drawing local receptive fields from the mel frames of training windows.

A field begins as one loud patch. It is then replaced by the mean of its best matches in other windows of its class,
and multiplied by the inverse covariance of all loud patches, so that it answers to what is unusual in that mean.
"""

from dataclasses import replace

import numpy as np

from elmedge.nodes.windows import as_float16
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.mel import Frames, Mel
from elmedge_runtime.model.receptive import NODES, QUIET_PENALTY, Fields, Patch

FEWEST_MATCHES = 5
"""No field is the mean of fewer distinct patches, so none gives back a clip's sound."""
_MATCHED_SHARE = 0.4
_LOUD = -4.0  # The least level, against its window's, of a patch that a field may begin as.
_SHRINKAGE = 0.3  # Of the covariance towards a sphere, which keeps a field from trusting the finest detail.
_KNOT = 0.7  # In deviations of a field's responses to loud patches, above their mean.
_COVARIANCE_FRAMES, _MATCHING_FRAMES, _SCALING_WINDOWS = 40_000, 20_000, 300
_SAME_PATCH = 1e-4
# Floors on the spreads of a patch's value, a response and a node, which keep weights small enough for float32.
_LEAST_VARIANCE, _LEAST_SPREAD = 0.05, 0.1


def patches_for(count: int) -> list[Patch]:
    """A short shape that sees every frame, and a longer one if a window of so many frames has room."""
    return [patch for patch in (Patch(6, 1), Patch(4, 3)) if patch.span <= count]


def draw_fields(frames: Frames, strata: Ints, mel: Mel, patch: Patch, count: int, rng: np.random.Generator) -> Fields:
    """So many fields, shared equally among the strata [n], with nodes of about unit variance on these windows."""
    patches, levels = _patches_of_some(frames, np.arange(len(strata)), patch, _COVARIANCE_FRAMES, rng)
    loud = patches[levels > _LOUD]
    mean = loud.mean(axis=0)
    covariance = ((loud - mean).T @ (loud - mean)).astype(float) / len(loud) + _LEAST_VARIANCE * np.eye(patch.width)
    precision = np.linalg.inv(covariance + _SHRINKAGE * covariance.diagonal().mean() * np.eye(patch.width))

    def deviations(kernels: Floats) -> Floats:
        return np.asarray(np.sqrt(((kernels @ covariance) * kernels).sum(axis=1)).clip(1e-12))

    present = rng.permutation(np.unique(strata))
    # A field that finds too few matches stays as it is drawn here: at random.
    kernels = rng.standard_normal((count, patch.width)) @ np.linalg.cholesky(covariance).T @ precision
    for i, stratum in enumerate(present[:count]):
        members, fields = np.flatnonzero(strata == stratum), np.arange(i, count, len(present))
        rows = members if len(members) >= FEWEST_MATCHES else np.arange(len(strata))
        patches, levels = _patches_of_some(frames, rows, patch, _MATCHING_FRAMES, rng)
        starts = (_loud_patches(patches, levels, len(fields), rng) - mean) @ precision
        means, matched = _best_matches(patches, levels, starts / deviations(starts)[:, None])
        kernels[fields[matched]] = (means[matched] - mean) @ precision

    patterns = np.rint(127 * kernels / np.abs(kernels).max(axis=1, keepdims=True).clip(1e-30)).astype(np.int64)
    gains = as_float16(1 / deviations(patterns).clip(1))
    knots = as_float16(gains * (patterns @ mean) + _KNOT)
    plain = Fields(mel, patch, patterns, gains, knots, np.zeros((count, NODES)), np.ones((count, NODES)))
    hidden = plain.nodes(frames.take(rng.permutation(len(strata))[:_SCALING_WINDOWS])).reshape(-1, count, NODES)
    return replace(
        plain, centers=as_float16(hidden.mean(axis=0)), scales=as_float16(1 / hidden.std(axis=0).clip(_LEAST_SPREAD))
    )


def _patches_of_some(
    frames: Frames, rows: Ints, patch: Patch, most_frames: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The patches [n, places, width] of some of these windows, and their levels against each window's."""
    most = max(4 * FEWEST_MATCHES, most_frames // frames.levels.shape[1])
    patches, levels = patch(frames.take(rng.permutation(rows)[:most]))
    return patches, levels - levels.max(axis=1, keepdims=True)


def _loud_patches(patches: Floats, levels: Floats, count: int, rng: np.random.Generator) -> Floats:
    """[count, width], with every window as likely as the next to give one."""
    windows = rng.integers(len(patches), size=count)
    places = (rng.random(levels[windows].shape) + (levels[windows] > _LOUD)).argmax(axis=1)
    return np.asarray(patches[windows, places])


def _best_matches(patches: Floats, levels: Floats, kernels: Floats) -> tuple[Floats, Ints]:
    """The mean [f, width] of each kernel's best matches, one from a window; and the kernels that have enough."""
    responses = (patches.reshape(-1, patches.shape[2]) @ kernels.T.astype(patches.dtype)).reshape(*levels.shape, -1)
    places = (responses + QUIET_PENALTY * levels[..., None]).argmax(axis=1)
    best = np.take_along_axis(responses, places[:, None], axis=1)[:, 0]
    windows = np.argsort(-best, axis=0)
    # Windows that overlap, and copies of a clip, offer the same patch again. It counts once.
    distinct = np.diff(np.take_along_axis(best, windows, axis=0), axis=0, prepend=np.inf) < -_SAME_PATCH
    used = distinct & (distinct.cumsum(axis=0) <= max(FEWEST_MATCHES, _MATCHED_SHARE * len(patches)))
    matches = patches[windows, np.take_along_axis(places, windows, axis=0)]
    means = np.einsum("nf,nfd->fd", used / used.sum(axis=0), matches)
    return means, np.flatnonzero(used.sum(axis=0) >= FEWEST_MATCHES)
