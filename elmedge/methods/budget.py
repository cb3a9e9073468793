"""Which members fit: within the limits of any model, and in an ONNX file of a given size."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from elmedge_exporters.onnx.size import OnnxSize
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_limit
from elmedge_runtime.model.dense import Dense
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision


def require_within_limits(
    inputs: int, outputs: int, nodes: Sequence[int], advice: str, updatable: bool = False
) -> None:
    sums = sum(8 * (m + 1) * (m + 1 + outputs) for m in nodes) * updatable
    if excess := exceeded_limit(inputs, outputs, nodes, sums):
        raise DataError(f"The model would have {excess}. {advice}")


def blank_dense(inputs: int, nodes: int, outputs: int) -> Member:
    """A dense member of this shape, for asking whether one would fit."""
    layer = Dense("sigmoid", np.zeros((inputs, nodes)), np.zeros(nodes))
    return Member(layer, Linear.of(np.zeros((nodes + 1, outputs))))


class Budget:
    """`outline` gives the model around so many members, at its longest. Without a limit, everything fits."""

    def __init__(
        self, limit: int | None, outline: Callable[[int, Precision], Model], precisions: Sequence[Precision]
    ) -> None:
        self.limit, self._precisions = limit, precisions
        self._sizes = cache(lambda count, precision: OnnxSize(outline(count, precision)))
        self._member_bytes = cache(OnnxSize.member)

    @property
    def limited(self) -> bool:
        return self.limit is not None

    def precision_for(self, members: Sequence[Member]) -> Precision | None:
        """The most precise way of storing these members that fits, if any does."""
        return next((p for p in self._precisions if self.limit is None or self._size(members, p) <= self.limit), None)

    def most_nodes(self, members: Callable[[int], Sequence[Member]], least: int, most: int) -> int:
        """The largest size, up to `most`, whose members fit. It is an error if even `least` does not."""
        if self.limit is None:
            return most
        if self.precision_for(smallest := members(least)) is None:
            size = min(self._size(smallest, precision) for precision in self._precisions)
            raise DataError(
                f"No model fits in {self.limit:,} bytes. With these columns and settings the smallest size possible "
                f"is {size} bytes ({size / 1024:.1f} KB), and a useful model needs more. "
                "Raise --max-size, or leave out columns."
            )
        return bisect_left(range(most + 1), True, least, key=lambda m: self.precision_for(members(m)) is None) - 1

    def _size(self, members: Sequence[Member], precision: Precision) -> int:
        size = self._sizes(len(members), precision)
        return size.frame + sum(self._member_bytes(size, member) for member in members)
