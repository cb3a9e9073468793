"""Made-up logs whose right answers are known."""

import numpy as np
import pandas as pd

PACES = {"slow": 0.25, "fast": 0.9, "buzz": 2.2}


def take(gesture, rows, rng):
    turns = PACES[gesture] * np.arange(rows) + rng.uniform(0, 6)
    return pd.DataFrame({"x": np.sin(turns), "y": 9.8 + np.cos(turns) / 2}) + rng.normal(0, 0.1, (rows, 2))


def gesture_log(subjects=3, rows=90, gestures=("slow", "fast"), seed=0):
    """Each subject's gestures in turn, with 10 unlabelled rows before each and a clock that steps by 20."""
    rng, parts = np.random.default_rng(seed), []
    for subject in range(subjects):
        takes = [take(name, rows, rng).assign(gesture=[None] * 10 + [name] * (rows - 10)) for name in gestures]
        parts.append(pd.concat(takes).assign(subject=f"s{subject}", ms=20 * np.arange(rows * len(gestures))))
    return pd.concat(parts, ignore_index=True).round(4)


def gestures(count, seed=0, length=24):
    """Windows [count, 2, length], and their labels."""
    rng, labels = np.random.default_rng(seed), np.resize(list(PACES), count)
    return np.array([take(label, length, rng).to_numpy().T for label in labels]), labels
