"""What an updatable model remembers of its rows, and how that is kept in the model's `state`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from elmedge.solvers.sums import Sums
from elmedge.training.fingerprints import HASHES, Fingerprint
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError, ModelFileError
from elmedge_runtime.model.model import Model


@dataclass(frozen=True, eq=False)
class UpdateState:
    sums: tuple[Sums, ...]
    ridges: Floats  # [l]
    intercept: bool
    merits: Floats
    """Each member's merit on rows that it had not yet learned, [l]."""
    class_weights: Floats | None  # [k]
    weighted: bool
    """Whether rows were weighted by a column, so that an update without one deserves a warning."""
    lots: Floats
    """The fingerprints of what it has learned."""

    def arrays(self) -> Mapping[str, Floats]:
        state = {"ridges": self.ridges, "intercept": np.array([float(self.intercept)]), "merits": self.merits}
        if self.class_weights is not None:
            state["class_weights"] = self.class_weights
        if len(self.lots):
            state["lots"] = self.lots
        if self.weighted:
            state["weighted"] = np.ones(1)
        for i, sums in enumerate(self.sums):
            state |= {f"gram{i}": sums.gram, f"cross{i}": sums.cross}
        return state

    @classmethod
    def of(cls, model: Model) -> Self:
        if not model.state:
            raise DataError(
                "This model cannot be updated, because it does not keep the sums that an update adds to. "
                "Train it again with --updatable (in Python, updatable=True)."
            )

        def read(name: str, *shape: int, signed: bool = False) -> Floats:
            array = model.state.get(name)
            if array is None or array.shape != shape or not (signed or (array >= 0).all()):
                raise ModelFileError(f"The model's {name!r}, which updates need, is absent or damaged. Train it again.")
            return array

        k, count = model.schema.n_outputs, len(model.members)
        sums = tuple(
            Sums(read(f"gram{i}", size, size, signed=True), read(f"cross{i}", size, k, signed=True))
            for i, size in enumerate(len(member.layer) + 1 for member in model.members)
        )
        by_class = read("class_weights", k) if "class_weights" in model.state else None
        intercept, weighted = bool(read("intercept", 1)[0]), "weighted" in model.state
        lots = read("lots", model.state["lots"].size // HASHES, HASHES) if "lots" in model.state else Fingerprint().lots
        return cls(sums, read("ridges", count), intercept, read("merits", count), by_class, weighted, lots)
