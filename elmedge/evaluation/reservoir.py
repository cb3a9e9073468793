"""A bounded, even sample of rows that arrive in blocks."""

import numpy as np

from elmedge_runtime.arrays import Array


class Reservoir:
    """Each row draws a lot, and the `size` lowest are kept, in their order. Up to that size it holds them all."""

    def __init__(self, size: int) -> None:
        self._size, self._rng, self._highest = size, np.random.default_rng(0), 1.0
        self._blocks: list[list[Array]] = []
        self._held = 0

    def add(self, *arrays: Array) -> None:
        lots = self._rng.random(len(arrays[0]))
        drawn = lots <= self._highest
        self._blocks.append([array[drawn] for array in (lots, *arrays)])
        self._held += int(drawn.sum())
        if self._held > 2 * self._size:
            self.arrays()

    def arrays(self) -> list[Array]:
        lots, *arrays = (np.concatenate(parts) for parts in zip(*self._blocks, strict=True))
        if len(lots) > self._size:
            self._highest = float(np.partition(lots, self._size - 1)[self._size - 1])
        kept = lots <= self._highest
        self._blocks, self._held = [[array[kept] for array in (lots, *arrays)]], int(kept.sum())
        return self._blocks[0][1:]
