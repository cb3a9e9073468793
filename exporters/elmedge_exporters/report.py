"""What an export tells of the file that it wrote."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from elmedge_exporters.emitters import Arithmetic, InputType
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.parity import Parity, measure_parity
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision

MOST_CHANGED = 0.05
"""The share of answers that rounding may change without a warning."""
_LARGE_MOVE = 0.1
"""In standard deviations of the target: a prediction that moves by more counts as changed."""


@dataclass(frozen=True)
class ExportReport:
    path: Path
    size: int
    """In bytes."""
    precision: Precision
    input_type: InputType
    wide_columns: tuple[str, ...]
    """The columns that made the input float64."""
    parity: Parity | None
    """The file against the model with the same rounded weights. None if it could not be run."""
    rounding: Parity | None = None
    """How far rounded weights, integer arithmetic and narrowed features moved the original, from its own units."""
    notes: tuple[str, ...] = ()
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    """The deepest stack of any function, and all that the caller must own."""
    warnings: tuple[str, ...] = ()
    instructions: int | None = None
    """The most that one prediction takes on a Cortex-M4F."""
    arithmetic: Arithmetic = "float"
    instructions_without_fpu: Mapping[Arithmetic, int] | None = None
    """Roughly what one prediction takes on a Cortex-M0, in each arithmetic that the model can have."""
    stack_bytes: Mapping[str, int] | None = None
    """Of each C function."""
    caller_bytes: Mapping[str, int] | None = None
    """Of each struct or array that the caller must own."""

    @property
    def losses(self) -> str:
        """What `rounding` is the cost of."""
        weights = "integer arithmetic" if self.arithmetic == "integer" else f"rounding to {self.precision}"
        if self.input_type != "int16":
            return weights
        return "rounding samples to int16" if self.precision == "float32" else f"{weights}, with int16 samples,"


def make_report(
    model: Model, lowered: Lowered, rows: Floats, path: Path, size: int, parity: Parity | None, notes: tuple[str, ...]
) -> ExportReport:
    """`rows` are the features on which parity was measured."""
    rounded, front = lowered.reference, lowered.front
    report = ExportReport(path, size, rounded.precision, front.input_type, front.wide_columns, parity, notes=notes)
    report = replace(report, arithmetic=lowered.arithmetic)
    if rounded.precision == "float32" and rounded.front is model.front and front.input_type != "int16":
        return report
    rows = front.lifelike(rows)
    outputs = rounded(rows)
    share, finer = _changed_share(model, model(rows), outputs), "float16" if rounded.precision == "int8" else "float32"
    advice = f"Export with --weights {finer}, or train the default method with --max-size, which allows for rounding."
    if lowered.arithmetic == "integer":
        advice = "Export with --arithmetic float, or train the default method with --arithmetic integer."
    elif rounded.precision == "float32":
        advice = f"Export with --input-type {'float' if front.input_type == 'int16' else 'double'}."
    report = replace(report, rounding=measure_parity(model, rows, outputs))
    if share <= MOST_CHANGED:
        return report
    warning = (
        f"{report.losses.capitalize()} changes {share:.0%} of the model's answers on {len(rows):,} synthetic rows "
        f"(more than {MOST_CHANGED:.0%}), so {path} may be much less accurate. {advice}"
    )
    return replace(report, warnings=(warning,))


def _changed_share(model: Model, before: Floats, after: Floats) -> float:
    """The share of rows whose outputs [n, k] give another label, or for regression a clearly different one."""
    head = model.head
    if (labels := head.classify(before)) is None:
        return float(np.mean((np.abs(after - before) > _LARGE_MOVE * head.units).any(axis=1)))
    return float(np.mean(head.classify(after) != labels))
