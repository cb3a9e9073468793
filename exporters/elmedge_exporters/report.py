"""What an export tells of the file that it wrote."""

from dataclasses import dataclass
from pathlib import Path

from elmedge_exporters.emitters import FloatType
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.parity import Parity, measure_parity
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision


@dataclass(frozen=True)
class ExportReport:
    path: Path
    size: int
    """In bytes."""
    precision: Precision
    input_type: FloatType
    wide_columns: tuple[str, ...]
    """The columns that made the input float64."""
    parity: Parity | None
    """The file against the model with the same rounded weights. None if it could not be run."""
    rounding: Parity | None = None
    """How far rounding the weights moved the original model. None for float32."""
    notes: tuple[str, ...] = ()
    flash_bytes: int | None = None
    ram_bytes: int | None = None


def make_report(
    model: Model, lowered: Lowered, rows: Floats, path: Path, size: int, parity: Parity | None, notes: tuple[str, ...]
) -> ExportReport:
    """`rows` are the features on which parity was measured."""
    rounded, front = lowered.reference, lowered.front
    rounding = None if rounded.precision == "float32" else measure_parity(model, rows, rounded(rows))
    return ExportReport(path, size, rounded.precision, front.input_type, front.wide_columns, parity, rounding, notes)
