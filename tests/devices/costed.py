"""Models that between them reach every term of the cost estimates, and the figures that a Cortex-M4F gives for them."""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from elmedge_exporters.c.cost import Memory
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from tests.anomaly.machines import detector, mixed_detector, readings, vibrations
from tests.builders import random_model, with_arrays
from tests.c.cases import CASES, mixed_model, with_sparse_nodes
from tests.devices.cortex_m import Subject, exported_subject
from tests.rules.builders import with_rules
from tests.signals.models import forecaster, window_model
from tests.teaching.motions import blobs, classifier, motions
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
    "filters-long": lambda: alone(window_model(channels=1, length=600), 0),
    "filters-long-2": lambda: alone(window_model(channels=2, length=520), 0),
    "filters-means": lambda: alone(window_model(length=300, step=7), 0),
    "filters-means-long": lambda: alone(window_model(channels=1, length=900, step=2), 0),
    "intervals-long": lambda: alone(window_model(channels=1, length=500), 2),
    "spectrum": lambda: alone(window_model(length=128), 1),
    "intervals": lambda: alone(window_model(length=128), 2),
    "latest": forecaster,
    "window": lambda: window_model(channels=10),
}
ALSO_INT16 = ("filters", "filters-long", "intervals", "window")
TRAINED = {
    "guarded": lambda: classifier(motions).model_,
    "teachable-windows": lambda: classifier(motions, teachable=2).model_,
    "teachable-rows": lambda: classifier(blobs, teachable=2).model_,
}
DETECTORS = {
    "rows": mixed_detector,
    "many-columns": lambda: detector(readings(600, 0, 30)),
    "windows": lambda: detector(vibrations(60, 0), max_size=30_000),
    "learning-windows": lambda: detector(vibrations(60, 0), max_size=30_000, updatable=True),
}


FORMS = {
    "float32": ("float32", "float"),
    "float16": ("float16", "float"),
    "int8": ("int8", "float"),
    "integer": ("int8", "integer"),
}
INT16_FORMS = {"int16": ("int8", "float", "int16"), "integer-int16": ("int8", "integer", "int16")}


