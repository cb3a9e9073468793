"""Models that between them reach every part of the C template, for the host and for the emulated boards."""

from dataclasses import replace

import numpy as np

from elmedge_runtime.model.row import Transform
from elmedge_runtime.model.schema import Column
from tests.builders import random_model, with_arrays, with_transforms
from tests.rules.builders import with_rules
from tests.signals.models import window_model

EVERY_ACTIVATION = ("tanh", "sigmoid", "relu")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Wundef"]


def mixed_model(**settings):
    """Members that end within the first block of nodes, at the end of a block, and within a later one."""
    return random_model(**{"mixed": True, "nodes": (13, 32, 45), "activations": EVERY_ACTIVATION, **settings})


def with_timestamp(model):
    """The first column becomes 1.7e9 ± 10, which float cannot resolve."""
    column = Column("epoch", "numeric", low=1.7e9 - 10, high=1.7e9 + 10)
    transform = Transform("linear", center=1.7e9, scale=0.2, fill=1.7e9)
    return with_transforms(model, (transform, *model.front.transforms[1:]), columns=(column, *model.schema.columns[1:]))


def with_distant_target(model):
    return replace(model, head=replace(model.head, center=(1.7e9, *model.head.center[1:])))


def with_sparse_nodes(model, share=0.5):
    """About this share of the nodes keep only a few of their weights, or none."""
    rng, members = np.random.default_rng(0), []
    for member in model.members:
        d, m = member.layer.weights.shape
        kept = (rng.random((d, m)) < 2 / d) | (rng.random(m) >= share)
        members.append(with_arrays(member, weights=member.layer.weights * kept))
    return replace(model, members=tuple(members))


CASES = {
    "sparse": with_sparse_nodes(mixed_model(numeric=20)),
    "all-sparse-int8": replace(
        with_sparse_nodes(random_model(numeric=300, activations=("relu",)), 1), precision="int8"
    ),
    "rules-alone": with_rules(random_model(outputs=2, nodes=(1,)), depths=(4,)),
    "many-classes": random_model(outputs=31, activations=("relu", "tanh"), nodes=(20, 7)),
    "choquet": mixed_model(calibrated=True),
    "choquet-int8": replace(mixed_model(calibrated=True, density_sum=1.6), precision="int8"),
    "choquet-float16": replace(mixed_model(calibrated=True), precision="float16"),
    "lambda-zero": mixed_model(density_sum=1),
    "vote": mixed_model(fusion="vote", outputs=5),
    "mean-int8": replace(mixed_model(fusion="mean", outputs=2), precision="int8"),
    "twelve-lanes-int8": replace(mixed_model(nodes=(23, 12)), precision="int8"),
    "one-node": random_model(numeric=1, nodes=(1,), outputs=2),
    "forty-members": random_model(numeric=64, nodes=(3,) * 40, outputs=26),
    "regression": mixed_model(task="regression", outputs=1),
    "regression-int8": replace(mixed_model(task="regression", outputs=2), precision="int8"),
    "double-in": with_timestamp(mixed_model()),
    "double-out": with_distant_target(mixed_model(task="regression", outputs=2)),
    "double-in-and-out": with_timestamp(with_distant_target(mixed_model(task="regression", outputs=2))),
}
INTEGER_CASES = {
    **{name: CASES[name] for name in ("sparse", "all-sparse-int8", "vote", "one-node", "forty-members")},
    **{name: CASES[name] for name in ("choquet-int8", "double-in-and-out")},
    "rules": with_rules(mixed_model(calibrated=True), depths=(3, 5)),
    "window": window_model(),
    "long-window": window_model(channels=2, length=530),
    "window-amounts": window_model(channels=1, length=64, task="regression"),
}
