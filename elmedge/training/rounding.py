"""The last step: the model at its own precision, arranged so that int8 loses little."""

from dataclasses import replace
from typing import cast

import numpy as np

from elmedge_exporters.rounding import round_weights
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model


def round_model(model: Model) -> Model:
    # Scaling a float16 layer would round it a second time.
    members = model.members if model.precision == "float16" else tuple(map(_balanced, model.members))
    return round_weights(replace(model, members=members), model.precision)


def _balanced(member: Member) -> Member:
    """The same function with every row of β peaking equally, where the layer can take the factors, as ReLU can.

    No node's β is then lost beside a larger one, which halves what int8 moves the outputs by.
    """
    readout = cast(Linear, member.readout)
    peaks = np.abs(readout.beta).max(axis=1)
    factors = np.maximum(peaks / max(peaks.mean(), 1e-30), 1e-3)
    layer = member.layer.scaled(factors)
    return member if layer is None else Member(layer, replace(readout, beta=readout.beta / factors[:, None]))
