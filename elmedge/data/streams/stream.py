"""The Stream that training reads: two passes to understand the input, and then one for each sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self, cast

import numpy as np

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import count_texts, map_texts
from elmedge.data.infer.columns import typing_sample
from elmedge.data.infer.plan import TablePlan, TableSpec, TableTally, Typing
from elmedge.data.infer.sampling import RowSample, sample_size
from elmedge.dataset import Dataset, Total, Totals
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 5_000_000


class Passes(Protocol):
    """A Table, or its parts on a cluster."""

    def total(self, measure: Callable[[Block], Total | None], label: str, progress: Progress) -> Total | None:
        """The sum of `measure` over all blocks, always in one order. None stands for nothing."""


@dataclass(frozen=True, eq=False)
class BlockStream:
    passes: Passes
    plan: TablePlan
    sample: Dataset
    n_rows: int
    progress: Progress = no_progress

    def showing(self, progress: Progress) -> Self:
        return replace(self, progress=progress)

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        counted = self.passes.total(
            partial(_measure_block, self.plan, self.sample.schema, measure), label, self.progress
        )
        rows, total = counted.parts if counted else (0, None)
        if rows != self.n_rows:
            raise _changed(f"it had {self.n_rows:,} rows, and now has {rows:,}")
        return cast(Total, total)


def _measure_block(plan: TablePlan, schema: Schema, measure: Callable[[Dataset], Total], block: Block) -> Totals | None:
    parsed, _ = plan.parse(block)
    if new := plan.targets.widen(schema, parsed.columns(schema.targets)).classes[len(schema.classes) :]:
        raise _changed(f"it now has the class {new[0]!r}")
    return Totals((len(parsed), measure(plan.dataset(parsed.cells, schema)))) if len(parsed) else None


def _changed(how: str) -> DataError:
    return DataError(f"The input changed while training read it: {how}. Train on a copy that nothing writes to.")


@dataclass(frozen=True)
class _Survey:
    plan: TablePlan
    tally: TableTally
    sample: RowSample

    @classmethod
    def of(cls, plan: TablePlan, size: int, seed: int, block: Block) -> Self:
        parsed, tally = plan.survey(block)
        return cls(plan, tally, RowSample.of(parsed.cells, parsed, size, seed, plan.targets.stratum))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.plan, self.plan.checked(self.tally + other.tally), self.sample + other.sample)


def open_stream(
    passes: Passes, spec: TableSpec, seed: int, progress: Progress = no_progress
) -> tuple[BlockStream, Typing]:
    """Judge the columns' kinds; then find the ranges, categories and classes of all rows, and draw the sample."""
    plan = TablePlan.of(passes.total(partial(typing_sample, names=spec.names), "Typing columns", progress), spec)
    size = sample_size(SAMPLE_ROWS, SAMPLE_CELLS, len(plan.features.kinds))
    survey = passes.total(partial(_Survey.of, plan, size, seed), "Sampling rows", progress)
    if survey is None:
        raise _changed("it has no rows now")
    typing, cells = plan.settle(survey.tally), survey.sample.cells
    sample = plan.dataset(cells, typing.schema)
    stands_for = np.full(len(sample), typing.rows / len(sample))
    if (name := survey.sample.stratum) is not None:
        in_all, in_sample = survey.tally.columns[name].spellings, count_texts(cells[name])
        stands_for = map_texts(cells[name], lambda label: in_all[label or ""] / in_sample[label or ""], float)
    sample = replace(sample, weights=stands_for if sample.weights is None else stands_for * sample.weights)
    return BlockStream(passes, plan, sample, typing.rows), typing.reviewed(sample)
