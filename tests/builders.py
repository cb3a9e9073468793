"""Models with drawn weights, for testing what runs a model apart from what trains one."""

from dataclasses import replace

import numpy as np

from elmedge.fusion.measure import proportional_densities, solve_lambda
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.row import Row, Transform
from elmedge_runtime.model.schema import Column, Schema


def random_model(
    *,
    task="classification",
    outputs=3,
    numeric=4,
    mixed=False,
    nodes=(12, 9, 15),
    activations=("tanh",),
    fusion="choquet",
    density_sum=0.5,
    calibrated=False,
    seed=0,
):
    """`mixed` adds a squashed column with a missing flag, and two category columns."""
    rng = np.random.default_rng(seed)
    pairs = [
        (
            Column(f"x{i}", "numeric", low=10.0 * i - 6, high=10.0 * i + 6, missing=0.01),
            Transform("linear", center=10.0 * i, scale=0.5, fill=10.0 * i + 0.25),
        )
        for i in range(numeric)
    ]
    if mixed:
        squash = Transform("softsign", scale=0.02, fill=40.0, gain=4.0, offset=-2.0, flag_missing=True)
        site = Column("site", "category", ("east", "north", "NA"))
        pairs.insert(1, (site, Transform("onehot", gain=2.0, offset=-1.0)))
        pairs.append((Column("load", "numeric", low=0.0, high=900.0, missing=0.1), squash))
        pairs.append((Column("gear", "category", ("1", "2")), Transform("onehot", flag_missing=True)))
    columns, transforms = zip(*pairs, strict=True)
    regression = task == "regression"
    if regression:
        schema = Schema(task, columns, tuple(f"y{i}" for i in range(outputs)))
    else:
        schema = Schema(task, columns, ("state",), tuple(f"class {i}" for i in range(outputs)))
    front = Row.of(schema, transforms)
    d = front.n_inputs
    members = tuple(
        dense_member(
            activations[i % len(activations)],
            rng.normal(size=(d, m)) / np.sqrt(d),
            rng.normal(size=m),
            rng.normal(size=(m, outputs)) * 2 / np.sqrt(m),
            rng.normal(size=outputs) / 4,
        )
        for i, m in enumerate(nodes)
    )
    densities = proportional_densities(rng.uniform(0.5, 1, len(nodes)), 1 if regression else density_sum)
    rule = Fusion(fusion, tuple(densities.tolist()), solve_lambda(densities))
    head = Classes(tuple(rng.uniform(0.4, 1.5, len(nodes)).tolist()) if calibrated else None)
    if regression:
        head = Regression(*(tuple(unit * (i + 1) for i in range(outputs)) for unit in (100.0, 7.0)))
    return Model(schema, front, members, rule if len(nodes) > 1 else Fusion(), head)


def dense_member(activation, weights, bias, beta, intercept):
    return Member(Dense(activation, weights, bias), Linear(beta, intercept))


def with_arrays(member, **arrays):
    return member.changed(lambda part: {name: arrays[name] for name in part.arrays() if name in arrays})


def with_transforms(model, transforms, **schema):
    schema = replace(model.schema, **schema)
    return replace(model, schema=schema, front=Row.of(schema, transforms))
