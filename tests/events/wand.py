"""A made-up wand, whose gestures are short and whose true events are known."""

import numpy as np
import pandas as pd

GESTURES, WINDOW = ("flick", "twist", "shake"), 48


def rest(rows, rng):
    return rng.normal([0, 0, 1], 0.02, (rows, 3))


def gesture(name, rng, rows=None):
    turns = np.linspace(0, np.pi, rows or rng.integers(26, 42))
    swell, still = np.sin(turns), 0 * turns
    motion = {
        "flick": (np.sin(2 * turns), still, 0.3 * swell),
        "twist": (0.3 * swell, swell, still),
        "shake": (still, 0.5 * swell * np.sin(9 * turns), swell * np.sin(9 * turns)),
    }[name]
    return rng.uniform(0.8, 1.2) * np.transpose(motion) + rest(len(turns), rng)


def frame(samples, label):
    return pd.DataFrame(samples, columns=[*"xyz"]).round(3).assign(gesture=label)


def log(count, seed, gestures=GESTURES):
    """The rows, and each gesture's name with its first and last row, from 1."""
    rng = np.random.default_rng(seed)
    parts, truth = [frame(rest(100, rng), "idle")], []
    for name in rng.permutation(np.resize(gestures, count)).tolist():
        before, samples = sum(map(len, parts)), gesture(name, rng)
        parts += [frame(samples, name), frame(rest(rng.integers(70, 140), rng), "idle")]
        truth.append((name, before + 1, before + len(samples)))
    return pd.concat(parts, ignore_index=True), truth


def write_takes(folder, count, seed, gestures=GESTURES):
    """A file for each gesture, with a blank line after each take. Their lengths differ, mostly under a window."""
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    for name in gestures:
        takes = (np.vstack([gesture(name, rng), rest(rng.integers(1, 14), rng)]) for _ in range(count))
        texts = (pd.DataFrame(take).round(3).to_csv(index=False, header=False) for take in takes)
        (folder / f"{name}.csv").write_text("x,y,z\n" + "\n".join(texts) + "\n")


def assert_one_event_each(events, truth):
    """`events` are pairs of a name and the row at which it was given."""
    assert [name for name, _ in events] == [name for name, _, _ in truth]
    assert all(first <= row <= last + WINDOW for (_, row), (_, first, last) in zip(events, truth, strict=True))
