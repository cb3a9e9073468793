"""Models that between them reach every part of the C template, for the host and for the emulated boards."""

from dataclasses import replace

from elmedge_runtime.model.row import Transform
from elmedge_runtime.model.schema import Column
from tests.builders import random_model, with_transforms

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


CASES = {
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
