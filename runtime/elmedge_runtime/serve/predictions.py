"""What a Predictor answers."""

from __future__ import annotations

from dataclasses import dataclass

from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.model.schema import Label
from elmedge_runtime.serve.explaining import Reason


@dataclass(frozen=True)
class Prediction:
    """The answer for one row. The fields of the other task are None."""

    label: Label | None
    """None also when the model abstains."""
    value: float | tuple[float, ...] | None
    """A tuple if there are several targets."""
    probabilities: dict[Label, float] | None
    warnings: tuple[str, ...]
    lower: float | tuple[float, ...] | None = None
    upper: float | tuple[float, ...] | None = None
    """Error bars, if the model was trained with a coverage."""
    because: tuple[Reason, ...] | None = None
    """The columns that moved the answer most, if the Predictor explains."""
    score: float | None = None
    """A detector's: 0 for a typical healthy row, and above 1 for an anomaly."""
    novelty: float | None = None
    """A window classifier's: how unlike its named class the window is. Above 1 is unknown, and draws a warning."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """The answers for n rows. The fields of the other task are None."""

    labels: Array | None
    """[n], with None where the model abstains."""
    values: Floats | None
    """[n], or [n, targets] if there are several."""
    probabilities: Floats | None
    """[n, classes], in the order of `Predictor.classes`."""
    warnings: list[tuple[str, ...]]
    """One tuple for each row, empty if the row is in order."""
    lower: Floats | None = None
    upper: Floats | None = None
    """Error bars shaped like the values, if the model was trained with a coverage."""
    because: list[tuple[Reason, ...]] | None = None
    """For each row, the columns that moved its answer most, if the Predictor explains."""
    scores: Floats | None = None
    """[n], a detector's."""
    novelty: Floats | None = None
    """[n], a window classifier's. Above 1 is unknown."""

    def __len__(self) -> int:
        return len(self.warnings)


def outputs_of(predictions: Predictions) -> Floats:
    """The probabilities, the values or the scores, as [n, k] for any task."""
    fields = (predictions.probabilities, predictions.values, predictions.scores)
    numbers = next(field for field in fields if field is not None)
    return numbers[:, None] if numbers.ndim == 1 else numbers
