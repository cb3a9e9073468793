"""Getting a Dataset's rows ready for training: checks, repeats, and a sample where they are many."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from elmedge.dataset import Dataset, Total
from elmedge.recipe import Progress
from elmedge.search.budget import require_within_limits
from elmedge.solvers.sampling import importance_sample
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError

# With fewer distinct rows than this share, the data is discrete and new rows will be repeats too.
_MOSTLY_REPEATS = 0.25


def usable_rows(data: Dataset, weights: Floats | None = None, least: int = 1) -> Dataset:
    """The rows that have weight, or an error if nothing can be learned from them."""
    schema, weights = data.schema, data.row_weights if weights is None else weights
    if not len(data) or not schema.columns:
        raise DataError(f"There are no {'columns' if len(data) else 'rows'} to learn from.")
    if not weights.any():
        raise DataError("Every row has a weight of zero, so there is nothing to learn from.")
    if np.count_nonzero(weights) < least:
        raise DataError("There is only 1 sample to learn from, and training needs two or more rows.")
    advice = "Leave out columns with many categories, or merge classes."
    require_within_limits(schema.width, schema.n_outputs, [1], advice)
    return data if weights.all() else data.take(weights > 0)


def merge_repeats(data: Dataset) -> Dataset:
    """Identical rows as one row of their summed weight, in an order that does not depend on the input's.

    A row's twin can then not vouch for it in validation, and a weight of 2 means the same as a repeat.
    """
    if data.groups is not None or data.times is not None:
        return data
    table = np.ascontiguousarray(np.column_stack([data.features.reshape(len(data), -1), data.targets])) + 0.0
    table[np.isnan(table)] = np.nan  # One bit pattern for all of them.
    rows = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    if len(first) < max(2, _MOSTLY_REPEATS * len(data)):
        return data.take(np.argsort(inverse, kind="stable"))
    return replace(data.take(first), weights=np.bincount(inverse, data.row_weights).astype(float))


def sample_of(data: Dataset, size: int, rng: np.random.Generator) -> Dataset:
    """About `size` of the rows, rare classes more densely, each weighted by how many it stands for."""
    counts = np.bincount(data.strata)
    rows, stands_for = importance_sample(np.maximum(1.0, 0.2 * counts.mean() / counts[data.strata]), size, rng)
    return replace(data.take(rows), weights=data.row_weights[rows] * stands_for)


@dataclass(frozen=True, eq=False)
class HeldStream:
    """Rows in memory, read as a Stream."""

    data: Dataset
    sample: Dataset
    progress: Progress

    @property
    def n_rows(self) -> int:
        return len(self.data)

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        self.progress(label, 0.95)
        return measure(self.data)
