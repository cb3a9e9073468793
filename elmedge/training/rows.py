"""Getting a Dataset's rows ready for a solver: checks, weights, repeats and targets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from elmedge.dataset import Dataset
from elmedge.recipe import Recipe
from elmedge_runtime.arrays import Array, Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_limit
from elmedge_runtime.model.schema import listed

# With fewer distinct rows than this share, the data is discrete and new rows will be repeats too.
_MOSTLY_REPEATS = 0.25


def weights_of(data: Dataset) -> Floats:
    return np.ones(len(data)) if data.weights is None else data.weights


def state_bytes(nodes: list[int], outputs: int) -> int:
    """The size of the sums that updatable members of these sizes keep."""
    return sum(8 * (m + 1) * (m + 1 + outputs) for m in nodes)


def require_within_limits(inputs: int, outputs: int, nodes: list[int], advice: str, state: int = 0) -> None:
    excess = exceeded_limit(inputs, outputs, nodes, state)
    if excess:
        raise DataError(f"The model would have {excess}. {advice}")


def usable_rows(data: Dataset) -> Dataset:
    """The rows that have weight, or an error if nothing can be learned from them."""
    schema = data.schema
    if not len(data) or not schema.columns:
        raise DataError(f"There are no {'columns' if len(data) else 'rows'} to learn from.")
    if not weights_of(data).all():
        data = data.take(weights_of(data) > 0)
        if not len(data):
            raise DataError("Every row has a weight of zero, so there is nothing to learn from.")
    if schema.task == "classification" and len(present := np.unique(data.targets)) < 2:
        raise DataError(
            f"There is only one class to learn from, {schema.classes[present[0]]!r}. A classifier needs rows of two "
            "or more: check the target column and the weights."
        )
    if len(data) < 2:
        raise DataError("There is only 1 sample to learn from, and training needs two or more rows.")
    require_within_limits(
        data.width, schema.n_outputs, [1], "Leave out columns with many categories, or merge classes."
    )
    return data


def merge_repeats(data: Dataset) -> Dataset:
    """Identical rows as one row of their summed weight, in an order that does not depend on the input's.

    A row's twin can then not vouch for it in validation, and a weight of 2 means the same as a repeat.
    """
    if data.groups is not None or data.times is not None:
        return data
    table = np.ascontiguousarray(np.column_stack([data.features, data.targets])) + 0.0
    table[np.isnan(table)] = np.nan  # One bit pattern for all of them.
    rows = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    if len(first) < max(2, _MOSTLY_REPEATS * len(data)):
        return data.take(np.argsort(inverse, kind="stable"))
    return replace(data.take(first), weights=np.bincount(inverse, weights_of(data)).astype(float))


def class_weights(data: Dataset, recipe: Recipe) -> Floats | None:
    """The weight [k] that the recipe gives each class, if it gives any."""
    schema = data.schema
    if recipe.class_weight is None:
        return None
    if schema.task == "regression":
        raise DataError("Class weights apply to classes, and this is a regression. Weight the rows instead.")
    if not isinstance(recipe.class_weight, Mapping):
        counts = np.bincount(data.targets, data.weights, minlength=schema.n_outputs)
        even = counts.sum() / np.count_nonzero(counts)
        return np.asarray(even / np.where(counts > 0, counts, even))
    weights = np.ones(schema.n_outputs)
    codes = {label: schema.class_vocabulary.code(label) for label in recipe.class_weight}
    unknown = [label for label, code in codes.items() if code is None]
    # A class may be absent from one fold of a cross-validation, so a stray key alone is not a mistake.
    if unknown and len(codes) - len(unknown) < schema.n_outputs:
        raise DataError(f"class_weight names {listed(unknown)}, but the classes are {listed(schema.classes)}.")
    for label, code in codes.items():
        if code is not None:
            weights[code] = recipe.class_weight[label]
    return weights


def apply_class_weights(data: Dataset, weights: Floats | None) -> Dataset:
    return data if weights is None else replace(data, weights=weights_of(data) * weights[data.targets])


@dataclass(frozen=True)
class TargetCoding:
    """What members are fitted to: one-hot classes, or targets in standard deviations from their mean."""

    n_outputs: int
    center: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> Self:
        if data.schema.task == "classification":
            return cls(data.schema.n_outputs)
        center = np.average(data.targets, axis=0, weights=data.weights)
        scale = np.sqrt(np.average((data.targets - center) ** 2, axis=0, weights=data.weights))
        constant = np.ptp(data.targets, axis=0) == 0
        scale = np.where(constant, np.maximum(np.abs(center), 1.0), scale)
        if not (np.isfinite(scale).all() and scale.all()):
            raise DataError("The target's values are too large or too small to compute with. Rescale them.")
        return cls(data.schema.n_outputs, tuple(center.tolist()), tuple(scale.tolist()))

    def __call__(self, targets: Array) -> Floats:
        """Y [n, k] for a Dataset's targets."""
        if self.scale:
            standardised: Floats = (targets - self.center) / self.scale
            return standardised
        onehot = np.zeros((len(targets), self.n_outputs))
        onehot[np.arange(len(targets)), targets] = 1
        return onehot
