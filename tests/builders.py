"""Models with drawn weights, for testing what runs a model apart from what trains one."""

import numpy as np

from elmedge.fusion.measure import proportional_densities, solve_lambda
from elmedge_runtime.model.model import Fusion, Member, Model, Transform, count_inputs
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
            Column(f"x{i}", "numeric", low=10.0 * i - 6, high=10.0 * i + 6),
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
    d = count_inputs(schema, transforms)
    members = tuple(
        Member(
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
    return Model(
        schema,
        transforms,
        members,
        rule if len(nodes) > 1 else Fusion("none", (1.0,)),
        temperatures=tuple(rng.uniform(0.4, 1.5, len(nodes)).tolist()) if calibrated else None,
        target_center=tuple(100.0 * (i + 1) for i in range(outputs)) if regression else (),
        target_scale=tuple(7.0 * (i + 1) for i in range(outputs)) if regression else (),
    )
