"""Exporting events: the trigger, whose reference is elmedge_runtime/model/events.py, and the listener around it."""

import numpy as np

from elmedge_exporters.emitters import FrontEmitter
from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction, in_order
from elmedge_runtime.model.events import RELEASE, SETTLED, background_classes

_TRIGGER_BYTES = {"classification": 430, "anomaly": 310}
_LISTENER_BYTES, _VARIANT_BYTES = 220, 140
_STILL_BYTES, _STILL_SAMPLE_INSTRUCTIONS = 150, 18
_STEP_INSTRUCTIONS, _CLASS_INSTRUCTIONS = 90, 28


def event_pieces(front: FrontEmitter, learns: bool) -> list[CPiece]:
    """They come after the front's stream. `learns` is for a detector that has a state, or will have."""
    model = front.model
    schema, spare = model.schema, model.teaching.spare if model.teaching else 0
    if not schema.has_events:
        return []
    trained = 2 if schema.task == "anomaly" else schema.n_outputs
    is_event = ~np.isin(np.arange(trained), background_classes(schema))
    trigger = CPiece(
        "events/trigger.c",
        {"rule": schema.events, "trained": trained, "levels": trained + spare, "settled": SETTLED, "release": RELEASE},
        [Numbers("is_event", is_event.astype(np.uint8))],
        Cost(_TRIGGER_BYTES[schema.task], _STEP_INSTRUCTIONS + _CLASS_INSTRUCTIONS * trained),
        functions=[PublicFunction("trigger_init", 8), PublicFunction("trigger_step", 32)],
        structs={"trigger": 4 * (trained + spare) + 16},
    )
    # Each way to listen: what its functions' names gain, the function that answers, and how many classes that has.
    variants = [("", "novelty" if model.novelty else "predict", trained)]
    if learns:
        variants.append(("_score", "score", trained))
    if model.teaching:
        variants.append(("_classify", "classify_novelty" if model.novelty else "classify", trained + spare))
    functions = [PublicFunction("listener_init", 64), PublicFunction("listener_restart", 64)]
    for suffix, answering, count in variants:
        functions.append(PublicFunction(f"listen{suffix}", 64 + 4 * count, answering))
        if schema.window:
            functions.append(PublicFunction(f"listen{suffix}_window", 40 + 4 * count, answering))
    listener = CPiece(
        "events/listener.c",
        {"gated": bool(schema.events.still), "variants": variants},
        cost=Cost(_LISTENER_BYTES + _VARIANT_BYTES * len(variants)),
        functions=functions,
        needs=[front.c_sensor_faults(), *([_stillness(front)] if schema.events.still else [])],
    )
    return in_order([trigger, listener, *front.c_listening()])


def _stillness(front: FrontEmitter) -> CPiece:
    swings = (np.array(front.model.schema.events.still) * front.counts_per_unit.ravel()).clip(0, 3e38)
    instructions = _STILL_SAMPLE_INSTRUCTIONS * int(np.prod(front.shape))
    return CPiece(
        "events/still.c", {}, [Numbers("still_swings", swings.astype(np.float32))], Cost(_STILL_BYTES, instructions)
    )
