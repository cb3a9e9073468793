"""How many nodes, at which precision, fit in an ONNX file of a given size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elmedge.training.fusing import make_fusion
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import FusionKind, Member, Model, Precision

ALL_PRECISIONS: tuple[Precision, ...] = ("float32", "float16", "int8")
# The longest that the facts about a fit can be, as they stand in the file's metadata.
_LONGEST_FACTS = {"method": "mv-elm", "rows": 10**9, "validation": {"metric": "accuracy", "score": -1.2345e-05}}
_LONGEST_MEMBER = {"kind": "random", "solver": "logistic", "ridge": 1.2345e-05}
_OTHER_DIGITS = 160


class Budget:
    """Sizes for models that share the schema and transforms of `outline`, whose members are not read.

    What a file needs besides its weights is measured, by exporting a model of one node a member.
    """

    def __init__(self, limit: int, outline: Model, fusion: FusionKind, precisions: Sequence[Precision]) -> None:
        self.limit, self._outline, self._fusion, self._precisions = limit, outline, fusion, precisions
        self._overheads: dict[tuple[int, Precision], int] = {}
        self._margin = 0

    def precision_for(self, nodes: Sequence[int]) -> Precision | None:
        """The most precise way of storing members of these sizes that fits, if any does."""
        return next((precision for precision in self._precisions if self._size(nodes, precision) <= self.limit), None)

    def most_nodes(self, members: int) -> int:
        """The most nodes in all that so many members can have."""
        spare = ((self.limit - self._overhead(members, p)) // self._node_bytes(p) for p in self._precisions)
        return max(spare)

    def require_room(self, nodes: Sequence[int]) -> None:
        """Raise unless members of these sizes, the least that the settings allow, fit."""
        if self.precision_for(nodes) is None:
            smallest = min(self._size(nodes, precision) for precision in self._precisions)
            raise DataError(
                f"No model fits in {self.limit:,} bytes. With these columns and settings the smallest size possible "
                f"is {smallest} bytes ({smallest / 1024:.1f} KB), and a useful model needs more. "
                "Raise --max-size, or leave out columns."
            )

    def admits(self, model: Model) -> bool:
        """Whether a finished model really fits. If not, later estimates allow for what they missed."""
        excess = len(build_onnx(replace(model, training={**_LONGEST_FACTS, **model.training}))) - self.limit
        if excess > 0:
            self._margin += self.limit + excess - self._size([m.n_nodes for m in model.members], model.precision)
        return excess <= 0

    def _size(self, nodes: Sequence[int], precision: Precision) -> int:
        return self._overhead(len(nodes), precision) + sum(nodes) * self._node_bytes(precision)

    def _node_bytes(self, precision: Precision) -> int:
        weights = self._outline.n_inputs + self._outline.schema.n_outputs
        # The bias is always float32, and so is an int8 node's scale.
        return weights * np.dtype(precision).itemsize + (8 if precision == "int8" else 4)

    def _overhead(self, members: int, precision: Precision) -> int:
        if (members, precision) not in self._overheads:
            outline, rng = self._outline, np.random.default_rng(0)
            d, k = outline.n_inputs, outline.schema.n_outputs
            shapes = ((d, 1), (1,), (1, k), (k,))
            merits = rng.uniform(0.5, 1, members)
            model = replace(
                outline,
                members=tuple(Member("sigmoid", *(rng.normal(size=s) / 9 for s in shapes)) for _ in range(members)),
                fusion=make_fusion(self._fusion, merits, 0.5),
                temperatures=tuple(merits.tolist()) if outline.schema.task == "classification" else None,
                training={**_LONGEST_FACTS, "members": [_LONGEST_MEMBER] * members},
            )
            size = len(build_onnx(model, precision)) - members * self._node_bytes(precision)
            self._overheads[members, precision] = size + _OTHER_DIGITS + 2 * len(outline.schema.columns)
        return self._overheads[members, precision] + self._margin
