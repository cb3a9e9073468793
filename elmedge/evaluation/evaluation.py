"""One model on a table whose answers are known."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from elmedge.data.labelled import LabelledTable
from elmedge.evaluation import new_scores
from elmedge.evaluation.scores import Scores
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.serve.predictor import outputs_of


@dataclass
class Evaluation:
    scores: Scores
    variants: dict[str, Scores] = field(default_factory=dict)
    """The scores of other models on the same rows."""
    rows_without_target: int = 0
    rows_with_warnings: int = 0

    def summary(self) -> dict[str, Any]:
        counts = {"rows_without_target": self.rows_without_target, "rows_with_warnings": self.rows_with_warnings}
        return {"rows": self.scores.rows, **counts, **self.scores.summary()}


def evaluate(predictor: Predictor, table: LabelledTable, variants: Mapping[str, Model]) -> Evaluation:
    """Score the predictor, and any variants of its model, in one pass."""
    result = Evaluation(new_scores(predictor.schema), {name: new_scores(predictor.schema) for name in variants})
    for rows, unseen in table.pieces():
        answers = predictor.run_features(rows.features)
        result.scores.add(rows, outputs_of(answers))
        result.rows_with_warnings += int((unseen | [bool(doubts) for doubts in answers.warnings]).sum())
        for name, model in variants.items():
            result.variants[name].add(rows, model(rows.features))
    result.rows_without_target = table.rows_without_target
    return result


def at_each_precision(model: Model) -> dict[str, Model]:
    """The model as each kind of export would store it, but for float16 if its weights are too large for that."""
    variants = {}
    for precision in get_args(Precision):
        with suppress(DataError):
            variants[precision] = round_weights(model, precision)
    return variants
