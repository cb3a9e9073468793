"""Scoring a model, and comparing methods."""

from elmedge.evaluation.anomalies import AnomalyScores
from elmedge.evaluation.classes import ClassScores
from elmedge.evaluation.regression import RegressionScores
from elmedge.evaluation.scores import Questions, Scores
from elmedge_runtime.model.schema import Schema

_SCORES: dict[str, type[Scores]] = {
    "classification": ClassScores,
    "regression": RegressionScores,
    "anomaly": AnomalyScores,
}


def new_scores(schema: Schema, questions: Questions | None = None) -> Scores:
    scores = _SCORES[schema.task](schema, questions or Questions())
    scores.noun = schema.noun
    return scores
