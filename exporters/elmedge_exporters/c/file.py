"""The C source and its header: building them, and putting them in place once they have been shown to be right."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from elmedge_exporters.c.check import NoCompilerError, find_compiler, run_source
from elmedge_exporters.c.source import CSource, write_source
from elmedge_exporters.c_text import header_name, symbol_prefix
from elmedge_exporters.lowering import Lowered, lower
from elmedge_exporters.parity import Parity, ParityError, checked_rows, measure_parity, require_parity
from elmedge_exporters.report import ExportReport, make_report
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.opening import C_SIGNATURE
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.model.schema import listed


def export_c(
    model: Model,
    path: str | os.PathLike[str],
    *,
    precision: Precision | None = None,
    name: str | None = None,
    features: Floats | None = None,
) -> ExportReport:
    """Write the source and, beside it, the header. Their symbols begin with `name`, or else the file's stem.

    Where there is a C compiler, they are written only if they have parity on synthetic rows and on any
    `features` [n, columns]; else ParityError.
    """
    path = Path(path)
    header_path = path.with_name(header_name(path))
    prefix = symbol_prefix(path, name)
    _require_replaceable(header_path)
    lowered = lower(model, precision)
    code = write_source(lowered, prefix, header_path.name)
    rows = checked_rows(model, features)
    notes = _notes(lowered, code)
    try:
        parity = _check(code, lowered, rows)
    except NoCompilerError as reason:
        parity = None
        notes.append(f"Parity was not checked, since {reason}. Call {prefix}_self_test() on the device.")
    header, source = code.header.encode(), code.source.encode()
    with atomic_write(header_path) as header_file, atomic_write(path) as source_file:
        # The source is renamed first, so a full disk must have shown itself for the header by then.
        header_file.write(header)
        header_file.flush()
        source_file.write(source)
    report = make_report(model, lowered, rows, path, len(source) + len(header), parity, tuple(notes))
    return replace(report, flash_bytes=code.flash_bytes, ram_bytes=code.ram_bytes)


def _require_replaceable(header_path: Path) -> None:
    """The user names only the source, and may well have a header of their own with the same stem."""
    if header_path.is_file() and not header_path.read_bytes().startswith(C_SIGNATURE):
        raise DataError(
            f"{header_path} is in the way of the model's header, and elmedge did not write it. "
            "Move it, or export under another file name."
        )


def _check(code: CSource, lowered: Lowered, rows: Floats) -> Parity:
    run = run_source(code, find_compiler(), rows.astype(lowered.front.input_type))
    outputs, *bounds = np.hsplit(run.results, run.results.shape[1] // lowered.reference.schema.n_outputs)
    parity = measure_parity(lowered.reference, rows, outputs, run.statuses, bounds)
    require_parity(parity, "C code")
    if run.self_test_failures:
        raise ParityError(f"The C code failed {run.self_test_failures} rows of its self-test, so nothing was written.")
    return parity


def _notes(lowered: Lowered, code: CSource) -> list[str]:
    notes = []
    if lowered.front.wide_columns:
        notes.append(f"The features are doubles, since float is too coarse for {listed(lowered.front.wide_columns)}.")
    if lowered.head.output_type == "float64":
        notes.append("The predictions are doubles, since float is too coarse for the target.")
    if code.passes > 1:
        notes.append(
            f"To keep the stack small, the members run {code.passes} times for each row. Compile with "
            f"-DELMEDGE_CLASSES_PER_PASS={lowered.reference.schema.n_outputs} to spend stack instead of time."
        )
    return notes
