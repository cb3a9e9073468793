"""Made-up machines, and detectors trained on them."""

from functools import cache

import numpy as np

from elmedge.dataset import Dataset
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_runtime.model.schema import Column, Schema, Windowing


def readings(count, seed, columns=6):
    """A machine with three regimes, whose sensors follow two hidden causes."""
    build, rng = np.random.default_rng(columns), np.random.default_rng(seed)
    centers, mixes = 3 * build.normal(size=(3, columns)), build.normal(size=(3, 2, columns))
    regime = rng.integers(3, size=count)
    causes = np.einsum("nc,ncd->nd", rng.normal(size=(count, 2)), mixes[regime])
    return 20 + centers[regime] + causes + 0.2 * rng.normal(size=(count, columns))


def faulty(count, seed, columns=6, size=2.0):
    """Readings with one sensor off by less than its usual spread, and which sensor that is."""
    rows, rng = readings(count, seed, columns), np.random.default_rng(seed + 1)
    broken = rng.integers(columns, size=count)
    rows[np.arange(count), broken] += size * rng.choice([-1, 1], count)
    return rows, broken


def vibrations(count, seed, channels=2, length=48):
    rng, time = np.random.default_rng(seed), np.arange(length)
    phases = rng.uniform(0, 2 * np.pi, (count, channels, 1))
    return np.sin(0.3 * (1 + np.arange(channels))[:, None] * time + phases) + 0.1 * rng.normal(
        size=(count, channels, length)
    )


def dataset(features, categories=(), **sides):
    """The last column holds codes if there are `categories`."""
    flat = np.moveaxis(features, 1, 0).reshape(features.shape[1], -1)
    columns = [
        Column(f"s{i}", "numeric", low=float(np.nanmin(v)), high=float(np.nanmax(v)), missing=float(np.isnan(v).mean()))
        for i, v in enumerate(flat)
    ]
    if categories:
        columns[-1] = Column("site", "category", categories)
    window = Windowing(features.shape[2], features.shape[2]) if features.ndim == 3 else None
    return Dataset(
        Schema("anomaly", tuple(columns), (), window=window), features, np.empty((len(features), 0)), **sides
    )


def detector(features, **settings):
    return fit_model(dataset(features), Recipe(**settings))


@cache
def mixed_detector():
    """With a category, and a column that has gaps."""
    rows = np.column_stack([readings(300, 0, 4), np.arange(300) % 3])
    rows[::7, 1] = np.nan
    return fit_model(dataset(rows, ("a", "b", "c")), Recipe(updatable=True))


@cache
def window_detector():
    return detector(vibrations(12, 0), updatable=True)
