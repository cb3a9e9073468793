"""Teaching an updatable detector more healthy rows, exactly as its C export would learn them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.training.facts import score_facts
from elmedge.training.fingerprints import HASHES, Fingerprint
from elmedge.training.ranges import widened
from elmedge.training.update import Update
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.learning import Learner
from elmedge_runtime.model.model import Model

_METRIC = "false_alarm_rate"


def update_model(model: Model, blocks: Iterable[Dataset], forget: float) -> Update:
    learner, columns = Learner(model), model.schema.columns
    learner.forget(forget)
    lots = model.state.get("lots", np.empty(0))
    fingerprint = Fingerprint(np.resize(lots, (lots.size // HASHES, HASHES)))
    offered, rows, alarms = 0, 0, np.zeros(1 + len(model.members))
    for block in blocks:
        if block.weights is not None:
            raise DataError("An anomaly detector counts every row once. Leave out the sample weights.")
        fingerprint.add(block)
        learned = learner.learn(block.features)
        offered, rows, columns = offered + len(block), rows + len(learned), widened(columns, learned)
        scores = model.scores(learned)
        alarms += (np.concatenate([model.fusion(scores)[None], scores]) > THRESHOLD).sum(axis=(1, 2))
    unusable = "a missing value, an unknown category, or a value over 10,000 deviations away"
    if not rows:
        why = f" Each of the {offered:,} has {unusable}." * bool(offered)
        raise DataError(f"There are no rows to learn from, so the model is as it was.{why}")
    score, *member_scores = (alarms / rows).tolist()
    facts = {"rows": model.training.get("rows", 0) + rows, "update": {**score_facts(_METRIC, score), "rows": rows}}
    updated = replace(
        learner.model(), schema=replace(model.schema, columns=columns), training={**model.training, **facts}
    )
    warnings = (f"Did not learn {offered - rows:,} of the {offered:,} rows, for {unusable}.",) * (rows < offered)
    warnings += (
        "The model has already learned these rows, or many of them. They now count twice.",
    ) * fingerprint.repeats
    return Update(
        replace(updated, state={**updated.state, "lots": fingerprint.lots}),
        rows,
        _METRIC,
        score,
        tuple(member_scores),
        (),
        warnings,
    )
