"""Reading a table for a model that exists: its columns bound to the model's schema."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import as_codes, category_of, count_texts, map_texts
from elmedge.data.formats.source import Source
from elmedge.data.formats.table import Table
from elmedge.data.infer.columns import count_categories, encode
from elmedge.data.infer.plan import count_by_column, describe_gaps
from elmedge.data.infer.roles import resolve_names
from elmedge.data.infer.side_columns import read_weights
from elmedge.data.infer.targets import model_targets
from elmedge.dataset import Dataset
from elmedge.recipe import Progress, no_progress
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Schema, find_name, listed
from elmedge_runtime.serve.inputs import Batch, Unseen, bind

_MOST_UNSEEN = 1_000


@dataclass
class ModelTable:
    """Each pass over it counts what it met, for `warnings`."""

    table: Table
    schema: Schema
    progress: Progress = no_progress
    _blank: int = 0
    rows_without_target: int = 0
    _marked: Counter[str] = field(default_factory=Counter)
    _gaps: Counter[str] = field(default_factory=Counter)
    """Empty cells, in the columns that training never saw empty."""
    _unseen: dict[str, dict[str, None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._markers = tuple(dict.fromkeys(self.schema.missing_markers + self.table.options.missing))
        self._positions = [self._bind(source) for source in self.table.sources]

    def features(self) -> Iterator[Floats]:
        """Every row's features [n, columns], a block at a time."""
        return (self._batch(block).features for block in self._blocks())

    def frames(self, most_rows: int) -> Iterator[tuple[Block, Batch]]:
        """Every row, as read and as a Predictor takes it."""
        return ((block, self._batch(block)) for block in self._blocks(most_rows))

    def datasets(self, weight: str | None = None) -> Iterator[Dataset]:
        """The rows that have a target, a block at a time, with the weights in the column `weight`.

        A new class is in the schema of the block where it first appears, and of every later one.
        """
        return (rows for rows, _ in self._labelled(weight))

    def _labelled(self, weight: str | None = None, most_rows: int = 1 << 62) -> Iterator[tuple[Dataset, Unseen]]:
        schema, plan = self.schema, model_targets(self.schema, self._markers)
        positions = [self._bind_targets(i) for i in range(len(self.table.sources))]
        if weight:
            names = self.table.sources[0].names
            (weight,) = resolve_names([weight], names, "--sample-weight")
            if names.index(weight) in self._positions[0] + positions[0]:
                raise DataError(f"{weight!r} is an input or a target of the model, so it cannot be the weight too.")
        for block in self._blocks(most_rows):
            cells, labelled = plan.parse(block, [block.cells.column(i) for i in positions[block.origin.position]])
            self.rows_without_target += len(block) - int(labelled.sum())
            if not labelled.any():
                continue
            cells = [column.filter(labelled) for column in cells]
            schema, rows = plan.widen(schema, cells), block.filter(labelled)
            batch, weights = self._batch(rows), read_weights(rows, weight) if weight else None
            yield Dataset(schema, batch.features, plan.encode(cells, len(rows), schema), weights), batch.unseen

    def warnings(self) -> list[str]:
        warnings = describe_gaps(self._blank, self.rows_without_target, self._marked)
        if counts := count_by_column(self._gaps):
            warnings.append(f"Cells are empty in columns that were complete in training: {counts}.")
        return warnings + [
            f"{name!r} has categories that training never saw, which count as missing: {listed(list(values))}."
            for name, values in self._unseen.items()
        ]

    def _blocks(self, most_rows: int = 1 << 62) -> Iterator[Block]:
        self._blank, self.rows_without_target, self._marked, self._gaps = 0, 0, Counter(), Counter()
        for block in self.table.blocks(progress=self.progress):
            self._blank += block.blank_rows
            for start in range(0, len(block), most_rows):
                rows = slice(start, min(start + most_rows, len(block)))
                yield replace(block, cells=block.cells[rows], lines=block.lines[rows])

    def _bind(self, source: Source) -> list[int]:
        schema, width = self.schema, len(source.names)
        if self.table.options.no_header and schema.named:
            if width not in (len(schema.columns), len(schema.columns) + len(schema.targets)):
                raise DataError(
                    f"{source.origin.name} has {width} columns. With --no-header it needs the model's "
                    f"{len(schema.columns)} in this order, and then at most the target: {listed(schema.names, 30)}."
                )
            return list(range(len(schema.columns)))
        others = [i for i, name in enumerate(source.names) if name not in schema.targets]
        by_order = not schema.named and not set(schema.names) <= set(source.names)
        try:
            if by_order and len(others) == len(schema.columns) < width:
                return others
            return bind(schema, source.names)
        except DataError as error:
            raise DataError(f"{source.origin.name}: {error}") from None

    def _bind_targets(self, i: int) -> list[int]:
        schema, source = self.schema, self.table.sources[i]
        found = [find_name(name, source.names, schema.names) for name in schema.targets]
        named = [position for position in found if position is not None and position not in self._positions[i]]
        if len(named) == len(schema.targets):
            return named
        rest = [position for position in range(len(source.names)) if position not in self._positions[i]]
        if (self.table.options.no_header or not schema.named) and len(rest) == len(schema.targets):
            return rest
        raise DataError(
            f"{source.origin.name} needs the true values in a column {listed(schema.targets)}, but it has "
            f"{listed(source.names)}. Add or rename it."
        )

    def _batch(self, block: Block) -> Batch:
        names, parsed = block.cells.column_names, []
        for column, position in zip(self.schema.columns, self._positions[block.origin.position], strict=True):
            cells = block.cells.column(position)
            if column.kind == "numeric":
                numbers = block.numbers(names[position], cells, self._markers)
                self._marked[column.name] += int(np.count_nonzero(numbers.marked))
                empty = int(np.count_nonzero(np.isnan(numbers.values) & ~numbers.marked))
                parsed.append(numbers.values)
            else:
                parsed.append(as_codes(cells))
                empty = len(cells) - count_categories(count_texts(parsed[-1]), ()).total()
            self._gaps[column.name] += 0 if column.missing else empty
        batch = Batch(0, encode(parsed, self.schema.columns, self._markers), {})
        for j, column in enumerate(self.schema.columns):
            if column.kind == "category" and len(rows := np.flatnonzero(np.isnan(batch.features[:, j]))):
                texts = map_texts(parsed[j].take(rows), lambda text: category_of(text, self._markers), object)
                for row, text in zip(rows[texts.astype(bool)].tolist(), filter(None, texts), strict=True):
                    batch.unseen.setdefault(row, {})[j] = text
                    if len(met := self._unseen.setdefault(column.name, {})) < _MOST_UNSEEN:
                        met[text] = None
        return batch
