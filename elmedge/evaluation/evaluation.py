"""One model on a table whose answers are known."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from elmedge.data.bound import Bound
from elmedge.dataset import Dataset
from elmedge.evaluation import new_scores
from elmedge.evaluation.clips import ByClip
from elmedge.evaluation.importance import Importance, importance_of, sample_size
from elmedge.evaluation.lessons import Trial
from elmedge.evaluation.scores import Questions, Reservoir, Scores
from elmedge.evaluation.signals import Contributions, contributions
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.model.embedding import UNKNOWN_ABOVE
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.serve.predictions import outputs_of
from elmedge_runtime.serve.stuck import StuckWatch


@dataclass
class Evaluation:
    scores: Scores
    variants: dict[str, Scores] = field(default_factory=dict)
    """The scores of other models on the same rows."""
    rows_without_target: int = 0
    rows_with_warnings: int = 0
    importance: Importance | None = None
    contributions: Contributions | None = None
    answers: int = 0
    """How many the model gave. A clip may have several, and is scored as one."""
    unknown: int | None = None
    """How many of them the unknown guard warned of, if the model has one."""

    def summary(self) -> dict[str, Any]:
        counts = {"rows_without_target": self.rows_without_target, "rows_with_warnings": self.rows_with_warnings}
        if self.unknown is not None:
            counts["unknown"] = self.unknown
        ranked = self.importance and {
            "metric": self.importance.metric,
            "rows": self.importance.rows,
            "columns": [{"column": name, "importance": value} for name, value in self.importance.columns],
        }
        return {"rows": self.scores.rows, **counts, **self.scores.summary(), "importance": ranked}


def evaluate(
    predictor: Predictor,
    table: Bound,
    variants: Mapping[str, Model],
    questions: Questions,
    device: Model | None = None,
    trial: Trial | None = None,
) -> Evaluation:
    """Score the predictor, or what a `device` computes in its place, and any variants of its model, in one pass.

    The lessons of a `trial` are left out.
    """
    schema, about = predictor.schema, predictor.description
    match about.training.get("validation"):
        case {"watched": {"class": label}} if questions.positive is None and label in schema.classes:
            questions = replace(questions, positive=label)
    questions, sample = replace(questions, head=about.head), Reservoir(sample_size(schema))
    result = Evaluation(new_scores(schema, questions), {name: new_scores(schema, questions) for name in variants})
    watch = StuckWatch(schema)
    gathered, of_variants = ByClip(result.scores), {name: ByClip(scores) for name, scores in result.variants.items()}
    first = 0
    for rows, unseen in table.pieces():
        if trial:
            scored, first = trial.scored(rows, first), first + len(rows)
            rows, unseen = rows.take(scored), unseen[scored]
            if not len(rows):
                continue
        answers = watch(rows.features, predictor.run_features(rows.features))
        gathered.add(rows, device(rows.features) if device else outputs_of(answers))
        result.rows_with_warnings += int((unseen | [bool(doubts) for doubts in answers.warnings]).sum())
        if answers.novelty is not None:
            result.unknown = (result.unknown or 0) + int((answers.novelty > UNKNOWN_ABOVE).sum())
        for name, model in variants.items():
            of_variants[name].add(rows, model(rows.features))
        result.answers += len(rows)
        sample.add(rows.features, rows.targets)
    for scores in (gathered, *of_variants.values()):
        scores.finish()
    result.rows_without_target = table.rows_without_target
    features, targets = sample.arrays()
    sampled = Dataset(rows.schema, features, targets)
    if not trial:
        result.importance = importance_of(predictor, sampled, questions)
    if variants and predictor.model and schema.window and schema.task != "anomaly":
        result.contributions = contributions(predictor.model, sampled, questions)
    return result


def at_each_precision(model: Model) -> dict[str, Model]:
    """The model as each kind of export would store it, but for float16 if its weights are too large for that."""
    variants = {}
    for precision in get_args(Precision):
        with suppress(DataError):
            variants[precision] = round_weights(model, precision)
    return variants
