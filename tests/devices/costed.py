"""Models that between them reach every term of the cost estimates, and the figures that a Cortex-M4F gives for them."""

import re
from dataclasses import replace

import numpy as np

from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from tests.anomaly.machines import detector, mixed_detector, readings, vibrations
from tests.builders import random_model, with_arrays
from tests.c.cases import CASES, mixed_model, with_sparse_nodes
from tests.devices.cortex_m import exported_subject
from tests.rules.builders import with_rules
from tests.signals.models import window_model
from tests.test_kinds import MODELS


def firing(model):
    """Every ReLU is above zero on every row, which is the most work that a row can be."""
    return replace(model, members=tuple(with_arrays(m, bias=np.abs(m.layer.bias) + 9) for m in model.members))


def relu(**shape):
    return firing(random_model(activations=("relu",), **shape))


def alone(model, index):
    single = random_model(nodes=(1,))
    return replace(model, members=(model.members[index],), fusion=single.fusion, head=single.head)


COSTED = {
    "small": lambda: relu(numeric=8, outputs=3, nodes=(32,)),
    "double-out": lambda: firing(CASES["double-out"]),
    "26-classes": lambda: relu(numeric=16, outputs=26, nodes=(160,)),
    "few-nodes": lambda: relu(numeric=16, outputs=26, nodes=(20,)),
    "40-classes": lambda: relu(numeric=9, outputs=40, nodes=(24, 24)),
    "wide": lambda: relu(numeric=57, outputs=2, nodes=(64,)),
    "sparse": lambda: with_sparse_nodes(relu(numeric=36, outputs=6, nodes=(200,)), 0.7),
    "tanh": lambda: random_model(numeric=8, outputs=1, task="regression", nodes=(100,)),
    "mixed": lambda: firing(mixed_model(calibrated=True)),
    "vote": lambda: random_model(fusion="vote", outputs=10, nodes=(8,) * 5),
    "forty-members": lambda: CASES["forty-members"],
    "doubles": lambda: firing(CASES["double-in-and-out"]),
    "interval": lambda: MODELS["clip-and-interval"],
    "rules-2": lambda: with_rules(random_model(numeric=40, outputs=2, nodes=(1,)), (4,), tables=60),
    "rules-6": lambda: with_rules(random_model(numeric=20, outputs=6, nodes=(1,)), (3,), tables=50),
    "rules-26": lambda: with_rules(random_model(numeric=8, outputs=26, nodes=(1,)), (6,), tables=6),
    "rules-mixed": lambda: with_rules(mixed_model(nodes=(1, 1)), (3, 6), tables=20),
    "filters": lambda: alone(window_model(length=128), 0),
    "filters-1": lambda: alone(window_model(channels=1, length=100), 0),
    "filters-10": lambda: alone(window_model(channels=10, length=30), 0),
    "spectrum": lambda: alone(window_model(length=128), 1),
    "intervals": lambda: alone(window_model(length=128), 2),
    "window": lambda: window_model(channels=10),
}
DETECTORS = {
    "rows": mixed_detector,
    "many-columns": lambda: detector(readings(600, 0, 30)),
    "windows": lambda: detector(vibrations(60, 0), max_size=30_000),
}


def estimated_and_measured(model, folder, precision=None, arithmetic=None):
    """Each is (flash, instructions). Flash has all that a firmware may call, but for the self-test and the guard."""
    lowered = lower_for_c(model, precision, arithmetic)
    code = write_source(lowered, "pump", "pump.h")
    (folder / "pump.h").write_text(code.header)
    (folder / "pump.c").write_text(code.source)
    subject = exported_subject(folder / "pump.c")
    rows = model.synthetic(16, seed=1)[:16].astype(lowered.front.input_type)
    rows[0, [column.kind == "numeric" for column in model.schema.columns]] = np.nan  # Every flag is set.
    run = subject.run(rows.reshape(len(rows), -1), model.schema.n_outputs, lowered.head.output_type)
    called = set(re.findall(r"\b(pump_\w+)\(", code.header)) - {"pump_self_test", "pump_check", "pump_predict_fixed"}
    return code.cost, (
        subject.size(libraries=True, also=sorted(called - {"pump_predict"})).flash,
        run.instructions.max(),
    )
