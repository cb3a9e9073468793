"""From typed rows to a model. A detector has no target to solve for, so it has a line of steps of its own."""

from collections.abc import Iterable

from elmedge.applicability import require_applicable
from elmedge.dataset import Dataset, OnHeld, Stream
from elmedge.ranges import with_guards
from elmedge.recipe import Progress, Recipe, no_progress
from elmedge.training import detector, detector_update, fit, update
from elmedge.validation.order import find_order
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema

__all__ = ["fit_model", "fit_stream", "update_model"]


def fit_model(data: Dataset, recipe: Recipe, progress: Progress = no_progress, on_held: OnHeld | None = None) -> Model:
    """Raises DataError if the rows, or the recipe for these rows, cannot give a model."""
    _require_applicable(data.schema, recipe, data.weights is not None)
    data = find_order(with_guards(data, len(data)), recipe.shuffled).rows
    if data.schema.task == "anomaly":
        return detector.fit_detector(data, len(data), recipe, progress)
    return fit.fit_model(data, recipe, progress, on_held)


def fit_stream(
    stream: Stream,
    recipe: Recipe,
    progress: Progress = no_progress,
    weighted: bool = False,
    on_held: OnHeld | None = None,
) -> Model:
    """The same for rows that are never held at once. `weighted` says that they have weights of their own."""
    sample = find_order(with_guards(stream.sample, stream.n_rows), recipe.shuffled).rows
    _require_applicable(sample.schema, recipe, weighted)
    if sample.schema.task == "anomaly":
        return detector.fit_detector(sample, stream.n_rows, recipe, progress)
    return fit.fit_stream(stream, sample, recipe, progress, weighted, on_held)


def update_model(
    model: Model, blocks: Iterable[Dataset], forget: float = 1.0, all_healthy: bool = False
) -> update.Update:
    """Learn from more rows. Old rows count `forget` times."""
    if not 0 < forget <= 1:
        raise DataError(f"forget must be above 0 and at most 1, where 1 forgets nothing, not {forget!r}.")
    if model.schema.task == "anomaly":
        return detector_update.update_model(model, blocks, forget, all_healthy)
    return update.update_model(model, blocks, forget)


def _require_applicable(schema: Schema, recipe: Recipe, weighted: bool) -> None:
    settings = vars(recipe) | {"sample_weight": weighted}
    require_applicable(settings, schema.task, bool(schema.window), recipe.spelling)
