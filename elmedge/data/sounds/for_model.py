"""Reading sound files for a model that exists. It offers what a table does, with a window wherever that has a row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from elmedge.data.for_model import ModelTable
from elmedge.data.formats.block import Block, Origin
from elmedge.data.formats.sound import FILE
from elmedge.data.infer.targets import model_targets
from elmedge.data.sounds.clips import Clips, file_rows, require_labels
from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.rows import Batch, Unseen
from elmedge_runtime.model.schema import Schema, listed
from elmedge_runtime.serve.listening import Spans

_ALL = 1 << 62
_LONGEST_CLIP_SECONDS = 60


@dataclass
class ClipTable(ModelTable):
    def __post_init__(self) -> None:
        window, name = self.schema.window, self.table.sounds[0].origin.name
        if window is None or len(self.schema.columns) > 1:
            raise DataError(f"{name} is a sound, and the model reads the columns {listed(self.schema.names)}.")
        if not window.rate:
            raise DataError(f"{name} is a sound, and the model does not know its rate. Train it on sound files.")
        self.clips, self._rows = Clips(self.table.sounds, window), file_rows(self.table)
        self._reset()

    @property
    def numbering(self) -> tuple[str, ...]:
        return (FILE, "row")

    def batches(self, most_rows: int = _ALL) -> Iterator[tuple[Block, Batch]]:
        """Each window's file and last sample; and the windows."""
        for ends in self._ends(most_rows):
            files, samples = self.clips.files(ends), self.clips.samples_in_file(ends)
            cells = self._rows.cells.take(files).append_column("row", pa.array(samples))
            yield _Answered(cells, samples, Origin("", "sample")), Batch(0, self.clips.windows(ends), {})

    def spanned(self) -> Iterator[tuple[str, Batch, Spans]]:
        for ends in self._ends(_ALL):
            files = self.clips.files(ends)
            for file in np.unique(files):
                samples = self.clips.samples_in_file(ends[files == file])
                batch = Batch(0, self.clips.windows(ends[files == file]), {})
                yield self.clips.sounds[file].origin.name, batch, Spans.of_windows(samples, samples, self.clips.window)

    def targets(self) -> tuple[Schema, Array]:
        """The schema with any new classes, and each file's target."""
        plan, names = model_targets(self.schema, ()), self.schema.targets
        if not set(names) <= set(self.table.names):
            raise DataError("Sounds take their labels from their names. Give --label-from folder, or file.")
        labels, labelled = plan.parse(self._rows, self._rows.columns(names))
        require_labels(self.table, labelled)
        schema = plan.widen(self.schema, labels)
        return schema, plan.encode(labels, len(self._rows), schema)

    def _labelled(self, weight: str | None = None, most_rows: int = _ALL) -> Iterator[tuple[Dataset, Unseen]]:
        """If the files are clips, each window's group is its file. Long recordings are few, so their windows count."""
        if weight:
            raise DataError("A sound has no columns, so it has none for --sample-weight. Leave that out.")
        schema, targets = self.targets()
        are_clips = self.clips.lengths.max() <= _LONGEST_CLIP_SECONDS * self.clips.rate
        for ends in self._ends(most_rows):
            files = self.clips.files(ends)
            groups = files if are_clips else None
            yield Dataset(schema, self.clips.windows(ends), targets[files], groups=groups, ends=ends), {}

    def warnings(self) -> list[str]:
        return self.clips.resampling_warnings()

    def _ends(self, most_rows: int) -> Iterator[Ints]:
        ends, step = self.clips.ends, min(most_rows, self.clips.windows_at_once)
        for start in range(0, len(ends), step):
            self.progress("Reading", start / len(ends))
            yield np.asarray(ends[start : start + step])


class _Answered(Block):
    """Rows that may each be of another file."""

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.cells[FILE][row].as_py()}, sample {self.lines[row]}"
