"""Window models with drawn weights, for testing what runs one apart from what trains one."""

from dataclasses import replace

import numpy as np

from elmedge.nodes.windows import draw_filters, draw_on_latest, draw_on_summary, spectrum_for
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.schema import Column, Windowing
from elmedge_runtime.model.summaries import STATISTICS, Intervals
from elmedge_runtime.model.window import Channel, Window
from tests.builders import random_model


def forecaster(channels=3, length=60):
    """The direct linear path alone."""
    model, single = window_model(channels, length, task="regression"), random_model(task="regression", nodes=(1,))
    layer = draw_on_latest(model.front(model.front.seeded(range(100, 140))))
    readout = Linear.of(np.random.default_rng(0).normal(size=(len(layer) + 1, 3)))
    return replace(model, members=(Member(layer, readout),), fusion=single.fusion)


def window_model(channels=3, length=37, stride=5, task="classification", step=1, **cutting):
    """Every kind of layer, on channels of unlike scale and with large offsets."""
    rng, model = np.random.default_rng(channels), random_model(task=task, calibrated=True)
    front = Window(tuple(Channel(500.25 * i, i % 5 - 2) for i in range(channels)), length)
    ranges = [(c.center, 8 * 2.0**c.exponent) for c in front.channels]
    columns = tuple(Column(f"x{i}", "numeric", low=mid - r, high=mid + r) for i, (mid, r) in enumerate(ranges))
    schema = replace(model.schema, columns=columns, window=Windowing(length, stride, **cutting))
    inputs = front(front.seeded(range(100, 140)))
    summaries = spectrum_for(channels, length), Intervals(3, tuple(STATISTICS))
    layers = [draw_filters(inputs, 20, rng, step=step), *(draw_on_summary(s, s(inputs), 30, rng) for s in summaries)]
    readouts = (Linear.of(rng.normal(size=(len(layer) + 1, 3)) * 2 / np.sqrt(len(layer))) for layer in layers)
    return replace(model, schema=schema, front=front, members=tuple(map(Member, layers, readouts)))