def unseen_case(seed):
    """A model of a random shape, to which no constant was fitted, with the options to export it with."""
    rng = np.random.default_rng(seed)
    form = list(FORMS.values())[rng.integers(len(FORMS))]
    numeric, outputs, members = (int(rng.integers(*ends)) for ends in ((3, 60), (2, 20), (1, 5)))
    if seed % 3 == 0:
        return relu(numeric=numeric, outputs=outputs, nodes=tuple(rng.integers(24, 200, members).tolist())), form
    if seed % 3 == 1:
        depths = tuple(rng.integers(2, 7, members).tolist())
        model = random_model(numeric=numeric, outputs=outputs, nodes=(1,) * members)
        return with_rules(model, depths, tables=int(rng.integers(15, 60))), form
    channels, length, step = (int(rng.integers(*ends)) for ends in ((1, 9), (40, 500), (1, 4)))
    return window_model(channels, length, length // 4, step=step), (*form, rng.choice([None, "int16"]))


def every_case():
    """Each model's maker, with the weights, arithmetic and input type to export it with."""
    makers = {name: cache(make) for name, make in (COSTED | TRAINED).items()}
    cases = {f"{name} {form}": (makers[name], FORMS[form]) for name in COSTED for form in FORMS}
    cases |= {f"{name} {form}": (makers[name], INT16_FORMS[form]) for name in ALSO_INT16 for form in INT16_FORMS}
    cases |= {name: (makers[name], ()) for name in TRAINED}
    cases["guarded integer"] = (makers["guarded"], FORMS["integer"])
    return cases | {f"detector-{name}": (cache(make), ()) for name, make in DETECTORS.items()}


# How a firmware calls each function, with the variables of _CALLER.
_CALLS = {
    "predict": "pump_predict(WINDOW, results)",
    "predict_fixed": "pump_predict_fixed(features, scores)",
    "self_test": "SELF_TEST",
    "check": "pump_check(WINDOW, causes)",
    "interval": "pump_interval(features, results, results, results)",
    "init": "pump_init(&state)",
    "learn": "for (int i = 0; i < LEARNED_ROWS; i++) pump_learn(&state, WINDOW)",
    "score": "pump_score(&state, WINDOW, results)",
    "forget": "pump_forget(&state, 0.5f)",
    "novelty": "pump_novelty(WINDOW, answers, answers + 63)",
    "teach": "for (int i = 0; i < 8; i++) pump_teach(&state, WINDOW, PUMP_N_CLASSES)",
    "classify": "pump_classify(&state, WINDOW, answers)",
    "classify_novelty": "pump_classify_novelty(&state, WINDOW, answers, answers + 63)",
    "push_classify": "for (int i = 0; i < STREAMED; i++) pump_push_classify(&state, &stream, features, answers)",
    "push_teach": "for (int i = 0; i < STREAMED; i++) pump_push_teach(&state, &stream, features, 0)",
    "lessons": "pump_lessons(&state, 0)",
    "forget_class": "pump_forget_class(&state, PUMP_N_CLASSES)",
    "add_sample": "for (int i = 0; i < STREAMED; i++) pump_add_sample(&stream, features)",
    "push": "for (int i = 0; i < STREAMED; i++) pump_push(&stream, features, results)",
    "push_score": "for (int i = 0; i < STREAMED; i++) pump_push_score(&state, &stream, features, results)",
    "listen": "pump_listener_init(&listener); for (int i = 0; i < STREAMED; i++) pump_listen(&listener, features, 0)",
    "listen_score": "for (int i = 0; i < STREAMED; i++) pump_listen_score(&state, &listener, features, 0)",
    "store": "pump_queue_init(&queue, buffer, 4); pump_store(&queue, features)",
    "take": "pump_take(&queue, buffer)",
    "drain": "for (int i = 0; i < STREAMED; i++) { pump_store(&queue, features); pump_drain(&queue, &stream); }",
}
_CALLER = """
#include "pump.h"
#define LEARNED_ROWS 70
int32_t scores[PUMP_N_FEATURES + 1000];
float answers[64];
unsigned char causes[PUMP_N_FEATURES];
#ifdef PUMP_ERROR_STATE
pump_state state;
#endif
#ifdef PUMP_WINDOW
#define STREAMED (PUMP_WINDOW + PUMP_STRIDE)
pump_stream stream;
pump_queue queue;
FEATURE buffer[4 * PUMP_N_CHANNELS];
#else
#define STREAMED 2
#endif
#ifdef PUMP_RATE
#define WINDOW &stream
#define SELF_TEST pump_self_test(&stream)
#else
#define WINDOW features
#define SELF_TEST pump_self_test()
#endif
#ifdef PUMP_NO_EVENT
pump_listener listener;
#endif
static int call;
int subject(const FEATURE *features, RESULT *results)
{
#ifdef PUMP_RATE
    static int filled; /* on a call of its own, so that this stack is not counted */
    if ((filled = !filled)) {
        pump_stream_init(&stream);
        for (int t = 0; t < PUMP_WINDOW; t++) pump_add_sample(&stream, features + t);
        return 0;
    }
#endif
    switch (call++ / ROWS) { CASES }
    return 0;
}
"""


def write_c(model, folder, *options, **settings):
    lowered = lower_for_c(model, *options, **settings)
    code = write_source(lowered, "pump", "pump.h")
    (folder / "pump.h").write_text(code.header)
    (folder / "pump.c").write_text(code.source)
    return lowered, code


def hard_rows(lowered, count):
    """As C receives them. The first has every flag set, or every sample missing."""
    schema = lowered.reference.schema
    rows = lowered.reference.synthetic(count, seed=1)[:count]
    rows[0, [column.kind == "numeric" for column in schema.columns]] = np.nan
    return lowered.front.as_received(rows).reshape(count, -1)


def estimated_and_measured(model, folder, precision=None, arithmetic=None, input_type=None, flags=("-O2",)):
    """Each is (flash, instructions). Flash has all that a firmware may call, but for the self-test and the guard."""
    lowered, code = write_c(model, folder, precision, arithmetic, input_type)
    subject = exported_subject(folder / "pump.c", flags=flags)
    run = subject.run(hard_rows(lowered, 16), model.schema.n_outputs, lowered.head.output_type)
    called = set(re.findall(r"\b(pump_\w+)\(", code.header)) - {"pump_self_test", "pump_check", "pump_predict"}
    return code.cost[:2], (subject.size(libraries=True, also=sorted(called)).flash, run.instructions.max())


def stated_and_measured_memory(model, folder, *options, core="M4F", flags=("-O2",)):
    """Each is a Memory. The stacks are those of the functions that a firmware calls over and over, or that are deep."""
    lowered, code = write_c(model, folder, *options)
    names = [name for name in _CALLS if name in code.memory.stacks]
    rows, types = hard_rows(lowered, 2), (code.fields["sample_type"], code.fields["result_type"])
    cases = "".join(
        f"case {index}: {_CALLS[name]}; break;\n" for index, name in enumerate(["baseline", *names]) if index
    )
    # The first case measures the caller's own frame.
    text = _CALLER.replace("CASES", cases).replace("/ ROWS", f"/ {len(rows)}")
    structs = [name for name in code.memory.owned if f"}} pump_{name};" in code.header]
    text += "".join(f"char size_of_{name}[sizeof(pump_{name})];\n" for name in structs)
    (folder / "caller.c").write_text(f"#define FEATURE {types[0]}\n#define RESULT {types[1]}\n{text}")
    caller = Subject(folder / "caller.c", core, ["-O1", "-fno-shrink-wrap"])
    exported = Subject(folder / "pump.c", core, flags).object
    calls = 2 if code.fields["takes_blocks"] else 1
    given = np.tile(rows, (len(names) + 1, 1)).repeat(calls, axis=0)
    run = caller.run(given, model.schema.n_outputs, lowered.head.output_type, [exported])
    frame, *stacks = run.stacks[calls - 1 :: calls].reshape(-1, len(rows)).max(axis=1).tolist()
    owned = code.memory.owned | {name: caller.symbol_bytes(f"size_of_{name}") for name in structs}
    return code.memory, Memory({name: stack - frame for name, stack in zip(names, stacks, strict=True)}, owned)
