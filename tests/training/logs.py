"""Made-up logs whose sensors wander, so that later rows are unlike earlier ones."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wandering(rows, columns=4, seed=0, noise=0.3):
    """Random walks with a timestamp. `state` and `level` change slowly, and have nothing to do with the sensors."""
    rng = np.random.default_rng(seed)
    walks = np.cumsum(rng.normal(0, 0.1, (rows, columns)), axis=0) + rng.normal(0, noise, (rows, columns))
    frame = pd.DataFrame(walks.round(3), columns=[f"s{i}" for i in range(columns)])
    frame.insert(0, "timestamp", pd.date_range("2024-01-01", periods=rows, freq="s"))
    state = np.where(np.cumsum(rng.random(rows) < 0.015) % 2, "on", "off")
    return frame.assign(state=state, level=lfilter([1], [1, -0.98], rng.normal(size=rows)).round(3))
