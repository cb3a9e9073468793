"""The last step: the model at its own precision, arranged so that int8 loses little."""

import math
from dataclasses import replace
from typing import cast

from elmedge.solvers.quantising import balancing_factors, round_with_feedback
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model

_TYPICAL_ROWS = 4_000


def round_model(model: Model, inputs: Floats) -> Model:
    """`inputs` [n, d] are the training rows'."""
    members, typical = [], inputs[:: math.ceil(len(inputs) / _TYPICAL_ROWS)]
    for member in model.members:
        if member.layer.reads_features:  # Its H is one-hot, and plain rounding loses next to nothing.
            members.append(member)
            continue
        layer, solution = member.layer, cast(Linear, member.readout).solution
        factors = balancing_factors(solution[:-1])
        # Scaling a float16 layer would round it a second time.
        if model.precision != "float16" and (scaled := layer.scaled(factors)) is not None:
            layer, solution[:-1] = scaled, solution[:-1] / factors[:, None]
        if model.precision == "int8":
            solution = round_with_feedback(solution, layer(typical))
        members.append(Member(layer, Linear.of(solution)))
    return round_weights(replace(model, members=tuple(members)), model.precision)
