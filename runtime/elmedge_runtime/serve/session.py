"""Running an exported graph on onnxruntime, which is imported only when one is opened."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.document import Description
from elmedge_runtime.model.embedding import Answers

INPUT = "features"
CLASS_INDEX, NOVELTY, EMBEDDING = "class_index", "novelty", "embedding"
_FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
# onnxruntime keeps the largest buffers that it ever needed, so no call may need large ones.
_BLOCK_CELLS = 1 << 17


def open_session(content: bytes, threads: int = 1) -> Any:
    """An onnxruntime session on the CPU that neither reports home nor spins between calls."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise ModelFileError(
            f"it needs onnxruntime, which did not import ({error}); install it, or use the .elm file, "
            "which runs on NumPy alone"
        ) from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # Errors arrive as exceptions, and need not be printed as well.
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # Its exceptions share no narrower base.
        raise ModelFileError(
            f"it is cut off or damaged, for onnxruntime {onnxruntime.__version__} says: {error}"
        ) from None


class Session:
    """An exported graph as a function from features [n, columns] to probabilities or predictions [n, k]."""

    def __init__(self, content: bytes, about: Description, threads: int = 1) -> None:
        schema, members = about.schema, len(about.nodes)
        self._session = open_session(content, threads)
        self._output = about.head.port
        self._further: dict[str, tuple[int, ...]] = {NOVELTY: ()} if about.novelty_axes else {}
        if about.teaching:
            self._further[EMBEDDING] = (about.embedding_size,)
        widest = max(schema.width + len(schema.columns), *about.widths, min(members, 4) * members * schema.n_outputs)
        self._block_rows = max(32, threads * _BLOCK_CELLS // widest)
        if schema.window:  # A filter's node has a value at each sample, until they are pooled.
            self._block_rows = max(1, 8 * threads * _BLOCK_CELLS // (widest * schema.window.length))
        self._shapes = (
            (1, *schema.shape),
            (1, schema.n_outputs) if schema.task != "anomaly" else (1,),
        )  # A score has no axis.
        self._idle: list[tuple[Floats, Any, Floats]] = []
        # A graph can load and yet not run, or answer NaN; better to hear that now than in the field.
        rows = np.array([[column.low for column in schema.columns], [np.nan] * len(schema.columns)])
        rows = np.multiply.outer(rows, np.ones(schema.shape[1:]))
        try:
            self._input_type = self._port_type(INPUT, schema.shape)
            self._output_type = self._port_type(self._output, self._shapes[1][1:])
            for name, shape in self._further.items():
                self._port_type(name, shape)
            if not np.isfinite(np.vstack([self(rows[:1]), self(rows)])).all():
                raise ValueError("it answers NaN or infinity")
        except Exception as error:
            raise ModelFileError(f"its graph is damaged ({error}); copy or export it again") from None

    def _port_type(self, name: str, shape: tuple[int, ...]) -> Any:
        for port in (*self._session.get_inputs(), *self._session.get_outputs()):
            if port.name == name and port.shape[1:] == list(shape) and port.type in _FLOAT_TYPES:
                return _FLOAT_TYPES[port.type]
        raise ValueError(
            f"it has no {name!r} of {' by '.join(map(str, shape))} columns, though its description says so"
        )

    def __call__(self, features: Floats) -> Floats:
        """Needs a row or more: an empty batch can kill older releases of onnxruntime."""
        if len(features) == 1:
            # Buffers bound once save a third of a call. Each thread takes a set, and no other can until it is back.
            try:
                row, binding, result = bound = self._idle.pop()
            except IndexError:
                row, binding, result = bound = self._bind_one_row()
            row[...] = features
            self._session.run_with_iobinding(binding)
            outputs: Floats = result.reshape(1, -1).copy()
            self._idle.append(bound)
            return outputs
        return self._run(features, [self._output])[0].reshape(len(features), -1)

    def answers(self, features: Floats) -> Answers:
        if not self._further:
            return Answers(self(features))
        outputs, *further = self._run(features, [self._output, *self._further])
        return Answers(outputs, **dict(zip(self._further, further)))

    def _run(self, features: Floats, names: list[str]) -> list[Floats]:
        # The conversion also gives native byte order, without which onnxruntime misreads the values.
        blocks = (features[start : start + self._block_rows] for start in range(0, len(features), self._block_rows))
        parts = [self._session.run(names, {INPUT: np.ascontiguousarray(block, self._input_type)}) for block in blocks]
        return list(parts[0]) if len(parts) == 1 else list(map(np.concatenate, zip(*parts)))

    def _bind_one_row(self) -> tuple[Floats, Any, Floats]:
        row, result = np.zeros(self._shapes[0], self._input_type), np.zeros(self._shapes[1], self._output_type)
        binding = self._session.io_binding()
        binding.bind_input(INPUT, "cpu", 0, self._input_type, row.shape, row.ctypes.data)
        binding.bind_output(self._output, "cpu", 0, self._output_type, result.shape, result.ctypes.data)
        return row, binding, result
