"""Letting some rows stand for many."""

import numpy as np

from elmedge_runtime.arrays import Floats, Ints


def importance_sample(importance: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """About `size` rows drawn by importance [n], and how many rows each stands for."""
    if len(importance) <= size:
        return np.arange(len(importance)), np.ones(len(importance), np.float32)
    chances = importance.astype(np.float64) + 1e-30
    for _ in range(4):
        chances = np.minimum(1, chances * (size / chances.sum()))
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return rows, (1 / chances[rows]).astype(np.float32)
