"""A detector's scores, on rows whose label says whether they are normal, or that are all taken to be."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from elmedge.data.bound import Bound
from elmedge.dataset import Dataset
from elmedge.evaluation.scores import METRICS, Questions, Scores, share
from elmedge.events.bounds import upper_bound
from elmedge.training.detector_trial import FaultTrial, stretches_of
from elmedge_runtime import Predictor
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD, Anomalies
from elmedge_runtime.model.schema import Schema, find_name, listed
from elmedge_runtime.serve.predictions import outputs_of


def with_truth(schema: Schema, target: str, normal: str) -> Schema:
    """A detector's schema, for reading labelled rows. The normal label is class 0, and any other is a fault."""
    if find_name(target, schema.names) is not None:
        raise DataError(f"The model reads {target!r} as a sensor, so it cannot be the label. Train with --ignore.")
    return replace(schema, targets=(target,), classes=(normal,))


def healthy_and_faults(labelled: Dataset, normal: str) -> tuple[Dataset, Dataset]:
    """Classified rows as a detector's training rows, and its faults. Rows with no target are all healthy."""
    schema, faulty = labelled.schema, np.zeros(len(labelled), bool)
    if schema.task != "anomaly":
        if (code := schema.class_vocabulary.code(normal)) is None:
            raise DataError(
                f"No row has {normal!r} in {schema.targets[0]!r}, whose values are {listed(schema.classes)}. "
                "Give the healthy one to --normal."
            )
        faulty = labelled.targets != code
    rows = replace(
        labelled, schema=replace(schema, task="anomaly", targets=(), classes=()), targets=faulty.astype(np.int64)
    )
    return rows.take(~faulty), rows.take(faulty)


def try_faults(predictor: Predictor, data: Bound, faults: int) -> dict[str, Any]:
    """The fact `sensitivity`, from made-up faults, if this is a detector and the data has no real ones."""
    if predictor.schema.task != "anomaly" or faults:
        return {}
    stretches = stretches_of(rows.features for rows, _ in data.pieces())
    trial = FaultTrial(predictor.schema, lambda features: outputs_of(predictor.run_features(features)), stretches)
    return {"sensitivity": trial.sensitivity()}


class AnomalyScores(Scores):
    """Ranks need every score, so this alone grows with the rows, by five bytes for each."""

    metric = METRICS["roc_auc"]

    def __init__(self, schema: Schema, questions: Questions) -> None:
        self.rows = 0
        self.separate_share = min(1.0, schema.window.stride / schema.window.length) if schema.window else 1.0
        """Overlapping windows tell no more than those that would tile the log."""
        self.asked = questions.head.false_alarms if isinstance(questions.head, Anomalies) else None
        self._parts: list[tuple[Floats, Bools]] = []

    def add(self, rows: Dataset, outputs: Floats) -> None:
        self.rows += len(rows)
        self._parts.append((outputs[:, 0].astype(np.float32), rows.targets.reshape(len(rows), -1).sum(axis=1) > 0))

    def along_rows(self) -> tuple[Floats, Bools]:
        """Each row's score [n], and whether it is a fault."""
        scores, faulty = map(np.concatenate, zip(*self._parts, strict=True))
        return scores, faulty

    def figures(self, units: Floats) -> dict[str, float | None]:
        scores, faulty = self.along_rows()
        alarms, both = scores > THRESHOLD, faulty.any() and not faulty.all()
        return {
            "roc_auc": float(roc_auc_score(faulty, scores)) if both else None,
            "average_precision": float(average_precision_score(faulty, scores)) if both else None,
            "recall": share(alarms[faulty].sum(), faulty.sum()),
            "false_alarm_rate": share(alarms[~faulty].sum(), (~faulty).sum()),
        }

    def summary(self) -> dict[str, Any]:
        scores, faulty = self.along_rows()
        alarms = scores > THRESHOLD
        counts = {
            "faults": faulty,
            "faults_caught": alarms & faulty,
            "normal": ~faulty,
            "false_alarms": alarms & ~faulty,
        }
        false, normal = (self.separate_share * counts[key].sum() for key in ("false_alarms", "normal"))
        return {
            **self.figures(np.ones(1)),
            "false_alarm_rate_bound": min(1.0, upper_bound(false) / normal) if normal else None,
            "threshold": THRESHOLD,
            **{key: int(histogram.sum()) for key, histogram in counts.items()},
        }
