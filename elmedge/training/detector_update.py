"""Teaching an updatable detector more healthy rows, exactly as its C export would learn them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.ranges import widened
from elmedge.training.facts import score_facts
from elmedge.training.fingerprints import HASHES, Fingerprint
from elmedge.training.update import Update
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.learning import Learner
from elmedge_runtime.model.model import Model

_METRIC = "false_alarm_rate"
_EXPECTED_MARGIN = 2
"""Some healthy rows alarm too, so only this many times their share draws a warning."""
_UNUSABLE = "a missing value, an unknown category, or a value over 10,000 deviations away"


def update_model(model: Model, blocks: Iterable[Dataset], forget: float, all_healthy: bool) -> Update:
    learner, columns = Learner(model), model.schema.columns
    learner.forget(forget)
    lots = model.state.get("lots", np.empty(0))
    fingerprint = Fingerprint(np.resize(lots, (lots.size // HASHES, HASHES)))
    offered, usable, rows, alarms = 0, 0, 0, np.zeros(1 + len(model.members))
    for block in blocks:
        if block.weights is not None:
            raise DataError("An anomaly detector counts every row once. Leave out the sample weights.")
        fingerprint.add(block)
        features = block.features[learner.usable(block.features)]
        learned = features[learner.learn(features, all_healthy)]
        offered, usable, rows = offered + len(block), usable + len(features), rows + len(learned)
        columns, scores = widened(columns, learned), model.scores(features)
        alarms += (np.concatenate([model.fusion(scores)[None], scores]) > THRESHOLD).sum(axis=(1, 2))
    if not usable:
        why = f" Each of the {offered:,} has {_UNUSABLE}." if offered else ""
        raise DataError(f"There are no rows to learn from, so the model is as it was.{why}")
    score, *member_scores = (alarms / usable).tolist()
    facts = {"rows": model.training.get("rows", 0) + rows, "update": {**score_facts(_METRIC, score), "rows": usable}}
    updated = learner.model()
    updated = replace(
        updated,
        schema=replace(model.schema, columns=columns),
        training={**model.training, **facts},
        state={**updated.state, "lots": fingerprint.lots},
    )
    warnings, noun = [], model.schema.noun
    if usable < offered:
        warnings.append(f"Did not learn {offered - usable:,} of the {offered:,} {noun}s, for {_UNUSABLE}.")
    if usable - rows > _EXPECTED_MARGIN * learner.false_alarms * usable:
        warnings.append(
            f"{usable - rows:,} of {usable:,} {noun}s alarmed, so they were set aside and not learned. "
            "If they are healthy, give --all-healthy (in Python, all_healthy=True)."
        )
    if fingerprint.repeats:
        warnings.append("The model has already learned these rows, or many of them. They now count twice.")
    return Update(updated, usable, _METRIC, score, tuple(member_scores), (), tuple(warnings), set_aside=usable - rows)
