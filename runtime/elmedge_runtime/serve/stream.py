"""Answering a signal one sample at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter, Series
from elmedge_runtime.input.logs import as_samples, read_sides, side_cells
from elmedge_runtime.input.rows import CellError, RowReader, to_features
from elmedge_runtime.model.schema import Label, Schema
from elmedge_runtime.serve.predictions import Prediction


class WindowSource:
    """Cuts samples into windows as they come. Both methods give which of the samples end a window, and the windows."""

    def __init__(self, schema: Schema) -> None:
        if schema.window is None:
            raise DataError(
                "This model answers single rows, so it has no stream. Use predict_one, or train with --window."
            )
        self._schema, self._reader, self.cutter = schema, RowReader(schema), Cutter(schema.window)
        self._latest: Floats | None = None

    def take(self, sample: Any) -> tuple[Ints, Floats]:
        sample = [sample] if isinstance(sample, Number) else sample
        window, rows = self.cutter.window, as_samples(self._schema, [sample])
        try:
            return self._cut(self._reader.from_rows(rows).features, *read_sides(window, *side_cells(window, rows)))
        except CellError as error:
            raise DataError(f"In {error.problem}") from None

    def take_block(self, samples: Any) -> tuple[Ints, Floats]:
        return self._cut(to_features(self._schema, np.asarray(as_samples(self._schema, samples))))

    @property
    def latest(self) -> Floats:
        if self._latest is None:
            raise DataError("The stream has no window to teach yet. Push samples until it answers.")
        return self._latest

    def restart(self) -> None:
        self._latest = None
        self.cutter.restart()

    def _cut(self, samples: Floats, series: Series = None, times: Floats | None = None) -> tuple[Ints, Floats]:
        ends, windows = self.cutter.cut(samples, series, times)
        if len(windows):
            self._latest = windows[-1]
        return ends, windows


class SampleStream:
    """What `Predictor.stream` gives. It holds the latest samples of one signal, so each signal needs its own."""

    def __init__(
        self, schema: Schema, answer: Callable[[Floats], Prediction], teach: Callable[[Floats, Label], None]
    ) -> None:
        self._source, self._answer, self._teach = WindowSource(schema), answer, teach

    def push(self, sample: Any) -> Prediction | None:
        """Take a dict, or a value for each channel in order; and answer if that completes a window.

        A dict may also hold the model's series and time columns. A sample that raises DataError is not taken.
        """
        _, windows = self._source.take(sample)
        if not len(windows):
            return None
        answer, rate = self._answer(windows[0]), self._source.cutter.rate_warning(early=True)
        return replace(answer, warnings=(*answer.warnings, rate)) if rate else answer

    def push_block(self, samples: Any) -> list[Prediction]:
        """Take an array [n, channels], as a driver gives it; and answer each window that it completes.

        Sound may have one axis, and may be int16 or its bytes. This is far quicker than a push for each sample.
        """
        return list(map(self._answer, self._source.take_block(samples)[1]))

    def teach(self, label: Label) -> None:
        """Teach the Predictor the latest window that was answered, as an example of this class."""
        self._teach(self._source.latest, label)

    def reset(self) -> None:
        """Begin another recording, as after a pause."""
        self._source.restart()
