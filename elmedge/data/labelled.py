"""A table whose answers are known, read for scoring a model."""

from collections.abc import Iterator

import numpy as np

from elmedge.data.for_model import ModelTable
from elmedge.dataset import Dataset
from elmedge_runtime import DataError
from elmedge_runtime.arrays import Bools
from elmedge_runtime.model.schema import listed

_MOST_OUTPUTS_AT_ONCE = 1 << 20


class LabelledTable(ModelTable):
    def pieces(self) -> Iterator[tuple[Dataset, Bools]]:
        """The rows that have a target, and which of them have an unseen category. There must be some."""
        most, empty = max(1, _MOST_OUTPUTS_AT_ONCE // self.schema.n_outputs), True
        for rows, unseen in self._labelled(most_rows=most):
            empty = False
            yield rows, np.isin(np.arange(len(rows)), list(unseen))
        if empty:
            raise DataError(
                f"{self.table.name} has no rows with a value in {listed(self.schema.targets)}, so there is nothing "
                "to score. For rows whose answers are not known, use `elmedge predict`."
            )
