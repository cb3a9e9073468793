"""From typed rows to the examples that solvers take."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

from elmedge.dataset import Dataset, Examples, Stream, Total
from elmedge.solvers.sums import BLOCK_ROWS
from elmedge.tasks.objective import Objective
from elmedge_runtime.model.parts import Front

_ENCODED_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Encoder:
    """Small enough to send to a worker."""

    front: Front
    objective: Objective

    def __call__(self, data: Dataset) -> Examples:
        inputs = self.front(data.features).astype(self.front.exact_type, copy=False)
        return Examples(inputs, self.objective.encode(data.targets), self.objective.weights(data))

    def pieces(self, block: Dataset) -> Iterator[Examples]:
        """Small enough that one-hot columns cannot exhaust memory."""
        least = BLOCK_ROWS // math.prod(block.schema.shape[1:]) + 1
        step = max(least, _ENCODED_CELLS // (self.objective.n_outputs + self.front.n_inputs))
        return (self(block.take(slice(start, start + step))) for start in range(0, len(block), step))

    def total(self, measure: Callable[[Examples], Total], block: Dataset) -> Total:
        return reduce(operator.add, map(measure, self.pieces(block)))


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Every row: those in memory, which are all of them unless they are a stream's sample."""

    encoder: Encoder
    unencoded: Dataset
    sample: Examples
    stream: Stream | None

    def total(self, measure: Callable[[Examples], Total], label: str) -> Total:
        if self.stream is None:
            return measure(self.sample)
        return self.stream.total(partial(self.encoder.total, measure), label)
