"""From typed rows to a model. A detector has no target to solve for, so it has a line of steps of its own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from elmedge.dataset import Dataset, Stream
from elmedge.recipe import Progress, Recipe, no_progress
from elmedge.training import detector, detector_update, fit, update
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema

__all__ = ["fit_model", "fit_stream", "update_model"]


class _Line(NamedTuple):
    fit_model: Callable[[Dataset, Recipe, Progress], Model]
    fit_stream: Callable[[Stream, Recipe, Progress, bool], Model]
    update_model: Callable[[Model, Iterable[Dataset], float], update.Update]


_WITH_TARGETS = _Line(fit.fit_model, fit.fit_stream, update.update_model)
_LINES = {
    "classification": _WITH_TARGETS,
    "regression": _WITH_TARGETS,
    "anomaly": _Line(detector.fit_model, detector.fit_stream, detector_update.update_model),
}
# The settings that only one task takes.
_OWN_SETTINGS = {
    "classification": ("positive", "min_recall"),
    "regression": ("coverage", "clip"),
    "anomaly": ("false_alarms", "all_healthy"),
}


def fit_model(data: Dataset, recipe: Recipe, progress: Progress = no_progress) -> Model:
    """Raises DataError if the rows, or the recipe for these rows, cannot give a model."""
    return _line(data.schema, recipe).fit_model(data, recipe, progress)


def fit_stream(stream: Stream, recipe: Recipe, progress: Progress = no_progress, weighted: bool = False) -> Model:
    """The same for rows that are never held at once. `weighted` says that they have weights of their own."""
    return _line(stream.sample.schema, recipe).fit_stream(stream, recipe, progress, weighted)


def update_model(model: Model, blocks: Iterable[Dataset], forget: float = 1.0) -> update.Update:
    """Learn from more rows. Old rows count `forget` times."""
    if not 0 < forget <= 1:
        raise DataError(f"forget must be above 0 and at most 1, where 1 forgets nothing, not {forget!r}.")
    return _LINES[model.schema.task].update_model(model, blocks, forget)


def _line(schema: Schema, recipe: Recipe) -> _Line:
    for task, names in _OWN_SETTINGS.items():
        for name in names if task != schema.task else ():
            if getattr(recipe, name) is not getattr(Recipe, name):
                flag = name.replace("_", "-")
                raise DataError(f"--{flag} is for --task {task}, and this is {schema.task}. Leave it out.")
    return _LINES[schema.task]
