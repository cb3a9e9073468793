"""What an export tells of the file that it wrote."""

from dataclasses import dataclass
from pathlib import Path

from elmedge_exporters.lowering import FloatType
from elmedge_exporters.parity import Parity, measure_parity
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.forward import Forward
from elmedge_runtime.model.model import Model, Precision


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


def measure_rounding(model: Model, rounded: Model, features: Floats) -> Parity | None:
    """An ExportReport's `rounding`, on features [n, columns]."""
    if rounded.precision == "float32":
        return None
    return measure_parity(model, features, Forward(rounded)(features))
