"""A table whose answers are known, read for scoring a model."""

from collections.abc import Iterator

import numpy as np

from elmedge.data.for_model import ModelTable
from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import as_codes, category_of, map_texts
from elmedge.dataset import Dataset
from elmedge_runtime import DataError
from elmedge_runtime.arrays import Bools, Floats
from elmedge_runtime.model.schema import listed

_MOST_OUTPUTS_AT_ONCE = 1 << 20


class LabelledTable(ModelTable):
    """Also tells a category that training never saw from a missing one. Features have NaN for both."""

    _unseen_rows: Bools

    @property
    def rows_without_target(self) -> int:
        return self._unlabelled

    def pieces(self) -> Iterator[tuple[Dataset, Bools]]:
        """The rows that have a target, and which of them have an unseen category. There must be some."""
        most, empty = max(1, _MOST_OUTPUTS_AT_ONCE // self.schema.n_outputs), True
        for rows in self.datasets():
            empty = False
            for start in range(0, len(rows), most):
                piece = slice(start, start + most)
                yield rows.take(piece), self._unseen_rows[piece]
        if empty:
            raise DataError(
                f"{self.table.name} has no rows with a value in {listed(self.schema.targets)}, so there is nothing "
                "to score. For rows whose answers are not known, use `elmedge predict`."
            )

    def _features(self, block: Block) -> Floats:
        features = super()._features(block)
        self._unseen_rows = np.zeros(len(block), bool)
        for column, at, codes in zip(
            self.schema.columns, self._positions[block.origin.position], features.T, strict=True
        ):
            if column.kind == "category":
                cells = as_codes(block.cells.column(at))
                given = map_texts(cells, lambda text: category_of(text, self._markers) is not None, bool)
                self._unseen_rows |= given & np.isnan(codes)
        return features
