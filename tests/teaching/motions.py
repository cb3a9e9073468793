"""Made-up motions and a made-up table, with classifiers that are trained on some of their classes."""

from functools import cache

import numpy as np

from elmedge import ELMEnsembleClassifier, ELMWindowClassifier

TRAINED = ("circle", "shake", "wave")


def motions(name, count, seed, grip=0.0):
    """Windows [count, 2, 48]. `grip` turns the axes, in radians, as another person's hand would."""
    rng, time = np.random.default_rng([seed, *name.encode()]), np.arange(48)
    turns = rng.uniform(0.9, 1.1, (count, 1)) * time * 0.3 + rng.uniform(0, 2 * np.pi, (count, 1))
    axes = {
        "circle": (np.sin(turns), np.cos(turns)),
        "shake": (np.sin(4 * turns), 0 * turns),
        "wave": (np.sin(turns), 0.3 * np.sin(turns)),
        "tap": (0 * turns, 3 * np.cos(turns / 2) ** 20),
        "twist": (0.5 * np.sin(2 * turns), np.sin(2 * turns + 1)),
    }[name]
    turn = np.array([[np.cos(grip), -np.sin(grip)], [np.sin(grip), np.cos(grip)]])
    return turn @ np.stack(axes, axis=1) * rng.uniform(0.8, 1.2, (count, 1, 1)) + rng.normal(0, 0.1, (count, 2, 48))


def blobs(name, count, seed, grip=0.0):
    """Rows [count, 6] around a center that the name settles. `grip` turns it about the origin."""
    center = 2 * np.random.default_rng(list(name.encode())).normal(size=6)
    center = np.cos(grip) * center + np.sin(grip) * np.roll(center, 1)
    return center + np.random.default_rng([seed, *name.encode()]).normal(0, 0.5, (count, 6))


def labelled(make, names, count, seed, grip=0.0):
    return np.concatenate([make(name, count, seed, grip) for name in names]), np.repeat(names, count)


@cache
def classifier(make, **settings):
    estimator = ELMWindowClassifier if make is motions else ELMEnsembleClassifier
    return estimator(**settings).fit(*labelled(make, TRAINED, 60, 0))
