"""Rules members with drawn cuts and weights."""

from dataclasses import replace

import numpy as np

from elmedge_runtime.model.model import Member
from elmedge_runtime.model.rules import Lookup, Rules, Source


def with_rules(model, depths, tables=7, seed=0):
    """The model with its first members replaced by rules of these depths. Cuts are values that rows can take."""
    rng, outputs = np.random.default_rng(seed), model.schema.n_outputs
    sources = []
    for i, column in enumerate(model.schema.columns):
        if column.categories:
            sources.append(Source(i, ranks=tuple(rng.permutation(len(column.categories)) - 1.0)))
        else:
            sources += [Source(i, -(2.0**100)), Source(i, 2.0**100)]
    rows = np.nan_to_num(model.synthetic(40, seed=99))
    values = np.array([source(rows[:, source.column]) for source in sources])
    members = list(model.members)
    for i, depth in enumerate(depths):
        picks = rng.integers(len(sources), size=(tables, depth))
        layer = Rules(tuple(sources), picks, values[picks, rng.integers(len(rows), size=picks.shape)])
        beta = rng.normal(size=(len(layer), outputs)) / 2
        if len(model.schema.classes) == 2:
            beta[:, 0] = 0
        members[i] = Member(layer, Lookup(beta, rng.normal(size=outputs) / 4))
    return replace(model, members=tuple(members))
